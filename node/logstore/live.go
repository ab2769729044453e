package logstore

import (
	"cmp"
	"slices"
	"sync"

	"github.com/ferrymq/ferry/message"
)

// maxGap is the most dead bytes that are kept to join two live messages into one span.
// It is part of the format: a larger value would ask kept files for bytes that they have dropped.
const maxGap = 128

// Live is the set of bytes that a snapshot refers to. The zero value is empty.
// One goroutine fills it. After that, any number of calls may share it.
type Live struct {
	mu    sync.Mutex
	spans []message.Ref
	tidy  int // This many spans at the front are sorted and apart.
}

// Add puts a message in the set. References may come in any order, and repeat.
func (l *Live) Add(ref message.Ref) {
	// Joining a tidy span could bring it too near another, so only later ones grow.
	if n := len(l.spans); ref.Size == 0 || n > l.tidy && join(&l.spans[n-1], ref) {
		return
	}
	if len(l.spans) == cap(l.spans) {
		l.spans = slices.Grow(l.spans, len(l.spans)+1) // By itself, append leaves four times the final size as garbage.
	}
	l.spans = append(l.spans, ref)
	if len(l.spans) >= max(2*l.tidy, 1<<12) {
		l.sorted()
	}
}

// join grows span over ref, if ref starts in it or just after it.
func join(span *message.Ref, ref message.Ref) bool {
	if ref.Index != span.Index || ref.Offset < span.Offset || uint64(ref.Offset) > end(*span)+maxGap {
		return false
	}
	span.Size = uint32(max(end(*span), end(ref))) - span.Offset
	return true
}

// sorted returns the set as spans in order. Each span of a subset lies within one of these.
func (l *Live) sorted() []message.Ref {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.tidy == len(l.spans) {
		return l.spans
	}
	slices.SortFunc(l.spans, message.Ref.Compare)
	joined := l.spans[:1]
	for _, ref := range l.spans[1:] {
		if !join(&joined[len(joined)-1], ref) {
			joined = append(joined, ref)
		}
	}
	l.spans, l.tidy = joined, len(joined)
	return l.spans
}

// Bytes returns how much disk the set needs.
func (l *Live) Bytes() int64 { return keptSize(l.sorted()) }

// between returns the spans of the entries from first to last.
func between(spans []message.Ref, first, last uint64) []message.Ref {
	byIndex := func(span message.Ref, index uint64) int { return cmp.Compare(span.Index, index) }
	from, _ := slices.BinarySearchFunc(spans, first, byIndex)
	count, _ := slices.BinarySearchFunc(spans[from:], last+1, byIndex)
	return spans[from : from+count]
}
