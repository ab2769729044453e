package node

import (
	"context"
	"fmt"
	"time"

	"github.com/ferrymq/ferry/fsm"
)

const (
	// noticeAfter keeps quiet about a wait that is only the time for earlier messages to be stored.
	noticeAfter = 20 * time.Millisecond
	// A held publisher is answered a tenth of its time before its deadline, up to this, so that the reason reaches it.
	maxDeadlineMargin = 250 * time.Millisecond
)

type noticeKey struct{}

// WithHoldNotice has notice called, with the reason, whenever a publish under ctx is held. Its error ends the wait.
func WithHoldNotice(ctx context.Context, notice func(reason string) error) context.Context {
	return context.WithValue(ctx, noticeKey{}, notice)
}

// noQuota in place of a virtual host waits for alarms alone.
const noQuota = ""

// awaitPass waits until some bytes of messages may be published.
func (s *Session) awaitPass(ctx context.Context, caller fsm.Caller, vhost string, bytes int64) (*pass, error) {
	holds := &s.node.machine.holds
	p := holds.ask(vhost, bytes)
	if p == nil || p.through == nil {
		return p, nil
	}
	if vhost != noQuota && s.node.checkAccess(caller) != nil { // The log refuses it, and it must not learn of the quota.
		holds.giveBack(p)
		return s.awaitPass(ctx, caller, noQuota, bytes)
	}
	if err := s.waitAtGate(ctx, caller, p.through); err != nil {
		holds.giveBack(p)
		return nil, err
	}
	return p, nil
}

func (s *Session) waitAtGate(ctx context.Context, caller fsm.Caller, through <-chan struct{}) error {
	var late <-chan time.Time
	if deadline, set := ctx.Deadline(); set {
		left := time.Until(deadline)
		late = time.After(left - min(left/10, maxDeadlineMargin))
	}
	for noticed := time.After(noticeAfter); ; {
		select {
		case <-through:
			return nil
		case <-noticed:
			s.handles.countHeld(caller.Connection, 1)
			defer s.handles.countHeld(caller.Connection, -1) // This comes only once.
			if err := s.noticeHold(ctx, caller); err != nil {
				return err
			}
		case <-late:
			if reason := s.node.Held(caller); reason != "" {
				return ErrHeld(reason)
			}
		case <-s.Done():
			return fsm.ErrSessionEnded
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

func (s *Session) noticeHold(ctx context.Context, caller fsm.Caller) error {
	if notice, wanted := ctx.Value(noticeKey{}).(func(string) error); wanted {
		if reason := s.node.Held(caller); reason != "" {
			return notice(reason)
		}
	}
	return nil
}

// ErrHeld is the refusal of a publish that can wait no longer.
func ErrHeld(reason string) error {
	return fsm.Refuse(fsm.Held, "nothing was stored, since publishers are held: %s", reason)
}

func (n *Node) checkAccess(caller fsm.Caller) (err error) {
	n.machine.view(func(state *fsm.State) { err = state.CheckAccess(caller) })
	return err
}

// Alarm returns why all publishers are held, or "". It names no queue, so anyone may see it.
func (n *Node) Alarm() string {
	alarm, _ := n.machine.holds.causes(noQuota)
	return alarm
}

// Held returns why a caller's publishes are held, or "". It names the largest of the queues that the caller may know of.
func (n *Node) Held(caller fsm.Caller) string {
	alarm, full := n.machine.holds.causes(caller.VHost)
	if alarm == "" && full.Quota == 0 {
		return ""
	}
	var seesAll bool
	n.machine.view(func(state *fsm.State) { seesAll = state.SeesAll(caller.User) })
	switch seesOwn := seesAll || n.checkAccess(caller) == nil; {
	case alarm != "" && seesAll:
		return alarm + nameQueues("; the largest queues are ", n.largestQueues().Overall, true)
	case !seesOwn:
		return alarm
	case alarm == "":
		alarm = fmt.Sprintf("virtual host %q is at its quota of %s; drain its queues, or raise that with `ferry vhost quota`",
			full.VHost, formatBytes(full.Quota))
	}
	return alarm + nameQueues("; the virtual host's largest queues are ", n.largestQueues().ByVHost[caller.VHost], false)
}
