package fsm

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"
)

// A script plays the nodes and their clients for a scenario, and prints what they would see.
type script struct {
	*cluster
	throughSnapshots bool
	printed          []string

	connections map[string]client
	consumers   map[string]ConsumerID
	names       map[uint64]string // Of connections and consumers.
	held        map[string]outgoing
	tickets     map[string]Ticket
	staged      Atomic
	streams     streamScript
	leaderIdle  bool // It sends no dead letters on, and nodes answer no reminder or timeout.
	reminded    []ConsumerID
	timedOut    []ConsumerID
}

// A client is whom a command comes from, and through which node.
type client struct {
	Caller
	node NodeID
}

// An outgoing batch has one command.
type outgoing struct {
	batch    []byte
	answered func(Result)
}

func newScript(tb testing.TB, throughSnapshots bool) *script {
	return &script{
		cluster: newCluster(tb), throughSnapshots: throughSnapshots,
		connections: map[string]client{}, consumers: map[string]ConsumerID{}, names: map[uint64]string{},
		held: map[string]outgoing{}, tickets: map[string]Ticket{},
	}
}

// run carries out a line: one of the verbs here, or a command from script.command. Commands and queries
// come from guest in / through n1, unless they say as=USER, vhost=NAME, via=NODE or on=CONNECTION.
func (s *script) run(l *line) {
	defer l.checkUsedUp()
	from := client{guest, "n1"}
	if on := l.option("on"); on != "" {
		from = s.connections[on]
	}
	from.User, from.VHost = cmp.Or(l.option("as"), from.User), cmp.Or(l.option("vhost"), from.VHost)
	from.node = cmp.Or(NodeID(l.option("via")), from.node)

	defer s.doDuties()
	switch verb := l.word(); verb {
	case "duties":
		s.leaderIdle = l.word() == "off"
	case "stage": // A publish or a settlement, for the next "atomic".
		s.stage(l)
	case "show":
		s.refused(s.show(l, from.Caller))
	case "wait": // Time passes, and the leader acts on what falls due.
		now := s.stamp.Reached.add(l.duration(l.word()))
		s.stamp = Stamp{now, max(now, s.stamp.NotPassed)}
		s.print(s.commit())
		for next := s.state.NextDeadline(); next != 0 && next <= now; next = s.state.NextDeadline() {
			s.send(s.encode(client{node: "leader"}, s.release(s.state.DueBy(now, math.MaxInt)), nil))
			s.doDuties()
		}
	case "clock": // The leader stamps these times from now on, and releases nothing.
		s.stamp = Stamp{l.time(l.option("reached")), l.time(l.option("not-passed"))}
		s.print(s.commit())
	case "elect":
		s.term++
	case "restart":
		node := NodeID(l.word())
		s.restart(node)
		s.send(s.encode(client{node: node}, &Announce{ClientAddress: l.option("address")}, nil))
	case "hold": // A command is numbered now, and reaches the log whenever "send" names it.
		name := l.word()
		cmd, answered := s.command(l.word(), l, &from)
		s.held[name] = s.encode(from, cmd, answered)
	case "send":
		for _, name := range l.rest() {
			s.send(s.held[name])
		}
	default:
		if cmd, answered := s.command(verb, l, &from); cmd != nil && !s.refused(cmd.Validate()) {
			s.send(s.encode(from, cmd, answered))
		}
	}
}

// doDuties does what nodes do unasked.
func (s *script) doDuties() {
	for !s.leaderIdle && (len(s.timedOut)+len(s.reminded) > 0 || s.state.HasDeadLetters()) {
		var cmd Command = s.forward()
		if len(s.timedOut) > 0 {
			cmd, s.timedOut = &Unsubscribe{Consumer: s.timedOut[0]}, s.timedOut[1:]
		} else if len(s.reminded) > 0 {
			cmd, s.reminded = &Reminded{Consumer: s.reminded[0]}, s.reminded[1:]
		}
		s.send(s.encode(client{node: "leader"}, cmd, nil))
	}
}

func (s *script) encode(from client, cmd Command, answered func(Result)) outgoing {
	return outgoing{s.batch(from.node, request{from.Caller, cmd}), answered}
}

func (s *script) send(out outgoing) {
	effects := s.commit(out.batch)
	if len(effects.Answers) == 0 {
		s.printf("void")
	} else if result := effects.Answers[0].Result; !s.refused(result.Err) && out.answered != nil {
		out.answered(result)
	}
	s.print(effects)
}

// print finishes an entry.
func (s *script) print(effects *Effects) {
	s.printDeliveries(effects.Deliveries)
	for _, id := range effects.Reminders {
		s.printf("remind %s", s.names[uint64(id)])
		s.reminded = append(s.reminded, id)
	}
	for _, check := range effects.Checks {
		s.printf("check %s message=%s to=%s checks=%d",
			check.Transaction.ID, s.nameOf(check.Ref), s.names[uint64(check.Watcher)], check.Transaction.Checks)
	}
	for _, stop := range effects.Stops {
		s.printf("stop %s (%s)", s.names[uint64(stop.Consumer)], codeNames[CodeOf(stop.Err)])
		if CodeOf(stop.Err) == TimedOut {
			s.timedOut = append(s.timedOut, stop.Consumer)
		}
	}
	for _, ended := range effects.Disconnects {
		s.printf("disconnect %s (%s)", s.names[uint64(ended.Connection)], codeNames[CodeOf(ended.Err)])
	}
	s.printStreams(effects)
	for _, ended := range effects.Ended {
		s.printf("end session %s/%d", ended.Node, ended.Epoch)
	}
	for _, ticket := range s.state.DueBy(math.MaxInt64, math.MaxInt) {
		s.tickets[s.nameOf(ticket.Ref)] = ticket
	}
	checkInvariants(s.tb, s.state)
	if s.throughSnapshots {
		s.state = restored(s.tb, s.state)
	}
}

func (s *script) printDeliveries(deliveries []Delivery) {
	for _, d := range deliveries {
		s.printf("deliver %s to=%s tag=%d%s%s",
			s.nameOf(d.Ref), s.names[uint64(d.Consumer)], d.Tag, unlessZero("redeliveries", d.Redeliveries), s.historyOf(d.Ref))
	}
}

var codeNames = [...]string{
	0: "as asked", Invalid: "invalid", TooLarge: "too large", Unauthenticated: "unauthenticated", Forbidden: "forbidden",
	NotFound: "not found", Conflict: "conflict", Locked: "locked", Unroutable: "unroutable", Unavailable: "unavailable",
	OutcomeUnknown: "outcome unknown", Full: "full", TimedOut: "timed out", InUse: "in use",
}

// describe gives a refusal's code and cause, without the remedy that follows.
func describe(err error) string {
	cause, _, _ := strings.Cut(err.Error(), ";")
	return fmt.Sprintf("(%s): %s", codeNames[CodeOf(err)], cause)
}

func (s *script) refused(err error) bool {
	if err != nil {
		s.printf("refuse %s", describe(err))
	}
	return err != nil
}

func (s *script) printf(format string, args ...any) {
	s.printed = append(s.printed, fmt.Sprintf(format, args...))
}

func unlessZero[T comparable](name string, value T) string {
	var zero T
	if value == zero {
		return ""
	}
	return fmt.Sprintf(" %s=%v", name, value)
}

func unlessEmpty[T any](name string, items T, count int) string {
	if count == 0 {
		return ""
	}
	return fmt.Sprintf(" %s=%v", name, items)
}

func sinceStart(t Time) time.Duration { return t.Wall().Sub(startOfTests.Wall()) }

func (s *script) printQueue(q QueueInfo) {
	s.printf("queue %s ready=%d unacked=%d consumers=%d%s", q.Name, q.Ready, q.Unacked, q.Consumers,
		unlessZero("exclusive", q.Exclusive)+unlessZero("auto-delete", q.AutoDelete)+unlessZero("paused", q.Paused)+
			unlessZero("retrying", q.Retrying)+unlessZero("parked", q.Parked)+unlessZero("dead-letters", q.DeadLetters))
}

// show prints the answer to a query.
func (s *script) show(l *line, caller Caller) error {
	switch what := l.word(); what {
	case "queue":
		q, err := s.state.DescribeQueue(caller, l.word())
		if err == nil {
			s.printQueue(q)
		}
		return err
	case "queues":
		return each(s.printQueue)(listed(surveyOf(s.state).Queues(caller, QueueSearch{Only: Queues})))
	case "exchanges":
		all := l.flag("all")
		return each(func(x ExchangeInfo) {
			if _, builtIn := builtInExchanges[x.Name]; all || !builtIn {
				s.printf("exchange %q %v", x.Name, x.Type)
			}
		})(listed(surveyOf(s.state).Exchanges(caller, Search{})))
	case "bindings":
		return each(func(b BindingInfo) {
			s.printf("binding %s%s%s%s", b.Exchange, unlessZero("queue", b.Queue), unlessZero("exchange", b.ToExchange), unlessZero("key", b.Key))
		})(listed(surveyOf(s.state).Bindings(caller, BindingSearch{})))
	case "vhosts":
		return each(func(v VHostInfo) {
			counts := unlessZero("delayed", v.Delayed) + unlessZero("undecided", v.Undecided) + unlessZero("parked", v.Parked) +
				unlessZero("dead-letters", v.DeadLetters)
			for _, reason := range discardReasonNames {
				counts += unlessZero("discarded."+reason, v.Discarded[reason])
			}
			counts += unlessZero("description", v.Description) + unlessEmpty("tags", v.Tags, len(v.Tags)) + unlessZero("type", v.DefaultQueueType) +
				unlessEmpty("limits", v.Limits, len(v.Limits))
			s.printf("vhost %s queues=%d%s", v.Name, v.Queues, counts)
		})(s.state.ListVHosts(caller))
	case "users":
		return each(func(u UserInfo) {
			s.printf("user %s hash=%s%s %v%s%s", u.Name, u.Hash, unlessEmpty("tags", u.Tags, len(u.Tags)), u.Permissions,
				unlessEmpty("topics", u.TopicPermissions, len(u.TopicPermissions)), unlessEmpty("limits", u.Limits, len(u.Limits)))
		})(s.state.ListUsers(caller))
	case "keys":
		return each(func(k AccessKeyInfo) {
			key, _ := s.state.AccessKey(k.ID)
			s.printf("key %s user=%s secret=%s", k.ID, k.User, key.Secret)
		})(s.state.ListAccessKeys(caller))
	case "transactions":
		return each(func(t TransactionInfo) {
			s.printf("transaction %s group=%s key=%s prepared=%v checks=%d", t.ID, t.Group, t.Key, sinceStart(t.Prepared), t.Checks)
		})(s.state.ListTransactions(caller, l.option("after")))
	case "parked":
		return each(func(p ParkedInfo) {
			s.printf("parked %s since=%v reason=%s%s", s.nameOf(p.Ref), sinceStart(p.Since), p.Reason, unlessZero("queue", p.Queue))
		})(s.state.ListParked(caller, s.parkedNamed(l.option("after"))))
	case "sessions":
		for _, info := range s.state.ListSessions() {
			s.printf("session %s/%d open=%v%s%s", info.ID.Node, info.ID.Epoch, info.Open,
				unlessZero("address", info.ClientAddress), unlessZero("resumable", s.state.Resumable(info.ID)))
		}
	case "connections":
		for _, conn := range inOrder(s.state.named) {
			s.printf("connection %s name=%q", s.names[uint64(conn.id)], conn.name)
		}
	case "stored":
		s.printf("stored %v", slices.Compact(s.liveNames()))
	case "deadline":
		if next := s.state.NextDeadline(); next == 0 {
			s.printf("no deadline")
		} else {
			s.printf("deadline %v", sinceStart(next))
		}
	default:
		return s.showFeature(what, l, caller)
	}
	return nil
}

func each[T any](visit func(T)) func([]T, error) error {
	return func(list []T, err error) error {
		for _, item := range list {
			visit(item)
		}
		return err
	}
}
