package main

import (
	"bytes"
	_ "embed"
	"html/template"
	"math"
	"os"

	"github.com/dustin/go-humanize"

	"github.com/ferrymq/ferry/internal/lab"
)

//go:embed chart.svg.tmpl
var chartTemplate string

// A panel is one workload's rates, on a scale of its own.
type panel struct {
	Title string
	X, Y  int
	Bars  []bar
}

type bar struct {
	Broker, Rate, Colour string
	Y                    int
	Length               float64
}

const chartColumns, panelWidth, panelHeight, barPitch, longestBar = 2, 440, 140, 20, 230

var colours = map[string]string{ferryNative: "#0b6e99", ferryAMQP: "#4fb0d6", rabbitQuorum: "#8a939c", natsSynced: "#8a939c", natsUnsynced: "#d0d5da"}

func newPanel(number int, title string, standings lab.Standings) panel {
	p := panel{Title: title, X: number % chartColumns * panelWidth, Y: number / chartColumns * panelHeight}
	var top float64
	for _, s := range standings {
		top = max(top, s.Spread(lab.Rate.Of).Median)
	}
	for i, s := range standings {
		rate := s.Spread(lab.Rate.Of).Median
		p.Bars = append(p.Bars, bar{s.Name, humanize.Comma(int64(math.Round(rate))), colours[s.Name], (i + 1) * barPitch, longestBar * rate / top})
	}
	return p
}

func writeChart(path string, panels []panel) error {
	var svg bytes.Buffer
	err := template.Must(template.New("").Parse(chartTemplate)).Execute(&svg, struct {
		Width, Height int
		Panels        []panel
	}{chartColumns * panelWidth, (len(panels)+chartColumns-1)/chartColumns*panelHeight + 2*barPitch, panels})
	if err != nil {
		return err
	}
	return os.WriteFile(path, svg.Bytes(), 0o644)
}
