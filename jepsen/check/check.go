// Package check holds histories to Ferry's promises. It has one checker for each.
package check

import (
	"fmt"
	"time"

	"github.com/ferrymq/ferry/jepsen/history"
)

const maxExamples = 10

// A Verdict is what one checker found.
type Verdict struct {
	Checker    string
	Promise    string
	Violations int
	Examples   []string
}

func (v *Verdict) violate(format string, args ...any) {
	if v.Violations++; v.Violations <= maxExamples {
		v.Examples = append(v.Examples, fmt.Sprintf(format, args...))
	}
}

// A Checker looks for breaches of one promise in a workload's history.
type Checker struct {
	name, promise string
	look          func(*ledger, *Verdict)
}

// Run returns each checker's verdict.
func Run(events []history.Event, checkers ...Checker) []Verdict {
	l := newLedger(events)
	verdicts := make([]Verdict, len(checkers))
	for i, c := range checkers {
		verdicts[i] = Verdict{Checker: c.name, Promise: c.promise}
		c.look(l, &verdicts[i])
	}
	return verdicts
}

// A ledger is a history, with what became of each message that was sent.
type ledger struct {
	events []history.Event
	fates  map[history.ID]fate
}

type fate struct {
	sent      time.Duration
	value     int64
	confirmed bool // Or committed.
	refused   bool // Or rolled back.
	received  bool
	reread    bool
}

func newLedger(events []history.Event) *ledger {
	l := &ledger{events: events, fates: map[history.ID]fate{}}
	for _, e := range events {
		f, sent := l.fates[e.ID]
		switch {
		case e.Kind == history.Send:
			f.sent, f.value = e.Time, e.Value
		case !sent:
			continue
		case e.Confirms():
			f.confirmed = true
		case e.Kind == history.Refuse || e.Kind == history.Rollback:
			f.refused = true
		case e.Kind == history.Reread:
			f.reread = true
		case e.Receives():
			f.received = true
		}
		l.fates[e.ID] = f
	}
	return l
}

// each makes a checker's function of one that looks at every event in turn.
func each(look func(*ledger, *Verdict, history.Event)) func(*ledger, *Verdict) {
	return func(l *ledger, v *Verdict) {
		for _, e := range l.events {
			look(l, v, e)
		}
	}
}

func when(t time.Duration) string { return fmt.Sprintf("%.3f s", t.Seconds()) }
