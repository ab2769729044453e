package node

import (
	"context"
	"time"

	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/message"
)

// Survey is Query for the lists and totals that visit every queue, exchange or binding. It never holds up the log for long.
func (s *Session) Survey(ctx context.Context) (fsm.Survey, error) {
	_, err := s.Do(ctx, fsm.Caller{}, &fsm.Barrier{})
	return fsm.Survey{Lend: s.node.lender(ctx)}, err
}

// Survey is of the state as this node has it now. It needs no majority.
func (n *Node) Survey(ctx context.Context) fsm.Survey {
	return fsm.Survey{Lend: n.lender(ctx), Now: n.machine.reckoning.at(time.Now())}
}

func (n *Node) lender(ctx context.Context) func(func(*fsm.State)) error {
	return func(look func(*fsm.State)) error {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		n.machine.view(look)
		return nil
	}
}

// Trace says where a message would go, and stores nothing.
func (s *Session) Trace(ctx context.Context, caller fsm.Caller, m *message.Message) (fsm.Route, error) {
	if _, err := s.Do(ctx, fsm.Caller{}, &fsm.Barrier{}); err != nil {
		return fsm.Route{}, err
	}
	machine := s.node.machine
	machine.mu.Lock()
	trail, err := machine.state.Trace(caller, m)
	machine.mu.Unlock()
	if err != nil {
		return fsm.Route{}, err
	}
	return trail.Route(), nil
}
