package server_test

import (
	"bytes"
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/ferrymq/ferry/api"
	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/internal/proctest"
)

// churn passes 100 KB through the cluster, of which one message stays in the queue "kept".
func churn(ctx context.Context, t *testing.T, conn *client.Conn, kept *[]string) {
	t.Helper()
	*kept = append(*kept, numbered("kept", len(*kept)))
	confirmation := must(conn.DeclareQueue(ctx, "kept"))(t).PublishAsync(ctx, []byte((*kept)[len(*kept)-1]))
	passing := must(conn.DeclareQueue(ctx, "passing"))(t)
	check(t, passing.Publish(ctx, make([]byte, 100_000)))
	check(t, must(passing.Get(ctx))(t).Ack(ctx))
	check(t, confirmation.Wait(ctx))
}

func TestDiskUseFollowsTheLiveMessages(t *testing.T) {
	c, ctx := proctest.StartCluster(t, 3, smallSegments), testContext(t)
	conn := dial(t, c.URL())
	var kept []string
	for range 300 {
		churn(ctx, t, conn, &kept)
	}
	for i, node := range c.Nodes {
		proctest.Await(t, "30 MB of dead messages have been collected", func() bool { return folderBytes(node.DataDir) < 4<<20 })
		c.Restart(i)
	}
	sameMessages(t, drain(ctx, t, stub(t, c.GRPCAddress(0)), "kept"), kept)
}

func TestANodeThatWasAwayCatchesUpFromASnapshotWithItsBodies(t *testing.T) {
	c, ctx := proctest.StartCluster(t, 3, smallSegments), testContext(t)
	leader := c.Leader()
	away := (leader + 1) % 3
	conn := dial(t, c.NodeURL(leader))
	var kept []string
	churn(ctx, t, conn, &kept)
	must(conn.DeclareQueue(ctx, "later"))(t)
	c.Kill(away)
	id := must(conn.Queue("later").Prepare(ctx, "billing", []byte("half")))(t)
	check(t, conn.Queue("later").Publish(ctx, []byte("delayed"), client.Delay(time.Hour)))
	// The leader keeps its log for a follower until that has been silent for a while.
	proctest.Await(t, "the leader has collected what the follower lacks", func() bool {
		churn(ctx, t, conn, &kept)
		return len(kept) > 100 && strings.Contains(c.Log(leader), "a node is silent")
	})

	c.Restart(away)
	if !strings.Contains(c.Log(away), "caught up from the leader's snapshot") {
		t.Error("the node did not need a snapshot, so the test shows nothing")
	}
	c.Kill(away)
	c.Restart(away)
	c.Kill(leader)
	returned := stub(t, c.GRPCAddress(away))
	must(returned.Commit(ctx, &api.CommitRequest{Id: string(id)}))(t)
	sameMessages(t, drain(ctx, t, returned, "kept"), kept)
	sameMessages(t, drain(ctx, t, returned, "later"), []string{"half"})
	if vhosts := must(conn.Admin().VHosts(ctx))(t); vhosts[0].Delayed != 1 {
		t.Errorf("got %+v, want one delayed message", vhosts)
	}
}

func TestADamagedMessageIsNeitherDeliveredNorSkipped(t *testing.T) {
	c, ctx := proctest.StartCluster(t, 3, smallSegments), testContext(t)
	conn := dial(t, c.NodeURL(1))
	var kept []string
	// Enough to push the first message out of memory and into a file that has been compacted.
	proctest.Await(t, "the first message is cold", func() bool {
		churn(ctx, t, conn, &kept)
		return len(kept) > 100 && folderBytes(c.Nodes[0].DataDir) < 4<<20
	})
	c.Stop(0)
	damaged := 0
	for _, path := range must(filepath.Glob(filepath.Join(c.Nodes[0].DataDir, "messages", "*", "*")))(t) {
		data := must(os.ReadFile(path))(t)
		if at := bytes.Index(data, []byte(kept[0])); at >= 0 {
			data[at+100]++
			check(t, os.WriteFile(path, data, 0o600))
			damaged++
		}
	}
	if damaged == 0 {
		t.Fatal("the message is in no file")
	}

	c.Start(0)
	sick := stub(t, c.GRPCAddress(0))
	proctest.Await(t, "the node notices", func() bool {
		if got, err := sick.Get(ctx, &api.GetRequest{Queue: "kept", AutoAck: true, Lease: durationpb.New(time.Second)}); err == nil {
			t.Fatalf("the damaged node delivered %.40v", got)
		}
		return strings.Contains(c.Log(0), "checksum")
	})
	if code := c.AwaitExit(0); code == 0 {
		t.Error("the damaged node exited as if all were well")
	}
	proctest.Await(t, "the message is back", func() bool { return must(conn.Queue("kept").Info(ctx))(t).Unacked == 0 })
	sameMessages(t, drain(ctx, t, stub(t, c.GRPCAddress(1)), "kept"), kept)
}

func TestANodeThatHasLostItsLogRefusesToStart(t *testing.T) {
	c := proctest.StartCluster(t, 1)
	c.Stop(0)
	check(t, os.RemoveAll(filepath.Join(c.Nodes[0].DataDir, "messages")))
	c.Start(0)
	if code := c.AwaitExit(0); code == 0 || !strings.Contains(c.Log(0), "has lost its messages") {
		t.Errorf("the node exited with code %d", code)
	}
}
