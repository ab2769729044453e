package server_test

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/internal/must"
	"github.com/ferrymq/ferry/internal/proctest"
)

// nextRelease builds a ferry that supports one more version, which brings a new command for purging.
func nextRelease(t *testing.T) string {
	return proctest.Variant(t, map[string]func(string) string{
		"fsm/version.go": func(source string) string {
			return regexp.MustCompile(`NewestVersion Version = \d+`).ReplaceAllString(source, "$0 + 1") + "\ntype NextPurge struct{ PurgeQueue }\n"
		},
		"fsm/command.go": func(source string) string {
			return strings.Replace(source, "}\n\nvar kindsByType", "{make: func() Command { return new(NextPurge) }, audience: vhostUsers, since: NewestVersion},\n}\n\nvar kindsByType", 1)
		},
		"transport/grpc/topology.go": func(source string) string {
			return regexp.MustCompile(`&(fsm.PurgeQueue\{.*?\})`).ReplaceAllString(source, "&fsm.NextPurge{PurgeQueue: $1}")
		},
	})
}

func TestNodesAreUpgradedOneAtATimeAndRolledBackUntilFinalize(t *testing.T) {
	t.Parallel()
	const tooOld = "has been finalized at version .*; upgrade this node"
	next := nextRelease(t)
	c, ctx := proctest.NewCluster(t, 4, smallSegments), testContext(t)
	for i := range c.Nodes {
		c.Nodes[i].Expect = 3
	}
	startAndAwait(c, 0, 1, 2)
	traffic := startTrickle(ctx, t, c.NodeURL(0))
	run := func(program string, nodes ...int) {
		for _, i := range nodes {
			c.Stop(i)
			c.Programs[i] = program
			startAndAwait(c, i)
		}
	}
	conn := dial(t, c.NodeURL(0))
	var kept []string

	run(next, 0, 1)
	refused(t, c, 0, "node n3 supports versions up to .*upgrade every node", "finalize")
	if status := operate(t, c, 2, "status"); !strings.Contains(status, "2 of 3 nodes support a newer one") {
		t.Errorf("the status is\n%s", status)
	}
	run(next, 2)
	for range 20 { // The new program writes entries and snapshots, which the old one then reads.
		churn(ctx, t, conn, &kept)
	}
	if _, err := conn.Queue("kept").Purge(ctx); !errors.Is(err, client.ErrConflict) || !strings.Contains(err.Error(), "ferry cluster finalize") {
		t.Errorf("a new command before finalize gave %v", err)
	}
	run("", 0, 1, 2)
	sameMessages(t, drain(ctx, t, stub(t, c.GRPCAddress(2)), "kept"), kept)

	run(next, 0, 1, 2)
	c.Stop(2)
	refused(t, c, 0, "node n3 does not answer", "finalize")
	startAndAwait(c, 2)
	if got := operate(t, c, 0, "finalize"); got != fmt.Sprintf("The cluster is at version %d.\n", fsm.NewestVersion+1) {
		t.Errorf("finalize printed %q", got)
	}
	proctest.Await(t, "the new command works", func() bool {
		_, err := conn.Queue("kept").Purge(ctx)
		return err == nil
	})

	c.Stop(2)
	c.Programs[2] = ""
	for _, old := range []int{2, 3} { // A member, and then a fresh node.
		c.Start(old)
		exitsSaying(t, c, old, tooOld)
	}
	run(next, 2)
	awaitVoters(t, c, 0, 0, 1, 2)
	traffic.check(c.GRPCAddress(2))

	fresh := proctest.NewCluster(t, 1)
	fresh.Programs[0] = next
	if fresh.StartAll(); must.Get(client.ClusterStatus(ctx, fresh.URL()))(t).Version != int(fsm.NewestVersion)+1 {
		t.Error("a new cluster did not start at its program's newest version")
	}
}
