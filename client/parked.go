package client

import (
	"context"
	"slices"
	"time"

	"github.com/ferrymq/ferry/api"
	"github.com/ferrymq/ferry/internal/lists"
)

// maxIDs is how many ids the API takes in one call.
const maxIDs = 1000

// Parked describes a message that waits for an operator: it has nowhere to go, or is past its delivery limit.
type Parked struct {
	ID string `json:"id"`
	// Exchange and Key say where it was published.
	Exchange string `json:"exchange"`
	Key      string `json:"key"`
	// MessageID is what its publisher gave to [ID].
	MessageID string    `json:"message_id"`
	ParkedAt  time.Time `json:"parked_at"`
	// Queue gave it up. It is empty if the message is to be routed again.
	Queue  string `json:"queue"`
	Reason Reason `json:"reason"`
}

// Parked lists the parked messages of the Conn's virtual host, by queue and then in the order parked.
func (a Admin) Parked(ctx context.Context) ([]Parked, error) {
	all, err := allPages(func(after string) ([]*api.Parked, error) {
		response, err := call(ctx, a.conn, readOnly, (*link).ListParked, &api.ListParkedRequest{After: after})
		return response.GetParked(), err
	})
	return lists.Map(all, func(p *api.Parked) Parked {
		return Parked{
			ID:        p.GetId(),
			Exchange:  p.GetExchange(),
			Key:       p.GetKey(),
			MessageID: p.GetMessageId(),
			ParkedAt:  p.GetParkedAt().AsTime(),
			Queue:     p.GetQueue(),
			Reason:    Reason(p.GetReason()),
		}
	}), err
}

// RetryParked returns messages to their queues, and says how many of them were parked. Those of no queue are routed
// again, moments after it returns, and parked again if they still have nowhere to go.
func (a Admin) RetryParked(ctx context.Context, ids ...string) (int, error) {
	return sumOverIDs(ids, func(some []string) (uint64, error) {
		response, err := call(ctx, a.conn, unrepeatable, (*link).RetryParked, &api.RetryParkedRequest{Ids: some})
		return response.GetRetried(), err
	})
}

// DiscardParked discards messages, and says how many of them were parked.
func (a Admin) DiscardParked(ctx context.Context, ids ...string) (int, error) {
	return sumOverIDs(ids, func(some []string) (uint64, error) {
		response, err := call(ctx, a.conn, unrepeatable, (*link).DiscardParked, &api.DiscardParkedRequest{Ids: some})
		return response.GetDiscarded(), err
	})
}

// sumOverIDs returns, with an error, the count of the calls that came before it.
func sumOverIDs(ids []string, count func(some []string) (uint64, error)) (int, error) {
	sum := 0
	for some := range slices.Chunk(ids, maxIDs) {
		n, err := count(some)
		if err != nil {
			return sum, err
		}
		sum += int(n)
	}
	return sum, nil
}
