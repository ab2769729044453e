package server_test

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/ferrytest"
	"github.com/ferrymq/ferry/internal/must"
	"github.com/ferrymq/ferry/internal/proctest"
)

// transfer moves messages from one queue to the other and back by atomic commits, until ctx ends.
func transfer(ctx context.Context, conn *client.Conn, left, right client.Queue) (moved int) {
	for ; ctx.Err() == nil; left, right = right, left {
		if delivery, err := left.Get(ctx); err == nil {
			commit := conn.Atomic()
			commit.Ack(delivery)
			commit.Publish(right, delivery.Body)
			if commit.Commit(ctx) == nil {
				moved++
			}
		}
	}
	return moved
}

func TestARestoredNodeOutlastsAnOldOneThatComesBack(t *testing.T) {
	t.Parallel()
	c := proctest.StartCluster(t, 3)
	file := filepath.Join(t.TempDir(), "backup")
	runFerry(t, "backup", file, "--url", c.URL())
	c.KillAll()
	must.Succeed(t, os.RemoveAll(c.Nodes[0].DataDir))
	runFerry(t, "restore", file, "--name", c.Nodes[0].Name, "--data", c.Nodes[0].DataDir)
	c.Start(1)
	c.Start(0)
	awaitLog(t, c, 0, "belongs to another cluster")
	c.Restart(0)
	c.AwaitReady(0)
}

// A hookedWriter calls first before it takes anything.
type hookedWriter struct {
	bytes.Buffer
	first func()
}

func (w *hookedWriter) Write(data []byte) (int, error) {
	if w.Len() == 0 {
		w.first()
	}
	return w.Buffer.Write(data)
}

func TestABackupEndsWithItsUser(t *testing.T) {
	t.Parallel()
	url, ctx := ferrytest.Start(t), testContext(t)
	conn := dial(t, url)
	const stored = 48 // MiB, which is well past what gRPC and the sockets buffer.
	must.Succeed(t, must.Get(conn.DeclareQueue(ctx, "big"))(t).PublishBatch(ctx, slices.Repeat([][]byte{make([]byte, 1<<20)}, stored)))
	must.Succeed(t, conn.Admin().CreateUser(ctx, "leaver", "secret", client.Administrator))
	leaver := dial(t, strings.Replace(url, "guest:guest", "leaver:secret", 1))
	file := &hookedWriter{first: func() { must.Succeed(t, conn.Admin().SetTags(ctx, "leaver")) }}
	if err := leaver.Admin().Backup(ctx, file); err == nil || !strings.Contains(err.Error(), "administrator") || file.Len() >= stored<<20 {
		t.Errorf("got %d bytes and %v", file.Len(), err)
	}
}

func TestABackupUnderLoadIsOfOneMomentAndStartsANewCluster(t *testing.T) {
	t.Parallel()
	old, ctx := proctest.StartCluster(t, 3, smallSegments), testContext(t)
	conn := dial(t, old.URL())
	left, right := must.Get(conn.DeclareQueue(ctx, "left"))(t), must.Get(conn.DeclareQueue(ctx, "right"))(t)
	var want []string
	for i := range 200 {
		want = append(want, fmt.Sprintf("%03d %s", i, bytes.Repeat([]byte{'x'}, 20_000)))
		left.PublishAsync(ctx, []byte(want[i]))
	}
	must.Succeed(t, conn.Flush(ctx))
	must.Get(left.Get(ctx, client.Lease(2*time.Second)))(t) // It returns to its queue in the new cluster.

	loading, stop := context.WithCancel(ctx)
	moved := make(chan int)
	go func() { moved <- transfer(loading, conn, left, right) }()
	file := filepath.Join(t.TempDir(), "backup")
	runFerry(t, "backup", file, "--url", old.NodeURL((old.Leader()+1)%3))
	if stop(); <-moved == 0 {
		t.Error("nothing moved during the backup, so the test shows too little")
	}
	must.Succeed(t, left.Publish(ctx, []byte("too late")))
	if info := must.Get(os.Stat(file))(t); info.Mode().Perm() != 0o600 || info.Size() > 5<<20 {
		t.Errorf("the backup of 4 MB has %d bytes and mode %v", info.Size(), info.Mode())
	}
	old.KillAll()

	fresh := proctest.NewCluster(t, 3, smallSegments)
	runFerry(t, "restore", file, "--name", fresh.Nodes[1].Name, "--data", fresh.Nodes[1].DataDir)
	fresh.StartAll()
	fresh.Kill(1)
	conn, broker := dial(t, fresh.URL()), stub(t, fresh.GRPCAddress(fresh.Leader()))
	proctest.Await(t, "the old cluster's clients have let go", func() bool {
		return !slices.ContainsFunc(must.Get(conn.Queues(ctx))(t), func(q client.QueueInfo) bool { return q.Unacked > 0 })
	})
	got := append(drain(ctx, t, broker, "left"), drain(ctx, t, broker, "right")...)
	slices.Sort(got)
	sameMessages(t, got, want)
}
