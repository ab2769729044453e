package main

import (
	"fmt"
	"io"
	"os"
	"strings"
	"testing"

	"github.com/ferrymq/ferry/internal/proctest"
)

// unmarked is what consume --json prints for the numbers from first to last, on their first delivery from queue q.
func unmarked(first, last int) string {
	var lines strings.Builder
	for n := first; n <= last; n++ {
		fmt.Fprintf(&lines, `{"body":"%d","exchange":"","key":"q","redeliveries":0}`+"\n", n)
	}
	return lines.String()
}

func TestConsumeTakesOnlyItsCount(t *testing.T) {
	s := withBroker(t)
	queue := s.declare("q")
	s.given(numbers(1, 10_000)).ok("publish", "--queue", "q", "--lines")
	s.prints(numbers(1, 3), "consume", "q", "--count", "3")
	s.prints(numbers(4, 5000), "consume", "q", "--count", "4997")
	s.prints(unmarked(5001, 10_000), "consume", "q", "--idle", "1ms", "--json")
	if info := s.info(queue); info.Ready+info.Unacked != 0 {
		t.Errorf("got %+v", info)
	}
	s.fails("missing", "consume", "missing", "--idle", "1s")
}

func TestAClosedPipeLosesNothing(t *testing.T) {
	s := withBroker(t)
	s.declare("q")
	s.given(numbers(1, 100)).ok("publish", "--queue", "q", "--lines")
	reader, writer, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer writer.Close() //nolint:errcheck // Nothing is written.
	_ = reader.Close()
	intoClosedPipe := func(args ...string) {
		j := s.job(args...)
		j.Stdout = writer
		j.start().exits(1).await(&j.stderr, "broken pipe.*still in the queue")
	}
	intoClosedPipe("consume", "q")
	s.prints(unmarked(1, 99), "consume", "q", "--count", "99", "--json")
	intoClosedPipe("get", "q")
	s.prints("100\n", "get", "q")
}

func TestAnInterruptAcknowledgesJustWhatWasWritten(t *testing.T) {
	s := withBroker(t)
	queue := s.declare("q")
	s.given(numbers(1, 5000)).ok("publish", "--queue", "q", "--lines")
	j := s.job("consume", "q", "--json", "--idle", "1ms")
	j.Stdout = nil
	pipe, err := j.StdoutPipe()
	if err != nil {
		t.Fatal(err)
	}
	j.start()
	proctest.Await(t, "some are acknowledged", func() bool { info := s.info(queue); return info.Ready+info.Unacked < 5000 })
	j.signal(os.Interrupt)
	first, err := io.ReadAll(pipe)
	if err != nil {
		t.Fatal(err)
	}
	j.exits(0)
	s.prints(strings.TrimPrefix(unmarked(1, 5000), string(first)), "consume", "q", "--json", "--idle", "100ms")
}

func TestAnOutageIsNotAnIdleQueue(t *testing.T) {
	t.Parallel()
	cluster := proctest.StartCluster(t, 1)
	s := shell{t: t, url: cluster.URL()}
	s.ok("queue", "declare", "q")
	s.ok("publish", "--queue", "q", "one")
	j := s.job("consume", "q", "--idle", "2s", "--timeout", "3s").start()
	j.await(&j.stdout, "one\n")
	cluster.Kill(0)
	j.exits(1).await(&j.stderr, "no answer within 3s")
}

func TestGet(t *testing.T) {
	s := withBroker(t)
	s.declare("q")
	s.given("a\nb\n").ok("publish", "--queue", "q", "--lines")
	s.prints("a\n", "get", "q", "--requeue")
	s.prints(`{"body":"a","exchange":"","key":"q","redeliveries":1}`+"\n", "get", "q", "--json")
	s.prints("b\n", "get", "q")
	s.fails("no message ready", "get", "q")
	s.shows("q 0 0 0 0 0 0B 0 -", "queue", "info", "q")
}
