package peer

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"maps"
	"os"
	"sync"
	"time"

	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/internal/outside"
	"github.com/ferrymq/ferry/internal/wake"
	"github.com/ferrymq/ferry/node"
)

const (
	// briefCall bounds a dial, and a call that does little.
	briefCall = time.Second
	// bulkCall bounds a call that carries entries or bodies and waits for the peer's disk.
	bulkCall     = 20 * time.Second
	maxIdleConns = 4
	// clockRefresh is when a reading of a peer's clock gives way to a less exact, newer one.
	clockRefresh = time.Second
)

// A remote is another node, as this one calls it. Each call has a connection to itself,
// so that a heartbeat never waits behind an append.
type remote struct {
	link *Link
	id   fsm.NodeID
	// announce wakes the goroutine that sends commit notices.
	announce wake.Signal

	mu        sync.Mutex
	idle      []*conn
	patient   patientCalls
	lastHeard time.Time
	clock     node.ClockReading
	match     match
}

func (l *Link) remote(id fsm.NodeID) *remote {
	if r := (*l.remotes.Load())[id]; r != nil {
		return r
	}
	l.remotesMu.Lock()
	defer l.remotesMu.Unlock()
	remotes := maps.Clone(*l.remotes.Load())
	if remotes[id] == nil {
		remotes[id] = &remote{link: l, id: id, announce: wake.New(), patient: patientCalls{}}
		l.workers.Go(remotes[id].announceCommits)
		l.remotes.Store(&remotes)
	}
	return remotes[id]
}

// dial opens a connection that lasts until it is closed or ctx ends.
func (r *remote) dial(ctx context.Context, timeout time.Duration) (*conn, error) {
	config := r.link.config
	address := config.Directory.LinkAddress(r.id)
	if address == "" || config.Keys == nil {
		return nil, fmt.Errorf("node %s has no known address", r.id)
	}
	dialing, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	raw, err := outside.Dial(dialing, address)
	if err != nil {
		return nil, err
	}
	c, err := secure(dialing, raw, tls.Client, config.Keys)
	if err != nil {
		return nil, errors.Join(err, raw.Close())
	}
	c.closeWith(ctx)
	greeting := hello{protocolVersion, config.Directory.ClusterID(), config.ID, r.id}
	if err := r.exchange(c, request{kind: kindHello, head: greeting.code, timeout: timeout}, nil); err != nil {
		c.close()
		return nil, err
	}
	return c, nil
}

type request struct {
	kind    kind
	head    head
	tail    [][]byte
	timeout time.Duration
}

// A refusal is a peer's own error. The connection is still good.
type refusal string

func (r refusal) Error() string { return string(r) }

// call sends a request and, unless it is one-way, reads the reply into response. Every request is safe to repeat.
func (r *remote) call(req request, response head) error {
	err := r.attempt(req, response)
	if req.timeout >= briefCall && isTimeout(err) {
		r.noteSilence()
	}
	return err
}

func (r *remote) attempt(req request, response head) error {
	exchange := r.exchange
	if req.timeout > briefCall {
		exchange = r.exchangePatiently
	}
	for {
		c := r.takeIdle()
		reused := c != nil
		if !reused {
			var err error
			if c, err = r.dial(r.link.ctx, min(req.timeout, briefCall)); err != nil {
				r.link.config.Directory.Missed(r.id)
				return err
			}
		}
		err := exchange(c, req, response)
		if _, refused := errors.AsType[refusal](err); err == nil || refused {
			r.putIdle(c)
			return err
		}
		// An idle connection may have died with the peer's last run.
		if c.close(); !reused || isTimeout(err) {
			return err
		}
	}
}

func isTimeout(err error) bool {
	return errors.Is(err, os.ErrDeadlineExceeded) || errors.Is(err, context.DeadlineExceeded)
}

func (r *remote) exchange(c *conn, req request, response head) error {
	c.expireIn(req.timeout)
	asked := time.Now()
	if err := c.send(req.kind, req.head, req.tail...); err != nil || req.kind == kindCommit {
		return err
	}
	f, err := c.read()
	if err != nil {
		return err
	}
	var answer reply
	if err := f.decode(answer.with(response)); err != nil {
		return err
	}
	if answer.failure != "" {
		return refusal(answer.failure)
	}
	r.heard(node.ClockReading{Wall: time.Unix(0, answer.clock), Asked: asked, Answered: time.Now()})
	return nil
}

// heard keeps the most exact of the recent readings of the peer's clock.
func (r *remote) heard(reading node.ClockReading) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.lastHeard = reading.Answered
	r.patient.hurry()
	if reading.Answered.Sub(r.clock.Answered) > clockRefresh || reading.Answered.Sub(reading.Asked) < r.clock.Answered.Sub(r.clock.Asked) {
		r.clock = reading
	}
}

func (r *remote) takeIdle() (c *conn) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if last := len(r.idle) - 1; last >= 0 {
		c, r.idle = r.idle[last], r.idle[:last]
	}
	return c
}

func (r *remote) putIdle(c *conn) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.idle) < maxIdleConns {
		r.idle = append(r.idle, c)
	} else {
		c.close()
	}
}
