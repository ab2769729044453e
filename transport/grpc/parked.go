package grpc

import (
	"context"
	"strings"

	"github.com/ferrymq/ferry/api"
	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/message"
)

func parseRefs(ids ...string) (parsed fsm.ParkedRefs, err error) {
	for _, id := range ids {
		ref, err := message.ParseRef(id)
		if err != nil {
			return parsed, fsm.Refuse(fsm.Invalid, "%v; see `ferry parked list`", err)
		}
		parsed.Refs = append(parsed.Refs, ref)
	}
	return parsed, nil
}

func (a *admin) ListParked(ctx context.Context, req *api.ListParkedRequest) (*api.ListParkedResponse, error) {
	var after message.Ref
	if req.GetAfter() != "" {
		parsed, err := parseRefs(req.GetAfter())
		if err != nil {
			return nil, err
		}
		after = parsed.Refs[0]
	}
	page, err := query(ctx, a.node, func(state *fsm.State, caller fsm.Caller) ([]fsm.ParkedInfo, error) {
		return state.ListParked(caller, after)
	})
	response := &api.ListParkedResponse{}
	for _, parked := range page {
		m, err := a.node.Read(parked.Ref)
		if err != nil {
			return nil, err
		}
		// Cloned, or the page would keep every body in memory.
		response.Parked = append(response.Parked, &api.Parked{
			Id: parked.Ref.String(), ParkedAt: toTimestamp(parked.Since),
			Exchange: strings.Clone(m.Exchange), Key: strings.Clone(m.Key), MessageId: strings.Clone(m.ID),
		})
	}
	return response, err
}

func (a *admin) RetryParked(ctx context.Context, req *api.RetryParkedRequest) (*api.RetryParkedResponse, error) {
	refs, err := parseRefs(req.GetIds()...)
	if err != nil {
		return nil, err
	}
	result, err := do(ctx, a.node, &fsm.RetryParked{ParkedRefs: refs})
	return &api.RetryParkedResponse{Retried: result.Count}, err
}

func (a *admin) DiscardParked(ctx context.Context, req *api.DiscardParkedRequest) (*api.DiscardParkedResponse, error) {
	refs, err := parseRefs(req.GetIds()...)
	if err != nil {
		return nil, err
	}
	result, err := do(ctx, a.node, &fsm.DiscardParked{ParkedRefs: refs})
	return &api.DiscardParkedResponse{Discarded: result.Count}, err
}
