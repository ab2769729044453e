package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"time"

	"github.com/ferrymq/ferry/internal/lab"
)

// A client is java/Load.java, running. One process drives both brokers, so both get the same compiled code.
type client struct {
	cmd      *exec.Cmd
	requests io.Writer
	results  *json.Decoder
}

func (j jvm) startClient(ctx context.Context) (*client, error) {
	cmd := exec.CommandContext(ctx, "java", append(j.options("client", "1g"), j.Path("java/Load.java"))...)
	cmd.Stderr = os.Stderr
	requests, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	results, err := cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	return &client{cmd, requests, json.NewDecoder(results)}, cmd.Start()
}

func (c *client) stop() { _, _ = c.cmd.Process.Kill(), c.cmd.Wait() } // Its results count, not its exit code.

func (c *client) contender(name, nameServers string, w workload, size int) lab.Contender {
	return lab.Contender{Name: name, Run: func(_ context.Context, duration time.Duration) (result lab.Round, err error) {
		if _, err = fmt.Fprintln(c.requests, nameServers, w.kind, w.threads, w.unconfirmed, w.batch, size, duration.Milliseconds()); err == nil {
			err = c.results.Decode(&result)
		}
		if err != nil {
			return result, fmt.Errorf("the client gave no result: %w", err)
		}
		return result, nil
	}}
}
