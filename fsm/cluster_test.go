package fsm

import (
	"bytes"
	"math"
	"slices"
	"testing"

	"github.com/ferrymq/ferry/message"
)

// startOfTests is 2030-01-01.
const startOfTests Time = 1_893_456_000_000

// A cluster is a state with what stands around it in a real one: a log, a leader's stamp and term, and sessions.
type cluster struct {
	tb    testing.TB
	state *State
	log   []Entry
	stamp Stamp
	term  uint64
	nodes map[NodeID]*sender
}

// A sender is a node's side of its session.
type sender struct {
	id      SessionID
	batches uint64
}

type request struct {
	caller Caller
	cmd    Command
}

var guest = Caller{User: "guest", VHost: DefaultVHost}

// newCluster returns a cluster with the default virtual host and administrator.
func newCluster(tb testing.TB) *cluster {
	c := &cluster{tb: tb, state: New(), stamp: Stamp{startOfTests, startOfTests}, term: 1, nodes: map[NodeID]*sender{}}
	c.must(Caller{}, &Initialize{User: guest.User, Hash: "guest"})
	return c
}

func (c *cluster) sender(node NodeID) *sender {
	if c.nodes[node] == nil {
		c.nodes[node] = &sender{id: SessionID{node, 1}}
	}
	return c.nodes[node]
}

func (c *cluster) restart(node NodeID) {
	c.nodes[node] = &sender{id: SessionID{node, c.sender(node).id.Epoch + 1}}
}

// batch encodes a node's next batch.
func (c *cluster) batch(node NodeID, requests ...request) []byte {
	from := c.sender(node)
	from.batches++
	batch := StartBatch(nil, from.id, from.batches)
	for _, r := range requests {
		batch = AppendCommand(batch, r.caller, r.cmd)
	}
	return batch
}

// commit puts batches in the log as one entry, and applies it.
func (c *cluster) commit(batches ...[]byte) *Effects {
	data := EntryHeader(c.stamp)
	for _, batch := range batches {
		data = AppendBatch(data, batch)
	}
	c.log = append(c.log, Entry{Index: uint64(len(c.log) + 1), Term: c.term, Data: data})
	return mustApply(c.tb, c.state, c.log[len(c.log)-1])
}

// must runs a command that has to succeed.
func (c *cluster) must(caller Caller, cmd Command) Result {
	c.tb.Helper()
	result := c.commit(c.batch("n1", request{caller, cmd})).Answers[0].Result
	if result.Err != nil {
		c.tb.Fatalf("%T: %v", cmd, result.Err)
	}
	return result
}

func (c *cluster) stored(ref message.Ref) message.Encoded {
	return c.log[ref.Index-1].Data[ref.Offset:][:ref.Size]
}

// nameOf reads a message from the log. Its body is its name.
func (c *cluster) nameOf(ref message.Ref) string {
	m, err := c.stored(ref).Decode()
	if err != nil {
		c.tb.Fatalf("message %v: %v", ref, err)
	}
	return string(m.Body)
}

// release is what a leader sends for some tickets.
func (c *cluster) release(tickets []Ticket) *Release {
	cmd := &Release{}
	for _, ticket := range tickets {
		cmd.Messages = append(cmd.Messages, Released{ticket, c.stored(ticket.Ref).Envelope()})
	}
	return cmd
}

// forward is what a leader sends for the dead letters that can go, in an order that repeats.
func (c *cluster) forward() *ForwardDeadLetters {
	letters := c.state.NextDeadLetters(math.MaxInt32, math.MaxInt32)
	slices.SortFunc(letters, func(a, b DeadLetter) int { return a.item.compare(b.item) })
	cmd := &ForwardDeadLetters{}
	for _, letter := range letters {
		m, _ := c.stored(letter.Ref).Decode() // The generator stores some that are malformed.
		forwarded, _ := letter.Rewrite(&m, nil)
		cmd.Letters = append(cmd.Letters, forwarded)
	}
	return cmd
}

func (c *cluster) liveNames() []string {
	var names []string
	c.state.Snapshot().VisitRefs(func(ref message.Ref) { names = append(names, c.nameOf(ref)) })
	slices.Sort(names)
	return names
}

func mustApply(tb testing.TB, s *State, entry Entry) *Effects {
	effects, err := s.Apply(entry)
	if err != nil {
		tb.Fatal(err)
	}
	return effects
}

// restored returns the state that s's snapshot holds. It wipes the bytes, which the new state must not share.
func restored(tb testing.TB, s *State) *State {
	encoded := s.Snapshot().Encode()
	input := bytes.Clone(encoded)
	again, err := Restore(input)
	if err != nil {
		tb.Fatal(err)
	}
	if clear(input); !bytes.Equal(again.Snapshot().Encode(), encoded) {
		tb.Fatal("a restored state has another snapshot than the one that it came from")
	}
	return again
}

// job is a message for the queue "jobs".
func job(name string) Publishing {
	return carry(&message.Message{Key: "jobs", Body: []byte(name)})
}

func carry(m *message.Message) Publishing {
	return Publishing{Carried: Carried{Message: m.Append(nil)}}
}

type parkedItem struct {
	item
	id    ParkedID
	vhost vhostID
}

func allParked(s *State) (all []parkedItem) {
	for _, v := range inOrder(s.vhosts) {
		for _, l := range inOrder(v.lots) {
			for it := range l.items.all() {
				all = append(all, parkedItem{it, ParkedID{l.queue, it.place}, v.id})
			}
		}
	}
	return all
}
