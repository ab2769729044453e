package fsm

import "hash/fnv"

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

// keys lets one message of each order key go ahead, and lines the others up behind it.
type keys struct {
	taken     map[orderKey]struct{}
	followers tree[follower]
}

// A follower waits for an earlier message with its key to leave the queue.
type follower struct {
	key   orderKey
	place uint64
}

func (f follower) before(other follower) bool {
	return f.key < other.key || f.key == other.key && f.place < other.place
}

// take reports whether the message may go ahead. If not, it becomes a follower.
func (k *keys) take(it *item) bool {
	if it.key == 0 {
		return true
	}
	if _, taken := k.taken[it.key]; taken {
		k.followers.add(follower{it.key, it.place})
		return false
	}
	put(&k.taken, it.key, struct{}{})
	return true
}

// pass gives a key to its first follower and returns that one's place, or frees it and returns zero.
func (k *keys) pass(key orderKey) uint64 {
	var next follower
	for next = range k.followers.from(follower{key: key}) {
		break
	}
	if next.key != key {
		if delete(k.taken, key); len(k.taken) == 0 {
			k.taken = nil // A map never shrinks.
		}
		return 0
	}
	k.followers.remove(next)
	return next.place
}
