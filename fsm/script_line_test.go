package fsm

import (
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/ferrymq/ferry/message"
	"github.com/ferrymq/ferry/routing"
)

// A line is one line of a scenario: words, and options such as prefetch=1. Each is used up as it is read,
// so that a misspelt one is noticed. In both, <256> stands for that many bytes and <tab> for a tab.
type line struct {
	tb      testing.TB
	text    string
	words   []string
	options map[string]string
}

func parseLine(tb testing.TB, text string) *line {
	l := &line{tb: tb, text: text, options: map[string]string{}}
	expand := strings.NewReplacer("<256>", strings.Repeat("x", 256), "<tab>", "\t")
	for field := range strings.FieldsSeq(text) {
		if name, value, isOption := strings.Cut(expand.Replace(field), "="); isOption {
			l.options[name] = value
		} else {
			l.words = append(l.words, name)
		}
	}
	return l
}

func (l *line) check(err error) {
	if err != nil {
		l.tb.Fatalf("%s: %v", l.text, err)
	}
}

func (l *line) checkUsedUp() {
	if len(l.words)+len(l.options) > 0 {
		l.tb.Fatalf("%s: %q and %q mean nothing here", l.text, l.words, l.options)
	}
}

func (l *line) word() (word string) {
	if len(l.words) > 0 {
		word, l.words = l.words[0], l.words[1:]
	}
	return word
}

func (l *line) rest() (words []string) {
	words, l.words = l.words, nil
	return words
}

func (l *line) flag(name string) bool {
	i := slices.Index(l.words, name)
	if i >= 0 {
		l.words = slices.Delete(l.words, i, i+1)
	}
	return i >= 0
}

func (l *line) option(name string) string {
	defer delete(l.options, name)
	return l.options[name]
}

func (l *line) number(text string) uint64 {
	if text == "" {
		return 0
	}
	n, err := strconv.ParseUint(text, 10, 64)
	l.check(err)
	return n
}

func (l *line) duration(text string) time.Duration {
	if text == "" {
		return 0
	}
	d, err := time.ParseDuration(text)
	l.check(err)
	return d
}

// time reads a time as how long it is after the start.
func (l *line) time(text string) Time {
	if text == "" {
		return 0
	}
	return startOfTests + Time(l.duration(text).Milliseconds())
}

// headers reads headers=name:text,other:text.
func (l *line) headers() (table message.Table) {
	for _, pair := range strings.FieldsFunc(l.option("headers"), func(r rune) bool { return r == ',' }) {
		name, text, _ := strings.Cut(pair, ":")
		table = append(table, message.Field{Name: name, Value: message.Text(text)})
	}
	return table
}

// settings reads the options that are named as settings are. The value "none" switches one off.
func (l *line) settings() Settings {
	settings := Settings{}
	for setting, info := range settingInfos {
		text, given := l.options[info.name]
		if delete(l.options, info.name); !given {
			continue
		}
		var v Value
		switch {
		case text == "none":
			v.Off = true
		case info.unit == durationUnit:
			v.Number = int64(l.duration(text))
		case info.unit == nameUnit:
			v.Text = text
		case info.unit == choiceUnit:
			v.Number = int64(slices.Index(info.choices, text))
		default:
			v.Number = int64(l.number(text))
		}
		settings[Setting(setting)] = v
	}
	return settings
}

// selector reads tags=a||b and where=CONDITION, in which a tilde stands for a space.
func (l *line) selector() routing.Selector {
	return routing.Selector{Tags: l.option("tags"), SQL: strings.ReplaceAll(l.option("where"), "~", " ")}
}
