package fsm

import (
	"maps"
	"testing"

	"github.com/ferrymq/ferry/message"
)

// A location is a queue, or one of the three ways in which a message waits to be routed.
type location struct {
	vhost   vhostID
	queue   uint64
	waiting string
}

// A census says where each message is.
type census map[message.Ref]map[location]bool

// checkInvariants checks what holds between any two entries, and returns the census that it took.
func checkInvariants(tb testing.TB, s *State) census {
	found, copies, counts := census{}, map[message.Ref]int{}, map[location]uint64{}
	note := func(ref message.Ref, at location) {
		if found[ref][at] {
			tb.Fatalf("message %v is twice in %+v", ref, at)
		}
		if found[ref] == nil {
			found[ref] = map[location]bool{}
		}
		found[ref][at] = true
		copies[ref]++
		counts[location{vhost: at.vhost, waiting: at.waiting}]++
	}
	for _, d := range items(&s.delayed) {
		note(d.ticket().Ref, location{vhost: d.vhost, waiting: "delayed"})
	}
	for _, p := range items(&s.parked) {
		note(p.ref, location{vhost: p.vhost, queue: p.queue, waiting: "parked"})
	}
	for _, d := range s.deadLetters {
		for it := range d.backlog.all() {
			note(it.ref, location{vhost: d.vhost.id, queue: d.source, waiting: "dead"})
		}
	}
	consumers, timers := 0, 0
	for timer := range s.timers.all() {
		switch timer.target.(type) {
		case *queue, *consumer, *group:
			timers++
		}
	}
	for _, v := range s.vhosts {
		if v.delayed != counts[location{vhost: v.id, waiting: "delayed"}] || v.parked != counts[location{vhost: v.id, waiting: "parked"}] {
			tb.Fatalf("virtual host %q miscounts its delayed or parked messages", v.name)
		}
		for _, t := range v.transactions {
			for _, h := range t.halves {
				note(h.ref, location{vhost: v.id, waiting: "undecided"})
			}
			if t.nextCheck != 0 {
				timers++
			} else if v.watchers[t.group] != nil {
				tb.Fatalf("transaction %q has a watcher and will never be checked", t.id)
			}
		}
		for _, q := range v.queues {
			checkQueue(tb, s, q, func(ref message.Ref) { note(ref, location{vhost: v.id, queue: q.id}) })
			consumers += len(q.holders)
		}
	}
	if consumers != len(s.consumers) || timers != s.timers.len() {
		tb.Fatalf("the state has %d consumers and %d timers, want %d and %d", len(s.consumers), s.timers.len(), consumers, timers)
	}
	for _, conn := range s.connections {
		if !conn.session.open || s.users[conn.user.name] != conn.user {
			tb.Fatalf("connection %d has outlived its session or user", conn.id)
		}
	}
	visited := map[message.Ref]int{}
	if s.Snapshot().VisitRefs(func(ref message.Ref) { visited[ref]++ }); !maps.Equal(visited, copies) {
		tb.Fatalf("VisitRefs gives %v, want %v", visited, copies)
	}
	return found
}

func checkQueue(tb testing.TB, s *State, q *queue, note func(message.Ref)) {
	checkStream(tb, s, q, note)
	var want struct{ Ready, Unacked, Consumers uint64 }
	for _, list := range q.waiting.after(0) {
		for it := range list {
			note(it.ref)
			want.Ready++
		}
	}
	for _, holder := range q.holders {
		var holds uint32
		for _, it := range holder.held.items {
			if !it.settled {
				note(it.ref)
				holds++
			}
		}
		want.Unacked += uint64(holds)
		if !holder.user.grants[q.vhost.name].allows(read, q.name) && !isInbox(q.name) {
			tb.Fatalf("consumer %d may not read queue %q", holder.id, q.name)
		}
		if holder.connection == nil {
			continue
		}
		want.Consumers++
		switch {
		case s.connections[holder.connection.id] == nil:
			tb.Fatalf("consumer %d has outlived its connection", holder.id)
		case holder.prefetch > 0 && holds > holder.prefetch:
			tb.Fatalf("consumer %d holds %d messages with a prefetch of %d", holder.id, holds, holder.prefetch)
		case q.nextConsumer() == holder && !q.paused && q.waiting.lanes.front(0) != nil && s.chores > 0:
			tb.Fatalf("consumer %d has room while queue %q has messages ready", holder.id, q.name)
		}
	}
	if q.waiting.len != want.Ready || q.unacked != want.Unacked || uint64(q.subscribers) != want.Consumers {
		tb.Fatalf("a queue is described as %+v, want %+v", s.queueInfo(q), want)
	}
	if (q.Exclusive || q.owner != nil) && (q.owner == nil || s.connections[q.owner.id] == nil) {
		tb.Fatalf("queue %q has outlived its connection", q.name)
	}
}
