package fsm

import (
	"cmp"
	"crypto/sha256"
	"time"

	"github.com/ferrymq/ferry/wire"
)

// An idHash stands for a message's id. A collision would lose a message, so it is one that nobody can find.
type idHash [16]byte

func hashID(id string) idHash {
	sum := sha256.Sum256([]byte(id))
	return idHash(sum[:len(idHash{})])
}

type seenID struct {
	hash idHash
	at   Time
}

// seenIDs are the ids that have lately entered a queue.
type seenIDs struct {
	inOrder []seenID // Written once each, so a snapshot shares them.
	latest  map[idHash]Time
}

func (seen *seenIDs) add(id seenID) {
	seen.inOrder = append(seen.inOrder, id)
	put(&seen.latest, id.hash, id.at)
}

// forgetSome forgets more than one arrival adds, and never so many at once that the log would wait.
func (seen *seenIDs) forgetSome(window time.Duration, limit uint64, now Time) {
	for range 2 {
		oldest := seen.inOrder[0]
		if uint64(len(seen.inOrder)) <= limit && oldest.at.add(window) > now || len(seen.inOrder) == 1 {
			return
		}
		if seen.inOrder = seen.inOrder[1:]; seen.latest[oldest.hash] == oldest.at {
			delete(seen.latest, oldest.hash)
		}
	}
}

// A dedupeID is a message's id, hashed when a queue first needs that.
type dedupeID struct {
	text   string
	hash   idHash
	hashed bool
}

// isDuplicate reports whether the id has entered the queue within its window.
func (s *State) isDuplicate(q *queue, id *dedupeID) bool {
	window, set := q.rules.duration(DedupeWindow)
	if !set || id.text == "" {
		return false
	}
	if !id.hashed {
		id.hash, id.hashed = hashID(id.text), true
	}
	if q.seen == nil {
		return false
	}
	at, seen := q.seen.latest[id.hash]
	return seen && at.add(window) > s.now
}

// rememberID follows isDuplicate, once the message has entered.
func (s *State) rememberID(q *queue, id *dedupeID) {
	window, set := q.rules.duration(DedupeWindow)
	if !set || !id.hashed {
		return
	}
	if q.seen == nil {
		q.seen = &seenIDs{}
	}
	limit, _ := q.rules.number(DedupeMaxIDs)
	q.seen.add(seenID{id.hash, s.latest})
	q.seen.forgetSome(window, cmp.Or(limit, defaultDedupeIDs), s.now)
}

// tendSeenIDs frees the ids of a queue that has had none for a whole window. It returns when that will be, or zero.
func (s *State) tendSeenIDs(q *queue) Time {
	if q.seen == nil {
		return 0
	}
	window, _ := q.rules.duration(DedupeWindow)
	if over := q.seen.inOrder[len(q.seen.inOrder)-1].at.add(window); over > s.now {
		return over
	}
	q.seen = nil
	return 0
}

func (a *archive) seenIDs(field **seenIDs) {
	exists := *field != nil
	if wire.Bool(a.Coder, &exists); !exists {
		return
	}
	seen := &seenIDs{}
	if a.Reading() {
		*field = seen
	} else {
		seen.inOrder = (*field).inOrder
	}
	a.parts = append(a.parts, part{seen.code, noRefs})
}

func (seen *seenIDs) code(a *archive) {
	codeValues(a, seen.inOrder, func(id *seenID) {
		hash := id.hash[:]
		wire.Bytes(a.Coder, &hash)
		if wire.Int(a.Coder, &id.at); a.Reading() {
			copy(id.hash[:], hash)
		}
	}, seen.add)
	if len(seen.inOrder) == 0 {
		a.Fail()
	}
}
