package client

import (
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/ferrymq/ferry/api"
	"github.com/ferrymq/ferry/internal/wake"
)

const (
	// Publishing blocks while this much is unanswered.
	windowBytes    = 32 << 20
	windowMessages = 100_000

	// While this many batches are in flight, the next one gathers messages, so load makes batches without a timer.
	gatherAt = 3
	// Batches that are full gain nothing by waiting, and go until this many are in flight.
	maxInFlight = 8

	// Ferry recognises a resent message for 15 minutes after its publisher's last batch. These two add up to less.
	answerLimit = 10 * time.Minute // How long a message is resent before its outcome is declared unknown.
	idleLimit   = 4 * time.Minute  // How long a name may go unused before a new one is taken.
)

// A publisher holds a Conn's unanswered messages in order, and numbers them so that they are safe to send again.
type publisher struct {
	conn        *Conn
	answerLimit time.Duration
	work        wake.Signal // There may be something to send.

	mu          sync.Mutex
	batches     []*batch // Oldest first. Those that were ever sent come before the rest.
	inFlight    int      // How many of them the current stream has sent.
	bytes       int
	messages    int
	room        chan struct{} // Closed when the window shrinks. Nil unless somebody waits for that.
	name        string
	next        uint64 // The number of the next message to be sealed.
	lastSealed  time.Time
	closeStream context.CancelFunc // Called under mu, after which the stream neither sends nor answers.
	refusal     error              // Why no more messages are taken.

	abandoned error // What was unanswered when the Conn ended. Read it once run has returned.
}

func newPublisher(conn *Conn, answerLimit time.Duration) *publisher {
	return &publisher{conn: conn, answerLimit: answerLimit, work: wake.New(), closeStream: func() {}}
}

// add takes a message into the window, waiting for room.
func (p *publisher) add(ctx context.Context, r *api.PublishRequest) (Confirmation, error) {
	size := proto.Size(r)
	p.mu.Lock()
	defer p.mu.Unlock()
	if err := p.awaitRoom(ctx); err != nil {
		return Confirmation{}, err
	}
	if len(p.batches) == 0 || !p.batches[len(p.batches)-1].accepts(size, weigh(r)) {
		p.batches = append(p.batches, newBatch(p.conn))
		p.work.Raise()
	}
	b := p.batches[len(p.batches)-1]
	before := b.size
	if err := b.add(r, size); err != nil {
		return Confirmation{}, err
	}
	p.bytes += b.size - before
	p.messages += weigh(r)
	return Confirmation{batch: b, index: b.count - 1}, nil
}

// awaitRoom lets go of mu while it waits. Any room admits any message, so small ones cannot starve a large one.
func (p *publisher) awaitRoom(ctx context.Context) error {
	for {
		switch {
		case p.refusal != nil:
			return p.refusal
		case ctx.Err() != nil:
			return p.conn.holdUp(ctx)
		case p.bytes < windowBytes && p.messages < windowMessages:
			return nil
		case p.room == nil:
			p.room = make(chan struct{})
		}
		room := p.room
		p.mu.Unlock()
		select {
		case <-room:
		case <-ctx.Done():
		}
		p.mu.Lock()
	}
}

// withdraw takes a message back, unless it has been sent.
func (p *publisher) withdraw(b *batch, index int) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	position := slices.Index(p.batches, b)
	if position < 0 || b.sends > 0 {
		return false
	}
	if b.withdrawn == nil {
		b.withdrawn = map[int]bool{}
	}
	if b.withdrawn[index] = true; b.live() == 0 {
		p.finish(position, nil)
	}
	return true
}

func (p *publisher) pending() []*batch {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.batches)
}

// refuse fails every later publish, and those that wait for room.
func (p *publisher) refuse(cause error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.refusal == nil {
		p.refusal = cause
	}
	p.wakeWaiters()
}

// take returns the next batch for a stream to send, if one should go now.
func (p *publisher) take(stream context.Context) (encodedBatch, bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.failOverdue() // After a suspend, this may come before the timer does.
	waiting := len(p.batches) - p.inFlight
	if stream.Err() != nil || waiting == 0 || p.inFlight >= maxInFlight || p.inFlight >= gatherAt && waiting == 1 {
		return encodedBatch{}, false
	}
	b := p.batches[p.inFlight]
	if b.sends == 0 {
		if p.inFlight == 0 && (p.name == "" || age(p.lastSealed) > idleLimit) {
			p.name, p.next = rand.Text(), 1
		}
		b.seal(p.next)
		p.next += uint64(b.live())
		p.lastSealed = time.Now()
	}
	b.sends++
	p.inFlight++
	b.sealed.Ref()
	return encodedBatch{b.sealed, &api.Sequence{Publisher: p.name, First: b.first, Answered: p.batches[0].first - 1}}, true
}

// answer finishes the oldest batch.
func (p *publisher) answer(stream context.Context, refusals []*api.Refusal) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if stream.Err() != nil || p.inFlight == 0 {
		return
	}
	p.batches[0].noteRefusals(refusals)
	p.finish(0, nil)
	if p.inFlight--; p.inFlight < len(p.batches) {
		p.work.Raise()
	}
}

// finish takes a batch out of the window. The caller holds mu.
func (p *publisher) finish(position int, err error) {
	b := p.batches[position]
	p.batches = slices.Delete(p.batches, position, position+1)
	p.bytes -= b.size
	p.messages -= b.weight
	b.finish(err)
	p.wakeWaiters()
}

func (p *publisher) wakeWaiters() {
	if p.room != nil {
		close(p.room)
		p.room = nil
	}
}

// endSequence closes the stream and drops the name, since failing a numbered batch leaves a gap. The caller holds mu.
func (p *publisher) endSequence() {
	p.closeStream()
	p.name, p.inFlight = "", 0
}

// failAll fails every unanswered message. The caller holds mu.
func (p *publisher) failAll(cause error) {
	p.endSequence()
	for len(p.batches) > 0 {
		if p.batches[0].sends > 0 {
			p.finish(0, outcomeUnknown(cause))
		} else {
			p.finish(0, nothingSent(cause))
		}
	}
}

// failSent passes on a node's refusal of the whole stream. That says nothing of what an earlier stream carried.
func (p *publisher) failSent(refusal error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	inFlight := p.inFlight
	p.endSequence()
	// A stream may be refused before it sends anything. The oldest batch fails all the same, or this would never end.
	for i := 0; len(p.batches) > 0 && (i == 0 || p.batches[0].sends > 0); i++ {
		earlierSends := p.batches[0].sends
		if i < inFlight {
			earlierSends--
		}
		if earlierSends > 0 {
			p.finish(0, outcomeUnknown(refusal))
		} else {
			p.finish(0, refusal)
		}
	}
}

// failOverdue gives up before Ferry could forget the publisher, and store a resent message twice. The caller holds mu.
func (p *publisher) failOverdue() {
	if len(p.batches) > 0 && age(p.batches[0].born) > p.answerLimit {
		p.failAll(p.conn.withHold(failf(ErrUnavailable, "the cluster has confirmed nothing for %v", p.answerLimit)))
	}
}

// expire applies the answer limit until the Conn ends.
func (p *publisher) expire() {
	for p.conn.ctx.Err() == nil {
		wake.Sleep(p.conn.ctx, p.answerLimit/20)
		p.mu.Lock()
		p.failOverdue()
		p.mu.Unlock()
	}
}

// abandon fails what is unanswered when the Conn ends.
func (p *publisher) abandon(cause error) {
	p.refuse(cause)
	p.mu.Lock()
	defer p.mu.Unlock()
	unconfirmed, sent := 0, false
	for _, b := range p.batches {
		unconfirmed += b.live()
		sent = sent || b.sends > 0
	}
	p.failAll(cause)
	if unconfirmed == 0 {
		return
	}
	if p.abandoned = fmt.Errorf("%w with %d of its messages unconfirmed", cause, unconfirmed); sent {
		p.abandoned = outcomeUnknown(p.abandoned)
	}
}

// age also counts time for which the machine was suspended, which the monotonic clock may not.
func age(t time.Time) time.Duration {
	return max(time.Since(t), time.Since(t.Round(0)))
}
