package amqp

import (
	"errors"
	"slices"
	"sync"
	"time"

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
	// keptBuffer is the most memory that a quiet connection keeps for writing.
	keptBuffer = 4 << 10
)

// output gathers frames for the writer. The connection's mutex guards it.
type output struct {
	encoder
	replyBytes int
	written    []*consumer // Those with deliveries in the buffer.
	finished   bool

	room  sync.Cond
	added wake.Signal
	beat  chan time.Duration

	// These are the writer's, once heartbeats are agreed.
	stalled  *time.Timer
	patience time.Duration
}

var writeBuffers = sync.Pool{New: func() any { return new([]byte) }}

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
	for part := range slices.Chunk(frames, 4*deliveryRoom) {
		if stalled != nil {
			stalled.Reset(c.out.patience)
		}
		if _, err := c.socket.Write(part); err != nil {
			return err
		}
	}
	return nil
}

var errStalled = errors.New("the client has stopped reading")

func (c *connection) writeOnce(failed error) (finished bool, _ error) {
	spare := writeBuffers.Get().(*[]byte)
	c.mu.Lock()
	o := &c.out
	*spare, o.buf, o.replyBytes, finished = o.buf, (*spare)[:0], 0, o.finished
	written := o.written
	o.written = nil
	for _, consumer := range written {
		consumer.writing, consumer.isWritten = consumer.lastSent, false
	}
	o.room.Broadcast()
	c.mu.Unlock()

	if failed == nil && len(*spare) > 0 {
		failed = c.writeOut(*spare)
	}
	for i := 0; i < len(written) && failed == nil; i++ {
		written[i].noteWritten()
	}
	c.mu.Lock()
	if len(o.buf) == 0 && len(*spare) < keptBuffer && cap(o.buf) > keptBuffer {
		idle := o.buf
		o.buf = nil
		writeBuffers.Put(&idle)
	}
	c.mu.Unlock()
	if cap(*spare) <= 8*deliveryRoom {
		writeBuffers.Put(spare)
	}
	return finished, failed
}
