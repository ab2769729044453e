package grpc

import (
	"context"

	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/node"
)

// A call is a logged-in caller on the node's current session.
type call struct {
	node    *node.Node
	session *node.Session
	caller  fsm.Caller
}

func begin(ctx context.Context, n *node.Node) (call, error) {
	session, err := n.Session()
	return call{n, session, callerOf(ctx)}, err
}

// do runs one command for the caller.
func do(ctx context.Context, n *node.Node, cmd fsm.Command) (fsm.Result, error) {
	c, err := begin(ctx, n)
	if err != nil {
		return fsm.Result{}, err
	}
	return c.session.Do(ctx, c.caller, cmd)
}

// query asks the current state a question for the caller.
func query[T any](ctx context.Context, n *node.Node, ask func(*fsm.State, fsm.Caller) (T, error)) (T, error) {
	c, err := begin(ctx, n)
	if err != nil {
		var none T
		return none, err
	}
	return node.Query(ctx, c.session, func(state *fsm.State) (T, error) { return ask(state, c.caller) })
}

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

// beginStream is begin, and gives a stream that named no connection one of its own, until release.
// With a connection, a stream ends with its user, even if the name is used again.
func beginStream(ctx context.Context, n *node.Node) (c call, release func(), err error) {
	if c, err = begin(ctx, n); err != nil {
		return c, nil, err
	}
	if c.caller.Connection != 0 {
		return c, func() {}, c.session.CheckConnection(c.caller)
	}
	conn, err := c.session.Connect(c.caller, &fsm.Connect{}, describe(ctx, nil))
	c.caller.Connection = conn.ID
	return c, conn.Close, err
}
