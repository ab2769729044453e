package client

import (
	"context"
	"errors"
	"io"

	"google.golang.org/grpc"

	"github.com/ferrymq/ferry/api"
)

// RedriveProgress is how far a redrive has come. After a reconnect, the counts miss what was done but not yet reported.
type RedriveProgress struct {
	// Total counts the messages that were waiting when it began.
	Total    int `json:"total"`
	Examined int `json:"examined"`
	Moved    int `json:"moved"`
	// Skipped counts those that were picked but left in place: they are not dead letters, or their queue is gone.
	Skipped int `json:"skipped"`
}

// A RedriveOption is a setting for [Queue.Redrive]: a [Selector], [FromParked] or [OnProgress].
type RedriveOption interface {
	applyToRedrive(*redrive)
}

// OnProgress calls f before anything is moved, and then as the redrive goes on.
func OnProgress(f func(RedriveProgress)) RedriveOption { return onProgress(f) }

type onProgress func(RedriveProgress)

func (f onProgress) applyToRedrive(r *redrive) { r.report = f }
func (s Selector) applyToRedrive(r *redrive)   { r.selectors = append(r.selectors, s) }

// A redrive is one call of Redrive. Its request always says where to carry on.
type redrive struct {
	request   *api.RedriveRequest
	selectors []Selector
	report    onProgress
	begun     bool
	progress  RedriveProgress
}

// Redrive moves the dead letters that wait in the queue back to the queues where they last died, in order and each
// exactly once. They keep their history, and have their failures forgotten. Messages that arrive meanwhile stay.
//
// It carries on after a reconnect, and stops with [ErrFull] at the first message whose queue refuses it.
// What was moved before an error stays moved, and the progress says how much.
func (q Queue) Redrive(ctx context.Context, opts ...RedriveOption) (_ RedriveProgress, err error) {
	r := &redrive{request: &api.RedriveRequest{Queue: q.name}}
	for _, opt := range opts {
		opt.applyToRedrive(r)
	}
	if r.request.Selector, err = selectorToAPI(r.selectors); err != nil {
		return r.progress, err
	}
	_, err = call(ctx, q.conn, idempotent, func(l *link, ctx context.Context, _ *api.RedriveRequest, _ ...grpc.CallOption) (struct{}, error) {
		return struct{}{}, r.attempt(ctx, l)
	}, r.request)
	return r.progress, err
}

// attempt follows one call to its end.
func (r *redrive) attempt(ctx context.Context, l *link) error {
	stream, err := l.Redrive(ctx, r.request)
	if err != nil {
		return err
	}
	for before := r.progress; ; {
		response, err := stream.Recv()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if !r.begun {
			r.begun, r.progress.Total = true, int(response.GetTotal())
		}
		r.request.Position, r.request.End = response.GetPosition(), response.GetEnd()
		r.progress.Examined = before.Examined + int(response.GetExamined())
		r.progress.Moved = before.Moved + int(response.GetMoved())
		r.progress.Skipped = before.Skipped + int(response.GetSkipped())
		if r.report != nil {
			r.report(r.progress)
		}
	}
}
