package load

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
)

// A run is one workload in progress.
type run struct {
	broker Broker
	layout Layout
	shape  Shape

	epoch     time.Time // Bodies carry their time of sending as a distance from this.
	backlog   slots     // One for each message that is published and not yet delivered.
	arrivals  atomic.Int64
	senders   []*sender
	receivers []*receiver
}

// A sender is one publisher's account.
type sender struct {
	published, confirmed atomic.Int64
	delivered            []ledger // One for each copy.
	latency              histogram
}

// A receiver is one consumer's account, which only that consumer touches until the run is over.
type receiver struct {
	copy                            int     // Which of a message's copies it gets.
	next                            []int64 // For each publisher, one past the highest number seen.
	duplicated, outOfOrder, corrupt int64
	latency                         histogram
}

func newRun(broker Broker, layout Layout, shape Shape) *run {
	r := &run{broker: broker, layout: layout, shape: shape, epoch: time.Now(), backlog: make(slots, shape.Backlog)}
	for range shape.Publishers {
		r.senders = append(r.senders, &sender{delivered: make([]ledger, shape.copies())})
	}
	for number := range shape.Consumers {
		r.receivers = append(r.receivers, &receiver{copy: number % shape.copies(), next: make([]int64, shape.Publishers)})
	}
	return r
}

func (r *run) execute(ctx context.Context, report func(Progress)) (Result, error) {
	ctx, abort := context.WithCancelCause(ctx)
	var workers sync.WaitGroup
	defer workers.Wait()
	defer abort(nil)
	work := func(job func() error) {
		workers.Go(func() {
			if err := job(); err != nil {
				abort(err)
			}
		})
	}

	// Everyone connects before the clock starts.
	connecting := time.AfterFunc(r.shape.Patience, func() {
		abort(fmt.Errorf("not every publisher and consumer could connect within %s; check that the nodes are reachable", r.shape.Patience))
	})
	defer connecting.Stop()
	consuming, stopConsuming := context.WithCancel(ctx)
	defer stopConsuming()
	for number, receiver := range r.receivers {
		subscribed := make(chan struct{})
		work(func() error {
			return r.broker.Consume(consuming, r.layout, Consumer{
				Number: number, Queue: r.layout.Queues[number%len(r.layout.Queues)], Prefetch: r.shape.Prefetch,
				Subscribed: func() { close(subscribed) },
				Handle:     func(body []byte, redelivered bool) { r.receive(receiver, body, redelivered) },
			})
		})
		select {
		case <-subscribed:
		case <-ctx.Done():
			return Result{}, context.Cause(ctx)
		}
		connecting.Reset(r.shape.Patience)
	}
	publishers := make([]Publisher, r.shape.Publishers)
	for number := range publishers {
		publisher, err := r.broker.Publisher(ctx, r.layout, number)
		if err != nil {
			abort(err)
			return Result{}, context.Cause(ctx)
		}
		defer publisher.Close() //nolint:errcheck // Every confirmation is checked by itself.
		publishers[number] = publisher
	}
	connecting.Stop()

	bodies := newBodies(r.shape.Size)
	start := time.Now()
	publishing, stopPublishing := context.WithTimeout(ctx, r.shape.Duration)
	defer stopPublishing()
	var active atomic.Int64
	active.Store(int64(len(publishers)))
	for number, publisher := range publishers {
		work(func() error {
			defer active.Add(-1)
			return r.publish(ctx, publishing.Done(), number, publisher, bodies)
		})
	}
	r.awaitDrain(ctx, start, &active, report)
	if active.Load() > 0 {
		abort(fmt.Errorf("the broker confirmed nothing for %s; check that a majority of its nodes is up", r.shape.Patience))
	}
	stopConsuming()
	workers.Wait()
	if ctx.Err() != nil {
		return Result{}, context.Cause(ctx)
	}
	return r.result(time.Since(start)), nil
}

// publish sends until stop closes, and returns once all that it sent is confirmed.
func (r *run) publish(ctx context.Context, stop <-chan struct{}, number int, publisher Publisher, bodies bodies) error {
	sender, body, began := r.senders[number], make([]byte, r.shape.Size), time.Now()
	send := func(ctx context.Context) (message pending, err error) {
		count := sender.published.Add(1) - 1
		message.sent = time.Since(r.epoch)
		bodies.fill(body, stamp{publisher: number, number: count, sent: microseconds(message.sent)})
		message.Confirmation, err = publisher.Publish(ctx, r.layout.Queues[(int(count)+number)%len(r.layout.Queues)], body)
		return message, err
	}
	await := func(ctx context.Context, message pending) error {
		err := message.Wait(ctx)
		if err == nil {
			sender.latency.record(time.Since(r.epoch) - message.sent)
			sender.confirmed.Add(1)
		}
		return err
	}
	mayGoOn := func(ctx context.Context) bool {
		if r.shape.Rate > 0 {
			turn := sender.published.Load()*int64(len(r.senders)) + int64(number)
			time.Sleep(time.Until(began.Add(time.Duration(turn) * time.Second / time.Duration(r.shape.Rate))))
		}
		return r.backlog.take(stop, ctx.Done())
	}

	if r.shape.Unconfirmed == 1 { // As an application would, with no second goroutine to wake.
		for mayGoOn(ctx) {
			message, err := send(ctx)
			if err == nil {
				err = await(ctx, message)
			}
			if err != nil {
				return err
			}
		}
		return nil
	}
	window, unconfirmed := make(slots, r.shape.Unconfirmed), make(chan pending, r.shape.Unconfirmed)
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		defer close(unconfirmed)
		for window.take(stop, ctx.Done()) && mayGoOn(ctx) {
			message, err := send(ctx)
			if err != nil {
				return err
			}
			unconfirmed <- message
		}
		return nil
	})
	group.Go(func() error {
		for message := range unconfirmed {
			if err := await(ctx, message); err != nil {
				return err
			}
			<-window
		}
		return nil
	})
	return group.Wait()
}

type pending struct {
	Confirmation
	sent time.Duration
}

func (r *run) receive(receiver *receiver, body []byte, redelivered bool) {
	stamp, intact := readStamp(body, r.shape.Size)
	if !intact || stamp.publisher >= len(r.senders) || stamp.number >= r.senders[stamp.publisher].published.Load() {
		receiver.corrupt++
		return
	}
	if !r.senders[stamp.publisher].delivered[receiver.copy].add(stamp.number) {
		receiver.duplicated++
		return
	}
	if r.arrivals.Add(1)%int64(r.shape.copies()) == 0 {
		<-r.backlog
	}
	receiver.latency.record(time.Duration(microseconds(time.Since(r.epoch))-stamp.sent) * time.Microsecond)
	if stamp.number >= receiver.next[stamp.publisher] {
		receiver.next[stamp.publisher] = stamp.number + 1
	} else if !redelivered {
		receiver.outOfOrder++
	}
}

// awaitDrain returns when no publisher is active and all that they sent has arrived, or when patience runs out.
func (r *run) awaitDrain(ctx context.Context, start time.Time, active *atomic.Int64, report func(Progress)) {
	const drainPoll = 2 * time.Millisecond // The most that polling adds to the measured time.
	reports := time.NewTicker(time.Second)
	defer reports.Stop()
	poll := time.NewTimer(r.shape.Duration)
	defer poll.Stop()
	var moved Progress // When the counts last changed.
	for {
		select {
		case <-ctx.Done():
			return
		case <-reports.C:
			report(r.progress(start))
		case <-poll.C:
			finished := active.Load() == 0
			now := r.progress(start)
			if moved.Elapsed == 0 || now.Confirmed != moved.Confirmed || now.Delivered != moved.Delivered {
				moved = now
			}
			if finished && now.Delivered >= now.Confirmed*int64(r.shape.copies()) || now.Elapsed-moved.Elapsed > r.shape.Patience {
				return
			}
			poll.Reset(drainPoll)
		}
	}
}

func (r *run) progress(start time.Time) Progress {
	progress := Progress{Elapsed: time.Since(start), Delivered: r.arrivals.Load()}
	for _, sender := range r.senders {
		progress.Confirmed += sender.confirmed.Load()
	}
	return progress
}

// result is for a run in which every published message was confirmed.
func (r *run) result(elapsed time.Duration) Result {
	result := Result{Seconds: elapsed.Seconds(), Size: r.shape.Size, Delivered: r.arrivals.Load()}
	var confirms, deliveries histogram
	for _, sender := range r.senders {
		result.Published += sender.published.Load()
		result.Confirmed += sender.confirmed.Load()
		confirms.merge(&sender.latency)
	}
	for _, receiver := range r.receivers {
		result.Duplicated += receiver.duplicated
		result.OutOfOrder += receiver.outOfOrder
		result.Corrupt += receiver.corrupt
		deliveries.merge(&receiver.latency)
	}
	result.Missing = result.Confirmed*int64(r.shape.copies()) - result.Delivered
	result.ConfirmLatency, result.DeliveryLatency = confirms.latency(), deliveries.latency()
	return result
}

// slots is a semaphore. Receiving from it frees a slot.
type slots chan struct{}

// take waits for a slot, and returns false if stop or failed closes first.
func (s slots) take(stop, failed <-chan struct{}) bool {
	// A select of one case takes no lock on the channels that all publishers share.
	select {
	case <-stop:
		return false
	default:
	}
	select {
	case s <- struct{}{}:
		return true
	default:
	}
	select {
	case s <- struct{}{}:
		return true
	case <-stop:
	case <-failed:
	}
	return false
}
