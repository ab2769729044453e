package server_test

import (
	"encoding/json"
	"errors"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/ferrymq/ferry/api"
	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/internal/must"
	"github.com/ferrymq/ferry/internal/proctest"
	"github.com/ferrymq/ferry/node/disk"
	"github.com/ferrymq/ferry/node/folder"
)

const wasRemoved = "has been removed from its cluster"

func TestNodesAreRemovedForGoodWhileAMajorityIsLeft(t *testing.T) {
	t.Parallel()
	c, ctx := proctest.StartCluster(t, 4), testContext(t)
	traffic := startTrickle(ctx, t, c.NodeURL(c.Leader()))
	leader := c.Leader()
	a, b, dead := (leader+1)%4, (leader+2)%4, (leader+3)%4

	operate(t, c, leader, "remove", c.Nodes[leader].Name)
	exitsSaying(t, c, leader, wasRemoved)
	if !strings.Contains(c.Log(leader), "handed over leadership") {
		t.Error("the leader left without handing over")
	}
	c.Start(leader)
	exitsSaying(t, c, leader, "data folder .*"+wasRemoved)
	operate(t, c, a, "remove", c.Nodes[leader].Name)
	refused(t, c, a, `no member is named "n9"; the members are n\d, n\d, n\d\n`, "remove", "n9")

	c.Kill(dead)
	refused(t, c, a, "1 of 2 voters would be running", "remove", c.Nodes[b].Name)
	operate(t, c, a, "remove", c.Nodes[dead].Name)
	c.Start(dead)
	exitsSaying(t, c, dead, wasRemoved)
	awaitVoters(t, c, b, a, b)

	operate(t, c, a, "remove", members(t, c, a)[slices.Index(slices.Sorted(slices.Values([]int{a, b})), b)].ID)
	exitsSaying(t, c, b, wasRemoved)
	refused(t, c, a, "no majority", "remove", c.Nodes[a].Name)
	traffic.check(c.GRPCAddress(a))

	c.Stop(a)
	data := must.Get(folder.Open(disk.OS{}, c.Nodes[a].DataDir, "", ""))(t)
	if record := data.Record(); len(record.Peers) > 0 || len(record.History.Removed) != 3 {
		t.Errorf("the last node remembers %+v", record)
	}
	must.Succeed(t, data.Close())
}

func TestADrainedNodeVotesButNeitherLeadsNorServesUntilUndrained(t *testing.T) {
	t.Parallel()
	c, ctx := proctest.StartCluster(t, 3), testContext(t)
	drained := c.Leader()
	name, second, third := c.Nodes[drained].Name, (drained+1)%3, (drained+2)%3
	traffic := startTrickle(ctx, t, c.NodeURL(drained))
	broker := stub(t, c.GRPCAddress(drained))
	must.Get(broker.DeclareQueue(ctx, &api.DeclareQueueRequest{Name: "q"}))(t)
	deliveries := subscribe(ctx, t, broker, &api.Subscribe{Queue: "q"})

	admin := dial(t, c.NodeURL(second)).Admin()
	must.Succeed(t, errors.Join(admin.CreateUser(ctx, "app", "secret"), admin.Grant(ctx, "app", client.Permissions{VHost: "/"})))
	app := dial(t, "ferry://app:secret@"+c.GRPCAddress(second)).Admin()
	_, finalizing := app.FinalizeCluster(ctx)
	for _, err := range []error{app.DrainNode(ctx, name), app.RemoveNode(ctx, name), finalizing} {
		if !errors.Is(err, client.ErrForbidden) {
			t.Errorf("a user who is no administrator got %v", err)
		}
	}

	operate(t, c, second, "drain", name)
	if c.Leader() == drained {
		t.Error("the drained node still leads")
	}
	if _, err := deliveries.Recv(); status.Code(err) != codes.Unavailable {
		t.Errorf("its consumer got %v, want to be sent away", err)
	}
	isDrained := func() bool {
		code, body := c.Get(drained, "/readyz")
		return code == http.StatusServiceUnavailable && strings.Contains(string(body), "ferry cluster undrain "+name)
	}
	c.Stop(drained)
	c.Start(drained)
	proctest.Await(t, "it is drained after a restart too", isDrained)

	c.Kill(third)
	traffic.awaitProgress()
	refused(t, c, second, "no node would serve", "drain", c.Nodes[second].Name)
	operate(t, c, drained, "undrain", name)
	c.AwaitReady(drained)
	traffic.check(c.GRPCAddress(drained))
}

func TestStatusShowsEachNodeWithOneFrozenAndWithoutAMajority(t *testing.T) {
	t.Parallel()
	c := proctest.NewCluster(t, 3)
	c.Nodes[0].DiskFreeLimit = 1 << 60
	c.StartAll()
	shows := func(patterns ...string) {
		t.Helper()
		proctest.Await(t, "the status shows "+strings.Join(patterns, " and "), func() bool {
			table := operate(t, c, 0, "status")
			return !slices.ContainsFunc(patterns, func(pattern string) bool { return !regexp.MustCompile(pattern).MatchString(table) })
		})
	}
	shows(`leader +ready +0 +[\d.]+MiB +[\d.]+.iB +1-\d`, `n3 +\w+ +ready`, "Publishers are held: .*n1")

	var overHTTP, overGRPC client.Cluster
	proctest.Await(t, "n2 answers", func() bool {
		_, body := c.Get(0, "/api/cluster")
		must.Succeed(t, errors.Join(json.Unmarshal(body, &overHTTP), json.Unmarshal([]byte(operate(t, c, 0, "status", "--json")), &overGRPC)))
		return overHTTP.Nodes[1].Report != nil && overGRPC.Nodes[1].Report != nil
	})
	for _, seen := range []client.Cluster{overHTTP, overGRPC} {
		if r := seen.Nodes[1].Report; seen.Alarm == "" || seen.Version != r.NewestVersion || r.Applied == 0 || r.Release == "" || r.DiskTotalBytes <= r.DataBytes {
			t.Errorf("got %+v with %+v", seen, r)
		}
	}

	c.Freeze(2)
	shows(`n2 +\w+ +ready`, `n3 +\w+ +no answer`)
	c.Kill(1)
	shows(`n1 +follower +waiting`, `n2 +follower +no answer`, "There is no leader")
	c.Restart(0)
	shows(`n1 +follower +waiting`, `n3 +follower +no answer`)
}
