package main

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/pflag"
)

const day = 24 * time.Hour

var (
	durationPart = regexp.MustCompile(`^([0-9.]+)\s*(\pL+)\s*`)
	longerUnits  = map[string]time.Duration{"d": day, "w": 7 * day}
	// spelledUnits may be in any case. It lacks m and ms, since M may mean months.
	spelledUnits = map[string]string{
		"w": "w", "week": "w", "weeks": "w", "d": "d", "day": "d", "days": "d",
		"h": "h", "hr": "h", "hrs": "h", "hour": "h", "hours": "h", "min": "m", "mins": "m", "minute": "m", "minutes": "m",
		"s": "s", "sec": "s", "secs": "s", "second": "s", "seconds": "s", "millisecond": "ms", "milliseconds": "ms",
	}
	errNoDuration = errors.New("give a time with its unit, such as 500ms, 90s, 2h30m or 7d")
)

// parseDuration reads Go's durations, and also days, weeks, units in full and spaces. It leaves a sign for the caller to judge.
func parseDuration(text string) (time.Duration, error) {
	rest, negative := strings.CutPrefix(strings.TrimSpace(text), "-")
	if rest == "0" {
		return 0, nil
	}
	var sum time.Duration
	for more := true; more; more = rest != "" {
		part := durationPart.FindStringSubmatch(rest)
		if part == nil {
			return 0, errNoDuration
		}
		unit, scale := cmp.Or(spelledUnits[strings.ToLower(part[2])], part[2]), time.Duration(1)
		if long, ok := longerUnits[unit]; ok {
			unit, scale = "h", long/time.Hour
		}
		d, err := time.ParseDuration(part[1] + unit)
		if err != nil {
			return 0, errNoDuration
		}
		if d > (math.MaxInt64-sum)/scale {
			return 0, errors.New("that is over 292 years; give a shorter time")
		}
		sum, rest = sum+d*scale, rest[len(part[0]):]
	}
	if negative {
		sum = -sum
	}
	return sum, nil
}

// formatDuration gives what a person would type: 7d or 1h30m, not 168h0m0s or 1h30m0s.
func formatDuration(d time.Duration) string {
	if d < time.Minute {
		return d.String()
	}
	var text strings.Builder
	for _, unit := range []struct {
		name   string
		length time.Duration
	}{{"d", day}, {"h", time.Hour}, {"m", time.Minute}} {
		if d >= unit.length {
			fmt.Fprintf(&text, "%d%s", d/unit.length, unit.name)
			d %= unit.length
		}
	}
	if d > 0 {
		text.WriteString(d.String())
	}
	return text.String()
}

// durationValue is a flag that parseDuration reads.
type durationValue time.Duration

// durationVar is pflag's DurationVar, with the units of parseDuration.
func durationVar(flags *pflag.FlagSet, d *time.Duration, name string, initial time.Duration, usage string) {
	*d = initial
	flags.Var((*durationValue)(d), name, usage)
}

func (d *durationValue) Type() string { return "duration" }

func (d *durationValue) String() string {
	if *d == 0 {
		return "0" // Help shows no default for this.
	}
	return formatDuration(time.Duration(*d))
}

func (d *durationValue) Set(text string) error {
	parsed, err := parseDuration(text)
	*d = durationValue(parsed)
	return err
}

// thousands matches a number whose commas or underscores stand between groups of three digits, and so are no decimal point.
var thousands = regexp.MustCompile(`^[0-9]{1,3}([,_][0-9]{3})+($|[^0-9,_])`)

func withoutSeparators(text string) string {
	if text = strings.TrimSpace(text); thousands.MatchString(text) {
		return strings.NewReplacer(",", "", "_", "").Replace(text)
	}
	return text
}

// parseTime reads RFC 3339, with a T or a space after the date.
func parseTime(text string) (time.Time, error) {
	return time.Parse(time.RFC3339, strings.Replace(strings.TrimSpace(text), " ", "T", 1))
}

// parseSize reads bytes, where MB is 1,000,000 and MiB is 1,048,576.
func parseSize(text string) (int64, error) {
	text = withoutSeparators(text)
	size, err := humanize.ParseBytes(text)
	if err != nil || size > math.MaxInt64 || strings.Contains(text, ",") {
		return 0, errors.New("give a size such as 4096, 10MB or 1.5GiB")
	}
	return int64(size), nil
}

// formatSize rounds, and has no space, so that it stays one column.
func formatSize(bytes int64) string {
	return strings.ReplaceAll(humanize.IBytes(uint64(bytes)), " ", "")
}

func parseCount(text string) (int, error) {
	n, err := strconv.Atoi(withoutSeparators(text))
	if err != nil || n < 0 {
		return 0, errors.New("give a whole number, 0 or more")
	}
	return n, nil
}

// numberValue is a flag that is always decimal, where pflag's own would read 010 as 8.
type numberValue[T int | int32 | int64 | uint8] struct{ number *T }

// numberVar is pflag's IntVar, with separators of thousands.
func numberVar[T int | int32 | int64 | uint8](flags *pflag.FlagSet, number *T, name string, initial T, usage string) {
	*number = initial
	flags.Var(numberValue[T]{number}, name, usage)
}

func (v numberValue[T]) Type() string { return "int" }

func (v numberValue[T]) String() string { return fmt.Sprint(*v.number) }

func (v numberValue[T]) Set(text string) error {
	n, err := strconv.Atoi(withoutSeparators(text))
	switch *v.number = T(n); {
	case errors.Is(err, strconv.ErrSyntax):
		return errors.New("give a whole number")
	case err != nil || int(*v.number) != n:
		return errors.New("it is out of range")
	}
	return nil
}

// formatAge keeps two units at most, and is empty for no age.
func formatAge(age time.Duration) string {
	switch {
	case age == 0:
		return ""
	case age >= day:
		age = age.Truncate(time.Hour)
	case age >= time.Hour:
		age = age.Truncate(time.Minute)
	}
	return formatDuration(age.Truncate(time.Second))
}

func formatRate(rate float64) string {
	if rate > 0 && rate < 10 {
		return fmt.Sprintf("%.1f", rate)
	}
	return fmt.Sprintf("%.0f", rate)
}
