package amqp

import (
	"context"
	"slices"

	"golang.org/x/sync/semaphore"

	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/internal/room"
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
	leases  []*room.Lease // For what is kept, oldest first. The connection's mutex guards them.
	stalled bool          // The next answer waits for the client to read. The mutex guards this too.
}

type answer struct {
	pending *node.Pending // Nil for a reply that waits only for its turn.
	then    func(fsm.Result)
}

func newAnswers() answers {
	return answers{waiting: make(chan answer, maxAnswers), kept: semaphore.NewWeighted(maxKeptBytes)}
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
		if !c.awaitReplyRoom() {
			return
		}
		next.then(result)
	}
}

// awaitReplyRoom reports false if the connection ends first. Meanwhile the client is to blame for what is kept.
func (c *connection) awaitReplyRoom() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	hasRoom := func() bool { return c.out.replyBytes < replyRoom }
	if !hasRoom() {
		c.answers.stall()
		defer c.answers.resume()
	}
	return c.await(hasRoom)
}

func (a *answers) stall() {
	a.stalled = true
	a.eachLease((*room.Lease).AwaitClient)
}

func (a *answers) resume() {
	a.stalled = false
	a.eachLease((*room.Lease).AwaitNode)
}

func (a *answers) addLease(lease *room.Lease) {
	if a.leases = append(a.leases, lease); a.stalled {
		lease.AwaitClient()
	}
}

func (a *answers) eachLease(do func(*room.Lease)) {
	for _, lease := range a.leases {
		do(lease)
	}
}

// coverKept waits until the node has memory for a batch that is kept until its answer.
func (c *connection) coverKept(bytes int) error {
	lease, err := c.node.Memory().Returning.Take(c.ctx, bytes, c.evict)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.answers.addLease(lease)
	return err
}

// uncoverKept follows the oldest such batch's answer. If that returned messages, the lease lasts until they are written.
func (c *connection) uncoverKept(returned bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	lease := c.answers.leases[0]
	if c.answers.leases = slices.Delete(c.answers.leases, 0, 1); returned {
		c.out.keep(loan{lease: lease})
	} else {
		lease.Release()
	}
}
