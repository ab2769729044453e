package server_test

import (
	"context"
	"encoding/binary"
	"strconv"
	"testing"

	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/internal/must"
	"github.com/ferrymq/ferry/internal/proctest"
)

func TestRetentionFreesTheDiskAndTheRestOutlivesARestart(t *testing.T) {
	const size, kept, total = 10_000, 100, 3000
	c, ctx := proctest.StartCluster(t, 1, smallSegments), testContext(t)
	s := must.Get(dial(t, c.URL()).DeclareStream(ctx, "s", client.Partitions(4), client.MaxLengthBytes(kept*size)))(t)
	// consume has the group handle some messages, which must be among those that are kept, and new to it.
	seen := map[uint64]bool{}
	consume := func(count int) {
		consuming, stop := context.WithCancel(ctx)
		defer stop()
		must.Succeed(t, s.Group("g").Consume(consuming, func(_ context.Context, r *client.Record) error {
			n := binary.BigEndian.Uint64(r.Body)
			if n < total-kept || seen[n] {
				t.Errorf("got message %d (again: %v)", n, seen[n])
			}
			if seen[n] = true; len(seen) == count {
				stop()
			}
			return nil
		}))
	}
	body := make([]byte, size)
	for n := range total {
		binary.BigEndian.PutUint64(body, uint64(n))
		if confirmation := s.PublishAsync(ctx, body, client.OrderKey(strconv.Itoa(n))); n%50 == 49 {
			must.Succeed(t, confirmation.Wait(ctx))
		}
	}
	consume(kept / 2)
	proctest.Await(t, "29 MB of removed messages have been collected", func() bool { return folderBytes(c.Nodes[0].DataDir) < 4<<20 })
	c.Kill(0)
	c.Restart(0)
	consume(kept)
	if lag := must.Get(s.Group("g").Info(ctx))(t).Lag; lag != 0 || len(seen) != kept {
		t.Errorf("handled %d messages with a lag of %d; want %d and 0", len(seen), lag, kept)
	}
}
