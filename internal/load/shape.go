package load

import (
	"fmt"
	"time"

	"github.com/spf13/pflag"
)

// Shape describes a workload.
type Shape struct {
	Size        int           // Of each body, in bytes.
	Duration    time.Duration // Of publishing. The drain comes after it.
	Publishers  int
	Unconfirmed int // The most messages for which one publisher awaits confirmation.
	Consumers   int
	Prefetch    int
	Queues      int           // Consumers are spread over them. Publishers send to each in turn,
	FanOut      bool          // or to all at once.
	Rate        int           // The most messages a second from all publishers together, or zero for no limit.
	Backlog     int           // How far the publishers, together, may run ahead of the consumers.
	Patience    time.Duration // How long the broker may do nothing, outside Duration, before the run gives up on it.
}

// DefaultShape keeps a three-node cluster busy without letting its queue grow.
func DefaultShape() Shape {
	return Shape{
		Size: 1024, Duration: 10 * time.Second,
		Publishers: 3, Unconfirmed: 500, Consumers: 3, Prefetch: 500, Queues: 1,
		Backlog: 10_000, Patience: 10 * time.Second,
	}
}

// AddFlags lets a command line change the shape.
func (s *Shape) AddFlags(flags *pflag.FlagSet) {
	flags.IntVar(&s.Size, "size", s.Size, "the bytes in each body")
	flags.DurationVar(&s.Duration, "duration", s.Duration, "how long to publish")
	flags.IntVar(&s.Publishers, "publishers", s.Publishers, "how many publishers")
	flags.IntVar(&s.Unconfirmed, "unconfirmed", s.Unconfirmed, "the most messages that each publisher has unconfirmed")
	flags.IntVar(&s.Consumers, "consumers", s.Consumers, "how many consumers")
	flags.IntVar(&s.Prefetch, "prefetch", s.Prefetch, "the most messages that each consumer has unacknowledged")
	flags.IntVar(&s.Queues, "queues", s.Queues, "how many queues the messages and consumers are spread over")
	flags.BoolVar(&s.FanOut, "fan-out", s.FanOut, "send each message to every queue")
	flags.IntVar(&s.Rate, "rate", s.Rate, "the most messages to publish a second (default: as many as the cluster takes)")
	flags.IntVar(&s.Backlog, "backlog", s.Backlog, "how many messages the publishers may run ahead of the consumers")
}

// Validate names the flag of the first setting that is out of range.
func (s *Shape) Validate() error {
	for _, limit := range []struct {
		flag               string
		value, least, most int
	}{
		{"size", s.Size, headerSize, 16 << 20},
		{"publishers", s.Publishers, 1, 1000},
		{"unconfirmed", s.Unconfirmed, 1, 100_000},
		{"queues", s.Queues, 1, 1000},
		{"consumers", s.Consumers, s.Queues, 1000},
		{"rate", s.Rate, 0, 1_000_000_000},
		{"prefetch", s.Prefetch, 1, 65_535},
		{"backlog", s.Backlog, 1, 1_000_000_000},
	} {
		if limit.value < limit.least || limit.value > limit.most {
			return fmt.Errorf("--%s is %d; give a number from %d to %d", limit.flag, limit.value, limit.least, limit.most)
		}
	}
	if s.Duration <= 0 {
		return fmt.Errorf("--duration is %s; give a positive one, such as 10s", s.Duration)
	}
	return nil
}

// copies is how many deliveries each message makes.
func (s *Shape) copies() int {
	if s.FanOut {
		return s.Queues
	}
	return 1
}
