package fsm

import (
	"strings"

	"github.com/ferrymq/ferry/message"
)

// topicCommand is script.command for what RocketMQ's clients do.
func (s *script) topicCommand(verb string, l *line, from *client) (Command, func(Result)) {
	switch verb {
	case "declare-topic":
		exact := l.flag("exact")
		return &DeclareTopic{l.word(), uint32(l.number(l.option("partitions"))), exact}, func(r Result) { s.printf("partitions=%d", r.Count) }
	case "append", "prepare-aimed":
		return s.aim(verb, l)
	case "enrol": // After the client's id, each word is group:stream,stream.
		if from.Connection == 0 {
			s.send(s.encode(*from, &Connect{VHost: from.VHost}, s.nameConnection(l.option("connection"), from)))
		}
		cmd, selector, version := &Enrol{Client: l.word()}, l.selector(), l.number(l.option("version"))
		for _, word := range l.rest() {
			group, streams, _ := strings.Cut(word, ":")
			e := Enrolment{Group: group}
			for stream := range strings.SplitSeq(streams, ",") {
				e.Subscriptions = append(e.Subscriptions, Subscription{stream, selector, version})
			}
			cmd.Groups = append(cmd.Groups, e)
		}
		return cmd, s.printRefusals
	case "tell":
		return &Tell{Client: l.word(), Carried: job(l.word()).Carried}, nil
	case "store": // Each word after the names is partition:offset.
		cmd := &StoreOffsets{GroupName: GroupName{l.word(), l.word()}}
		for _, word := range l.rest() {
			partition, offset, _ := strings.Cut(word, ":")
			cmd.Positions = append(cmd.Positions, Position{uint32(l.number(partition)), l.number(offset)})
		}
		return cmd, nil
	case "start-group":
		return &StartGroup{GroupName{l.word(), l.word()}, uint32(l.number(l.word()))}, nil
	case "lock", "unlock":
		cmd, stream := &LockPartitions{Client: l.word(), Release: verb == "unlock"}, l.word()
		cmd.Group = l.word()
		for _, number := range l.partitions() {
			cmd.Partitions = append(cmd.Partitions, StreamPartition{stream, number})
		}
		return cmd, s.printRefusals
	}
	s.tb.Fatalf("%s: unknown command", l.text)
	return nil, nil
}

// aim reads a stream and then messages, which are for one partition. A transaction is named as its first message is.
func (s *script) aim(verb string, l *line) (Command, func(Result)) {
	stream, partition, delay := l.word(), uint16(l.number(l.option("partition"))), l.duration(l.option("delay"))
	cmd, names := &Append{}, l.rest()
	for _, name := range names {
		p := carry(&message.Message{Key: stream, Handling: message.Handling{Partition: partition + 1}, Body: []byte(name)})
		p.Delay = delay
		cmd.Publishings = append(cmd.Publishings, p)
	}
	if verb != "append" {
		return &Prepare{ID: names[0], Group: "producers", Publishings: cmd.Publishings}, nil
	}
	return cmd, func(r Result) {
		if s.printRefusals(r); len(r.Refusals) > 0 {
			return
		}
		for i, placed := range r.Placed {
			s.printf("confirm %s offset=%d", names[i], placed.Offset)
			put(&s.streams.locators, names[i], placed.Locator)
		}
	}
}

func (s *script) printRefusals(r Result) {
	for _, refusal := range r.Refusals {
		s.printf("refuse #%d %s", refusal.Index, describe(refusal.Err))
	}
}

func (s *script) printNotices(notices []Notice) {
	for _, notice := range notices {
		if to := s.names[uint64(notice.Connection)]; notice.Group != "" {
			s.printf("rebalance %s to=%s", notice.Group, to)
		} else {
			s.printf("tell %s to=%s", s.nameOf(notice.Ref), to)
		}
	}
}

func (s *script) showTopic(what string, l *line, caller Caller) error {
	switch what {
	case "located":
		found, err := s.state.Locate(caller, s.streams.locators[l.word()])
		if err == nil {
			s.printf("located %s in %s at %d:%d", s.nameOf(found.Ref), found.Stream, found.Partition, found.Offset)
		}
		return err
	case "roster":
		clients, err := s.state.Roster(caller, l.word())
		if err == nil {
			s.printf("roster %v", clients)
		}
		return err
	case "subscription":
		selector, err := s.state.Selector(caller, GroupName{l.word(), l.word()}, l.number(l.option("version")))
		if err == nil {
			s.printf("subscription tags=%s", selector.Tags)
		}
		return err
	case "offset":
		view, err := s.state.ViewStream(caller, l.word(), 0)
		if offset, found := view.Offset(l.word(), uint32(l.number(l.word()))); found {
			s.printf("offset %d", offset)
		} else {
			s.printf("no offset")
		}
		return err
	}
	s.tb.Fatalf("cannot show %q", what)
	return nil
}
