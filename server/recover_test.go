package server_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/ferrymq/ferry/api"
	"github.com/ferrymq/ferry/internal/must"
	"github.com/ferrymq/ferry/internal/proctest"
)

func TestAClusterIsRecoveredFromOneSurvivor(t *testing.T) {
	t.Parallel()
	c, ctx := proctest.StartCluster(t, 3, smallSegments), testContext(t)
	recoverFrom := func(dir, want string, succeeds bool, flags ...string) {
		t.Helper()
		output, err := ferry(t, append([]string{"cluster", "recover", "--data", dir}, flags...)...)
		if (err == nil) != succeeds || !regexp.MustCompile("(?s)"+want).MatchString(output) {
			t.Fatalf("recovery gave %v, want %q\n%s", err, want, output)
		}
	}
	survivor, missing := c.Nodes[0].DataDir, filepath.Join(c.Dir, "missing")
	conn := dial(t, c.NodeURL(0))
	var kept []string
	for range 20 { // Enough that some bodies lie below a snapshot.
		churn(ctx, t, conn, &kept)
	}
	must.Get(subscribe(ctx, t, stub(t, c.GRPCAddress(1)), &api.Subscribe{Queue: "kept", Prefetch: 2}).Recv())(t)
	operate(t, c, 1, "drain", "n1")
	recoverFrom(survivor, "in use by another process", false, "--yes")
	c.KillAll()

	recoverFrom(missing, "not a node's data folder", false, "--yes")
	if _, err := os.Stat(missing); err == nil {
		t.Error("a mistyped folder was created")
	}
	recoverFrom(c.Nodes[1].DataDir, `node n2 ends at term \d+, entry \d+.*for good: n1, n3.*confirmed after about 2\d+-.* is lost.*no terminal`, false)
	recoverFrom(survivor, "Recovered", true, "--yes")
	c.Start(0)
	c.Kill(0)
	recoverFrom(survivor, "Recovered", true, "--yes") // As someone would who could not tell whether it had finished.
	startAndAwait(c, 0)

	// The old nodes would be a majority of the old cluster.
	c.Start(1)
	c.Start(2)
	exitsSaying(t, c, 1, "recovered without it")
	exitsSaying(t, c, 2, "recovered without it")
	awaitVoters(t, c, 0, 0)
	if log := c.Log(0); !strings.Contains(log, "node n2 at") {
		t.Error("the survivor did not say whom it turned away")
	}

	wipe(t, c, 1, 2)
	startAndAwait(c, 1, 2)
	awaitVoters(t, c, 0, 0, 1, 2)
	c.Kill(0)
	sameMessages(t, drain(ctx, t, stub(t, c.GRPCAddress(1)), "kept"), kept)
}
