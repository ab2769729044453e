package node

import (
	"errors"
	"fmt"

	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/message"
	"github.com/ferrymq/ferry/node/folder"
	"github.com/ferrymq/ferry/node/logstore"
)

// Read returns a stored message, which shares memory with the log and must not be changed.
// It fails with Unavailable if the message has been settled and collected since it was referred to.
func (n *Node) Read(ref message.Ref) (found message.Message, err error) {
	err = n.ReadAll([]message.Ref{ref}, func(_ int, m *message.Message) { found = *m })
	return found, err
}

// ReadAll is Read for many messages, and much quicker from disk. The pointer is valid only during the visit.
func (n *Node) ReadAll(refs []message.Ref, visit func(i int, m *message.Message)) error {
	var m message.Message
	return n.read(refs, func(i int, encoded message.Encoded) (err error) {
		if m, err = encoded.Decode(); err == nil {
			visit(i, &m)
		}
		return err
	})
}

// ReadEncoded is ReadAll without the decoding. It does check the checksums.
func (n *Node) ReadEncoded(refs []message.Ref, visit func(i int, encoded message.Encoded)) error {
	return n.read(refs, func(i int, encoded message.Encoded) (err error) {
		if err = encoded.Check(); err == nil {
			visit(i, encoded)
		}
		return err
	})
}

func (n *Node) read(refs []message.Ref, check func(i int, encoded message.Encoded) error) error {
	err := n.storage.log.ReadAll(refs, func(i int, encoded []byte) error {
		if err := check(i, encoded); err != nil {
			return fmt.Errorf("message %v in %s: %w; %s", refs[i], n.config.Folder.MessagesDir(), err, folder.Remedy)
		}
		return nil
	})
	switch {
	case err == nil:
		return nil
	case errors.Is(err, logstore.ErrGone):
		return fsm.Refuse(fsm.Unavailable, "a message is no longer on this node; try again")
	}
	// Damage is never delivered and never skipped. Stopping gives the message to a node with a good copy.
	n.Fail(err)
	return fsm.ErrSessionEnded
}

// Fitting returns how many of the first deliveries fit in some bytes, and at least one.
func Fitting(deliveries []fsm.Delivery, bytes int) int {
	for i, d := range deliveries {
		if bytes -= int(d.Ref.Size); bytes < 0 && i > 0 {
			return i
		}
	}
	return len(deliveries)
}

func refsOf[T any](list []T, refOf func(T) message.Ref) []message.Ref {
	refs := make([]message.Ref, len(list))
	for i := range list {
		refs[i] = refOf(list[i])
	}
	return refs
}
