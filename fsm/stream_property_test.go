package fsm

import (
	"hash/crc32"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/ferrymq/ferry/message"
	"github.com/ferrymq/ferry/routing"
)

func (g generator) groupName() GroupName {
	name := GroupName{g.queue(), g.group()}
	if streams, _ := g.state.allStreams(guest); len(streams) > 0 {
		name.Stream = mostly(g, pick(g, streams...).name, name.Stream)
	}
	return name
}

func (g generator) start() Start {
	position := func() Position { return Position{g.Uint32N(4), g.Uint64N(3)} }
	return Start{Origin(g.IntN(5)), g.Uint64N(3), g.state.now - Time(g.IntN(3000)), mostly(g, nil, some(g, 2, position))}
}

// fillStream is generator.fill for the commands of streams.
func (g generator) fillStream(cmd Command) {
	m := mostly(g, pick(g, inOrder(g.state.members)...), nil)
	switch cmd := cmd.(type) {
	case *DeclareStream:
		*cmd = DeclareStream{g.queue(), mostly(g, g.Uint32N(4), math.MaxUint32), pick(g, nil, Settings{MaxAge: {Number: int64(time.Second)}}), g.wording()}
	case *JoinGroup:
		*cmd = JoinGroup{g.groupName(), g.start(), mostly(g, routing.Selector{}, routing.Selector{Tags: "a"}), g.duration()}
	case *LeaveGroup:
		if m != nil {
			cmd.Member = m.id
		}
	case *CommitOffsets:
		if m != nil {
			*cmd = CommitOffsets{m.id, some(g, 3, func() OffsetCommit { return g.offsetCommit(m.group) })}
		}
	case *RewindGroup:
		*cmd = RewindGroup{g.groupName(), g.start(), some(g, 1, func() uint32 { return g.Uint32N(4) })}
	case *DeleteGroup:
		cmd.GroupName = g.groupName()
	default:
		g.fillTopic(cmd)
	}
}

func (g generator) offsetCommit(of *group) OffsetCommit {
	number := g.IntN(len(of.claims))
	cl, next := of.claims[number], of.queue.stream.partitions[number].next
	position := Position{mostly(g, uint32(number), math.MaxUint32), mostly(g, g.Uint64N(next+1), next+1)}
	return OffsetCommit{position, mostly(g, cl.epoch, cl.epoch-1), mostly(g, cl.deadline != 0, true, false)}
}

// checkStream checks what holds of a stream between any two entries.
func checkStream(tb testing.TB, s *State, q *queue, note func(message.Ref)) {
	if q.stream == nil {
		return
	}
	var bytes uint64
	for i := range q.stream.partitions {
		p := &q.stream.partitions[i]
		next, latest := p.first(), Time(math.MinInt64)
		for it := range p.kept.all() {
			if it.place != next || it.arrived < latest {
				tb.Fatalf("stream %q has %+v where offset %d should be, at %d or later", q.name, it, next, latest)
			}
			if age, set := q.rules.duration(MaxAge); set && it.arrived.add(age)+retentionTick <= s.now && s.NextDeadline() > s.now {
				tb.Fatalf("stream %q keeps %+v past its age", q.name, it)
			}
			note(it.ref)
			next, latest, bytes = next+1, it.arrived, bytes+uint64(it.bodySize)
		}
	}
	if limit, set := q.rules.number(MaxLengthBytes); bytes != q.stream.bytes || set && bytes > limit && s.NextDeadline() > s.now {
		tb.Fatalf("stream %q keeps %d bytes and counts %d, with a limit of %d", q.name, bytes, q.stream.bytes, limit)
	}
	for _, g := range q.stream.groups {
		checkGroup(tb, s, g)
	}
}

func checkGroup(tb testing.TB, s *State, g *group) {
	keeps, moving := map[MemberID]int{}, false
	for _, m := range g.members {
		if s.members[m.id] != m || s.connections[m.connection.id] == nil || !m.connection.user.grants[g.queue.vhost.name].allows(read, g.queue.name) {
			tb.Fatalf("member %d has outlived its connection or its permission", m.id)
		}
		keeps[m.id] = 0
	}
	for i, cl := range g.claims {
		if _, live := keeps[cl.owner]; !live && (cl.owner != 0 || len(g.members) > 0) || cl.offset > g.queue.stream.partitions[i].next {
			tb.Fatalf("group %q, with members %v, has the claim %+v", g.name, keeps, cl)
		}
		if cl.deadline != 0 && (g.deadline == 0 || g.deadline > cl.deadline) {
			tb.Fatalf("group %q has no timer for the claim %+v", g.name, cl)
		}
		if moving = moving || cl.deadline != 0; cl.deadline == 0 && cl.owner != 0 {
			keeps[cl.owner]++
		}
	}
	for _, count := range keeps {
		if n := len(g.members); count > (len(g.claims)+n-1)/n || !moving && count < len(g.claims)/n {
			tb.Fatalf("group %q shares %d partitions as %v", g.name, len(g.claims), keeps)
		}
	}
}

// A streamModel follows one busy stream through random commands, and demands a reason for every change.
type streamModel struct {
	generator
	logs    [][]message.Ref // All that has entered each partition.
	entered map[message.Ref]bool
	seen    map[string]int // How often each kind of change has happened.
}

func TestStreamsAndGroupsChangeOnlyForAReason(t *testing.T) {
	seen := map[string]int{}
	eachSeed(t, func(_ *testing.T, g generator) {
		m := streamModel{g, make([][]message.Ref, 1+g.IntN(7)), map[message.Ref]bool{}, seen}
		g.must(guest, &DeclareStream{Name: "s", Partitions: uint32(len(m.logs))})
		for range 300 {
			if g.oneIn(6) {
				g.disturb()
			}
			if g.oneIn(20) {
				g.state = restored(g.tb, g.state)
			}
			m.step(m.request())
		}
	})
	for _, change := range []string{"commit", "fence", "rewind", "release", "timeout", "end", "age", "size"} {
		if seen[change] == 0 && !t.Failed() {
			t.Errorf("there was no %s", change)
		}
	}
}

func (m streamModel) queue() *queue { return m.state.vhosts[DefaultVHost].queues["s"] }

func (m streamModel) request() (client, Command) {
	g, from := m.generator, client{guest, m.node()}
	conn := pick(g, inOrder(m.state.connections)...)
	cmd := pick[Command](g, &Publish{}, &Publish{}, &Connect{ResumeKey: pick(g, "", "k")}, &JoinGroup{}, &JoinGroup{}, &CommitOffsets{}, &CommitOffsets{}, &CommitOffsets{},
		pick[Command](g, &LeaveGroup{}, &RewindGroup{}, &DeleteGroup{}, &UpdateQueue{}))
	switch cmd := cmd.(type) {
	case *Connect:
	case *Publish:
		cmd.Publishings = some(g, 4, func() Publishing {
			return carry(&message.Message{Key: "s", Handling: message.Handling{OrderKey: g.key()}, Body: make([]byte, g.IntN(10))})
		})
	case *UpdateQueue:
		*cmd = UpdateQueue{Name: "s", Set: Settings{
			MaxAge: {Number: int64(1+g.IntN(5)) * int64(time.Second), Off: g.oneIn(2)}, MaxLengthBytes: {Number: g.Int64N(100), Off: g.oneIn(2)},
		}}
	case *LeaveGroup:
		g.fillStream(cmd)
		return client{node: from.node}, cmd
	case *CommitOffsets:
		if g.fillStream(cmd); cmd.Member != 0 {
			conn = mostly(g, m.state.members[cmd.Member].connection, conn)
		}
	default:
		g.fillStream(cmd)
	}
	if conn != nil {
		from.Connection, from.node = conn.id, conn.session.id.Node
	}
	return from, cmd
}

func (m streamModel) step(from client, cmd Command) {
	q := m.queue()
	// Time moves in an entry of its own, so that all which follows is the command's doing.
	for _, batches := range [][][]byte{nil, {m.batch(from.node, request{from.Caller, cmd})}} {
		before, claims := q.streamInfo(), map[*group][]claim{}
		for _, g := range q.stream.groups {
			claims[g] = slices.Clone(g.claims)
		}
		effects := m.commit(batches...)
		var done Command
		if len(effects.Answers) > 0 && effects.Answers[0].Err == nil {
			done = cmd
		}
		checkInvariants(m.tb, m.state)
		changed := m.checkMessages(before, done)
		for _, g := range q.stream.groups {
			for i, was := range claims[g] {
				changed = m.checkClaim(g, uint32(i), was, done) || changed
			}
		}
		if changed && !slices.Contains(effects.Streams, StreamID(q.id)) {
			m.tb.Fatalf("%T has changed the stream, and woken no reader", done)
		}
	}
}

// checkMessages reports whether any have entered.
func (m streamModel) checkMessages(before StreamInfo, done Command) (grown bool) {
	q := m.queue()
	var entered, removed uint64
	var newestRemoved message.Ref
	for i := range m.logs {
		p := &q.stream.partitions[i]
		entered, removed = entered+p.next, removed+p.first()
		m.logs[i] = append(m.logs[i], make([]message.Ref, int(p.next)-len(m.logs[i]))...)
		for it := range p.kept.all() {
			if it.place >= before.Partitions[i].Next && !m.entered[it.ref] {
				m.logs[i][it.place], m.entered[it.ref] = it.ref, true
			}
			key := m.stored(it.ref).Envelope().OrderKey
			if m.logs[i][it.place] != it.ref || key != "" && int(crc32.ChecksumIEEE([]byte(key)))%len(m.logs) != i {
				m.tb.Fatalf("message %v, with key %q, does not belong at offset %d of partition %d", it.ref, key, it.place, i)
			}
			if it.place > 0 && m.logs[i][it.place-1].Compare(it.ref) >= 0 {
				m.tb.Fatalf("message %v is out of order", it.ref)
			}
		}
		if p.first() > before.Partitions[i].First && m.logs[i][p.first()-1].Compare(newestRemoved) > 0 {
			newestRemoved = m.logs[i][p.first()-1]
		}
	}
	want := uint64(0)
	for _, p := range before.Partitions {
		want += p.Next
	}
	if published, ok := done.(*Publish); ok {
		want, grown = want+uint64(len(published.Publishings)), len(published.Publishings) > 0
	}
	if counted := q.vhost.discarded[discardRetention]; entered != want || removed != counted {
		m.tb.Fatalf("%d messages have entered and %d have gone, want %d and %d", entered, removed, want, counted)
	}
	if newestRemoved != (message.Ref{}) {
		m.checkRemoval(newestRemoved)
	}
	return grown
}

// checkRemoval demands that a limit needed a message gone.
func (m streamModel) checkRemoval(ref message.Ref) {
	q := m.queue()
	maxBytes, bySize := q.rules.number(MaxLengthBytes)
	_, byAge := q.rules.duration(MaxAge)
	switch largest := uint64(9); {
	case bySize && q.stream.bytes+largest > maxBytes:
		m.seen["size"]++
	case byAge:
		m.seen["age"]++
	default:
		m.tb.Fatalf("message %v has gone from a stream of %d bytes", ref, q.stream.bytes)
	}
}

// checkClaim reports whether the partition's owner has something to hear.
func (m streamModel) checkClaim(g *group, partition uint32, was claim, done Command) (changed bool) {
	is, wantOffset, cause := g.claims[partition], was.offset, ""
	switch cmd := done.(type) {
	case *CommitOffsets:
		for _, commit := range cmd.Commits {
			switch {
			case commit.Partition != partition || m.state.members[cmd.Member].group != g:
			case cmd.Member != was.owner || commit.Epoch != was.epoch || cause == "release":
				m.seen["fence"]++
			case commit.Release:
				wantOffset, cause = max(wantOffset, commit.Offset), "release"
			default:
				wantOffset = max(wantOffset, commit.Offset)
				m.seen["commit"]++
			}
		}
	case *RewindGroup:
		if cmd.Group == g.name && (len(cmd.Partitions) == 0 || slices.Contains(cmd.Partitions, partition)) {
			if wantOffset, cause = is.offset, "rewind"; is.owner != was.owner {
				m.tb.Fatal("a rewind has moved a partition")
			}
		}
	}
	switch {
	case was.owner != 0 && m.state.members[was.owner] == nil:
		cause = "end"
	case was.deadline != 0 && was.deadline <= m.state.now && cause == "" && is.epoch != was.epoch:
		cause = "timeout"
	}
	m.seen[cause]++
	renewed := is.epoch > was.epoch || is.owner == 0
	if is.offset != wantOffset || was.owner != 0 && renewed != (cause != "") || !renewed && is.owner != was.owner {
		m.tb.Fatalf("%T has turned the claim %+v into %+v, for the reason %q", done, was, is, cause)
	}
	return is.epoch != was.epoch || is.deadline != was.deadline
}
