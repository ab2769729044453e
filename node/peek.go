package node

import (
	"context"

	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/message"
)

// Peek shows a page of a shelf's messages, and changes nothing. The pointer is valid only during the visit.
func (s *Session) Peek(ctx context.Context, caller fsm.Caller, shelf fsm.Shelf, after uint64, limit int, visit func(fsm.Peeked, *message.Message)) error {
	page, err := Query(ctx, s, func(state *fsm.State) (fsm.Page, error) { return state.Peek(caller, shelf, after, limit) })
	if err != nil {
		return err
	}
	return s.node.ReadAll(refsOf(page.Messages, peekedRef), func(i int, m *message.Message) { visit(page.Messages[i], m) })
}

func peekedRef(p fsm.Peeked) message.Ref { return p.Ref }
