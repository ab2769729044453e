package server_test

import (
	"bytes"
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/ferrymq/ferry/api"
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
	check(t, conn.Close())
	c.KillAll()
	return c, kept
}

func filesWith(t *testing.T, c *proctest.Cluster, node int, pattern, text string) (paths []string) {
	for _, path := range must(filepath.Glob(filepath.Join(c.Nodes[node].DataDir, pattern)))(t) {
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
		data := must(os.ReadFile(path))(t)
		check(t, h(path, data, bytes.Index(data, []byte(text))))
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
				peeked := must(stub(t, c.GRPCAddress(node)).Peek(ctx, &api.PeekRequest{Queue: "kept", Limit: 1000}))(t)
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
	got, err := stub(t, c.GRPCAddress(0)).Get(ctx, &api.GetRequest{Queue: "kept", AutoAck: true, Lease: durationpb.New(time.Second)})
	if err == nil || !strings.Contains(err.Error(), "is damaged on node n1") {
		t.Fatalf("got %.40v, %v", got, err)
	}
	awaitLog(t, c, 0, "purge the queue")
	if !strings.Contains(c.Log(0), c.Nodes[0].DataDir) {
		t.Error("the log names no file")
	}

	conn := dial(t, c.URL())
	proctest.Await(t, "the message is back", func() bool { return must(conn.Queue("kept").Info(ctx))(t).Ready == len(kept) })
	must(conn.Queue("kept").Purge(ctx))(t)
	awaitLog(t, c, 0, repaired)
}

func TestANodeKeepsItsDamagedLogUntilTheOthersCanDoWithoutIt(t *testing.T) {
	t.Parallel()
	ctx := testContext(t)
	c, kept := withColdMessages(ctx, t, 3)
	harm(cutShort).inflict(t, c, 0, "messages/log/*", kept[len(kept)-1])
	before := must(filepath.Glob(filepath.Join(c.Nodes[0].DataDir, "messages/log/*.open")))(t)
	harm(cutShort).inflict(t, c, 0, "messages/log/*.open", "FERRYLOG")
	c.Start(0)
	c.Start(1)
	awaitLog(t, c, 0, "ferry cluster recover")
	must(os.Stat(before[0]))(t)
	c.StartAll()
	sameMessages(t, drain(ctx, t, stub(t, c.GRPCAddress(0)), "kept"), kept)
}

func TestALoneNodeThatHasLostItsLogRefusesToStart(t *testing.T) {
	c := proctest.StartCluster(t, 1)
	c.Stop(0)
	check(t, os.RemoveAll(filepath.Join(c.Nodes[0].DataDir, "messages")))
	check(t, os.RemoveAll(filepath.Join(c.Nodes[0].DataDir, "snapshots"))) // Only the record then shows that there was a log.
	c.Start(0)
	if code := c.AwaitExit(0); code == 0 || !strings.Contains(c.Log(0), "has lost its files") || !strings.Contains(c.Log(0), "ferry restore") {
		t.Errorf("the node exited with code %d", code)
	}
}
