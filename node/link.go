package node

import (
	"context"
	"time"

	"github.com/hashicorp/raft"

	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/message"
)

// A Link connects a node to its peers. A node's Raft address is its id.
type Link interface {
	raft.Transport
	raft.WithPreVote

	// Forward opens a way to pass batches to a leader's Propose, in order. It closes when ctx ends.
	Forward(ctx context.Context, leader fsm.NodeID) (send func(batches [][]byte) error, err error)
	// AnnounceCommit tells the followers of a leader what is committed, without waiting for the next append.
	// It does not block.
	AnnounceCommit()
	// Campaign makes this node stand for election now, without waiting for a timeout.
	Campaign()
	// Fetch returns a peer's copies of messages. One that it lacks is empty.
	Fetch(ctx context.Context, from fsm.NodeID, refs []message.Ref) ([][]byte, error)
	// FetchEntry reads an entry that a peer knows to be committed.
	FetchEntry(from fsm.NodeID, index uint64, entry *raft.Log) error
	// CommitThrough succeeds if the peer leads, and has committed a new entry.
	CommitThrough(ctx context.Context, leader fsm.NodeID) error
	// Peer returns what the link has learnt about a node from its replies.
	Peer(id fsm.NodeID) PeerState
	// Report asks a node for its report.
	Report(id fsm.NodeID, timeout time.Duration) (Report, error)
	// Census asks a node about its clients.
	Census(id fsm.NodeID, request CensusRequest, timeout time.Duration) (Census, error)
	// Staged returns how much this node has of a snapshot that is being sent to it.
	Staged() Progress
}

// PeerState is what a node's replies have shown.
type PeerState struct {
	LastHeard time.Time
	Matched   uint64 // Its log agrees with this node's up to here, in this node's current term as leader.
	Clock     ClockReading
}

// A ClockReading is a peer's wall clock, read at some moment between Asked and Answered on the local monotonic clock.
type ClockReading struct {
	Wall            time.Time
	Asked, Answered time.Time
}

// liveWithin spans several of Raft's heartbeats, even after its back-off.
const liveWithin = 2 * time.Second

// isLive reports whether a leader has heard from the peer lately.
func (p PeerState) isLive() bool { return time.Since(p.LastHeard) < liveWithin }
