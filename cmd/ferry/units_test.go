package main

import (
	"testing"
	"time"
)

func TestDurationsAsPeopleTypeThem(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"0": 0, "500ms": 500 * time.Millisecond, "7d": 7 * day, "1.5d": 36 * time.Hour, "2w": 14 * day, "1d12h": 36 * time.Hour,
		" 1h 30m ": 90 * time.Minute, "7 days": 7 * day, "5min": 5 * time.Minute, "1 hour 5 seconds": time.Hour + 5*time.Second, "-1s": -time.Second,
		"7 Days": 7 * day, "2 hrs": 2 * time.Hour, "24H": day, "250 milliseconds": 250 * time.Millisecond,
	} {
		if got, err := parseDuration(text); got != want || err != nil {
			t.Errorf("%q gave %v, %v; want %v", text, got, err, want)
		}
	}
	for _, text := range []string{"", "7", "d", "1M", "1Ms", "1 month", "1,5h", "1h-5m", "1..2s", "200000d", "100000d100000d"} {
		if got, err := parseDuration(text); err == nil {
			t.Errorf("%q gave %v; want an error", text, got)
		}
	}
}

func TestSizesAsPeopleTypeThem(t *testing.T) {
	for text, want := range map[string]int64{
		"0": 0, "4096": 4096, "10MB": 10_000_000, "10 mb": 10_000_000, "1GiB": 1 << 30, "1.5KiB": 1536, "2k": 2000, "1,000,000": 1_000_000, "1_000MB": 1e9,
	} {
		if got, err := parseSize(text); got != want || err != nil {
			t.Errorf("%q gave %v, %v; want %v", text, got, err, want)
		}
	}
	for _, text := range []string{"", "MB", "-1", "1,5GB", "10 apples", "9EiB", "99999999999999999999"} {
		if got, err := parseSize(text); err == nil {
			t.Errorf("%q gave %v; want an error", text, got)
		}
	}
}

func FuzzDurationsSurviveFormatting(f *testing.F) {
	for _, seed := range []string{"7d", "1h 30m", "1.5w2ns", "-3 days", "106751d23h47m16s"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		d, err := parseDuration(text)
		if err != nil {
			return
		}
		if again, err := parseDuration(formatDuration(d)); again != d || err != nil {
			t.Fatalf("%q gave %v, and %q gave %v, %v", text, d, formatDuration(d), again, err)
		}
	})
}
