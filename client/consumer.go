package client

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/ferrymq/ferry/api"
	"github.com/ferrymq/ferry/internal/wake"
)

// A consumer is one call of Consume. Its workers outlast its subscriptions, so the concurrency holds across a reconnect.
type consumer struct {
	consumeSettings
	ctx       context.Context // Its end starts the drain.
	conn      *Conn
	subscribe *api.Subscribe
	handler   Handler
	onStart   func(l *link, first *api.ConsumeResponse) // Called for each subscription, before it reaches a handler.
	freed     wake.Signal                               // A handler has returned while there was no subscription.

	mu             sync.Mutex // Also guards every subscription.
	arrived        sync.Cond  // Workers wait here.
	current        *subscription
	handlerCtx     context.Context
	cancelHandlers context.CancelCauseFunc
	busy           int         // How many workers are in a handler.
	began          []time.Time // When each worker's handler did. Kept only under MaxExtension.
	finished       bool
}

func newConsumer(ctx context.Context, conn *Conn, subscribe *api.Subscribe, handler Handler, settings consumeSettings) *consumer {
	settings.concurrency = min(settings.concurrency, int(subscribe.GetPrefetch()))
	c := &consumer{consumeSettings: settings, ctx: ctx, conn: conn, subscribe: subscribe, handler: handler, freed: wake.New()}
	c.arrived.L = &c.mu
	if c.maxExtension != nil {
		c.began = make([]time.Time, c.concurrency)
	}
	return c
}

func (c *consumer) run() error {
	if err := checkRequest(c.subscribe); err != nil {
		return err
	}
	lifetime, cancel := context.WithCancel(context.WithoutCancel(c.ctx))
	defer cancel()
	defer context.AfterFunc(c.conn.ctx, cancel)()
	c.handlerCtx, c.cancelHandlers = context.WithCancelCause(lifetime)
	var workers sync.WaitGroup
	for worker := range c.concurrency {
		workers.Go(func() { c.work(worker) })
	}

	err := c.staySubscribed(lifetime)

	c.mu.Lock()
	c.finished = true
	c.mu.Unlock()
	c.arrived.Broadcast()
	workers.Wait()
	return err
}

func (c *consumer) staySubscribed(lifetime context.Context) error {
	var unconfirmed error // Set from the loss of a subscription that handled messages until the next one starts.
	for {
		l, err := c.conn.await(c.ctx)
		if c.ctx.Err() != nil {
			return unconfirmed
		} else if err != nil {
			return err
		}
		s := newSubscription(c)
		switch err := s.run(l); {
		case errors.Is(err, ErrTimedOut):
			if c.abandonHandlers(lifetime, err); c.ctx.Err() != nil {
				return err
			}
			unconfirmed = nil
		case err == nil || !l.lostTo(err):
			return err
		case s.handled:
			unconfirmed = failf(ErrOutcomeUnknown, "lost %s before it confirmed the last acknowledgements (%v); "+
				"their messages may come again", l.address, context.Cause(l.ctx))
		case s.started:
			unconfirmed = nil
		}
	}
}

// begin hands a subscription to the workers.
func (c *consumer) begin(s *subscription, l *link, first *api.ConsumeResponse) {
	c.onStart(l, first)
	c.mu.Lock()
	c.current = s
	c.mu.Unlock()
	c.arrived.Broadcast()
}

// abandonHandlers cancels the handlers that are running, and waits until a worker is free.
// Subscribing sooner would take messages that nobody can handle.
func (c *consumer) abandonHandlers(lifetime context.Context, cause error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.cancelHandlers(cause)
	c.handlerCtx, c.cancelHandlers = context.WithCancelCause(lifetime)
	clear(c.began)
	for c.busy == c.concurrency && c.ctx.Err() == nil {
		c.mu.Unlock()
		select {
		case <-c.freed:
		case <-c.ctx.Done():
		}
		c.mu.Lock()
	}
}

// mayExtend reports whether every handler is within MaxExtension. The caller holds mu.
func (c *consumer) mayExtend() bool {
	return !slices.ContainsFunc(c.began, func(t time.Time) bool { return !t.IsZero() && time.Since(t) >= *c.maxExtension })
}

// work takes the lock once for each message, to settle the last and take the next.
func (c *consumer) work(worker int) {
	c.mu.Lock()
	for !c.finished {
		s := c.current
		if s == nil || len(s.ready) == 0 || c.ctx.Err() != nil {
			c.arrived.Wait()
			continue
		}
		ctx, d := c.handlerCtx, s.take()
		if c.busy++; c.began != nil {
			c.began[worker] = time.Now()
		}
		c.mu.Unlock()
		msg := received(d, s.id, s)
		r := msg.receipt
		err := c.handler(ctx, msg)
		c.mu.Lock()
		if c.busy--; c.began != nil {
			c.began[worker] = time.Time{}
		}
		if s.finish(r, err); c.current == nil {
			c.freed.Raise()
		}
	}
	c.mu.Unlock()
}
