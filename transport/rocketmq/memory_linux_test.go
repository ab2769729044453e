package rocketmq_test

import (
	"net"
	"strings"
	"testing"

	"github.com/ferrymq/ferry/internal/proctest"
	"github.com/ferrymq/ferry/server"
)

func TestMemoryHoldsAgainstLargeSendsAndUnreadPulls(t *testing.T) {
	proctest.SkipUnderRace(t)
	t.Parallel()
	const limit, clients = 256 << 20, 40
	cluster := proctest.StartCluster(t, 1, func(c *server.Config) { c.MemoryLimit = limit })
	large := send("orders", strings.Repeat("x", 3<<20))
	packed := send("orders", compress(t, "zlib", string(large.body))).with("f", "1")
	var peers []*peer
	for range clients {
		p := connect(t, cluster.RocketMQAddress(0))
		p.expect(0, send("small", "hello"))
		peers = append(peers, p)
	}
	answers := make(chan (<-chan frame), 3*clients)
	for _, p := range peers {
		go func() {
			answers <- p.start(packed)
			answers <- p.start(large)
			answers <- p.start(large)
		}()
	}
	for range 3 * clients {
		peers[0].await(0, <-answers)
	}
	for range 3 {
		socket := must(net.Dial("tcp", cluster.RocketMQAddress(0)))(t)
		t.Cleanup(func() { _ = socket.Close() })
		for offset := range 8 {
			must(socket.Write(pull("orders", offset).encode()))(t)
		}
	}
	for offset := range 8 {
		peers[0].expect(0, pull("orders", offset))
	}
	peak := cluster.PeakMemory(0)
	if t.Logf("the node peaked at %d MiB", peak>>20); peak >= limit {
		t.Error("that is past its limit")
	}
}
