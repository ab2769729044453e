package client

import (
	"context"
	"errors"
	"sync"

	"github.com/ferrymq/ferry/api"
)

// A consumer is one call of Consume. Its workers outlast its subscriptions, so the concurrency holds across a reconnect.
type consumer struct {
	consumeSettings
	ctx        context.Context // Its end starts the drain.
	queue      Queue
	handler    Handler
	subscribed bool // Whether any subscription has started.

	mu       sync.Mutex // Also guards every subscription.
	arrived  sync.Cond  // Workers wait here.
	current  *subscription
	finished bool
}

func newConsumer(ctx context.Context, queue Queue, handler Handler, settings consumeSettings) *consumer {
	c := &consumer{consumeSettings: settings, ctx: ctx, queue: queue, handler: handler}
	c.arrived.L = &c.mu
	return c
}

func (c *consumer) run() error {
	conn := c.queue.conn
	handlerCtx, cancel := context.WithCancel(context.WithoutCancel(c.ctx))
	defer cancel()
	defer context.AfterFunc(conn.ctx, cancel)()
	var workers sync.WaitGroup
	for range min(c.concurrency, *c.prefetch) {
		workers.Go(func() { c.work(handlerCtx) })
	}

	err := c.staySubscribed()
	if c.subscribed {
		conn.temporary.consumerEnded(c.queue.name, errors.Is(err, ErrNotFound))
	}

	c.mu.Lock()
	c.finished = true
	c.mu.Unlock()
	c.arrived.Broadcast()
	workers.Wait()
	return err
}

func (c *consumer) staySubscribed() error {
	subscribe := &api.ConsumeRequest{Request: &api.ConsumeRequest_Subscribe{
		Subscribe: &api.Subscribe{Queue: c.queue.name, Prefetch: uint32(*c.prefetch)},
	}}
	if err := checkRequest(subscribe); err != nil {
		return err
	}
	var unconfirmed error // Set from the loss of a subscription that handled messages until the next one starts.
	for {
		l, err := c.queue.conn.await(c.ctx)
		if c.ctx.Err() != nil {
			return unconfirmed
		} else if err != nil {
			return err
		}
		s := newSubscription(c)
		if err := s.run(l, subscribe); err == nil || !l.lostTo(err) {
			return err
		}
		if s.handled {
			unconfirmed = failf(ErrOutcomeUnknown, "lost %s before it confirmed the last acknowledgements (%v); "+
				"their messages may come again", l.address, context.Cause(l.ctx))
		} else if s.started {
			unconfirmed = nil
		}
	}
}

// started notes that a subscription has begun.
func (c *consumer) started() {
	if c.subscribed {
		return
	}
	c.subscribed = true
	c.queue.conn.temporary.consumerStarted(c.queue.name)
	if c.onSubscribed != nil {
		c.onSubscribed()
	}
}

// work takes the lock once for each message, to settle the last and take the next.
func (c *consumer) work(ctx context.Context) {
	c.mu.Lock()
	for !c.finished {
		s := c.current
		if s == nil || len(s.ready) == 0 || c.ctx.Err() != nil {
			c.arrived.Wait()
			continue
		}
		d := s.take()
		c.mu.Unlock()
		msg := messageFromAPI(d)
		err := c.handler(ctx, &msg)
		c.mu.Lock()
		s.settle(d, err)
	}
	c.mu.Unlock()
}
