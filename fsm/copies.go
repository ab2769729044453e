package fsm

// This file tells a node, before the log, how far messages would fan out.

// QueueCount returns how many queues and streams there are, and so the most that a message can enter.
func (s *State) QueueCount() int { return len(s.queues) }

// ViaExchanges reports whether any of the messages may be led to more queues than it names.
func ViaExchanges(publishings []Publishing) bool {
	for i := range publishings {
		if p := &publishings[i]; p.Message.HasExchange() || p.Atomic != nil && ViaExchanges(p.Atomic.Publishings) {
			return true
		}
	}
	return false
}

// CountCopies returns how many of the first publishings it takes to enter queues more than limit times, if they would,
// and how often they would. It changes nothing that counts, but may not run beside other queries.
func (s *State) CountCopies(vhost string, publishings []Publishing, limit int) (counted, copies int) {
	v := s.vhosts[vhost]
	if v == nil {
		return len(publishings), 0
	}
	for ; counted < len(publishings) && copies <= limit; counted++ {
		if p := &publishings[counted]; p.Atomic != nil {
			_, inside := s.CountCopies(vhost, p.Atomic.Publishings, MaxCopiesTogether)
			copies += inside
		} else if len(p.Message) > 0 {
			envelope := p.Message.Envelope()
			copies += len(s.walk.queuesFor(v, &envelope))
		}
	}
	return counted, copies
}

// ErrTooManyCopies refuses messages that stand or fall together, and are past MaxCopiesTogether.
var ErrTooManyCopies = Refuse(TooLarge, "the messages would enter queues over %d times between them, so nothing was stored; "+
	"commit fewer at once", MaxCopiesTogether)
