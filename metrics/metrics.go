// Package metrics exports a node's figures to Prometheus. docs/monitoring.md lists them.
//
// All but two histograms are read when a scrape asks, from the state as the node has it, so they cost nothing between scrapes.
package metrics

import (
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/ferrymq/ferry/node"
)

// DefaultQueues is how many queues have series of their own, unless an operator says otherwise.
const DefaultQueues = 200

// maxScrapes bounds those that run at once, since each visits every queue.
const maxScrapes = 4

// Metrics belong to one node.
type Metrics struct{ confirm, sync prometheus.Histogram }

// New returns metrics whose Timings go in a node's configuration.
func New() *Metrics {
	latency := func(name, help string) prometheus.Histogram {
		return prometheus.NewHistogram(prometheus.HistogramOpts{Name: name, Help: help, Buckets: prometheus.ExponentialBuckets(0.000125, 2, 17)})
	}
	return &Metrics{
		confirm: latency("ferry_node_confirm_seconds", "The time from this node's taking a batch of messages until a majority has stored it."),
		sync:    latency("ferry_node_fsync_seconds", "The time to write and sync entries of this node's log."),
	}
}

// Timings allocate nothing.
func (m *Metrics) Timings() node.Timings {
	return node.Timings{
		Confirm: func(d time.Duration) { m.confirm.Observe(d.Seconds()) },
		Sync:    func(d time.Duration) { m.sync.Observe(d.Seconds()) },
	}
}

// Handler serves scrapes, and checks no login. At most so many queues, and as many groups, have series of their own.
func (m *Metrics) Handler(n *node.Node, queues int) http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(m.confirm, m.sync, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}),
		collector(func(out scrape) { out.node(n) }), collector(func(out scrape) { out.cluster(n, queues) }))
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{MaxRequestsInFlight: maxScrapes})
}

// A collector is unchecked, since it has no series to describe until there is a state to read.
type collector func(scrape)

func (collector) Describe(chan<- *prometheus.Desc) {}

func (c collector) Collect(out chan<- prometheus.Metric) { c(out) }

type scrape chan<- prometheus.Metric

// A family adds one series of a metric to a scrape.
type family func(value float64, labels ...string)

func (out scrape) family(kind prometheus.ValueType, name, help string, labels []string) family {
	desc := prometheus.NewDesc("ferry_"+name, help, labels, nil)
	return func(value float64, labels ...string) {
		out <- prometheus.MustNewConstMetric(desc, kind, value, labels...) // Names are checked to be UTF-8 before the log.
	}
}

func (out scrape) gauge(name, help string, labels ...string) family {
	return out.family(prometheus.GaugeValue, name, help, labels)
}

func (out scrape) counter(name, help string, labels ...string) family {
	return out.family(prometheus.CounterValue, name, help, labels)
}

func oneIf(holds bool) float64 {
	if holds {
		return 1
	}
	return 0
}
