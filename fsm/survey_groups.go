package fsm

import (
	"cmp"
	"slices"
)

// A GroupSearch finds groups by their own names or their streams'.
type GroupSearch struct {
	Search
	ByLag bool // The most first, rather than by stream and name.
}

// Groups lists the groups of every stream, without their partitions.
func (sv Survey) Groups(caller Caller, search GroupSearch) (Listing[GroupInfo], error) {
	f, err := sv.begin(caller, search.Search)
	if err != nil {
		return Listing[GroupInfo]{}, err
	}
	all, err := sv.groupsOf(f.vhosts)
	all = slices.DeleteFunc(all, func(g GroupInfo) bool { return !f.passes(g.Stream, g.Group) })
	if search.ByLag {
		slices.SortStableFunc(all, compareLag)
	}
	all = slices.DeleteFunc(all, func(GroupInfo) bool { return !f.onPage() })
	return Listing[GroupInfo]{all, f.matched, f.total}, err
}

func compareLag(a, b GroupInfo) int { return cmp.Compare(b.Lag, a.Lag) }

func (sv Survey) groupsOf(vhosts []*vhost) (all []GroupInfo, err error) {
	for _, v := range vhosts {
		err = cmp.Or(err, inRuns(sv, &v.streams, func(run []*queue) error {
			return inSteps(sv, run, func(_ *State, _ Time, q *queue) int {
				for _, g := range inOrder(q.stream.groups) {
					all = append(all, g.summary())
				}
				return q.surveyCost()
			})
		}))
	}
	return all, err
}
