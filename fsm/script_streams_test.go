package fsm

import (
	"fmt"
	"strings"
)

// A streamScript is what a script knows of streams.
type streamScript struct {
	members  []*scriptMember
	watched  map[StreamID]string // Those whose wake-ups are printed.
	locators map[string]Locator
}

// A scriptMember remembers the latest claim that it had on each partition, as a stale client would.
type scriptMember struct {
	name    string
	id      MemberID
	from    client
	epochs  map[uint32]uint64
	printed string
}

func (s *script) member(name string) *scriptMember {
	for _, m := range s.streams.members {
		if m.name == name {
			return m
		}
	}
	s.tb.Fatalf("no member is called %q", name)
	return nil
}

// start reads first, next, an offset, or a time since the start.
func (l *line) start(text string) Start {
	switch {
	case text == "" || text == "first":
		return Start{}
	case text == "next":
		return Start{From: FromNext}
	case strings.HasSuffix(text, "s"):
		return Start{From: FromTime, Time: l.time(text)}
	}
	return Start{From: FromOffset, Offset: l.number(text)}
}

func (l *line) partitions() (numbers []uint32) {
	for _, text := range strings.FieldsFunc(l.option("partitions"), func(r rune) bool { return r == ',' }) {
		numbers = append(numbers, uint32(l.number(text)))
	}
	return numbers
}

// streamCommand is script.command for streams and their groups.
func (s *script) streamCommand(verb string, l *line, from *client) (Command, func(Result)) {
	switch verb {
	case "declare-stream":
		return &DeclareStream{l.word(), uint32(l.number(l.option("partitions"))), l.settings(), ""}, nil
	case "tail": // Prints from now on when the stream's readers are woken.
		name := l.word()
		put(&s.streams.watched, StreamID(s.state.vhosts[from.VHost].queues[name].id), name)
		return nil, nil
	case "join":
		name := s.needConnection(l.word(), l, from)
		cmd := &JoinGroup{GroupName{l.word(), l.word()}, l.start(l.option("from")), l.selector(), l.duration(l.option("handover"))}
		return cmd, func(r Result) {
			s.streams.members = append(s.streams.members, &scriptMember{name: name, id: r.Member, from: *from, epochs: map[uint32]uint64{}})
		}
	case "leave":
		from.Caller = Caller{}
		return &LeaveGroup{Member: s.member(l.word()).id}, nil
	case "advance", "let-go": // Each word after the member's name is partition:offset.
		m := s.member(l.word())
		if from.Connection == 0 {
			*from = m.from
		}
		cmd, epoch := &CommitOffsets{Member: m.id}, l.option("epoch")
		for _, word := range l.rest() {
			partition, offset, _ := strings.Cut(word, ":")
			commit := OffsetCommit{Position{uint32(l.number(partition)), l.number(offset)}, l.number(epoch), verb == "let-go"}
			if epoch == "" {
				commit.Epoch = m.epochs[commit.Partition]
			}
			cmd.Commits = append(cmd.Commits, commit)
		}
		return cmd, func(r Result) {
			if r.Count > 0 {
				s.printf("ignored %d", r.Count)
			}
		}
	case "rewind":
		return &RewindGroup{GroupName{l.word(), l.word()}, l.start(l.option("to")), l.partitions()}, nil
	case "delete-group":
		return &DeleteGroup{GroupName{l.word(), l.word()}}, nil
	}
	return s.topicCommand(verb, l, from)
}

// printStreams prints wake-ups, and the assignments that have changed, each claim as partition#epoch.
func (s *script) printStreams(effects *Effects) {
	s.printNotices(effects.Notices)
	for _, id := range effects.Streams {
		if name := s.streams.watched[id]; name != "" {
			s.printf("wake %s", name)
		}
	}
	if effects.AccessChanged && len(s.streams.watched) > 0 {
		s.printf("wake all")
	}
	for _, m := range s.streams.members {
		now := "ended"
		if assignment, err := s.state.Assignment(m.id, 0); err == nil {
			var claims []string
			for _, claim := range assignment.Claims {
				m.epochs[claim.Partition] = claim.Epoch
				claims = append(claims, fmt.Sprintf("%d#%d%s", claim.Partition, claim.Epoch, map[bool]string{true: "(leaving)"}[claim.Leaving]))
			}
			now = fmt.Sprint("owns ", claims)
		}
		if now != m.printed {
			m.printed = now
			s.printf("%s %s", m.name, now)
		}
	}
}

func (s *script) showStream(what string, l *line, caller Caller) error {
	switch what {
	case "streams":
		return each(func(info StreamInfo) {
			s.printf("stream %s messages=%d bytes=%d groups=%d partitions=%v", info.Name, info.Messages, info.Bytes, info.Groups, info.Partitions)
		})(s.state.ListStreams(caller))
	case "records":
		view, err := s.state.ViewStream(caller, l.word(), 0)
		start, partitions := l.start(l.option("from")), l.partitions()
		if err != nil {
			return err
		}
		return each(func(from Position) {
			var names []string
			for record := range view.Records(from) {
				names = append(names, fmt.Sprintf("%d:%s", record.Offset, s.nameOf(record.Ref)))
			}
			s.printf("partition %d from %d %v", from.Partition, from.Offset, names)
		})(view.Seek(start, partitions))
	case "groups":
		return each(func(g GroupInfo) {
			s.printf("group %s %s members=%d lag=%d", g.Stream, g.Group, g.Members, g.Lag)
		})(s.state.ListGroups(caller, l.word()))
	case "group":
		g, err := s.state.DescribeGroup(caller, GroupName{l.word(), l.word()})
		for i, p := range g.Partitions {
			s.printf("partition %d offset=%d lag=%d", i, p.Offset, p.Lag)
		}
		return err
	}
	return s.showTopic(what, l, caller)
}
