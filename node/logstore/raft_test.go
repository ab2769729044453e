package logstore

import (
	"errors"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/raft"
)

// An installer is a state machine that only finishes an install.
type installer func() error

func (installer) Apply(*raft.Log) any                 { return nil }
func (installer) Snapshot() (raft.FSMSnapshot, error) { return nil, errors.ErrUnsupported }
func (i installer) Restore(io.ReadCloser) error       { return i() }

func TestRaftOverwritesTheFirstEntryAfterAnInstall(t *testing.T) {
	leader, w := filled(t), newWorkload(t, 2)
	leader.collect(40, 0.5)
	must(t, w.store.StoreLog(sized(1, 10)))

	config := raft.DefaultConfig()
	config.LocalID, config.LogOutput = "follower", io.Discard
	config.HeartbeatTimeout, config.ElectionTimeout = time.Hour, time.Hour
	address, followerLink := raft.NewInmemTransport("follower")
	_, link := raft.NewInmemTransportWithTimeout("leader", time.Minute)
	link.Connect(address, followerLink)
	finish := installer(func() error { return w.store.FinishInstall(leader.snapshot) })
	follower, err := raft.NewRaft(config, finish, w.store, raft.NewInmemStore(), raft.NewInmemSnapshotStore(), followerLink)
	must(t, err)
	defer func() { must(t, follower.Shutdown().Error()) }()

	w.stage(leader, 1000)
	must(t, w.store.SealInstall(leader.snapshot))
	header := raft.RPCHeader{ProtocolVersion: raft.ProtocolVersionMax, ID: []byte("leader"), Addr: []byte("leader")}
	var installed raft.InstallSnapshotResponse
	must(t, link.InstallSnapshot("follower", address, &raft.InstallSnapshotRequest{
		RPCHeader: header, SnapshotVersion: 1, Term: 2, LastLogIndex: 40, LastLogTerm: 1,
		Configuration: raft.EncodeConfiguration(raft.Configuration{}),
	}, &installed, strings.NewReader("")))

	for term := uint64(2); term <= 3; term++ {
		entry := &raft.Log{Index: 41, Term: term, Data: []byte("after the install")}
		var appended raft.AppendEntriesResponse
		must(t, link.AppendEntries("follower", address, &raft.AppendEntriesRequest{
			RPCHeader: header, Term: term, PrevLogEntry: 40, PrevLogTerm: 1, Entries: []*raft.Log{entry},
		}, &appended))
		if !installed.Success || !appended.Success {
			t.Fatalf("term %d: installed %v, appended %v", term, installed.Success, appended.Success)
		}
		leader.entries = append(leader.entries[:40], entry)
		must(t, leader.check(w.store))
	}
}
