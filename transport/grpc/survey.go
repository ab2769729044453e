package grpc

import (
	"context"

	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/node"
)

// survey is query for a question that visits every queue, exchange or binding.
func survey[Q, T any](ctx context.Context, n *node.Node, ask func(fsm.Survey, fsm.Caller, Q) (T, error), question Q) (none T, _ error) {
	c, err := begin(ctx, n)
	if err != nil {
		return none, err
	}
	sv, err := c.session.Survey(ctx)
	if err != nil {
		return none, err
	}
	return ask(sv, c.caller, question)
}
