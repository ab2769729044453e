package fsm

import (
	"cmp"
	"maps"
	"slices"
	"time"
)

// A Summary adds up one virtual host, or several.
type Summary struct {
	VHost                                   string // Empty for several.
	Queues, Streams, Exchanges, Bindings    uint64
	Consumers                               uint64 // With the members of groups.
	Ready, Retrying, Unacked                uint64 // In queues.
	Kept                                    uint64 // In streams.
	Delayed, Undecided, Parked, DeadLetters uint64
	Stored                                  int64
	Oldest                                  time.Duration // The age of the oldest message in a queue.
	Stuck                                   [StuckReasons]uint64
	Totals                                  Totals
	Rates                                   Rates
	Discarded                               map[string]uint64 // By reason.
}

// A Reading is the figures of one queue or stream.
type Reading struct {
	VHost, Name              string
	Stream                   bool
	Ready, Retrying, Unacked uint64 // A stream's messages are all ready.
	Consumers                uint32
	Oldest                   time.Duration
	Stuck                    StuckReason
	Totals                   Totals
}

func (s *State) reading(q *queue, now Time) Reading {
	return Reading{
		q.vhost.name, q.name, q.stream != nil, q.ready(), q.waiting.retrying, q.unacked, q.consumers(),
		now.since(q.oldest()), s.stuckReason(q, now), q.tally.counts.totals(),
	}
}

func (r *Reading) urgency() float64 { return urgency(r.Stuck, r.Ready+r.Retrying+r.Unacked) }

// Count adds a queue or a stream.
func (sum *Summary) Count(r *Reading) {
	sum.Consumers += uint64(r.Consumers)
	if sum.Stuck[r.Stuck]++; r.Stream {
		sum.Streams++
		sum.Kept += r.Ready
		return
	}
	sum.Queues++
	sum.Ready += r.Ready
	sum.Retrying += r.Retrying
	sum.Unacked += r.Unacked
	sum.Oldest = max(sum.Oldest, r.Oldest)
}

func (sum *Summary) add(more *Summary) {
	from := more.counts()
	for i, count := range sum.counts() {
		*count += *from[i]
	}
	for reason, count := range more.Stuck {
		sum.Stuck[reason] += count
	}
	for reason, count := range more.Discarded {
		put(&sum.Discarded, reason, sum.Discarded[reason]+count)
	}
	sum.Stored += more.Stored
	sum.Oldest = max(sum.Oldest, more.Oldest)
	sum.Totals.add(more.Totals)
	sum.Rates.add(more.Rates)
}

func (sum *Summary) counts() []*uint64 {
	return []*uint64{
		&sum.Queues, &sum.Streams, &sum.Exchanges, &sum.Bindings, &sum.Consumers, &sum.Ready, &sum.Retrying, &sum.Unacked,
		&sum.Kept, &sum.Delayed, &sum.Undecided, &sum.Parked, &sum.DeadLetters,
	}
}

// summarize shows each queue's reading to watch, with the state not lent.
func (sv Survey) summarize(v *vhost, watch func(*Reading)) (Summary, error) {
	sum := Summary{VHost: v.name}
	var readings []Reading
	queuesErr := inRuns(sv, &v.listed, func(run []*queue) error {
		readings = slices.Grow(readings[:0], len(run))
		err := inSteps(sv, run, func(s *State, now Time, q *queue) int {
			readings = append(readings, s.reading(q, now))
			return q.surveyCost()
		})
		for i := range readings {
			sum.Count(&readings[i])
			watch(&readings[i])
		}
		return err
	})
	exchangesErr := inRuns(sv, &v.listedExchanges, func(run []*exchange) error {
		sum.Exchanges += uint64(len(run))
		return inSteps(sv, run, func(_ *State, _ Time, x *exchange) int {
			sum.Bindings += uint64(x.outbound.len())
			return 1
		})
	})
	err := sv.lend(func(s *State, now Time) error {
		sum.Delayed, sum.Undecided, sum.Parked, sum.Stored = v.delayed.len, v.undecided.messages, v.parked(), v.stored
		sum.DeadLetters = s.countDeadLetters(v)
		sum.Totals, sum.Rates, sum.Discarded = v.tally.counts.totals(), v.tally.rates(now), v.discardedByName()
		return nil
	})
	return sum, cmp.Or(queuesErr, exchangesErr, err)
}

// An Overview is what one caller may know of the cluster, at a glance.
type Overview struct {
	Summary
	VHosts  []Summary // By name.
	History []Sample  // Only for all virtual hosts, and a caller who may see every one.
}

// Overview sums up the caller's virtual host, or all that the caller may see.
func (sv Survey) Overview(caller Caller, allVHosts bool) (Overview, error) {
	f, err := sv.begin(caller, Search{AllVHosts: allVHosts})
	if err != nil {
		return Overview{}, err
	}
	var o Overview
	for _, v := range f.vhosts {
		sum, err := sv.summarize(v, func(*Reading) {})
		if err != nil {
			return Overview{}, err
		}
		o.add(&sum)
		o.VHosts = append(o.VHosts, sum)
	}
	err = sv.lend(func(s *State, now Time) error {
		if allVHosts && len(f.vhosts) == len(s.vhosts) {
			o.History = s.samples(now)
		}
		return nil
	})
	return o, err
}

// Vitals are the whole cluster's figures, for a node's metrics.
type Vitals struct {
	VHosts []Summary
	Queues []Reading   // The stuck, and then the deepest.
	Groups []GroupInfo // All, the furthest behind first.
}

// Vitals has readings of at most so many queues. It checks no access.
func (sv Survey) Vitals(queues int) (Vitals, error) {
	var vitals Vitals
	var vhosts []*vhost
	err := sv.Lend(func(s *State) { vhosts = slices.Collect(maps.Values(s.vhosts)) })
	slices.SortFunc(vhosts, (*vhost).compareNames)
	watched := shortlist[Reading]{size: queues, compare: func(a, b Reading) int {
		if more := cmp.Compare(b.urgency(), a.urgency()); more != 0 {
			return more
		}
		return cmp.Or(cmp.Compare(a.VHost, b.VHost), cmp.Compare(a.Name, b.Name))
	}}
	for i := 0; i < len(vhosts) && err == nil; i++ {
		var sum Summary
		sum, err = sv.summarize(vhosts[i], func(r *Reading) { watched.offer(*r) })
		vitals.VHosts = append(vitals.VHosts, sum)
	}
	if err == nil {
		vitals.Queues = watched.inOrder()
		vitals.Groups, err = sv.groupsOf(vhosts)
		slices.SortStableFunc(vitals.Groups, compareLag)
	}
	return vitals, err
}
