package fsm

import (
	"cmp"
	"slices"
	"strings"
)

// A Survey answers the questions that visit every queue, exchange or binding. It borrows the state for a moment at a time,
// so entries are applied meanwhile, and an answer is not of one instant. Whatever is there throughout is seen once.
//
// Between loans it reads only what never changes, such as names.
type Survey struct {
	// Lend runs look as a query, or says why the survey must stop.
	Lend func(look func(*State)) error
	// Now is a time that the cluster has reached. It may be zero if an entry has just been applied.
	Now Time
}

const (
	// surveyStep is about a millisecond's work, in idle queues looked at.
	surveyStep = 4096
	// describeCost is that of giving something's settings.
	describeCost = 16
)

func (sv Survey) lend(look func(s *State, now Time) error) (err error) {
	stopped := sv.Lend(func(s *State) { err = look(s, max(sv.Now, s.now)) })
	return cmp.Or(stopped, err)
}

// inSteps has visit look at each thing with the state lent. It says what that cost.
func inSteps[T any](sv Survey, things []T, visit func(s *State, now Time, thing T) (cost int)) (err error) {
	for len(things) > 0 && err == nil {
		err = sv.lend(func(s *State, now Time) error {
			for cost := 0; cost < surveyStep && len(things) > 0; things = things[1:] {
				cost += visit(s, now, things[0])
			}
			return nil
		})
	}
	return err
}

// inRuns gives visit all of a tree, some at a time and with the state not lent. It may change the slice, but not keep it.
func inRuns[T ordered[T]](sv Survey, t *tree[T], visit func(run []T) error) error {
	var run []T
	for rest := t.all(); ; {
		run = run[:0]
		more := false
		err := sv.Lend(func(*State) {
			for thing := range rest {
				if more = len(run) == surveyStep; more {
					rest = t.from(thing)
					break
				}
				run = append(run, thing)
			}
		})
		if err == nil {
			err = visit(run)
		}
		if err != nil || !more {
			return err
		}
	}
}

// A Search chooses a page of the things that have a name.
type Search struct {
	AllVHosts bool   // All that the caller may see, rather than the caller's own.
	Text      string // A part of the name, in either case.
	Pattern   string // A regular expression, which is not anchored.
	Offset    int
	Limit     int // Zero for all.
}

// Filter returns what tells whether a name has the search's Text and matches its Pattern.
func (s Search) Filter() (func(name string) bool, error) {
	pattern, err := parsePattern("filter", s.Pattern)
	if err != nil {
		return nil, err
	}
	text := strings.ToLower(s.Text)
	return func(name string) bool {
		return (text == "" || strings.Contains(strings.ToLower(name), text)) && (s.Pattern == "" || pattern.MatchString(name))
	}, nil
}

// A Listing is a page of what a Search found.
type Listing[T any] struct {
	Items   []T
	Matched int // On all pages.
	Total   int // Whether or not they match the text and the pattern.
}

// A sieve applies a Search.
type sieve struct {
	Search
	vhosts         []*vhost
	filter         func(name string) bool
	matched, total int
}

func (sv Survey) begin(caller Caller, search Search) (*sieve, error) {
	if search.Offset < 0 || search.Limit < 0 {
		return nil, Refuse(Invalid, "the page's offset or limit is negative; give 0 or more")
	}
	filter, err := search.Filter()
	if err := cmp.Or(err, checkLength("filter", search.Text, maxPatternBytes)); err != nil {
		return nil, err
	}
	f := &sieve{Search: search, filter: filter}
	err = sv.lend(func(s *State, _ Time) (err error) {
		f.vhosts, err = s.surveyed(caller, search.AllVHosts)
		return err
	})
	slices.SortFunc(f.vhosts, (*vhost).compareNames)
	return f, err
}

func (v *vhost) compareNames(other *vhost) int { return cmp.Compare(v.name, other.name) }

// surveyed returns, in no order, the caller's virtual host or all that the caller may see.
func (s *State) surveyed(caller Caller, all bool) ([]*vhost, error) {
	if all {
		return s.visibleVHosts(caller)
	}
	id, err := s.identify(caller, vhostObservers)
	if err != nil {
		return nil, err
	}
	return []*vhost{id.vhost}, nil
}

// passes counts a thing, and reports whether any of its names matches.
func (f *sieve) passes(names ...string) bool {
	f.total++
	return slices.ContainsFunc(names, f.filter)
}

// onPage counts a match, of those that come in their final order.
func (f *sieve) onPage() bool {
	f.matched++
	return f.matched > f.Offset && (f.Limit == 0 || f.matched-f.Offset <= f.Limit)
}

// A shortlist keeps the first few, in some order, of all that it is offered.
type shortlist[T any] struct {
	size    int
	compare func(a, b T) int
	kept    []T
	full    bool // The first size of kept are in order.
}

func (l *shortlist[T]) offer(thing T) {
	if l.size == 0 || l.full && l.compare(thing, l.kept[l.size-1]) >= 0 {
		return
	}
	if l.kept = append(l.kept, thing); (len(l.kept)-PageSize)/2 >= l.size {
		l.kept, l.full = l.inOrder(), true
	}
}

func (l *shortlist[T]) inOrder() []T {
	slices.SortFunc(l.kept, l.compare)
	return l.kept[:min(l.size, len(l.kept))]
}
