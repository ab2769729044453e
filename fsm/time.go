package fsm

import "time"

// Time is milliseconds since 1970. Zero means none.
type Time int64

// Floor returns the last Time that is not after t.
func Floor(t time.Time) Time { return Time(t.UnixMilli()) }

// Ceil returns the first Time that is not before t.
func Ceil(t time.Time) Time { return Floor(t.Add(time.Millisecond - 1)) }

// Wall returns t as a time.Time.
func (t Time) Wall() time.Time { return time.UnixMilli(int64(t)) }

// add rounds d up.
func (t Time) add(d time.Duration) Time { return t + Time((d+time.Millisecond-1)/time.Millisecond) }

// A timer calls its target once the state's time reaches it.
type timer struct {
	at     Time
	id     uint64 // The target's, to order timers that fall due together.
	target interface{ fire(*State) }
}

func (t timer) before(other timer) bool {
	return t.at < other.at || t.at == other.at && t.id < other.id
}

// NextTimer returns when an entry is next needed for the sake of its time alone, or zero.
func (s *State) NextTimer() Time {
	next, _ := s.timers.Min()
	return next.at
}

func (s *State) advance(stamp Stamp) {
	s.now = max(s.now, stamp.Reached)
	s.latest = max(s.latest, stamp.NotPassed, s.now)
	for range maxTimersPerEntry {
		next, ok := s.timers.Min()
		if !ok || next.at > s.now {
			break
		}
		s.timers.DeleteMin()
		next.target.fire(s)
	}
	s.publishers.forgetIdle(s.now)
	s.outcomes.forgetOld(s.now)
	s.dispatch()
}
