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

func (o PublishOption) applyToPrepare(r *api.PrepareRequest) { o.apply(r.GetPublishes()[0]) }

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

// ID sets the application's own name for the message. Ferry passes it on, and does not deduplicate by it.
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
