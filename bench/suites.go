package main

import (
	"time"

	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/internal/lab"
	"github.com/ferrymq/ferry/internal/load"
)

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

// trickleTime gives a trickle 1,500 samples, so that 15 lie past its 99th percentile.
const trickleTime = 10 * time.Second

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

// suites are run apart, since RabbitMQ's management plugin would slow it in the others.
var suites = map[string][]workload{"main": mainSuite, "shapes": shapesSuite, "http": httpSuite}

var mainSuite = []workload{
	{name: "pipeline", shape: shape(1024, 3, 500, 3, 500), figures: rate, overAMQP: 4, natively: 8},
	{name: "small", shape: shape(32, 3, 500, 3, 500), figures: rate, overAMQP: 4, natively: 20},
	{name: "large", shape: shape(64<<10, 3, 32, 3, 32), figures: rate, overAMQP: 2, natively: 2},
	{name: "web application", shape: shape(1024, 60, 1, 3, 100), figures: rate, overAMQP: 3, natively: 3},
	{name: "fair dispatch", shape: shape(1024, 3, 100, 30, 1), figures: rate, overAMQP: 2, natively: 2},
	{name: "fan-out", shape: shape(1024, 3, 200, 10, 500, queueEach, fanOut), figures: rate, overAMQP: 3, natively: 6},
	{name: "100 queues", shape: shape(1024, 3, 500, 100, 100, queueEach), figures: rate, overAMQP: 10, natively: 20},
	{name: "150 a second", shape: shape(1024, 3, 500, 3, 500, trickle), shortest: trickleTime, figures: latency, overAMQP: 2},
	{name: "half of RabbitMQ's rate", shape: shape(1024, 3, 500, 3, 500), figures: latency, overAMQP: 2, halfOfRabbitMQ: true},
	{name: "leader killed", shape: shape(1024, 2, 10_000, 2, 500, trickle), figures: pause, overAMQP: 5, outage: &kill},
	{name: "leader frozen", shape: shape(1024, 2, 10_000, 2, 500, trickle), figures: pause, overAMQP: 10, outage: &freeze},
}

// ahead is a workload whose target is to beat the best peer through each door.
func ahead(w workload) workload {
	if w.overAMQP, w.natively = 1, 1; w.figures == nil {
		w.figures = rate
	}
	return w
}

func errandOf(name string, leaves int, natively, overAMQP func(worker) (step, error)) workload {
	return ahead(workload{name: name, errand: &errand{map[door]func(worker) (step, error){ferryDoor: natively, amqpDoor: overAMQP}, leaves}})
}

func inPlaintext(w workload) workload {
	w.plaintext = true
	return w
}

const transactionSize = 10

var shapesSuite = []workload{
	ahead(workload{name: "1 MiB bodies", shape: shape(1<<20, 3, 4, 3, 4, func(s *load.Shape) { s.Backlog = 100 })}),
	ahead(workload{name: "50 headers", shape: shape(1024, 3, 500, 3, 500), kind: &kind{headers: manyHeaders(50, 40)}}),
	ahead(workload{name: "priorities", shape: shape(1024, 3, 500, 3, 500), kind: &kind{priorities: 10}}),
	ahead(workload{name: "delayed", shape: shape(1024, 3, 500, 3, 500), kind: &kind{delay: 20 * time.Millisecond}}),
	ahead(workload{name: "stream", shape: shape(1024, 3, 500, 1, 1000), kind: &kind{stream: true}}),
	ahead(workload{name: "filtered stream", shape: shape(1024, 3, wantedRun, 1, 1000), kind: &kind{stream: true, filtered: true}}),
	ahead(workload{name: "quiet beside a flood", shape: shape(1024, 3, 500, 3, 500, trickle), shortest: trickleTime, besideFlood: true, figures: latency}),
	errandOf("transactions of 10", transactionSize, ferryTransaction, amqpTransaction),
	errandOf("publish, get and ack", 0, ferryGetWithoutWait, amqpGet),
	errandOf("publish, get and a stored ack", 0, ferryGet, amqpGet),
	errandOf("a connection for each publish", 1, ferryConnectionPerSend, amqpConnectionPerSend),
	errandOf("a channel for each publish", 1, nil, amqpChannelPerSend),
	errandOf("churn of queues", 0, ferryChurn(), amqpChurn(false)),
	errandOf("churn of exclusive queues", 0, ferryChurn(client.Exclusive()), amqpChurn(true)),
	inPlaintext(errandOf("one by one, with plain stubs", 1, stubPublish, amqpPublish)),
	errandOf("half-messages", 1, ferryHalfMessage, nil),
	errandOf("a command line for each publish", 1, commandPublish, nil),
}

var httpSuite = []workload{
	ahead(workload{name: "HTTP publish", errand: &errand{overHTTP(httpPublish), 1}, needsHTTP: true, plaintext: true}),
	ahead(workload{name: "HTTP queue", errand: &errand{by: overHTTP(httpQueue)}, needsHTTP: true, plaintext: true}),
	ahead(workload{name: "HTTP overview", errand: &errand{by: overHTTP(httpOverview)}, needsHTTP: true, plaintext: true}),
}
