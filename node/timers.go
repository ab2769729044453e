package node

import (
	"context"
	"time"

	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/message"
)

const (
	// One Release is bounded, so that other queues keep moving while a crowd of messages falls due.
	maxReleaseCount = 4096
	maxReleaseBytes = 4 << 20
	// clockRecheck bounds a sleep, because the cluster's time may not move as the local clock does.
	clockRecheck = time.Second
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

// release reads the routes of the delayed messages that are due, and has the state machine route them.
func (n *Node) release(ctx context.Context, now fsm.Time) error {
	s, err := n.Session()
	if err != nil {
		return err
	}
	var tickets []fsm.Ticket
	n.machine.view(func(state *fsm.State) { tickets = state.DueBy(now, maxReleaseCount) })
	var refs []message.Ref
	for bytes := 0; len(refs) < len(tickets) && bytes < maxReleaseBytes; bytes += int(refs[len(refs)-1].Size) {
		refs = append(refs, tickets[len(refs)].Ref)
	}
	cmd := &fsm.Release{Messages: make([]fsm.Released, len(refs))}
	if err := n.ReadAll(refs, func(i int, m *message.Message) {
		route := message.Envelope{Exchange: m.Exchange, Key: m.Key, Headers: m.Headers.Encode()}
		cmd.Messages[i] = fsm.Released{Ticket: tickets[i], Route: route}
	}); err != nil {
		return err
	}
	_, err = s.Do(ctx, fsm.Caller{}, cmd)
	return err
}
