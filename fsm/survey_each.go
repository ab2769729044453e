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

// EachDefaultBinding visits the way from the default exchange to each queue and stream as a binding, or only to the search's Queue.
func (sv Survey) EachDefaultBinding(caller Caller, search BindingSearch, visit func(BindingInfo) error) (matched, total int, err error) {
	f, err := sv.begin(caller, search.Search)
	if err != nil {
		return 0, 0, err
	}
	for i := 0; i < len(f.vhosts) && err == nil; i++ {
		err = inRuns(sv, &f.vhosts[i].listed, func(run []*queue) (err error) {
			for _, q := range run {
				if err == nil && search.ToExchange == "" && (search.Queue == "" || search.Queue == q.name) && f.passes(q.name) && f.onPage() {
					err = visit(BindingInfo{f.vhosts[i].name, Binding{Queue: q.name, Key: q.name}})
				}
			}
			return err
		})
	}
	return f.matched, f.total, err
}
