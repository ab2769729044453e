package client

import (
	"context"
	"errors"
	"io"
	"time"

	"google.golang.org/grpc"

	"github.com/ferrymq/ferry/api"
	"github.com/ferrymq/ferry/internal/wake"
)

// releasePause is how often released messages go back. Each may come again at once, so without it a handler would spin.
const releasePause = 100 * time.Millisecond

type consumeStream = grpc.BidiStreamingClient[api.ConsumeRequest, api.ConsumeResponse]

// A subscription is one Consume stream. Tags mean nothing outside it, so its deliveries and settlements end with it.
type subscription struct {
	consumer *consumer
	changed  wake.Signal // There may be something to send.

	// Only the goroutine of Consume writes these, and workers read them once the subscription is current.
	id      uint64
	started bool

	// The consumer's mutex guards the rest.
	ready       []*api.Delivery
	running     int
	released    []uint64 // Tags that wait out the pause.
	uncommitted map[*receipt]bool
	committing  []*receipt
	unsent      settlements
	handled     bool // Whether any delivery reached a handler.
	extendSoon  bool // Whether the node waits for an Extend.
	stopped     bool // Whether the node has answered Stop.
}

func newSubscription(c *consumer) *subscription {
	return &subscription{consumer: c, changed: wake.New(), uncommitted: map[*receipt]bool{}}
}

// run returns nil if the stream drained.
//
// It leaves the stream open if the link is given up. A node that saw the stream end would count a crash against the
// deliveries, so it ends only with the link, after the next one has replaced the connection.
func (s *subscription) run(l *link) error {
	c := s.consumer
	first, ended := make(chan *api.ConsumeResponse), make(chan error, 1)
	go func() { ended <- s.serve(l, first) }()
	defer func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.current, s.ready = nil, nil
	}()
	for {
		select {
		case response := <-first:
			s.id, s.started = response.GetConsumer(), true
			c.begin(s, l, response)
		case err := <-ended:
			return err
		case <-l.ctx.Done():
			return failf(ErrUnavailable, "%v", context.Cause(l.ctx))
		}
	}
}

// serve lasts as long as the stream, and passes on its first response.
func (s *subscription) serve(l *link, first chan<- *api.ConsumeResponse) error {
	c := s.consumer
	ctx, cancel := context.WithCancel(l.withMetadata(context.WithoutCancel(c.ctx), c.conn.currentLogin()))
	defer cancel()
	stream, err := l.Consume(ctx, useStreamCodec)
	if err != nil {
		return errorFromRPC(err)
	}
	go s.send(ctx, l, stream)
	for stopped := false; ; first = nil {
		response, err := stream.Recv()
		if errors.Is(err, io.EOF) && stopped {
			return nil
		} else if err != nil {
			return errorFromRPC(err)
		}
		if first != nil {
			select {
			case first <- response:
			case <-l.ctx.Done():
			}
		}
		stopped = stopped || response.GetStopped()
		s.receive(response)
	}
}

func (s *subscription) receive(response *api.ConsumeResponse) {
	c := s.consumer
	c.mu.Lock()
	s.ready = append(s.ready, response.GetDeliveries()...)
	s.stopped, s.extendSoon = s.stopped || response.GetStopped(), s.extendSoon || response.GetExtendSoon()
	urgent := s.extendSoon || c.ctx.Err() != nil
	c.mu.Unlock()
	for range min(len(response.GetDeliveries()), c.concurrency) {
		c.arrived.Signal()
	}
	if urgent {
		s.changed.Raise()
	}
}

// An agenda is what the sender does next.
type agenda struct {
	requests  []*api.ConsumeRequest
	commit    <-chan struct{} // Closed when the oldest commit that holds a delivery is answered.
	releasing bool            // Whether released messages are waiting.
	idle      bool            // Whether a drain has no more handlers to wait for,
	finished  bool            // and nothing else either.
}

// send subscribes, sends settlements as they gather, and drains. If a send fails, Recv gives the reason.
// A drain gives handlers as long as they need, and the node a bounded time after that.
func (s *subscription) send(ctx context.Context, l *link, stream consumeStream) {
	c := s.consumer
	requests := []*api.ConsumeRequest{{Request: &api.ConsumeRequest_Subscribe{Subscribe: c.subscribe}}}
	drain, draining, closed := c.ctx.Done(), false, false
	var pause, deadline <-chan time.Time
	for {
		next := s.plan(requests, draining)
		for _, request := range next.requests {
			if !closed && stream.Send(request) != nil {
				return
			}
		}
		requests = next.requests[:0]
		if next.releasing && pause == nil {
			pause = time.After(releasePause)
		}
		if next.idle && deadline == nil {
			deadline = time.After(finishLimit)
		}
		if next.finished && !closed {
			closed = stream.CloseSend() == nil
		}
		select {
		case <-s.changed:
		case <-next.commit:
		case <-pause:
			pause = nil
			c.mu.Lock()
			s.release()
			c.mu.Unlock()
		case <-drain:
			drain, draining = nil, true
			requests = append(requests, &api.ConsumeRequest{Request: &api.ConsumeRequest_Stop{Stop: &api.Stop{}}})
		case <-deadline:
			l.giveUp(failf(ErrUnavailable, "no answer in %v", finishLimit))
		case <-l.ctx.Done():
			return
		case <-ctx.Done():
			return
		}
	}
}

// plan adds to requests what there is to send.
func (s *subscription) plan(requests []*api.ConsumeRequest, draining bool) agenda {
	c := s.consumer
	c.mu.Lock()
	defer c.mu.Unlock()
	next := agenda{commit: s.reviewCommits()}
	if draining {
		s.handBack()
		next.idle = s.running == 0
		next.finished = next.idle && s.stopped && next.commit == nil
	}
	working := s.running+len(s.ready)+len(s.released)+len(s.committing) > 0 || !s.unsent.empty()
	next.requests, next.releasing = s.unsent.take(requests), len(s.released) > 0
	if s.extendSoon && working && c.mayExtend() {
		s.extendSoon = false
		next.requests = append(next.requests, &api.ConsumeRequest{Request: &api.ConsumeRequest_Extend{Extend: &api.Extend{}}})
	}
	return next
}

// The methods below expect the consumer's mutex to be held.

// handBack settles every delivery that no handler holds, or can still commit.
func (s *subscription) handBack() {
	for _, d := range s.ready {
		s.unsent.add(d.GetTag(), ErrRelease)
	}
	s.ready = nil
	s.release()
	if s.running == 0 {
		for r := range s.uncommitted {
			s.settle(r, r.fallback)
		}
		clear(s.uncommitted)
	}
}

func (s *subscription) release() {
	for _, tag := range s.released {
		s.unsent.add(tag, ErrRelease)
	}
	s.released = nil
}

func (s *subscription) take() *api.Delivery {
	d := s.ready[0]
	s.ready[0], s.ready = nil, s.ready[1:]
	s.running++
	s.handled = true
	return d
}

// finish acts on what a handler returned.
func (s *subscription) finish(r *receipt, err error) {
	s.running--
	switch {
	case s.consumer.current != s:
		r.state = settled // The node has taken the message back.
	case r.state == claimed:
		s.leaveToCommit(r, err)
	default:
		s.settle(r, err)
	}
}

// settle wakes the sender only for the first tag that it has to send.
func (s *subscription) settle(r *receipt, err error) {
	r.state = settled
	if s.unsent.empty() {
		s.changed.Raise()
	}
	if err != nil && errors.Is(err, ErrRelease) && !errors.Is(err, errRejected) {
		s.released = append(s.released, r.tag)
	} else {
		s.unsent.add(r.tag, err)
	}
}
