package fsm

import (
	"cmp"
	"hash/fnv"
	"slices"
)

// An orderKey stands for a message's order key. Two keys that collide merely wait for each other.
type orderKey uint64

// hashText gives the same number in every version, and zero only for no text.
func hashText(text string) uint64 {
	if text == "" {
		return 0
	}
	hash := fnv.New64a()
	_, _ = hash.Write([]byte(text))
	return max(hash.Sum64(), 1)
}

// keys lets one message of each order key go ahead. It has the line behind each that has, or nil for none.
type keys map[orderKey]*followers

// followers wait, in order, for an earlier message with their key to leave the queue.
// Those that leave first make gaps, which are swept up once they are the majority.
type followers struct {
	line []follower
	gaps int
}

type follower struct {
	place uint64
	left  bool
}

// take reports whether the message may go ahead. If not, it becomes a follower.
func (k *keys) take(it *item) bool {
	if it.key == 0 {
		return true
	}
	f, taken := (*k)[it.key]
	if !taken {
		put(k, it.key, nil)
		return true
	}
	if f == nil {
		f = &followers{}
		(*k)[it.key] = f
	}
	f.line = append(f.line, follower{place: it.place})
	return false
}

// pass gives a key to its first follower and returns that one's place, or frees it and returns zero.
func (k *keys) pass(key orderKey) uint64 {
	for f := (*k)[key]; f != nil && len(f.line) > 0; f.gaps-- {
		next := f.line[0]
		if f.line = f.line[1:]; !next.left {
			return next.place
		}
	}
	if delete(*k, key); len(*k) == 0 {
		*k = nil // A map never shrinks.
	}
	return 0
}

// unfollow takes a message out of its key's line, and reports whether it was in that.
func (k keys) unfollow(it *item) bool {
	f := k[it.key]
	if f == nil {
		return false
	}
	i, found := slices.BinarySearchFunc(f.line, it.place, func(f follower, place uint64) int { return cmp.Compare(f.place, place) })
	if found {
		f.line[i].left = true
		if f.gaps++; 2*f.gaps > len(f.line) {
			f.line, f.gaps = slices.DeleteFunc(f.line, func(f follower) bool { return f.left }), 0
		}
	}
	return found
}
