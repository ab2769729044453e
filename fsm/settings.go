package fsm

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/ferrymq/ferry/message"
	"github.com/ferrymq/ferry/wire"
)

// A Setting is something that can be declared, given by a policy, or changed live. The numbers are stored.
type Setting uint8

// The settings. docs/queues.md says what each means.
const (
	MessageTTL Setting = iota
	Expires
	MaxLength
	MaxLengthBytes
	Overflow
	DeadLetterExchange
	DeadLetterKey
	MaxPriority
	SingleActiveConsumer
	DeliveryLimit
	ConsumerTimeout
	RetryDelay
	RetryMaxDelay
	DedupeWindow
	DedupeMaxIDs
	MaxAge
	AlternateExchange
	settingCount
)

// The values of Overflow. The numbers are stored.
const (
	DropHead = iota
	RejectPublish
	RejectPublishDLX
)

// A Scope is a set of the kinds of thing that have settings. The numbers are stored.
type Scope uint8

// The scopes.
const (
	Queues Scope = 1 << iota
	Streams
	Exchanges
	Everything = Queues | Streams | Exchanges
)

var scopeNames = map[Scope]string{Queues: "queue", Streams: "stream", Exchanges: "exchange"}

type unit uint8

const (
	countUnit unit = iota
	durationUnit
	nameUnit
	choiceUnit
)

type settingInfo struct {
	name        string
	scope       Scope
	unit        unit
	least, most int64
	choices     []string
	lowerWins   bool // Between a declaration and a policy. Otherwise the declaration does.
}

var settingInfos = [settingCount]settingInfo{
	MessageTTL:           {name: "message-ttl", scope: Queues, unit: durationUnit, most: int64(maxTTL), lowerWins: true},
	Expires:              {name: "expires", scope: Queues, unit: durationUnit, least: int64(time.Millisecond), most: int64(maxTTL), lowerWins: true},
	MaxLength:            {name: "max-length", scope: Queues, most: math.MaxInt64, lowerWins: true},
	MaxLengthBytes:       {name: "max-length-bytes", scope: Queues | Streams, most: math.MaxInt64, lowerWins: true},
	Overflow:             {name: "overflow", scope: Queues, unit: choiceUnit, choices: []string{"drop-head", "reject-publish", "reject-publish-dlx"}},
	DeadLetterExchange:   {name: "dead-letter-exchange", scope: Queues, unit: nameUnit},
	DeadLetterKey:        {name: "dead-letter-key", scope: Queues, unit: nameUnit},
	MaxPriority:          {name: "max-priority", scope: Queues, most: math.MaxUint8},
	SingleActiveConsumer: {name: "single-active-consumer", scope: Queues, unit: choiceUnit, choices: []string{"false", "true"}},
	DeliveryLimit:        {name: "delivery-limit", scope: Queues, most: math.MaxInt32, lowerWins: true},
	ConsumerTimeout:      {name: "consumer-timeout", scope: Queues, unit: durationUnit, least: int64(minConsumerTimeout), most: int64(maxTTL), lowerWins: true},
	RetryDelay:           {name: "retry-delay", scope: Queues, unit: durationUnit, least: int64(time.Millisecond), most: int64(MaxDelay)},
	RetryMaxDelay:        {name: "retry-max-delay", scope: Queues, unit: durationUnit, least: int64(time.Millisecond), most: int64(MaxDelay)},
	DedupeWindow:         {name: "dedupe-window", scope: Queues | Streams, unit: durationUnit, least: int64(time.Millisecond), most: int64(MaxDelay)},
	DedupeMaxIDs:         {name: "dedupe-max-ids", scope: Queues | Streams, least: 1, most: maxDedupeIDs},
	MaxAge:               {name: "max-age", scope: Streams, unit: durationUnit, least: int64(time.Millisecond), most: int64(maxTTL), lowerWins: true},
	AlternateExchange:    {name: "alternate-exchange", scope: Exchanges, unit: nameUnit},
}

// ParseSetting finds a setting by its name.
func ParseSetting(name string) (Setting, error) {
	var names []string
	for setting, info := range settingInfos {
		if names = append(names, info.name); info.name == name {
			return Setting(setting), nil
		}
	}
	return 0, Refuse(Invalid, "there is no setting %.64q; use one of %s", name, strings.Join(names, ", "))
}

func (s Setting) String() string { return settingInfos[s].name }

// IsFor reports whether anything in the scope has the setting.
func (s Setting) IsFor(scope Scope) bool { return settingInfos[s].scope&scope != 0 }

// A Value is a setting's value.
type Value struct {
	Number int64  // A count, a time.Duration, or a choice.
	Text   string // A name.
	Off    bool   // In a live change: the setting is unset, whatever the declaration and the policy say.
}

func (info *settingInfo) format(v Value) string {
	switch {
	case v.Off:
		return "none"
	case info.unit == durationUnit:
		return time.Duration(v.Number).String()
	case info.unit == nameUnit:
		return strconv.Quote(v.Text)
	case info.unit == choiceUnit && uint64(v.Number) < uint64(len(info.choices)):
		return info.choices[v.Number]
	}
	return fmt.Sprint(v.Number)
}

func (info *settingInfo) check(v Value) error {
	switch {
	case v.Off:
		return nil
	case info.unit == nameUnit:
		return checkLength(info.name, v.Text, message.MaxNameBytes)
	case info.unit == choiceUnit && uint64(v.Number) >= uint64(len(info.choices)):
		return Refuse(Invalid, "the %s is unknown; use one of %s", info.name, strings.Join(info.choices, ", "))
	case info.unit != choiceUnit && (v.Number < info.least || v.Number > info.most):
		return Refuse(Invalid, "the %s is %s; give one from %s to %s",
			info.name, info.format(v), info.format(Value{Number: info.least}), info.format(Value{Number: info.most}))
	}
	return nil
}

// Settings has the settings that are given.
type Settings map[Setting]Value

func (s Settings) inOrder() []Setting {
	if len(s) == 0 {
		return nil
	}
	return slices.Sorted(maps.Keys(s))
}

// get returns a Value that is Off for a setting that is not given.
func (s Settings) get(setting Setting) Value {
	if v, given := s[setting]; given {
		return v
	}
	return Value{Off: true}
}

func (s Settings) validate(scope Scope) error {
	for _, setting := range s.inOrder() {
		if err := settingInfos[setting].check(s[setting]); err != nil {
			return err
		}
	}
	return s.checkScope(scope)
}

func (s Settings) checkScope(scope Scope) error {
	for _, setting := range s.inOrder() {
		if !setting.IsFor(scope) {
			return Refuse(Invalid, "no %s has the setting %s; leave it out", cmp.Or(scopeNames[scope], "queue or stream"), setting)
		}
	}
	return nil
}

func (s *Settings) code(c *wire.Coder) {
	given := s.inOrder()
	wire.List(c, &given, func(c *wire.Coder, setting *Setting) {
		v := (*s)[*setting]
		codeSetting(c, setting)
		wire.Int(c, &v.Number)
		wire.String(c, &v.Text)
		if wire.Bool(c, &v.Off); c.Reading() {
			put(s, *setting, v)
		}
	})
}

func codeSetting(c *wire.Coder, setting *Setting) {
	if wire.Uint(c, setting); *setting >= settingCount {
		*setting = 0
		c.Fail()
	}
}
