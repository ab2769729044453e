package node

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/internal/wake"
)

const (
	// stallTimeout is how long batches may go unanswered before they are sent again. It doubles while that lasts.
	stallTimeout    = time.Second
	maxStallTimeout = 8 * time.Second
	redialPause     = 20 * time.Millisecond
	maxSpareBuffers = 8
)

// An outbox gathers a session's commands into numbered batches, and keeps each until it has been applied.
type outbox struct {
	session  fsm.SessionID
	added    wake.Signal
	maxSpare int

	mu        sync.Mutex
	batches   []batch // Oldest first. Only the sender removes any.
	filling   bool    // The last batch has not been sent, so it may grow.
	lastBatch uint64
	spare     [][]byte
	pending   []*Pending // Unanswered commands, oldest first.
	answered  uint64     // How many commands have been answered.
	closed    bool
}

type batch struct {
	data []byte
	end  uint64 // How many commands the session had with this batch's last.
}

// add reports false if the outbox is closed.
func (o *outbox) add(caller fsm.Caller, cmd fsm.Command, p *Pending) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.closed {
		return false
	}
	if !o.filling || len(o.batches[len(o.batches)-1].data) >= entryBytes {
		var buf []byte
		if last := len(o.spare) - 1; last >= 0 {
			buf, o.spare = o.spare[last], o.spare[:last]
		}
		o.lastBatch++
		o.batches, o.filling = append(o.batches, batch{data: fsm.StartBatch(buf, o.session, o.lastBatch)}), true
	}
	o.pending = append(o.pending, p)
	last := &o.batches[len(o.batches)-1]
	last.data = slices.Grow(last.data, int(p.bytes+p.bytes/16)) // At once, rather than message by message.
	last.data, last.end = fsm.AppendCommand(last.data, caller, cmd), o.answered+uint64(len(o.pending))
	o.added.Raise()
	return true
}

// next removes the oldest unanswered command, whose answer has come. It returns nil if the outbox is closed.
func (o *outbox) next() *Pending {
	o.mu.Lock()
	defer o.mu.Unlock()
	if len(o.pending) == 0 {
		return nil
	}
	p := o.pending[0]
	o.pending[0], o.pending = nil, o.pending[1:]
	o.answered++
	return p
}

// close returns the commands that will now never be answered.
func (o *outbox) close() (unanswered []*Pending) {
	o.mu.Lock()
	defer o.mu.Unlock()
	unanswered, o.pending, o.closed = o.pending, nil, true
	return unanswered
}

// progress returns how many commands have been answered, and whether others wait.
func (o *outbox) progress() (answered uint64, waiting bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.answered, len(o.pending) > 0
}

// unsent returns the unapplied batches whose number is above sent, and the last number.
// They are valid until the next call.
func (o *outbox) unsent(sent uint64, into [][]byte) ([][]byte, uint64) {
	o.mu.Lock()
	defer o.mu.Unlock()
	applied := 0
	for ; applied < len(o.batches) && o.batches[applied].end <= o.answered; applied++ {
		if len(o.spare) < o.maxSpare {
			o.spare = append(o.spare, recycle(o.batches[applied].data))
		}
	}
	o.batches, o.filling = slices.Delete(o.batches, 0, applied), false
	for _, b := range o.batches[max(0, len(o.batches)-int(o.lastBatch-sent)):] {
		into = append(into, b.data)
	}
	return into, o.lastBatch
}

// forward sends the outbox to whoever leads, until ctx ends. It starts again from the oldest unapplied batch
// after a change of leader, a broken link or a stall; the state machine ignores what it already has.
func (n *Node) forward(ctx context.Context, o *outbox) {
	patience := stallTimeout
	for ctx.Err() == nil {
		l := n.consensus.leadership.Load()
		attempt, cancel := context.WithCancel(l.ctx)
		stop := context.AfterFunc(ctx, cancel)
		before, _ := o.progress()
		if l.leader == "" {
			<-attempt.Done()
		} else if stalled := n.forwardTo(attempt, l.leader, o, patience); stalled {
			patience = min(2*patience, maxStallTimeout)
		} else {
			select {
			case <-attempt.Done():
			case <-time.After(redialPause):
			}
		}
		if after, _ := o.progress(); after != before || l.ctx.Err() != nil {
			patience = stallTimeout
		}
		stop()
		cancel()
	}
}

func (n *Node) forwardTo(ctx context.Context, leader fsm.NodeID, o *outbox, patience time.Duration) (stalled bool) {
	send := n.proposeAll
	if leader != n.id {
		var err error
		if send, err = n.config.Link.Forward(ctx, leader); err != nil {
			return false
		}
	}
	check := time.NewTicker(patience)
	defer check.Stop()
	var batches [][]byte
	var sent uint64
	for lastAnswered, wasWaiting := o.progress(); ; {
		if batches, sent = o.unsent(sent, batches[:0]); len(batches) > 0 && send(batches) != nil {
			return false
		}
		clear(batches)
		select {
		case <-ctx.Done():
			return false
		case <-o.added:
		case <-check.C:
			answered, waiting := o.progress()
			if wasWaiting && answered == lastAnswered {
				return true
			}
			lastAnswered, wasWaiting = answered, waiting
		}
	}
}

func (n *Node) proposeAll(batches [][]byte) error {
	for _, b := range batches {
		n.Propose(b)
	}
	return nil
}
