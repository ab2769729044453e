package rabbitmq

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/message"
)

// A policy's keys are a queue's arguments without this.
const argumentPrefix = "x-"

var (
	durationSettings = []fsm.Setting{fsm.MessageTTL, fsm.Expires, fsm.RetryDelay, fsm.RetryMaxDelay, fsm.DedupeWindow}
	countSettings    = []fsm.Setting{fsm.MaxLength, fsm.MaxLengthBytes, fsm.MaxPriority, fsm.DeliveryLimit, fsm.DedupeMaxIDs}
	overflows        = []string{"drop-head", "reject-publish", "reject-publish-dlx"}
)

// nameOf gives RabbitMQ's name for a setting, which Ferry's own follow.
func nameOf(setting fsm.Setting, prefix string) string {
	if setting == fsm.DeadLetterKey {
		return prefix + "dead-letter-routing-key"
	}
	return prefix + setting.String()
}

// readSettings reads the settings of queues and streams.
func readSettings(given *Arguments, prefix string) fsm.Settings {
	settings := fsm.Settings{}
	for _, setting := range durationSettings {
		if d, found := given.duration(nameOf(setting, prefix)); found {
			settings[setting] = fsm.Value{Number: int64(d)}
		}
	}
	for _, setting := range countSettings {
		if n, found := given.Integer(nameOf(setting, prefix)); found && setting == fsm.DeliveryLimit && (n < 0 || n > math.MaxInt32) {
			settings[setting] = fsm.Value{Number: math.MaxInt32} // RabbitMQ's way to say none.
		} else if found {
			settings[setting] = fsm.Value{Number: n}
		}
	}
	for _, setting := range [...]fsm.Setting{fsm.DeadLetterExchange, fsm.DeadLetterKey} {
		if name, found := given.text(nameOf(setting, prefix)); found {
			settings[setting] = fsm.Value{Text: name}
		}
	}
	// RabbitMQ does not check this one.
	if v, _ := given.table.Get(nameOf(fsm.ConsumerTimeout, prefix)); v.Kind == message.KindInt {
		settings[fsm.ConsumerTimeout] = fsm.Value{Number: int64(min(max(milliseconds(v.Number), time.Second/10), fsm.MaxDelay))}
	}
	if age, found := given.Age(nameOf(fsm.MaxAge, prefix)); found {
		settings[fsm.MaxAge] = fsm.Value{Number: int64(age)}
	}
	if overflow, found := given.choice(nameOf(fsm.Overflow, prefix), overflows...); found {
		settings[fsm.Overflow] = fsm.Value{Number: int64(overflow)}
	}
	if single, _ := given.flag(nameOf(fsm.SingleActiveConsumer, prefix)); single {
		settings[fsm.SingleActiveConsumer] = fsm.Value{Number: 1}
	}
	return settings
}

func readAlternate(given *Arguments, settings fsm.Settings) fsm.Settings {
	if alternate, _ := given.text(fsm.AlternateExchange.String()); alternate != "" {
		settings[fsm.AlternateExchange] = fsm.Value{Text: alternate}
	}
	return settings
}

func atLeastOnce(given *Arguments, prefix string) bool {
	strategy, _ := given.choice(prefix+"dead-letter-strategy", "at-most-once", "at-least-once")
	return strategy == 1
}

// checkTuning checks what concerns only RabbitMQ's insides.
func checkTuning(given *Arguments, prefix string) {
	given.choice(prefix+"queue-mode", "default", "lazy")
	given.choice(prefix+"queue-leader-locator", "client-local", "balanced", "random", "least-leaders")
	given.between(prefix+"queue-version", 1, 2)
	given.between(prefix+"quorum-initial-group-size", 1, math.MaxInt32)
	given.between(prefix+"initial-cluster-size", 1, math.MaxInt32)
	for _, name := range [...]string{"max-in-memory-length", "max-in-memory-bytes", "stream-max-segment-size-bytes"} {
		given.between(prefix+name, 0, math.MaxInt64)
	}
}

// tableOf words settings that came through Ferry's own API. Times are rounded up to RabbitMQ's units.
func tableOf(settings fsm.Settings, prefix string) (table message.Table) {
	for _, setting := range slices.Sorted(maps.Keys(settings)) {
		given := settings[setting]
		in := func(unit time.Duration) int64 { return (given.Number + int64(unit) - 1) / int64(unit) }
		value := message.Text(given.Text)
		switch {
		case given.Off:
			continue
		case slices.Contains(durationSettings, setting), setting == fsm.ConsumerTimeout:
			value = message.Int(in(time.Millisecond))
		case slices.Contains(countSettings, setting):
			value = message.Int(given.Number)
		case setting == fsm.MaxAge:
			value = message.Text(fmt.Sprint(in(time.Second), "s"))
		case setting == fsm.Overflow:
			value = message.Text(overflows[given.Number])
		case setting == fsm.SingleActiveConsumer:
			value = message.Value{Kind: message.KindBool, Number: given.Number}
		}
		table = append(table, message.Field{Name: nameOf(setting, prefix), Value: value})
	}
	return table
}
