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

func (t Time) since(earlier Time) time.Duration {
	if earlier == 0 || earlier > t {
		return 0
	}
	return time.Duration(t-earlier) * time.Millisecond
}

// sooner returns the earlier of two times, either of which may be none.
func sooner(a, b Time) Time {
	if a == 0 || b == 0 {
		return max(a, b)
	}
	return min(a, b)
}

// A timer calls its target once the state's time reaches it.
type timer struct {
	at     Time
	id     uint64 // The target's, to order timers that fall due together.
	target timerTarget
}

type timerTarget interface{ fire(*State) }

func (t timer) before(other timer) bool {
	return t.at < other.at || t.at == other.at && t.id < other.id
}

// setTimer moves the timer whose time a target keeps in field. Zero removes it.
func (s *State) setTimer(field *Time, at Time, id uint64, target timerTarget) {
	if *field != 0 {
		s.timers.remove(timer{at: *field, id: id})
	}
	if *field = at; at != 0 {
		s.timers.add(timer{at, id, target})
	}
}

// Now returns a time that a majority's clocks have reached.
func (s *State) Now() Time { return s.now }

// NextDeadline returns when the next timer or delayed message is due, or zero. The leader then sends a Release.
func (s *State) NextDeadline() Time {
	timer, _ := s.timers.first()
	first, _ := s.firstDelayed.first()
	return sooner(timer.at, first.Due)
}

func (s *State) advance(stamp Stamp) {
	before := s.now
	if s.now = max(s.now, stamp.Reached); s.now.second() != before.second() {
		s.beginSecond()
	}
	// Jitter must not move latest back, or equal delays would end out of order. But a leader that has yet to hear
	// from a majority stamps its own clock, and if that is wrong, it must not make every later deadline late.
	latest := max(stamp.NotPassed, s.now)
	if latest > s.latest || stamp.Reached != 0 && s.latest > latest.add(maxClockJitter) {
		s.latest = latest
	}
}

func (s *State) fireTimers() {
	for range maxTimersPerEntry {
		next, ok := s.timers.first()
		if !ok || next.at > s.now {
			break
		}
		s.timers.remove(next)
		next.target.fire(s)
	}
	s.publishers.forgetIdle(s.now)
	s.outcomes.forgetOld(s.now)
	s.dropQuietMeters()
	s.dispatch()
}
