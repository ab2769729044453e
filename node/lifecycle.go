package node

import (
	"context"
	"errors"
	"time"

	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/node/folder"
)

// This file opens, watches and ends sessions.

const (
	livenessTick = 250 * time.Millisecond
	// silentTicks of silence end a session, from either side. Counting ticks rather than time
	// means that a process which was itself paused blames nobody else.
	silentTicks = 16
	// stuckTicks is how long a node with a leader waits for any answer before it sends its clients elsewhere.
	stuckTicks = 40
	// drainWait bounds each step of a clean stop.
	drainWait = time.Second
	// resumeWait lets a client sit out one node that does not answer, and fits the 10 s that Docker gives a stop.
	resumeWait = 6 * time.Second
)

var errDrained = errors.New("this node has been drained")

// runSessions keeps a session open, starting another whenever one ends.
func (n *Node) runSessions(ctx context.Context) error {
	for ctx.Err() == nil && !n.stopping.Load() {
		epoch, err := n.config.Folder.NextEpoch()
		if err != nil {
			return err
		}
		s := newSession(n, epoch)
		n.session.Store(s)
		if err := n.checkResources(); err != nil { // In the first batch, which ends the last session and its alarm.
			return err
		}
		n.workers.Go(func() { n.forward(s.ctx, &s.outbox) })
		if err = s.open(); err == nil {
			s.watch()
		}
		interrupted := s.ctx.Err() != nil
		if s.end(); err != nil && !interrupted && !n.stopping.Load() {
			return err
		}
	}
	return nil
}

// open returns once the node has applied its own first command, and so has caught up.
func (s *Session) open() error {
	n := s.node
	if _, err := s.Do(s.ctx, fsm.Caller{}, &fsm.Announce{ClientAddress: n.config.ClientAddress, RocketMQAddress: n.config.RocketMQAddress}); err != nil {
		return err
	}
	if err := s.initializeCluster(); err != nil {
		return err
	}
	if err := errors.Join(n.storage.checkLogIsKept(n.config.Folder), n.stopAbstaining()); err != nil {
		return err
	}
	if prepare := n.config.Prepare; prepare != nil {
		if err := prepare(s.ctx, s); err != nil {
			return err
		}
	}
	if s.drained.Store(n.standing(n.id) != fsm.Serving); s.drained.Load() {
		n.logger.Info("this node is drained, so it serves no clients")
	}
	s.opened.Store(true)
	return nil
}

func (s *Session) initializeCluster() error {
	cmd := &fsm.Initialize{User: s.node.config.AdminUser, Chosen: s.node.config.AdminUser != ""}
	password := s.node.config.AdminPassword
	if !cmd.Chosen {
		cmd.User, password = Guest, Guest
	}
	var needed, isNew bool
	if s.node.machine.view(func(state *fsm.State) {
		needed, isNew = state.NeedsInitialize(cmd.Chosen), state.NeedsInitialize(false)
	}); !needed {
		return nil
	}
	if version := s.node.foundersVersion(); isNew && version > s.node.version() {
		if _, err := s.Do(s.ctx, fsm.Caller{}, &fsm.Finalize{Version: version}); err != nil {
			return err
		}
	}
	var err error
	if cmd.Hash, err = s.node.HashPassword(s.ctx, password); err == nil {
		_, err = s.Do(s.ctx, fsm.Caller{}, cmd)
	}
	return err
}

// watch returns when the session has ended, or should because the node is cut off or has been drained.
func (s *Session) watch() {
	var leaderless, stuck int
	var lastAnswered uint64
	err := every(s.ctx, livenessTick, func() error {
		if s.node.standing(s.node.id) == fsm.Serving {
			if s.drained.Swap(false) {
				s.node.logger.Info("this node serves clients again")
			}
		} else if !s.drained.Load() {
			s.drain()
			return errDrained
		}
		if leaderless++; s.node.consensus.leader() != "" {
			leaderless = 0
		}
		answered, waiting := s.outbox.progress()
		if stuck++; !waiting || answered != lastAnswered {
			stuck, lastAnswered = 0, answered
		}
		if leaderless >= silentTicks || stuck >= stuckTicks {
			return errors.New("no majority is in reach")
		}
		return nil
	})
	if s.node.ctx.Err() == nil && !s.node.stopping.Load() && !errors.Is(err, errDrained) {
		if err == nil {
			err = errors.New("this node fell behind or was silent")
		}
		s.node.logger.Warn("closing clients' connections until this node has caught up", "cause", err)
	}
}

// interruptSession ends the session because a snapshot is about to skip over entries, and their effects with them.
func (n *Node) interruptSession() {
	if s := n.session.Load(); s != nil {
		s.end()
	}
}

// drain sends clients away, lets them take their temporary queues along, and then ends the session for the whole cluster.
func (s *Session) drain() {
	defer s.end() // Without a majority, calls would otherwise go on waiting for their answers.
	s.closeDoors()
	if !s.opened.Load() {
		return
	}
	if len(s.node.consensus.voters()) > 1 {
		s.seeOff()
	}
	ctx, cancel := context.WithTimeout(s.ctx, drainWait)
	defer cancel()
	if p := (&Pending{}); s.enqueue(fsm.Caller{}, &fsm.EndSession{Session: s.id}, p) {
		_, _ = p.Wait(ctx) // Failing that, the leader expires it.
	}
}

// seeOff waits while clients that have temporary queues find another node. Ending the session would delete those, with any
// replies in them. It waits only briefly without a leader, and not at all if no other node serves.
func (s *Session) seeOff() {
	sent := &Pending{}
	if !s.enqueue(fsm.Caller{}, &fsm.SendAway{}, sent) {
		return
	}
	ctx, done := context.WithTimeout(s.ctx, resumeWait)
	defer done()
	led := time.Now()
	_ = every(ctx, 5*time.Millisecond, func() error {
		if s.node.consensus.leader() != "" {
			led = time.Now()
		}
		s.node.machine.view(func(state *fsm.State) {
			if !state.AwaitsClients(s.id) || time.Since(led) > drainWait {
				done()
			}
		})
		return nil
	})
}

// expireSessions is the leader's duty to end the sessions of nodes that have gone silent.
func (n *Node) expireSessions(ctx context.Context) error {
	type silence struct {
		since time.Time
		ticks int
	}
	var counting *leadership
	var silences map[fsm.SessionID]silence
	return every(ctx, livenessTick, func() error {
		l := n.consensus.leading()
		own, err := n.ownSession()
		if l == nil || err != nil {
			return nil
		}
		before := silences
		if silences = map[fsm.SessionID]silence{}; l != counting {
			counting, before = l, nil // A new leader starts the count again.
		}
		var sessions []fsm.SessionInfo
		n.machine.view(func(state *fsm.State) { sessions = state.ListSessions() })
		for _, other := range sessions {
			if !other.Open || other.ID.Node == n.id {
				continue
			}
			quiet := silence{since: n.config.Link.Peer(other.ID.Node).LastHeard}
			if earlier := before[other.ID]; earlier.since.Equal(quiet.since) {
				quiet.ticks = earlier.ticks + 1
			}
			if silences[other.ID] = quiet; quiet.ticks >= silentTicks {
				n.logger.Warn("a node is silent, so its consumers' messages return to their queues", "node", folder.Name(other.ID.Node))
				_, _ = own.Do(l.ctx, fsm.Caller{}, &fsm.EndSession{Session: other.ID, Term: l.term}) // The next tick tries again.
			}
		}
		return nil
	})
}
