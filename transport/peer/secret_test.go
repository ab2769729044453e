package peer

import (
	"bytes"
	"crypto/tls"
	"log/slog"
	"net"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/raft"

	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/internal/must"
)

// oneAddress is a Directory that finds every node in the same place.
type oneAddress struct{ cluster, address string }

func (oneAddress) Missed(fsm.NodeID)               {}
func (d oneAddress) ClusterID() string             { return d.cluster }
func (d oneAddress) LinkAddress(fsm.NodeID) string { return d.address }

func TestKeysDependOnTheSecretAlone(t *testing.T) {
	same, err := DeriveKeys("the secret of the cluster")
	must.Succeed(t, err)
	other, err := DeriveKeys("the secret of the cluster.")
	must.Succeed(t, err)
	certificate := func(k *Keys) []byte { return k.tls.Certificates[0].Certificate[0] }
	if !bytes.Equal(same.Gossip, testKeys().Gossip) || !bytes.Equal(certificate(same), certificate(testKeys())) {
		t.Error("one secret gave different keys")
	}
	if bytes.Equal(other.Gossip, same.Gossip) || bytes.Equal(certificate(other), certificate(same)) {
		t.Error("two secrets gave the same key")
	}
	if _, err := DeriveKeys("short"); err == nil || !strings.Contains(err.Error(), "at least 16") {
		t.Errorf("a short secret gave %v", err)
	}
}

func TestOnlyTheClustersOwnNodesSpeakRaft(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1, timing{})
	target := c.members[0]
	wrong, err := DeriveKeys("the secret of another cluster")
	must.Succeed(t, err)
	// These callers accept the node's certificate, so it is the node that has to turn them down.
	presenting := func(certificates []tls.Certificate) *Keys {
		config := testKeys().tls.Clone()
		config.Certificates = certificates
		return &Keys{tls: config}
	}
	for _, caller := range []struct {
		name    string
		keys    *Keys
		cluster string
		to      fsm.NodeID
		want    string // In the error. Any will do if it is empty.
		admit   bool
	}{
		{name: "a wrong secret", keys: wrong, cluster: testCluster, to: target.id, want: "same cluster secret"},
		{name: "no certificate", keys: presenting(nil), cluster: testCluster, to: target.id},
		{name: "a wrong certificate", keys: presenting(wrong.tls.Certificates), cluster: testCluster, to: target.id},
		{name: "another cluster", keys: testKeys(), cluster: "another", to: target.id, want: "not in the caller's cluster"},
		{name: "no cluster", keys: testKeys(), to: target.id, want: "not in the caller's cluster"},
		{name: "a call for its former self", keys: testKeys(), cluster: testCluster, to: "wiped", want: "this is node n0, not wiped"},
		{name: "a member", keys: testKeys(), cluster: testCluster, to: target.id, admit: true},
	} {
		link := New(Config{ID: "caller", Keys: caller.keys, Directory: oneAddress{caller.cluster, *target.address.Load()}, Logger: slog.New(slog.DiscardHandler)})
		term := target.Raft().CurrentTerm() + 1
		err := link.AppendEntries(raft.ServerID(caller.to), "", &raft.AppendEntriesRequest{RPCHeader: target.header(), Term: term}, &raft.AppendEntriesResponse{})
		link.Stop()
		link.Wait()
		if reached := target.Raft().CurrentTerm() == term; reached != caller.admit || (err == nil) != caller.admit {
			t.Errorf("%s: reached Raft: %v, with error %v", caller.name, reached, err)
		} else if err != nil && !strings.Contains(err.Error(), caller.want) {
			t.Errorf("%s: the error is %q, without %q", caller.name, err, caller.want)
		}
	}
}

func TestACallerWithoutTLSGetsNoReply(t *testing.T) {
	t.Parallel()
	target := newCluster(t, 1, timing{}).members[0]
	socket, err := net.Dial("tcp", *target.address.Load())
	must.Succeed(t, err)
	defer func() { _ = socket.Close() }()
	_, err = socket.Write(encodeFrame(kindHello, (&hello{protocolVersion, testCluster, "caller", target.id}).code, nil))
	must.Succeed(t, err)
	if err := await(t, inBackground(func() error {
		_, err := readFrame(socket, new([]byte))
		return err
	})); err == nil {
		t.Fatal("a greeting in plain text was answered")
	}
}

func TestTrafficIsNotPlainText(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 2, timing{})
	body := strings.Repeat("confidential", 500)
	c.members[0].commit(body)
	c.agree(c.members...)
	traffic := c.cable(c.members[0], c.members[1]).traffic()
	if len(traffic) < len(body) || bytes.Contains(traffic, []byte("confidential")) || bytes.Contains(traffic, []byte(testCluster)) {
		t.Fatalf("the cable's %d bytes lack the body, or show it", len(traffic))
	}
}

func TestForwardedBatchesArriveWholeAndInOrder(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 2, timing{})
	leader, follower := c.members[0], c.members[1]
	send, err := follower.link.Forward(t.Context(), leader.id)
	must.Succeed(t, err)
	want := []string{"a longer one", "short", strings.Repeat("too large for the reused buffer", 70_000), "last"}
	for pair := range slices.Chunk(want, 2) {
		must.Succeed(t, send([][]byte{[]byte(pair[0]), []byte(pair[1])}))
	}
	eventually(t, "the batches have arrived", func() bool {
		leader.mu.Lock()
		defer leader.mu.Unlock()
		return slices.Equal(leader.proposed, want)
	})
}
