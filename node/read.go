package node

import (
	"errors"
	"time"

	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/internal/wake"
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

// ReadDeliveries is ReadAll for one consumer's deliveries, whose references the caller has listed.
// If it fails, the consumer ends, and its messages return to their places with no failure counted.
func (s *Session) ReadDeliveries(deliveries []fsm.Delivery, refs []message.Ref, visit func(i int, m *message.Message)) error {
	err := s.node.ReadAll(refs, visit)
	if err != nil {
		s.enqueue(fsm.Caller{}, &fsm.Unsubscribe{Consumer: deliveries[0].Consumer, Unread: true}, &Pending{})
	}
	return err
}

// repairWait is how long a read waits for a damaged message to be repaired, or to be found lost.
const repairWait = 10 * time.Second

// read never visits a damaged message, and never goes on past one.
func (n *Node) read(refs []message.Ref, check func(i int, encoded message.Encoded) error) error {
	for done, waited := 0, time.Duration(0); ; waited += retryPause {
		err := n.storage.log.ReadAll(refs[done:], func(_ int, encoded []byte) (err error) {
			if err = check(done, encoded); err == nil {
				done++
			}
			return err
		})
		if err == nil {
			return nil
		} else if errors.Is(err, message.ErrDamaged) {
			err = n.storage.log.Diagnose(refs[done])
		}
		switch {
		case errors.Is(err, logstore.ErrGone):
			return errGone
		case err != nil && !errors.Is(err, logstore.ErrDamaged):
			n.Fail(err)
			return fsm.ErrSessionEnded
		case n.IsLost(refs[done]):
			return fsm.Refuse(fsm.Conflict, "message %v is damaged, and no node has a sound copy; purge its queue, or restore a backup", refs[done])
		case waited >= repairWait || !wake.Sleep(n.ctx, retryPause):
			return fsm.Refuse(fsm.Unavailable, "message %v is damaged on node %s, which has not repaired it yet; see `ferry cluster status`",
				refs[done], folder.Name(n.id))
		}
	}
}

func refsOf[T any](list []T, refOf func(T) message.Ref) []message.Ref {
	refs := make([]message.Ref, len(list))
	for i := range list {
		refs[i] = refOf(list[i])
	}
	return refs
}

var errGone = fsm.Refuse(fsm.Unavailable, "a message is no longer on this node; try again")
