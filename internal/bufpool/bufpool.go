// Package bufpool lends the buffers in which gRPC messages are encoded and decoded.
package bufpool

import (
	"slices"
	"sync"
)

// maxKeptBytes drops a buffer that one large message has stretched, lest many small messages each hold such a one.
const maxKeptBytes = 2 << 20

// A Pool is a gRPC mem.BufferPool whose buffers may grow. gRPC's own clears a whole MiB for anything over 32 KiB;
// this one clears nothing, so a borrower must write every byte that it lets anyone read.
type Pool struct{ pool sync.Pool }

// Get returns a buffer of the given length.
func (p *Pool) Get(length int) *[]byte {
	buffer, ok := p.pool.Get().(*[]byte)
	if !ok {
		buffer = new([]byte)
	}
	*buffer = slices.Grow((*buffer)[:0], length)[:length]
	return buffer
}

// Put takes a buffer back.
func (p *Pool) Put(buffer *[]byte) {
	if cap(*buffer) <= maxKeptBytes {
		p.pool.Put(buffer)
	}
}
