package fsm

import (
	"fmt"
	"strings"
	"testing"

	"github.com/ferrymq/ferry/routing"
)

// costly is a binding that takes a tenth of what an exchange allows.
func costly(exchange string, n int) Binding {
	sql := strings.Repeat("a <> 1 AND ", routing.MaxTests/10) + fmt.Sprint("b <> ", n)
	return Binding{Exchange: exchange, Queue: "jobs", Selector: routing.Selector{SQL: sql}}
}

func TestBindStopsAtTheExchangesLimit(t *testing.T) {
	for _, throughSnapshot := range []bool{false, true} {
		c := newCluster(t)
		c.must(guest, &DeclareQueue{Name: "jobs"})
		for n := range 10 {
			c.must(guest, &Bind{costly("amq.fanout", n)})
		}
		if throughSnapshot {
			c.state = restored(t, c.state)
		}
		extra := &Bind{costly("amq.fanout", 10)}
		err := c.commit(c.batch("n1", request{guest, extra})).Answers[0].Err
		if CodeOf(err) != TooLarge || !strings.Contains(err.Error(), `"amq.fanout"`) {
			t.Fatalf("with snapshot=%v, a binding past the limit gives %v", throughSnapshot, err)
		}
		if list, _ := listed(surveyOf(c.state).Bindings(guest, BindingSearch{})); len(list) != 10 {
			t.Errorf("with snapshot=%v, there are %d bindings, want 10", throughSnapshot, len(list))
		}
		c.must(guest, &Bind{costly("amq.fanout", 0)})
		c.must(guest, &Bind{costly("amq.direct", 10)})
		c.must(guest, &Unbind{costly("amq.fanout", 0)})
		c.must(guest, extra)
	}
}

func TestSnapshotPastTheLimitIsRestored(t *testing.T) {
	c := newCluster(t)
	c.must(guest, &DeclareQueue{Name: "jobs"})
	id, err := c.state.identify(guest, vhostUsers)
	if err != nil {
		t.Fatal(err)
	}
	for n := range 12 {
		named := costly("amq.fanout", n)
		b, err := id.resolve(&named)
		if err != nil {
			t.Fatal(err)
		}
		b.add()
	}
	if list, _ := listed(surveyOf(restored(t, c.state)).Bindings(guest, BindingSearch{})); len(list) != 12 {
		t.Errorf("%d bindings were restored, want 12", len(list))
	}
}
