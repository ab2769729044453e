package fsm

import (
	"bytes"
	"maps"
	"slices"
	"testing"

	"github.com/ferrymq/ferry/message"
)

// A copyID names what one queue has of a message, or with no queue, a message that is yet to be routed.
type copyID struct {
	ref   message.Ref
	queue uint64
}

// A standing is one of the ways in which a message is kept.
type standing string

const (
	isWaiting   standing = "waiting"
	isHeld      standing = "held"
	isDead      standing = "dead"
	isParked    standing = "parked"
	isDelayed   standing = "delayed"
	isUndecided standing = "undecided"
	isKept      standing = "kept by a stream"
)

// A sighting is what the state says of one copy.
type sighting struct {
	item
	vhost    vhostID
	standing standing
	holder   ConsumerID
	due      Time
}

// A census says where each message is.
type census map[copyID]sighting

// An audit recounts a state from its messages, and trusts no count or index.
type audit struct {
	testing.TB
	*State
	found  census
	timers []timer
}

// checkInvariants checks what holds between any two entries, and returns the census that it took.
func checkInvariants(tb testing.TB, s *State) census {
	a := &audit{TB: tb, State: s, found: census{}}
	checkRosters(tb, s)
	a.checkDelayed()
	a.checkParked()
	a.checkDeadLetters()
	queues, consumers := 0, 0
	for _, v := range s.vhosts {
		a.checkTransactions(v)
		for _, x := range v.exchanges {
			a.checkRules(v, x.name, Exchanges, &x.configuration, nil)
		}
		for _, q := range v.queues {
			a.checkQueue(q)
			queues, consumers = queues+1, consumers+len(q.holders)
		}
	}
	if queues != len(s.queues) || consumers != len(s.consumers) {
		tb.Fatalf("the state has %d queues and %d consumers, want %d and %d", len(s.queues), len(s.consumers), queues, consumers)
	}
	checkIndex(tb, "timers", &s.timers, a.timers)
	for _, conn := range s.connections {
		if !conn.session.open || s.users[conn.user.name] != conn.user {
			tb.Fatalf("connection %d has outlived its session or user", conn.id)
		}
		a.checkShares(conn)
	}
	a.checkRefs()
	a.checkStored()
	a.checkSections()
	a.checkListed()
	return a.found
}

func (a *audit) checkShares(conn *connection) {
	members, held := map[*share]int{}, map[*share]int{}
	for _, c := range conn.consumers {
		if sh := c.share; sh != nil && (conn.shares[sh.id] != sh || sh.consumers[c.id] != c) {
			a.Fatalf("consumer %d is in a share that does not know it", c.id)
		}
		members[c.share]++
		held[c.share] += c.held.len()
	}
	for _, sh := range conn.shares {
		if sh.held != held[sh] || len(sh.consumers) != members[sh] || sh.limit == 0 && members[sh] == 0 {
			a.Fatalf("a share is %+v, and has %d consumers with %d deliveries", *sh, members[sh], held[sh])
		}
	}
}

func (a *audit) note(queue uint64, seen sighting) {
	id := copyID{seen.ref, queue}
	if other, twice := a.found[id]; twice {
		a.Fatalf("message %+v is both %s and %s", id, other.standing, seen.standing)
	}
	a.found[id] = seen
}

func (a *audit) noteTimer(at Time, id uint64, target timerTarget) {
	if at != 0 {
		a.timers = append(a.timers, timer{at, id, target})
	}
}

// checkIndex compares a tree with what it should have, in any order.
func checkIndex[T interface {
	comparable
	ordered[T]
}](tb testing.TB, name string, index *tree[T], want []T) {
	var sorted tree[T]
	for _, value := range want {
		sorted.add(value)
	}
	if index.len() != len(want) || len(want) > 0 && !slices.Equal(items(index), items(&sorted)) {
		tb.Fatalf("the %s are %+v, want %+v", name, items(index), want)
	}
}

func (a *audit) checkRefs() {
	copies, visited := map[message.Ref]int{}, map[message.Ref]int{}
	for id := range a.found {
		if unrouted, found := a.found[copyID{ref: id.ref}]; found && id.queue != 0 {
			a.Fatalf("message %v is in a queue while it is %s", id.ref, unrouted.standing)
		}
		copies[id.ref]++
	}
	if a.Snapshot().Refs()(func(ref message.Ref) { visited[ref]++ }); !maps.Equal(visited, copies) {
		a.Fatalf("VisitRefs gives %v, want %v", visited, copies)
	}
}

func (a *audit) checkDelayed() {
	counts := map[vhostID]uint64{}
	var firsts []firstDelayed
	for _, v := range a.vhosts {
		var first delayed
		for r := range v.delayed.byDue.all() {
			d := delayedAt(r)
			a.note(0, sighting{item: item{ref: d.Ref}, vhost: v.id, standing: isDelayed, due: d.Due})
			if counts[v.id]++; counts[v.id] == 1 {
				first, firsts = d, append(firsts, firstDelayed{d, v})
			}
		}
		if v.delayed.first != first {
			a.Fatalf("the first delayed message is %+v, want %+v", v.delayed.first, first)
		}
		for named := range v.delayed.byID.all() {
			if _, found := v.delayed.getNamed(named); !found {
				a.Fatalf("an id leads to %+v, which is not delayed", named)
			}
		}
	}
	a.checkCounts("delayed", counts, func(v *vhost) uint64 { return v.delayed.len })
	checkIndex(a.TB, "first delayed messages", &a.firstDelayed, firsts)
}

// checkSections finds a change to a queue that did not outdate its section.
func (a *audit) checkSections() {
	kept := a.Snapshot().Encode()
	a.sections = tree[queueSection]{}
	for _, q := range a.queues {
		a.outdate(q)
	}
	if !bytes.Equal(kept, a.Snapshot().Encode()) {
		a.Fatal("a snapshot has a queue as it was before a change")
	}
}

func (a *audit) checkParked() {
	for _, p := range allParked(a.State) {
		a.note(p.id.Queue, sighting{item: p.item, vhost: p.vhost, standing: isParked})
	}
	for _, v := range a.vhosts {
		for id, l := range v.lots {
			if q := a.queues[id]; l.items.len() == 0 || l.queue != id || q != nil && q.name != l.name {
				a.Fatalf("the lot of queue %d is empty or mislabelled: %+v", id, l)
			}
		}
	}
}

func (a *audit) checkCounts(what string, counts map[vhostID]uint64, counted func(*vhost) uint64) {
	for id, v := range a.vhostsByID {
		if counted(v) != counts[id] {
			a.Fatalf("virtual host %q counts %d %s messages, and has %d", v.name, counted(v), what, counts[id])
		}
		delete(counts, id)
	}
	if len(counts) > 0 {
		a.Fatalf("%s messages have outlived their virtual host", what)
	}
}

func (a *audit) checkDeadLetters() {
	indexed := len(a.flowing)
	for _, v := range a.vhosts {
		indexed += len(v.blocked)
	}
	if indexed != len(a.deadLetters) {
		a.Fatalf("%d queues have dead letters, and %d are flowing or blocked", len(a.deadLetters), indexed)
	}
	for source, d := range a.deadLetters {
		letters := a.backlogItems(&d.backlog)
		for _, it := range letters {
			a.note(source, sighting{item: it, vhost: d.vhost.id, standing: isDead})
		}
		switch full := d.blocker; {
		case len(letters) == 0 || d.window == 0 || a.vhostsByID[d.vhost.id] != d.vhost:
			a.Fatalf("the leader would look for the dead letters of %q for ever", d.queueName)
		case full == nil && a.flowing[source] != d, full != nil && d.vhost.blocked[source] != d:
			a.Fatalf("the dead letters of %q are in the wrong index", d.queueName)
		case full == nil:
		case full.deleted || !full.awaited:
			a.Fatalf("queue %q will never tell the dead letters of %q that it has room", full.name, d.queueName)
		case full.overflow() == DropHead || fits(full, load{full.waiting.len, full.waiting.bytes}.plus(letters[0].bodySize)):
			a.Fatalf("the dead letters of %q wait for %q, which has room", d.queueName, full.name)
		}
	}
}

func (a *audit) backlogItems(b *backlog) []item {
	all := slices.Collect(b.all())
	if uint64(len(all)) != b.len || len(all) > 0 && all[len(all)-1] != b.tail || !slices.IsSortedFunc(all, item.compare) {
		a.Fatalf("a backlog of %d that ends in %+v has %+v", b.len, b.tail, all)
	}
	return all
}

func (a *audit) checkTransactions(v *vhost) {
	var undecided load
	for _, t := range v.transactions {
		for _, h := range t.halves {
			a.note(0, sighting{item: item{ref: h.ref}, vhost: v.id, standing: isUndecided})
			undecided = undecided.plus(uint32(h.Size()))
		}
		if a.noteTimer(t.nextCheck, t.number, t); t.nextCheck == 0 && v.watchers[t.group] != nil {
			a.Fatalf("transaction %q has a watcher and will never be checked", t.id)
		}
	}
	if v.undecided != undecided {
		a.Fatalf("virtual host %q counts %+v as undecided, and has %+v", v.name, v.undecided, undecided)
	}
}

var lowerLimitWins = []Setting{MessageTTL, Expires, MaxLength, MaxLengthBytes, MaxAge, DeliveryLimit, ConsumerTimeout}

// checkRules works out the settings in force as the API describes them.
func (a *audit) checkRules(v *vhost, name string, scope Scope, c *configuration, defaults Settings) {
	winners := map[bool]Policy{}
	for _, p := range v.policies {
		best := winners[p.Operator]
		outranks := best.Scope == 0 || p.Priority > best.Priority || p.Priority == best.Priority && p.Name < best.Name
		if outranks && p.matches(name, scope, c.flavor) {
			winners[p.Operator] = p.Policy
		}
	}
	best, operator := winners[false], winners[true]
	if c.rules == nil && len(defaults)+len(winners)+len(c.declared)+len(c.changed) == 0 {
		return
	}
	for setting := range settingCount {
		want, given := c.declared.get(setting), best.Settings.get(setting)
		lower := slices.Contains(lowerLimitWins, setting) && given.Number < want.Number
		if !given.Off && settingInfos[setting].scope&scope != 0 && (want.Off || lower) {
			want = given
		}
		limit := operator.Settings.get(setting)
		limited := !limit.Off && setting.IsFor(scope)
		if want.Off && !limited {
			want = defaults.get(setting)
		}
		if changed, live := c.changed[setting]; live {
			want = changed
		}
		if limited && (want.Off || !slices.Contains(lowerLimitWins, setting) || limit.Number < want.Number) {
			want = limit
		}
		if got := c.rules.value(setting); got != want && (!got.Off || !want.Off) {
			a.Fatalf("the %s of %q is %+v, want %+v", setting, name, got, want)
		}
	}
}
