package grpc

import (
	"context"

	"github.com/ferrymq/ferry/api"
	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/message"
	"github.com/ferrymq/ferry/node"
)

func (b *broker) Peek(ctx context.Context, req *api.PeekRequest) (*api.PeekResponse, error) {
	c, err := begin(ctx, b.node)
	if err != nil {
		return nil, err
	}
	response, shelf := &api.PeekResponse{}, fsm.Shelf{Queue: req.GetQueue(), Parked: req.GetParked()}
	err = c.session.Peek(ctx, c.caller, shelf, req.GetAfter(), int(req.GetLimit()), outletOf(ctx).paceWhole, func(p fsm.Peeked, m *message.Message) {
		peeked := &api.Peeked{
			Position: p.Position, Exchange: m.Exchange, Key: m.Key, Message: toMessage(m, &api.Message{}), Deaths: toDeaths(m.Deaths),
			Redeliveries: p.Redeliveries, Since: toTimestamp(p.Since),
		}
		if p.RetryAt != 0 {
			peeked.RetryAt = toTimestamp(p.RetryAt)
		}
		response.Messages = append(response.Messages, peeked)
	})
	return response, err
}

func (b *broker) Redrive(req *api.RedriveRequest, stream api.Broker_RedriveServer) error {
	c, release, err := beginStream(stream.Context(), b.node)
	if err != nil {
		return err
	}
	defer release()
	shelf := fsm.Shelf{Queue: req.GetQueue(), Parked: req.GetParked()}
	from := node.RedriveProgress{Position: req.GetPosition(), End: req.GetEnd()}
	return c.session.Redrive(stream.Context(), c.caller, shelf, fromSelector(req.GetSelector()), from, func(p node.RedriveProgress) error {
		return stream.Send(&api.RedriveResponse{
			Total: p.Total, Examined: p.Examined, Moved: p.Moved, Skipped: p.Skipped, Position: p.Position, End: p.End,
		})
	})
}
