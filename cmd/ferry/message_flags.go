package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/ferrymq/ferry/client"
)

const maxBodyBytes = 16 << 20

// messageFlags describe a message and where it goes, for publish and for tx prepare.
type messageFlags struct {
	queue, exchange, key string
	delay                time.Duration
	at                   string
	headers              []string
	id, contentType      string
	dropUnroutable       bool
}

func (c *cli) addMessageFlags(cmd *cobra.Command, m *messageFlags) {
	flags := cmd.Flags()
	flags.StringVar(&m.queue, "queue", "", "send straight to this queue")
	flags.StringVar(&m.exchange, "exchange", "", "send to this exchange")
	flags.StringVar(&m.key, "key", "", "the routing key, with --exchange")
	flags.DurationVar(&m.delay, "delay", 0, "hold the message back for this long, such as 90s or 2h")
	flags.StringVar(&m.at, "at", "", "hold the message back until this RFC 3339 `time`")
	flags.StringArrayVar(&m.headers, "header", nil, "a header, as `name=value`; repeat for more")
	flags.StringVar(&m.id, "id", "", "your own name for the message")
	flags.StringVar(&m.contentType, "content-type", "", "the body's media type")
	flags.BoolVar(&m.dropUnroutable, "drop-unroutable", false, "drop a message that no queue would receive, rather than fail")
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("queue", c.completeFrom(queueNames)))
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("exchange", c.completeFrom(exchangeNames)))
}

// An envelope is all of a publish but the body.
type envelope struct {
	exchange, key string
	options       []client.PublishOption
}

func (m *messageFlags) envelope() (envelope, error) {
	e := envelope{exchange: m.exchange, key: m.key}
	switch {
	case m.queue != "" && (m.exchange != "" || m.key != ""):
		return e, errors.New("--queue needs no --exchange or --key; give one way or the other")
	case m.queue != "":
		e.key = m.queue // The default exchange routes to the queue that the key names.
	case m.exchange == "" && m.key == "":
		return e, errors.New("the message has nowhere to go; give --queue, or --exchange and --key")
	}
	if m.delay < 0 {
		return e, fmt.Errorf("--delay is %s; give a positive one", m.delay)
	}
	if m.at != "" {
		if m.delay != 0 {
			return e, errors.New("--delay and --at both say when to deliver; give one of them")
		}
		at, err := time.Parse(time.RFC3339, m.at)
		if err != nil {
			return e, fmt.Errorf("--at is %q; give an RFC 3339 time with its zone, such as 2030-01-31T09:00:00+01:00", m.at)
		}
		e.options = append(e.options, client.DeliverAt(at))
	}
	headers, err := parseHeaders(m.headers)
	for name, value := range headers {
		e.options = append(e.options, client.Header(name, value))
	}
	e.options = slices.Concat(e.options,
		when(m.delay > 0, client.Delay(m.delay)),
		when(m.id != "", client.ID(m.id)),
		when(m.contentType != "", client.ContentType(m.contentType)),
		when(m.dropUnroutable, client.DropIfUnroutable()))
	return e, err
}

// readBody takes the argument, or else all of standard input, byte for byte.
func readBody(ctx context.Context, args []string) ([]byte, error) {
	if len(args) > 0 {
		return []byte(args[0]), nil
	}
	if isTerminal(os.Stdin) {
		fmt.Fprintln(os.Stderr, "Type the body, and end it with Ctrl-D.")
	}
	body, err := io.ReadAll(io.LimitReader(stdin(ctx), maxBodyBytes+1))
	if len(body) > maxBodyBytes {
		return nil, errors.New("standard input holds more than the 16 MiB that a body may, so nothing was stored; split it into several messages")
	}
	return body, err
}
