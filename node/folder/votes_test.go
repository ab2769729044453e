package folder

import (
	"fmt"
	"io"
	"slices"
	"testing"
	"time"

	"github.com/hashicorp/raft"

	"github.com/ferrymq/ferry/internal/must"
)

// crashWatcher notes, after each of Raft's writes, the vote that a restart would find.
type crashWatcher struct {
	raft.StableStore
	folder *Folder
	found  []string
}

func (w *crashWatcher) Set(key, value []byte) error {
	return w.note(w.StableStore.Set(key, value))
}

func (w *crashWatcher) SetUint64(key []byte, value uint64) error {
	return w.note(w.StableStore.SetUint64(key, value))
}

func (w *crashWatcher) note(err error) error {
	restarted := w.folder.StableStore()
	term, _ := restarted.GetUint64([]byte(voteTermKey))
	candidate, _ := restarted.Get([]byte("LastVoteCand"))
	w.found = append(w.found, fmt.Sprintf("%d:%s", term, candidate))
	return err
}

// askForVotes runs Raft on a stable store for as long as it takes to ask, and returns who was granted a vote.
func askForVotes(t *testing.T, stable raft.StableStore, term uint64, candidates ...string) (granted []string) {
	config := raft.DefaultConfig()
	config.LocalID, config.LogOutput = "voter", io.Discard
	config.HeartbeatTimeout, config.ElectionTimeout = time.Hour, time.Hour
	address, voterLink := raft.NewInmemTransport("voter")
	_, link := raft.NewInmemTransportWithTimeout("candidate", time.Minute)
	link.Connect(address, voterLink)
	voter, err := raft.NewRaft(config, nil, raft.NewInmemStore(), stable, raft.NewInmemSnapshotStore(), voterLink)
	must.Succeed(t, err)
	defer func() { must.Succeed(t, voter.Shutdown().Error()) }()
	for _, candidate := range candidates {
		header := raft.RPCHeader{ProtocolVersion: raft.ProtocolVersionMax, ID: []byte(candidate), Addr: []byte(candidate)}
		var resp raft.RequestVoteResponse
		if must.Succeed(t, link.RequestVote("voter", address, &raft.RequestVoteRequest{RPCHeader: header, Term: term}, &resp)); resp.Granted {
			granted = append(granted, candidate)
		}
	}
	return granted
}

func TestAVotesTermIsNeverStoredWithoutItsCandidate(t *testing.T) {
	f := open(t, t.TempDir(), "n1")
	watcher := &crashWatcher{StableStore: f.StableStore(), folder: f}
	askForVotes(t, watcher, 2, "a")
	askForVotes(t, watcher, 3, "b")
	if got, want := slices.Compact(watcher.found), []string{"0:", "2:a", "3:b"}; !slices.Equal(got, want) {
		t.Fatalf("crashes could have left %q, not just %q", got, want)
	}
}

func TestAVoteIsKeptAcrossReopening(t *testing.T) {
	f := open(t, t.TempDir(), "n1")
	first := askForVotes(t, f.StableStore(), 2, "a", "b")
	must.Succeed(t, f.Close())
	second := askForVotes(t, open(t, f.Dir(), "n1").StableStore(), 2, "b", "a")
	if want := []string{"a"}; !slices.Equal(first, want) || !slices.Equal(second, want) {
		t.Fatalf("in one term, votes went to %q and then %q", first, second)
	}
}

func TestANodeThatAbstainsGrantsNoVote(t *testing.T) {
	f := open(t, t.TempDir(), "n1")
	must.Succeed(t, f.Update(func(r *Record) { r.Abstains = true }))
	if granted := askForVotes(t, f.StableStore(), 2, "a"); granted != nil {
		t.Fatalf("it voted for %q", granted)
	}
}
