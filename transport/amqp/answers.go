package amqp

import (
	"context"

	"golang.org/x/sync/semaphore"

	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/node"
)

const (
	// maxAnswers bounds a connection's unanswered commands, and maxKeptBytes the messages that they may have to return.
	maxAnswers   = 64
	maxKeptBytes = 8 << 20
)

// answers lets commands be submitted ahead of their answers, and keeps the replies in order.
type answers struct {
	waiting chan answer
	kept    *semaphore.Weighted
}

type answer struct {
	pending *node.Pending // Nil for a reply that waits only for its turn.
	then    func(fsm.Result)
}

func newAnswers() answers {
	return answers{make(chan answer, maxAnswers), semaphore.NewWeighted(maxKeptBytes)}
}

// later calls then once the command is answered, and all before it.
func (c *connection) later(pending *node.Pending, then func(fsm.Result)) error {
	select {
	case c.answers.waiting <- answer{pending, then}:
		return nil
	case <-c.ctx.Done():
		return context.Cause(c.ctx)
	}
}

// catchUp waits until all that has been read is applied and answered.
func (c *connection) catchUp() error {
	if err := c.flush(); err != nil {
		return err
	}
	reached := make(chan struct{})
	if err := c.later(nil, func(fsm.Result) { close(reached) }); err != nil {
		return err
	}
	select {
	case <-reached:
		return nil
	case <-c.ctx.Done():
		return context.Cause(c.ctx)
	}
}

// query looks at a state that has all that has been read, and all that any node has confirmed.
func query[T any](c *connection, look func(*fsm.State) (T, error)) (found T, err error) {
	if err := c.flush(); err != nil {
		return found, err
	}
	return node.Query(c.ctx, c.session, look)
}

func (c *connection) answerAll() {
	for {
		var next answer
		select {
		case next = <-c.answers.waiting:
		case <-c.ctx.Done():
			return
		}
		var result fsm.Result
		if next.pending != nil {
			result, _ = next.pending.Wait(c.ctx)
		}
		c.mu.Lock()
		open := c.await(func() bool { return c.out.replyBytes < replyRoom })
		if c.mu.Unlock(); !open {
			return
		}
		next.then(result)
	}
}
