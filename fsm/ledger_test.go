package fsm

import (
	"maps"
	"slices"

	"github.com/ferrymq/ferry/message"
)

// A ledger accounts for every message. It keeps a plain list of what commands have promised, asks for a reason
// for each delivery and loss, and after each entry compares the list with a census of the state.
type ledger struct {
	*cluster
	records []*record // In the order in which they came to their queues.
	queues  map[uint64]*queueRecord
	holders map[ConsumerID]*holderRecord
	reached map[milestone]int

	shareLimits map[shareName]uint32
	// clockWentBack says that arrivals may be stamped out of order.
	clockWentBack bool

	// The rest lasts for one entry.
	cmd       Command
	unrouted  []int
	census    census
	discarded map[vhostID]*discards
}

// A record is what should be true of one copy of a message.
type record struct {
	copyID
	message.Envelope
	vhost    vhostID
	standing standing // Empty once it has gone.
	place    uint64   // As the state has it. Zero until the next census.

	transaction string
	schedule    Schedule
	due         Time
	findable    bool // By its id, while it is delayed.

	arrived, expires, retryAt Time
	deliveries, failures      uint32
	crashes                   int
	cause                     message.Cause
	droppable                 bool   // As a dead letter with nowhere to go.
	home                      string // The name of its queue, once it is parked and that has gone.
	next                      bool   // It needs only a consumer.

	holder       ConsumerID
	tag          Tag
	since, until Time // When it was delivered, at the earliest and at the latest.
}

// A queueRecord outlasts its queue by an entry.
type queueRecord struct {
	*queue
	used Time
	ids  []enteredID

	everSubscribed bool

	// These last for one entry.
	admitted, overfilled bool // A message has entered that needed room, or one that needed none.
	unsure               bool // A message may have entered and gone.
}

type discards struct {
	byReason [discardReasons]uint64
	unsure   uint64 // Those that had either of two reasons.
}

func newLedger(c *cluster, reached map[milestone]int) *ledger {
	return &ledger{cluster: c, queues: map[uint64]*queueRecord{}, holders: map[ConsumerID]*holderRecord{}, reached: reached, shareLimits: map[shareName]uint32{}}
}

// step commits one command, and then ticks as a leader would. It reports the result, if there was one.
// Each entry has one cause: time passes, or a session starts, or a command is applied.
func (l *ledger) step(node NodeID, r request) (result Result, answered bool) {
	if l.sender(node).batches == 0 {
		l.enter("leader", request{cmd: &Barrier{}})
		l.tick()
		l.enter(node, request{cmd: &Barrier{}})
		l.tick()
	}
	result, answered = l.enter(node, r)
	l.tick()
	return result, answered
}

func (l *ledger) tick() {
	for range 5 {
		if next, found := l.state.timers.first(); !found || next.at > l.state.now {
			return
		}
		l.enter("leader", request{cmd: &Barrier{}})
	}
	l.tb.Fatal("the leader would tick for ever")
}

func (l *ledger) enter(node NodeID, r request) (result Result, answered bool) {
	s := l.state
	now, latest, term, repeats, flowing := s.now, s.latest, s.term, l.repeats(r), maps.Clone(s.flowing)
	counted := map[vhostID][discardReasons]uint64{}
	for id, v := range s.vhostsByID {
		counted[id] = v.discarded
	}
	starved := l.starved()
	effects := l.commit(l.batch(node, r))
	if answered = len(effects.Answers) > 0; answered {
		result = effects.Answers[0].Result
	}
	if s.now != max(now, l.stamp.Reached) || s.latest < max(s.now, l.stamp.NotPassed) {
		l.tb.Fatalf("stamp %+v has taken the time from %d to %d and %d", l.stamp, now, s.now, s.latest)
	}
	l.clockWentBack = l.clockWentBack || s.latest < latest
	l.cmd, l.census, l.discarded = nil, checkInvariants(l.tb, s), map[vhostID]*discards{}
	l.noteNewcomers()
	if l.term != term {
		for _, q := range l.queues {
			q.used = s.now
		}
	}
	if answered && result.Err == nil {
		l.cmd = r.cmd
		l.noteCommand(node, r.caller, result, repeats, flowing)
	}
	l.noteEndedConsumers(effects.Stops)
	l.noteEndedQueues()
	l.checkFairness(starved, effects.Deliveries)
	for _, q := range inOrder(l.queues) {
		l.noteDispatch(q, slices.Concat(result.Deliveries, effects.Deliveries))
	}
	l.compare()
	l.compareDiscards(counted)
	l.checkBlockers()
	return result, answered
}

func (l *ledger) fail(format string, args ...any) {
	l.tb.Helper()
	l.tb.Fatalf("entry %d at %d, %T: "+format, append([]any{len(l.log), l.state.now, l.cmd}, args...)...)
}

// those returns a queue's records that have one of some standings. Queue zero has those that are not routed yet.
func (l *ledger) those(queue uint64, standings ...standing) (found []*record) {
	for _, r := range l.records {
		if r.queue == queue && slices.Contains(standings, r.standing) {
			found = append(found, r)
		}
	}
	return found
}

func (l *ledger) open(v vhostID, id copyID, standing standing) *record {
	r := &record{copyID: id, Envelope: l.stored(id.ref).Envelope(), vhost: v, standing: standing}
	l.records = append(l.records, r)
	return r
}

func (l *ledger) discardsOf(v vhostID) *discards {
	if l.discarded[v] == nil {
		l.discarded[v] = &discards{}
	}
	return l.discarded[v]
}

func (l *ledger) discard(r *record, reason discardReason) {
	r.standing = ""
	l.discardsOf(r.vhost).byReason[reason]++
}

func (l *ledger) noteNewcomers() {
	for id, q := range l.state.queues {
		if l.queues[id] == nil {
			l.queues[id] = &queueRecord{queue: q, used: l.state.now}
		}
		known := l.queues[id]
		known.admitted, known.overfilled, known.unsure = false, false, false
		l.forgetIDs(known)
	}
	for id, c := range l.state.consumers {
		if l.holders[id] == nil {
			l.holders[id] = &holderRecord{consumer: c}
			l.queues[c.queue.id].everSubscribed = l.queues[c.queue.id].everSubscribed || c.subscribed
		}
	}
}

// noteEndedQueues follows noteEndedConsumers, so nothing of them is held.
func (l *ledger) noteEndedQueues() {
	for id, q := range l.queues {
		if l.state.queues[id] != nil {
			continue
		}
		deletion, _ := l.cmd.(*DeleteQueue)
		unused, expires := q.rules.duration(Expires)
		switch {
		case deletion != nil && deletion.Name == q.name, l.state.vhostsByID[q.vhost.id] == nil, q.Exclusive, q.AutoDelete && q.everSubscribed:
		case expires && q.used.add(unused) <= l.state.now:
			l.reach(queueExpired)
		default:
			l.fail("queue %q has gone for no reason", q.name)
		}
		for _, r := range l.those(id, isWaiting, isParked, isKept) {
			if r.standing == isParked && (deletion == nil || deletion.Name != q.name) {
				r.home = q.name
				l.reach(parkedOutlivedQueue)
			} else {
				l.discard(r, discardQueueDeleted)
			}
		}
		delete(l.queues, id)
	}
}

// compare demands that the state has what the ledger has, in the same order, and nothing else.
func (l *ledger) compare() {
	l.records = slices.DeleteFunc(l.records, func(r *record) bool { return r.standing == "" || l.state.vhostsByID[r.vhost] == nil })
	lastPlace, unexplained, findable := map[uint64]uint64{}, l.census, 0
	for _, r := range l.records {
		got, found := unexplained[r.copyID]
		if !found || got.standing != r.standing || got.vhost != r.vhost || got.holder != r.holder || got.due != r.due ||
			got.cause != r.cause || got.failures != r.failures || got.retryAt != r.retryAt || r.place != 0 && got.place != r.place {
			l.fail("the state has\n%+v, want\n%+v", got, *r)
		}
		delete(unexplained, r.copyID)
		if r.place = got.place; r.standing == isWaiting || r.standing == isHeld {
			if r.place <= lastPlace[r.queue] {
				l.fail("message %+v has overtaken another", r.copyID)
			}
			if int(got.crashes) != r.crashes {
				l.fail("message %+v counts %d crashes, want %d", r.copyID, got.crashes, r.crashes)
			}
			lastPlace[r.queue] = r.place
		}
		if r.standing == isDelayed && r.findable {
			if _, named := l.state.vhostsByID[r.vhost].delayed.byID.get(Ticket{r.due, r.ref}.named(r.ID)); !named {
				l.fail("delayed message %v cannot be found by its id", r.ref)
			}
			findable++
		}
	}
	for id, got := range unexplained {
		l.fail("message %+v has come from nowhere to be %s", id, got.standing)
	}
	indexed := 0
	for _, v := range l.state.vhosts {
		indexed += len(slices.Collect(v.delayed.byID.all()))
	}
	if indexed != findable {
		l.fail("%d delayed messages are indexed by id, want %d", indexed, findable)
	}
}

func (l *ledger) compareDiscards(before map[vhostID][discardReasons]uint64) {
	for id, v := range l.state.vhostsByID {
		want, extra := l.discardsOf(id), uint64(0)
		for reason, count := range v.discarded {
			got := count - before[id][reason]
			if got < want.byReason[reason] {
				l.fail("%d messages were discarded as %s, and %d were counted", want.byReason[reason], discardReasonNames[reason], got)
			}
			extra += got - want.byReason[reason]
		}
		if extra != want.unsure {
			l.fail("the discards went from %v to %v, want %+v more", before[id], v.discarded, *want)
		}
	}
}

// checkPeek pages through every shelf that guest may see.
func (l *ledger) checkPeek(pageSize int) {
	before := l.state.Snapshot().Encode()
	for _, q := range inOrder(l.queues) {
		for parked, standing := range map[bool]standing{false: isWaiting, true: isParked} {
			l.checkShelf(Caller{User: guest.User, VHost: q.vhost.name}, Shelf{q.name, parked}, l.byPlace(q.id, standing), pageSize)
		}
	}
	if !slices.Equal(l.state.Snapshot().Encode(), before) {
		l.fail("a peek has changed the state")
	}
}

func (l *ledger) checkShelf(caller Caller, shelf Shelf, want []*record, pageSize int) {
	for after, total := uint64(0), uint64(len(want)); ; {
		page, err := l.state.Peek(caller, shelf, after, pageSize)
		if err != nil {
			return
		}
		count := min(len(want), pageSize)
		if page.Total != total || !slices.EqualFunc(page.Messages, want[:count], func(m Peeked, r *record) bool {
			return m.Ref == r.ref && m.Position == r.place && m.Position <= page.End && m.RetryAt == r.retryAt && m.Redeliveries == r.deliveries
		}) {
			l.fail("the page of %+v after %d is %+v, want %d of %d messages", shelf, after, page, count, total)
		}
		if count == 0 {
			return
		}
		l.reachIf(after != 0, peekedPastFirstPage)
		after, want = want[count-1].place, want[count:]
	}
}
