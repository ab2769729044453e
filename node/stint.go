package node

import "time"

const (
	workBetweenRests = time.Millisecond
	restTime         = 2 * time.Millisecond
)

// A stint keeps background work to about a third of a core, so that on a small machine clients do not wait behind it.
type stint struct{ began time.Time }

func newStint() *stint { return &stint{time.Now()} }

// restIfDue is called between small steps of the work.
func (s *stint) restIfDue() {
	if time.Since(s.began) >= workBetweenRests {
		time.Sleep(restTime)
		s.began = time.Now()
	}
}
