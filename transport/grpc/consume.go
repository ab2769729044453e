package grpc

import (
	"cmp"
	"context"
	"errors"
	"io"
	"slices"
	"sync"

	"github.com/ferrymq/ferry/api"
	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/internal/lists"
	"github.com/ferrymq/ferry/message"
	"github.com/ferrymq/ferry/node"
)

// responseBytes is where a response stops growing, unless it has one larger message.
// It keeps ordinary responses under gRPC clients' default limit of 4 MiB.
const responseBytes = 512 << 10

// errFinished ends a consumer that has stopped and closed its side.
var errFinished = errors.New("the consumer has finished")

// A subscription is one Consume call.
type subscription struct {
	call
	stream  api.Broker_ConsumeServer
	outlet  *outlet
	mailbox *node.Mailbox[fsm.Delivery]
	autoAck bool
	stopped bool   // The client has asked to stop. It is takeRequests' own.
	address string // Of an inbox.
}

func (b *broker) Consume(stream api.Broker_ConsumeServer) error {
	first, err := stream.Recv()
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	subscribe := first.GetSubscribe()
	if subscribe == nil {
		return fsm.Refuse(fsm.Invalid, "the first request of Consume must be a subscribe")
	}
	c, release, err := beginStream(stream.Context(), b.node)
	if err != nil {
		return err
	}
	defer release()
	s := &subscription{call: c, stream: stream, outlet: newOutlet(stream.Context(), b.node), autoAck: subscribe.GetAutoAck()}
	defer s.outlet.close()
	if s.mailbox, err = s.session.Subscribe(s.caller, &fsm.Subscribe{
		Queue: subscribe.GetQueue(), Inbox: subscribe.GetInbox(),
		Prefetch: subscribe.GetPrefetch(), Priority: int(subscribe.GetPriority()), Exclusive: subscribe.GetExclusive(),
	}); err != nil {
		return err
	}
	defer s.session.Show(s.caller, &node.Label{
		Consumer: s.mailbox.ID, Prefetch: cmp.Or(subscribe.GetPrefetch(), fsm.DefaultPrefetch), Acknowledges: !s.autoAck,
	})()
	if subscribe.GetInbox() != "" {
		s.address = fsm.InboxAddress(subscribe.GetInbox())
	}

	ctx, end := context.WithCancelCause(stream.Context())
	defer end(nil)
	go s.takeRequests(ctx, end)
	err = s.deliver(ctx)
	if closed := s.mailbox.Close(); errors.Is(err, errFinished) {
		return closed
	}
	return err
}

// takeRequests ends the call at the first failure, unless deliveries should go on without it: the client has closed
// its side without a stop, as grpcurl does, or the consumer has ended and the mailbox will say why.
func (s *subscription) takeRequests(ctx context.Context, end func(error)) {
	var first sync.Once
	fail := func(err error) {
		first.Do(func() {
			if !errors.Is(err, io.EOF) && fsm.CodeOf(err) != fsm.NotFound {
				end(err)
			}
		})
	}
	var unanswered []*node.Pending // They report their own failures, and are answered in order.
	awaitUpTo := func(count int) {
		if count > 0 {
			_, _ = unanswered[count-1].Wait(ctx)
			unanswered = slices.Delete(unanswered, 0, count)
		}
	}
	for ctx.Err() == nil {
		cmd, err := s.nextRequest()
		var pending *node.Pending
		if err == nil {
			pending, err = s.session.Post(ctx, s.caller, cmd, fail)
		}
		if err != nil {
			awaitUpTo(len(unanswered))
			fail(err)
			return
		}
		unanswered = append(slices.DeleteFunc(unanswered, (*node.Pending).IsAnswered), pending)
		awaitUpTo(len(unanswered) - pipelineDepth)
	}
}

func (s *subscription) nextRequest() (fsm.Command, error) {
	req, err := s.stream.Recv()
	switch {
	case errors.Is(err, io.EOF) && s.stopped:
		return nil, errFinished
	case err != nil:
		return nil, err
	case req.GetSettle() != nil:
		return fromSettlement(s.mailbox.ID, req.GetSettle()), nil
	case req.GetExtend() != nil:
		return &fsm.Extend{Consumer: s.mailbox.ID}, nil
	case req.GetStop() != nil:
		s.stopped = true
		return &fsm.StopConsumer{Consumer: s.mailbox.ID}, nil
	}
	return nil, fsm.Refuse(fsm.Invalid, "after the first, a request of Consume must be a settle, an extend or a stop")
}

func (s *subscription) deliver(ctx context.Context) error {
	err := s.stream.Send(&api.ConsumeResponse{Consumer: uint64(s.mailbox.ID), Address: s.address})
	var deliveries []fsm.Delivery
	for err == nil {
		if deliveries, err = s.mailbox.Receive(ctx, deliveries); errors.Is(err, node.ErrStopped) {
			err = s.stream.Send(&api.ConsumeResponse{Stopped: true})
		} else if errors.Is(err, node.ErrExtendSoon) {
			err = s.stream.Send(&api.ConsumeResponse{ExtendSoon: true})
		}
		for rest := deliveries; len(rest) > 0 && err == nil; {
			var n int
			if n, err = s.outlet.pace(ctx, len(rest), func(i int) uint32 { return rest[i].Ref.Size }); err == nil {
				err, rest = s.send(ctx, rest[:n]), rest[n:]
			}
		}
	}
	return err
}

func (s *subscription) send(ctx context.Context, deliveries []fsm.Delivery) error {
	if err := s.mailbox.Err(); err != nil {
		return err // They have gone back to the queue, and the user may have lost the right to them.
	}
	loaded, err := s.load(deliveries)
	if err == nil {
		err = s.outlet.send(s.stream, &api.ConsumeResponse{Deliveries: loaded, ExtendSoon: s.mailbox.TakeReminder()})
	}
	if err == nil && s.autoAck {
		_, err = s.session.Submit(ctx, s.caller, ackAll(s.mailbox.ID, deliveries))
	}
	return err
}

// load reads the messages from this node's own log.
func (c call) load(deliveries []fsm.Delivery) ([]*api.Delivery, error) {
	loaded := make([]*api.Delivery, len(deliveries))
	parts := make([]struct {
		delivery api.Delivery
		message  api.Message
	}, len(deliveries))
	refs := lists.Map(deliveries, func(d fsm.Delivery) message.Ref { return d.Ref })
	return loaded, c.session.ReadDeliveries(deliveries, refs, func(i int, m *message.Message) {
		out := &parts[i].delivery
		out.Tag, out.Redeliveries = uint64(deliveries[i].Tag), deliveries[i].Redeliveries
		out.Exchange, out.Key, out.Message = m.Exchange, m.Key, toMessage(m, &parts[i].message)
		out.Deaths, loaded[i] = toDeaths(m.Deaths), out
	})
}

func ackAll(consumer fsm.ConsumerID, deliveries []fsm.Delivery) *fsm.Settle {
	return &fsm.Settle{Consumer: consumer, Ack: lists.Map(deliveries, func(d fsm.Delivery) fsm.Tag { return d.Tag })}
}

func fromSettlement(consumer fsm.ConsumerID, s *api.Settlement) *fsm.Settle {
	tags := func(numbers []uint64) []fsm.Tag {
		return lists.Map(numbers, func(n uint64) fsm.Tag { return fsm.Tag(n) })
	}
	return &fsm.Settle{
		Consumer: consumer,
		Ack:      tags(s.GetAck()), Requeue: tags(s.GetRequeue()), Reject: tags(s.GetReject()), Release: tags(s.GetRelease()),
		Retry: tags(s.GetRetry()), RetryAfter: s.GetRetryAfter().AsDuration(),
	}
}

func (b *broker) Get(ctx context.Context, req *api.GetRequest) (*api.GetResponse, error) {
	c, err := begin(ctx, b.node)
	if err != nil {
		return nil, err
	}
	got, err := c.session.Do(ctx, c.caller, &fsm.Get{Queue: req.GetQueue(), Limit: req.GetLimit(), Lease: req.GetLease().AsDuration()})
	if err != nil {
		return nil, err
	}
	var bytes int
	for _, d := range got.Deliveries {
		bytes += int(d.Ref.Size)
	}
	if err := outletOf(ctx).paceWhole(ctx, bytes); err != nil {
		return nil, err
	}
	loaded, err := c.load(got.Deliveries)
	if err == nil && req.GetAutoAck() && len(loaded) > 0 {
		_, err = c.session.Do(ctx, c.caller, ackAll(got.Consumer, got.Deliveries))
	}
	return &api.GetResponse{Consumer: uint64(got.Consumer), Deliveries: loaded, Remaining: got.Count}, err
}

func (b *broker) Settle(ctx context.Context, req *api.SettleRequest) (*api.SettleResponse, error) {
	_, err := do(ctx, b.node, fromSettlement(fsm.ConsumerID(req.GetConsumer()), req.GetSettlement()))
	return &api.SettleResponse{}, err
}

func (b *broker) Extend(ctx context.Context, req *api.ExtendRequest) (*api.ExtendResponse, error) {
	_, err := do(ctx, b.node, &fsm.Extend{Consumer: fsm.ConsumerID(req.GetConsumer()), Lease: req.GetLease().AsDuration()})
	return &api.ExtendResponse{}, err
}
