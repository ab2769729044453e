package grpc

import (
	"math"

	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/ferrymq/ferry/api"
	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/internal/lists"
	"github.com/ferrymq/ferry/internal/outside"
	"github.com/ferrymq/ferry/message"
	"github.com/ferrymq/ferry/node"
)

// An encoder turns requests into stored messages. They are valid until it is released.
type encoder struct {
	buf   []byte
	now   fsm.Time
	node  *node.Node
	user  string
	trace message.Trace
}

// encodingBytes is about the most by which a stored message is larger than its request.
const encodingBytes = 24

// newEncoder has room for the last request, so that its buffer need not grow.
func (in *intake) newEncoder(messages int) *encoder {
	return &encoder{
		buf: buffers.Grow(nil, in.size+messages*encodingBytes), now: fsm.Ceil(outside.Now()), node: in.node, user: in.caller.User, trace: in.trace,
	}
}

func (e *encoder) release() { buffers.Put(&e.buf) }

// encode refuses whatever is malformed or oversized, so that it never reaches the log.
func (e *encoder) encode(req *api.PublishRequest) (fsm.Publishing, error) {
	if req.GetAtomic() == nil {
		return e.encodeMessage(req)
	}
	if req.GetMessage() != nil || req.GetQueue()+req.GetExchange()+req.GetKey() != "" || req.GetDelay() != nil || req.GetDeliverAt() != nil {
		return fsm.Publishing{}, fsm.Refuse(fsm.Invalid, "the request has an atomic commit and other fields; give those to the commit's own publishes")
	}
	publishings, err := e.encodeAll(req.GetAtomic().GetPublishes())
	if err != nil {
		return fsm.Publishing{}, err
	}
	atomic := &fsm.Atomic{Publishings: publishings, Settles: lists.Map(req.GetAtomic().GetSettles(), func(s *api.SettleRequest) fsm.Settle {
		return *fromSettlement(fsm.ConsumerID(s.GetConsumer()), s.GetSettlement())
	})}
	if err := atomic.Check(); err != nil {
		return fsm.Publishing{}, err
	}
	return fsm.Publishing{Atomic: atomic}, nil
}

// encodeAll encodes messages that stand or fall together.
func (e *encoder) encodeAll(requests []*api.PublishRequest) (publishings []fsm.Publishing, err error) {
	publishings = make([]fsm.Publishing, len(requests))
	for i := 0; i < len(requests) && err == nil; i++ {
		if requests[i].GetAtomic() != nil {
			return nil, fsm.Refuse(fsm.Invalid, "an atomic commit cannot be part of another, or of a half-message; give its publishes directly")
		}
		publishings[i], err = e.encodeMessage(requests[i])
	}
	return publishings, err
}

func (e *encoder) encodeMessage(req *api.PublishRequest) (fsm.Publishing, error) {
	m := fromMessage(req.GetMessage())
	m.Inherit(e.trace)
	switch m.Exchange, m.Key = req.GetExchange(), req.GetKey(); {
	case req.GetQueue() != "" && m.Exchange == "" && m.Key == "":
		m.Key = req.GetQueue()
	case req.GetQueue() != "":
		return fsm.Publishing{}, fsm.Refuse(fsm.Invalid, "the message names both a queue and an exchange or key; give one or the other")
	case m.Exchange == "" && m.Key == "":
		return fsm.Publishing{}, fsm.Refuse(fsm.Invalid, "the message names no queue and no exchange; give one")
	}
	if err := fsm.CheckMessage(&m); err != nil {
		return fsm.Publishing{}, err
	}
	if err := m.CheckFrame(); err != nil {
		return fsm.Publishing{}, fsm.Refuse(fsm.TooLarge, "%v", err)
	}
	if priority := req.GetMessage().GetPriority(); priority > math.MaxUint8 {
		return fsm.Publishing{}, fsm.Refuse(fsm.Invalid, "the priority is %d; give one from 0 to %d", priority, math.MaxUint8)
	}
	if mode := req.GetMessage().GetDetails().GetDeliveryMode(); mode > math.MaxUint8 {
		return fsm.Publishing{}, fsm.Refuse(fsm.Invalid, "the delivery mode is %d; give 1 for transient or 2 for persistent", mode)
	}
	if req.GetDropForeignUserId() && m.UserID != e.user {
		m.UserID = ""
	}
	if m.UserID != "" && !e.node.MayPublishAs(e.user, m.UserID) {
		return fsm.Publishing{}, fsm.Refuse(fsm.Forbidden, "the message's user id is %q and the login is %q; give that, or leave it out", m.UserID, e.user)
	}
	if hasInvalidTime(m.Headers) {
		return fsm.Publishing{}, fsm.Refuse(fsm.Invalid, "a header is not a valid timestamp; give seconds since 1970, not milliseconds")
	}
	schedule, err := fromSchedule(req.GetDelay(), req.GetDeliverAt(), e.now)
	if err != nil {
		return fsm.Publishing{}, err
	}
	schedule.DropIfUnroutable = req.GetDropIfUnroutable()
	start := len(e.buf)
	e.buf = m.Append(e.buf)
	return fsm.Publishing{Carried: fsm.Carried{Message: e.buf[start:]}, Schedule: schedule}, nil
}

func fromSchedule(delay *durationpb.Duration, at *timestamppb.Timestamp, now fsm.Time) (fsm.Schedule, error) {
	schedule := fsm.Schedule{Delay: delay.AsDuration()}
	if at != nil {
		if !at.IsValid() {
			return schedule, fsm.Refuse(fsm.Invalid, "the time of delivery is not a valid timestamp; give seconds since 1970, not milliseconds")
		}
		schedule.At = fsm.Ceil(at.AsTime())
	}
	return schedule, schedule.Check(now)
}
