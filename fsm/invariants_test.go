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
		counts[at]++
	}
	for _, d := range items(s.delayed) {
		note(d.ticket().Ref, location{vhost: d.vhost, waiting: "delayed"})
	}
	for _, p := range items(s.parked) {
		note(p.Ref, location{vhost: p.vhost, waiting: "parked"})
	}
	consumers, timers := 0, 0
	for _, v := range s.vhosts {
		if v.delayed != counts[location{vhost: v.id, waiting: "delayed"}] || v.parked != counts[location{vhost: v.id, waiting: "parked"}] {
			tb.Fatalf("virtual host %q miscounts its delayed or parked messages", v.name)
		}
		for _, t := range v.transactions {
			note(t.ref, location{vhost: v.id, waiting: "undecided"})
			if t.nextCheck != 0 {
				timers++
			} else if v.watchers[t.group] != nil {
				tb.Fatalf("transaction %q has a watcher and will never be checked", t.id)
			}
		}
		for _, q := range v.queues {
			checkQueue(tb, s, q, func(ref message.Ref) { note(ref, location{vhost: v.id, queue: q.id}) })
			consumers += len(q.holders)
			timers += len(q.holders) - int(q.subscribers)
		}
	}
	if consumers != len(s.consumers) || timers != s.timers.Len() {
		tb.Fatalf("the state has %d consumers and %d timers, want %d and %d", len(s.consumers), s.timers.Len(), consumers, timers)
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
	want := QueueInfo{Name: q.name, QueueSettings: q.QueueSettings}
	for ref := range q.ready.backlog.all() {
		note(ref)
		want.Ready++
	}
	for _, it := range items(q.ready.returned) {
		note(it.ref)
		want.Ready++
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
		if !holder.user.grants[q.vhost.name].allows(read, q.name) {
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
		case holds < holder.prefetch && want.Ready > 0:
			tb.Fatalf("consumer %d has room while queue %q has messages ready", holder.id, q.name)
		}
	}
	if q.info() != want {
		tb.Fatalf("a queue is described as %+v, want %+v", q.info(), want)
	}
	if (q.Exclusive || q.owner != nil) && (q.owner == nil || s.connections[q.owner.id] == nil) {
		tb.Fatalf("queue %q has outlived its connection", q.name)
	}
}
