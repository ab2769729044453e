package server_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/internal/must"
	"github.com/ferrymq/ferry/internal/proctest"
)

// numbered returns a body that says where it belongs and fills a segment in a few hundred messages.
func numbered(kind string, n int) string {
	return fmt.Sprintf("%s %d %s", kind, n, strings.Repeat(string(rune('a'+n%26)), 500))
}

// A load publishes plain, delayed and half-messages through the Go client until it is stopped.
// The client rides out every fault, so any error fails the test.
type load struct {
	t       *testing.T
	ctx     context.Context
	stopped atomic.Bool
	running sync.WaitGroup

	plain, delayed, halves atomic.Int64 // How many have been confirmed.

	// Read these once it has stopped.
	notBefore []time.Time
	committed []string
	undecided []client.TxID
}

const loadDelay = 700 * time.Millisecond

func (l *load) repeat(confirmed *atomic.Int64, step func(n int) (int, error)) {
	l.running.Go(func() {
		for !l.stopped.Load() {
			n, err := step(int(confirmed.Load()))
			if err != nil {
				l.t.Error(err)
				return
			}
			confirmed.Add(int64(n))
		}
	})
}

// publish sends some messages at once, numbered under their queue's name, and waits until all are confirmed.
func (l *load) publish(q client.Queue, first, count int) (int, error) {
	var pending []*client.Confirmation
	for n := first; n < first+count; n++ {
		pending = append(pending, q.PublishAsync(l.ctx, []byte(numbered(q.Name(), n))))
	}
	for _, confirmation := range pending {
		if err := confirmation.Wait(l.ctx); err != nil {
			return 0, err
		}
	}
	return count, nil
}

func (l *load) start(plain, delayed, halves *client.Conn) {
	l.repeat(&l.plain, func(first int) (int, error) { return l.publish(plain.Queue("plain"), first, 50) })
	l.repeat(&l.delayed, func(n int) (int, error) {
		l.notBefore = append(l.notBefore, time.Now().Add(loadDelay))
		return 1, delayed.Queue("delayed").Publish(l.ctx, []byte(numbered("delayed", n)), client.Delay(loadDelay))
	})
	l.repeat(&l.halves, func(n int) (int, error) {
		body := numbered("half", n)
		id, err := halves.Queue("halves").Prepare(l.ctx, "billing", []byte(body))
		switch {
		case err != nil:
		case n%3 == 0:
			l.committed, err = append(l.committed, body), halves.Commit(l.ctx, id)
		case n%3 == 1:
			err = halves.Rollback(l.ctx, id)
		default:
			l.undecided = append(l.undecided, id)
		}
		return 1, err
	})
}

// awaitProgress returns once more of every kind have been confirmed.
func (l *load) awaitProgress() {
	plain, delayed, halves := l.plain.Load(), l.delayed.Load(), l.halves.Load()
	proctest.Await(l.t, "the load makes progress", func() bool {
		return l.t.Failed() || l.plain.Load() > plain+2000 && l.delayed.Load() > delayed+30 && l.halves.Load() > halves+30
	})
}

// arrivals records when each delayed message first reached a consumer that runs throughout.
type arrivals struct {
	mu     sync.Mutex
	first  map[string]time.Time
	order  []string
	repeat []string // Delivered again without the mark.
}

func (a *arrivals) handle(_ context.Context, msg *client.Message) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	body := string(msg.Body)
	if _, seen := a.first[body]; !seen {
		a.first[body], a.order = time.Now(), append(a.order, body)
	} else if !msg.Redelivered() {
		a.repeat = append(a.repeat, body)
	}
	return nil
}

func (a *arrivals) count() int {
	a.mu.Lock()
	defer a.mu.Unlock()
	return len(a.order)
}

func TestEveryConfirmedMessageSurvivesKillingTheLeaderAndThenAllNodes(t *testing.T) {
	c, ctx := proctest.StartCluster(t, 3, smallSegments), testContext(t)
	leader := c.Leader()
	onLeader, onFollower := dial(t, c.NodeURL(leader)), dial(t, c.NodeURL((leader+1)%3))
	for _, name := range []string{"plain", "delayed", "halves"} {
		must.Get(onLeader.DeclareQueue(ctx, name))(t)
	}
	arrived := &arrivals{first: map[string]time.Time{}}
	consuming, stopConsuming := context.WithCancel(ctx)
	defer stopConsuming()
	consumed := make(chan error, 1)
	go func() { consumed <- onLeader.Queue("delayed").Consume(consuming, arrived.handle) }()

	l := &load{t: t, ctx: ctx}
	l.start(onLeader, onFollower, onLeader)
	l.awaitProgress()
	c.Kill(leader)
	l.awaitProgress()
	c.Restart(leader)
	l.awaitProgress()
	c.KillAll()
	c.StartAll()
	l.awaitProgress()
	l.stopped.Store(true)
	l.running.Wait()

	proctest.Await(t, "every delayed message has arrived", func() bool { return arrived.count() >= int(l.delayed.Load()) })
	stopConsuming()
	must.Succeed(t, <-consumed)
	sameMessages(t, arrived.order, sequence("delayed", int(l.delayed.Load())))
	for n, notBefore := range l.notBefore {
		if at := arrived.first[numbered("delayed", n)]; at.Before(notBefore) {
			t.Errorf("delayed message %d came %v early", n, notBefore.Sub(at))
		}
	}
	if len(arrived.repeat) > 0 {
		t.Errorf("%d delayed messages came again without the mark", len(arrived.repeat))
	}

	// Once more with no load, so that what follows comes from disk.
	c.KillAll()
	c.StartAll()
	sameMessages(t, drain(ctx, t, stub(t, c.GRPCAddress(leader)), "plain"), sequence("plain", int(l.plain.Load())))
	sameMessages(t, drain(ctx, t, stub(t, c.GRPCAddress((leader+1)%3)), "halves"), l.committed)
	var undecided []client.TxID
	for _, tx := range must.Get(onFollower.Transactions(ctx))(t) {
		undecided = append(undecided, tx.ID)
	}
	if slices.Sort(l.undecided); !slices.Equal(undecided, l.undecided) {
		t.Errorf("%d half-messages are undecided, want the %d that were left so", len(undecided), len(l.undecided))
	}
	t.Logf("checked %d plain, %d delayed and %d half-messages", l.plain.Load(), l.delayed.Load(), l.halves.Load())
}

func sequence(kind string, count int) []string {
	bodies := make([]string, count)
	for n := range bodies {
		bodies[n] = numbered(kind, n)
	}
	return bodies
}

func sameMessages(t *testing.T, got, want []string) {
	t.Helper()
	for i := range min(len(got), len(want)) {
		if got[i] != want[i] {
			t.Fatalf("message %d is %.20q, want %.20q", i, got[i], want[i])
		}
	}
	if len(got) != len(want) {
		t.Fatalf("got %d messages, want %d", len(got), len(want))
	}
}
