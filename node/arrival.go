package node

import (
	"context"

	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/internal/room"
)

// An Arrival is leave to read a large request that carries messages. It is for one goroutine. A nil one stands for a small request.
type Arrival struct {
	*room.Lease
	holds *holds
	pass  *pass
}

// Expect waits until a request of some bytes may be read. Publishers are held here, before they take any memory,
// so that one virtual host's quota cannot keep that from the others. Evict must close the client's connection.
func (s *Session) Expect(ctx context.Context, caller fsm.Caller, bytes int, evict func()) (*Arrival, error) {
	p, err := s.awaitPass(ctx, caller, caller.VHost, int64(bytes))
	if err != nil {
		return nil, err
	}
	a := &Arrival{holds: &s.node.machine.holds, pass: p}
	if a.Lease, err = s.node.memory.Arriving.Take(ctx, bytes, evict); err != nil {
		a.Close()
		return nil, err
	}
	a.AwaitClient()
	return a, nil
}

// AwaitNoHold waits until the caller's publishes are not held.
func (s *Session) AwaitNoHold(ctx context.Context, caller fsm.Caller) error {
	p, err := s.awaitPass(ctx, caller, caller.VHost, 0)
	s.node.machine.holds.giveBack(p)
	return err
}

// SubmitArrival is Submit for the command that an arrival has brought, which no quota holds again.
func (s *Session) SubmitArrival(ctx context.Context, caller fsm.Caller, cmd fsm.Command, a *Arrival) (*Pending, error) {
	if a == nil {
		return s.Submit(ctx, caller, cmd)
	}
	defer a.Close()
	a.AwaitNode()
	p := &Pending{pass: a.pass}
	a.pass = nil
	return s.submitAs(ctx, caller, cmd, p, true)
}

// Close gives up an arrival. It may be called more than once, and after SubmitArrival.
func (a *Arrival) Close() {
	if a != nil {
		a.Release()
		a.holds.giveBack(a.pass)
		a.pass = nil
	}
}
