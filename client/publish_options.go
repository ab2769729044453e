package client

import (
	"time"

	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/ferrymq/ferry/api"
)

// A PublishOption sets a property of a message. It is also a [PrepareOption], and may be used many times.
type PublishOption struct {
	apply func(*api.PublishRequest)
}

func (o PublishOption) applyToPrepare(r *api.PrepareRequest) {
	for _, publish := range r.GetPublishes() {
		o.apply(publish)
	}
}

// Delay holds the message back for d, at most 366 days. It is routed when it falls due.
func Delay(d time.Duration) PublishOption {
	return PublishOption{func(r *api.PublishRequest) { r.Delay = durationpb.New(d) }}
}

// DeliverAt holds the message back until t, at most 366 days ahead. It is routed when it falls due.
func DeliverAt(t time.Time) PublishOption {
	return PublishOption{func(r *api.PublishRequest) { r.DeliverAt = timestamppb.New(t) }}
}

// DropIfUnroutable lets Ferry drop the message when no queue would receive it. Otherwise that is [ErrUnroutable].
func DropIfUnroutable() PublishOption {
	return PublishOption{func(r *api.PublishRequest) { r.DropIfUnroutable = true }}
}

// Header sets one header. A message's headers hold at most 128 KiB, nested at most 16 deep.
func Header(name string, value Value) PublishOption {
	return PublishOption{func(r *api.PublishRequest) {
		if r.Message.Headers == nil {
			r.Message.Headers = map[string]*api.Value{}
		}
		r.Message.Headers[name] = value.toAPI()
	}}
}

// tagHeader is where RocketMQ keeps a message's tag.
const tagHeader = "TAGS"

// Tag sets the header TAGS, by which a [Tags] selector picks.
func Tag(tag string) PublishOption { return Header(tagHeader, Text(tag)) }

// OrderKey has a queue deliver the messages that share key one at a time and in order, retries included, while other
// keys proceed. A stream keeps them in one partition.
func OrderKey(key string) PublishOption {
	return PublishOption{func(r *api.PublishRequest) { r.Message.OrderKey = key }}
}

// Priority puts the message ahead of those with a lower one, in a queue that has a [MaxPriority].
func Priority(p uint8) PublishOption {
	return PublishOption{func(r *api.PublishRequest) { r.Message.Priority = uint32(p) }}
}

// TTL sets how long the message may wait in a queue, at most 10 years. The shorter of this and [MessageTTL] counts.
func TTL(d time.Duration) PublishOption {
	return PublishOption{func(r *api.PublishRequest) { r.Message.Ttl = durationpb.New(d) }}
}

// PropertiesOf copies a received message's headers and properties, though not its deaths. Later options override it.
// The user id goes along only if it is this Conn's login, since it vouches for the publisher.
func PropertiesOf(msg *Message) PublishOption {
	return PublishOption{func(r *api.PublishRequest) {
		m := r.GetMessage()
		m.Id, m.ContentType, m.CorrelationId, m.ReplyTo = msg.ID, msg.ContentType, msg.CorrelationID, msg.ReplyTo
		m.OrderKey, m.Priority = msg.OrderKey, uint32(msg.Priority)
		m.Details, r.DropForeignUserId = msg.Details.toAPI(), msg.Details != nil
		if msg.TTL != nil {
			TTL(*msg.TTL).apply(r)
		}
		for name, value := range msg.Headers {
			Header(name, value).apply(r)
		}
	}}
}

// ID sets the application's own name for the message, by which a [DedupeWindow] knows a repeat and
// [Conn.CancelScheduled] a delayed message.
func ID(id string) PublishOption {
	return PublishOption{func(r *api.PublishRequest) { r.Message.Id = id }}
}

// ContentType sets the body's media type, such as "application/json".
func ContentType(mediaType string) PublishOption {
	return PublishOption{func(r *api.PublishRequest) { r.Message.ContentType = mediaType }}
}

// CorrelationID ties a reply to its request.
func CorrelationID(id string) PublishOption {
	return PublishOption{func(r *api.PublishRequest) { r.Message.CorrelationId = id }}
}

// ReplyTo names the queue to which a reply should go.
func ReplyTo(queue string) PublishOption {
	return PublishOption{func(r *api.PublishRequest) { r.Message.ReplyTo = queue }}
}
