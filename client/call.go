package client

import (
	"context"
	"errors"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	"github.com/ferrymq/ferry/api"
)

// An effect says what a call changes, and so whether it may be repeated when its answer is lost.
type effect int

const (
	readOnly effect = iota
	idempotent
	unrepeatable
)

// An rpc is a unary method of a link, such as (*link).Commit.
type rpc[Request proto.Message, Response any] func(*link, context.Context, Request, ...grpc.CallOption) (Response, error)

// call makes a unary call, through as many links as it takes.
func call[Request proto.Message, Response any](
	ctx context.Context, c *Conn, effect effect, method rpc[Request, Response], request Request,
) (Response, error) {
	var none Response
	if err := checkRequest(request); err != nil {
		return none, err
	}
	inDoubt := false
	for {
		l, err := c.await(ctx)
		if err != nil && inDoubt {
			return none, outcomeUnknown(err)
		} else if err != nil {
			return none, err
		}
		callCtx, cancel := l.callContext(ctx, c.currentLogin())
		response, err := method(l, callCtx, request)
		cancel()
		if err == nil {
			return response, nil
		}
		err = errorFromRPC(err)
		unanswered := errors.Is(err, ErrOutcomeUnknown)
		inDoubt = inDoubt || unanswered && effect != readOnly
		switch {
		case unanswered && hasEnded(ctx):
			// The node is not at fault, and await reports the context's error.
		case !l.lostTo(err):
			return none, err
		case inDoubt && effect == unrepeatable:
			return none, outcomeUnknown(failf(ErrUnavailable, "lost %s during the call: %v", l.address, context.Cause(l.ctx)))
		}
	}
}

// hasEnded allows for a node that acts on a deadline just before the context's own timer does.
func hasEnded(ctx context.Context) bool {
	if deadline, ok := ctx.Deadline(); ok && !time.Now().Before(deadline) {
		<-ctx.Done()
	}
	return ctx.Err() != nil
}

// checkRequest refuses what gRPC could not carry, whose errors would look like a failing node's.
func checkRequest(request proto.Message) error {
	encoded, err := proto.Marshal(request)
	if err != nil {
		return failf(ErrInvalid, "names and other text must be valid UTF-8: %v", err)
	}
	if len(encoded) > api.MaxRequestBytes {
		return failf(ErrTooLarge, "the request has %d bytes, and the limit is %d; shorten it", len(encoded), api.MaxRequestBytes)
	}
	return nil
}

// allPages gathers a list that comes in pages, each of which starts after the last id of the one before.
func allPages[Item interface{ GetId() string }](page func(after string) ([]Item, error)) ([]Item, error) {
	var all []Item
	for after := ""; ; after = all[len(all)-1].GetId() {
		items, err := page(after)
		if err != nil {
			return nil, err
		}
		if len(items) == 0 {
			return all, nil
		}
		all = append(all, items...)
	}
}
