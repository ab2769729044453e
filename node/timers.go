package node

import (
	"context"
	"errors"
	"time"

	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/internal/wake"
	"github.com/ferrymq/ferry/message"
)

const (
	// One of the leader's commands is bounded, so that other queues keep moving while a crowd of messages falls due or dies.
	maxReleaseCount = 4096
	maxReleaseBytes = 4 << 20
	// maxDueCount is lower, since messages that fall due together may lie anywhere in the log.
	maxDueCount = 1024
	// clockRecheck bounds a sleep, because the cluster's time may not move as the local clock does.
	clockRecheck = time.Second
	heldPause    = 100 * time.Millisecond
	retryPause   = 10 * time.Millisecond
)

// fireTimers is the leader's duty to put an entry in the log whenever something falls due.
func (n *Node) fireTimers(ctx context.Context) error {
	for ctx.Err() == nil {
		l := n.consensus.leadership.Load()
		var alarm <-chan time.Time
		if next := fsm.Time(n.machine.nextTimeout.Load()); next != 0 && l.leader == n.id {
			now := n.stamp().Reached
			wait := time.Duration(min(next-now, fsm.Time(clockRecheck.Milliseconds()))) * time.Millisecond
			if wait <= 0 {
				if n.release(l.ctx, now) == nil {
					continue
				}
				wait = retryPause
			}
			alarm = time.After(wait)
		}
		select {
		case <-alarm:
		case <-n.machine.timeoutMove:
		case <-l.ctx.Done():
		}
	}
	return nil
}

// release reads the envelopes of the delayed messages that are due, and has the state machine route them.
func (n *Node) release(ctx context.Context, now fsm.Time) error {
	s, err := n.ownSession()
	if err != nil {
		return err
	}
	var tickets []fsm.Ticket
	if n.mayRoute() {
		n.machine.view(func(state *fsm.State) { tickets = state.DueBy(now, maxDueCount) })
	} else {
		defer wake.Sleep(ctx, heldPause) // An empty release still fires the timers.
	}
	tickets, lost := beforeLost(n, tickets, func(t fsm.Ticket) message.Ref { return t.Ref })
	released, err := n.readEnvelopes(tickets)
	if err == nil {
		_, err = s.Do(ctx, fsm.Caller{}, &fsm.Release{Messages: released})
	}
	return errors.Join(err, s.parkLost(ctx, lost))
}

// readEnvelopes reads as many of the first tickets' messages as go in one command.
func (n *Node) readEnvelopes(tickets []fsm.Ticket) ([]fsm.Released, error) {
	count := 0
	for bytes := 0; count < min(len(tickets), maxReleaseCount) && bytes < maxReleaseBytes; count++ {
		bytes += int(tickets[count].Ref.Size)
	}
	released := make([]fsm.Released, count)
	return released, n.ReadEncoded(refsOf(tickets[:count], func(t fsm.Ticket) message.Ref { return t.Ref }), func(i int, m message.Encoded) {
		released[i] = fsm.Released{Ticket: tickets[i], Envelope: m.Envelope()}
	})
}
