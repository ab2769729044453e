package node

import (
	"cmp"
	"context"
	"sort"

	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/message"
	"github.com/ferrymq/ferry/routing"
)

// RedriveProgress is how far a redrive has come. Give Position and End to another to carry on.
type RedriveProgress struct {
	Total, Examined, Moved, Skipped uint64
	Position, End                   uint64
}

// Redrive moves the messages that a selector picks back to the queues that gave them up. It reports before the first page,
// and after each. Only one page is under way at a time, so that none overtakes one that a full queue has stopped.
func (s *Session) Redrive(ctx context.Context, caller fsm.Caller, shelf fsm.Shelf, selector routing.Selector,
	progress RedriveProgress, report func(RedriveProgress) error,
) error {
	filter, err := fsm.CompileSelector(selector)
	if err != nil {
		return err
	}
	peek := func(state *fsm.State) (fsm.Page, error) { return state.Peek(caller, shelf, progress.Position, 0) }
	page, err := Query(ctx, s, peek)
	if err != nil {
		return err
	}
	if progress.Total = page.Total; progress.End == 0 {
		progress.End = page.End
	}
	r := redrive{session: s, caller: caller, filter: filter, cmd: fsm.Redrive{Shelf: shelf, QueueID: page.QueueID}}
	defer func(before uint64) { // Once for all of its commands.
		if moved := progress.Moved - before; moved > 0 {
			s.node.Audit(caller, fsm.Changed("redrove messages", "vhost", caller.VHost, "queue", shelf.Queue, "count", moved))
		}
	}(progress.Moved)
	err = report(progress)
	for err == nil && len(page.Messages) > 0 && page.Messages[0].Position <= progress.End {
		stopped := r.move(ctx, page.Messages, &progress)
		if err = cmp.Or(report(progress), stopped, context.Cause(ctx)); err == nil {
			s.node.machine.view(func(state *fsm.State) { page, err = peek(state) })
		}
	}
	return err
}

type redrive struct {
	session *Session
	caller  fsm.Caller
	filter  *routing.Filter
	cmd     fsm.Redrive
	buf     []byte
}

// move moves what the filter picks of a page. If it is stopped, the progress ends before the message that stopped it.
func (r *redrive) move(ctx context.Context, page []fsm.Peeked, progress *RedriveProgress) (stopped error) {
	page = page[:countUpTo(page, progress.End)]
	if err := r.pick(page); err != nil {
		return err
	}
	var result fsm.Result
	if len(r.cmd.Moves) > 0 {
		if result, stopped = r.session.Do(ctx, r.caller, &r.cmd); stopped != nil {
			return stopped
		}
	}
	for _, refusal := range result.Refusals {
		if fsm.CodeOf(refusal.Err) == fsm.NotFound {
			progress.Skipped++
		} else {
			page, stopped = page[:countUpTo(page, r.cmd.Moves[refusal.Index].Position-1)], refusal.Err
		}
	}
	if progress.Moved += result.Count; result.Count > 0 && fsm.CodeOf(stopped) == fsm.Full {
		stopped = nil // Consumers may be making room.
	}
	if progress.Examined += uint64(len(page)); len(page) > 0 {
		progress.Position = page[len(page)-1].Position
	}
	return stopped
}

func (r *redrive) pick(page []fsm.Peeked) error {
	r.cmd.Moves, r.buf = r.cmd.Moves[:0], recycle(r.buf)
	return r.session.node.ReadEncoded(refsOf(page, peekedRef), func(i int, encoded message.Encoded) {
		if envelope := encoded.Envelope(); !r.filter.Matches(&envelope) {
			return
		}
		move := fsm.Move{Position: page[i].Position}
		if !r.cmd.Parked {
			move.Message, r.buf = fsm.Revive(encoded, r.buf)
		}
		r.cmd.Moves = append(r.cmd.Moves, move)
	})
}

func countUpTo(page []fsm.Peeked, position uint64) int {
	return sort.Search(len(page), func(i int) bool { return page[i].Position > position })
}
