package grpc

import (
	"context"

	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/node"
)

// pipelineDepth bounds a stream's unanswered requests. The node's own budget bounds their bytes.
const pipelineDepth = 64

// A pipe lets a stream's requests be submitted ahead of their answers.
type pipe[T any] struct {
	submitted chan T
	err       error // Why submitting ended. It is set before submitted is closed.
}

// pipeline calls submit in a goroutine until it fails, or ctx ends.
func pipeline[T any](ctx context.Context, submit func() (T, error)) *pipe[T] {
	p := &pipe[T]{submitted: make(chan T, pipelineDepth)}
	go func() {
		defer close(p.submitted)
		for p.err == nil {
			var item T
			if item, p.err = submit(); p.err == nil {
				select {
				case p.submitted <- item:
				case <-ctx.Done():
					p.err = context.Cause(ctx)
				}
			}
		}
	}()
	return p
}

// next returns what was submitted next, or why nothing more will be.
func (p *pipe[T]) next(session *node.Session) (item T, err error) {
	var open bool
	select {
	case item, open = <-p.submitted:
	case <-session.Done():
		// A request may be submitted at this very moment, so this cannot promise that nothing was stored.
		return item, fsm.Refuse(fsm.OutcomeUnknown, "%v; what it has not answered may or may not be stored", fsm.ErrSessionEnded)
	}
	if !open {
		return item, p.err
	}
	return item, nil
}
