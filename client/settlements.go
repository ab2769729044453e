package client

import (
	"errors"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/ferrymq/ferry/api"
)

// settlements is what a subscription has yet to send, by the wait of its retries.
type settlements struct {
	plain *api.Settlement
	timed map[time.Duration]*api.Settlement
}

func (s *settlements) empty() bool { return s.plain == nil && s.timed == nil }

// add acts on what a handler returned.
func (s *settlements) add(tag uint64, err error) {
	if s.plain == nil {
		s.plain = &api.Settlement{}
	}
	switch {
	case err == nil:
		s.plain.Ack = append(s.plain.Ack, tag)
	case errors.Is(err, errRejected):
		s.plain.Reject = append(s.plain.Reject, tag)
	case errors.Is(err, ErrRelease):
		s.plain.Release = append(s.plain.Release, tag)
	default:
		retries := s.plain
		if retry, ok := errors.AsType[*timedRetry](err); ok {
			retries = s.after(retry.wait)
		}
		retries.Retry = append(retries.Retry, tag)
	}
}

func (s *settlements) after(wait time.Duration) *api.Settlement {
	if s.timed == nil {
		s.timed = map[time.Duration]*api.Settlement{}
	}
	if s.timed[wait] == nil {
		s.timed[wait] = &api.Settlement{RetryAfter: durationpb.New(wait)}
	}
	return s.timed[wait]
}

// take moves them all to the end of requests.
func (s *settlements) take(requests []*api.ConsumeRequest) []*api.ConsumeRequest {
	add := func(settlement *api.Settlement) {
		if len(settlement.GetAck())+len(settlement.GetReject())+len(settlement.GetRelease())+len(settlement.GetRetry()) > 0 {
			requests = append(requests, &api.ConsumeRequest{Request: &api.ConsumeRequest_Settle{Settle: settlement}})
		}
	}
	add(s.plain)
	for _, settlement := range s.timed {
		add(settlement)
	}
	*s = settlements{}
	return requests
}
