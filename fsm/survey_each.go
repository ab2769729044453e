package fsm

import "slices"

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

// DefaultBindings lists the way from the default exchange to each queue and stream as a binding, or only to the search's Queue.
func (sv Survey) DefaultBindings(caller Caller, search BindingSearch) (Listing[BindingInfo], error) {
	f, err := sv.begin(caller, search.Search)
	if err != nil {
		return Listing[BindingInfo]{}, err
	}
	var list []BindingInfo
	for i := 0; i < len(f.vhosts) && err == nil; i++ {
		err = inRuns(sv, &f.vhosts[i].listed, func(run []*queue) error {
			for _, q := range run {
				if search.ToExchange == "" && (search.Queue == "" || search.Queue == q.name) && f.passes(q.name) && f.onPage() {
					list = append(list, BindingInfo{f.vhosts[i].name, Binding{Queue: q.name, Key: q.name}})
				}
			}
			return nil
		})
	}
	return Listing[BindingInfo]{list, f.matched, f.total}, err
}
