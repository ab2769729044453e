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
	"github.com/ferrymq/ferry/message"
)

const maxBodyBytes = message.MaxBodyBytes

// messageFlags describe a message and where it goes, for publish, request and tx prepare.
type messageFlags struct {
	queue, exchange, key string
	due                  dueFlags
	headers              []string
	id, contentType      string
	orderKey, tag        string
	priority             uint8
	ttl                  *time.Duration
	dropUnroutable       bool
	details              client.Details
}

func (c *cli) addMessageFlags(cmd *cobra.Command, m *messageFlags) {
	flags := cmd.Flags()
	flags.StringVar(&m.queue, "queue", "", "send straight to this queue")
	flags.StringVar(&m.queue, "stream", "", "send straight to this stream")
	flags.StringVar(&m.exchange, "exchange", "", "send to this exchange")
	flags.StringVar(&m.key, "key", "", "the routing key, with --exchange")
	addDueFlags(cmd, &m.due)
	flags.StringArrayVar(&m.headers, "header", nil, "a header, as `name=value`; repeat for more")
	flags.StringVar(&m.id, "id", "", "your own name for the message")
	flags.StringVar(&m.contentType, "content-type", "", "the body's media type")
	flags.StringVar(&m.details.ContentEncoding, "content-encoding", "", "how the body is encoded, such as gzip")
	flags.StringVar(&m.details.Type, "type", "", "your own name for this kind of message")
	flags.StringVar(&m.details.AppID, "app-id", "", "the application that publishes")
	flags.StringVar(&m.details.UserID, "user-id", "", "your login, for consumers to rely on")
	numberVar(flags, &m.details.DeliveryMode, "delivery-mode", 0, "the `number` that AMQP consumers see: 1 for transient, 2 for persistent")
	flags.Func("timestamp", "the message's own RFC 3339 `time`, kept to the second", func(text string) error {
		t, err := parseTime(text)
		if err != nil || t.Unix() <= 0 {
			return errors.New("give an RFC 3339 time after 1970 with its zone, such as 2030-01-31T09:00:00+01:00")
		}
		m.details.Timestamp = client.UnixTime(t.Unix())
		return nil
	})
	flags.StringVar(&m.orderKey, "order-key", "", "messages that share this `key` are handled one at a time, in order")
	flags.StringVar(&m.tag, "tag", "", "the tag by which --tags picks")
	numberVar(flags, &m.priority, "priority", 0, "a `number` from 0 to 255, for a queue with --max-priority")
	flags.Func("ttl", "the `time` for which the message may wait in a queue", func(text string) error {
		ttl, err := parseDuration(text)
		m.ttl = &ttl
		return err
	})
	flags.BoolVar(&m.dropUnroutable, "drop-unroutable", false, "drop a message that no queue would receive, rather than fail")
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("queue", c.completeFrom(queueNames)))
	cmd.MarkFlagsMutuallyExclusive("queue", "stream")
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("stream", c.completeFrom(streamNames)))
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
		return e, errors.New("--queue or --stream needs no --exchange or --key; give one way or the other")
	case m.queue != "":
		e.key = m.queue // The default exchange routes to the queue that the key names.
	case m.exchange == "" && m.key == "":
		return e, errors.New("the message has nowhere to go; give --queue, or --exchange and --key")
	}
	var err error
	if e.options, err = m.due.options(); err != nil {
		return e, err
	}
	headers, err := parseHeaders(m.headers)
	for name, value := range headers {
		e.options = append(e.options, client.Header(name, value))
	}
	if m.ttl != nil {
		e.options = append(e.options, client.TTL(*m.ttl))
	}
	e.options = slices.Concat(e.options,
		when(m.orderKey != "", client.OrderKey(m.orderKey)),
		when(m.tag != "", client.Tag(m.tag)),
		when(m.priority > 0, client.Priority(m.priority)),
		when(m.id != "", client.ID(m.id)),
		when(m.contentType != "", client.ContentType(m.contentType)),
		when(m.details != client.Details{}, client.WithDetails(m.details)),
		when(m.dropUnroutable, client.DropIfUnroutable()))
	return e, err
}

// gather makes an atomic commit of a message for each body.
func (e envelope) gather(conn *client.Conn, bodies [][]byte) *client.Atomic {
	batch := conn.Atomic()
	for _, body := range bodies {
		batch.Publish(conn.Exchange(e.exchange).Key(e.key), body, e.options...)
	}
	return batch
}

// dueFlags say when a message is delivered.
type dueFlags struct {
	delay time.Duration
	at    string
}

func addDueFlags(cmd *cobra.Command, d *dueFlags) {
	durationVar(cmd.Flags(), &d.delay, "delay", 0, "hold the message back for this long, such as 90s, 2h or 7d")
	cmd.Flags().StringVar(&d.at, "at", "", "hold the message back until this RFC 3339 `time`")
}

// options has one option, or none if the message is due at once.
func (d dueFlags) options() ([]client.PublishOption, error) {
	switch {
	case d.delay < 0:
		return nil, fmt.Errorf("--delay is %s; give a positive one", d.delay)
	case d.at == "":
		return when(d.delay > 0, client.Delay(d.delay)), nil
	case d.delay != 0:
		return nil, errors.New("--delay and --at both say when to deliver; give one of them")
	}
	at, err := parseTime(d.at)
	if err != nil {
		return nil, fmt.Errorf("--at is %q; give an RFC 3339 time with its zone, such as 2030-01-31T09:00:00+01:00", d.at)
	}
	return []client.PublishOption{client.DeliverAt(at)}, nil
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
