package client

import (
	"math"
	"strconv"
	"time"

	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/ferrymq/ferry/api"
)

// A Setting is one setting of a queue, a stream or an exchange, with its value. Give it in a declaration, to
// [Queue.Update] or in a [Policy]. Each is for queues unless it says otherwise, and is off unless it is set.
// Settings can be compared with ==.
type Setting struct {
	name    SettingName
	number  int64 // A count, a duration, an Overflow, or 1 for true.
	text    string
	toQueue bool // A dead-letter key that brings the default exchange with it.
}

// A SettingName names a setting, as the gRPC API does.
type SettingName string

// The names of the settings.
const (
	SettingMessageTTL           SettingName = "message_ttl"
	SettingExpires              SettingName = "expires"
	SettingMaxLength            SettingName = "max_length"
	SettingMaxLengthBytes       SettingName = "max_length_bytes"
	SettingOverflow             SettingName = "overflow"
	SettingDeadLetterExchange   SettingName = "dead_letter_exchange"
	SettingDeadLetterKey        SettingName = "dead_letter_key"
	SettingMaxPriority          SettingName = "max_priority"
	SettingSingleActiveConsumer SettingName = "single_active_consumer"
	SettingDeliveryLimit        SettingName = "delivery_limit"
	SettingConsumerTimeout      SettingName = "consumer_timeout"
	SettingRetryDelay           SettingName = "retry_delay"
	SettingRetryMaxDelay        SettingName = "retry_max_delay"
	SettingDedupeWindow         SettingName = "dedupe_window"
	SettingDedupeMaxIDs         SettingName = "dedupe_max_ids"
	SettingMaxAge               SettingName = "max_age"
	SettingAlternateExchange    SettingName = "alternate_exchange"
)

// MessageTTL sets how long a message may wait. With 0, it goes only to a consumer that has room when it arrives.
func MessageTTL(d time.Duration) Setting { return numeric(SettingMessageTTL, d) }

// Expires deletes the queue once it has had no consumer, Get or declaration for d.
func Expires(d time.Duration) Setting { return numeric(SettingExpires, d) }

// MaxLength bounds the messages that wait, counting those that wait for a retry and not those that consumers hold.
func MaxLength(messages int) Setting { return numeric(SettingMaxLength, messages) }

// MaxLengthBytes is [MaxLength] for the bytes of their bodies. A stream forgets its oldest messages to stay within it.
func MaxLengthBytes(bytes int64) Setting { return numeric(SettingMaxLengthBytes, bytes) }

// OnOverflow sets what a full queue does. The default is [DropHead].
func OnOverflow(o Overflow) Setting { return numeric(SettingOverflow, o) }

// DeadLetterExchange sets where rejected, expired, overflowed and over-delivered messages go.
func DeadLetterExchange(name string) Setting {
	return Setting{name: SettingDeadLetterExchange, text: name}
}

// DeadLetterKey sets the routing key of dead letters. By default they keep their own.
func DeadLetterKey(key string) Setting { return Setting{name: SettingDeadLetterKey, text: key} }

// DeadLetterQueue sends dead letters straight to a queue. It is short for DeadLetterExchange("") with DeadLetterKey(name).
func DeadLetterQueue(name string) Setting {
	return Setting{name: SettingDeadLetterKey, text: name, toQueue: true}
}

// MaxPriority delivers messages of a higher [Priority] first. Those above p, which is at most 255, count as p.
func MaxPriority(p int) Setting { return numeric(SettingMaxPriority, p) }

// SingleActiveConsumer delivers to one consumer only: the oldest of those with the highest priority.
func SingleActiveConsumer() Setting { return numeric(SettingSingleActiveConsumer, 1) }

// DeliveryLimit sets how often a message may be delivered again after failing: 2 allows three deliveries.
// Past that it is dead-lettered, or parked if there is no dead-letter exchange.
func DeliveryLimit(n int) Setting { return numeric(SettingDeliveryLimit, n) }

// ConsumerTimeout ends a consumer that holds a delivery for d without settling or extending it. See [MaxExtension].
func ConsumerTimeout(d time.Duration) Setting { return numeric(SettingConsumerTimeout, d) }

// RetryDelay sets how long a failed message waits for its first retry: 100 ms by default. It doubles with each failure.
func RetryDelay(d time.Duration) Setting { return numeric(SettingRetryDelay, d) }

// RetryMaxDelay sets where that doubling stops: by default 30 seconds, or the [RetryDelay] if that is more.
func RetryMaxDelay(d time.Duration) Setting { return numeric(SettingRetryMaxDelay, d) }

// DedupeWindow makes a queue or a stream confirm and drop a message whose [ID] has entered it within d.
func DedupeWindow(d time.Duration) Setting { return numeric(SettingDedupeWindow, d) }

// DedupeMaxIDs bounds the ids that are remembered, oldest out first: 1,000,000 by default, and 10,000,000 at most.
func DedupeMaxIDs(n int) Setting { return numeric(SettingDedupeMaxIDs, n) }

// MaxAge sets how long a stream keeps its messages.
func MaxAge(d time.Duration) Setting { return numeric(SettingMaxAge, d) }

// AlternateExchange sets where an exchange sends the messages that no binding matches.
func AlternateExchange(name string) Setting {
	return Setting{name: SettingAlternateExchange, text: name}
}

func numeric[Number ~int | ~int64](name SettingName, n Number) Setting {
	return Setting{name: name, number: int64(n)}
}

// Name returns the setting's name.
func (s Setting) Name() SettingName { return s.name }

// Int returns the value of a setting that is a count or a size.
func (s Setting) Int() int64 { return s.number }

// Duration returns the value of a setting that is a time.
func (s Setting) Duration() time.Duration { return time.Duration(s.number) }

// Text returns the value of any setting as text, such as "1m30s", "1000" or "drop-head".
func (s Setting) Text() string {
	switch s.name.kind() {
	case protoreflect.MessageKind:
		return s.Duration().String()
	case protoreflect.Uint64Kind:
		return strconv.FormatInt(s.number, 10)
	case protoreflect.EnumKind:
		return Overflow(s.number).String()
	case protoreflect.BoolKind:
		return strconv.FormatBool(s.number != 0)
	default:
		return s.text
	}
}

// String gives name=value.
func (s Setting) String() string { return string(s.name) + "=" + s.Text() }

// An Overflow says what a full queue does with one more message.
type Overflow int

// The ways to overflow.
const (
	// DropHead takes the message, and gives up the one at the front.
	DropHead = Overflow(api.Overflow_OVERFLOW_DROP_HEAD)
	// RejectPublish refuses it with [ErrFull].
	RejectPublish = Overflow(api.Overflow_OVERFLOW_REJECT_PUBLISH)
	// RejectPublishDLX refuses it with [ErrFull], and dead-letters it.
	RejectPublishDLX = Overflow(api.Overflow_OVERFLOW_REJECT_PUBLISH_DLX)
)

var overflowNames = enum[Overflow]{DropHead: "drop-head", RejectPublish: "reject-publish", RejectPublishDLX: "reject-publish-dlx"}

// ParseOverflow reads what [Overflow.String] gives, in any case.
func ParseOverflow(name string) (Overflow, error) {
	return overflowNames.parse(name, "a way to overflow")
}

// String gives RabbitMQ's name, such as "drop-head".
func (o Overflow) String() string { return overflowNames.name(o) }

// field is nil for a name that is no setting's.
func (n SettingName) field() protoreflect.FieldDescriptor {
	return (*api.Settings)(nil).ProtoReflect().Descriptor().Fields().ByName(protoreflect.Name(n))
}

// kind is the type of the setting in the API, where the only messages are durations.
func (n SettingName) kind() protoreflect.Kind {
	if field := n.field(); field != nil {
		return field.Kind()
	}
	return 0
}

func (s Setting) applyToQueue(r *api.DeclareQueueRequest) { r.Settings = s.addTo(r.GetSettings()) }
func (s Setting) applyToExchange(r *api.DeclareExchangeRequest) {
	r.Settings = s.addTo(r.GetSettings())
}
func (s Setting) applyToUpdate(r *api.UpdateQueueRequest) { r.Set = s.addTo(r.GetSet()) }

// addTo returns settings, which may be nil, with s in them.
func (s Setting) addTo(settings *api.Settings) *api.Settings {
	var value protoreflect.Value
	switch s.name.kind() {
	case protoreflect.MessageKind:
		value = protoreflect.ValueOfMessage(durationpb.New(s.Duration()).ProtoReflect())
	case protoreflect.Uint64Kind:
		value = protoreflect.ValueOfUint64(uint64(s.number))
	case protoreflect.EnumKind:
		value = protoreflect.ValueOfEnum(protoreflect.EnumNumber(s.number))
	case protoreflect.BoolKind:
		value = protoreflect.ValueOfBool(s.number != 0)
	case protoreflect.StringKind:
		value = protoreflect.ValueOfString(s.text)
	default:
		return settings // The zero Setting sets nothing.
	}
	if settings == nil {
		settings = &api.Settings{}
	}
	settings.ProtoReflect().Set(s.name.field(), value)
	if s.toQueue {
		settings.DeadLetterExchange = new("")
	}
	return settings
}

func settingFromAPI(field protoreflect.FieldDescriptor, value protoreflect.Value) Setting {
	s := Setting{name: SettingName(field.Name())}
	switch field.Kind() {
	case protoreflect.MessageKind:
		s.number = int64(value.Message().Interface().(*durationpb.Duration).AsDuration())
	case protoreflect.Uint64Kind:
		s.number = int64(min(value.Uint(), math.MaxInt64))
	case protoreflect.EnumKind:
		s.number = max(int64(value.Enum()), int64(DropHead))
	case protoreflect.BoolKind:
		if value.Bool() {
			s.number = 1
		}
	default:
		s.text = value.String()
	}
	return s
}
