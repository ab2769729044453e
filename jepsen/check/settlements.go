package check

import (
	"slices"
	"time"

	"github.com/ferrymq/ferry/jepsen/history"
)

// Stays needs a drained history that records every acknowledgement.
// One whose outcome is unknown will do, unless a later delivery shows that it had no effect.
var Stays = Checker{"stays", "A confirmed message stays until it is acknowledged", func(l *ledger, v *Verdict) {
	gone, inDoubt, subscribed := map[history.ID]bool{}, map[history.ID][]history.Event{}, map[history.Process]time.Duration{}
	for _, e := range l.events {
		switch doubts := inDoubt[e.ID]; {
		case e.Kind == history.Subscribe || e.Kind == history.Get:
			subscribed[e.Process] = e.Time
		case e.Kind == history.Ack || e.Kind == history.Audit:
			gone[e.ID] = true
			delete(inDoubt, e.ID)
		case e.Kind == history.Settle:
			inDoubt[e.ID] = append(doubts, e)
		case e.Kind == history.Void:
			// A process waits for each answer, so this is about its latest.
			for i, settle := range slices.Backward(doubts) {
				if settle.Process == e.Process {
					inDoubt[e.ID] = slices.Delete(doubts, i, i+1)
					break
				}
			}
		case e.Kind == history.Deliver && len(doubts) > 0:
			inDoubt[e.ID] = slices.DeleteFunc(doubts, func(settle history.Event) bool { return settle.Time < subscribed[e.Process] })
		}
	}
	for _, e := range l.events {
		if e.Confirms() && !gone[e.ID] && len(inDoubt[e.ID]) == 0 {
			v.violate("message %v was confirmed at %s, and is gone with no acknowledgement", e.ID, when(e.Time))
		}
	}
}}

// HandedBack keeps Stays from passing a history in which every first delivery was acknowledged.
var HandedBack = Checker{"handed-back", "Some message is handed back on purpose", func(l *ledger, v *Verdict) {
	if !slices.ContainsFunc(l.events, func(e history.Event) bool { return e.Kind == history.HandBack }) {
		v.violate("none was")
	}
}}

// A holding is one process's latest delivery of a message.
type holding struct {
	process history.Process
	id      history.ID
}

// surelyHeld returns the places in the history of the deliveries whose settlements were confirmed, each with that of its request.
// Between the two the message was held. Of any other delivery, it may have gone back before the process even saw it.
func surelyHeld(events []history.Event) map[int]int {
	delivered, asked, until := map[holding]int{}, map[holding]int{}, map[int]int{}
	for i, e := range events {
		switch h := (holding{e.Process, e.ID}); e.Kind {
		case history.Deliver:
			delivered[h] = i
		case history.Settle, history.HandBack:
			asked[h] = i
		case history.Ack, history.Requeue:
			until[delivered[h]] = asked[h]
		}
	}
	return until
}

// OneHolder is for publishers that give their messages so many keys in turn.
func OneHolder(keys uint64) Checker {
	return Checker{"one-holder", "Of the messages that share a key, one is held at a time", func(l *ledger, v *Verdict) {
		until, busy := surelyHeld(l.events), map[uint64]int{}
		for i, e := range l.events {
			end, sure := until[i]
			if !sure {
				continue
			}
			key := e.ID.Number() % keys
			if other := l.events[busy[key]]; i < busy[key] {
				v.violate("message %v came at %s, while process %d held %v", e.ID, when(e.Time), other.Process, other.ID)
			}
			busy[key] = max(busy[key], end)
		}
	}}
}
