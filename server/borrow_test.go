package server_test

import (
	"bytes"
	"fmt"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/ferrymq/ferry/internal/must"
	"github.com/ferrymq/ferry/node/disk"
	"github.com/ferrymq/ferry/server"
)

// garbling is a disk that damages the next write of a text as it is made.
type garbling struct {
	disk.OS
	text  []byte
	armed *atomic.Bool
}

type garblingFile struct {
	disk.File
	garbling
}

func (g garbling) Open(path string) (disk.File, error) {
	file, err := g.OS.Open(path)
	return garblingFile{file, g}, err
}

func (g garbling) Append(path string, offset int64, _ disk.Caching) (disk.Appender, error) {
	return disk.AppendTo(g, path, offset)
}

func (f garblingFile) WriteAt(data []byte, offset int64) (int, error) {
	if bytes.Contains(data, f.text) && f.armed.Swap(false) {
		data = bytes.ReplaceAll(data, f.text, bytes.ToUpper(f.text))
	}
	return f.File.WriteAt(data, offset)
}

func TestAnEntryThatIsDamagedBeforeItIsAppliedComesFromAPeer(t *testing.T) {
	t.Parallel()
	plan, servers := startInProcess(t, 3, func(_ int, c *server.Config) { c.SegmentBytes = 256 << 10 }) // The cache is half of that.
	ctx := testContext(t)
	must.Succeed(t, servers[2].Stop())

	// The node catches up with one append, whose last entry pushes its first out of the cache.
	queue := must.Get(dial(t, plan.NodeURL(0)).DeclareQueue(ctx, "q"))(t)
	sent := []string{"the damaged one", fmt.Sprintf("%*s", 150<<10, "a large one")}
	for _, body := range sent {
		must.Succeed(t, queue.Publish(ctx, []byte(body)))
	}
	armed := new(atomic.Bool)
	armed.Store(true)
	plan.Nodes[2].FS = garbling{text: []byte(sent[0]), armed: armed}
	start(t, plan.Nodes[2])

	if got := drain(ctx, t, stub(t, plan.GRPCAddress(2)), "q"); armed.Load() || !slices.Equal(got, sent) {
		t.Errorf("the node gave %.20q; the damage is still to come: %v", got, armed.Load())
	}
}
