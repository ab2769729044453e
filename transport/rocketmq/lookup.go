package rocketmq

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/internal/outside"
	"github.com/ferrymq/ferry/message"
	"github.com/ferrymq/ferry/node"
)

const (
	// maxFound is RocketMQ's limit.
	maxFound = 64
	// searchTime ends a search before Java stops waiting, at 18 s.
	searchTime = 15 * time.Second
)

var errSearchTooLong = refuse(systemError, "the look-up has not read through its messages within %v; give a shorter span of time", searchTime)

func (c *connection) locate(locator fsm.Locator) (record, error) {
	found, err := node.Find(c.served, c.session, func(state *fsm.State) (fsm.Located, error) { return state.Locate(c.caller, locator) })
	if err != nil {
		return record{}, err
	}
	stored, err := c.read(found.Ref)
	return record{topic: found.Stream, queue: found.Partition, locator: locator, Record: node.Record{Record: found.Record, Message: stored}}, err
}

func (c *connection) read(ref message.Ref) (stored message.Encoded, err error) {
	err = c.node.ReadEncoded([]message.Ref{ref}, func(_ int, m message.Encoded) { stored = m })
	return stored, err
}

func (c *connection) viewMessage(r *request) error {
	locator := fsm.Locator(r.natural("offset", 64))
	return c.aside(r, func(from asker) {
		c.load(func(out *frames) {
			var body frames
			found, err := c.locate(locator)
			if err == nil {
				err = found.check()
			}
			if err == nil {
				body.record(&found, c.storeHost)
			}
			c.conclude(out, from, response{body: body.buf}, err)
		})
	})
}

func (c *connection) queryMessage(r *request) error {
	key, byID := strings.Clone(r.peek("key")), r.peek("_UNIQUE_KEY_QUERY") == "true"
	search := node.Search{
		Stream: r.name("topic"), From: fsm.Time(r.long("beginTimestamp")), To: fsm.Time(r.long("endTimestamp")),
		Count: int(min(r.integer("maxNum", maxFound), maxFound)), Bytes: maxFrameBytes / 2,
		Matches: func(e *message.Envelope) bool { return hasKey(e, key) },
	}
	if byID { // The client wants the earliest, and takes one however many nodes find it.
		search.Count = 1
	} else if !c.layout().searches {
		return c.answer(r, response{status: notFound, remark: "another node of the route answers look-ups by key"})
	}
	return c.aside(r, func(from asker) {
		ctx, cancel := context.WithTimeoutCause(c.ctx, searchTime, errSearchTooLong)
		defer cancel()
		if c.searching.Acquire(ctx, 1) != nil { // Or each that a slow client has yet to read would hold its messages.
			c.write(func(out *frames) { c.refuse(out, from, context.Cause(ctx)) })
			return
		}
		defer c.searching.Release(1)
		answer, err := c.search(ctx, search)
		c.write(func(out *frames) { c.conclude(out, from, answer, err) })
	})
}

func (c *connection) search(ctx context.Context, search node.Search) (response, error) {
	id, found, err := c.session.Search(ctx, c.caller, search)
	if err != nil && fsm.CodeOf(err) != fsm.NotFound {
		return response{}, err
	}
	if len(found) == 0 {
		return response{status: notFound, remark: "no message of that time has the key"}, nil
	}
	var body frames
	for _, one := range found {
		r := streamRecord(search.Stream, id, one.Partition, one.Record)
		if err := r.check(); err != nil {
			return response{}, err
		}
		body.record(&r, c.storeHost)
	}
	return response{fields: []field{
		numberField("indexLastUpdateTimestamp", outside.Now().UnixMilli()), {"indexLastUpdatePhyoffset", "0"},
	}, body: body.buf}, nil
}

// hasKey looks at a message's id, and at each word of its keys.
func hasKey(e *message.Envelope, key string) bool {
	for header := range e.Headers.Fields() {
		if header.Name == uniqueKeyProperty && header.Text == key ||
			header.Name == keysProperty && strings.Contains(header.Text, key) && slices.Contains(strings.Split(header.Text, " "), key) {
			return true
		}
	}
	return key != "" && e.ID == key
}
