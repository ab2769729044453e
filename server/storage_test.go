package server_test

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/ferrymq/ferry/api"
	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/internal/must"
	"github.com/ferrymq/ferry/internal/proctest"
)

// churn passes 100 KB through the cluster, of which one message stays in the queue "kept".
func churn(ctx context.Context, t *testing.T, conn *client.Conn, kept *[]string) {
	t.Helper()
	*kept = append(*kept, numbered("kept", len(*kept)))
	confirmation := must.Get(conn.DeclareQueue(ctx, "kept"))(t).PublishAsync(ctx, []byte((*kept)[len(*kept)-1]))
	passing := must.Get(conn.DeclareQueue(ctx, "passing"))(t)
	must.Succeed(t, passing.Publish(ctx, make([]byte, 100_000)))
	must.Succeed(t, must.Get(passing.Get(ctx))(t).Ack(ctx))
	must.Succeed(t, confirmation.Wait(ctx))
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
	t.Parallel()
	c, ctx := proctest.StartCluster(t, 3, smallSegments), testContext(t)
	leader := c.Leader()
	away := (leader + 1) % 3
	conn := dial(t, c.NodeURL(leader))
	var kept []string
	churn(ctx, t, conn, &kept)
	must.Get(conn.DeclareQueue(ctx, "later"))(t)
	c.Kill(away)
	id := must.Get(conn.Queue("later").Prepare(ctx, "billing", []byte("half")))(t)
	must.Succeed(t, conn.Queue("later").Publish(ctx, []byte("delayed"), client.Delay(time.Hour)))
	// The leader keeps its log for a follower until that has been silent for a while.
	proctest.Await(t, "the leader has collected what the follower lacks", func() bool {
		churn(ctx, t, conn, &kept)
		return len(kept) > 100 && strings.Contains(c.Logs(), "a node is silent")
	})

	c.Restart(away)
	if !strings.Contains(c.Log(away), "caught up from the leader's snapshot") {
		t.Error("the node did not need a snapshot, so the test shows nothing")
	}
	c.Kill(away)
	c.Restart(away)
	c.Kill(leader)
	returned := stub(t, c.GRPCAddress(away))
	must.Get(returned.Commit(ctx, &api.CommitRequest{Id: string(id)}))(t)
	sameMessages(t, drain(ctx, t, returned, "kept"), kept)
	sameMessages(t, drain(ctx, t, returned, "later"), []string{"half"})
	if vhosts := must.Get(conn.Admin().VHosts(ctx))(t); vhosts[0].Delayed != 1 {
		t.Errorf("got %+v, want one delayed message", vhosts)
	}
}

func TestALeaderWithABacklogKeepsItsLogForANodeThatIsAway(t *testing.T) {
	t.Parallel()
	c, ctx := proctest.StartCluster(t, 3, smallSegments), testContext(t)
	conn := dial(t, c.URL())
	backlog := must.Get(conn.DeclareQueue(ctx, "backlog"))(t)
	for range 100 {
		must.Succeed(t, backlog.Publish(ctx, make([]byte, 100_000)))
	}
	leader := c.Leader() // Only now, since that load may have caused an election.
	away, other := (leader+1)%3, (leader+2)%3
	conn = dial(t, c.NodeURL(leader))
	c.Kill(away)
	awaitLog(t, c, leader, "a node is silent")
	var kept []string
	for range 60 {
		churn(ctx, t, conn, &kept)
	}
	proctest.Await(t, "only the follower has collected the dead messages", func() bool {
		return folderBytes(c.Nodes[other].DataDir) < folderBytes(c.Nodes[leader].DataDir)-3<<20
	})

	c.Restart(away)
	if strings.Contains(c.Log(away), "the leader's snapshot") {
		t.Error("the node had to copy the backlog")
	}
	sameMessages(t, drain(ctx, t, stub(t, c.GRPCAddress(away)), "kept"), kept)
}
