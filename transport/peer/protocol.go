package peer

import (
	"github.com/hashicorp/raft"

	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/node/logstore"
	"github.com/ferrymq/ferry/wire"
)

// protocolVersion rises when a node could no longer make sense of an older one's frames.
const protocolVersion uint8 = 1

type kind uint8

// A request gets one reply, unless it is one-way.
const (
	kindReply kind = iota
	kindHello
	kindAppend
	kindCommit  // One-way.
	kindForward // One-way.
	kindVote
	kindPreVote
	kindTimeoutNow
	kindPoll
	kindBeginInstall
	kindStage
	kindInstall
	kindReport
	kindFetch
	kindBarrier
	kindEntry
	kindCensus
	kindStatePart
)

// hello opens every connection. Without it, a wiped node at its old address would be taken for its former self.
type hello struct {
	version  uint8
	cluster  string
	from, to fsm.NodeID
}

func (h *hello) code(c *wire.Coder) {
	wire.Uint(c, &h.version)
	wire.String(c, &h.cluster)
	wire.String(c, &h.from)
	wire.String(c, &h.to)
}

// reply begins every reply's head.
type reply struct {
	clock   int64 // The wall clock, in nanoseconds since 1970.
	failure string
}

func (r *reply) with(rest head) head {
	return func(c *wire.Coder) {
		wire.Int(c, &r.clock)
		if wire.String(c, &r.failure); rest != nil && r.failure == "" {
			rest(c)
		}
	}
}

func codeHeader(c *wire.Coder, h *raft.RPCHeader) {
	wire.Int(c, &h.ProtocolVersion)
	wire.Bytes(c, &h.ID)
	wire.Bytes(c, &h.Addr)
}

func codePosition(c *wire.Coder, p *logstore.Position) {
	wire.Uint(c, &p.Index)
	wire.Uint(c, &p.Term)
}

// appendRequest leaves the entries' data to the frame's tail, from which reading takes it.
func appendRequest(r *raft.AppendEntriesRequest, tail []byte) head {
	return func(c *wire.Coder) {
		codeHeader(c, &r.RPCHeader)
		wire.Uint(c, &r.Term)
		wire.Uint(c, &r.PrevLogEntry)
		wire.Uint(c, &r.PrevLogTerm)
		wire.Uint(c, &r.LeaderCommitIndex)
		wire.List(c, &r.Entries, func(c *wire.Coder, entry **raft.Log) {
			if c.Reading() {
				*entry = &raft.Log{}
			}
			e := *entry
			size := uint64(len(e.Data))
			wire.Uint(c, &e.Index)
			wire.Uint(c, &e.Term)
			wire.Uint(c, &e.Type)
			switch wire.Uint(c, &size); {
			case !c.Reading():
			case size > uint64(len(tail)):
				c.Fail()
			default:
				e.Data, tail = tail[:size:size], tail[size:]
			}
		})
	}
}

func appendResponse(r *raft.AppendEntriesResponse) head {
	return func(c *wire.Coder) {
		wire.Uint(c, &r.Term)
		wire.Uint(c, &r.LastLog)
		wire.Bool(c, &r.Success)
		wire.Bool(c, &r.NoRetryBackoff)
	}
}

func voteRequest(r *raft.RequestVoteRequest) head {
	return func(c *wire.Coder) {
		codeHeader(c, &r.RPCHeader)
		wire.Uint(c, &r.Term)
		wire.Uint(c, &r.LastLogIndex)
		wire.Uint(c, &r.LastLogTerm)
		wire.Bool(c, &r.LeadershipTransfer)
	}
}

func preVoteRequest(r *raft.RequestPreVoteRequest) head {
	return func(c *wire.Coder) {
		codeHeader(c, &r.RPCHeader)
		wire.Uint(c, &r.Term)
		wire.Uint(c, &r.LastLogIndex)
		wire.Uint(c, &r.LastLogTerm)
	}
}

// verdict is the reply to a vote, a pre-vote and an install.
func verdict(term *uint64, yes *bool) head {
	return func(c *wire.Coder) {
		wire.Uint(c, term)
		wire.Bool(c, yes)
	}
}

func timeoutNowRequest(r *raft.TimeoutNowRequest) head {
	return func(c *wire.Coder) { codeHeader(c, &r.RPCHeader) }
}

func installRequest(r *raft.InstallSnapshotRequest) head {
	return func(c *wire.Coder) {
		codeHeader(c, &r.RPCHeader)
		wire.Int(c, &r.SnapshotVersion)
		wire.Uint(c, &r.Term)
		wire.Uint(c, &r.LastLogIndex)
		wire.Uint(c, &r.LastLogTerm)
		wire.Bytes(c, &r.Configuration)
		wire.Uint(c, &r.ConfigurationIndex)
		wire.Int(c, &r.Size)
	}
}
