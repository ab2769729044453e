package bufpool

import "math/bits"

// minSizedBytes is above the size at which gRPC stops giving buffers back.
const minSizedBytes = 2 << 10

// Sized is a Pool whose buffers have less than twice the room that was asked for, or the least that it lends.
// Use it where a stalled client may keep one.
type Sized struct{ bySize [22]Pool } // By the logarithm of their room, up to that of maxKeptBytes.

// Get returns a buffer of the given length.
func (s *Sized) Get(length int) *[]byte {
	if length > maxKeptBytes {
		return new(make([]byte, length))
	}
	class := bits.Len(uint(max(length, minSizedBytes) - 1))
	buffer := s.bySize[class].Get(1 << class)
	*buffer = (*buffer)[:length]
	return buffer
}

// Put takes back a buffer, which may have grown.
func (s *Sized) Put(buffer *[]byte) {
	if room := cap(*buffer); room >= minSizedBytes && room <= maxKeptBytes {
		s.bySize[bits.Len(uint(room))-1].Put(buffer)
	}
}

// Grow is slices.Grow with buffers from the pool, to which it gives back the old one.
func (s *Sized) Grow(buffer []byte, more int) []byte {
	if cap(buffer)-len(buffer) >= more {
		return buffer
	}
	grown := *s.Get(len(buffer) + max(more, len(buffer)/4))
	grown = grown[:copy(grown, buffer)]
	s.Put(new(buffer))
	return grown
}
