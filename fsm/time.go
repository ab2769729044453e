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

// NextDeadline returns when the next timer or delayed message is due, or zero. The leader then sends a Release.
func (s *State) NextDeadline() Time {
	timer, _ := s.timers.Min()
	delayed, _ := s.delayed.Min()
	due := delayed.ticket().Due
	if timer.at == 0 || due == 0 {
		return max(timer.at, due)
	}
	return min(timer.at, due)
}

func (s *State) advance(stamp Stamp) {
	s.now = max(s.now, stamp.Reached)
	// Jitter must not move latest back, or equal delays would end out of order. But a leader that has yet to hear
	// from a majority stamps its own clock, and if that is wrong, it must not make every later deadline late.
	latest := max(stamp.NotPassed, s.now)
	if latest > s.latest || stamp.Reached != 0 && s.latest > latest.add(maxClockJitter) {
		s.latest = latest
	}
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
