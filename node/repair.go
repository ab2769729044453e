package node

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/message"
	"github.com/ferrymq/ferry/node/logstore"
)

const (
	// A repair that lacks a copy is tried again after a pause that doubles between these.
	firstRepairPause = 250 * time.Millisecond
	maxRepairPause   = 15 * time.Second
	// repairPatience is the pause at which the operator is told.
	repairPatience = 2 * time.Second
	noCopyRemedy   = "start any node that is down; if all answer, the log names the queues whose messages are lost"
)

// Damage is what a node knows of the harm to its files.
type Damage struct {
	Repaired   uint64   // How many times it has made damage good, since it started.
	Unrepaired []string // What is wrong with each file that waits.
}

// repairs has what Damage reports.
type repairs struct {
	mu sync.Mutex
	Damage

	lost atomic.Pointer[map[message.Ref]bool]
}

func (r *repairs) update(unrepaired ...string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.Unrepaired = unrepaired
}

func (r *repairs) count() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.Repaired++
}

// Damage reports on the node's files.
func (n *Node) Damage() Damage {
	n.repairs.mu.Lock()
	defer n.repairs.mu.Unlock()
	return n.repairs.Damage
}

// repairDamage makes good the files that reads and scrubs have found damaged. The node serves meanwhile.
func (n *Node) repairDamage(ctx context.Context) error {
	for pause := firstRepairPause; ; {
		err := n.repair(ctx)
		var again <-chan time.Time
		if waiting := n.reportDamage(); len(waiting) == 0 {
			pause = firstRepairPause
		} else {
			if pause == repairPatience && err != nil {
				n.logger.Error("cannot repair a damaged file, and will keep trying", "file", waiting[0].Err, "cause", err, "remedy", noCopyRemedy)
			}
			again, pause = time.After(pause), min(2*pause, maxRepairPause)
		}
		select {
		case <-ctx.Done():
			return nil
		case <-again:
		case <-n.storage.log.DamageFound():
		}
	}
}

// reportDamage returns the damaged files, and logs those that are news.
func (n *Node) reportDamage() []logstore.Damage {
	found, before := n.storage.log.Damage(), n.Damage().Unrepaired
	var causes []string
	for _, d := range found {
		if causes = append(causes, d.Err.Error()); !slices.Contains(before, d.Err.Error()) {
			n.logger.Warn("repairing a damaged file", "cause", d.Err)
		}
	}
	n.repairs.update(causes...)
	return found
}

// repair keeps only what a new snapshot needs of each file. An older one might ask peers for messages that they have collected.
func (n *Node) repair(ctx context.Context) error {
	log := n.storage.log
	if err := log.SealDamagedTail(); err != nil {
		return err
	}
	found := n.reportDamage()
	if len(found) == 0 || log.IsStaging() { // An install replaces every file.
		n.repairs.lost.Store(nil)
		return nil
	}
	if n.machine.applied.Load() <= found[len(found)-1].Last {
		if err := n.catchUp(ctx); err != nil {
			return err
		}
	}
	taken, err := n.snapshotNow()
	if err != nil {
		return err
	}
	var failures error
	var live [][]message.Ref
	lost := map[message.Ref]bool{}
	defer n.reportLost(lost, taken.snapshot)
	fetch := n.fetcher(ctx, lost)
	for i, d := range found {
		if i%filesPerVisit == 0 {
			live = liveIn(found[i:min(i+filesPerVisit, len(found))], taken.snapshot)
		}
		fetched, err := log.Repair(d, taken.position, live[i%filesPerVisit], fetch)
		if err != nil {
			failures = errors.Join(failures, err)
			continue
		}
		n.logger.Info("repaired a damaged file", "cause", d.Err, "messages_from_peers", fetched)
		n.repairs.count()
	}
	return failures
}

// filesPerVisit trades visits of every live message against the memory for those files' references.
const filesPerVisit = 4

func liveIn(files []logstore.Damage, snapshot *fsm.Snapshot) [][]message.Ref {
	live := make([][]message.Ref, len(files))
	snapshot.VisitRefs(func(ref message.Ref) {
		for i := range files {
			if files[i].First <= ref.Index && ref.Index <= files[i].Last {
				live[i] = append(live[i], ref)
			}
		}
	})
	return live
}

// catchUp returns once the node has applied an entry that is newer than the call.
func (n *Node) catchUp(ctx context.Context) error {
	s, err := n.ownSession()
	if err == nil {
		err = s.Barrier(ctx)
	}
	return err
}

// fetcher asks each member in turn for what is still lacking, and gives up on one that does not answer. It notes what is lost.
func (n *Node) fetcher(ctx context.Context, lost map[message.Ref]bool) logstore.Fetch {
	silent := map[fsm.NodeID]bool{}
	return func(refs []message.Ref) [][]byte {
		found := make([][]byte, len(refs))
		for _, member := range n.consensus.members() {
			id := fsm.NodeID(member.ID)
			var lacking []int
			for i := range found {
				if found[i] == nil {
					lacking = append(lacking, i)
				}
			}
			if id == n.id || silent[id] || len(lacking) == 0 {
				continue
			}
			copies, err := n.config.Link.Fetch(ctx, id, refsOf(lacking, func(i int) message.Ref { return refs[i] }))
			silent[id] = err != nil
			for i, body := range copies {
				if len(body) > 0 {
					found[lacking[i]] = body
				}
			}
		}
		if !slices.ContainsFunc(n.consensus.voters(), func(id fsm.NodeID) bool { return silent[id] }) {
			for i, ref := range refs {
				if found[i] == nil {
					lost[ref] = true
				}
			}
		}
		return found
	}
}

// Salvage returns this node's sound copies of messages, for a peer's repair, with nil for the others.
func (n *Node) Salvage(refs []message.Ref) [][]byte {
	// An entry that has not been applied may not be the one that was committed.
	applied := n.machine.applied.Load()
	known := slices.IndexFunc(refs, func(ref message.Ref) bool { return ref.Index > applied })
	if known < 0 {
		known = len(refs)
	}
	return append(n.storage.log.Salvage(refs[:known]), make([][]byte, len(refs)-known)...)
}
