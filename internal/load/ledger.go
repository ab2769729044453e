package load

import (
	"math"
	"sync"
)

// A ledger is a set of message numbers, safe for concurrent use.
// It keeps a bit for each number past the first gap, so a run that loses nothing stays the same size.
type ledger struct {
	mu    sync.Mutex
	floor int64 // Every number below it is in the set.
	words []uint64
}

// add reports whether number is new.
func (l *ledger) add(number int64) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if number < l.floor {
		return false
	}
	word, bit := int((number-l.floor)/64), uint64(1)<<(number%64)
	for len(l.words) <= word {
		l.words = append(l.words, 0)
	}
	if l.words[word]&bit != 0 {
		return false
	}
	l.words[word] |= bit
	for len(l.words) > 0 && l.words[0] == math.MaxUint64 {
		l.words = l.words[1:]
		l.floor += 64
	}
	return true
}
