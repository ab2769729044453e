package lab

import (
	"os"
	"slices"
	"time"

	"github.com/prometheus/procfs"

	"github.com/ferrymq/ferry/internal/load"
)

// A Cost is the CPU time for each delivery. It is zero where the system has no /proc, or the run was too short.
type Cost struct{ Brokers, Client time.Duration }

// A Meter finds a run's cost between its first report and its last, which leaves out declaring and connecting.
type Meter struct {
	Brokers     []*Process
	first, last sample
}

type sample struct {
	brokers, client float64 // In seconds.
	delivered       int64
}

// Report is for load.Run.
func (m *Meter) Report(progress load.Progress) {
	m.last = sample{delivered: progress.Delivered}
	all, _ := procfs.AllProcs()
	for _, process := range all {
		switch stat, err := process.Stat(); {
		case err != nil: // It has ended.
		case stat.PID == os.Getpid():
			m.last.client = stat.CPUTime()
		case slices.ContainsFunc(m.Brokers, func(p *Process) bool { return p.PID() == stat.PGRP }):
			m.last.brokers += stat.CPUTime()
		}
	}
	if m.first == (sample{}) {
		m.first = m.last
	}
}

// Cost returns what has been measured.
func (m *Meter) Cost() Cost {
	if m.last.delivered == m.first.delivered {
		return Cost{}
	}
	each := float64(time.Second) / float64(m.last.delivered-m.first.delivered)
	return Cost{time.Duration(each * (m.last.brokers - m.first.brokers)), time.Duration(each * (m.last.client - m.first.client))}
}
