package node

import (
	"context"
	"errors"
	"time"

	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/internal/wake"
	"github.com/ferrymq/ferry/message"
)

// forwardDeadLetters is the leader's duty to read what queues have given up, and to send it on with its history.
func (n *Node) forwardDeadLetters(ctx context.Context) error {
	var buf []byte
	for ctx.Err() == nil {
		l := n.consensus.leadership.Load()
		var letters []fsm.DeadLetter
		if l.leader == n.id {
			n.machine.view(func(state *fsm.State) { letters = state.NextDeadLetters(maxReleaseCount, maxReleaseBytes) })
		}
		var again <-chan time.Time
		if len(letters) > 0 {
			var err error
			if buf, err = n.forwardOnce(l.ctx, letters, recycle(buf)); err == nil {
				continue
			}
			again = time.After(retryPause)
		}
		select {
		case <-again:
		case <-n.machine.deadLettered:
		case <-l.ctx.Done():
		}
	}
	return nil
}

func (n *Node) forwardOnce(ctx context.Context, letters []fsm.DeadLetter, buf []byte) ([]byte, error) {
	s, err := n.ownSession()
	if err != nil {
		return buf, err
	}
	if !n.mayRewrite() {
		wake.Sleep(ctx, heldPause)
		return buf, nil
	}
	refOf := func(l fsm.DeadLetter) message.Ref { return l.Ref }
	letters, lost := beforeLost(n, letters, refOf)
	cmd := &fsm.ForwardDeadLetters{Letters: make([]fsm.Forwarded, len(letters))}
	if err = n.ReadAll(refsOf(letters, refOf), func(i int, m *message.Message) { cmd.Letters[i], buf = letters[i].Rewrite(m, buf) }); err == nil {
		_, err = s.Do(ctx, fsm.Caller{}, cmd)
	}
	return buf, errors.Join(err, s.parkLost(ctx, lost))
}
