package main

import (
	"os"
	"testing"

	"github.com/ferrymq/ferry/ferrytest"
	"github.com/ferrymq/ferry/internal/load"
	"github.com/ferrymq/ferry/internal/proctest"
)

func TestBenchAccountsForEveryMessage(t *testing.T) {
	t.Parallel()
	s := shell{t: t, url: ferrytest.StartCluster(t, 3).NodeURL(0)}
	r := decode[load.Result](s, "bench", "--size", "100", "--duration", "500ms", "--unconfirmed", "20")
	if r.Confirmed == 0 || r.Delivered != r.Confirmed || r.Size != 100 || r.Rate != float64(r.Confirmed)/r.Seconds || r.DeliveryLatency.P50 <= 0 {
		t.Errorf("got %+v", r)
	}
	j := s.job("bench", "--duration", "100ms", "--unconfirmed", "1").start().exits(0)
	j.await(&j.stderr, "on 3 nodes")
	j.await(&j.stdout, "0 missing, 0 corrupt, 0 duplicated, 0 out of order, 0 left in the queue")
	s.prints("[]\n", "queue", "list", "--json")
}

func TestBenchKeepsToItsURLWhenNodesAdvertiseOtherPorts(t *testing.T) {
	t.Parallel()
	silent := listen(t, "127.0.0.1:0").Addr().String()
	s := onFreePorts(shell{t: t})
	node := s.job("serve", "--client-advertise", silent).start()
	s.url = "ferry://" + node.await(&node.stderr, `msg=ready grpc=(\S+)`)
	if r := decode[load.Result](s, "bench", "--duration", "100ms"); r.Delivered == 0 {
		t.Errorf("got %+v", r)
	}
}

func TestBenchDeletesItsQueueOnAnInterrupt(t *testing.T) {
	s := withBroker(t)
	j := s.job("bench", "--duration", "1h", "--unconfirmed", "1", "--publishers", "1").start()
	j.await(&j.stderr, `a second +\d+ confirmed`)
	j.signal(os.Interrupt).exits(130)
	s.prints("[]\n", "queue", "list", "--json")
}

func TestBenchFailsWhenMessagesGoMissing(t *testing.T) {
	s := withBroker(t)
	conn := s.dial()
	j := s.job("bench", "--duration", "3s", "--timeout", "4s", "--consumers", "1", "--prefetch", "1", "--backlog", "100").start()
	proctest.Await(t, "a purge takes some of its messages", func() bool {
		names, err := queueNames(t.Context(), conn)
		if err != nil || len(names) == 0 {
			return false
		}
		purged, err := conn.Queue(names[0]).Purge(t.Context())
		return err == nil && purged > 0
	})
	j.exits(1).await(&j.stdout, `Faults +[1-9]\d* missing`)
}
