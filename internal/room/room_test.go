package room

import (
	"context"
	"testing"
	"testing/synctest"
	"time"
)

const patience = 3 * time.Second

func TestOnlyAStalledClientIsEvictedAndOnlyForOneThatWaits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, evicted := New(30, patience), make(chan string, 3)
		take := func(name string, bytes int) *Lease {
			l, err := r.Take(t.Context(), bytes, func() { evicted <- name })
			if err != nil {
				t.Fatal(err)
			}
			l.AwaitClient()
			return l
		}
		stalled, slow, behindNode := take("stalled", 10), take("slow", 10), take("behind the node", 10)
		behindNode.AwaitNode()
		for range 100 {
			time.Sleep(patience / 2)
			slow.AwaitClient()
		}
		if r.Try(1) != nil || len(evicted) > 0 {
			t.Fatal("a full room has made room, though nobody waits")
		}
		late := take("late", 10)
		if name := <-evicted; name != "stalled" || len(evicted) > 0 {
			t.Errorf("%q was evicted, and %d more", name, len(evicted))
		}
		for _, l := range []*Lease{stalled, slow, behindNode, late, late, nil} {
			l.Release()
		}
		if take("outsize", 1000); r.Try(1) != nil {
			t.Error("an outsize lease has left room")
		}
		time.Sleep(patience) // The sweep ends.
	})
}

func TestALineOfStalledClientsMovesQuickly(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const line = 20
		r := New(1, patience)
		for range line {
			go func() {
				l, _ := r.Take(context.Background(), 1, func() {})
				l.AwaitClient()
			}()
		}
		synctest.Wait()
		began := time.Now()
		if _, err := r.Take(t.Context(), 1, nil); err != nil || time.Since(began) > 2*patience+line*(patience/leastPatienceDivisor+sweepTick) {
			t.Errorf("the turn came after %v (%v)", time.Since(began), err)
		}
		time.Sleep(patience) // The sweep ends.
	})
}
