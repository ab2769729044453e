package fsm

import (
	"cmp"
	"slices"

	"github.com/ferrymq/ferry/message"
)

// This file has the ledger's account of the messages that queues give up.

func (l *ledger) giveUp(q *queueRecord, r *record, cause message.Cause) {
	r.cause, r.place, r.holder, r.failures, r.retryAt = cause, 0, 0, 0, 0
	switch {
	case q.rules.has(DeadLetterExchange):
		r.standing, r.droppable = isDead, q.dialect.Flavor != Native && !q.dialect.AtLeastOnce
	case cause == message.PastDeliveryLimit:
		r.standing = isParked
		l.reach(parkedPastLimit)
	case cause == message.Rejected:
		l.discard(r, discardRejected)
	case cause == message.Expired:
		l.discard(r, discardExpired)
	default:
		l.discard(r, discardOverflowed)
	}
}

func (l *ledger) byPlace(queue uint64, standing standing) []*record {
	return slices.SortedFunc(slices.Values(l.those(queue, standing)), func(a, b *record) int { return cmp.Compare(a.place, b.place) })
}

// at returns the record that had a place at the last census, or nil.
func (l *ledger) at(queue uint64, standing standing, place uint64) *record {
	for _, r := range l.those(queue, standing) {
		if r.place == place && place != 0 {
			return r
		}
	}
	return nil
}

// targetsOf returns the queues that a rewritten dead letter should enter, and whether a loop rules any out.
func (l *ledger) targetsOf(letter *record) (targets []*queueRecord, loops bool) {
	reached, deaths := l.queuesReached(letter), letter.Deaths.Decode()
	sinceRejected := deaths
	if i := slices.IndexFunc(deaths, func(d message.Death) bool { return d.Cause == message.Rejected }); i >= 0 {
		sinceRejected = deaths[:i]
	}
	for _, q := range reached {
		if !slices.ContainsFunc(sinceRejected, func(d message.Death) bool { return d.Queue == q.name }) {
			targets = append(targets, q)
		}
	}
	return targets, len(targets) < len(reached)
}

// noteForward lets only a queue's first dead letter go, and only once.
func (l *ledger) noteForward(cmd *ForwardDeadLetters, flowing map[uint64]*deadLetters) {
	for i := range cmd.Letters {
		letter := &cmd.Letters[i]
		r := l.at(letter.Source, isDead, letter.Place)
		if r == nil || r != l.byPlace(letter.Source, isDead)[0] || flowing[letter.Source] == nil || flowing[letter.Source].aim != letter.Aim {
			l.reach(staleLetterIgnored)
			continue
		}
		rewritten := l.open(r.vhost, copyID{ref: l.refOf(&letter.Carried)}, "")
		targets, loops := l.targetsOf(rewritten)
		if slices.ContainsFunc(targets, func(q *queueRecord) bool {
			bytes, _ := q.rules.number(MaxLengthBytes)
			return q.overflow() != DropHead && 0 < bytes && bytes < uint64(rewritten.BodySize)
		}) {
			targets, loops, r.droppable = nil, false, false
		}
		if l.census[r.copyID].standing == isDead {
			if !slices.ContainsFunc(targets, func(q *queueRecord) bool { return q.overflow() != DropHead && l.isFull(q, rewritten.BodySize) }) {
				l.fail("dead letter %v stays, and none of its queues is full", r.ref)
			}
			delete(flowing, letter.Source)
			l.reach(deadLetterBlocked)
			continue
		}
		l.deliverLetter(r, rewritten, targets, loops)
	}
}

func (l *ledger) deliverLetter(r, rewritten *record, targets []*queueRecord, loops bool) {
	deaths := rewritten.Deaths.Decode()
	if deaths[0].Cause != r.cause {
		l.fail("dead letter %v died of %v, and its history is %+v", r.ref, r.cause, deaths)
	}
	poison := slices.ContainsFunc(deaths, func(d message.Death) bool { return d.Cause == message.PastDeliveryLimit })
	switch {
	case len(targets) > 0:
		l.reachIf(rewritten.Copies != "", deadLetterCopied)
		r.standing = ""
		for _, q := range targets {
			l.enqueue(q, rewritten.ref, unconfirmed)
		}
		l.reach(milestone("dead-lettered as " + r.cause.String()))
		l.reachIf(l.queues[r.queue] == nil, deadLetterOutlivedQueue)
	case loops && !poison:
		l.discard(r, discardCycle)
	case r.droppable && !poison:
		l.discard(r, discardUnroutable)
		l.reach(deadLetterDropped)
	case l.queues[r.queue] != nil:
		r.standing, r.place = isParked, 0
		l.reach(deadLetterParked)
	default:
		r.standing, rewritten.standing, rewritten.cause = "", isParked, r.cause
	}
}

// checkBlockers demands that a dead letter waits only for a queue to which it would go now.
func (l *ledger) checkBlockers() {
	for _, d := range l.state.deadLetters {
		if d.blocker == nil {
			continue
		}
		m, _ := l.stored(d.backlog.head.ref).Decode()
		letter := DeadLetter{from: &deadLetterOrigin{queue: d.queueName, exchange: d.exchange, key: d.key}, item: d.backlog.head}
		rewritten, _ := letter.Rewrite(&m, nil)
		if targets, _ := l.targetsOf(&record{Envelope: rewritten.Message.Envelope(), vhost: d.vhost.id}); !slices.Contains(targets, l.queues[d.blocker.id]) {
			l.fail("the dead letters of %q wait for %q, where they no longer go", d.queueName, d.blocker.name)
		}
	}
}

func (l *ledger) noteRetryParked(v *vhost, ids []ParkedID, result Result) {
	var count uint64
	for i, id := range ids {
		r, q := l.at(id.Queue, isParked, id.Place), l.queues[id.Queue]
		if r == nil || r.vhost != v.id {
			continue
		}
		if r.home != "" {
			namesake := v.queues[r.home]
			if namesake == nil || namesake.stream != nil {
				if CodeOf(refusalOf(result, i)) != NotFound {
					l.fail("a parked message was retried without its queue %q", r.home)
				}
				break
			}
			q = l.queues[namesake.id]
		}
		if refusalOf(result, i) != nil {
			if !l.isFull(q, r.BodySize) {
				l.fail("a parked message stays out of %q, which is not full", q.name)
			}
			break
		}
		if count++; q == nil {
			*r = record{copyID: r.copyID, Envelope: r.Envelope, vhost: r.vhost, standing: isDelayed, due: l.state.now}
			continue
		}
		again := l.enqueue(q, r.ref, unconfirmed)
		r.standing, again.expires, again.deliveries = "", 0, r.deliveries
		l.reach(parkedRetried)
	}
	if result.Count != count {
		l.fail("%d parked messages were retried, and the answer says %d", count, result.Count)
	}
}

func (l *ledger) noteRedrive(v *vhost, cmd *Redrive, result Result) {
	if cmd.Parked {
		var ids []ParkedID
		for _, move := range cmd.Moves {
			ids = append(ids, ParkedID{cmd.QueueID, move.Position})
		}
		l.noteRetryParked(v, ids, result)
		return
	}
	var count uint64
	for i := range cmd.Moves {
		refusal, r := refusalOf(result, i), l.at(cmd.QueueID, isWaiting, cmd.Moves[i].Position)
		if refusal != nil && CodeOf(refusal) != NotFound {
			break
		}
		if refusal == nil && r != nil {
			r.standing, count = "", count+1
			l.enqueue(l.queues[v.queues[r.Deaths.Decode()[0].Queue].id], l.refOf(&cmd.Moves[i].Carried), unconfirmed)
			l.reach(redriven)
		}
	}
	if result.Count != count {
		l.fail("%d dead letters were moved, and the answer says %d", count, result.Count)
	}
}
