package amqp

import (
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/message"
	"github.com/ferrymq/ferry/routing"
)

// arguments reads a table's known fields, and keeps the first that is of the wrong type.
type arguments struct {
	table message.Table
	of    string // What a field is called.
	err   error
}

func (a *arguments) refuse(name, remedy string) {
	if a.err == nil {
		a.err = fault(preconditionFailed, "invalid %s '%s'; %s", a.of, name, remedy)
	}
}

func (a *arguments) has(name string) bool {
	_, given := a.table.Get(name)
	return given
}

// between checks an integer that Ferry has no use for.
func (a *arguments) between(name string, least, most int64) {
	if n, given := a.integer(name); given && (n < least || n > most) {
		a.refuse(name, fmt.Sprintf("give an integer from %d to %d", least, most))
	}
}

func (a *arguments) get(name string, kind message.Kind, remedy string) (message.Value, bool) {
	v, given := a.table.Get(name)
	if given && v.Kind != kind {
		a.refuse(name, remedy)
		return message.Value{}, false
	}
	return v, given
}

func (a *arguments) integer(name string) (int64, bool) {
	v, given := a.get(name, message.KindInt, "give an integer")
	return v.Number, given
}

func (a *arguments) duration(name string) (time.Duration, bool) {
	v, given := a.get(name, message.KindInt, "give an integer, in milliseconds")
	return milliseconds(v.Number), given
}

func (a *arguments) text(name string) (string, bool) {
	v, given := a.get(name, message.KindText, "give a string")
	return v.Text, given
}

func (a *arguments) flag(name string) (value, given bool) {
	v, given := a.get(name, message.KindBool, "give a boolean")
	return v.Number != 0, given
}

// time also takes an integer, since AMQP's timestamps have no milliseconds.
func (a *arguments) time(name string) (fsm.Time, bool) {
	if v, given := a.table.Get(name); !given || v.Kind == message.KindInt {
		return fsm.Time(v.Number), given
	}
	v, given := a.get(name, message.KindTime, "give a timestamp, or milliseconds since 1970")
	return fsm.Time(v.Number), given
}

// texts skips the items that are not strings, as RabbitMQ does.
func (a *arguments) texts(name string) (texts []string) {
	v, _ := a.get(name, message.KindList, "give an array of strings")
	for _, item := range v.Fields {
		if item.Value.Kind == message.KindText {
			texts = append(texts, item.Value.Text)
		}
	}
	return texts
}

// choice returns the position of the field's value among the choices.
func (a *arguments) choice(name string, choices ...string) (int, bool) {
	chosen, given := a.text(name)
	i := slices.Index(choices, chosen)
	if given && i < 0 {
		a.refuse(name, "give one of "+quoteAll(choices))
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

// age reads RabbitMQ's intervals, such as "7D".
func (a *arguments) age(name string) (time.Duration, bool) {
	age, given := a.text(name)
	if !given {
		return 0, false
	}
	n, err := strconv.ParseUint(age[:max(len(age)-1, 0)], 10, 32)
	if err != nil || ageUnits[age[len(age)-1]] == 0 {
		a.refuse(name, "give a number and one of the units s, m, h, D, M and Y, such as 7D")
		return 0, false
	}
	return milliseconds(int64(min(n, 1<<28)) * ageUnits[age[len(age)-1]].Milliseconds()), true
}

const (
	sqlArgument  = "x-selector"
	tagsArgument = "x-tags"
)

func (a *arguments) selector() (selector routing.Selector) {
	selector.SQL, _ = a.text(sqlArgument)
	selector.Tags, _ = a.text(tagsArgument)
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
