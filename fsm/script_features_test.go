package fsm

import (
	"fmt"
	"strings"

	"github.com/ferrymq/ferry/message"
)

// featureCommand is script.command for settings, policies, atomic commits and operators' tools.
func (s *script) featureCommand(verb string, l *line, from *client) (Command, func(Result)) {
	switch verb {
	case "update-queue":
		cmd := &UpdateQueue{Name: l.word(), Set: l.settings()}
		for _, name := range strings.FieldsFunc(l.option("restore"), func(r rune) bool { return r == ',' }) {
			setting, err := ParseSetting(name)
			l.check(err)
			cmd.Restore = append(cmd.Restore, setting)
		}
		return cmd, nil
	case "set-policy":
		scope := map[string]Scope{"": Everything, "queues": Queues, "streams": Streams, "exchanges": Exchanges}[l.option("apply-to")]
		p := Policy{Scope: scope, Operator: l.flag("operator"), AtLeastOnce: l.flag("at-least-once")}
		p.Flavor = map[string]Flavor{"classic": Classic, "quorum": Quorum}[l.option("type")]
		p.Name, p.Pattern, p.Priority, p.Settings = l.word(), l.word(), int(l.number(l.option("priority"))), l.settings()
		return &SetPolicy{p}, nil
	case "name-cluster":
		return &SetClusterName{l.word()}, nil
	case "delete-policy":
		return &DeletePolicy{Operator: l.flag("operator"), Name: l.word()}, nil
	case "pause", "resume":
		return &PauseQueue{l.word(), verb == "pause"}, nil
	case "extend":
		return &Extend{s.consumers[l.word()], l.duration(l.option("lease"))}, nil
	case "forward":
		from.Caller = Caller{}
		return s.forward(), nil
	case "atomic":
		atomic := s.staged
		if !l.flag("again") {
			s.staged = Atomic{}
		}
		return s.confirming(&Publish{l.sequence(), []Publishing{{Atomic: &atomic}}, nil}, "commit")
	case "redrive":
		return s.redrive(l, from.Caller), s.printMoves(verb)
	case "cancel", "reschedule":
		cmd := &Reschedule{Cancel: verb == "cancel", To: Schedule{Delay: l.duration(l.option("delay")), At: l.time(l.option("at"))}}
		tickets, err := s.state.FindDelayed(from.Caller, l.rest())
		l.check(err)
		cmd.Messages = s.release(tickets).Messages
		return cmd, s.printMoves(verb)
	}
	return s.streamCommand(verb, l, from)
}

func (s *script) stage(l *line) {
	if verb := l.word(); verb == "publish" {
		publishings, _ := l.publishings()
		s.staged.Publishings = append(s.staged.Publishings, publishings...)
	} else {
		s.staged.Settles = append(s.staged.Settles, *s.settle(verb, l))
	}
}

// redrive is what a node sends for the first page of a shelf.
func (s *script) redrive(l *line, caller Caller) *Redrive {
	cmd := &Redrive{Shelf: Shelf{Parked: l.flag("parked"), Queue: l.word()}}
	filter, err := l.selector().Compile()
	l.check(err)
	page, err := s.state.Peek(caller, cmd.Shelf, 0, 0)
	l.check(err)
	cmd.QueueID = page.QueueID
	for _, m := range page.Messages {
		if envelope := s.stored(m.Ref).Envelope(); filter.Matches(&envelope) {
			revived, _ := Revive(s.stored(m.Ref), nil)
			cmd.Moves = append(cmd.Moves, Move{m.Position, Carried{Message: revived}})
		}
	}
	return cmd
}

func (s *script) printMoves(verb string) func(Result) {
	return func(r Result) {
		s.printf("%s count=%d", verb, r.Count)
		for _, refusal := range r.Refusals {
			s.printf("refuse number %d %s", refusal.Index+1, describe(refusal.Err))
		}
	}
}

// historyOf describes a dead letter's address and deaths.
func (s *script) historyOf(ref message.Ref) string {
	e := s.stored(ref).Envelope()
	var deaths []string
	for _, d := range e.Deaths.Decode() {
		deaths = append(deaths, fmt.Sprintf("%s:%v:%d", d.Queue, d.Cause, d.Count))
	}
	if len(deaths) == 0 {
		return ""
	}
	return unlessZero("exchange", e.Exchange) + unlessZero("key", e.Key) + " deaths=" + strings.Join(deaths, ",")
}

func formatSettings(settings Settings) (text string) {
	for _, setting := range settings.inOrder() {
		text += fmt.Sprintf(" %s=%s", setting, settingInfos[setting].format(settings[setting]))
	}
	return text
}

func (s *script) showFeature(what string, l *line, caller Caller) error {
	switch what {
	case "settings":
		q, err := s.state.DescribeQueue(caller, l.word())
		if c := q.Configuration; err == nil {
			s.printf("settings %s%s%s%s", q.Name, formatSettings(c.Effective), unlessZero("policy", c.Policy), unlessZero("operator-policy", c.OperatorPolicy))
		}
		return err
	case "stuck", "totals", "route":
		return s.showMonitoring(what, l, caller)
	case "cluster-name":
		s.printf("cluster %s", s.state.ClusterName())
		return nil
	case "policies":
		return each(func(p Policy) {
			s.printf("policy %s %s priority=%d%s", p.Name, p.Pattern, p.Priority, formatSettings(p.Settings))
		})(s.state.ListPolicies(caller))
	case "messages":
		shelf := Shelf{Parked: l.flag("parked"), Queue: l.word()}
		page, err := s.state.Peek(caller, shelf, l.number(l.option("after")), int(l.number(l.option("limit"))))
		return each(func(m Peeked) {
			retry := ""
			if m.RetryAt != 0 {
				retry = fmt.Sprint(" retry-at=", sinceStart(m.RetryAt))
			}
			s.printf("message %s%s%s%s", s.nameOf(m.Ref), unlessZero("redeliveries", m.Redeliveries), retry, s.historyOf(m.Ref))
		})(page.Messages, err)
	case "scheduled":
		tickets, _, err := s.state.ListDelayed(caller, Ticket{})
		l.check(err)
		return each(func(m Released) {
			s.printf("scheduled %s%s due=%v", s.nameOf(m.Ticket.Ref), unlessZero("id", m.Envelope.ID), sinceStart(m.Ticket.Due))
		})(s.state.Visible(caller, s.release(tickets).Messages))
	}
	return s.showStream(what, l, caller)
}
