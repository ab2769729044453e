package peer

import (
	"bytes"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/hashicorp/raft"

	"github.com/ferrymq/ferry/internal/must"
	"github.com/ferrymq/ferry/node"
)

const (
	backlogEntries   = 40
	backlogBodyBytes = 2000
	backlogBytes     = backlogEntries * backlogBodyBytes
)

// outrun commits a backlog and collects the log, so that only a snapshot can bring a follower up to date.
func (m *member) outrun() {
	t := m.cluster.t
	for i := range backlogEntries {
		m.commit(fmt.Sprintf("%*d", backlogBodyBytes, i) + strings.Repeat("\x00", 2*backlogBodyBytes))
	}
	must.Succeed(t, m.Raft().Snapshot().Error())
	snapshot := m.latestSnapshot()
	must.Succeed(t, m.log.Collect(snapshot, live(m.applied()), snapshot.Index))
	if first, _ := m.log.FirstIndex(); first < backlogEntries/2 {
		t.Fatalf("the log still starts at %d", first)
	}
}

// offer returns the request and metadata that Raft would send for the member's snapshot.
func (m *member) offer() (*raft.InstallSnapshotRequest, []byte) {
	t := m.cluster.t
	list, err := m.snapshots.List()
	must.Succeed(t, err)
	meta, source, err := m.snapshots.Open(list[0].ID)
	must.Succeed(t, err)
	metadata, err := io.ReadAll(source)
	must.Succeed(t, err)
	must.Succeed(t, source.Close())
	return &raft.InstallSnapshotRequest{
		RPCHeader: m.header(), SnapshotVersion: meta.Version, Term: m.Raft().CurrentTerm(), LastLogIndex: meta.Index, LastLogTerm: meta.Term,
		Configuration: raft.EncodeConfiguration(meta.Configuration), ConfigurationIndex: meta.ConfigurationIndex, Size: meta.Size,
	}, metadata
}

// leftBehind returns a cluster whose last member is cut off from the leader, and needs a snapshot.
func leftBehind(t *testing.T) (c *cluster, leader, behind *member) {
	c = newCluster(t, 3, timing{commit: testWait / 500})
	leader, behind = c.members[0], c.members[2]
	c.cable(leader, behind).cut()
	leader.outrun()
	return c, leader, behind
}

// finishInstall sends an install's last step alone, over a cable that the test has not cut.
func finishInstall(from, to *member, req *raft.InstallSnapshotRequest, metadata []byte) (resp raft.InstallSnapshotResponse, err error) {
	err = from.link.remote(to.id).call(request{kindInstall, installRequest(req), [][]byte{metadata}, testWait}, verdict(&resp.Term, &resp.Success))
	return resp, err
}

func (m *member) wantInstalls(want int64) {
	m.cluster.t.Helper()
	if got := m.installs.Load(); got != want {
		m.cluster.t.Fatalf("Raft was handed %d snapshots, not %d", got, want)
	}
}

func TestABrokenInstallResumes(t *testing.T) {
	t.Parallel()
	c, leader, behind := leftBehind(t)
	cable := c.cable(leader, behind)
	cable.reset(backlogBytes * 3 / 4)
	eventually(t, "the cable breaks", cable.isBroken)
	cable.awaitRedials(t)
	behind.wantInstalls(0)

	before := len(cable.traffic())
	cable.mend()
	c.agree(leader, behind)
	if sent := len(cable.traffic()) - before; sent >= backlogBytes {
		t.Errorf("finishing took %d bytes, and all the bodies are only %d", sent, backlogBytes)
	}
	leader.commit("after the install")
	c.agree(leader, behind)
	behind.wantInstalls(1)

	behind.stop()
	behind.restart()
	c.agree(leader, behind)
}

func TestALargeStateArrivesInParts(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 3, timing{commit: testWait / 500})
	leader, behind := c.members[0], c.members[2]
	leader.mu.Lock()
	leader.padding = 5 * statePartBytes / 2
	leader.mu.Unlock()
	c.cable(leader, behind).cut()
	leader.outrun()
	req, state := leader.offer()
	if _, err := finishInstall(c.members[1], behind, req, state[2*statePartBytes:]); err == nil || !strings.Contains(err.Error(), "out of turn") {
		t.Errorf("the last part alone gave %v", err)
	}
	c.cable(leader, behind).mend()
	c.agree(leader, behind)
	behind.wantInstalls(1)
}

func TestAnAbandonedInstallIsForgottenOnceTheLogWillDo(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 2, timing{})
	leader, follower := c.members[0], c.members[1]
	req, offset := &raft.InstallSnapshotRequest{Size: 2 * statePartBytes}, int64(0)
	must.Succeed(t, leader.link.remote(follower.id).call(request{kindStatePart, statePartRequest(req, &offset), [][]byte{{1}}, bulkCall}, nil))
	follower.link.staged.Store(&node.Progress{TotalBytes: 1})
	must.Succeed(t, await(t, inBackground(leader.Raft().Apply([]byte("by the log"), 0).Error)))
	follower.link.appending.Lock()
	defer follower.link.appending.Unlock()
	if held, shown := cap(follower.link.arriving.bytes), follower.link.Staged(); held > 0 || shown.TotalBytes > 0 {
		t.Errorf("it still holds %d bytes, and shows the progress %v", held, shown)
	}
}

func TestRaftSeesNoSnapshotBeforeItsBodiesAreStaged(t *testing.T) {
	t.Parallel()
	c, leader, behind := leftBehind(t)
	req, metadata := leader.offer()
	if resp, err := finishInstall(c.members[1], behind, req, metadata); err == nil {
		t.Errorf("metadata alone gave %+v", resp)
	}
	behind.wantInstalls(0)
}

func TestAnInstallFromAnOldTermIsRefused(t *testing.T) {
	t.Parallel()
	c, leader, behind := leftBehind(t)
	req, metadata := leader.offer()
	req.Term--
	if resp, err := finishInstall(c.members[1], behind, req, metadata); err != nil || resp.Success || resp.Term != req.Term+1 {
		t.Errorf("it gave %+v, %v", resp, err)
	}
	behind.wantInstalls(0)
}

func TestALateOrRepeatedInstallWipesNothing(t *testing.T) {
	t.Parallel()
	c, leader, behind := leftBehind(t)
	req, metadata := leader.offer()
	c.cable(leader, behind).mend()
	c.agree(leader, behind)
	leader.commit("acknowledged since")
	c.agree(c.members...)

	// One follower has installed this snapshot, and the other has its entries.
	for installs, follower := range c.members[1:] {
		var whole raft.InstallSnapshotResponse
		must.Succeed(t, leader.link.InstallSnapshot(raft.ServerID(follower.id), "", req, &whole, bytes.NewReader(metadata)))
		lastStep, err := finishInstall(leader, follower, req, metadata)
		must.Succeed(t, err)
		if last, _ := follower.log.LastIndex(); !whole.Success || !lastStep.Success || last != leader.Raft().LastIndex() {
			t.Errorf("%s answered %+v and %+v, and its log ends at %d", follower.id, whole, lastStep, last)
		}
		follower.wantInstalls(int64(installs))
	}
}

func TestAStaleLogLongerThanTheSnapshotCatchesUp(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 3, timing{commit: testWait / 500})
	stale, leader := c.members[0], c.members[1]
	c.around(stale, (*cable).silence)
	stale.strand(2 * backlogEntries)
	c.elect(leader)
	leader.outrun()
	if snapshot := leader.latestSnapshot(); snapshot.Index >= stale.Raft().LastIndex() {
		t.Fatalf("the snapshot at %d is not within the stale log", snapshot.Index)
	}
	c.around(stale, (*cable).mend)
	leader.commit("after the snapshot")
	c.agree(leader, stale)
	stale.wantInstalls(1)
}
