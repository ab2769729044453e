package node

import (
	"bytes"
	"context"
	"sync"
	"time"

	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/internal/wake"
)

const (
	// entryBytes is where an entry or a batch stops growing. One command may take it further.
	entryBytes = 1 << 20
	// entriesInFlight lets the leader write one entry while the one before waits for the followers.
	entriesInFlight = 2
	// The bounds on gathering. A yield that is over within idleYield found nothing else to run,
	// and one that takes longYield went to some other program's work.
	crowdBatches, gatherBytes, maxYields = 3, entryBytes / 4, 4
	idleYield, longYield                 = 20 * time.Microsecond, time.Millisecond
)

// proposer merges the batches that arrive while an entry is being written into the next one.
// There is no timer: an idle cluster answers at once, and a busy one batches by itself.
type proposer struct {
	mu               sync.Mutex
	room             sync.Cond
	batches          []byte
	count, lastCount int // Of the batches in this entry, and in the one before.
	closed           bool
	arrived          wake.Signal
}

func newProposer() *proposer {
	p := &proposer{arrived: wake.New()}
	p.room.L = &p.mu
	return p
}

// Propose offers a session's batch for the log, waiting while the next entry is full. It copies the batch.
// A node that is not the leader drops it, and the session sends it again.
func (n *Node) Propose(batch []byte) {
	p := n.proposer
	p.mu.Lock()
	defer p.mu.Unlock()
	for len(p.batches) >= entryBytes && !p.closed {
		p.room.Wait()
	}
	if !p.closed {
		p.batches = fsm.AppendBatch(p.batches, batch)
		p.count++
		p.arrived.Raise()
	}
}

// gather lets a busy machine's other threads add to the entry first. Each entry costs a sync and several wake-ups on every node,
// so small ones would take the very cores that clients wait for. With a core to spare, or a lone client, it takes no time.
func (p *proposer) gather() {
	for yields := 0; yields < maxYields && p.mayGrow(); yields++ {
		began := time.Now()
		yieldCore()
		if took := time.Since(began); took < idleYield || took > longYield {
			return
		}
	}
}

func (p *proposer) mayGrow() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return max(p.count, p.lastCount) >= crowdBatches && len(p.batches) < gatherBytes
}

// take returns an entry with all that has arrived, or nil.
func (p *proposer) take(readClocks func() fsm.Stamp) (entry []byte) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.batches) == 0 {
		return nil
	}
	// Stamped under the lock, so that no delay counts from before its message arrived.
	// A node that has not heard a majority's clocks has not won their votes either, and drops the batches.
	if stamp := readClocks(); stamp != (fsm.Stamp{}) {
		entry = bytes.Join([][]byte{fsm.EntryHeader(stamp), p.batches}, nil)
	}
	p.batches, p.count, p.lastCount = recycle(p.batches), 0, p.count
	p.room.Broadcast()
	return entry
}

// recycle empties a buffer for reuse, unless one large message has made it huge.
func recycle(buf []byte) []byte {
	if cap(buf) > 4*entryBytes {
		return nil
	}
	return buf[:0]
}

func (p *proposer) close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.closed = true
	p.room.Broadcast()
}

func (n *Node) propose(ctx context.Context) error {
	defer n.proposer.close()
	inFlight := make(chan struct{}, entriesInFlight)
	stored := n.storage.log.Stored()
	for {
		select {
		case <-n.proposer.arrived:
		case <-ctx.Done():
			return nil
		}
		select {
		case inFlight <- struct{}{}:
		case <-ctx.Done():
			return nil
		}
		n.proposer.gather()
		entry := n.proposer.take(n.stamp)
		if entry == nil {
			<-inFlight
			continue
		}
		select {
		case <-stored:
		default:
		}
		future, finished := n.Raft().Apply(entry, 0), make(chan struct{})
		go func() {
			_ = future.Error() // Sessions learn the outcome from their own apply.
			<-inFlight
			close(finished)
		}()
		select {
		case <-stored:
		case <-finished:
		case <-ctx.Done():
		}
	}
}
