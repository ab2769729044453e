package node

import (
	"context"
	"slices"

	"github.com/ferrymq/ferry/fsm"
)

// A small batch can enter thousands of queues. This file makes it weigh what it will take, and cuts it up if that is much.

const (
	// copyWeight is what each entry of a message into a queue counts towards the publish budget.
	copyWeight = 64
	// maxAssumedCopies is how many a batch is taken to make, if it could, rather than be routed twice.
	maxAssumedCopies = 16 << 10
)

// countCopies returns how many of the first publishings it takes to pass a limit on copies, and the most that those make.
// It routes them only if there are enough queues for that to matter.
func (s *Session) countCopies(vhost string, publishings []fsm.Publishing, limit int) (counted, copies int) {
	m := s.node.machine
	messages := len(publishings)
	for i := range publishings {
		if atomic := publishings[i].Atomic; atomic != nil {
			messages += len(atomic.Publishings)
		}
	}
	if !fsm.ViaExchanges(publishings) {
		return len(publishings), 0
	}
	if most := int64(messages) * m.queues.Load(); most <= maxAssumedCopies {
		return len(publishings), int(most)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.state.CountCopies(vhost, publishings, limit)
}

// sendPublish sends a batch in as many parts as its fan-out takes. The last has p, which then answers for all.
func (s *Session) sendPublish(ctx context.Context, caller fsm.Caller, cmd *fsm.Publish, p *Pending) error {
	for done := 0; ; {
		part, rest := *cmd, cmd.Publishings[done:]
		count, copies := s.countCopies(caller.VHost, rest, fsm.MaxCopiesAtOnce)
		if part.Publishings = rest[:count]; part.Sequence.Publisher != "" {
			part.Sequence.First += uint64(done)
		}
		pending, isLast := &Pending{}, count == len(rest)
		if isLast {
			pending = p
		}
		pending.part = partOfBatch{earlier: p.part.earlier, first: done}
		if copies > fsm.MaxCopiesTogether && rest[count-1].Atomic != nil && s.isOutsize(caller.VHost, rest[count-1].Atomic.Publishings) {
			part.Publishings = append(slices.Clone(rest[:count-1]), fsm.Publishing{}) // It keeps its place in a sequence.
			pending.part.outsize, copies = count, fsm.MaxCopiesAtOnce
		}
		switch err := s.send(ctx, caller, &part, pending, copies); {
		case err != nil && done > 0:
			return errPartly(err)
		case err != nil || isLast:
			return err
		}
		p.part.earlier, done = pending, done+count
	}
}

func (s *Session) isOutsize(vhost string, together []fsm.Publishing) bool {
	_, copies := s.countCopies(vhost, together, fsm.MaxCopiesTogether)
	return copies > fsm.MaxCopiesTogether
}

func errPartly(cause error) error {
	return fsm.Refuse(fsm.OutcomeUnknown, "the batch went in parts, as it enters many queues, and some may be stored; of one, %v", cause)
}

// A partOfBatch says how a command's result makes that of its batch so far. The zero value is a whole one.
type partOfBatch struct {
	earlier *Pending // Answered before this one.
	first   int
	outsize int // Its length, if its last publishing stands in for one with too many copies.
}

func (part *partOfBatch) extend(result fsm.Result) fsm.Result {
	for i := range result.Refusals {
		refusal := &result.Refusals[i]
		if refusal.Index == part.outsize-1 {
			refusal.Err = fsm.ErrTooManyCopies
		}
		refusal.Index += part.first
	}
	if part.earlier == nil {
		return result
	}
	before := part.earlier.result
	switch part.earlier = nil; {
	case before.Err != nil && result.Err != nil:
		return before
	case before.Err != nil:
		return fsm.Result{Err: errPartly(before.Err)}
	case result.Err != nil:
		return fsm.Result{Err: errPartly(result.Err)}
	}
	result.Refusals = append(before.Refusals, result.Refusals...)
	return result
}
