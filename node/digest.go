package node

import (
	"context"
	"encoding/hex"
	"sync"
	"time"

	"github.com/ferrymq/ferry/fsm"
)

// digestWait is how long a comparison waits for a member that is down or behind.
const digestWait = 5 * time.Second

// A Replica is a member with the digest of its state, which is empty if it gave none in time.
type Replica struct {
	Member
	Digest string
}

// comparisons are the calls that wait for digests, with the index that each asked about.
type comparisons struct {
	mu      sync.Mutex
	waiting map[chan fsm.NodeDigest]uint64
}

// CompareReplicas returns the digest of every member's state at one index of the log.
func (s *Session) CompareReplicas(ctx context.Context, caller fsm.Caller) (index uint64, replicas []Replica, err error) {
	members := s.node.Cluster().Nodes
	told, c := make(chan fsm.NodeDigest, 2*len(members)), &s.comparisons
	c.mu.Lock()
	if c.waiting == nil {
		c.waiting = map[chan fsm.NodeDigest]uint64{}
	}
	c.waiting[told] = 0
	c.mu.Unlock()
	defer func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		delete(c.waiting, told)
	}()
	p, err := s.submit(ctx, caller, &fsm.AskDigests{}, func(asked fsm.Result) {
		c.mu.Lock()
		defer c.mu.Unlock()
		if _, waits := c.waiting[told]; waits {
			c.waiting[told] = asked.Count
		}
	})
	if err != nil {
		return 0, nil, err
	}
	asked, err := p.Wait(ctx)
	if err != nil {
		return 0, nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, digestWait)
	defer cancel()
	digests := map[fsm.NodeID]string{}
	for _, m := range members {
		for digests[m.ID] == "" && (len(told) > 0 || ctx.Err() == nil) {
			select {
			case d := <-told:
				digests[d.Node] = hex.EncodeToString([]byte(d.Digest))
			case <-ctx.Done():
			}
		}
		replicas = append(replicas, Replica{m, digests[m.ID]})
	}
	return asked.Count, replicas, nil
}

// actOnDigests runs in the apply loop. A node that is replaying its log has no open session, and so hashes nothing.
func (s *Session) actOnDigests(effects *fsm.Effects) {
	if index := effects.DigestAsked; index != 0 && s.opened.Load() {
		m := s.node.machine
		m.mu.Lock()
		snapshot := m.state.Snapshot()
		m.mu.Unlock()
		go func() { _, _ = s.Submit(s.ctx, fsm.Caller{}, &fsm.TellDigest{Index: index, Digest: snapshot.Digest()}) }()
	}
	for _, d := range effects.Digests {
		s.comparisons.pass(d)
	}
}

func (c *comparisons) pass(d fsm.NodeDigest) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for told, index := range c.waiting {
		if index == d.Index && len(told) < cap(told) {
			told <- d
		}
	}
}
