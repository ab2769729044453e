package grpc

import (
	"context"
	"strings"

	"github.com/ferrymq/ferry/api"
	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/message"
)

func parseParkedIDs(texts ...string) (parsed fsm.ParkedIDs, err error) {
	parsed.IDs = make([]fsm.ParkedID, len(texts))
	for i := 0; i < len(texts) && err == nil; i++ {
		parsed.IDs[i], err = fsm.ParseParkedID(texts[i])
	}
	return parsed, err
}

func (a *admin) ListParked(ctx context.Context, req *api.ListParkedRequest) (*api.ListParkedResponse, error) {
	var after fsm.ParkedID
	if req.GetAfter() != "" {
		var err error
		if after, err = fsm.ParseParkedID(req.GetAfter()); err != nil {
			return nil, err
		}
	}
	page, err := query(ctx, a.node, func(state *fsm.State, caller fsm.Caller) ([]fsm.ParkedInfo, error) {
		return state.ListParked(caller, after)
	})
	response := &api.ListParkedResponse{}
	for _, parked := range page {
		var m message.Message
		var err error
		if !a.node.IsLost(parked.Ref) {
			m, err = a.node.Read(parked.Ref)
		}
		if err != nil && !a.node.IsLost(parked.Ref) {
			return nil, err
		}
		// Cloned, or the page would keep every body in memory.
		response.Parked = append(response.Parked, &api.Parked{
			Id: parked.ID.String(), Queue: parked.Queue, Reason: parked.Reason, ParkedAt: toTimestamp(parked.Since),
			Exchange: strings.Clone(m.Exchange), Key: strings.Clone(m.Key), MessageId: strings.Clone(m.ID),
		})
	}
	return response, err
}

func (a *admin) RetryParked(ctx context.Context, req *api.RetryParkedRequest) (*api.RetryParkedResponse, error) {
	ids, err := parseParkedIDs(req.GetIds()...)
	if err != nil {
		return nil, err
	}
	result, err := do(ctx, a.node, &fsm.RetryParked{ParkedIDs: ids})
	if len(result.Refusals) > 0 {
		err = result.Refusals[0].Err
	}
	return &api.RetryParkedResponse{Retried: result.Count}, err
}

func (a *admin) DiscardParked(ctx context.Context, req *api.DiscardParkedRequest) (*api.DiscardParkedResponse, error) {
	ids, err := parseParkedIDs(req.GetIds()...)
	if err != nil {
		return nil, err
	}
	result, err := do(ctx, a.node, &fsm.DiscardParked{ParkedIDs: ids})
	return &api.DiscardParkedResponse{Discarded: result.Count}, err
}
