package client

import (
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"sync"

	"github.com/ferrymq/ferry/api"
)

// inboxPrefetch is wide because replies cost nothing to handle, and each has a caller waiting.
const inboxPrefetch = 4096

// Request publishes a message and waits for the first reply, which a handler sends with [Conn.Reply]. It sets the
// message's [ReplyTo] and [CorrelationID], and needs no reply queue. Any number of requests may wait at once.
//
// Give ctx a deadline: nobody may answer, and a reply is lost if it comes while the Conn is away for long.
// If ctx ends after the request was sent, the error is [ErrOutcomeUnknown]. A [TTL] keeps it from being handled late.
func (q Queue) Request(ctx context.Context, body []byte, opts ...PublishOption) (*Message, error) {
	return q.conn.request(ctx, q.route(), body, opts)
}

// Request routes a message by its key, and is otherwise like [Queue.Request].
func (x Exchange) Request(ctx context.Context, key string, body []byte, opts ...PublishOption) (*Message, error) {
	return x.conn.request(ctx, x.route(key), body, opts)
}

// Reply answers a request, and returns once the reply is stored. If the requester has gone, that succeeds, and
// the reply is dropped. A message that asks for no reply gives an error made by [Reject], since it never will.
func (c *Conn) Reply(ctx context.Context, request *Message, body []byte, opts ...PublishOption) error {
	if request.ReplyTo == "" {
		return Reject(failf(ErrInvalid, "the message has no reply-to, so nobody waits for a reply; send it with Request"))
	}
	return c.Queue(request.ReplyTo).Publish(ctx, body, slices.Concat([]PublishOption{CorrelationID(request.CorrelationID), DropIfUnroutable()}, opts)...)
}

func (c *Conn) request(ctx context.Context, to route, body []byte, opts []PublishOption) (*Message, error) {
	in := c.openInbox()
	address, err := in.await(ctx)
	if err != nil {
		return nil, nothingSent(err)
	}
	id, reply := rand.Text(), make(chan *Message, 1)
	in.waiting.Store(id, reply)
	defer in.waiting.Delete(id)
	if err := c.publish(ctx, to, body, append(slices.Clip(opts), ReplyTo(address), CorrelationID(id))).waitOrWithdraw(ctx); err != nil {
		return nil, err
	}
	select {
	case msg := <-reply:
		return msg, nil
	case <-ctx.Done():
		err = c.interruption(ctx)
	case <-in.ctx.Done():
		err = context.Cause(in.ctx)
	}
	return nil, outcomeUnknown(fmt.Errorf("the request is stored, but has no reply: %w", err))
}

// An inbox receives a Conn's replies. It acknowledges them, so that one in transit when its node is lost comes again.
type inbox struct {
	conn    *Conn
	ctx     context.Context // Ends, with the reason, when the inbox does.
	waiting sync.Map        // A chan *Message for each correlation id.

	mu      sync.Mutex
	address string
	link    *link         // The last that it subscribed through.
	moved   chan struct{} // Closed when that changes.
}

// openInbox returns the Conn's inbox, which it opens on first use and after a failure.
func (c *Conn) openInbox() *inbox {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.inbox == nil || c.inbox.ctx.Err() != nil {
		ctx, end := context.WithCancelCause(c.ctx)
		c.inbox = &inbox{conn: c, ctx: ctx, moved: make(chan struct{})}
		subscribe := &api.Subscribe{Inbox: rand.Text(), Prefetch: inboxPrefetch}
		receiver := newConsumer(context.Background(), c, subscribe, c.inbox.receive, consumeSettings{concurrency: 1})
		receiver.onStart = c.inbox.subscribed
		go func() { end(receiver.run()) }()
	}
	return c.inbox
}

func (in *inbox) subscribed(l *link, first *api.ConsumeResponse) {
	in.mu.Lock()
	defer in.mu.Unlock()
	close(in.moved)
	in.address, in.link, in.moved = first.GetAddress(), l, make(chan struct{})
}

// await returns the address once replies can reach it.
func (in *inbox) await(ctx context.Context) (string, error) {
	for {
		in.mu.Lock()
		address, l, moved := in.address, in.link, in.moved
		in.mu.Unlock()
		if l != nil && l.ctx.Err() == nil {
			return address, nil
		}
		select {
		case <-moved:
		case <-ctx.Done():
			return "", in.conn.interruption(ctx)
		case <-in.ctx.Done():
			return "", context.Cause(in.ctx)
		}
	}
}

// receive drops a reply that is late or repeated.
func (in *inbox) receive(_ context.Context, msg *Message) error {
	if reply, ok := in.waiting.LoadAndDelete(msg.CorrelationID); ok {
		msg.receipt = nil
		reply.(chan *Message) <- msg
	}
	return nil
}
