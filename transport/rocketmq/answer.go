package rocketmq

import (
	"context"
	"errors"
	"os"
	"time"

	"github.com/ferrymq/ferry/fsm"
)

// This file writes to the client, and answers requests now or later.

// write sends whatever add adds. A client that takes nothing for a long time loses its connection.
func (c *connection) write(add func(*frames)) {
	buffer := buffers.Get(0)
	defer buffers.Put(buffer)
	out := frames{buf: *buffer}
	add(&out)
	if *buffer = out.buf; len(out.buf) == 0 {
		return
	}
	c.writing.Lock()
	defer c.writing.Unlock()
	_ = c.socket.SetWriteDeadline(time.Now().Add(writeTimeout))
	// After any other failure the reader may have messages left, which the client sent before it hung up.
	if _, err := c.socket.Write(out.buf); errors.Is(err, os.ErrDeadlineExceeded) {
		c.hangUp()
	}
}

// load is write for frames with messages, which are read only when their turn has come.
func (c *connection) load(add func(*frames)) {
	_ = c.loading.Acquire(context.Background(), 1) // Writes end with the socket at the latest.
	defer c.loading.Release(1)
	lease, _ := c.node.Memory().Departing.Take(context.Background(), loadBytes, c.evict)
	defer lease.Release()
	c.write(func(out *frames) {
		add(out)
		lease.AwaitClient()
	})
}

func (c *connection) answer(r *request, with response) error {
	c.write(func(out *frames) { out.respond(r.asker, with) })
	return nil
}

// aside runs a request's work in a goroutine, unless its fields were faulty.
func (c *connection) aside(r *request, work func(asker)) error {
	if r.err != nil {
		return r.err
	}
	from, weight := r.asker, int64(min(requestWeight+r.size, maxAskedBytes))
	if c.asked.Acquire(c.served, weight) != nil {
		return fsm.ErrSessionEnded
	}
	c.workers.Go(func() {
		defer c.asked.Release(weight)
		work(from)
	})
	return nil
}

// later answers a request with what finish returns.
func (c *connection) later(r *request, finish func() (response, error)) error {
	return c.aside(r, func(from asker) {
		answer, err := finish()
		c.write(func(out *frames) { c.conclude(out, from, answer, err) })
	})
}

func (c *connection) conclude(out *frames, from asker, answer response, err error) {
	if err != nil {
		c.refuse(out, from, err)
	} else {
		out.respond(from, answer)
	}
}

// submit sends a request's command to the log at once, so that commands keep their order, and has finish make its response.
func (c *connection) submit(r *request, cmd fsm.Command, finish func(fsm.Result) (response, error)) error {
	if r.err != nil {
		return r.err
	}
	pending, err := c.session.Submit(c.served, c.caller, cmd)
	if err != nil {
		return err
	}
	return c.later(r, func() (response, error) {
		result, _ := pending.Wait(context.Background()) // The session's end answers it at the latest.
		return finish(result)
	})
}

// done is submit's finish for a request whose response is empty.
func done(result fsm.Result) (response, error) { return response{}, result.Err }
