// Package rabbitmq is RabbitMQ's dialect, for the AMQP and HTTP doors and for definitions files: how its arguments,
// policies, properties and JSON objects translate to Ferry's commands, and back.
package rabbitmq

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/message"
	"github.com/ferrymq/ferry/routing"
)

// Version is the RabbitMQ that clients and tools are told they have reached.
const Version = "3.13.0"

// Arguments reads a table's known fields, and keeps the first that is of the wrong type.
type Arguments struct {
	table message.Table
	of    string // What a field is called.
	err   error
}

// NewArguments returns a reader of a method's arguments.
func NewArguments(table message.Table) *Arguments { return &Arguments{table: table, of: "arg"} }

// Err returns the first refusal.
func (a *Arguments) Err() error { return a.err }

// Get returns a field, of any type.
func (a *Arguments) Get(name string) (message.Value, bool) { return a.table.Get(name) }

// Refuse notes that a field is wrong.
func (a *Arguments) Refuse(name, remedy string) {
	if a.err == nil {
		a.err = fsm.Refuse(fsm.Invalid, "invalid %s '%s'; %s", a.of, name, remedy)
	}
}

// Has reports whether a field is given.
func (a *Arguments) Has(name string) bool {
	_, given := a.table.Get(name)
	return given
}

// between checks an integer that Ferry has no use for.
func (a *Arguments) between(name string, least, most int64) {
	if n, given := a.Integer(name); given && (n < least || n > most) {
		a.Refuse(name, fmt.Sprintf("give an integer from %d to %d", least, most))
	}
}

func (a *Arguments) ofKind(name string, kind message.Kind, remedy string) (message.Value, bool) {
	v, given := a.table.Get(name)
	if given && v.Kind != kind {
		a.Refuse(name, remedy)
		return message.Value{}, false
	}
	return v, given
}

// Integer returns a field that must be one.
func (a *Arguments) Integer(name string) (int64, bool) {
	v, given := a.ofKind(name, message.KindInt, "give an integer")
	return v.Number, given
}

func (a *Arguments) duration(name string) (time.Duration, bool) {
	v, given := a.ofKind(name, message.KindInt, "give an integer, in milliseconds")
	return milliseconds(v.Number), given
}

func (a *Arguments) text(name string) (string, bool) {
	v, given := a.ofKind(name, message.KindText, "give a string")
	return v.Text, given
}

func (a *Arguments) flag(name string) (value, given bool) {
	v, given := a.ofKind(name, message.KindBool, "give a boolean")
	return v.Number != 0, given
}

// time also takes an integer, since AMQP's timestamps have no milliseconds.
func (a *Arguments) time(name string) (fsm.Time, bool) {
	if v, given := a.table.Get(name); !given || v.Kind == message.KindInt {
		return fsm.Time(v.Number), given
	}
	v, given := a.ofKind(name, message.KindTime, "give a timestamp, or milliseconds since 1970")
	return fsm.Time(v.Number), given
}

// texts skips the items that are not strings, as RabbitMQ does.
func (a *Arguments) texts(name string) (texts []string) {
	v, _ := a.ofKind(name, message.KindList, "give an array of strings")
	for _, item := range v.Fields {
		if item.Value.Kind == message.KindText {
			texts = append(texts, item.Value.Text)
		}
	}
	return texts
}

// choice returns the position of the field's value among the choices.
func (a *Arguments) choice(name string, choices ...string) (int, bool) {
	chosen, given := a.text(name)
	i := slices.Index(choices, chosen)
	if given && i < 0 {
		a.Refuse(name, "give one of "+quoteAll(choices))
	}
	return max(i, 0), given
}

func quoteAll(texts []string) (list string) {
	for _, text := range texts {
		list += " " + strconv.Quote(text)
	}
	return list[1:]
}

var ageUnits = map[byte]time.Duration{
	's': time.Second, 'm': time.Minute, 'h': time.Hour, 'D': 24 * time.Hour, 'M': 30 * 24 * time.Hour, 'Y': 365 * 24 * time.Hour,
}

// Age reads RabbitMQ's intervals, such as "7D".
func (a *Arguments) Age(name string) (time.Duration, bool) {
	age, given := a.text(name)
	if !given {
		return 0, false
	}
	n, err := strconv.ParseUint(age[:max(len(age)-1, 0)], 10, 32)
	if err != nil || ageUnits[age[len(age)-1]] == 0 {
		a.Refuse(name, "give a number and one of the units s, m, h, D, M and Y, such as 7D")
		return 0, false
	}
	return milliseconds(int64(min(n, 1<<28)) * ageUnits[age[len(age)-1]].Milliseconds()), true
}

// The arguments that give a binding or a stream's consumer a selector.
const (
	SQLArgument  = "x-selector"
	TagsArgument = "x-tags"
)

// Selector reads SQLArgument and TagsArgument.
func (a *Arguments) Selector() (selector routing.Selector) {
	selector.SQL, _ = a.text(SQLArgument)
	selector.Tags, _ = a.text(TagsArgument)
	return selector
}

// looseInteger also takes a float or a number as text, as the delay plugin does.
func looseInteger(v message.Value) (int64, bool) {
	switch v.Kind {
	case message.KindInt:
		return v.Number, true
	case message.KindFloat:
		return int64(v.Float()), true
	}
	n, err := strconv.ParseInt(v.Text, 10, 64)
	return n, err == nil
}

// milliseconds stops at the longest duration, which is past every limit.
func milliseconds(n int64) time.Duration {
	const most = math.MaxInt64 / int64(time.Millisecond)
	return time.Duration(max(min(n, most), -most)) * time.Millisecond
}
