package node

import (
	"container/list"
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/ferrymq/ferry/fsm"
)

// holds makes publishers wait while the cluster has an alarm, or their virtual host is at its quota.
type holds struct {
	mu     sync.Mutex
	alarm  fsm.Alarm
	gates  map[string]*gate // Of the virtual hosts that have quotas.
	common gate             // For all other publishers.
}

var noAlarm fsm.Alarm

// A gate lets publishers through in turn. It counts what this node has let through and not yet seen stored,
// or a small quota would be overrun by all that fits in flight.
type gate struct {
	fsm.Usage
	unconfirmed int64
	waiting     list.List // Of *pass.
}

// A pass is one publisher's way through a gate.
type pass struct {
	gate    *gate
	bytes   int64
	place   *list.Element // Nil once it is through.
	through chan struct{}
}

// follow takes what an entry has changed. Only the apply loop calls it.
func (h *holds) follow(alarm fsm.Alarm, changed []fsm.Usage) {
	if alarm == h.alarm && len(changed) == 0 {
		return
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	lifted := alarm == noAlarm && h.alarm != noAlarm
	h.alarm = alarm
	for _, usage := range changed {
		g := h.gates[usage.VHost]
		if g == nil {
			g = &gate{}
			h.gates[usage.VHost] = g
		}
		g.Usage = usage
		if h.open(g); usage.Quota == 0 {
			delete(h.gates, usage.VHost)
			for g.waiting.Len() > 0 { // They meet any alarm again before the log.
				g.letFirst()
			}
		}
	}
	if lifted {
		h.open(&h.common)
		for _, g := range h.gates {
			h.open(g)
		}
	}
}

// restart is follow for a state that comes from a snapshot.
func (h *holds) restart(state *fsm.State) {
	var changed []fsm.Usage
	for name := range h.gates {
		changed = append(changed, fsm.Usage{VHost: name})
	}
	h.follow(state.Alarm(), append(changed, state.Quotas()...))
}

func (g *gate) isFull() bool { return g.Quota != 0 && g.Stored+g.unconfirmed >= g.Quota }

func (h *holds) open(g *gate) {
	for h.alarm == noAlarm && g.waiting.Len() > 0 && !g.isFull() {
		g.letFirst()
	}
}

func (g *gate) letFirst() {
	p := g.waiting.Remove(g.waiting.Front()).(*pass)
	p.place = nil
	g.unconfirmed += p.bytes
	close(p.through)
}

// ask returns a pass that the caller must give back. If it has a channel, the caller must first wait for that.
func (h *holds) ask(vhost string, bytes int64) *pass {
	h.mu.Lock()
	defer h.mu.Unlock()
	g := h.gates[vhost]
	if g == nil && h.alarm == noAlarm {
		return nil
	} else if g == nil {
		g = &h.common
	}
	p := &pass{gate: g, bytes: bytes}
	if h.alarm == noAlarm && g.waiting.Len() == 0 && !g.isFull() {
		g.unconfirmed += bytes
	} else {
		p.place, p.through = g.waiting.PushBack(p), make(chan struct{})
	}
	return p
}

// giveBack follows a publish's answer, or the end of its wait.
func (h *holds) giveBack(p *pass) {
	if p == nil {
		return
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if p.place != nil {
		p.gate.waiting.Remove(p.place)
	} else {
		p.gate.unconfirmed -= p.bytes
	}
	h.open(p.gate)
}

// causes returns any alarm in words, and the virtual host's usage if its quota holds publishers.
func (h *holds) causes(vhost string) (alarm string, full fsm.Usage) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if g := h.gates[vhost]; g != nil && (g.Stored >= g.Quota || h.alarm == noAlarm && g.waiting.Len() > 0) {
		full = g.Usage
	}
	if h.alarm != noAlarm {
		alarm = showAlarm(h.alarm).String()
	}
	return alarm, full
}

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
