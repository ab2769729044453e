package fsm

import (
	"cmp"
	"slices"

	"github.com/ferrymq/ferry/message"
	"github.com/ferrymq/ferry/routing"
)

// command returns the command that a line stands for, and what to do with its result.
// A nil command means that a front door would have refused it.
func (s *script) command(verb string, l *line, from *client) (Command, func(Result)) {
	count := func(r Result) { s.printf("%s count=%d", verb, r.Count) }
	switch verb {
	case "initialize", "expire", "release", "disconnect", "unsubscribe", "unwatch":
		if !l.flag("from-client") {
			from.Caller = Caller{}
		}
		return s.nodeCommand(verb, l), nil

	case "create-vhost":
		return &CreateVHost{l.word()}, nil
	case "delete-vhost":
		return &DeleteVHost{l.word()}, nil
	case "create-user":
		return &CreateUser{l.word(), "first", l.flag("administrator")}, nil
	case "update-user":
		role := l.option("administrator")
		return &UpdateUser{l.word(), PasswordHash(l.option("hash")), role != "", role == "true"}, nil
	case "delete-user":
		return &DeleteUser{l.word()}, nil
	case "grant":
		return &Grant{l.word(), Permissions{l.word(), l.option("configure"), l.option("write"), l.option("read")}}, nil
	case "revoke":
		return &Revoke{l.word(), l.word()}, nil
	case "retry-parked":
		return &RetryParked{s.parkedRefs(l)}, count
	case "discard-parked":
		return &DiscardParked{s.parkedRefs(l)}, count

	case "declare-exchange":
		name, typeName := l.word(), l.word()
		exchangeType := routing.Direct
		for exchangeType.Valid() && exchangeType.String() != typeName {
			exchangeType++
		}
		return &DeclareExchange{name, ExchangeSettings{exchangeType, l.flag("auto-delete"), l.flag("internal")}}, nil
	case "delete-exchange":
		return &DeleteExchange{l.word(), l.flag("if-unused")}, nil
	case "declare-queue":
		return &DeclareQueue{l.word(), QueueSettings{l.flag("exclusive"), l.flag("auto-delete")}}, nil
	case "purge":
		return &PurgeQueue{l.word()}, count
	case "delete-queue":
		return &DeleteQueue{l.word(), l.flag("if-unused"), l.flag("if-empty")}, count
	case "bind":
		return &Bind{l.binding()}, nil
	case "unbind":
		return &Unbind{l.binding()}, nil

	case "connect":
		return &Connect{l.option("resume")}, s.nameConnection(l.word(), from)
	case "publish":
		return s.publish(l)
	case "subscribe":
		name := s.needConnection(l.word(), l, from)
		return &Subscribe{l.word(), uint32(l.number(l.option("prefetch")))}, s.nameConsumer(name)
	case "stop":
		return &StopConsumer{Consumer: s.consumers[l.word()]}, nil
	case "get":
		named := s.nameConsumer(l.word())
		return &Get{l.word(), uint32(l.number(l.option("limit"))), l.duration(l.option("lease"))}, func(r Result) {
			named(r)
			s.printDeliveries(r.Deliveries)
			s.printf("remaining %d", r.Count)
		}
	case "ack", "requeue", "reject", "give-back":
		cmd := &Settle{Consumer: s.consumers[l.word()]}
		tags := map[string]*[]Tag{"ack": &cmd.Ack, "requeue": &cmd.Requeue, "reject": &cmd.Reject, "give-back": &cmd.Release}[verb]
		for _, word := range l.rest() {
			*tags = append(*tags, Tag(l.number(word)))
		}
		return cmd, nil

	case "prepare":
		cmd := &Prepare{ID: l.word(), Group: l.option("group"), CheckAfter: l.duration(l.option("check-after"))}
		m, schedule := l.publishing()
		m.Body = []byte(l.word())
		cmd.Publishing = Publishing{Message: m.Append(nil), Schedule: schedule}
		return cmd, func(Result) { s.printf("prepared %s", cmd.ID) }
	case "commit", "rollback":
		cmd := &Decide{l.word(), verb == "commit"}
		return cmd, func(r Result) { s.printf("%s %s%s", verb, cmd.ID, unlessZero("parked", r.Parked)) }
	case "postpone":
		return &Postpone{l.word()}, nil
	case "watch":
		name := s.needConnection(l.word(), l, from)
		return &Watch{l.word()}, s.nameConsumer(name)
	}
	s.tb.Fatalf("%s: unknown command", l.text)
	return nil, nil
}

func (s *script) nodeCommand(verb string, l *line) Command {
	switch verb {
	case "initialize":
		return &Initialize{l.word(), "first", l.flag("chosen")}
	case "expire":
		id := s.sender(NodeID(l.word())).id
		id.Epoch = cmp.Or(l.number(l.option("epoch")), id.Epoch)
		return &EndSession{Session: id, Term: s.term}
	case "release":
		var tickets []Ticket
		for _, name := range l.rest() {
			tickets = append(tickets, s.tickets[name])
		}
		return s.release(tickets)
	case "disconnect":
		return &Disconnect{Connection: s.connections[l.word()].Connection}
	case "unsubscribe":
		return &Unsubscribe{Consumer: s.consumers[l.word()]}
	default:
		return &Unwatch{Watcher: s.consumers[l.word()]}
	}
}

func (l *line) binding() Binding {
	return Binding{l.word(), l.option("queue"), l.option("exchange"), l.option("key"), l.headers()}
}

func (l *line) publishing() (message.Message, Schedule) {
	return message.Message{Exchange: l.option("exchange"), Key: l.option("queue") + l.option("key"), Headers: l.headers()},
		Schedule{l.duration(l.option("delay")), l.time(l.option("at")), l.flag("may-drop")}
}

// publish sends one message for each name. One called "malformed" stands for a message that the door refused.
func (s *script) publish(l *line) (Command, func(Result)) {
	cmd := &Publish{Sequence: Sequence{l.option("publisher"), l.number(l.option("first")), l.number(l.option("answered"))}}
	m, schedule := l.publishing()
	names := l.rest()
	if s.refused(schedule.Check(s.stamp.Reached)) {
		return nil, nil
	}
	for _, name := range names {
		p := Publishing{Schedule: schedule}
		if m.Body = []byte(name); name != "malformed" {
			p.Message = m.Append(nil)
		}
		cmd.Publishings = append(cmd.Publishings, p)
	}
	return cmd, func(r Result) {
		for i, name := range names {
			if at := slices.IndexFunc(r.Refusals, func(r Refusal) bool { return r.Index == i }); at >= 0 {
				s.printf("refuse %s %s", name, describe(r.Refusals[at].Err))
			} else {
				s.printf("confirm %s", name)
			}
		}
	}
}

// needConnection gives a consumer a connection of the same name, unless it has one or says "unconnected".
func (s *script) needConnection(name string, l *line, from *client) string {
	if from.Connection == 0 && !l.flag("unconnected") {
		s.send(s.encode(*from, &Connect{}, s.nameConnection(name, from)))
	}
	return name
}

func (s *script) nameConnection(name string, from *client) func(Result) {
	return func(r Result) {
		from.Connection = r.Connection
		s.connections[name], s.names[uint64(r.Connection)] = *from, name
	}
}

func (s *script) nameConsumer(name string) func(Result) {
	return func(r Result) { s.consumers[name], s.names[uint64(r.Consumer)] = r.Consumer, name }
}

func (s *script) parkedRefs(l *line) (p ParkedRefs) {
	for _, name := range l.rest() {
		p.Refs = append(p.Refs, s.refNamed(name))
	}
	return p
}

// refNamed returns a stored message's id as an operator would give it, without its size.
func (s *script) refNamed(name string) (found message.Ref) {
	s.state.Snapshot().VisitRefs(func(ref message.Ref) {
		if s.nameOf(ref) == name {
			found = message.Ref{Index: ref.Index, Offset: ref.Offset}
		}
	})
	return found
}
