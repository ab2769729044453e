package check

import (
	"cmp"
	"fmt"

	"github.com/ferrymq/ferry/jepsen/history"
)

// Order is for publishers that give their messages so many keys in turn. One stands for none.
//
// It goes by each message's first arrival. A message whose outcome was unknown has no place in the order,
// since the connection that its publisher gave up may store it later.
func Order(keys uint64) Checker {
	promise := "Each publisher's messages come in order"
	if keys > 1 {
		promise = "Each key's messages come in order"
	}
	return Checker{"order", promise, func(l *ledger, v *Verdict) {
		type lane struct {
			publisher history.Process
			key       uint64
		}
		seen, latest := map[history.ID]bool{}, map[lane]history.ID{}
		for _, e := range l.events {
			if !e.Receives() || !l.fates[e.ID].confirmed || seen[e.ID] {
				continue
			}
			in := lane{e.ID.Publisher(), e.ID.Number() % keys}
			if e.ID < latest[in] {
				v.violate("message %v first came at %s, after %v", e.ID, when(e.Time), latest[in])
			}
			seen[e.ID], latest[in] = true, max(latest[in], e.ID)
		}
	}}
}

type place struct {
	partition uint16
	offset    int64
}

func placeOf(e history.Event) place { return place{e.Partition, e.Value} }

func (p place) String() string {
	return fmt.Sprintf("offset %d of partition %d", p.offset, p.partition)
}

// Offsets also holds all the readers together to leaving out no offset.
var Offsets = Checker{"offsets", "Readers agree on every offset", func(l *ledger, v *Verdict) {
	found := map[place]history.ID{}
	for _, e := range l.events {
		if !e.HasOffset() {
			continue
		}
		if id := cmp.Or(found[placeOf(e)], e.ID); id != e.ID {
			v.violate("%v had message %v, and %v for process %d at %s", placeOf(e), id, e.ID, e.Process, when(e.Time))
		}
		found[placeOf(e)] = e.ID
	}
	for p := range found {
		if before := (place{p.partition, p.offset - 1}); p.offset > 0 && found[before] == 0 {
			v.violate("nobody read %v", before)
		}
	}
}}

// Gapless is for readers of one partition that start at its first offset.
var Gapless = Checker{"gapless", "Each reader gets every offset once, in order", func(l *ledger, v *Verdict) {
	next := map[history.Process]int64{}
	for _, e := range l.events {
		if e.Kind != history.Read {
			continue
		}
		if e.Value != next[e.Process] {
			v.violate("process %d was due offset %d at %s, and got %d", e.Process, next[e.Process], when(e.Time), e.Value)
		}
		next[e.Process] = e.Value + 1
	}
}}
