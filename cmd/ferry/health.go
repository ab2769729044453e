package main

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/ferrymq/ferry/internal/wake"
	"github.com/ferrymq/ferry/server"
)

const (
	probeGap   = 50 * time.Millisecond
	probeLimit = 3 * time.Second
)

func healthCommand() *cobra.Command {
	node := server.Defaults()
	var live bool
	var wait time.Duration
	cmd := &cobra.Command{
		Use:   "health",
		Short: "Exit 0 if the node on this machine is ready",
		Long: `Exit 0 if the node on this machine is ready, and otherwise say why not. It needs no login.
It reads FERRY_BIND and FERRY_HTTP_PORT as serve does, so in a node's container it needs no flags.`,
		Example: `  ferry health
  ferry health --bind 10.0.0.1 --wait 5m`,
	}
	flags := cmd.Flags()
	flags.StringVar(&node.Bind, "bind", node.Bind, "the node's address")
	numberVar(flags, &node.HTTPPort, "http-port", node.HTTPPort, "the node's port for health checks")
	flags.BoolVar(&live, "live", false, "ask only whether it runs, with or without a majority")
	durationVar(flags, &wait, "wait", 0, "keep asking for this long")
	cmd.PersistentPreRunE = func(*cobra.Command, []string) error {
		_, err := fromEnvironment(flags.Lookup("bind"), flags.Lookup("http-port"))
		return err
	}
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		host, path := strings.Trim(node.Bind, "[]"), "/readyz"
		if net.ParseIP(host).IsUnspecified() {
			host = server.Defaults().Bind
		}
		if live {
			path = "/livez"
		}
		for deadline := time.Now().Add(wait); ; {
			err := probe(cmd.Context(), net.JoinHostPort(host, strconv.Itoa(node.HTTPPort)), path)
			if err == nil || time.Now().After(deadline) {
				return err
			}
			if !wake.Sleep(cmd.Context(), probeGap) {
				return context.Cause(cmd.Context())
			}
		}
	}
	return withoutClientFlags(cmd)
}

// prober ignores HTTP_PROXY, which container engines set, since only the node can say how it is.
var prober = &http.Client{Transport: &http.Transport{DisableKeepAlives: true}, Timeout: probeLimit}

// probe returns nil if a node answers the path with 200, and otherwise the node's reason.
func probe(ctx context.Context, address, path string) error {
	var response *http.Response
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+address+path, nil)
	if err == nil {
		response, err = prober.Do(request)
	}
	if err != nil {
		return fmt.Errorf("no node answers: %w; check that it runs, and give its --bind and --http-port", err)
	}
	defer response.Body.Close() //nolint:errcheck // It is only read.
	if response.StatusCode == http.StatusOK {
		return nil
	}
	reason, _ := io.ReadAll(io.LimitReader(response.Body, 1<<10)) // The status has said enough.
	return fmt.Errorf("the node at %s answers %s: %s", address, response.Status, strings.TrimSpace(string(reason)))
}
