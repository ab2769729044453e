package client

import (
	"context"
	"errors"
	"io"
	"sync"
	"time"

	"google.golang.org/grpc"

	"github.com/ferrymq/ferry/api"
	"github.com/ferrymq/ferry/internal/wake"
)

// A failed message is held for a pause that doubles with each redelivery, within these bounds.
// It keeps its share of the prefetch meanwhile, but no worker.
const (
	firstRetryPause = 25 * time.Millisecond
	lastRetryPause  = 3 * time.Second
)

type consumeStream = grpc.BidiStreamingClient[api.ConsumeRequest, api.ConsumeResponse]

// A subscription is one Consume stream. Tags mean nothing outside it, so its deliveries and settlements end with it.
type subscription struct {
	consumer *consumer
	changed  wake.Signal // There may be something to send.

	// The consumer's mutex guards the rest.
	ready   []*api.Delivery
	running int
	paused  map[uint64]pausedDelivery // By tag.
	unsent  *api.Settlement           // Nil if there is nothing to send.
	started bool                      // Whether the node has answered Subscribe.
	handled bool                      // Whether any delivery reached a handler.
	stopped bool                      // Whether the node has answered Stop.
}

type pausedDelivery struct {
	timer   *time.Timer
	release bool
}

func newSubscription(c *consumer) *subscription {
	return &subscription{consumer: c, changed: wake.New(), paused: map[uint64]pausedDelivery{}}
}

// run returns nil if the stream drained.
func (s *subscription) run(l *link, subscribe *api.ConsumeRequest) error {
	c := s.consumer
	ctx, cancel := l.callContext(context.WithoutCancel(c.ctx), c.queue.conn.currentLogin())
	defer cancel()
	stream, err := l.Consume(ctx, useStreamCodec)
	if err != nil {
		return errorFromRPC(err)
	}
	c.mu.Lock()
	c.current = s
	c.mu.Unlock()

	var sender sync.WaitGroup
	sender.Go(func() {
		if stream.Send(subscribe) == nil {
			s.send(ctx, stream, cancel)
		}
	})
	err = s.receive(stream)
	cancel()
	sender.Wait()

	c.mu.Lock()
	defer c.mu.Unlock()
	c.current, s.ready = nil, nil
	s.resumeAll()
	if errors.Is(err, io.EOF) && s.stopped {
		return nil
	}
	return errorFromRPC(err)
}

func (s *subscription) receive(stream consumeStream) error {
	c := s.consumer
	for {
		response, err := stream.Recv()
		if err != nil {
			return err
		}
		c.started()
		c.mu.Lock()
		s.ready = append(s.ready, response.GetDeliveries()...)
		s.started, s.stopped = true, s.stopped || response.GetStopped()
		c.mu.Unlock()
		for range min(len(response.GetDeliveries()), c.concurrency) {
			c.arrived.Signal()
		}
		if c.ctx.Err() != nil {
			s.changed.Raise()
		}
	}
}

// send sends settlements as they gather, and then drains. If a send fails, Recv gives the reason.
func (s *subscription) send(ctx context.Context, stream consumeStream, abort context.CancelFunc) {
	c := s.consumer
	for c.ctx.Err() == nil {
		c.mu.Lock()
		settlement := s.takeUnsent()
		c.mu.Unlock()
		if sendSettlement(stream, settlement) != nil {
			return
		}
		select {
		case <-s.changed:
		case <-c.ctx.Done():
		case <-ctx.Done():
			return
		}
	}
	s.drain(ctx, stream, abort)
}

// drain gives handlers as long as they need, and the node a bounded time after that.
func (s *subscription) drain(ctx context.Context, stream consumeStream, abort context.CancelFunc) {
	if stream.Send(&api.ConsumeRequest{Request: &api.ConsumeRequest_Stop{Stop: &api.Stop{}}}) != nil {
		return
	}
	var deadline <-chan time.Time
	for closed := false; ; {
		settlement, idle, stopped := s.handBack()
		if sendSettlement(stream, settlement) != nil {
			return
		}
		if idle && deadline == nil {
			deadline = time.After(finishLimit)
		}
		if idle && stopped && !closed {
			closed = stream.CloseSend() == nil
		}
		select {
		case <-s.changed:
		case <-deadline:
			abort()
		case <-ctx.Done():
			return
		}
	}
}

// handBack settles every delivery that no handler holds.
func (s *subscription) handBack() (settlement *api.Settlement, idle, stopped bool) {
	s.consumer.mu.Lock()
	defer s.consumer.mu.Unlock()
	for _, d := range s.ready {
		s.giveBack(d.GetTag(), true)
	}
	s.ready = nil
	s.resumeAll()
	return s.takeUnsent(), s.running == 0, s.stopped
}

func sendSettlement(stream consumeStream, settlement *api.Settlement) error {
	if settlement == nil {
		return nil
	}
	return stream.Send(&api.ConsumeRequest{Request: &api.ConsumeRequest_Settle{Settle: settlement}})
}

// The methods below expect the consumer's mutex to be held.

func (s *subscription) take() *api.Delivery {
	d := s.ready[0]
	s.ready[0], s.ready = nil, s.ready[1:]
	s.running++
	s.handled = true
	return d
}

// settle acts on what a handler returned.
func (s *subscription) settle(d *api.Delivery, err error) {
	s.running--
	switch {
	case s.consumer.current != s:
		// The node has taken the message back.
	case err == nil:
		unsent := s.gathering()
		unsent.Ack = append(unsent.Ack, d.GetTag())
	case errors.Is(err, errRejected):
		unsent := s.gathering()
		unsent.Reject = append(unsent.Reject, d.GetTag())
	default:
		s.pause(d.GetTag(), d.GetRedeliveries(), errors.Is(err, ErrRelease))
	}
}

func (s *subscription) pause(tag uint64, redeliveries uint32, release bool) {
	pause := min(firstRetryPause<<min(redeliveries, 16), lastRetryPause)
	s.paused[tag] = pausedDelivery{release: release, timer: time.AfterFunc(pause, func() {
		s.consumer.mu.Lock()
		defer s.consumer.mu.Unlock()
		s.resume(tag)
	})}
	s.changed.Raise() // A drain does not wait for the pause.
}

func (s *subscription) resume(tag uint64) {
	if p, ok := s.paused[tag]; ok {
		delete(s.paused, tag)
		p.timer.Stop()
		s.giveBack(tag, p.release)
	}
}

func (s *subscription) resumeAll() {
	for tag := range s.paused {
		s.resume(tag)
	}
}

func (s *subscription) giveBack(tag uint64, release bool) {
	if unsent := s.gathering(); release {
		unsent.Release = append(unsent.Release, tag)
	} else {
		unsent.Requeue = append(unsent.Requeue, tag)
	}
}

// gathering returns the settlement to add to. Only its first tag wakes the sender.
func (s *subscription) gathering() *api.Settlement {
	if s.unsent == nil {
		s.unsent = &api.Settlement{}
		s.changed.Raise()
	}
	return s.unsent
}

func (s *subscription) takeUnsent() *api.Settlement {
	settlement := s.unsent
	s.unsent = nil
	return settlement
}
