// Command ferry runs a Ferry node, and talks to a cluster of them.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"regexp"
	"strings"
	"syscall"

	"github.com/ferrymq/ferry/client"
)

var errInterrupted = errors.New("interrupted")

func main() {
	// A write to a closed pipe then fails like any other, and consume can hand its message back.
	signal.Ignore(syscall.SIGPIPE)

	err := rootCommand().ExecuteContext(untilInterrupted())
	if err == nil {
		return
	}
	if !errors.Is(err, errLogged) {
		fmt.Fprintln(os.Stderr, errorPrefix+oneLine(err)+hint(err))
	}
	if errors.Is(err, errInterrupted) {
		os.Exit(130)
	}
	os.Exit(1)
}

// untilInterrupted ends at the first SIGINT or SIGTERM. A second one kills the process.
func untilInterrupted() context.Context {
	ctx, cancel := context.WithCancelCause(context.Background())
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	go func() {
		<-signals
		signal.Stop(signals)
		cancel(errInterrupted)
	}()
	return ctx
}

const errorPrefix = "ferry: "

func oneLine(err error) string {
	return printable(strings.ReplaceAll(hidePasswords(err.Error()), "\n", "; "))
}

var unknownName = regexp.MustCompile(`\b(queue|stream|exchange|user) ".*" does not exist`)

// hint puts the broker's remedy in the command line's terms.
func hint(err error) string {
	switch unknown := unknownName.FindStringSubmatch(err.Error()); {
	case unknown != nil:
		return " (`ferry " + unknown[1] + " list` gives the names)"
	case errors.Is(err, client.ErrUnroutable):
		return " (see --drop-unroutable)"
	case errors.Is(err, client.ErrUnauthenticated):
		return " (the login is in FERRY_URL or --url)"
	case errors.Is(err, client.ErrTimedOut):
		return " (the output was blocked; see --max-extension)"
	case errors.Is(err, client.ErrParked):
		return " (see `ferry parked`)"
	}
	return ""
}
