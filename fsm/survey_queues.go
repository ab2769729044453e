package fsm

import (
	"cmp"
	"math"
	"slices"
	"time"
)

// A QueueOrder is a way to sort queues. All but ByName put the most first. Ties go by virtual host and name.
type QueueOrder uint8

// The orders.
const (
	ByName  QueueOrder = iota
	ByDepth            // Ready, retrying and unacknowledged together.
	ByAge
	ByRate  // Published and delivered together.
	ByStuck // Those that are stuck, and then by depth.
	ByReady
	ByUnacked
	ByConsumers
	queueOrders
)

// A QueueSearch finds queues and streams.
type QueueSearch struct {
	Search
	Only      Scope // Queues or Streams, or zero for both.
	OnlyStuck bool
	Order     QueueOrder
	Reverse   bool
}

// A ranked queue comes before those with a lower score.
type ranked struct {
	queue *queue
	score float64
	place int // By name.
}

func (s *State) score(q *queue, order QueueOrder, now Time) float64 {
	switch order {
	case ByAge:
		return float64(now.since(q.oldest()) / time.Millisecond)
	case ByRate:
		rates := q.tally.rates(now)
		return rates.Published + rates.Delivered
	case ByStuck:
		return urgency(s.stuckReason(q, now), q.depth())
	case ByReady:
		return float64(q.ready())
	case ByUnacked:
		return float64(q.unacked)
	case ByConsumers:
		return float64(q.consumers())
	}
	return float64(q.depth())
}

func urgency(stuck StuckReason, depth uint64) float64 {
	const pastAnyDepth = 1 << 50
	if stuck != NotStuck {
		depth += pastAnyDepth
	}
	return float64(depth)
}

// surveyCost is the work of finding a queue's age and why it is stuck.
func (q *queue) surveyCost() int {
	if st := q.stream; st != nil {
		return (1 + len(st.groups)) * (1 + len(st.partitions)/16)
	}
	return 1 + len(q.holders) + 2*len(q.waiting.lanes)
}

// Queues lists queues and streams.
func (sv Survey) Queues(caller Caller, search QueueSearch) (found Listing[QueueInfo], err error) {
	found.Matched, found.Total, err = sv.EachQueue(caller, search, func(info QueueInfo) error {
		found.Items = append(found.Items, info)
		return nil
	})
	return found, err
}

// EachQueue is Queues for a list that is too long to hold. It calls visit with the state not lent.
func (sv Survey) EachQueue(caller Caller, search QueueSearch, visit func(QueueInfo) error) (matched, total int, err error) {
	if search.Order >= queueOrders {
		return 0, 0, Refuse(Invalid, "the order is unknown; sort by name, depth, age, rate, stuck, ready, unacked or consumers")
	}
	f, err := sv.begin(caller, search.Search)
	if err != nil {
		return 0, 0, err
	}
	page, err := sv.rankQueues(f, search)
	var infos []QueueInfo
	for some := range slices.Chunk(page, surveyStep/describeCost) {
		if infos = infos[:0]; err == nil {
			err = inSteps(sv, some, func(s *State, now Time, r ranked) int {
				if !r.queue.deleted {
					infos = append(infos, s.observe(r.queue, now))
				}
				return describeCost + r.queue.surveyCost()
			})
		}
		for i := 0; i < len(infos) && err == nil; i++ {
			err = visit(infos[i])
		}
	}
	return f.matched, f.total, err
}

func (sv Survey) rankQueues(f *sieve, search QueueSearch) ([]ranked, error) {
	best := shortlist[ranked]{size: math.MaxInt, compare: func(a, b ranked) int {
		if search.Reverse {
			a, b = b, a
		}
		return cmp.Or(cmp.Compare(b.score, a.score), cmp.Compare(a.place, b.place))
	}}
	if f.Limit > 0 {
		best.size = f.Offset + min(f.Limit, math.MaxInt-f.Offset)
	}
	var scored []ranked
	for _, v := range f.vhosts {
		err := inRuns(sv, &v.listed, func(run []*queue) error {
			run = slices.DeleteFunc(run, func(q *queue) bool { return search.Only != 0 && q.scope() != search.Only || !f.passes(q.name) })
			scored = scored[:0]
			err := inSteps(sv, run, func(s *State, now Time, q *queue) int {
				if !search.OnlyStuck || s.stuckReason(q, now) != NotStuck {
					r := ranked{queue: q, place: f.matched}
					if f.matched++; search.Order != ByName {
						r.score = s.score(q, search.Order, now)
					}
					scored = append(scored, r)
				}
				return q.surveyCost()
			})
			for _, r := range scored {
				best.offer(r)
			}
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	page := best.inOrder()
	return page[min(f.Offset, len(page)):], nil
}
