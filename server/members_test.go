package server_test

import (
	"encoding/json"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/internal/must"
	"github.com/ferrymq/ferry/internal/proctest"
	"github.com/ferrymq/ferry/server"
)

func members(t *testing.T, c *proctest.Cluster, i int) []client.Node {
	t.Helper()
	status, body := c.Get(i, "/api/cluster")
	if status != http.StatusOK {
		t.Fatalf("/api/cluster gave %d %s", status, body)
	}
	var cluster client.Cluster
	must.Succeed(t, json.Unmarshal(body, &cluster))
	return cluster.Nodes
}

func TestAWipedNodeReturnsAsANewMemberInPlaceOfItsFormerSelf(t *testing.T) {
	t.Parallel()
	c, ctx := proctest.StartCluster(t, 3), testContext(t)
	wiped := c.Leader()
	former := members(t, c, wiped)[wiped].ID
	must.Succeed(t, must.Get(dial(t, c.URL()).DeclareQueue(ctx, "q"))(t).Publish(ctx, []byte("kept")))

	c.Kill(wiped)
	must.Succeed(t, os.RemoveAll(c.Nodes[wiped].DataDir))
	c.Restart(wiped)
	now := members(t, c, wiped)
	if len(now) != 3 || now[wiped].ID == former || !now[wiped].Voter {
		t.Fatalf("the members are %+v, want three with a new voter in place of %s", now, former)
	}
	c.Kill((wiped + 1) % 3)
	sameMessages(t, drain(ctx, t, stub(t, c.GRPCAddress(wiped)), "q"), []string{"kept"})
}

func TestOnlyANodeWithTheSecretCanJoin(t *testing.T) {
	t.Parallel()
	c := proctest.NewCluster(t, 3, func(n *server.Config) { n.Expect = 0 })
	c.Nodes[0].Expect, c.Nodes[2].ClusterSecret = 1, "not the secret of this cluster"
	c.Start(0)
	c.AwaitReady(0)
	c.Start(2)
	c.Start(1)
	c.AwaitReady(1)
	proctest.Await(t, "the stranger says why it waits", func() bool { return strings.Contains(c.Log(2), "same cluster secret") })
	if status, _ := c.Get(2, "/readyz"); status != http.StatusServiceUnavailable {
		t.Errorf("the stranger's /readyz gave %d", status)
	}
	if now := members(t, c, 0); len(now) != 2 {
		t.Errorf("the members are %+v, want n1 and n2", now)
	}
}

func TestFiveNodesSurviveTheLossOfTwo(t *testing.T) {
	c, ctx := proctest.StartCluster(t, 5), testContext(t)
	q := must.Get(dial(t, c.URL()).DeclareQueue(ctx, "q"))(t)
	for n := range 3 {
		if n > 0 {
			c.Kill(c.Leader())
		}
		must.Succeed(t, q.Publish(ctx, []byte(numbered("m", n))))
	}
	sameMessages(t, drain(ctx, t, stub(t, c.GRPCAddress(c.Leader())), "q"), sequence("m", 3))
}

func TestANodeWithALiveMembersNameExitsSayingSo(t *testing.T) {
	t.Parallel()
	c := proctest.NewCluster(t, 2, func(n *server.Config) { n.Expect, n.Name = 0, "n1" })
	c.Nodes[0].Expect = 1
	c.Start(0)
	c.AwaitReady(0)
	c.Start(1)
	if code := c.AwaitExit(1); code == 0 || !strings.Contains(c.Log(1), "has this node's name") {
		t.Errorf("the namesake exited with code %d", code)
	}
	if now := members(t, c, 0); len(now) != 1 {
		t.Errorf("the members are %+v, want only the first n1", now)
	}
}
