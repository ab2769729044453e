package grpc

import (
	"context"

	"github.com/ferrymq/ferry/api"
	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/internal/lists"
	"github.com/ferrymq/ferry/internal/outside"
)

func (b *broker) ListScheduled(ctx context.Context, req *api.ListScheduledRequest) (*api.ListScheduledResponse, error) {
	c, err := begin(ctx, b.node)
	if err != nil {
		return nil, err
	}
	after, ok := fsm.ParseTicket(req.GetAfter())
	if !ok && req.GetAfter() != "" {
		return nil, fsm.Refuse(fsm.Invalid, "%.64q is not where a page ended; give the next of the page before", req.GetAfter())
	}
	page, next, err := c.session.ListScheduled(ctx, c.caller, after)
	response := &api.ListScheduledResponse{Scheduled: lists.Map(page, func(m fsm.Released) *api.Scheduled {
		return &api.Scheduled{Id: m.ID(), Exchange: m.Envelope.Exchange, Key: m.Envelope.Key, DeliverAt: toTimestamp(m.Ticket.Due)}
	})}
	if next != (fsm.Ticket{}) {
		response.Next = next.String()
	}
	return response, err
}

func (b *broker) reschedule(ctx context.Context, ids []string, change fsm.Reschedule) (uint64, error) {
	c, err := begin(ctx, b.node)
	if err != nil {
		return 0, err
	}
	return c.session.Reschedule(ctx, c.caller, ids, change)
}

func (b *broker) CancelScheduled(ctx context.Context, req *api.CancelScheduledRequest) (*api.CancelScheduledResponse, error) {
	count, err := b.reschedule(ctx, req.GetIds(), fsm.Reschedule{Cancel: true})
	return &api.CancelScheduledResponse{Cancelled: count}, err
}

func (b *broker) Reschedule(ctx context.Context, req *api.RescheduleRequest) (*api.RescheduleResponse, error) {
	to, err := fromSchedule(req.GetDelay(), req.GetDeliverAt(), fsm.Ceil(outside.Now()))
	if err != nil {
		return nil, err
	}
	count, err := b.reschedule(ctx, req.GetIds(), fsm.Reschedule{To: to})
	return &api.RescheduleResponse{Rescheduled: count}, err
}
