package client

import (
	"context"
	"iter"
	"time"

	"github.com/ferrymq/ferry/api"
)

// Scheduled describes a delayed message that is not yet due.
type Scheduled struct {
	// ID is what its publisher gave to [ID]. For a message without one it is Ferry's own, which lasts until it is rescheduled.
	ID        string    `json:"id"`
	Exchange  string    `json:"exchange"`
	Key       string    `json:"key"`
	DeliverAt time.Time `json:"deliver_at"`
}

// Scheduled yields the delayed messages that the user may publish and read, the soonest first.
// It reads a page at a time, and ends after an error.
func (c *Conn) Scheduled(ctx context.Context) iter.Seq2[Scheduled, error] {
	return func(yield func(Scheduled, error) bool) {
		for after := ""; ; {
			page, err := call(ctx, c, readOnly, (*link).ListScheduled, &api.ListScheduledRequest{After: after})
			if err != nil {
				yield(Scheduled{}, err)
				return
			}
			for _, s := range page.GetScheduled() {
				if !yield(Scheduled{ID: s.GetId(), Exchange: s.GetExchange(), Key: s.GetKey(), DeliverAt: s.GetDeliverAt().AsTime()}, nil) {
					return
				}
			}
			if after = page.GetNext(); after == "" {
				return
			}
		}
	}
}

// CancelScheduled discards every delayed message that has one of the ids, and says how many were not yet due.
func (c *Conn) CancelScheduled(ctx context.Context, ids ...string) (int, error) {
	return sumOverIDs(ids, func(some []string) (uint64, error) {
		response, err := call(ctx, c, unrepeatable, (*link).CancelScheduled, &api.CancelScheduledRequest{Ids: some})
		return response.GetCancelled(), err
	})
}

// Reschedule gives a new time to every delayed message that has one of the ids, and says how many were not yet due.
// The time is a [Delay], counted from now, or a [DeliverAt].
func (c *Conn) Reschedule(ctx context.Context, when PublishOption, ids ...string) (int, error) {
	given := route{}.request(nil)
	if when.apply != nil {
		when.apply(given)
	}
	if given.GetDelay() == nil && given.GetDeliverAt() == nil {
		return 0, failf(ErrInvalid, "Reschedule needs a time; give a Delay or a DeliverAt")
	}
	return sumOverIDs(ids, func(some []string) (uint64, error) {
		response, err := call(ctx, c, unrepeatable, (*link).Reschedule,
			&api.RescheduleRequest{Ids: some, Delay: given.GetDelay(), DeliverAt: given.GetDeliverAt()})
		return response.GetRescheduled(), err
	})
}
