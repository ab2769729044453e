package fsm

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/ferrymq/ferry/wire"
)

// A Sequence numbers a publisher's messages, so that one sent again, through any node, is stored once
// and answered as it first was. The zero Sequence asks for none of that.
type Sequence struct {
	Publisher string
	First     uint64 // The number of the batch's first message.
	Answered  uint64 // The publisher has the answers up to this number.
}

func (q *Sequence) validate() error {
	if *q != (Sequence{}) && (q.Publisher == "" || q.Answered >= q.First) {
		return Refuse(Invalid, "a sequence needs a publisher's name, and a first number above the last one answered (0 at the start)")
	}
	return checkLength("publisher name", q.Publisher, maxKeyBytes)
}

func (q *Sequence) code(c *wire.Coder) {
	wire.String(c, &q.Publisher)
	wire.Uint(c, &q.First)
	wire.Uint(c, &q.Answered)
}

// A publisher knows the answers to its messages from known up to next. A nil publisher remembers nothing.
type publisher struct {
	name        ownedName
	known, next uint64
	refusals    []numberedRefusal // In order. Every other known message was stored.
	lastUsed    Time
}

type numberedRefusal struct {
	number uint64
	Error
}

type publishers struct {
	byName    map[ownedName]*publisher
	nextSweep Time
}

// resume returns the publisher of a batch, ready for it.
func (all *publishers) resume(user string, q Sequence, latest Time) (*publisher, error) {
	if q.Publisher == "" {
		return nil, nil
	}
	name := ownedName{user, q.Publisher}
	p := all.byName[name]
	if p == nil {
		p = &publisher{name: name, known: q.Answered + 1, next: q.Answered + 1}
	}
	if expected := max(p.next, q.Answered+1); q.First > expected {
		return nil, Refuse(Invalid, "the batch starts at number %d and the publisher's next is %d; send the missing messages first", q.First, expected)
	}
	all.byName[name] = p
	p.forgetBefore(q.Answered + 1)
	p.lastUsed = latest
	return p, nil
}

func (p *publisher) hasSeen(number uint64) bool { return p != nil && number < p.next }

func (p *publisher) answerTo(number uint64) error {
	if number < p.known {
		return Refuse(OutcomeUnknown, "message %d was sent before and its answer is forgotten; it was not stored again", number)
	}
	if i, refused := p.find(number); refused {
		refusal := p.refusals[i].Error
		return &refusal
	}
	return nil
}

func (p *publisher) record(number uint64, answer error) {
	if p == nil {
		return
	}
	p.next = number + 1
	if answer == nil {
		return
	}
	if len(p.refusals) >= maxRememberedRefusals {
		p.forgetBefore(p.refusals[0].number + 1)
	}
	p.refusals = append(p.refusals, numberedRefusal{number, Error{CodeOf(answer), answer.Error()}})
}

func (p *publisher) forgetBefore(number uint64) {
	p.known, p.next = max(p.known, number), max(p.next, number)
	i, _ := p.find(number)
	if p.refusals = p.refusals[i:]; len(p.refusals) == 0 {
		p.refusals = nil
	}
}

func (p *publisher) find(number uint64) (int, bool) {
	return slices.BinarySearchFunc(p.refusals, number, func(r numberedRefusal, n uint64) int { return cmp.Compare(r.number, n) })
}

func (all *publishers) forgetIdle(now Time) {
	if now >= all.nextSweep {
		all.nextSweep = now.add(time.Minute)
		maps.DeleteFunc(all.byName, func(_ ownedName, p *publisher) bool { return p.lastUsed.add(publisherMemory) < now })
	}
}

func (a *archive) publishers() {
	all := &a.state.publishers
	wire.Int(a.Coder, &all.nextSweep)
	sorted := slices.SortedFunc(maps.Values(all.byName), func(p, q *publisher) int { return p.name.compare(q.name) })
	codeAll(a, sorted, func(p *publisher) {
		wire.String(a.Coder, &p.name.user)
		wire.String(a.Coder, &p.name.name)
		wire.Uint(a.Coder, &p.known)
		wire.Uint(a.Coder, &p.next)
		wire.Int(a.Coder, &p.lastUsed)
		wire.List(a.Coder, &p.refusals, func(c *wire.Coder, r *numberedRefusal) {
			wire.Uint(c, &r.number)
			wire.Uint(c, &r.Code)
			wire.String(c, &r.Text)
		})
	}, func(p *publisher) { all.byName[p.name] = p })
}
