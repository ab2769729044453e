package conformance

import (
	"strings"
	"testing"

	. "github.com/ferrymq/ferry/interop/conformance/amqptest"
)

func TestArgumentsBelongToTheirQueueTypes(t *testing.T) {
	for _, arg := range []struct {
		name  string
		value any
		types string
	}{
		{"x-message-ttl", 1000, "classic quorum"},
		{"x-expires", 60_000, "classic quorum"},
		{"x-max-length", 5, "classic quorum"},
		{"x-max-length-bytes", 5000, "classic quorum stream"},
		{"x-overflow", "reject-publish", "classic quorum"},
		{"x-dead-letter-exchange", "amq.direct", "classic quorum"},
		{"x-single-active-consumer", false, "classic quorum"},
		{"x-consumer-timeout", 60_000, "classic quorum stream"},
		{"x-delivery-limit", -1, "quorum"},
		{"x-dead-letter-strategy", "at-most-once", "quorum"},
		{"x-quorum-initial-group-size", 3, "quorum"},
		{"x-max-in-memory-length", 5, "quorum"},
		{"x-queue-mode", "lazy", "classic"},
		{"x-queue-version", 2, "classic"},
		{"x-queue-master-locator", "min-masters", "classic"},
		{"x-queue-leader-locator", "balanced", "classic quorum stream"},
		{"x-max-age", "1D", "stream"},
		{"x-initial-cluster-size", 3, "stream"},
		{"x-stream-max-segment-size-bytes", 100_000, "stream"},
	} {
		t.Run(arg.name, func(t *testing.T) {
			c := Start(t)
			for _, kind := range []string{"classic", "quorum", "stream"} {
				t.Log(kind)
				args := OfType(kind, Table{arg.name: arg.value})
				if err := c.Declare(c.QueueName(), args); strings.Contains(arg.types, kind) {
					c.OK(err)
				} else {
					c.Refused(406, err)
					c.OK(c.Declare(c.Queue(OfType(kind, nil)), args)) // A redeclaration ignores it.
				}
			}
		})
	}
}

func TestTuningArgumentsAreChecked(t *testing.T) {
	c := Start(t)
	for _, args := range []Table{
		{"x-queue-mode": "idle"},
		{"x-queue-version": 7},
		{"x-queue-leader-locator": "nearest"},
		OfType("quorum", Table{"x-quorum-initial-group-size": 0}),
		OfType("quorum", Table{"x-max-in-memory-length": "few"}),
		OfType("quorum", Table{"x-dead-letter-strategy": "twice"}),
		OfType("stream", Table{"x-initial-cluster-size": "few"}),
		OfType("stream", Table{"x-max-age": 5}),
		OfType("stream", Table{"x-max-priority": 5}),
	} {
		t.Log(args)
		c.Refused(406, c.Declare(c.QueueName(), args))
	}
}

func TestConsumerTimeoutIsNeitherCheckedNorCompared(t *testing.T) {
	c := Start(t)
	for _, timeout := range []any{1, "long", int64(1) << 50} {
		queue := c.Queue(Table{"x-consumer-timeout": timeout})
		c.OK(c.Declare(queue, nil))
		c.OK(c.Declare(queue, Table{"x-consumer-timeout": 60_000}))
	}
}

func TestConsumerArgumentsBelongToTheirQueueTypes(t *testing.T) {
	c := Start(t)
	consume := func(kind string, args Table) error {
		return Err(c.Prefetch(1).Consume(c.Queue(OfType(kind, nil)), "", false, false, false, false, args))
	}
	c.Refused(406, consume("classic", Table{"x-priority": "high"}))
	c.Refused(406, consume("classic", Table{"x-stream-offset": "first"}))
	c.Refused(406, consume("quorum", Table{"x-stream-filter": "a"}))
	c.Refused(406, consume("stream", Table{"x-priority": 1}))
}

func TestReplicatedQueuesAreDurableSharedAndNamed(t *testing.T) {
	c := Start(t)
	for _, kind := range []string{"quorum", "stream"} {
		args := OfType(kind, nil)
		c.Refused(406, Err(c.QueueDeclare(c.QueueName(), false, false, false, false, args)))
		c.Refused(406, Err(c.QueueDeclare(c.QueueName(), true, true, false, false, args)))
		c.Refused(406, Err(c.QueueDeclare(c.QueueName(), true, false, true, false, args)))
		c.Refused(406, c.Declare("", args))
		c.Refused(406, c.Declare(c.Queue(args), nil))
	}
}
