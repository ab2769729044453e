package client

import (
	"context"
	"iter"
	"time"

	"github.com/ferrymq/ferry/api"
)

// Peeked is a message that stays where it is.
type Peeked struct {
	Message
	// Position rises through the queue.
	Position uint64 `json:"position"`
	// Since is when it entered the queue, or was parked.
	Since time.Time `json:"since"`
	// RetryAt is zero unless it waits for a retry.
	RetryAt time.Time `json:"retry_at,omitzero"`
}

// A PeekOption is a setting for [Queue.Peek], and also for [Queue.Redrive].
type PeekOption interface {
	RedriveOption
	applyToPeek(*api.PeekRequest)
}

// FromParked works on the queue's parked messages instead of those that wait in it.
func FromParked() PeekOption { return fromParked{} }

type fromParked struct{}

func (fromParked) applyToPeek(r *api.PeekRequest) { r.Parked = true }
func (fromParked) applyToRedrive(r *redrive)      { r.request.Parked = true }

// Peek yields the messages that wait in the queue, in the order in which they entered it, and changes nothing.
// Those that consumers hold are left out. It reads a page at a time, and ends after an error.
func (q Queue) Peek(ctx context.Context, opts ...PeekOption) iter.Seq2[*Peeked, error] {
	return func(yield func(*Peeked, error) bool) {
		request := &api.PeekRequest{Queue: q.name}
		for _, opt := range opts {
			opt.applyToPeek(request)
		}
		for {
			page, err := call(ctx, q.conn, readOnly, (*link).Peek, request)
			if err != nil {
				yield(nil, err)
			}
			if len(page.GetMessages()) == 0 {
				return
			}
			for _, p := range page.GetMessages() {
				if request.After = p.GetPosition(); !yield(peekedFromAPI(p), nil) {
					return
				}
			}
		}
	}
}

func peekedFromAPI(p *api.Peeked) *Peeked {
	peeked := &Peeked{
		Message: messageFromAPI(&api.Delivery{
			Exchange: p.GetExchange(), Key: p.GetKey(), Message: p.GetMessage(), Redeliveries: p.GetRedeliveries(), Deaths: p.GetDeaths(),
		}),
		Position: p.GetPosition(),
		Since:    p.GetSince().AsTime(),
	}
	if p.GetRetryAt() != nil {
		peeked.RetryAt = p.GetRetryAt().AsTime()
	}
	return peeked
}
