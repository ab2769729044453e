// Package nemesis injects faults into a cluster, in rounds that follow from a seed.
package nemesis

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/ferrymq/ferry/jepsen/agent"
	"github.com/ferrymq/ferry/jepsen/cluster"
)

// A Family is faults of one kind. A round has at most one from each.
type Family string

// The families.
const (
	Process Family = "process"
	Network Family = "network"
	Clients Family = "clients"
	Disk    Family = "disk"
	Clock   Family = "clock"
	Replica Family = "replica" // These take a copy of the data away, which two at once could make the last.
)

// Families lists them.
var Families = []Family{Process, Network, Clients, Disk, Clock, Replica}

// A Fault is one thing that goes wrong, and is then healed.
type Fault struct {
	Name   string
	Family Family
	About  string
	strike func(*turn) error
}

// All lists the faults.
var All = []Fault{
	{"kill-leader", Process, "SIGKILL of the leader", kill(leader)},
	{"kill-follower", Process, "SIGKILL of a follower", kill(follower)},
	{"kill-majority", Process, "SIGKILL of a majority", kill(majority)},
	{"kill-all", Process, "SIGKILL of every node", kill(everyone)},
	{"pause-leader", Process, "SIGSTOP of the leader", pause(leader)},
	{"pause-some", Process, "SIGSTOP of any number of nodes", pause(some)},
	{"rolling-restart", Process, "SIGTERM and restart of each node in turn", rollingRestart},
	{"broken-handover", Process, "SIGTERM of the leader while the followers are paused or killed", brokenHandover},

	{"isolate-leader", Network, "The leader is cut off", isolate(leader)},
	{"isolate-follower", Network, "A follower is cut off", isolate(follower)},
	{"halves", Network, "A majority and a minority", isolate(majority)},
	{"one-way", Network, "A node's traffic is lost in one direction", oneWay},
	{"bridge", Network, "Two halves, and one node that reaches both", bridge},
	{"flapping", Network, "Links come and go several times a second", flapping},
	{"slow-links", Network, "Up to 300 ms each way", slowLinks},

	{"reset-clients", Clients, "Clients' connections are closed", resetClients},
	{"mute-clients", Clients, "Clients' traffic is lost in one direction or both", muteClients},

	{"power-one", Disk, "One node loses power", losePower(anyone)},
	{"power-all", Disk, "Every node loses power at once", losePower(everyone)},
	{"crash-in-snapshot", Disk, "A kill or power loss while a snapshot is written", crashAt(inSnapshot)},
	{"crash-in-compaction", Disk, "The same while segments are rewritten or retired", crashAt(inCompaction)},
	{"full-disk", Disk, "No file can be made or grow", fullDisk},
	{"failing-sync", Disk, "Syncs fail, and their writes are gone", failingSync},
	{"hanging-sync", Disk, "Syncs hang, often the leader's", hangingSync},

	{"clock-jump", Clock, "A minority's clocks jump, by up to a year either way", clockJump},
	{"clock-drift", Clock, "A minority's clocks stand still, or run at up to 100 times the speed", clockDrift},

	{"flip-bits", Replica, "Bits flip in a file", damage(flipBits)},
	{"truncate-file", Replica, "A file is cut short", damage(truncate)},
	{"delete-file", Replica, "A file goes missing", damage(deleteFile)},
	{"wipe", Replica, "A node comes back with an empty data folder", wipe},
	{"crash-in-install", Replica, "A kill or power loss while a node installs a snapshot", crashInInstall},
	{"replace-node", Replica, "A node is added, and another removed", replaceNode},
}

// A Strike is what one fault did.
type Strike struct {
	Fault
	Detail       string
	Began, Ended time.Duration // Since the run began.
	// Missed says that it did not bite: it found no process to end, no traffic to block, no call to fail, or no sector to lose.
	// It then counts as no fault.
	Missed      bool
	LostSectors int
}

var errMissed = errors.New("the fault missed")

// A Nemesis deals faults from a shuffled deck, so that each comes as often as the rest of its family.
type Nemesis struct {
	Cluster  *cluster.Cluster
	Faults   []Fault
	Overlap  int // The most faults in a round.
	Seed     uint64
	Began    time.Time
	Patience time.Duration // For a node to stop or to become ready.
	// Insist has a crash wait as long as Patience for its moment, and has other faults last a little longer, rather than miss.
	Insist bool

	deck        []Fault
	rounds      uint64
	dealt       agent.Fault
	clocksRight time.Time // Since when.
}

// stagger is how far apart the faults of a round may begin.
const stagger = 700 * time.Millisecond

// Round injects the given faults together, or else the next from the deck, and returns when all are healed.
func (n *Nemesis) Round(ctx context.Context, faults ...Fault) ([]Strike, error) {
	n.rounds++
	random := rand.New(rand.NewPCG(n.Seed, n.rounds))
	if len(faults) == 0 {
		faults = n.deal(random)
	}
	strikes, failures := make([]Strike, len(faults)), make([]error, len(faults))
	long := random.IntN(oneLongRoundIn) == 0
	var striking sync.WaitGroup
	for i, f := range faults {
		n.dealt++
		t := &turn{Nemesis: n, ctx: ctx, fault: n.dealt, random: rand.New(rand.NewPCG(random.Uint64(), 0)), long: long}
		striking.Go(func() {
			t.sleep(t.between(0, stagger))
			t.began = time.Now()
			err := f.strike(t)
			strikes[i] = Strike{f, t.detail, t.began.Sub(n.Began), time.Since(n.Began), err != nil, t.lostSectors()}
			if err != nil && !errors.Is(err, errMissed) {
				failures[i] = fmt.Errorf("%s of %s, at %.3f s: %w", f.Name, t.detail, strikes[i].Began.Seconds(), err)
			}
		})
	}
	striking.Wait()
	return strikes, errors.Join(failures...)
}

// deal takes from the deck the first faults of different families. If it needs more, it shuffles in the families that have run out.
func (n *Nemesis) deal(random *rand.Rand) (hand []Fault) {
	for shuffled := false; len(hand) < n.Overlap; {
		i := slices.IndexFunc(n.deck, func(f Fault) bool {
			return !slices.ContainsFunc(hand, func(held Fault) bool { return held.Family == f.Family })
		})
		if i >= 0 {
			hand, n.deck = append(hand, n.deck[i]), slices.Delete(n.deck, i, i+1)
			continue
		} else if shuffled {
			break
		}
		spent := slices.DeleteFunc(slices.Clone(n.Faults), func(f Fault) bool {
			return slices.ContainsFunc(n.deck, func(left Fault) bool { return left.Family == f.Family })
		})
		random.Shuffle(len(spent), func(i, j int) { spent[i], spent[j] = spent[j], spent[i] })
		n.deck, shuffled = append(n.deck, spent...), true
	}
	return hand
}
