package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/ferrymq/ferry/internal/wake"
)

const (
	devStartLimit = time.Minute
	devStopLimit  = 15 * time.Second
)

// portRemedy is a node's advice on a taken port, which names flags that `ferry dev` lacks.
var portRemedy = regexp.MustCompile(`; [^;]* --[a-z]+-port\b.*`)

// A devNode is one child of `ferry dev`.
type devNode struct {
	name, grpc, http string
	log              string
	args             []string
	pid              atomic.Int64
}

// supervise keeps the node running until ctx ends, and sends on firstReady once. It fails if the node cannot start.
func (n *devNode) supervise(ctx context.Context, firstReady chan<- struct{}) error {
	onReady := func() { firstReady <- struct{}{} }
	for {
		ending, wasReady, err := n.run(ctx, onReady)
		if ctx.Err() != nil {
			return nil
		} else if err != nil {
			return fmt.Errorf("%s cannot start: %s", n.name, portRemedy.ReplaceAllString(err.Error(), "; stop what has that port, or move all the ports, as with --port-offset 100"))
		}
		fmt.Printf("%s has stopped (%s), and starts again in %s.\n", n.name, printable(ending), restartDelay)
		if wasReady {
			onReady = func() { fmt.Printf("%s is back: pid %d\n", n.name, n.pid.Load()) }
		}
		if !wake.Sleep(ctx, restartDelay) {
			return nil
		}
	}
}

// run sees one process through, and says how it ended. It is an error for it to give up before it is ready.
func (n *devNode) run(ctx context.Context, onReady func()) (ending string, wasReady bool, err error) {
	log, err := os.OpenFile(n.log, os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return "", false, err
	}
	defer log.Close() //nolint:errcheck // The child writes it, not we.
	logStart, err := log.Seek(0, io.SeekEnd)
	if err != nil {
		return "", false, err
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	child, stdout, err := n.start(ctx, log)
	if err != nil {
		return "", false, err
	}
	n.pid.Store(int64(child.Process.Pid))

	exited := make(chan struct{})
	go func() {
		_ = child.Wait() // ProcessState says how it went.
		stop()
		close(exited)
	}()
	tooSlow := time.AfterFunc(devStartLimit, stop)
	wasReady = awaitReady(ctx, stdout)
	if !tooSlow.Stop() {
		<-exited
		return "", false, fmt.Errorf("it was not ready within %s; see %s", devStartLimit, n.log)
	}
	if wasReady {
		onReady()
	}
	<-exited

	if child.ProcessState.ExitCode() <= 0 {
		return child.ProcessState.String(), wasReady, nil
	}
	reason := lastError(log, logStart)
	if !wasReady {
		return "", false, errors.New(reason)
	}
	return reason, true, nil
}

// start runs the child with a pipe as its lifeline: it stops cleanly when that closes, at the end of ctx or of this process.
func (n *devNode) start(ctx context.Context, log *os.File) (child *exec.Cmd, stdout io.Reader, err error) {
	program, err := os.Executable()
	if err != nil {
		return nil, nil, err
	}
	child = exec.CommandContext(ctx, program, n.args...)
	child.Env = slices.DeleteFunc(os.Environ(), func(entry string) bool {
		return strings.HasPrefix(entry, variablePrefix) && !strings.HasPrefix(entry, "FERRY_LOG_LEVEL=")
	})
	child.SysProcAttr = ownProcessGroup() // Ctrl-C is for the supervisor alone.
	child.Stderr = log
	lifeline, err := child.StdinPipe()
	if err != nil {
		return nil, nil, err
	}
	child.Cancel, child.WaitDelay = lifeline.Close, devStopLimit
	if stdout, err = child.StdoutPipe(); err != nil {
		return nil, nil, err
	}
	return child, stdout, child.Start()
}

// awaitReady polls only once the child has said that it listens, since another cluster may hold its port.
func awaitReady(ctx context.Context, stdout io.Reader) bool {
	var address string
	if _, err := fmt.Fscanln(stdout, &address); err != nil {
		return false
	}
	for ; ctx.Err() == nil; time.Sleep(probeGap) {
		if err := probe(ctx, address, "/readyz"); err == nil || strings.Contains(err.Error(), "is drained") { // It has to run to be undrained.
			return true
		}
	}
	return false
}

// lastError finds the child's own reason for exiting, in what the log has gained since start.
func lastError(log *os.File, start int64) string {
	reason := "see " + log.Name()
	for lines := bufio.NewScanner(io.NewSectionReader(log, start, 1<<62)); lines.Scan(); {
		if text, found := strings.CutPrefix(lines.Text(), errorPrefix); found {
			reason = text
		}
	}
	return reason
}
