package fsm

import "container/heap"

// enforceRetention removes a stream's oldest messages, whatever their partitions, while it is past a limit.
// It returns when more will have to go, or zero.
func (s *State) enforceRetention(q *queue) Time {
	st := q.stream
	maxBytes, bySize := q.rules.number(MaxLengthBytes)
	maxAge, byAge := q.rules.duration(MaxAge)
	if !byAge && (!bySize || st.bytes <= maxBytes) {
		return 0
	}
	if st.oldest.partitions == nil {
		st.oldest.build(st.partitions)
	}
	for st.oldest.Len() > 0 {
		if !bySize || st.bytes <= maxBytes {
			if !byAge {
				break
			}
			if due := st.oldest.head(0).arrived.add(maxAge); due > s.now {
				return (due + retentionTick - 1) / retentionTick * retentionTick
			}
		}
		if !s.doChore() {
			return s.now
		}
		removed := st.oldest.take()
		st.bytes -= uint64(removed.bodySize)
		s.storeIn(q, -sizeOf(removed.ref))
		q.vhost.discarded[discardRetention]++
	}
	return 0
}

// oldestFirst is a heap of the numbers of the partitions that are not empty. Its order has no ties,
// so it need not be stored.
type oldestFirst struct {
	partitions []partition
	numbers    []uint32
}

func (h *oldestFirst) build(partitions []partition) {
	h.partitions = partitions
	for i := range partitions {
		if partitions[i].kept.len > 0 {
			h.add(uint32(i))
		}
	}
}

// add does nothing to a heap that has not been built.
func (h *oldestFirst) add(number uint32) {
	if h.partitions != nil {
		heap.Push(h, number)
	}
}

// take removes the oldest message of all.
func (h *oldestFirst) take() item {
	kept := &h.partitions[h.numbers[0]].kept
	taken := kept.pop()
	if kept.len == 0 {
		heap.Pop(h)
	} else {
		heap.Fix(h, 0)
	}
	return taken
}

func (h *oldestFirst) head(i int) *item { return &h.partitions[h.numbers[i]].kept.head }

func (h *oldestFirst) Less(i, j int) bool {
	a, b := h.head(i), h.head(j)
	switch {
	case a.arrived != b.arrived:
		return a.arrived < b.arrived
	case a.ref.Index != b.ref.Index:
		return a.ref.Index < b.ref.Index
	case a.ref.Offset != b.ref.Offset:
		return a.ref.Offset < b.ref.Offset
	}
	return h.numbers[i] < h.numbers[j]
}

func (h *oldestFirst) Len() int        { return len(h.numbers) }
func (h *oldestFirst) Swap(i, j int)   { h.numbers[i], h.numbers[j] = h.numbers[j], h.numbers[i] }
func (h *oldestFirst) Push(number any) { h.numbers = append(h.numbers, number.(uint32)) }

func (h *oldestFirst) Pop() any {
	h.numbers = h.numbers[:len(h.numbers)-1]
	return nil
}
