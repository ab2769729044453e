package fsm

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ferrymq/ferry/message"
)

func surveyOf(s *State) Survey {
	return Survey{Lend: func(look func(*State)) error { look(s); return nil }}
}

func listed[T any](found Listing[T], err error) ([]T, error) { return found.Items, err }

// checkListed recounts what surveys and charts rely on.
func (a *audit) checkListed() {
	var ready uint64
	for _, v := range a.vhosts {
		var listed, streams []*queue
		for _, q := range inOrder(v.queues) {
			if ready += q.waiting.ready(); !isInbox(q.name) {
				listed = append(listed, q)
			}
			if q.stream != nil {
				streams = append(streams, q)
			}
		}
		checkIndex(a.TB, "listed queues", &v.listed, listed)
		checkIndex(a.TB, "listed streams", &v.streams, streams)
		checkIndex(a.TB, "listed exchanges", &v.listedExchanges, inOrder(v.exchanges))
	}
	if ready != a.ready {
		a.Fatalf("the state counts %d ready messages, want %d", a.ready, ready)
	}
}

func (v *vhost) bindings() (list []Binding) {
	for _, x := range inOrder(v.exchanges) {
		for b := range x.outbound.all() {
			list = append(list, b.describe())
		}
	}
	return list
}

func namesOf(found []QueueInfo) (names []string) {
	for _, q := range found {
		names = append(names, q.VHost+q.Name)
	}
	return names
}

func TestQueuesArePagedInEveryOrder(t *testing.T) {
	c := newCluster(t)
	c.must(guest, &CreateVHost{Name: "b"})
	c.must(Caller{User: "guest", VHost: "b"}, &DeclareStream{Name: "Queue-log"})
	random := rand.New(rand.NewPCG(1, 1))
	c.repeat(2*surveyStep+5, func(i int) []Command {
		name := fmt.Sprint("queue-", i)
		commands := []Command{&DeclareQueue{Name: name}}
		for range random.IntN(4) {
			commands = append(commands, publishing(message.Message{Key: name}, Schedule{}))
		}
		if random.IntN(3) == 0 {
			commands = append(commands, &Get{Queue: name, Limit: 2})
		}
		return commands
	})
	c.pass(time.Second)
	c.must(Caller{}, &Barrier{})
	var all []QueueInfo
	for _, v := range inOrder(c.state.vhosts) {
		for _, q := range inOrder(v.queues) {
			all = append(all, c.state.observe(q, c.state.now))
		}
	}
	depth := func(q QueueInfo) float64 { return float64(q.Ready + q.Retrying + q.Unacked) }
	for order, key := range map[QueueOrder]func(QueueInfo) float64{
		ByName:    func(QueueInfo) float64 { return 0 },
		ByDepth:   depth,
		ByAge:     func(q QueueInfo) float64 { return float64(q.Oldest) },
		ByRate:    func(q QueueInfo) float64 { return q.Rates.Published + q.Rates.Delivered },
		ByStuck:   func(q QueueInfo) float64 { return depth(q) + 100*float64(min(q.Stuck.Reason, 1)) },
		ByReady:   func(q QueueInfo) float64 { return float64(q.Ready) },
		ByUnacked: func(q QueueInfo) float64 { return float64(q.Unacked) },
	} {
		sorted := slices.Clone(all)
		slices.SortStableFunc(sorted, func(a, b QueueInfo) int { return cmp.Compare(key(b), key(a)) })
		for _, test := range []struct {
			QueueSearch
			keeps func(QueueInfo) bool
		}{
			{QueueSearch{Search: Search{Offset: 30, Limit: 50}}, func(QueueInfo) bool { return true }},
			{QueueSearch{Search: Search{Limit: 50}, Reverse: true}, func(QueueInfo) bool { return true }},
			{QueueSearch{Search: Search{Text: "UE-L"}}, func(q QueueInfo) bool { return q.Stream }},
			{QueueSearch{Search: Search{Offset: 9000, Limit: math.MaxInt}}, func(QueueInfo) bool { return true }},
			{QueueSearch{Search: Search{Pattern: `77$`, Offset: 1}, OnlyStuck: true}, func(q QueueInfo) bool {
				return strings.HasSuffix(q.Name, "77") && q.Stuck.Reason != NotStuck
			}},
		} {
			want := namesOf(slices.DeleteFunc(slices.Clone(sorted), func(q QueueInfo) bool { return !test.keeps(q) }))
			if test.Reverse {
				slices.Reverse(want)
			}
			matched := len(want)
			want = want[min(test.Offset, len(want)):]
			want = want[:min(cmp.Or(test.Limit, len(want)), len(want))]
			test.AllVHosts, test.Order = true, order
			found, err := surveyOf(c.state).Queues(guest, test.QueueSearch)
			if got := namesOf(found.Items); err != nil || !slices.Equal(got, want) || found.Matched != matched || found.Total != len(all) {
				t.Errorf("%+v finds %.5q, %d of %d (%v), want %.5q, %d of %d", test.QueueSearch, got, found.Matched, found.Total, err, want, matched, len(all))
			}
		}
	}
}

// Between any two loans, a queue with its binding goes and another comes.
func TestSurveySeesOnceWhatStays(t *testing.T) {
	const count = 3 * surveyStep
	c := newCluster(t)
	c.repeat(count, usedQueue)
	loans := 0
	sv := Survey{Lend: func(look func(*State)) error {
		look(c.state)
		loans++
		c.must(guest, &DeleteQueue{Name: fmt.Sprintf("customer.%06d", loans*997%count|1)})
		c.repeat(1, func(int) []Command { return usedQueue(loans*991%count | 1)[:2] })
		return nil
	}}
	check := func(what string, names []string) {
		even := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return name[len(name)-1]%2 == 1 })
		if !slices.IsSorted(names) || len(slices.Compact(slices.Clone(names))) != len(names) || len(even) != count/2 || loans < count/surveyStep {
			t.Errorf("%d loans list %d %s, with %d of the %d that stayed, or not each once and in order", loans, len(names), what, len(even), count/2)
		}
		loans = 0
	}
	queues, _ := listed(sv.Queues(guest, QueueSearch{}))
	check("queues", namesOf(queues))
	bindings, _ := listed(sv.Bindings(guest, BindingSearch{}))
	var bound []string
	for _, b := range bindings {
		bound = append(bound, b.Queue)
	}
	check("bindings", bound)
}

func TestSurveyShowsOnlyWhatItsCallerMaySee(t *testing.T) {
	s := newScript(t, false)
	for _, text := range []string{
		"create-vhost shop", "declare-queue secret", "declare-queue mine vhost=shop", "publish queue=secret m",
		"create-user ann", "grant ann shop configure= write= read=",
	} {
		s.run(parseLine(t, text))
	}
	sv, ann := surveyOf(s.state), Caller{User: "ann", VHost: DefaultVHost}
	if found, err := sv.Queues(ann, QueueSearch{Search: Search{AllVHosts: true}}); fmt.Sprint(namesOf(found.Items)) != "[shopmine]" || found.Total != 1 {
		t.Errorf("ann finds %+v (%v)", found, err)
	}
	if o, err := sv.Overview(ann, true); err != nil || o.Queues != 1 || o.Totals != (Totals{}) || o.History != nil {
		t.Errorf("ann's overview is %+v (%v)", o, err)
	}
	if o, err := sv.Overview(guest, true); err != nil || o.Queues != 2 || o.Ready != 1 || o.Stuck[StuckNoConsumers] != 1 || len(o.History) != HistorySeconds {
		t.Errorf("an administrator's overview is %+v (%v)", o.Summary, err)
	}
	_, queues := sv.Queues(ann, QueueSearch{})
	_, exchanges := sv.Exchanges(ann, Search{})
	_, bindings := sv.Bindings(ann, BindingSearch{})
	_, groups := sv.Groups(ann, GroupSearch{})
	_, overview := sv.Overview(ann, false)
	_, queue := s.state.DescribeQueueOrStream(ann, "secret")
	_, exchange := s.state.DescribeExchange(ann, "amq.topic")
	for i, err := range []error{queues, exchanges, bindings, groups, overview, queue, exchange} {
		if CodeOf(err) != Forbidden {
			t.Errorf("question %d about another's virtual host gives %v", i, err)
		}
	}
	for _, bad := range []QueueSearch{{Search: Search{Pattern: "("}}, {Search: Search{Offset: -1}}, {Order: queueOrders}} {
		if _, err := sv.Queues(guest, bad); CodeOf(err) != Invalid {
			t.Errorf("%+v gives %v", bad, err)
		}
	}
}

func TestCountsHaveNoInboxAndEveryDeadLetter(t *testing.T) {
	s := newScript(t, false)
	for _, text := range []string{
		"declare-queue full max-length=1 overflow=reject-publish", "declare-queue gone max-length=0 dead-letter-exchange= dead-letter-key=full",
		"publish queue=gone m1 m2 m3", "delete-queue gone", "subscribe replies inbox=secret",
	} {
		s.run(parseLine(t, text))
	}
	if o, err := surveyOf(s.state).Overview(guest, false); err != nil || o.Queues != 1 || o.DeadLetters != 2 {
		t.Errorf("the overview has %d queues and %d dead letters (%v), want 1 and 2", o.Queues, o.DeadLetters, err)
	}
	if v, err := s.state.DescribeVHost(guest); err != nil || v.Queues != 1 || v.DeadLetters != 2 {
		t.Errorf("the virtual host has %d queues and %d dead letters (%v), want 1 and 2", v.Queues, v.DeadLetters, err)
	}
}

// BenchmarkSurvey also reports how long the log would wait, at the 99th percentile of loans.
func BenchmarkSurvey(b *testing.B) {
	c := newCluster(b)
	c.repeat(100_000, usedQueue)
	var loans []time.Duration
	sv := Survey{Lend: func(look func(*State)) error {
		began := time.Now()
		look(c.state)
		loans = append(loans, time.Since(began))
		return nil
	}}
	page := Search{Limit: 100}
	for name, ask := range map[string]func(){
		"name":  func() { _, _ = sv.Queues(guest, QueueSearch{Search: page}) },
		"stuck": func() { _, _ = sv.Queues(guest, QueueSearch{Search: page, Order: ByStuck}) },
		"pattern": func() {
			_, _ = sv.Queues(guest, QueueSearch{Search: Search{Pattern: `\d+77$`, Limit: 100}, Order: ByAge})
		},
		"bindings": func() { _, _ = sv.Bindings(guest, BindingSearch{Search: page}) },
		"overview": func() { _, _ = sv.Overview(guest, true) },
		"vitals":   func() { _, _ = sv.Vitals(200) },
	} {
		b.Run(name, func(b *testing.B) {
			for loans = nil; b.Loop(); {
				ask()
			}
			slices.Sort(loans)
			b.ReportMetric(loans[len(loans)*99/100].Seconds()*1000, "ms/loan")
		})
	}
}
