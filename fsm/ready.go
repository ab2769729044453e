package fsm

import (
	"github.com/google/btree"

	"github.com/ferrymq/ferry/message"
	"github.com/ferrymq/ferry/wire"
)

// An item is a message that has been taken from a queue's backlog.
type item struct {
	place        uint64 // Its position in the order in which messages entered the queue.
	ref          message.Ref
	redeliveries uint32
}

func (it item) before(other item) bool { return it.place < other.place }

// ready holds the messages that wait for a consumer. Returned ones are all older than the backlog, so they go first.
type ready struct {
	backlog  backlog
	taken    uint64              // How many have left the backlog.
	returned *btree.BTreeG[item] // Nil when there are none.
}

func (r *ready) len() uint64 {
	if r.returned == nil {
		return r.backlog.len
	}
	return r.backlog.len + uint64(r.returned.Len())
}

// pop needs a message to be ready.
func (r *ready) pop() item {
	if r.returned == nil {
		r.taken++
		return item{place: r.taken, ref: r.backlog.pop()}
	}
	first, _ := r.returned.DeleteMin()
	if r.returned.Len() == 0 {
		r.returned = nil
	}
	return first
}

// putBack gives a message its place again.
func (r *ready) putBack(it item) {
	if r.returned == nil {
		r.returned = btree.NewG(treeDegree, item.before)
	}
	r.returned.ReplaceOrInsert(it)
}

func (r *ready) clear() (discarded uint64) {
	discarded = r.len()
	*r = ready{taken: r.taken}
	return discarded
}

func (a *archive) ready(r *ready) {
	wire.Uint(a.Coder, &r.taken)
	codeValues(a, items(r.returned), a.item, r.putBack)
	if a.Reading() {
		a.backlogs = append(a.backlogs, &r.backlog)
	} else {
		a.backlogs = append(a.backlogs, r.backlog.share())
	}
}

func (a *archive) item(it *item) {
	wire.Uint(a.Coder, &it.place)
	wire.Uint(a.Coder, &it.redeliveries)
	a.ref(&it.ref)
}
