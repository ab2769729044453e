package message

import (
	"fmt"
	"slices"
	"time"

	"github.com/ferrymq/ferry/wire"
)

// A Cause is why a queue gave a message up. The numbers are stored.
type Cause uint8

// The causes of death.
const (
	Rejected Cause = iota + 1
	Expired
	Overflowed
	PastDeliveryLimit
	// Damaged is only for parked messages.
	Damaged
)

var causeNames = [...]string{Rejected: "rejected", Expired: "expired", Overflowed: "maxlen", PastDeliveryLimit: "delivery_limit", Damaged: "damaged"}

// String returns RabbitMQ's name for the cause.
func (c Cause) String() string {
	if c == 0 || int(c) >= len(causeNames) {
		return fmt.Sprintf("cause %d", uint8(c))
	}
	return causeNames[c]
}

// A Death is how often a message was dead-lettered from one queue for one cause. The rest describes the first such time.
type Death struct {
	Queue string
	Cause Cause
	Count uint64

	Time          int64 // Milliseconds since 1970.
	Exchange, Key string
	Expires       bool // Whether it had a TTL of its own, which dead-lettering takes off.
	TTL           time.Duration
	First         bool // The message had no death before.
}

// Deaths is a message's history, the latest first.
type Deaths []Death

// maxDeaths bounds a history. Beyond it, the oldest is forgotten.
const maxDeaths = 256

// Die adds a death to m's history, and takes off its TTL so that it does not expire in the next queue too.
func (m *Message) Die(queue string, cause Cause, unixMilli int64) {
	death := Death{queue, cause, 0, unixMilli, m.Exchange, m.Key, m.Expires, m.TTL, len(m.Deaths) == 0}
	if i := slices.IndexFunc(m.Deaths, func(d Death) bool { return d.Queue == queue && d.Cause == cause }); i >= 0 {
		death = m.Deaths[i]
		m.Deaths = slices.Delete(m.Deaths, i, i+1)
	}
	death.Count++
	m.Deaths = slices.Insert(m.Deaths[:min(len(m.Deaths), maxDeaths-1)], 0, death)
	m.Expires, m.TTL = false, 0
}

// Circles reports whether entering the queue would close a loop in which no consumer rejected the message,
// and which would therefore never end.
func (deaths Deaths) Circles(queue string) bool {
	for _, death := range deaths {
		if death.Cause == Rejected {
			return false
		}
		if death.Queue == queue {
			return true
		}
	}
	return false
}

// EncodedDeaths is the stored form of Deaths. An empty history takes no bytes.
type EncodedDeaths []byte

// Decode returns the history, which shares memory with e.
func (e EncodedDeaths) Decode() Deaths {
	var deaths Deaths
	c := wire.Reader(e)
	deaths.code(&c)
	return deaths
}

// Latest returns the latest death, which shares memory with e, or the zero Death if there was none. It allocates nothing.
func (e EncodedDeaths) Latest() (death Death) {
	if c := wire.Reader(e); c.More() {
		death.code(&c)
	}
	return death
}

// code runs to the end of the current record.
func (deaths *Deaths) code(c *wire.Coder) {
	for i := 0; i < len(*deaths) || c.More(); i++ {
		if c.Reading() {
			*deaths = append(*deaths, Death{})
		}
		(*deaths)[i].code(c)
	}
}

func (d *Death) code(c *wire.Coder) {
	record := c.Begin()
	wire.View(c, &d.Queue)
	wire.Uint(c, &d.Cause)
	wire.Uint(c, &d.Count)
	wire.Int(c, &d.Time)
	wire.View(c, &d.Exchange)
	wire.View(c, &d.Key)
	wire.Bool(c, &d.Expires)
	wire.Int(c, &d.TTL)
	wire.Bool(c, &d.First)
	c.End(record)
}
