package fsm

import "cmp"

// Exchanges lists exchanges by virtual host and name.
func (sv Survey) Exchanges(caller Caller, search Search) (Listing[ExchangeInfo], error) {
	f, err := sv.begin(caller, search)
	if err != nil {
		return Listing[ExchangeInfo]{}, err
	}
	var list []ExchangeInfo
	for _, v := range f.vhosts {
		err = cmp.Or(err, inRuns(sv, &v.listedExchanges, func(run []*exchange) error {
			var page []*exchange
			for _, x := range run {
				if f.passes(x.name) && f.onPage() {
					page = append(page, x)
				}
			}
			return inSteps(sv, page, func(_ *State, _ Time, x *exchange) int {
				list = append(list, v.exchangeInfo(x))
				return describeCost
			})
		}))
	}
	return Listing[ExchangeInfo]{list, f.matched, f.total}, err
}

// A BindingSearch finds bindings by their source, destination or key. The names that it gives must match exactly.
type BindingSearch struct {
	Search
	Exchange, Queue, ToExchange string
}

// BindingInfo describes a binding.
type BindingInfo struct {
	VHost string
	Binding
}

// Bindings lists bindings by virtual host, source and destination.
func (sv Survey) Bindings(caller Caller, search BindingSearch) (found Listing[BindingInfo], err error) {
	found.Matched, found.Total, err = sv.EachBinding(caller, search, func(info BindingInfo) error {
		found.Items = append(found.Items, info)
		return nil
	})
	return found, err
}

// EachBinding is Bindings for a list that is too long to hold. It calls visit with the state not lent.
func (sv Survey) EachBinding(caller Caller, search BindingSearch, visit func(BindingInfo) error) (matched, total int, err error) {
	f, err := sv.begin(caller, search.Search)
	if err != nil {
		return 0, 0, err
	}
	fits := func(asked, name string) bool { return asked == "" || asked == name }
	for i := 0; i < len(f.vhosts) && err == nil; i++ {
		v := f.vhosts[i]
		visitRun := func(run []*binding) (err error) {
			for _, b := range run {
				queue, exchange := b.to.names()
				joins := fits(search.Queue, queue) && fits(search.ToExchange, exchange)
				if err == nil && joins && f.passes(b.from.name, cmp.Or(queue, exchange), b.rule.Key) && f.onPage() {
					err = visit(BindingInfo{v.name, b.describe()})
				}
			}
			return err
		}
		err = inRuns(sv, &v.listedExchanges, func(run []*exchange) (err error) {
			for _, x := range run {
				if err == nil && fits(search.Exchange, x.name) {
					err = inRuns(sv, &x.outbound, visitRun)
				}
			}
			return err
		})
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
