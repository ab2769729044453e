package load

import (
	"math"
	"math/bits"
	"time"
)

// Latency gives percentiles in milliseconds, each within 1% or a microsecond of the truth.
type Latency struct {
	P50  float64 `json:"p50"`
	P90  float64 `json:"p90"`
	P99  float64 `json:"p99"`
	P999 float64 `json:"p999"`
	Max  float64 `json:"max"`
}

// A histogram counts durations by the leading bits of their microseconds, and how far those are shifted.
type histogram [32 - precisionBits + 1][1 << precisionBits]int64

const precisionBits = 7

func (h *histogram) record(d time.Duration) {
	micros := microseconds(d)
	shift := max(0, bits.Len32(micros)-precisionBits)
	h[shift][micros>>shift]++
}

func (h *histogram) merge(other *histogram) {
	for shift := range other {
		for leading, count := range &other[shift] {
			h[shift][leading] += count
		}
	}
}

func (h *histogram) latency() Latency {
	return Latency{P50: h.quantile(0.5), P90: h.quantile(0.9), P99: h.quantile(0.99), P999: h.quantile(0.999), Max: h.quantile(1)}
}

// quantile returns the middle of the bucket that holds the given share of durations, in milliseconds.
func (h *histogram) quantile(share float64) float64 {
	var total int64
	for shift := range h {
		for _, count := range &h[shift] {
			total += count
		}
	}
	rank := int64(math.Ceil(share * float64(total)))
	for shift := range h {
		for leading, count := range &h[shift] {
			if rank -= count; rank <= 0 {
				return float64(leading<<shift+1<<shift/2) / 1000
			}
		}
	}
	return 0
}
