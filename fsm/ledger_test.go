package fsm

import (
	"maps"
	"slices"

	"github.com/ferrymq/ferry/message"
	"github.com/ferrymq/ferry/routing"
)

// A ledger accounts for every message. It takes a census before and after each entry, of at most one command,
// and demands a reason for every difference.
type ledger struct {
	*cluster
	census    census
	accepted  map[message.Ref]*acceptedMessage
	delivered map[deliveryName]queuedCopy
	seen      map[queuedCopy]bool // An application may have seen it.
}

type acceptedMessage struct {
	vhost vhostID
	Schedule
	notBefore Time
}

type deliveryName struct {
	ConsumerID
	Tag
}

type queuedCopy struct {
	ref message.Ref
	at  location
}

func newLedger(c *cluster) *ledger {
	return &ledger{c, census{}, map[message.Ref]*acceptedMessage{}, map[deliveryName]queuedCopy{}, map[queuedCopy]bool{}}
}

// step commits one command and checks what became of each message. It reports the result, if there was one.
func (l *ledger) step(node NodeID, r request) (result Result, answered bool) {
	repeats, discardedBefore, before := l.repeats(r), l.discarded(), l.census
	effects := l.commit(l.batch(node, r))
	if answered = len(effects.Answers) > 0; answered {
		result = effects.Answers[0].Result
	}
	l.census = checkInvariants(l.tb, l.state)

	moved, acked := map[message.Ref]bool{}, map[queuedCopy]bool{}
	if answered && result.Err == nil {
		l.note(r, result, repeats, moved, acked)
	}
	l.noteDeliveries(slices.Concat(result.Deliveries, effects.Deliveries))

	lost := map[vhostID]uint64{}
	for ref, locations := range before {
		for at := range locations {
			switch stays := l.census[ref][at]; {
			case stays && acked[queuedCopy{ref, at}]:
				l.tb.Fatalf("message %v is still in %+v after its acknowledgement", ref, at)
			case stays, acked[queuedCopy{ref, at}]:
			case at.waiting != "":
				moved[ref] = true
			default:
				lost[at.vhost]++
			}
		}
	}
	for ref, locations := range l.census {
		for at := range locations {
			if !before[ref][at] && !moved[ref] {
				l.tb.Fatalf("message %v has come to %+v from nowhere", ref, at)
			}
		}
	}
	for ref := range moved {
		if l.checkMove(ref, r.cmd); len(l.census[ref]) == 0 {
			lost[l.accepted[ref].vhost]++
		}
	}
	for id, count := range l.discarded() {
		if count-discardedBefore[id] != lost[id] {
			l.tb.Fatalf("%T lost %d messages, and %d were counted as discarded", r.cmd, lost[id], count-discardedBefore[id])
		}
	}
	return result, answered
}

// repeats returns how many of a batch's first messages their publisher has sent before.
func (l *ledger) repeats(r request) int {
	cmd, ok := r.cmd.(*Publish)
	if !ok || cmd.Sequence.Publisher == "" {
		return 0
	}
	next := cmd.Sequence.Answered + 1
	if p := l.state.publishers.byName[ownedName{r.caller.User, cmd.Sequence.Publisher}]; p != nil {
		next = max(next, p.next)
	}
	return int(max(next, cmd.Sequence.First) - cmd.Sequence.First)
}

func (l *ledger) discarded() map[vhostID]uint64 {
	totals := map[vhostID]uint64{}
	for id, v := range l.state.vhostsByID {
		for _, count := range v.discarded {
			totals[id] += count
		}
	}
	return totals
}

// note records what a successful command has promised.
func (l *ledger) note(r request, result Result, repeats int, moved map[message.Ref]bool, acked map[queuedCopy]bool) {
	v := l.state.vhosts[r.caller.VHost]
	accept := func(ref message.Ref, schedule Schedule) {
		l.accepted[ref], moved[ref] = &acceptedMessage{vhost: v.id, Schedule: schedule}, true
	}
	switch cmd := r.cmd.(type) {
	case *Publish:
		for i, ref := range l.lastRefs(cmd) {
			if i >= repeats && !slices.ContainsFunc(result.Refusals, func(r Refusal) bool { return r.Index == i }) {
				accept(ref, cmd.Publishings[i].Schedule)
			}
		}
	case *Prepare:
		if t := v.transactions[cmd.ID]; t != nil && t.halves[0].ref.Index == uint64(len(l.log)) {
			accept(t.halves[0].ref, cmd.Publishings[0].Schedule)
		}
	case *Settle:
		// A tag's first mention decides.
		for _, tags := range cmd.lists() {
			for _, tag := range *tags {
				name := deliveryName{cmd.Consumer, tag}
				if held, ok := l.delivered[name]; ok {
					delete(l.delivered, name)
					acked[held], l.seen[held] = tags == &cmd.Ack, l.seen[held] && tags != &cmd.Release
				}
			}
		}
	}
}

// lastRefs works out where the messages of a command lie, when it is the last thing in the log.
func (l *ledger) lastRefs(cmd *Publish) []message.Ref {
	refs := make([]message.Ref, len(cmd.Publishings))
	end := len(l.log[len(l.log)-1].Data)
	for i, p := range slices.Backward(cmd.Publishings) {
		refs[i] = message.Ref{Index: uint64(len(l.log)), Offset: uint32(end - len(p.Message)), Size: uint32(len(p.Message))}
		end -= len(encode(&p, codePublishingOrAtomic))
	}
	return refs
}

func (l *ledger) noteDeliveries(deliveries []Delivery) {
	for _, d := range deliveries {
		q := l.state.consumers[d.Consumer].queue
		held := queuedCopy{d.Ref, location{vhost: q.vhost.id, queue: q.id}}
		if l.seen[held] && d.Redeliveries == 0 {
			l.tb.Fatalf("message %v is delivered again without a mark", d.Ref)
		}
		l.delivered[deliveryName{d.Consumer, d.Tag}], l.seen[held] = held, true
	}
}

// checkMove checks where a message went when it was accepted or stopped waiting.
func (l *ledger) checkMove(ref message.Ref, cause Command) {
	m, got := l.accepted[ref], l.census[ref]
	v := l.state.vhostsByID[m.vhost]
	if v == nil {
		return
	}
	waitsAs := func(how string) map[location]bool { return map[location]bool{{vhost: v.id, waiting: how}: true} }
	decision, decided := cause.(*Decide)
	if _, published := cause.(*Publish); published || decided {
		if m.notBefore = m.At; m.Delay > 0 {
			m.notBefore = max(l.stamp.NotPassed, l.stamp.Reached).add(m.Delay)
		}
	}
	want := queuesReached(v, l.stored(ref).Envelope())
	switch cause.(type) {
	case *Prepare:
		want = waitsAs("undecided")
	case *RetryParked:
		want = waitsAs("delayed")
	case *DiscardParked:
		want = nil
	case *Publish, *Decide, *Release:
		_, released := cause.(*Release)
		switch {
		case decided && !decision.Commit:
			want = nil
		case m.notBefore > l.state.now, !released && m.notBefore > 0 && maps.Equal(got, waitsAs("delayed")):
			want = waitsAs("delayed")
		case len(want) == 0 && !m.DropIfUnroutable:
			want = waitsAs("parked")
		}
	default:
		l.tb.Fatalf("%T has moved message %v", cause, ref)
	}
	if !maps.Equal(got, want) {
		l.tb.Fatalf("%T has put message %v in %+v, want %+v", cause, ref, got, want)
	}
}

// queuesReached routes slowly: it tries every binding by itself until nothing new is reached.
func queuesReached(v *vhost, route message.Envelope) map[location]bool {
	queues := map[location]bool{}
	if route.Exchange == "" {
		if q := v.queues[route.Key]; q != nil {
			queues[location{vhost: v.id, queue: q.id}] = true
		}
		return queues
	}
	reached := []string{route.Exchange}
	for i := 0; i < len(reached); i++ {
		for _, b := range v.bindings() {
			if b.Exchange != reached[i] {
				continue
			}
			alone := routing.New[bool](v.exchanges[b.Exchange].Type)
			switch alone.Add(routing.NewRule(b.Key, b.Headers), true); {
			case len(alone.Match(nil, &route)) == 0:
			case b.Queue != "":
				queues[location{vhost: v.id, queue: v.queues[b.Queue].id}] = true
			case !slices.Contains(reached, b.ToExchange):
				reached = append(reached, b.ToExchange)
			}
		}
	}
	return queues
}
