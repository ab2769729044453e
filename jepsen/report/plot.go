package report

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/ferrymq/ferry/jepsen/history"
	"github.com/ferrymq/ferry/jepsen/nemesis"
)

// The plot's measures, in pixels.
const (
	plotWidth   = 1040
	chartHeight = 170
	laneHeight  = 18
	buckets     = 260
)

// A plot is two charts over one time axis, under a lane for each family of faults.
type plot struct {
	Width, ChartHeight int
	Lanes, Times       []tick
	Bands              []band
	Charts             []chart
}

type tick struct {
	At    float64
	Label string
}

// A band is the time of one fault.
type band struct {
	nemesis.Strike
	X, Y, Width float64
}

type chart struct {
	Title string
	Ticks []tick
	Lines []line
}

type line struct{ Name, Class, Path string }

// A bucket is what happened in one slice of time.
type bucket struct {
	received  int
	confirmed int
	latencies []time.Duration
}

// plot lays out the run's throughput and latency.
func (r *Result) plot() plot {
	p := plot{Width: plotWidth, ChartHeight: chartHeight}
	x := func(t time.Duration) float64 { return math.Round(10*plotWidth*t.Seconds()/r.Took.Seconds()) / 10 }
	for i, family := range nemesis.Families {
		p.Lanes = append(p.Lanes, tick{float64(i * laneHeight), string(family)})
	}
	for _, s := range r.Faults() {
		p.Bands = append(p.Bands, band{s, x(s.Began), p.Lanes[slices.Index(nemesis.Families, s.Family)].At, max(2, x(s.Ended-s.Began))})
	}
	for t, step := 0.0, roundUp(r.Took.Seconds()/12); t <= r.Took.Seconds(); t += step {
		p.Times = append(p.Times, tick{x(time.Duration(t * float64(time.Second))), fmt.Sprintf("%.4g s", t)})
	}
	span := max(r.Took/buckets+1, 100*time.Millisecond)
	filled := r.fill(span)
	p.Charts = []chart{throughput(filled, span), latency(filled)}
	return p
}

func (r *Result) fill(span time.Duration) []bucket {
	filled := make([]bucket, r.Took/span+1)
	for _, w := range r.Workloads {
		sent := map[history.ID]time.Duration{}
		for _, e := range w.Events {
			switch b := &filled[e.Time/span]; {
			case e.Kind == history.Send:
				sent[e.ID] = e.Time
			case e.Kind == history.Confirm:
				b.confirmed, b.latencies = b.confirmed+1, append(b.latencies, e.Time-sent[e.ID])
				delete(sent, e.ID)
			case e.Receives():
				b.received++
			}
		}
	}
	for _, b := range filled {
		slices.Sort(b.latencies)
	}
	return filled
}

func throughput(filled []bucket, span time.Duration) chart {
	most := 1
	for _, b := range filled {
		most = max(most, b.confirmed, b.received)
	}
	step := roundUp(float64(most) / span.Seconds() / 4)
	top := step * math.Ceil(float64(most)/span.Seconds()/step)
	c := chart{Title: "Messages a second", Lines: []line{
		{"received", "second", path(filled, func(b bucket) float64 { return float64(b.received) / span.Seconds() / top })},
		{"confirmed", "first", path(filled, func(b bucket) float64 { return float64(b.confirmed) / span.Seconds() / top })},
	}}
	for rate := 0.0; rate <= top; rate += step {
		c.Ticks = append(c.Ticks, tick{chartHeight * (1 - rate/top), humanize.Commaf(rate)})
	}
	return c
}

// latency has a logarithmic scale, from 1 ms to 100 s.
func latency(filled []bucket) chart {
	const decades = 5
	quantile := func(q float64) func(bucket) float64 {
		return func(b bucket) float64 {
			if len(b.latencies) == 0 {
				return math.NaN()
			}
			return min(1, max(0, math.Log10(b.latencies[int(q*float64(len(b.latencies)-1))].Seconds()*1000)/decades))
		}
	}
	c := chart{Title: "Time from publish to confirmation", Lines: []line{
		{"99th percentile", "second", path(filled, quantile(0.99))}, {"median", "first", path(filled, quantile(0.5))},
	}}
	for i, label := range [decades + 1]string{"1 ms", "10 ms", "100 ms", "1 s", "10 s", "100 s"} {
		c.Ticks = append(c.Ticks, tick{chartHeight * (1 - float64(i)/decades), label})
	}
	return c
}

// path joins heights from 0 to 1, and leaves a gap for each that is NaN.
func path(filled []bucket, height func(bucket) float64) string {
	var d strings.Builder
	for i, joined := 0, false; i < len(filled); i++ {
		x, y := plotWidth*(float64(i)+0.5)/float64(len(filled)), chartHeight*(1-height(filled[i]))
		switch {
		case math.IsNaN(y):
			joined = false
		case joined:
			fmt.Fprintf(&d, "L%.1f %.1f", x, y)
		default:
			fmt.Fprintf(&d, "M%.1f %.1fh0", x, y)
			joined = true
		}
	}
	return d.String()
}

// roundUp returns the least of 1, 2, 5, 10, 20 and so on that is not below n.
func roundUp(n float64) float64 {
	for power := 1.0; ; power *= 10 {
		for _, digit := range []float64{1, 2, 5} {
			if digit*power >= n {
				return digit * power
			}
		}
	}
}
