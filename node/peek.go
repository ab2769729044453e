package node

import (
	"context"

	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/message"
)

// Peek shows a page of a shelf's messages, and changes nothing. The pointer is valid only during the visit.
// It reads no more bytes than its last call of awaitMemory has asked for.
func (s *Session) Peek(ctx context.Context, caller fsm.Caller, shelf fsm.Shelf, after uint64, limit int,
	awaitMemory func(ctx context.Context, bytes int) error, visit func(fsm.Peeked, *message.Message),
) error {
	look := func(state *fsm.State) (fsm.Page, error) { return state.Peek(caller, shelf, after, limit) }
	page, err := Query(ctx, s, look)
	for lent := 0; err == nil && bytesOf(page) > lent; {
		lent = bytesOf(page)
		if err = awaitMemory(ctx, lent); err == nil { // Meanwhile the messages may have gone, and their part of the log.
			s.node.machine.view(func(state *fsm.State) { page, err = look(state) })
		}
		for len(page.Messages) > 1 && bytesOf(page) > lent {
			page.Messages = page.Messages[:len(page.Messages)/2]
		}
	}
	if err != nil {
		return err
	}
	return s.node.ReadAll(refsOf(page.Messages, peekedRef), func(i int, m *message.Message) { visit(page.Messages[i], m) })
}

func bytesOf(page fsm.Page) (bytes int) {
	for _, p := range page.Messages {
		bytes += int(p.Ref.Size)
	}
	return bytes
}

func peekedRef(p fsm.Peeked) message.Ref { return p.Ref }
