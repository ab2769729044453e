package server_test

import (
	"bytes"
	"context"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/ferrymq/ferry/api"
	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/internal/must"
	"github.com/ferrymq/ferry/internal/proctest"
)

const repaired = "repaired a damaged file"

// withColdMessages returns a stopped cluster whose first messages in "kept" are in compacted files, and whose last are in the newest.
func withColdMessages(ctx context.Context, t *testing.T, nodes int) (c *proctest.Cluster, kept []string) {
	c = proctest.StartCluster(t, nodes, smallSegments)
	conn := dial(t, c.URL())
	proctest.Await(t, "every node has compacted its first message", func() bool {
		churn(ctx, t, conn, &kept)
		for i := range nodes {
			if len(filesWith(t, c, i, "messages/log/*.kept", kept[0])) == 0 {
				return false
			}
		}
		return true
	})
	for i := range nodes {
		proctest.Await(t, "the node has the last message", func() bool { return len(filesWith(t, c, i, "messages/log/*", kept[len(kept)-1])) > 0 })
	}
	must.Succeed(t, conn.Close())
	c.KillAll()
	return c, kept
}

func filesWith(t *testing.T, c *proctest.Cluster, node int, pattern, text string) (paths []string) {
	for _, path := range must.Get(filepath.Glob(filepath.Join(c.Nodes[node].DataDir, pattern)))(t) {
		if data, _ := os.ReadFile(path); bytes.Contains(data, []byte(text)) { // It may just have been collected.
			paths = append(paths, path)
		}
	}
	return paths
}

// A harm changes a file in which some text starts at a byte.
type harm func(path string, data []byte, at int) error

func flipped(path string, data []byte, at int) error {
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err == nil {
		_, err = file.WriteAt([]byte{^data[at+5]}, int64(at+5))
		_ = file.Close()
	}
	return err
}

func cutShort(path string, _ []byte, at int) error { return os.Truncate(path, int64(at)) }
func removed(path string, _ []byte, _ int) error   { return os.Remove(path) }

func (h harm) inflict(t *testing.T, c *proctest.Cluster, node int, pattern, text string) {
	t.Helper()
	paths := filesWith(t, c, node, pattern, text)
	if len(paths) == 0 {
		t.Fatalf("no file like %s has %.20q", pattern, text)
	}
	for _, path := range paths {
		data := must.Get(os.ReadFile(path))(t)
		must.Succeed(t, h(path, data, bytes.Index(data, []byte(text))))
	}
}

func awaitLog(t *testing.T, c *proctest.Cluster, node int, text string) {
	t.Helper()
	proctest.Await(t, "the log says: "+text, func() bool { return strings.Contains(c.Log(node), text) })
}

func TestEveryKindOfDamageIsRepairedFromPeers(t *testing.T) {
	t.Parallel()
	for name, harm := range map[string]harm{"flipped": flipped, "cut short": cutShort, "removed": removed} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			ctx := testContext(t)
			c, kept := withColdMessages(ctx, t, 3)
			harm.inflict(t, c, 0, "messages/log/*", kept[0])
			harm.inflict(t, c, 1, "messages/log/*", kept[len(kept)-1])
			harm.inflict(t, c, 1, "node.1", "Format")
			c.StartAll()
			awaitLog(t, c, 0, repaired) // By the scrub, since nothing reads the message.
			c.Kill(2)
			harm.inflict(t, c, 2, "snapshots/*.snapshot", "kept")
			c.Restart(2)
			awaitLog(t, c, 2, repaired)

			for node := range c.Nodes {
				peeked := must.Get(stub(t, c.GRPCAddress(node)).Peek(ctx, &api.PeekRequest{Queue: "kept", Limit: 1000}))(t)
				var bodies []string
				for _, m := range peeked.GetMessages() {
					bodies = append(bodies, string(m.GetMessage().GetBody()))
				}
				sameMessages(t, bodies, kept)
			}
			c.Kill(0) // Those that dropped entries vote again.
			c.AwaitReady(c.Leader())
			sameMessages(t, drain(ctx, t, stub(t, c.GRPCAddress(c.Leader())), "kept"), kept)
		})
	}
}

func TestReadsWaitForRepairsWhenEveryNodeHasADifferentDamagedMessage(t *testing.T) {
	t.Parallel()
	ctx := testContext(t)
	c, kept := withColdMessages(ctx, t, 3)
	for node := range c.Nodes {
		harm(flipped).inflict(t, c, node, "messages/log/*", kept[node])
	}
	c.StartAll()
	sameMessages(t, drain(ctx, t, stub(t, c.GRPCAddress(0)), "kept"), kept)
	awaitLog(t, c, 0, "messages_from_peers=1")
}

func TestAMessageWithNoSoundCopyIsNeitherDeliveredNorSkipped(t *testing.T) {
	t.Parallel()
	ctx := testContext(t)
	c, kept := withColdMessages(ctx, t, 1)
	harm(flipped).inflict(t, c, 0, "messages/log/*", kept[0])
	c.StartAll()
	conn := dial(t, c.URL())
	must.Succeed(t, conn.Queue("kept").Update(ctx, client.DeliveryLimit(0)))
	for range 2 {
		err := conn.Queue("kept").Consume(ctx, func(_ context.Context, m *client.Message) error {
			t.Errorf("got %.20q", m.Body)
			return nil
		}, client.Prefetch(1))
		if err == nil || !strings.Contains(err.Error(), "no node has a sound copy") {
			t.Fatalf("consuming gave: %v", err)
		}
	}
	awaitLog(t, c, 0, `messages=1 queues="\"kept\" in \"/\"`)
	awaitLog(t, c, 0, "cannot repair a damaged file")
	if !strings.Contains(c.Log(0), c.Nodes[0].DataDir) {
		t.Error("the log names no file")
	}

	proctest.Await(t, "the message is back", func() bool { return must.Get(conn.Queue("kept").Info(ctx))(t).Ready == len(kept) })
	must.Get(conn.Queue("kept").Purge(ctx))(t)
	awaitLog(t, c, 0, repaired)
}

func TestALostMessageThatTheLeaderMustReadIsParkedAndHoldsUpNoOther(t *testing.T) {
	t.Parallel()
	ctx := testContext(t)
	c := proctest.StartCluster(t, 1)
	conn := dial(t, c.URL())
	arrivals := must.Get(conn.DeclareQueue(ctx, "arrivals"))(t)
	failing := must.Get(conn.DeclareQueue(ctx, "failing", client.DeadLetterQueue("arrivals")))(t)
	for _, body := range []string{"lost and delayed", "sound and delayed"} {
		must.Succeed(t, arrivals.Publish(ctx, []byte(body), client.Delay(3*time.Second)))
	}
	must.Succeed(t, failing.PublishBatch(ctx, [][]byte{[]byte("lost and dead"), []byte("sound and dead")}))
	must.Succeed(t, conn.Admin().Backup(ctx, io.Discard)) // For its snapshot.
	c.Stop(0)
	harm(flipped).inflict(t, c, 0, "messages/log/*", "lost and delayed")
	harm(flipped).inflict(t, c, 0, "messages/log/*", "lost and dead")
	c.StartAll()
	must.Succeed(t, failing.Update(ctx, client.MessageTTL(time.Millisecond)))
	proctest.Await(t, "the sound messages arrive", func() bool { return must.Get(arrivals.Info(ctx))(t).Ready == 2 })

	must.Succeed(t, conn.Close())
	c.Restart(0)
	admin := dial(t, c.URL()).Admin()
	parked := must.Get(admin.Parked(ctx))(t)
	if len(parked) != 2 || parked[0].Reason != client.ReasonDamaged || parked[1].Reason != client.ReasonDamaged || parked[1].Queue != "failing" {
		t.Fatalf("parked: %+v", parked)
	}
	must.Get(admin.DiscardParked(ctx, parked[0].ID, parked[1].ID))(t)
	awaitLog(t, c, 0, repaired)
	must.Succeed(t, admin.Backup(ctx, io.Discard))
}

func TestANodeKeepsItsDamagedLogUntilTheOthersCanDoWithoutIt(t *testing.T) {
	t.Parallel()
	ctx := testContext(t)
	c, kept := withColdMessages(ctx, t, 3)
	harm(cutShort).inflict(t, c, 0, "messages/log/*", kept[len(kept)-1])
	before := must.Get(filepath.Glob(filepath.Join(c.Nodes[0].DataDir, "messages/log/*.open")))(t)
	harm(cutShort).inflict(t, c, 0, "messages/log/*.open", "FERRYLOG")
	c.Start(0)
	c.Start(1)
	awaitLog(t, c, 0, "ferry cluster recover")
	must.Get(os.Stat(before[0]))(t)
	c.StartAll()
	sameMessages(t, drain(ctx, t, stub(t, c.GRPCAddress(0)), "kept"), kept)
}

func TestALoneNodeThatHasLostItsLogRefusesToStart(t *testing.T) {
	c := proctest.StartCluster(t, 1)
	c.Stop(0)
	must.Succeed(t, os.RemoveAll(filepath.Join(c.Nodes[0].DataDir, "messages")))
	must.Succeed(t, os.RemoveAll(filepath.Join(c.Nodes[0].DataDir, "snapshots"))) // Only the record then shows that there was a log.
	c.Start(0)
	if code := c.AwaitExit(0); code == 0 || !strings.Contains(c.Log(0), "has lost its files") || !strings.Contains(c.Log(0), "ferry restore") {
		t.Errorf("the node exited with code %d", code)
	}
}
