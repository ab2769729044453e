package server_test

import (
	"context"
	"encoding/json"
	"os/exec"
	"regexp"
	"slices"
	"testing"
	"time"

	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/internal/must"
	"github.com/ferrymq/ferry/internal/proctest"
)

// ferry runs the command line, and returns all that it printed.
func ferry(t *testing.T, args ...string) (string, error) {
	cmd := exec.CommandContext(t.Context(), proctest.Binary(t), args...)
	cmd.Env = []string{"GORACE=atexit_sleep_ms=0", "FERRY_TIMEOUT=1m"}
	output, err := cmd.CombinedOutput()
	return string(output), err
}

// runFerry is ferry for a command that must succeed.
func runFerry(t *testing.T, args ...string) string {
	t.Helper()
	output, err := ferry(t, args...)
	if err != nil {
		t.Fatalf("ferry %q: %v\n%s", args, err, output)
	}
	return output
}

// operate runs `ferry cluster` through one node.
func operate(t *testing.T, c *proctest.Cluster, through int, args ...string) string {
	t.Helper()
	return runFerry(t, append([]string{"cluster", "--url", c.NodeURL(through)}, args...)...)
}

func refused(t *testing.T, c *proctest.Cluster, through int, reason string, args ...string) {
	t.Helper()
	output, err := ferry(t, append([]string{"cluster", "--url", c.NodeURL(through)}, args...)...)
	if err == nil || !regexp.MustCompile(reason).MatchString(output) {
		t.Fatalf("ferry cluster %q gave %v, want a refusal with %q\n%s", args, err, reason, output)
	}
}

func exitsSaying(t *testing.T, c *proctest.Cluster, i int, reason string) {
	t.Helper()
	if code := c.AwaitExit(i); code != 1 || !regexp.MustCompile(`ferry: .*`+reason+`.*\n$`).MatchString(c.Log(i)) {
		t.Fatalf("node %d exited with code %d, want 1 and %q", i, code, reason)
	}
}

// awaitVoters waits until a node sees exactly these members, all of them voters.
func awaitVoters(t *testing.T, c *proctest.Cluster, through int, want ...int) {
	t.Helper()
	proctest.Await(t, "the members have changed", func() bool {
		var seen client.Cluster
		_, body := c.Get(through, "/api/cluster")
		return json.Unmarshal(body, &seen) == nil && slices.EqualFunc(seen.Nodes, slices.Sorted(slices.Values(want)),
			func(n client.Node, i int) bool { return n.Voter && n.Name == c.Nodes[i].Name })
	})
}

// A trickle publishes numbered messages until it is checked. The client rides out every change, so any error fails the test.
type trickle struct {
	load
	queue string
}

func startTrickle(ctx context.Context, t *testing.T, url string) *trickle {
	conn := dial(t, url)
	l := &trickle{load: load{t: t, ctx: ctx}, queue: "trickle"}
	q := must.Get(conn.DeclareQueue(ctx, l.queue))(t)
	pace := time.Tick(20 * time.Millisecond)
	l.repeat(&l.plain, func(first int) (int, error) {
		<-pace
		return l.publish(q, first, 10)
	})
	t.Cleanup(l.stop)
	l.awaitProgress()
	return l
}

func (l *trickle) awaitProgress() {
	before := l.plain.Load()
	proctest.Await(l.t, "more is confirmed", func() bool { return l.t.Failed() || l.plain.Load() > before+20 })
}

func (l *trickle) stop() {
	l.stopped.Store(true)
	l.running.Wait()
}

// check stops the trickle, and expects all of it, once and in order, from one node's own disk.
func (l *trickle) check(address string) {
	l.t.Helper()
	l.awaitProgress()
	l.stop()
	sameMessages(l.t, drain(l.ctx, l.t, stub(l.t, address), l.queue), sequence(l.queue, int(l.plain.Load())))
}
