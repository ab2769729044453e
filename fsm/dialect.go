package fsm

import (
	"maps"
	"time"

	"github.com/ferrymq/ferry/wire"
)

// A Flavor is one of RabbitMQ's types of queue. All are the same replicated queue, with other defaults. The numbers are stored.
type Flavor uint8

// The flavors.
const (
	Native Flavor = iota
	Classic
	Quorum
)

var flavorNames = map[Flavor]string{Classic: "classic", Quorum: "quorum"}

// String returns RabbitMQ's name for the flavor, or "" for Native.
func (f Flavor) String() string { return flavorNames[f] }

// A Dialect is what a RabbitMQ or RocketMQ client says of a queue beyond its settings.
type Dialect struct {
	Flavor      Flavor
	Transient   bool // It is kept like any other, but redeclarations must agree.
	AtLeastOnce bool // A dead letter with nowhere to go is parked, as a native queue's is.
	Aging       bool // A RocketMQ client made the stream, which keeps messages as long as RocketMQ would.
}

func (d *Dialect) code(c *wire.Coder) {
	record := c.Begin()
	wire.Uint(c, &d.Flavor)
	wire.Bool(c, &d.Transient)
	wire.Bool(c, &d.AtLeastOnce)
	wire.Bool(c, &d.Aging)
	c.End(record)
}

// differences lets a native declaration fit any dialect, and any dialect a native queue.
func (d Dialect) differences(asked Dialect) []comparison {
	if d.Flavor == Native || asked.Flavor == Native {
		return nil
	}
	return []comparison{
		compared("durable", !d.Transient, !asked.Transient),
		compared("queue-type", d.Flavor, asked.Flavor),
		compared("at-least-once", d.AtLeastOnce, asked.AtLeastOnce),
	}
}

// toCompare returns a redeclaration's settings with the consumer timeout that was first declared, since RabbitMQ lets that differ.
func (d Dialect) toCompare(asked, declared Settings) Settings {
	if d.Flavor == Native {
		return asked
	}
	same := Settings{}
	maps.Copy(same, asked)
	same[ConsumerTimeout] = declared.get(ConsumerTimeout)
	return same
}

func (q *queue) dropsDeadLetters() bool {
	return q.dialect.Flavor != Native && !q.dialect.AtLeastOnce && (q.policy == nil || !q.policy.AtLeastOnce)
}

var (
	quorumDefaults = Settings{DeliveryLimit: {Number: 20}}
	agingDefaults  = Settings{MaxAge: {Number: int64(72 * time.Hour)}}
)

// defaults are the settings that count when nothing else gives them.
func (d Dialect) defaults() Settings {
	if d.Flavor == Quorum {
		return quorumDefaults
	}
	if d.Aging {
		return agingDefaults
	}
	return nil
}
