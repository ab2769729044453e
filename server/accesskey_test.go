package server_test

import (
	"errors"
	"fmt"
	"testing"

	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/internal/proctest"
	"github.com/ferrymq/ferry/internal/testcluster"
	"github.com/ferrymq/ferry/node"
	"github.com/ferrymq/ferry/server"
)

// startInProcess runs a cluster whose nodes a test can reach into.
func startInProcess(t *testing.T, nodes int, tweak func(i int, c *server.Config)) (*testcluster.Plan, []*server.Server) {
	t.Helper()
	plan := must(testcluster.New(nodes))(t)
	t.Cleanup(func() { check(t, plan.Close()) })
	var servers []*server.Server
	for i := range plan.Nodes {
		tweak(i, &plan.Nodes[i])
		s := must(server.Start(plan.Nodes[i]))(t)
		t.Cleanup(func() { check(t, errors.Join(s.Stop(), s.Err())) })
		servers = append(servers, s)
	}
	for _, s := range servers {
		proctest.Await(t, "the node is ready", func() bool { return s.Node().Ready() == nil })
	}
	return plan, servers
}

func TestEveryNodeFindsAnAccessKeyAtOnce(t *testing.T) {
	t.Parallel()
	plan, servers := startInProcess(t, 3, func(int, *server.Config) {})
	ctx, admin := testContext(t), dial(t, plan.URL()).Admin()
	for i := range 30 {
		id := fmt.Sprint("key", i)
		check(t, admin.CreateAccessKey(ctx, client.AccessKey{ID: id, User: "guest"}, "secret of "+id))
		if user, secret, err := servers[i%3].Node().AccessKey(ctx, id); user != "guest" || secret != "secret of "+id || err != nil {
			t.Fatalf("%s has the user %q and the secret %q (%v)", id, user, secret, err)
		}
	}
	for _, id := range []string{"", "key30"} {
		if _, secret, err := servers[0].Node().AccessKey(ctx, id); secret != "" || !errors.Is(err, node.ErrBadAccessKey) {
			t.Errorf("the key %q has the secret %q (%v)", id, secret, err)
		}
	}
}
