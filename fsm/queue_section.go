package fsm

import (
	"github.com/ferrymq/ferry/message"
	"github.com/ferrymq/ferry/wire"
)

// Each queue is a section of a snapshot, with its messages and consumers. The state keeps those sections, and
// captures a queue again only once it has changed, so a snapshot costs the log little however many queues there are.

type queueSection struct {
	id uint64
	*section
}

func (q queueSection) before(other queueSection) bool { return q.id < other.id }

// outdate must be called in any Apply that changes what a snapshot has of a queue or its consumers. touch calls it.
// Streams need not, since every snapshot captures them.
func (s *State) outdate(q *queue) {
	if !q.outdated {
		q.outdated = true
		s.outdated = append(s.outdated, q)
	}
}

// PrepareSnapshot does the next Snapshot's work for some queues, and returns how many are left. Apply may run between calls.
func (s *State) PrepareSnapshot(queues int) (left int) {
	done := s.outdated[:min(queues, len(s.outdated))]
	for _, q := range done {
		s.captureQueue(q)
		q.outdated = false
	}
	clear(done)
	if s.outdated = s.outdated[len(done):]; len(s.outdated) == 0 {
		s.outdated = nil
	}
	return len(s.outdated)
}

func (s *State) captureQueue(q *queue) {
	if q.deleted {
		s.sections.remove(queueSection{id: q.id})
	} else {
		s.sections.add(queueSection{q.id, s.capture(func(a *archive) { a.queue(q) })})
	}
}

func (a *archive) queues() {
	s := a.state
	s.PrepareSnapshot(len(s.outdated))
	for _, q := range s.streams {
		s.captureQueue(q)
	}
	shared := s.sections.share()
	a.parts = append(a.parts, part{func(a *archive) {
		count := shared.len()
		wire.Count(a.Coder, &count)
		for q := range shared.all() {
			q.write(a)
		}
		for i := 0; a.Reading() && i < count && a.Err() == nil; i++ {
			a.readSection(func(a *archive) {
				q := &queue{}
				if a.queue(q); a.Err() == nil {
					s.addQueue(q.vhost, q)
				}
			})
		}
	}, func(visit func(message.Ref)) {
		for q := range shared.all() {
			q.visitRefs(visit)
		}
	}})
}
