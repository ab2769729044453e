package main

import (
	"fmt"
	"io"
	"time"
)

// A report prints figures as the rows of a table.
type report struct {
	out    io.Writer
	trial  string
	missed int
}

func (r *report) printf(format string, args ...any) { _, _ = fmt.Fprintf(r.out, format, args...) }

// A unit is the format of a figure.
type unit string

const (
	bytesEach unit = "%.0f B"
	kibibytes unit = "%.2f KiB"
	mebibytes unit = "%.0f MiB"
	millis    unit = "%.0f ms"
	perSecond unit = "%.0f a second"
	percent   unit = "%.1f%%"
	ratio     unit = "%.2f"
	number    unit = "%.0f"
)

func (u unit) of(value float64) string { return fmt.Sprintf(string(u), value) }

func (r *report) atMost(figure string, value, target float64, u unit) {
	r.judge(figure, u.of(value), "at most "+u.of(target), value <= target)
}

func (r *report) atLeast(figure string, value, target float64, u unit) {
	r.judge(figure, u.of(value), "at least "+u.of(target), value >= target)
}

// note gives a figure that has no target.
func (r *report) note(figure string, value float64, u unit) {
	r.printf("| %s | %s | %s | | |\n", r.trial, figure, u.of(value))
}

func (r *report) judge(figure, value, target string, met bool) {
	verdict := "yes"
	if !met {
		verdict = "NO"
		r.missed++
	}
	r.printf("| %s | %s | %s | %s | %s |\n", r.trial, figure, value, target, verdict)
}

func (r *report) err() error {
	if r.missed > 0 {
		return fmt.Errorf("%d figures missed their targets", r.missed)
	}
	return nil
}

func inMillis(d time.Duration) float64 { return d.Seconds() * 1000 }
