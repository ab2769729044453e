package fsm

import (
	"cmp"
	"slices"
	"strings"

	"github.com/ferrymq/ferry/message"
	"github.com/ferrymq/ferry/routing"
)

// command returns the command that a line stands for, and what to do with its result.
// A nil command means that a front door would have refused it.
func (s *script) command(verb string, l *line, from *client) (Command, func(Result)) {
	count := func(r Result) { s.printf("%s count=%d", verb, r.Count) }
	switch verb {
	case "initialize", "expire", "release", "disconnect", "unsubscribe", "unwatch", "send-away":
		if !l.flag("from-client") {
			from.Caller = Caller{}
		}
		return s.nodeCommand(verb, l), nil

	case "create-vhost":
		return &CreateVHost{l.word()}, nil
	case "delete-vhost":
		return &DeleteVHost{l.word()}, nil
	case "create-user":
		return &CreateUser{l.word(), "first", l.userTags()}, nil
	case "put-user":
		return &PutUser{l.word(), PasswordHash(l.option("hash")), l.userTags()}, func(r Result) { s.printf("created=%t", r.Created) }
	case "update-user":
		_, setTags := l.options["tags"]
		return &UpdateUser{l.word(), PasswordHash(l.option("hash")), setTags, l.userTags()}, nil
	case "put-vhost":
		return &PutVHost{l.word(), VHostMetadata{l.option("description"), strings.Fields(l.option("tag")), l.option("type")}}, nil
	case "grant-topic":
		return &GrantTopic{l.word(), TopicPermissions{l.word(), l.word(), l.option("write"), l.option("read")}}, nil
	case "clear-topic":
		return &ClearTopic{l.word(), l.word(), l.word()}, nil
	case "limit":
		cmd := &SetLimit{User: l.option("user"), VHost: l.option("of"), Limit: Limit(l.word()), Value: -1}
		if !l.flag("off") {
			cmd.Value = int64(l.number(l.word()))
		}
		return cmd, nil
	case "channels":
		return &CountChannels{Opening: l.flag("opening"), Count: uint16(l.number(l.word()))}, nil
	case "delete-user":
		return &DeleteUser{l.word()}, nil
	case "create-key":
		return &CreateAccessKey{AccessKey{l.word(), l.word(), l.option("secret")}}, nil
	case "delete-key":
		return &DeleteAccessKey{l.word()}, nil
	case "grant":
		return &Grant{l.word(), Permissions{l.word(), l.option("configure"), l.option("write"), l.option("read")}}, nil
	case "revoke":
		return &Revoke{l.word(), l.word()}, nil
	case "retry-parked":
		return &RetryParked{s.parkedIDs(l)}, s.printMoves(verb)
	case "discard-parked":
		return &DiscardParked{s.parkedIDs(l)}, count

	case "declare-exchange":
		name, typeName := l.word(), l.word()
		exchangeType := routing.Direct
		for exchangeType.Valid() && exchangeType.String() != typeName {
			exchangeType++
		}
		return &DeclareExchange{name, ExchangeKind{
			Type: exchangeType, AutoDelete: l.flag("auto-delete"), Internal: l.flag("internal"),
			Transient: l.flag("transient"), Delaying: l.flag("delaying"), Native: l.flag("native"),
			HashOn: routing.HashInput{Header: l.option("hash-header"), Property: map[string]routing.Property{"message_id": routing.MessageID}[l.option("hash-property")]},
		}, l.settings(), ""}, nil
	case "delete-exchange":
		return &DeleteExchange{l.word(), l.flag("if-unused")}, nil
	case "declare-queue":
		return &DeclareQueue{l.word(), Lifetime{l.flag("exclusive"), l.flag("auto-delete")}, l.settings(), Dialect{
			map[string]Flavor{"classic": Classic, "quorum": Quorum}[l.option("type")], l.flag("transient"), l.flag("at-least-once"), false,
		}, ""}, nil
	case "check-queue":
		return &CheckQueue{l.word()}, func(r Result) { s.printQueue(*r.Queue) }
	case "purge":
		return &PurgeQueue{l.word()}, count
	case "delete-queue":
		return &DeleteQueue{l.word(), l.flag("if-unused"), l.flag("if-empty"), 0}, count
	case "bind":
		return &Bind{l.binding()}, nil
	case "unbind":
		return &Unbind{l.binding()}, nil

	case "connect":
		return &Connect{ResumeKey: l.option("resume"), VHost: l.option("confined"), Name: l.option("name")}, s.nameConnection(l.word(), from)
	case "close":
		return &CloseConnections{Name: l.option("name"), User: l.option("user")}, count
	case "publish":
		return s.publish(l)
	case "subscribe":
		name := s.needConnection(l.word(), l, from)
		cmd := &Subscribe{Exclusive: l.flag("exclusive"), Inbox: l.option("inbox"), Priority: int(l.number(l.option("priority")))}
		cmd.Queue, cmd.Prefetch = l.word(), uint32(l.number(l.option("prefetch")))
		cmd.Share, cmd.Credit = ShareID(l.number(l.option("share"))), Tag(l.number(l.option("credit")))
		return cmd, s.nameConsumer(name)
	case "limit-share":
		return &LimitShare{ShareID(l.number(l.word())), uint32(l.number(l.option("prefetch")))}, nil
	case "stop":
		return &StopConsumer{Consumer: s.consumers[l.word()], Leave: l.flag("leave")}, nil
	case "get":
		named := s.nameConsumer(l.word())
		return &Get{l.word(), uint32(l.number(l.option("limit"))), l.duration(l.option("lease")), l.flag("hold"), 0}, func(r Result) {
			named(r)
			s.printDeliveries(r.Deliveries)
			s.printf("remaining %d", r.Count)
		}
	case "ack", "requeue", "reject", "give-back", "retry":
		return s.settle(verb, l), nil

	case "prepare":
		cmd := &Prepare{ID: l.word(), Group: l.option("group"), CheckAfter: l.duration(l.option("check-after"))}
		cmd.Publishings, _ = l.publishings()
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
	return s.featureCommand(verb, l, from)
}

func (s *script) settle(verb string, l *line) *Settle {
	cmd := &Settle{Consumer: s.consumers[l.word()], RetryAfter: l.duration(l.option("after")), Credit: Tag(l.number(l.option("credit")))}
	tags := map[string]*[]Tag{"ack": &cmd.Ack, "requeue": &cmd.Requeue, "reject": &cmd.Reject, "give-back": &cmd.Release, "retry": &cmd.Retry}[verb]
	for _, word := range l.rest() {
		*tags = append(*tags, Tag(l.number(word)))
	}
	return cmd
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
	case "send-away":
		return &SendAway{}
	case "disconnect":
		return &Disconnect{Connection: s.connections[l.word()].Connection}
	case "unsubscribe":
		return &Unsubscribe{Consumer: s.consumers[l.word()], Orderly: l.flag("orderly")}
	default:
		return &Unwatch{Watcher: s.consumers[l.word()]}
	}
}

func (l *line) userTags() (tags UserTags) {
	for tag := range strings.FieldsFuncSeq(l.option("tags"), func(r rune) bool { return r == ',' }) {
		tags = append(tags, UserTag(tag))
	}
	return tags
}

func (l *line) binding() Binding {
	return Binding{l.word(), l.option("queue"), l.option("exchange"), l.option("key"), l.headers(), l.selector()}
}

// publishings makes one message for each name. One called "malformed" stands for a message that the door refused.
func (l *line) publishings() (publishings []Publishing, names []string) {
	m := message.Message{Exchange: l.option("exchange"), Key: l.option("queue") + l.option("key"), Headers: l.headers()}
	if inbox := l.option("inbox"); inbox != "" {
		m.Key = InboxAddress(inbox)
	}
	ttl := l.option("ttl")
	m.Handling = message.Handling{
		ID: l.option("id"), OrderKey: l.option("order-key"), Priority: uint8(l.number(l.option("priority"))),
		Expires: ttl != "", TTL: l.duration(ttl),
		Copies: message.NewCopies(strings.FieldsFunc(l.option("cc"), func(r rune) bool { return r == ',' })),
	}
	schedule := Schedule{l.duration(l.option("delay")), l.time(l.option("at")), l.flag("may-drop")}
	names = l.rest()
	for _, name := range names {
		var p Publishing
		if m.Body = []byte(name); name != "malformed" {
			p = carry(&m)
		}
		p.Schedule = schedule
		publishings = append(publishings, p)
	}
	return publishings, names
}

func (l *line) sequence() Sequence {
	return Sequence{l.option("publisher"), l.number(l.option("first")), l.number(l.option("answered"))}
}

func (s *script) publish(l *line) (Command, func(Result)) {
	cmd := &Publish{Sequence: l.sequence()}
	var names []string
	if cmd.Publishings, names = l.publishings(); s.refused(cmd.Publishings[0].Check(s.stamp.Reached)) {
		return nil, nil
	}
	return s.confirming(cmd, names...)
}

func (s *script) confirming(cmd *Publish, names ...string) (Command, func(Result)) {
	return cmd, func(r Result) {
		for i, name := range names {
			if at := slices.IndexFunc(r.Refusals, func(r Refusal) bool { return r.Index == i }); at >= 0 {
				s.printf("refuse %s %s", name, describe(r.Refusals[at].Err))
			} else {
				s.printf("confirm %s", name)
			}
		}
		if len(r.Unrouted) > 0 {
			s.printf("unrouted %v", r.Unrouted)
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

func (s *script) parkedIDs(l *line) (p ParkedIDs) {
	for _, name := range l.rest() {
		p.IDs = append(p.IDs, s.parkedNamed(name))
	}
	return p
}

// parkedNamed returns the id of the first parked message with a name, or the zero id.
func (s *script) parkedNamed(name string) ParkedID {
	for _, p := range allParked(s.state) {
		if s.nameOf(p.ref) == name {
			return p.id
		}
	}
	return ParkedID{}
}
