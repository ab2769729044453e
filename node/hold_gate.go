package node

import (
	"container/list"
	"sync"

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
