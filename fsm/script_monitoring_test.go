package fsm

import (
	"cmp"

	"github.com/ferrymq/ferry/message"
)

func (s *script) showMonitoring(what string, l *line, caller Caller) error {
	if what == "route" {
		return s.showRoute(l, caller)
	}
	q, err := s.state.DescribeQueueOrStream(caller, l.word())
	switch {
	case err != nil:
	case what == "totals":
		s.printf("totals %s %+v", q.Name, q.Totals)
	case q.Stuck == Stuck{}:
		s.printf("%s is not stuck%s", q.Name, unlessZero("oldest", q.Oldest))
	default:
		s.printf("%s is stuck%s %v: %s", q.Name, unlessZero("oldest", q.Oldest), q.Stuck.Reason, q.Stuck.Words)
	}
	return err
}

func (s *script) showRoute(l *line, caller Caller) error {
	publishings, _ := l.publishings()
	m, err := message.Encoded.Decode(publishings[0].Message)
	l.check(err)
	trail, err := s.state.Trace(caller, &m)
	if err != nil {
		return err
	}
	route := trail.Route()
	for _, hop := range route.Hops {
		s.printf("hop %q -> %s%s%s%s", hop.Exchange, cmp.Or(hop.Queue, hop.ToExchange), unlessZero("key", hop.Key),
			unlessZero("tags", hop.Selector.Tags), unlessZero("alternate", hop.Alternate))
	}
	s.printf("route %q reaches %v", route.Exchanges, route.Queues)
	return nil
}
