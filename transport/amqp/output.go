package amqp

import (
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/ferrymq/ferry/internal/room"
	"github.com/ferrymq/ferry/internal/wake"
)

const (
	// deliveryRoom is how much may wait for the socket before consumers do.
	deliveryRoom = 256 << 10
	// replyRoom is the same for replies, which are counted apart: a client that publishes without reading
	// its deliveries must not be stopped by them.
	replyRoom = 1 << 20
	// minWritePatience is RabbitMQ's time limit for a write.
	minWritePatience = 30 * time.Second
	// keptBuffer is the most memory that a quiet channel keeps for a header.
	keptBuffer = 4 << 10
)

// output gathers frames for the writer. The connection's mutex guards it.
type output struct {
	encoder
	replyBytes int
	written    []*consumer // Those with deliveries in the buffer.
	finished   bool

	leases, writing []*room.Lease // For the deliveries in the buffer, and for those that the writer has taken.
	unleased        int           // The bytes of the other deliveries in the buffer.

	room  sync.Cond
	added wake.Signal
	beat  chan time.Duration

	// These are the writer's, once heartbeats are agreed.
	stalled  *time.Timer
	patience time.Duration
}

func (o *output) init(mu *sync.Mutex) {
	o.room.L, o.added, o.beat = mu, wake.New(), make(chan time.Duration, 1)
}

func (o *output) beatEvery(interval time.Duration) {
	if interval > 0 {
		o.beat <- interval
	}
}

// write adds frames that are not deliveries.
func (c *connection) write(frames func(*encoder)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.out.reply(frames)
}

func (o *output) reply(frames func(*encoder)) {
	o.buf = buffers.Grow(o.buf, framingBytes)
	before := len(o.buf)
	frames(&o.encoder)
	o.replyBytes += len(o.buf) - before
	o.added.Raise()
}

func (c *connection) send(channel uint16, m method, arguments func(*encoder)) {
	c.write(func(e *encoder) { e.method(channel, m, arguments) })
}

// await waits, with mu held, until a condition holds. It reports false if the connection ends first.
func (c *connection) await(holds func() bool) bool {
	for c.ctx.Err() == nil {
		if holds() {
			return true
		}
		c.out.room.Wait()
	}
	return false
}

func (c *connection) wakeWaiters() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.out.room.Broadcast()
}

func (c *connection) finishWriting() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.out.finished = true
	c.out.added.Raise()
}

// writeAll writes until it is told to finish, or the socket fails. That does not end the connection,
// since the reader may have messages left that the client sent before it hung up.
func (c *connection) writeAll() {
	var beats <-chan time.Time
	var failed error
	for finished, quiet := false, true; !finished; {
		select {
		case <-c.out.added:
			quiet = false
		case interval := <-c.out.beat:
			beats, c.out.patience = time.Tick(interval), max(4*interval, minWritePatience)
			c.out.stalled = time.AfterFunc(c.out.patience, func() { c.end(errStalled) })
			c.out.stalled.Stop()
		case <-beats:
			if failed != nil && c.node.Held(c.caller) != "" { // The reader may be held for hours, with what consumers have to drain.
				c.end(failed)
			}
			if quiet {
				c.write(func(e *encoder) { e.endFrame(e.beginFrame(heartbeatFrame, 0)) })
				<-c.out.added
			}
			quiet = true
		}
		finished, failed = c.writeOnce(failed)
	}
}

// writeOut gives up on a client that has asked for heartbeats and takes nothing for a long time.
// The reader may be waiting for room for its replies, and so would never miss those heartbeats.
func (c *connection) writeOut(frames []byte) error {
	stalled := c.out.stalled
	if stalled != nil {
		defer stalled.Stop()
	}
	for part := range slices.Chunk(frames, 2*deliveryRoom) {
		if stalled != nil {
			stalled.Reset(c.out.patience)
		}
		if _, err := c.socket.Write(part); err != nil {
			return err
		}
		c.noteProgress()
	}
	return nil
}

func (c *connection) noteProgress() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, lease := range c.out.writing {
		lease.AwaitClient()
	}
	for _, lease := range c.out.leases {
		lease.AwaitClient()
	}
}

var errStalled = errors.New("the client has stopped reading")

func (c *connection) writeOnce(failed error) (finished bool, _ error) {
	c.mu.Lock()
	o := &c.out
	frames := o.buf
	o.buf, o.replyBytes, o.unleased, finished = nil, 0, 0, o.finished
	o.leases, o.writing = o.writing, o.leases
	written := o.written
	o.written = nil
	for _, consumer := range written {
		consumer.writing, consumer.isWritten = consumer.lastSent, false
	}
	o.room.Broadcast()
	c.mu.Unlock()

	if failed == nil && len(frames) > 0 {
		failed = c.writeOut(frames)
	}
	for i := 0; i < len(written) && failed == nil; i++ {
		written[i].noteWritten()
	}
	buffers.Put(&frames)
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, lease := range o.writing {
		lease.Release()
		o.room.Broadcast()
	}
	o.writing = o.writing[:0]
	return finished, failed
}
