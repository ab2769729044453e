package node

import (
	"context"
	"time"

	"github.com/ferrymq/ferry/fsm"
)

// Survey is Query for the lists and totals that visit every queue, exchange or binding. It never holds up the log for long.
func (s *Session) Survey(ctx context.Context) (fsm.Survey, error) {
	return fsm.Survey{Lend: s.node.lender(ctx)}, s.Barrier(ctx)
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
