package fsm

import (
	"bytes"
	"slices"
	"testing"

	"github.com/ferrymq/ferry/message"
)

func TestDeliveriesAreRationedWhileConsumersHoldTooMany(t *testing.T) {
	c := newCluster(t)
	do := func(caller Caller, cmd Command) (Result, int) {
		t.Helper()
		twin := restored(t, c.state)
		effects := c.commit(c.batch("n1", request{caller, cmd}))
		if mustApply(t, twin, c.log[len(c.log)-1]); !bytes.Equal(twin.Snapshot().Encode(), c.state.Snapshot().Encode()) {
			t.Fatalf("%T leads elsewhere after a snapshot", cmd)
		}
		if checkInvariants(t, c.state); effects.Answers[0].Err != nil {
			t.Fatal(effects.Answers[0].Err)
		}
		return effects.Answers[0].Result, len(effects.Deliveries)
	}
	do(Caller{}, &LimitUnacked{Count: 1000})
	connected, _ := do(guest, &Connect{})
	worker := guest
	worker.Connection = connected.Connection
	subscribe := func(queue string, want int) ConsumerID {
		t.Helper()
		do(guest, &DeclareQueue{Name: queue})
		do(guest, &Publish{Publishings: slices.Repeat([]Publishing{carry(&message.Message{Key: queue})}, 1500)})
		subscribed, got := do(worker, &Subscribe{Queue: queue, Prefetch: MaxPrefetch})
		if got != want {
			t.Fatalf("the consumer of %s got %d, want %d", queue, got, want)
		}
		return subscribed.Consumer
	}
	hoarder, other := subscribe("a", 1000), subscribe("b", DefaultPrefetch)
	if _, got := do(worker, &Settle{Consumer: other, Ack: []Tag{1, 2, 3}}); got != 3 {
		t.Errorf("a rationed consumer that settled 3 got %d more", got)
	}
	if _, got := do(Caller{}, &Unsubscribe{Consumer: hoarder}); got != 1000-DefaultPrefetch {
		t.Errorf("the other consumer got %d more once there was room", got)
	}
}
