package fsm

import (
	"cmp"
	"time"
)

// QueueInfo describes a queue or a stream.
type QueueInfo struct {
	VHost, Name string
	Lifetime
	Dialect       Dialect
	Configuration Configuration
	Paused        bool

	Ready, Retrying, Unacked uint64 // A stream's messages are all ready.
	Parked, DeadLetters      uint64
	Bytes                    uint64 // In the bodies of the ready and retrying messages.
	Consumers                uint32 // For a stream, the members of its groups.
	Totals                   Totals

	Stream             bool
	Partitions, Groups uint32

	// A command's answer leaves out the rest.
	Rates  Rates
	Oldest time.Duration // The age of the oldest message, whether it waits or is unacknowledged.
	Stuck  Stuck
}

// Depth counts the messages that are ready, retrying or unacknowledged.
func (info *QueueInfo) Depth() uint64 { return info.Ready + info.Retrying + info.Unacked }

func (q *queue) depth() uint64 { return q.ready() + q.waiting.retrying + q.unacked }

func (q *queue) ready() uint64 {
	if q.stream != nil {
		return q.stream.len()
	}
	return q.waiting.ready()
}

func (q *queue) consumers() (count uint32) {
	if q.stream == nil {
		return q.subscribers
	}
	for _, g := range q.stream.groups {
		count += uint32(len(g.members) + q.vhost.rosters[g.name].countReaders(q.name))
	}
	return count
}

func (s *State) queueInfo(q *queue) QueueInfo {
	info := QueueInfo{
		VHost: q.vhost.name, Name: q.name, Lifetime: q.Lifetime, Dialect: q.dialect, Configuration: q.describe(), Paused: q.paused,
		Ready: q.ready(), Retrying: q.waiting.retrying, Unacked: q.unacked,
		Parked: q.parked(), Bytes: q.waiting.bytes, Consumers: q.subscribers, Totals: q.tally.counts.totals(),
	}
	if st := q.stream; st != nil {
		info.Stream, info.Partitions, info.Groups, info.Bytes = true, uint32(len(st.partitions)), uint32(len(st.groups)), st.bytes
	}
	if d := s.deadLetters[q.id]; d != nil {
		info.DeadLetters = d.backlog.len
	}
	return info
}

// observe is queueInfo with what only a query works out.
func (s *State) observe(q *queue, now Time) QueueInfo {
	info, reason := s.queueInfo(q), s.stuckReason(q, now)
	info.Consumers, info.Rates, info.Oldest = q.consumers(), q.tally.rates(now), now.since(q.oldest())
	info.Stuck = Stuck{reason, s.explain(q, reason, now)}
	return info
}

// DescribeQueueOrStream describes one, to anyone who may list it.
func (s *State) DescribeQueueOrStream(caller Caller, name string) (QueueInfo, error) {
	id, err := s.identify(caller, vhostObservers)
	if err = cmp.Or(err, checkName("queue name", name)); err != nil {
		return QueueInfo{}, err
	}
	q, err := id.vhost.findQueue(name)
	if err != nil {
		return QueueInfo{}, err
	}
	return s.observe(q, s.now), nil
}

// DescribeQueue describes one queue.
func (s *State) DescribeQueue(caller Caller, name string) (QueueInfo, error) {
	info, err := s.DescribeQueueOrStream(caller, name)
	if info.Stream {
		return QueueInfo{}, errIsStream(name)
	}
	return info, err
}

// A QueueKind says what a name stands for.
type QueueKind struct {
	Flavor Flavor
	Stream bool
	id     uint64
}

// Predates reports whether the queue was there when a consumer began, and so is not a later one of the same name.
func (k QueueKind) Predates(consumer ConsumerID) bool { return k.id < uint64(consumer) }

// KindOfQueue describes one queue or stream.
func (s *State) KindOfQueue(caller Caller, name string) (QueueKind, error) {
	id, err := s.identify(caller, vhostUsers)
	if err != nil {
		return QueueKind{}, err
	}
	q, err := id.vhost.findQueue(name)
	if err != nil {
		return QueueKind{}, err
	}
	return QueueKind{q.dialect.Flavor, q.stream != nil, q.id}, nil
}
