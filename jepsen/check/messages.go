package check

import (
	"slices"
	"time"

	"github.com/ferrymq/ferry/jepsen/history"
)

// Busy keeps the other checkers from passing a history in which nothing happened.
var Busy = Checker{"busy", "Some message is confirmed, and some is received", func(l *ledger, v *Verdict) {
	if !slices.ContainsFunc(l.events, func(e history.Event) bool { return l.fates[e.ID].confirmed }) {
		v.violate("no message was confirmed")
	}
	if !slices.ContainsFunc(l.events, history.Event.Receives) {
		v.violate("no message was received")
	}
}}

// Lost needs a history that ends with everything drained.
var Lost = Checker{"lost", "Every confirmed message is received", each(func(l *ledger, v *Verdict, e history.Event) {
	if e.Confirms() && !l.fates[e.ID].received {
		v.violate("message %v had its %v at %s, and never came", e.ID, e.Kind, when(e.Time))
	}
})}

// Retained is Lost for a stream's auditor, whose reading does not excuse the consumers.
var Retained = Checker{"retained", "Every confirmed message is still in its stream at the end", each(func(l *ledger, v *Verdict, e history.Event) {
	if e.Confirms() && !l.fates[e.ID].reread {
		v.violate("message %v had its %v at %s, and was not there at the end", e.ID, e.Kind, when(e.Time))
	}
})}

// Unexpected allows a message whose outcome was unknown.
var Unexpected = Checker{"unexpected", "Nothing unsent, refused or rolled back is received", each(func(l *ledger, v *Verdict, e history.Event) {
	if !e.Receives() {
		return
	}
	if f, sent := l.fates[e.ID]; !sent {
		v.violate("message %v came at %s, and was never sent", e.ID, when(e.Time))
	} else if f.refused {
		v.violate("message %v came at %s, though it was refused or rolled back", e.ID, when(e.Time))
	}
})}

// Intact relies on the workloads, which compare every byte.
var Intact = Checker{"intact", "Every body is as it was sent", each(func(_ *ledger, v *Verdict, e history.Event) {
	if e.Kind == history.Garble {
		v.violate("process %d got a damaged body of %d bytes at %s", e.Process, e.Value, when(e.Time))
	}
})}

// Answered is for a client that sends again until it knows.
var Answered = Checker{"answered", "The client rides out every fault, and leaves no outcome unknown", each(func(_ *ledger, v *Verdict, e history.Event) {
	if e.Kind == history.Doubt {
		v.violate("the outcome of message %v was given up at %s", e.ID, when(e.Time))
	}
})}

// Accepted is for a target with no limit.
var Accepted = Checker{"accepted", "No fault makes the cluster refuse a publish", each(func(_ *ledger, v *Verdict, e history.Event) {
	if e.Kind == history.Refuse {
		v.violate("message %v was refused at %s", e.ID, when(e.Time))
	}
})}

// Duplicates takes an unmarked delivery, or an offset, to show a copy.
var Duplicates = Checker{"duplicates", "Nothing is stored twice, and every repeat is marked", func(l *ledger, v *Verdict) {
	first := map[history.ID]int{}
	for i, e := range l.events {
		if !e.Receives() || e.Marked {
			continue
		}
		at, seen := first[e.ID]
		switch before := l.events[at]; {
		case !seen:
			first[e.ID] = i
		case !e.HasOffset():
			v.violate("message %v came unmarked at %s, and again at %s", e.ID, when(before.Time), when(e.Time))
		case placeOf(e) != placeOf(before):
			v.violate("message %v is at %v, and at %v too", e.ID, placeOf(before), placeOf(e))
		}
	}
}}

// Acked allows for a consumer that has lost its connection, and is still working through what it was sent before the ack.
var Acked = Checker{"acked", "A message whose ack was confirmed never returns", func(l *ledger, v *Verdict) {
	acked, subscribed := map[history.ID]time.Duration{}, map[history.Process]time.Duration{}
	for _, e := range l.events {
		at, gone := acked[e.ID]
		switch {
		case e.Kind == history.Subscribe || e.Kind == history.Get:
			subscribed[e.Process] = e.Time
		case e.Kind == history.Ack && gone:
			v.violate("message %v was acknowledged at %s, and again at %s", e.ID, when(at), when(e.Time))
		case e.Kind == history.Ack:
			acked[e.ID] = e.Time
		case e.Receives() && gone && subscribed[e.Process] > at:
			v.violate("message %v was acknowledged at %s, and came back at %s", e.ID, when(at), when(e.Time))
		}
	}
}}

// Early measures by the clients' clock, which a majority of the nodes shares.
var Early = Checker{"early", "No delayed message comes before its time", each(func(l *ledger, v *Verdict, e history.Event) {
	if f := l.fates[e.ID]; e.Receives() && e.Time-f.sent < time.Duration(f.value) {
		v.violate("message %v had a delay of %v, and came after %v, at %s", e.ID, time.Duration(f.value), e.Time-f.sent, when(e.Time))
	}
})}

// Undecided leaves to Lost and Unexpected what follows a decision.
var Undecided = Checker{"undecided", "No half-message is received before its commit", func(l *ledger, v *Verdict) {
	committed := map[history.ID]bool{}
	for _, e := range l.events {
		if e.Kind == history.Commit {
			committed[e.ID] = true
		} else if e.Receives() && !committed[e.ID] {
			v.violate("half-message %v came at %s with no commit", e.ID, when(e.Time))
		}
	}
}}

// Conserved compares what the audit finds with what the queues had at first.
func Conserved(total int64) Checker {
	return Checker{"conserved", "Transfers between queues conserve their total", func(l *ledger, v *Verdict) {
		var found int64
		counted := map[history.ID]bool{}
		for _, e := range l.events {
			if e.Kind == history.Audit && !counted[e.ID] {
				found, counted[e.ID] = found+e.Value, true
			}
		}
		if found != total {
			v.violate("the queues began with %d, and ended with %d", total, found)
		}
	}}
}
