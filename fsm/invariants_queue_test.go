package fsm

import (
	"maps"
	"slices"
	"time"

	"github.com/ferrymq/ferry/message"
)

// A filed message is one of a queue's, with the structure that has it.
type filed struct {
	item
	held, aside, inBacklog bool
}

func (a *audit) checkQueue(q *queue) {
	defaults := map[Flavor]Settings{Quorum: {DeliveryLimit: {Number: 20}}}[q.dialect.Flavor]
	if q.dialect.Aging {
		defaults = Settings{MaxAge: {Number: int64(72 * time.Hour)}}
	}
	a.checkRules(q.vhost, q.name, q.scope(), &q.configuration, defaults)
	a.noteTimer(q.wakeAt, q.id, q)
	if q.stream != nil {
		checkStream(a, a.State, q, func(ref message.Ref) {
			a.note(q.id, sighting{item: item{ref: ref}, vhost: q.vhost.id, standing: isKept})
		})
		for _, g := range q.stream.groups {
			a.noteTimer(g.deadline, g.id, g)
		}
	}
	all := slices.Concat(a.heldOf(q), a.waitingOf(q))
	slices.SortFunc(all, func(x, y filed) int { return x.compare(y.item) })
	a.checkIndexes(q, all)
	a.checkKeys(q, all)
	a.checkTimer(q, all)
	a.checkNobodyIdles(q, all)
	if (q.Exclusive || q.owner != nil) && (q.owner == nil || a.connections[q.owner.id] == nil) {
		a.Fatalf("queue %q has outlived its connection", q.name)
	}
}

func (a *audit) heldOf(q *queue) (all []filed) {
	var subscribers, exclusive, withRoom int
	for _, c := range q.holders {
		before := len(all)
		for _, it := range c.held.items {
			if !it.settled {
				a.note(q.id, sighting{item: it.item, vhost: q.vhost.id, standing: isHeld, holder: c.id})
				all = append(all, filed{item: it.item, held: true})
			}
		}
		if a.checkConsumer(c, len(all)-before); c.subscribed {
			subscribers++
		}
		if c.exclusive && c.subscribed {
			exclusive++
		}
		if c.hasRoom() {
			withRoom++
		}
	}
	if q.unacked != uint64(len(all)) || int(q.subscribers) != subscribers || len(q.turns.heap) != withRoom {
		a.Fatalf("queue %q counts %d deliveries, %d subscribers and %d with room, want %d, %d and %d",
			q.name, q.unacked, q.subscribers, len(q.turns.heap), len(all), subscribers, withRoom)
	}
	if q.monopolised != (exclusive > 0) || exclusive > 0 && subscribers > 1 {
		a.Fatalf("queue %q has %d subscribers, %d of them exclusive, and monopolised=%v", q.name, subscribers, exclusive, q.monopolised)
	}
	return all
}

func (a *audit) checkConsumer(c *consumer, holds int) {
	q := c.queue
	a.noteTimer(c.wakeAt, uint64(c.id), c)
	switch {
	case !c.user.grants[q.vhost.name].allows(read, q.name) && !isInbox(q.name):
		a.Fatalf("consumer %d may not read queue %q", c.id, q.name)
	case holds != c.held.len():
		a.Fatalf("consumer %d counts %d deliveries, and has %d", c.id, c.held.len(), holds)
	case c.connection == nil && (holds == 0 || c.wakeAt == 0):
		a.Fatalf("lease %d has %d deliveries and ends at %d", c.id, holds, c.wakeAt)
	case !c.subscribed && (holds == 0 || c.prefetch > 0):
		a.Fatalf("consumer %d is no subscriber, and has %d deliveries and a prefetch of %d", c.id, holds, c.prefetch)
	case c.credit != 0 && c.held.lastTag > c.credit:
		a.Fatalf("consumer %d has had %d deliveries on a credit of %d", c.id, c.held.lastTag, c.credit)
	case c.connection == nil:
	case a.connections[c.connection.id] == nil:
		a.Fatalf("consumer %d has outlived its connection", c.id)
	case c.prefetch > 0 && holds > int(c.prefetch):
		a.Fatalf("consumer %d holds %d messages with a prefetch of %d", c.id, holds, c.prefetch)
	case c.hasRoom() != slices.Contains(q.turns.heap, c):
		a.Fatalf("consumer %d has room=%v, and its queue's turns disagree", c.id, c.hasRoom())
	case c.probation.ends != 0 && (!c.held.has(c.probation.tag) || !a.wakesBy(c.wakeAt, c.probation.ends)):
		a.Fatalf("consumer %d would be kept from other messages for too long", c.id)
	case q.rules.has(ConsumerTimeout) && holds > 0 && c.prefetch > 0 && c.wakeAt == 0 && (c.reminded == 0 || c.heard != 0): // Unless its node has a reminder to answer.
		a.Fatalf("consumer %d will never time out", c.id)
	}
}

func (a *audit) waitingOf(q *queue) (all []filed) {
	for _, l := range q.waiting.lanes {
		start := len(all)
		for _, it := range a.backlogItems(&l.backlog) {
			all = append(all, filed{item: it, inBacklog: true})
		}
		for it := range l.loose.all() {
			all = append(all, filed{item: it})
		}
		if q.waiting.lanes.find(l.laneKind) != l || slices.ContainsFunc(all[start:], func(f filed) bool { return f.lane() != l.laneKind }) {
			a.Fatalf("queue %q has a message where it will not be looked for", q.name)
		}
	}
	for it := range q.waiting.aside.all() {
		all = append(all, filed{item: it, aside: true})
	}
	for _, f := range all {
		a.note(q.id, sighting{item: f.item, vhost: q.vhost.id, standing: isWaiting})
	}
	return all
}

func (a *audit) checkIndexes(q *queue, all []filed) {
	var (
		total    load
		retrying uint64
		alarms   []alarm
	)
	for i, f := range all {
		if f.place > q.waiting.lastPlace || i > 0 && f.place == all[i-1].place {
			a.Fatalf("queue %q gives out place %d twice", q.name, f.place)
		}
		if f.held {
			continue
		}
		if total = total.plus(f.bodySize); f.retryAt != 0 {
			retrying++
		}
		if at := sooner(f.expires, f.retryAt); at != 0 && !f.inBacklog {
			alarms = append(alarms, alarm{at, f.spot()})
		}
	}
	if w := &q.waiting; total != (load{w.len, w.bytes}) || w.retrying != retrying {
		a.Fatalf("queue %q is described as %+v, and has %+v with %d retrying", q.name, a.queueInfo(q), total, retrying)
	}
	checkIndex(a, "alarms", &q.waiting.alarms, alarms)
}

// checkKeys demands that exactly the first message of each key has gone ahead.
func (a *audit) checkKeys(q *queue, all []filed) {
	want, got := map[orderKey][]uint64{}, map[orderKey][]uint64{}
	for _, f := range all {
		line, follows := want[f.key]
		if follows {
			want[f.key] = append(line, f.place)
		} else if f.key != 0 {
			want[f.key] = nil
		}
		if f.aside != (follows || f.retryAt != 0) || follows && f.retryAt != 0 {
			a.Fatalf("queue %q has %+v, and an earlier message with its key: %v", q.name, f, follows)
		}
	}
	for key, behind := range q.waiting.keys {
		if got[key] = nil; behind == nil {
			continue
		}
		for _, f := range behind.line {
			if !f.left {
				got[key] = append(got[key], f.place)
			}
		}
		if behind.gaps != len(behind.line)-len(got[key]) {
			a.Fatalf("queue %q miscounts the gaps in %+v", q.name, behind)
		}
	}
	if !maps.EqualFunc(got, want, slices.Equal) {
		a.Fatalf("queue %q has the keys and followers %v, want %v", q.name, got, want)
	}
}

// wakesBy reports whether a timer has the leader tick in time, or at once, for what is due.
func (a *audit) wakesBy(timer, due Time) bool {
	return due == 0 || timer != 0 && timer <= max(due, a.now)
}

// expiryUnder returns when a message expires, given when it arrived and when its own TTL ends.
func expiryUnder(r *rules, arrived, expires, now Time) Time {
	ttl, set := r.duration(MessageTTL)
	if !set {
		return expires
	}
	if ttl == 0 {
		arrived = min(arrived, now)
	}
	return sooner(expires, arrived.add(ttl))
}

// fits reports whether a load is within a queue's length limits.
func fits(q *queue, total load) bool {
	length, hasLength := q.rules.number(MaxLength)
	bytes, hasBytes := q.rules.number(MaxLengthBytes)
	return (!hasLength || total.messages <= length) && (!hasBytes || total.bytes <= bytes)
}

func (a *audit) checkTimer(q *queue, all []filed) {
	need := func(due Time, why string) {
		if !a.wakesBy(q.wakeAt, due) {
			a.Fatalf("at %d, queue %q wakes at %d, and %s at %d", a.now, q.name, q.wakeAt, why, due)
		}
	}
	var arrived Time // The queue's TTL goes in order, so one that a wrong clock stamped late holds up the rest.
	for _, f := range all {
		if !f.held {
			arrived = max(arrived, f.arrived)
			need(expiryUnder(q.rules, arrived, f.expires, a.now), "a message expires")
			need(f.retryAt, "a retry is due")
		}
	}
	if q.overflow() == DropHead && !fits(q, load{q.waiting.len, q.waiting.bytes}) {
		need(a.now, "is past its limit")
	}
	if unused, set := q.rules.duration(Expires); set && len(q.holders) == 0 {
		need(q.lastUsed.add(unused), "expires")
	}
	if q.seen != nil {
		window, _ := q.rules.duration(DedupeWindow)
		latest := map[idHash]Time{}
		var last Time
		for _, id := range q.seen.inOrder {
			latest[id.hash], last = id.at, id.at
		}
		if need(last.add(window), "can forget its ids"); !maps.Equal(q.seen.latest, latest) {
			a.Fatalf("queue %q has indexed %d ids, and remembers %d", q.name, len(q.seen.latest), len(latest))
		}
	}
}

// activeOf returns the oldest of a queue's running subscribers with the highest priority, or nil.
func activeOf(q *queue) (active *consumer) {
	for _, c := range inOrder(q.holders) {
		if c.prefetch > 0 && (active == nil || c.priority > active.priority) {
			active = c
		}
	}
	return active
}

// checkNobodyIdles lets a subscriber wait only behind a crowd of expired messages, for which the timer is due.
func (a *audit) checkNobodyIdles(q *queue, all []filed) {
	deliverable := false
	for _, f := range all {
		if !f.held && !f.aside {
			if expiry := expiryUnder(q.rules, f.arrived, f.expires, a.now); expiry != 0 && expiry < a.now && a.wakesBy(q.wakeAt, a.now) {
				return
			}
			deliverable = !q.paused
		}
	}
	for _, c := range q.holders {
		standsBy := q.hasSingleActiveConsumer() && (c != activeOf(q) || slices.ContainsFunc(inOrder(q.holders), func(other *consumer) bool {
			return other != c && other.held.len() > 0 && (other.subscribed || q.dialect.Flavor == Native)
		}))
		heldBack := c.credit != 0 && c.held.lastTag == c.credit || c.share != nil && c.share.limit != 0 && c.share.held >= int(c.share.limit)
		rationed := a.rationing && c.held.len() >= DefaultPrefetch && a.unacked > a.maxUnacked/4*3
		if deliverable && !standsBy && !heldBack && !rationed && c.held.len() < int(c.prefetch) && c.probation.ends == 0 {
			a.Fatalf("consumer %d has room while queue %q has messages ready", c.id, q.name)
		}
	}
}
