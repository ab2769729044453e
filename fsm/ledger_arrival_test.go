package fsm

import (
	"bytes"
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/ferrymq/ferry/message"
	"github.com/ferrymq/ferry/routing"
	"github.com/ferrymq/ferry/wire"
)

// This file has the ledger's account of how messages come to queues.

// noteCommand records what a successful command has promised.
func (l *ledger) noteCommand(node NodeID, caller Caller, result Result, repeats int, flowing map[uint64]*deadLetters) {
	v := l.state.vhosts[caller.VHost]
	switch cmd := l.located().(type) {
	case *Publish:
		l.unrouted = nil
		for i := repeats; i < len(cmd.Publishings); i++ {
			l.notePublishing(v, &cmd.Publishings[i], refusalOf(result, i))
		}
		if !slices.Equal(result.Unrouted, l.unrouted) {
			l.fail("the answer says that messages %v went nowhere, want %v", result.Unrouted, l.unrouted)
		}
	case *Append:
		for i := range cmd.Publishings {
			l.notePublishing(v, &cmd.Publishings[i], refusalOf(result, i))
		}
	case *MoveIn:
		for i := range cmd.Messages {
			r, q := l.open(v.id, copyID{ref: l.refOf(&cmd.Messages[i])}, ""), l.queues[v.queues[cmd.Queue].id]
			if !l.isDuplicate(q, r, false) {
				l.enqueue(q, r.ref, unconfirmed)
			}
		}
	case *Prepare:
		l.notePrepare(v, cmd)
	case *Decide:
		l.noteDecision(v, cmd)
	case *Release:
		l.noteRelease(cmd)
	case *ParkLost:
		l.noteLost(cmd, flowing)
	case *Reschedule:
		l.noteReschedule(v, cmd)
	case *ForwardDeadLetters:
		l.noteForward(cmd, flowing)
	case *Redrive:
		l.noteRedrive(v, cmd, result)
	case *RetryParked:
		l.noteRetryParked(v, cmd.IDs, result)
	case *DiscardParked:
		for _, id := range cmd.IDs {
			if r := l.at(id.Queue, isParked, id.Place); r != nil && r.vhost == v.id {
				l.discard(r, discardParked)
			}
		}
	case *PurgeQueue:
		for _, r := range l.those(v.queues[cmd.Name].id, isWaiting) {
			l.discard(r, discardPurged)
		}
	case *DeclareQueue:
		l.queues[v.queues[cmd.Name].id].used = l.state.now
	case *CheckQueue:
		l.queues[v.queues[cmd.Name].id].used = l.state.now
	case *Subscribe:
		l.noteSubscribe(caller, cmd, result.Consumer)
	case *LimitShare:
		l.shareLimits[shareName{caller.Connection, cmd.Share}] = cmd.Prefetch
	case *StopConsumer:
		l.noteStop(cmd)
	case *Get:
		l.reachIf(cmd.Hold && result.Consumer != 0, heldByConnection)
		if cmd.Hold && result.Consumer != 0 && cmd.Share != 0 {
			l.holders[result.Consumer].sharing = shareName{caller.Connection, cmd.Share}
		}
		l.queues[v.queues[cmd.Queue].id].used = l.state.now
		l.noteExtension(node, result.Consumer, cmd.Lease)
	case *Extend:
		l.noteExtension(node, cmd.Consumer, cmd.Lease)
	case *Settle:
		l.noteSettle(cmd)
	}
}

// located returns the last command as the log has it, with its messages' offsets counted from its own start.
func (l *ledger) located() Command {
	read, c := kinds[kindOf(l.cmd)].make(), wire.Reader(l.encodedCommand())
	read.code(&c)
	return read
}

func (l *ledger) encodedCommand() []byte {
	return encode(&l.cmd, func(c *wire.Coder, cmd *Command) { (*cmd).code(c) })
}

// refOf finds a message of the located command, which is the last thing in the log.
func (l *ledger) refOf(m *Carried) message.Ref {
	start := len(l.log[len(l.log)-1].Data) - len(l.encodedCommand())
	ref := message.Ref{Index: uint64(len(l.log)), Offset: uint32(start) + m.offset, Size: uint32(len(m.Message))}
	if !bytes.Equal(l.stored(ref), m.Message) {
		l.fail("the log has another message at %v", ref)
	}
	return ref
}

func refusalOf(result Result, index int) error {
	if i := slices.IndexFunc(result.Refusals, func(r Refusal) bool { return r.Index == index }); i >= 0 {
		return result.Refusals[i].Err
	}
	return nil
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

func (l *ledger) notePublishing(v *vhost, p *Publishing, refusal error) {
	switch {
	case p.Atomic != nil && refusal != nil:
		l.reachIf(CodeOf(refusal) == Conflict && len(p.Atomic.Publishings) > 0, atomicRefusedAsStale)
		l.reachIf(CodeOf(refusal) == Full && len(p.Atomic.Settles) > 0, atomicRefusedAsFull)
	case p.Atomic != nil:
		l.noteAtomic(v, p.Atomic)
	case refusal == nil || CodeOf(refusal) == Full:
		r := l.open(v.id, copyID{ref: l.refOf(&p.Carried)}, isUndecided)
		if r.schedule = p.Schedule; len(l.queuesReached(r)) == 0 && !p.DropIfUnroutable && !isReply(&r.Envelope) {
			l.fail("message %v was accepted with nowhere to go", r.ref)
		}
		l.accept(r, unconfirmed, refusal)
	}
}

func (l *ledger) noteAtomic(v *vhost, a *Atomic) {
	for i := range a.Settles {
		settle := &a.Settles[i]
		if tag, found := settle.firstTag(func(tag Tag) bool { return l.delivery(settle.Consumer, tag) == nil }); found {
			l.fail("a commit has settled delivery %d, which consumer %d does not hold", tag, settle.Consumer)
		}
		l.reachIf(settle.tagCount() > 0 && len(a.Publishings) > 0, atomicCommitted)
	}
	for i := range a.Publishings {
		before := l.discardsOf(v.id).byReason[discardUnroutable]
		if l.notePublishing(v, &a.Publishings[i], nil); l.discardsOf(v.id).byReason[discardUnroutable] > before {
			l.unrouted = append(l.unrouted, i)
			l.reach(unroutedReported)
		}
	}
	for i := range a.Settles {
		l.noteSettle(&a.Settles[i])
	}
}

func (l *ledger) notePrepare(v *vhost, cmd *Prepare) {
	if t := v.transactions[cmd.ID]; t == nil || t.halves[0].ref.Index != uint64(len(l.log)) {
		return // A repeat.
	}
	for _, p := range cmd.Publishings {
		r := l.open(v.id, copyID{ref: l.refOf(&p.Carried)}, isUndecided)
		r.transaction, r.schedule = cmd.ID, p.Schedule
	}
}

func (l *ledger) noteDecision(v *vhost, cmd *Decide) {
	halves := slices.DeleteFunc(l.those(0, isUndecided), func(r *record) bool { return r.vhost != v.id || r.transaction != cmd.ID })
	for _, r := range halves {
		if cmd.Commit {
			l.accept(r, confirmed, nil)
		} else {
			l.discard(r, discardRolledBack)
		}
	}
	l.reachIf(cmd.Commit && len(halves) > 1, batchCommitted)
}

// dueBy returns when a schedule has a message routed, or zero for now.
func (l *ledger) dueBy(schedule Schedule) Time {
	if schedule.Delay > 0 {
		return l.state.latest.add(schedule.Delay)
	}
	if first := l.firstDelayed(); schedule.At > l.state.now || first != nil && first.due <= schedule.At {
		return schedule.At
	}
	return 0
}

func (l *ledger) firstDelayed() *record {
	delayed := l.those(0, isDelayed)
	if len(delayed) == 0 {
		return nil
	}
	return slices.MinFunc(delayed, func(a, b *record) int { return cmp.Or(cmp.Compare(a.due, b.due), a.ref.Compare(b.ref)) })
}

func (l *ledger) accept(r *record, promise promise, refusal error) {
	if due := l.dueBy(r.schedule); due != 0 {
		r.standing, r.due, r.findable = isDelayed, due, r.ID != ""
	} else {
		l.route(r, promise, refusal)
	}
}

func (l *ledger) noteRelease(cmd *Release) {
	for _, m := range cmd.Messages {
		if r := l.firstDelayed(); r != nil && m.Ticket == (Ticket{r.due, r.ref}) && r.due <= l.state.now {
			r.due = 0
			l.route(r, confirmed, nil)
		}
	}
}

func (l *ledger) noteLost(cmd *ParkLost, flowing map[uint64]*deadLetters) {
	for _, ref := range cmd.Refs {
		if r := l.firstDelayed(); r != nil && r.ref == ref && r.due <= l.state.now {
			r.due, r.standing, r.cause = 0, isParked, message.Damaged
		}
		for source, d := range flowing {
			if dead := l.byPlace(source, isDead); len(dead) > 0 && dead[0].ref == ref {
				dead[0].standing, dead[0].place, dead[0].cause, dead[0].home = isParked, 0, message.Damaged, d.queueName
			}
		}
	}
}

func (l *ledger) noteReschedule(v *vhost, cmd *Reschedule) {
	for _, m := range cmd.Messages {
		for _, r := range l.those(0, isDelayed) {
			switch {
			case r.vhost != v.id || r.ref != m.Ticket.Ref || r.due != m.Ticket.Due && !r.findable:
			case cmd.Cancel:
				l.discard(r, discardCancelled)
			default:
				r.standing = "" // It does not stand in its own way.
				r.due = cmp.Or(l.dueBy(cmd.To), l.state.now)
				r.standing, r.findable = isDelayed, r.ID != ""
				l.reach(rescheduled)
			}
		}
	}
}

// route gives a message to each of its queues, except those that a refusal names.
func (l *ledger) route(m *record, promise promise, refusal error) {
	queues := l.queuesReached(m)
	switch {
	case len(queues) > 0:
		m.standing = ""
	case m.schedule.DropIfUnroutable || isReply(&m.Envelope):
		l.discard(m, discardUnroutable)
	default:
		m.standing = isParked
	}
	for _, q := range queues {
		refuses := refusal != nil && strings.Contains(refusal.Error(), strconv.Quote(q.name))
		if refuses {
			l.checkFull(q, m.BodySize)
		}
		if l.isDuplicate(q, m, refuses) {
			l.reachIf(promise == confirmed, lateDuplicateDropped)
			continue
		}
		switch {
		case !refuses:
			l.enqueue(q, m.ref, promise)
		case q.overflow() == RejectPublishDLX && q.rules.has(DeadLetterExchange):
			l.giveUp(q, l.open(m.vhost, copyID{m.ref, q.id}, isWaiting), message.Overflowed)
			l.reach(refusedAndDeadLettered)
		case q.dialect.Flavor != Native:
			l.discardsOf(m.vhost).byReason[discardOverflowed]++
		}
	}
}

func (l *ledger) enqueue(q *queueRecord, ref message.Ref, promise promise) *record {
	r := l.open(q.vhost.id, copyID{ref, q.id}, isWaiting)
	if q.stream != nil {
		r.standing = isKept
	}
	if r.arrived = l.state.latest; r.Expires && r.TTL > 0 {
		r.expires = r.arrived.add(r.TTL)
	} else if r.Expires {
		r.expires = l.state.now
	}
	q.admitted, q.overfilled = q.admitted || promise == unconfirmed, q.overfilled || promise == confirmed
	l.reachIf(isInbox(q.name), replied)
	return r
}

func loadOf(records []*record) (total load) {
	for _, r := range records {
		total = total.plus(r.BodySize)
	}
	return total
}

// isFull leaves out this entry's deliveries, so it may take a queue with room for full, but never the reverse.
func (l *ledger) isFull(q *queueRecord, bodySize uint32) bool {
	return !fits(q.queue, loadOf(l.those(q.id, isWaiting)).plus(bodySize)) || q.unsure
}

func (l *ledger) checkFull(q *queueRecord, bodySize uint32) {
	if q.overflow() == DropHead || !l.isFull(q, bodySize) {
		l.fail("queue %q has refused a message, and is not full", q.name)
	}
}

// An enteredID is a message's id that a queue may remember.
type enteredID struct {
	id           string
	since, until Time // When it entered, at the earliest and at the latest.
	certain      bool // The queue has to remember it still.
}

// forgetIDs notes which ids a queue is free to forget, whatever its settings later become.
func (l *ledger) forgetIDs(q *queueRecord) {
	window, set := q.rules.duration(DedupeWindow)
	if !set {
		q.ids = nil
	}
	limit, limited := q.rules.number(DedupeMaxIDs)
	for i := range q.ids {
		if q.ids[i].since.add(window) <= l.state.now || limited && uint64(len(q.ids)-i) > limit {
			q.ids[i].certain = false
		}
	}
}

// isDuplicate decides where the settings do, and otherwise looks at what the queue did.
func (l *ledger) isDuplicate(q *queueRecord, m *record, refused bool) bool {
	window, set := q.rules.duration(DedupeWindow)
	if !set || m.ID == "" {
		return false
	}
	_, entered := l.census[copyID{m.ref, q.id}]
	entry := enteredID{m.ID, l.state.now, l.state.latest, true}
	duplicate := slices.ContainsFunc(q.ids, func(e enteredID) bool { return e.id == m.ID && e.certain })
	perhaps := slices.ContainsFunc(q.ids, func(e enteredID) bool { return e.id == m.ID && e.until.add(window) > l.state.now })
	switch {
	case duplicate && refused:
		l.fail("queue %q has refused a duplicate, which it should confirm", q.name)
	case duplicate:
		l.discardsOf(m.vhost).byReason[discardDuplicate]++
		return true
	case refused:
		return false
	case perhaps && !entered: // It was a duplicate, or entered and was discarded at once.
		l.discardsOf(m.vhost).unsure++
		entry.certain, q.unsure = false, true
	}
	l.reachIf(entered && slices.ContainsFunc(q.ids, func(e enteredID) bool { return e.id == m.ID }), forgottenIDEntered)
	q.ids = append(q.ids, entry)
	l.forgetIDs(q)
	return !entry.certain
}

// queuesReached routes slowly: it tries every binding by itself until nothing new is reached.
func (l *ledger) queuesReached(m *record) []*queueRecord {
	v, queues := l.state.vhostsByID[m.vhost], map[uint64]*queueRecord{}
	reachQueue := func(name string) {
		if q := v.queues[name]; q != nil {
			queues[q.id] = l.queues[q.id]
		}
	}
	exchanges, bindings, keys := []string{m.Exchange}, v.bindings(), slices.AppendSeq([]string{m.Key}, m.Copies.Keys())
	reachExchange := func(name string) {
		if !slices.Contains(exchanges, name) {
			exchanges = append(exchanges, name)
		}
	}
	for i := 0; i < len(exchanges); i++ {
		x, matched := v.exchanges[exchanges[i]], false
		if x == nil {
			continue
		} else if x.name == "" {
			for _, key := range keys {
				reachQueue(key)
				l.reachIf(key != m.Key && v.queues[key] != nil, copied)
			}
			continue
		}
		satisfies := func(b Binding) bool {
			return slices.ContainsFunc(keys, func(key string) bool {
				addressed := m.Envelope
				addressed.Key = key
				return l.matches(x.Type, b, &addressed)
			})
		}
		if x.Type == routing.ConsistentHash {
			chosen := chosenByHash(x, bindings, &m.Envelope)
			satisfies = func(b Binding) bool { return slices.Contains(chosen, destinationOf(b)) }
			l.reachIf(len(chosen) > 0, hashed)
		}
		for _, b := range bindings {
			if b.Exchange != x.name || !satisfies(b) {
				continue
			}
			if matched = true; b.Queue != "" {
				reachQueue(b.Queue)
			} else {
				reachExchange(b.ToExchange)
			}
		}
		switch alternate, set := x.rules.text(AlternateExchange); {
		case !set || matched:
		default:
			reachExchange(alternate)
			l.reach(alternateTaken)
		}
	}
	return inOrder(queues)
}

func destinationOf(b Binding) string {
	if b.Queue != "" {
		return "queue " + b.Queue
	}
	return "exchange " + b.ToExchange
}

// chosenByHash asks a router that has no history.
func chosenByHash(x *exchange, bindings []Binding, e *message.Envelope) []string {
	fresh := routing.NewHashed(x.HashOn, func(name string) string { return name })
	for _, b := range bindings {
		if b.Exchange == x.name {
			fresh.Add(b.rule(), destinationOf(b))
		}
	}
	return fresh.Match(nil, e)
}

func (l *ledger) matches(exchangeType routing.Type, b Binding, e *message.Envelope) bool {
	alone := routing.New[bool](exchangeType)
	if alone.Add(routing.NewRule(b.Key, b.Headers), true); len(alone.Match(nil, e)) == 0 {
		return false
	}
	filter, err := b.Selector.Compile()
	selected := err == nil && filter.Matches(e)
	l.reachIf(b.Selector != routing.Selector{} && selected, selectorMatched)
	l.reachIf(!selected, selectorRefused)
	return selected
}
