package main

import (
	"context"
	"time"

	"github.com/ferrymq/ferry/internal/lab"
	"github.com/ferrymq/ferry/internal/load"
)

// A workload is one row of the comparison.
type workload struct {
	name     string
	shape    load.Shape
	figures  []lab.Figure
	shortest time.Duration // Of a round, whatever --duration says.
	// How many times better than the best peer Ferry should be. Zero for no target.
	overAMQP, natively float64

	halfOfRabbitMQ bool    // Its rate is half of what RabbitMQ has reached in the first workload.
	outage         *outage // It befalls the leader.
	kind           *kind
	errand         *errand // It takes the place of the shape.
	besideFlood    bool
	needsHTTP      bool
	plaintext      bool // Its client does not speak TLS.
}

func (w workload) goesThrough(d door) bool {
	switch {
	case w.errand != nil:
		return w.errand.by[d] != nil
	case w.outage != nil:
		return d == amqpDoor
	}
	return d != natsDoor || w.kind == nil || w.kind.headers != nil
}

// run is one round on one broker.
func (w workload) run(ctx context.Context, l *lab.Lab, b *broker, duration time.Duration) (lab.Round, error) {
	driver, meter := b.Broker, lab.Meter{Brokers: b.processes}
	switch w.shape.Duration = duration; {
	case w.errand != nil:
		return w.errand.run(ctx, b, duration)
	case w.outage != nil:
		return w.outage.run(ctx, l, b, w.shape)
	case w.besideFlood:
		return besideFlood(ctx, b, w.shape)
	case w.kind != nil:
		if driver = b.ofKind(*w.kind); w.kind.filtered {
			driver = diluted{driver}
		}
	}
	result, err := load.Run(ctx, driver, w.shape, meter.Report)
	return lab.Round{Result: result, Cost: meter.Cost()}, err
}
