package routing

import (
	"math/bits"

	"github.com/ferrymq/ferry/message"
)

// maxWords is how many words the longest key can have, by being all dots.
const maxWords = message.MaxNameBytes + 1

// positions is a set of places in a key. Place i is just before word i, and the last place is after every word.
type positions [maxWords/64 + 1]uint64

func (p *positions) add(i int) { p[i>>6] |= 1 << (i & 63) }

// take removes a place, and reports whether it was there.
func (p *positions) take(i int) bool {
	had := p[i>>6]&(1<<(i&63)) != 0
	p[i>>6] &^= 1 << (i & 63)
	return had
}

func (p *positions) count() (n int) {
	for _, part := range p {
		n += bits.OnesCount64(part)
	}
	return n
}

// first returns the lowest place of a set that is not empty.
func (p *positions) first() int {
	i := 0
	for p[i] == 0 {
		i++
	}
	return i*64 + bits.TrailingZeros64(p[i])
}

// span returns the places from first to last, both included.
func span(first, last int) (p positions) {
	for i := first >> 6; i <= last>>6; i++ {
		p[i] = ^uint64(0)
	}
	p[first>>6] &= ^uint64(0) << (first & 63)
	p[last>>6] &= ^uint64(0) >> (63 - last&63)
	return p
}

// advance moves every place on by one word.
func (p *positions) advance() {
	var carry uint64
	for i, part := range p {
		p[i], carry = part<<1|carry, part>>63
	}
}

// divide leaves in p the places that it shares with others, and removes those from others.
func (p *positions) divide(others *positions) {
	for i := range p {
		p[i] &= others[i]
		others[i] &^= p[i]
	}
}
