package load

import (
	"bytes"
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// memoryBroker has its queues in memory. Its fault decides what a publish puts in each.
type memoryBroker struct {
	fault       func(number int, body []byte) [][]byte
	confirm     func(ctx context.Context) error
	redelivered bool
	stalled     bool // Its consumers get nothing.

	layout    Layout
	queues    map[string]chan []byte
	published atomic.Int64
	deleted   atomic.Bool
}

func (b *memoryBroker) Declare(_ context.Context, layout Layout) error {
	b.layout, b.queues = layout, map[string]chan []byte{}
	for _, name := range layout.Queues {
		b.queues[name] = make(chan []byte, 1000)
	}
	return nil
}

func (b *memoryBroker) Delete(ctx context.Context, _ Layout) (left int, _ error) {
	b.deleted.Store(ctx.Err() == nil)
	for _, queue := range b.queues {
		left += len(queue)
	}
	return left, nil
}

func (b *memoryBroker) Publisher(context.Context, Layout, int) (Publisher, error) { return b, nil }
func (b *memoryBroker) Close() error                                              { return nil }

func (b *memoryBroker) Publish(_ context.Context, queue string, body []byte) (Confirmation, error) {
	number := int(b.published.Add(1))
	bodies := [][]byte{bytes.Clone(body)}
	if b.fault != nil {
		bodies = b.fault(number, bodies[0])
	}
	for _, body := range bodies {
		for name := range b.queues {
			if name == queue || b.layout.FanOut {
				b.queues[name] <- body
			}
		}
	}
	return b, nil
}

func (b *memoryBroker) Wait(ctx context.Context) error {
	if b.confirm == nil {
		return nil
	}
	return b.confirm(ctx)
}

func (b *memoryBroker) Consume(ctx context.Context, _ Layout, consumer Consumer) error {
	consumer.Subscribed()
	queue := b.queues[consumer.Queue]
	if b.stalled {
		queue = nil
	}
	for {
		select {
		case body := <-queue:
			consumer.Handle(body, b.redelivered)
		case <-ctx.Done():
			return nil
		}
	}
}

func smallShape() Shape {
	return Shape{
		Size: 64, Duration: 300 * time.Millisecond, Patience: 500 * time.Millisecond,
		Publishers: 1, Unconfirmed: 10, Consumers: 1, Prefetch: 10, Queues: 1, Backlog: 100,
	}
}

func ignore(Progress) {}

// atFifth does something to the fifth message only.
func atFifth(change func(body []byte) [][]byte) func(int, []byte) [][]byte {
	return func(number int, body []byte) [][]byte {
		if number == 5 {
			return change(body)
		}
		return [][]byte{body}
	}
}

func swapFifthAndSixth() func(int, []byte) [][]byte {
	var fifth []byte
	return func(number int, body []byte) [][]byte {
		switch number {
		case 5:
			fifth = body
			return nil
		case 6:
			return [][]byte{body, fifth}
		}
		return [][]byte{body}
	}
}

func TestEachFaultIsCounted(t *testing.T) {
	type faults struct{ missing, duplicated, outOfOrder, corrupt int64 }
	for name, test := range map[string]struct {
		broker *memoryBroker
		want   faults
		fails  bool
	}{
		"none":            {&memoryBroker{}, faults{}, false},
		"lost":            {&memoryBroker{fault: atFifth(func([]byte) [][]byte { return nil })}, faults{missing: 1}, true},
		"duplicated":      {&memoryBroker{fault: atFifth(func(b []byte) [][]byte { return [][]byte{b, b} })}, faults{duplicated: 1}, false},
		"swapped":         {&memoryBroker{fault: swapFifthAndSixth()}, faults{outOfOrder: 1}, false},
		"late but marked": {&memoryBroker{fault: swapFifthAndSixth(), redelivered: true}, faults{}, false},
		"flipped bit": {
			&memoryBroker{fault: atFifth(func(b []byte) [][]byte { b[len(b)-1] ^= 1; return [][]byte{b} })},
			faults{missing: 1, corrupt: 1}, true,
		},
		"cut short": {&memoryBroker{fault: atFifth(func(b []byte) [][]byte { return [][]byte{b[:3], b} })}, faults{corrupt: 1}, true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			result, err := Run(t.Context(), test.broker, smallShape(), ignore)
			if err != nil {
				t.Fatal(err)
			}
			if got := (faults{result.Missing, result.Duplicated, result.OutOfOrder, result.Corrupt}); got != test.want {
				t.Errorf("counted %+v, want %+v", got, test.want)
			}
			if (result.Err() != nil) != test.fails {
				t.Errorf("the verdict is %v", result.Err())
			}
			if sent := test.broker.published.Load(); result.Published != sent || result.Confirmed != sent {
				t.Errorf("the broker took %d messages, but the result is %+v", sent, result)
			}
			if want := float64(result.Confirmed-test.want.missing) / result.Seconds; result.Rate != want {
				t.Errorf("the rate is %f, want %f", result.Rate, want)
			}
		})
	}
}

func TestEachCopyOfAFanOutIsOwed(t *testing.T) {
	t.Parallel()
	for fanOut, copies := range map[bool]int64{false: 1, true: 3} {
		shape := smallShape()
		shape.Queues, shape.Consumers, shape.Unconfirmed, shape.FanOut = 3, 6, 1, fanOut
		result, err := Run(t.Context(), &memoryBroker{fault: atFifth(func([]byte) [][]byte { return nil })}, shape, ignore)
		if err != nil || result.Missing != copies || result.Duplicated != 0 || result.Delivered != copies*(result.Confirmed-1) {
			t.Errorf("with %d copies, got %+v and %v", copies, result, err)
		}
	}
}

func TestPublishersKeepToTheRate(t *testing.T) {
	t.Parallel()
	shape := smallShape()
	shape.Publishers, shape.Rate = 3, 100
	result, err := Run(t.Context(), &memoryBroker{}, shape, ignore)
	if err != nil || float64(result.Published) > 100*result.Seconds+1 {
		t.Errorf("got %+v and %v", result, err)
	}
}

func TestPublishersStayWithinTheBacklog(t *testing.T) {
	t.Parallel()
	shape := smallShape()
	shape.Publishers = 3
	result, err := Run(t.Context(), &memoryBroker{stalled: true}, shape, ignore)
	if err != nil {
		t.Fatal(err)
	}
	if result.Published != 100 || result.Missing != 100 || result.Left != 100 || result.Rate != 0 {
		t.Errorf("got %+v, want 100 messages published, missing and left", result)
	}
}

func TestABrokerThatNeverConfirmsEndsTheRun(t *testing.T) {
	t.Parallel()
	broker := &memoryBroker{confirm: func(ctx context.Context) error { <-ctx.Done(); return ctx.Err() }}
	_, err := Run(t.Context(), broker, smallShape(), ignore)
	if err == nil || !strings.Contains(err.Error(), "confirmed nothing") {
		t.Errorf("got %v", err)
	}
	if got := broker.published.Load(); got != 10 {
		t.Errorf("%d messages were unconfirmed, want 10", got)
	}
}

func TestARefusalOrAnInterruptEndsTheRunAndDeletesTheQueue(t *testing.T) {
	cause := errors.New("the cause")
	ctx, interrupt := context.WithCancelCause(t.Context())
	defer interrupt(nil)
	shape := smallShape()
	shape.Duration = time.Hour
	for _, confirm := range []func(context.Context) error{
		func(context.Context) error { return cause },
		func(context.Context) error { interrupt(cause); return nil },
	} {
		broker := &memoryBroker{confirm: confirm}
		if _, err := Run(ctx, broker, shape, ignore); !errors.Is(err, cause) || !broker.deleted.Load() {
			t.Errorf("got %v, with the queue deleted: %t", err, broker.deleted.Load())
		}
	}
}

func TestLedgerAcceptsEachNumberOnce(t *testing.T) {
	var l ledger
	var fresh atomic.Int64
	var adders sync.WaitGroup
	for seed := range uint64(3) {
		adders.Go(func() {
			for _, number := range rand.New(rand.NewPCG(seed, 0)).Perm(6400) {
				if l.add(int64(number)) {
					fresh.Add(1)
				}
			}
		})
	}
	adders.Wait()
	if fresh.Load() != 6400 || len(l.words) != 0 {
		t.Errorf("%d were new, and %d words remain", fresh.Load(), len(l.words))
	}
}

func TestPercentilesAreWithinOnePercent(t *testing.T) {
	var halves [2]histogram
	for i := 1; i <= 100_000; i++ {
		halves[i%2].record(time.Duration(i) * 10 * time.Microsecond)
	}
	halves[0].merge(&halves[1])
	got := halves[0].latency()
	for want, got := range map[float64]float64{500: got.P50, 900: got.P90, 990: got.P99, 999: got.P999, 1000: got.Max} {
		if math.Abs(got-want) > want/100 {
			t.Errorf("got %v ms, want %v", got, want)
		}
	}
}
