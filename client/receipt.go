package client

import "errors"

// A receipt names the delivery that brought a message, so that an Atomic can settle it.
type receipt struct {
	consumer, tag uint64
	subscription  *subscription // Nil after Get, and then the rest is unused.

	// The consumer's mutex guards the rest.
	state    receiptState
	commit   *Confirmation // The latest that includes it. Nil while it is being built.
	fallback error         // What the handler returned, which settles it if the commit fails.
}

type receiptState uint8

const (
	handling receiptState = iota // A handler has it.
	claimed                      // A handler has it, and has given it to an Atomic.
	awaiting                     // The handler has returned, and left it to the Atomic.
	settled
)

// errCommitFailed takes the place of a handler's nil, which would acknowledge a message without its publishes.
var errCommitFailed = errors.New("the commit failed")

// claim keeps the handler's return from acknowledging the message.
func (r *receipt) claim() {
	if s := r.subscription; s != nil {
		s.consumer.mu.Lock()
		defer s.consumer.mu.Unlock()
		if r.state == handling || r.state == claimed {
			r.state, r.commit = claimed, nil
		}
	}
}

// committing notes the commit that decides the delivery's fate.
func (r *receipt) committing(commit *Confirmation) {
	if s := r.subscription; s != nil {
		s.consumer.mu.Lock()
		defer s.consumer.mu.Unlock()
		if r.commit = commit; s.uncommitted[r] {
			delete(s.uncommitted, r)
			s.awaitCommit(r)
		}
	}
}

// The methods below expect the consumer's mutex to be held.

// leaveToCommit acts on what a handler returned for a message that it gave to an Atomic.
func (s *subscription) leaveToCommit(r *receipt, err error) {
	r.state, r.fallback = awaiting, err
	if err == nil {
		r.fallback = errCommitFailed
	}
	switch {
	case r.commit != nil:
		s.awaitCommit(r)
	case err != nil:
		s.settle(r, err) // If a commit follows after all, only one of the two takes effect.
	default:
		s.uncommitted[r] = true
		s.changed.Raise() // A drain may be waiting for the handler.
	}
}

func (s *subscription) awaitCommit(r *receipt) {
	if s.committing = append(s.committing, r); len(s.committing) == 1 {
		s.changed.Raise()
	}
}

// reviewCommits settles the deliveries whose commits failed. It returns what to wait for before the next review.
func (s *subscription) reviewCommits() <-chan struct{} {
	for ; len(s.committing) > 0; s.committing[0], s.committing = nil, s.committing[1:] {
		r := s.committing[0]
		if pending := r.commit.pending(); pending != nil {
			return pending
		}
		if r.commit.outcome() != nil {
			s.settle(r, r.fallback)
		}
	}
	return nil
}
