package node

import (
	"context"
	"slices"

	"github.com/ferrymq/ferry/fsm"
)

// ListScheduled returns a page of the delayed messages that the caller may see, and the ticket to carry on from,
// which is zero at the end.
func (s *Session) ListScheduled(ctx context.Context, caller fsm.Caller, after fsm.Ticket) (page []fsm.Released, next fsm.Ticket, err error) {
	tickets, err := Query(ctx, s, func(state *fsm.State) (tickets []fsm.Ticket, err error) {
		tickets, next, err = state.ListDelayed(caller, after)
		return tickets, err
	})
	for len(tickets) > 0 && err == nil {
		var read []fsm.Released
		read, err = s.node.readEnvelopes(tickets)
		for _, m := range read {
			m.Envelope.Headers, m.Envelope.Deaths, m.Envelope.Properties = nil, nil, nil
			page = append(page, fsm.Released{Ticket: m.Ticket, Envelope: m.Envelope.Clone()}) // Or the page would keep every body.
		}
		tickets = tickets[len(read):]
	}
	if err == nil {
		s.node.machine.view(func(state *fsm.State) { page, err = state.Visible(caller, page) })
	}
	return page, next, err
}

// Reschedule applies a change to every delayed message that has one of the ids, and returns how many those were.
func (s *Session) Reschedule(ctx context.Context, caller fsm.Caller, ids []string, change fsm.Reschedule) (count uint64, err error) {
	ids = slices.Compact(slices.Sorted(slices.Values(ids)))
	tickets, err := Query(ctx, s, func(state *fsm.State) ([]fsm.Ticket, error) { return state.FindDelayed(caller, ids) })
	slices.SortFunc(tickets, func(a, b fsm.Ticket) int { return a.Ref.Compare(b.Ref) })
	for tickets = slices.Compact(tickets); len(tickets) > 0 && err == nil; {
		if change.Messages, err = s.node.readEnvelopes(tickets); err != nil {
			break
		}
		tickets = tickets[len(change.Messages):]
		change.Messages = slices.DeleteFunc(change.Messages, func(m fsm.Released) bool {
			_, asked := slices.BinarySearch(ids, m.ID())
			return !asked
		})
		var result fsm.Result
		result, err = s.Do(ctx, caller, &change)
		count += result.Count
	}
	return count, err
}
