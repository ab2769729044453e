package fsm

import (
	"slices"

	"github.com/ferrymq/ferry/wire"
)

// waiting holds those of a queue's messages that no consumer has.
type waiting struct {
	lanes lanes
	// aside has the messages that cannot be delivered yet: they wait for a retry, or follow another with their key.
	aside                tree[item]
	lastPlace            uint64
	len, retrying, bytes uint64

	// The rest is worked out again from a snapshot.
	keys   keys        // Nil if no message has a key.
	alarms tree[alarm] // One for each loose or aside message that has a time of its own.
}

// A spot says where to find a message that is at the head of a backlog, loose or aside.
type spot struct {
	lane  laneKind
	place uint64
}

func (it *item) spot() spot { return spot{it.lane(), it.place} }

// An alarm is the time at which a message expires or is retried.
type alarm struct {
	at Time
	spot
}

func (a alarm) before(other alarm) bool {
	return a.at < other.at || a.at == other.at && a.place < other.place
}

func (it *item) alarm() alarm { return alarm{sooner(it.expires, it.retryAt), it.spot()} }

// ready counts the messages that wait only for a consumer, or for their key.
func (w *waiting) ready() uint64 { return w.len - w.retrying }

// add gives a new message the last place.
func (w *waiting) add(it *item) {
	w.lastPlace++
	it.place = w.lastPlace
	if w.count(it); !w.keys.take(it) {
		w.file(&w.aside, it)
	} else if l := w.lanes.open(it.lane()); l.backlog.len == 0 || it.expires >= l.backlog.tail.expires {
		l.backlog.push(it)
	} else {
		w.file(&l.loose, it)
	}
}

// putBack gives a delivered message, which still has its key, its place again.
func (w *waiting) putBack(it *item) {
	if w.count(it); it.retryAt != 0 {
		w.file(&w.aside, it)
	} else {
		w.file(&w.lanes.open(it.lane()).loose, it)
	}
}

func (w *waiting) count(it *item) {
	w.len++
	w.bytes += uint64(it.bodySize)
	if it.retryAt != 0 {
		w.retrying++
	}
}

func (w *waiting) uncount(it *item) {
	w.len--
	w.bytes -= uint64(it.bodySize)
	if it.retryAt != 0 {
		w.retrying--
	}
}

func (w *waiting) file(in *tree[item], it *item) {
	in.add(*it)
	w.setAlarm(it)
}

func (w *waiting) setAlarm(it *item) {
	if alarm := it.alarm(); alarm.at != 0 {
		w.alarms.add(alarm)
	}
}

// unfile takes a message out of a tree. It keeps its key, if it had that.
func (w *waiting) unfile(from *tree[item], place uint64) (item, bool) {
	it, found := from.remove(item{place: place})
	if found {
		if w.uncount(&it); it.alarm().at != 0 {
			w.alarms.remove(it.alarm())
		}
	}
	return it, found
}

// take takes a message from the head of a lane's backlog or from its loose ones. It keeps its key.
func (w *waiting) take(l *lane, place uint64) (item, bool) {
	if l.backlog.len == 0 || l.backlog.head.place != place {
		return w.unfile(&l.loose, place)
	}
	it := l.backlog.pop()
	w.uncount(&it)
	return it, true
}

// wake makes a message deliverable whose retry is due.
func (w *waiting) wake(place uint64) {
	if it, found := w.unfile(&w.aside, place); found {
		it.retryAt = 0
		w.putBack(&it)
	}
}

// finish notes that a message which had its key has left the queue, so that the next with that key can go.
func (w *waiting) finish(key orderKey) {
	if key == 0 {
		return
	}
	if place := w.keys.pass(key); place != 0 {
		if next, found := w.aside.remove(item{place: place}); found {
			w.lanes.open(next.lane()).loose.add(next)
		}
	}
}

// evict takes a message out for good.
func (w *waiting) evict(at spot) item {
	if l := w.lanes.find(at.lane); l != nil {
		if it, found := w.take(l, at.place); found {
			w.finish(it.key)
			return it
		}
	}
	it, _ := w.unfile(&w.aside, at.place)
	w.leave(&it)
	return it
}

// leave has a message that was taken out stop following its key, or else pass it on.
func (w *waiting) leave(it *item) {
	if !w.keys.unfollow(it) {
		w.finish(it.key)
	}
}

// evictAll takes out the messages that have these places, which are in order, wherever they stand. It returns them in order.
func (w *waiting) evictAll(places []uint64) (evicted []item) {
	unfileAll := func(from *tree[item]) {
		for i := 0; i < len(places) && from.len() > 0; i++ {
			if it, found := w.unfile(from, places[i]); found {
				evicted = append(evicted, it)
			}
		}
	}
	unfileAll(&w.aside)
	for _, l := range w.lanes {
		unfileAll(&l.loose)
		l.backlog.remove(places, func(it item) {
			w.uncount(&it)
			evicted = append(evicted, it)
		})
	}
	slices.SortFunc(evicted, item.compare)
	for _, it := range slices.Backward(evicted) { // Followers first, so that no key passes to one that has gone.
		w.leave(&it)
	}
	return evicted
}

// clear discards every message. Those that consumers hold keep their keys.
func (w *waiting) clear(holders map[ConsumerID]*consumer) (discarded uint64) {
	discarded = w.len
	*w = waiting{lastPlace: w.lastPlace}
	w.reindex(holders)
	return discarded
}

// reindex works out what a snapshot leaves out.
func (w *waiting) reindex(holders map[ConsumerID]*consumer) {
	for _, holder := range holders {
		for _, held := range holder.held.sweep() {
			w.keys.take(&held.item)
		}
	}
	for _, l := range w.lanes {
		if w.keys != nil {
			for it := range l.backlog.all() {
				w.keys.take(&it)
			}
		}
		for it := range l.loose.all() {
			w.keys.take(&it)
			w.setAlarm(&it)
		}
	}
	for it := range w.aside.all() { // In order, so one that waits for a retry takes its key before its followers.
		w.keys.take(&it)
		w.setAlarm(&it)
	}
}

func (a *archive) waiting(w *waiting) {
	wire.Uint(a.Coder, &w.lastPlace)
	wire.Uint(a.Coder, &w.len)
	wire.Uint(a.Coder, &w.retrying)
	wire.Uint(a.Coder, &w.bytes)
	keyed := w.keys != nil // Without keys, a restart need not read through the backlogs.
	if wire.Bool(a.Coder, &keyed); keyed && a.Reading() {
		w.keys = keys{}
	}
	filled := slices.DeleteFunc(slices.Clone(w.lanes), (*lane).isEmpty)
	slices.SortFunc(filled, (*lane).compare)
	codeAll(a, filled, func(l *lane) {
		wire.Uint(a.Coder, &l.priority)
		wire.Bool(a.Coder, &l.mortal)
		a.backlog(&l.backlog)
		a.items(&l.loose)
	}, func(l *lane) { w.lanes = append(w.lanes, l) })
	a.items(&w.aside)
}
