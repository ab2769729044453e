package fsm

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/ferrymq/ferry/message"
)

func liveHeap() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func allocated(do func()) uint64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	do()
	runtime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc
}

// repeat applies the commands for each number, a hundred numbers to an entry, and forgets the entries' bytes.
func (c *cluster) repeat(count int, commands func(i int) []Command) {
	for from := 0; from < count; from += 100 {
		var requests []request
		for i := from; i < min(from+100, count); i++ {
			for _, cmd := range commands(i) {
				requests = append(requests, request{guest, cmd})
			}
		}
		for _, answer := range c.commit(c.batch("n1", requests...)).Answers {
			if answer.Err != nil || len(answer.Refusals) > 0 {
				c.tb.Fatal(answer.Err, answer.Refusals)
			}
		}
		c.log[len(c.log)-1].Data = nil
		c.pass(time.Millisecond)
	}
}

func publishing(m message.Message, schedule Schedule) Command {
	p := carry(&m)
	p.Schedule = schedule
	return &Publish{Publishings: []Publishing{p}}
}

func usedQueue(i int) []Command {
	name := fmt.Sprintf("customer.%06d", i)
	return []Command{
		&DeclareQueue{Name: name}, &Bind{Binding{Exchange: "amq.direct", Queue: name, Key: name}}, publishing(message.Message{Key: name}, Schedule{}),
	}
}

// The collector lets the heap grow to twice what is live, so these are half of what a node may take.
func TestMemoryForEach(t *testing.T) {
	random, body := rand.New(rand.NewPCG(1, 1)), make([]byte, 100)
	later := func(spread time.Duration) Schedule {
		return Schedule{At: startOfTests.add(time.Hour + time.Duration(random.Int64N(int64(spread))))}
	}
	one := func(cmd Command) []Command { return []Command{cmd} }
	for _, test := range []struct {
		name         string
		count, limit int64
		commands     func(i int) []Command
	}{
		{"queued message", 100_000, 5, func(int) []Command { return one(publishing(message.Message{Key: "jobs", Body: body}, Schedule{})) }},
		{"delayed message", 50_000, 12, func(int) []Command {
			return one(publishing(message.Message{Key: "jobs", Body: body}, later(time.Second)))
		}},
		{"delayed message with an id, due within a month", 50_000, 32, func(i int) []Command {
			return one(publishing(message.Message{Key: "jobs", Body: body, Handling: message.Handling{ID: fmt.Sprint(i)}}, later(30*24*time.Hour)))
		}},
		{"queue", 10_000, 700, func(i int) []Command { return usedQueue(i)[:1] }},
		{"quorum queue", 10_000, 800, func(i int) []Command {
			return one(&DeclareQueue{Name: fmt.Sprint(i), Dialect: Dialect{Flavor: Quorum}})
		}},
		{"queue with a binding and a message", 10_000, 1400, usedQueue},
	} {
		c := newCluster(t)
		c.must(guest, &DeclareQueue{Name: "jobs"})
		before := liveHeap()
		c.repeat(int(test.count), test.commands)
		c.state.Snapshot()
		each := (liveHeap() - before) / test.count
		if t.Logf("a %s takes %d bytes", test.name, each); each > test.limit {
			t.Errorf("a %s takes %d bytes, want at most %d", test.name, each, test.limit)
		}
		runtime.KeepAlive(c)
	}
}

// What it allocates stands for the time that the log waits.
func TestSnapshotCapturesOnlyWhatHasChanged(t *testing.T) {
	c := newCluster(t)
	c.repeat(5000, usedQueue)
	for left := 5000; left > 0; left -= 1000 {
		if got := c.state.PrepareSnapshot(1000); got != left-1000 {
			t.Fatalf("%d queues are left to prepare, want %d", got, left-1000)
		}
	}
	c.repeat(3, usedQueue)
	if got := allocated(func() { c.state.Snapshot() }); got > 32<<10 {
		t.Errorf("a snapshot of 5,000 queues, 3 of them changed, allocates %d bytes", got)
	}
	checkInvariants(t, restored(t, c.state))
}

type fullDisk struct{ writes int }

func (d *fullDisk) Write([]byte) (int, error) {
	d.writes++
	return 0, io.ErrShortWrite
}

func TestSnapshotIsWrittenInPieces(t *testing.T) {
	c := newCluster(t)
	c.must(guest, &DeclareQueue{Name: "jobs"})
	jobs := c.state.vhosts[DefaultVHost].queues["jobs"]
	for i := range uint64(500_000) {
		c.state.enqueue(jobs, item{ref: message.Ref{Index: i * i, Size: 1}, arrived: Time(i * i * i)}, &message.Envelope{})
	}
	snap := c.state.Snapshot()
	var size int64
	if got := allocated(func() { size, _ = snap.WriteTo(io.Discard) }); size < 16*spillBytes || got > 8*spillBytes {
		t.Errorf("writing a snapshot of %d bytes allocates %d", size, got)
	}
	if again := restored(t, c.state); !bytes.Equal(again.Snapshot().Encode(), snap.Encode()) || again.queues[jobs.id].waiting.len != 500_000 {
		t.Error("a snapshot of many pieces restores another state")
	}
	var disk fullDisk
	if _, err := snap.WriteTo(&disk); !errors.Is(err, io.ErrShortWrite) || disk.writes != 1 {
		t.Errorf("got %v after %d writes, want the first write's error", err, disk.writes)
	}
}

func TestVirtualHostsDelayedMessagesMergeAndGoAtOnce(t *testing.T) {
	c, random := newCluster(t), rand.New(rand.NewPCG(1, 1))
	tickets := map[string][]Ticket{}
	for i := range uint64(30_000) {
		name := fmt.Sprint(i % 10)
		if c.state.vhosts[name] == nil {
			c.must(guest, &CreateVHost{name})
		}
		ticket := Ticket{startOfTests + 1 + Time(random.IntN(1000)), message.Ref{Index: i + 1, Size: 1}}
		c.state.delay(c.state.vhosts[name], ticket, fmt.Sprint(i), false)
		tickets[name] = append(tickets[name], ticket)
	}
	for _, name := range []string{"3", "7"} {
		if got := allocated(func() { c.must(guest, &DeleteVHost{name}) }); got > 16<<10 {
			t.Errorf("deleting a virtual host allocates %d bytes", got)
		}
		delete(tickets, name)
		want := slices.Concat(inOrder(tickets)...)
		slices.SortFunc(want, Ticket.compare)
		want = slices.DeleteFunc(want, func(t Ticket) bool { return t.Due > startOfTests+500 })
		for _, limit := range []int{0, 1, 7, 1000, len(want), len(want) + 1} {
			if got := c.state.DueBy(startOfTests+500, limit); !slices.Equal(got, want[:min(limit, len(want))]) {
				t.Errorf("with a limit of %d, %d tickets are due, and not the first of the %d", limit, len(got), len(want))
			}
		}
	}
}
