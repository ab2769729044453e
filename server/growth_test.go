package server_test

import (
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/ferrymq/ferry/internal/must"
	"github.com/ferrymq/ferry/internal/proctest"
	"github.com/ferrymq/ferry/server"
)

func wipe(t *testing.T, c *proctest.Cluster, nodes ...int) {
	for _, i := range nodes {
		c.Kill(i)
		must.Succeed(t, os.RemoveAll(c.Nodes[i].DataDir))
	}
}

func startAndAwait(c *proctest.Cluster, nodes ...int) {
	for _, i := range nodes {
		c.Start(i)
	}
	for _, i := range nodes {
		c.AwaitReady(i)
	}
}

func TestAPlainNodeGrowsToThreeAndFiveAndOutlivesWipedNodesUnderLoad(t *testing.T) {
	t.Parallel()
	c, ctx := proctest.NewCluster(t, 5, smallSegments, func(n *server.Config) { n.Expect, n.Join = 0, n.Join[:1] }), testContext(t)
	first := &c.Nodes[0]
	secret := first.ClusterSecret
	first.Name, first.ClusterSecret, first.Join = "", "", nil
	startAndAwait(c, 0)
	traffic := startTrickle(ctx, t, c.NodeURL(0))

	first.ClusterSecret = secret
	c.Stop(0)
	startAndAwait(c, 0, 1, 2)
	first.Name = "ferry"
	awaitVoters(t, c, 0, 0, 1, 2)
	traffic.awaitProgress()
	startAndAwait(c, 3, 4)
	awaitVoters(t, c, 0, 0, 1, 2, 3, 4)
	traffic.awaitProgress()

	// The first has nobody to join, and would found a cluster if the others did not call it.
	former := members(t, c, 0)
	wipe(t, c, 0, 1)
	startAndAwait(c, 0, 1)
	awaitVoters(t, c, 0, 0, 1, 2, 3, 4)
	if now := members(t, c, 0); now[0].ID == former[0].ID || now[1].ID == former[1].ID || now[2].ID != former[2].ID {
		t.Errorf("the members were %+v and are %+v", former, now)
	}
	c.Kill(2)
	c.Kill(3)
	traffic.check(c.GRPCAddress(0))
}

func TestCatchingUpFromASnapshotShowsProgressAndFinishesUnderLoad(t *testing.T) {
	t.Parallel()
	c, ctx := proctest.StartCluster(t, 3, smallSegments), testContext(t)
	leader := c.Leader()
	wiped, conn := (leader+1)%3, dial(t, c.NodeURL(leader))
	var kept []string
	for range 20 { // The log's start is then dead, and is collected.
		churn(ctx, t, conn, &kept)
	}
	backlog := must.Get(conn.DeclareQueue(ctx, "backlog"))(t)
	const backlogBytes = 200 * 64 << 10
	for range 200 {
		backlog.PublishAsync(ctx, make([]byte, 64<<10))
	}
	must.Succeed(t, conn.Flush(ctx))
	traffic := startTrickle(ctx, t, c.NodeURL(leader))

	proctest.Await(t, "a copy has been seen under way", func() (seen bool) {
		wipe(t, c, wiped)
		c.Start(wiped)
		proctest.Await(t, "the node is ready", func() bool {
			for _, n := range must.Get(conn.Admin().Cluster(ctx))(t).Nodes {
				if r := n.Report; r != nil && r.Snapshot.Bytes > 0 && r.Snapshot.Bytes < r.Snapshot.TotalBytes {
					seen = seen || !n.Voter && n.Lag > 0 && r.State == "catching up" && r.Snapshot.TotalBytes > backlogBytes/2
				}
			}
			code, _ := c.Get(wiped, "/readyz")
			return code == http.StatusOK
		})
		return seen
	})
	c.Kill(leader)
	traffic.check(c.GRPCAddress(wiped))
	sameMessages(t, drain(ctx, t, stub(t, c.GRPCAddress(wiped)), "kept"), kept)
}

func TestNodesComeBackOnNewAddressesAllAtOnce(t *testing.T) {
	t.Parallel()
	c, ctx := proctest.StartCluster(t, 3), testContext(t)
	must.Succeed(t, must.Get(dial(t, c.URL()).DeclareQueue(ctx, "q"))(t).Publish(ctx, []byte("kept")))
	c.KillAll()
	for i := range c.Nodes {
		c.Nodes[i].Bind = fmt.Sprint("127.0.7.", i+1)
	}
	for i := range c.Nodes {
		c.Nodes[i].Join = []string{c.GossipAddress(2)}
	}
	c.StartAll()
	proctest.Await(t, "clients are told the new addresses", func() bool {
		now := members(t, c, 0)
		return now[0].Address == c.GRPCAddress(0) && now[1].Address == c.GRPCAddress(1) && now[2].Address == c.GRPCAddress(2)
	})
	sameMessages(t, drain(ctx, t, stub(t, c.GRPCAddress(1)), "q"), []string{"kept"})
}

func TestANodeOfAnotherClusterIsTurnedAwayThoughItHasTheSecret(t *testing.T) {
	t.Parallel()
	const turnedAway = "belongs to another cluster"
	c := proctest.NewCluster(t, 5, func(n *server.Config) { n.Expect = 2 })
	ours, theirs, lone := []string{fmt.Sprint("localhost:", c.Nodes[0].GossipPort)}, []string{c.GossipAddress(2)}, &c.Nodes[4]
	c.Nodes[0].Join, c.Nodes[1].Join, c.Nodes[2].Join, c.Nodes[3].Join = ours, ours, theirs, theirs
	lone.Join, lone.Expect, lone.ClusterSecret = nil, 0, ""
	startAndAwait(c, 0, 1, 2, 3, 4)
	c.Kill(2)
	c.Kill(3)
	c.Kill(4)

	c.Nodes[3].Join = ours
	c.Start(3)
	proctest.Await(t, "both sides say so", func() bool {
		code, why := c.Get(3, "/readyz")
		return code == http.StatusServiceUnavailable && strings.Contains(string(why), turnedAway) &&
			strings.Contains(c.Log(3), turnedAway) && strings.Contains(operate(t, c, 1, "status"), "node n4 at "+c.GossipAddress(3)+" "+turnedAway)
	})

	// A cluster of one could serve, beside the cluster that its clients mean.
	lone.Join, lone.ClusterSecret = ours, c.Nodes[0].ClusterSecret
	c.Start(4)
	exitsSaying(t, c, 4, turnedAway)
	awaitVoters(t, c, 0, 0, 1)
	wipe(t, c, 4)
	startAndAwait(c, 4)
	awaitVoters(t, c, 0, 0, 1, 4)
}

func TestAWipedFirstNodeThatFoundedAgainStopsWhenItsClusterReturns(t *testing.T) {
	t.Parallel()
	c := proctest.NewCluster(t, 2)
	c.Nodes[0].Join = nil
	c.StartAll()
	c.Kill(1)
	wipe(t, c, 0)
	secret := c.Nodes[0].ClusterSecret
	c.Nodes[0].Expect, c.Nodes[0].ClusterSecret = 1, "" // Without the secret, it founds at once.
	startAndAwait(c, 0)
	c.Stop(0)
	c.Nodes[0].ClusterSecret = secret
	startAndAwait(c, 0)
	c.Start(1)
	exitsSaying(t, c, 0, "must have lost its data")
}
