package main

import (
	"github.com/ferrymq/ferry/bench/internal/lab"
	"github.com/ferrymq/ferry/internal/load"
)

// A workload is one row of the comparison.
type workload struct {
	name    string
	shape   load.Shape
	figures []lab.Figure
	// How many times better than the best peer Ferry should be. Zero for no target.
	overAMQP, natively float64

	halfOfRabbitMQ bool    // Its rate is half of what RabbitMQ has reached in the first workload.
	outage         *outage // It befalls the leader.
}

func shape(size, publishers, unconfirmed, consumers, prefetch int, changes ...func(*load.Shape)) load.Shape {
	s := load.DefaultShape()
	s.Size, s.Publishers, s.Unconfirmed, s.Consumers, s.Prefetch = size, publishers, unconfirmed, consumers, prefetch
	for _, change := range changes {
		change(&s)
	}
	return s
}

func queueEach(s *load.Shape) { s.Queues = s.Consumers }
func fanOut(s *load.Shape)    { s.FanOut = true }
func trickle(s *load.Shape)   { s.Rate = 150 }

func wait(name string, of func(lab.Round) float64) lab.Figure {
	return lab.Figure{Name: name, Format: "%.2f ms", Of: of, IsWait: true}
}

var (
	rate    = []lab.Figure{lab.Rate}
	latency = []lab.Figure{
		wait("median latency", func(r lab.Round) float64 { return r.DeliveryLatency.P50 }),
		wait("99th percentile", func(r lab.Round) float64 { return r.DeliveryLatency.P99 }),
	}
	pause = []lab.Figure{wait("pause in confirms", func(r lab.Round) float64 { return r.ConfirmLatency.Max })}
)

var workloads = []workload{
	{name: "pipeline", shape: shape(1024, 3, 500, 3, 500), figures: rate, overAMQP: 4, natively: 8},
	{name: "small", shape: shape(32, 3, 500, 3, 500), figures: rate, overAMQP: 4, natively: 20},
	{name: "large", shape: shape(64<<10, 3, 32, 3, 32), figures: rate, overAMQP: 2, natively: 2},
	{name: "web application", shape: shape(1024, 60, 1, 3, 100), figures: rate, overAMQP: 3, natively: 3},
	{name: "fair dispatch", shape: shape(1024, 3, 100, 30, 1), figures: rate, overAMQP: 2, natively: 2},
	{name: "fan-out", shape: shape(1024, 3, 200, 10, 500, queueEach, fanOut), figures: rate, overAMQP: 3, natively: 6},
	{name: "100 queues", shape: shape(1024, 3, 500, 100, 100, queueEach), figures: rate, overAMQP: 10, natively: 20},
	{name: "150 a second", shape: shape(1024, 3, 500, 3, 500, trickle), figures: latency, overAMQP: 2},
	{name: "half of RabbitMQ's rate", shape: shape(1024, 3, 500, 3, 500), figures: latency, overAMQP: 2, halfOfRabbitMQ: true},
	{name: "leader killed", shape: shape(1024, 2, 10_000, 2, 500, trickle), figures: pause, overAMQP: 5, outage: &kill},
	{name: "leader frozen", shape: shape(1024, 2, 10_000, 2, 500, trickle), figures: pause, overAMQP: 10, outage: &freeze},
}
