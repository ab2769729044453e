package client

import (
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/ferrymq/ferry/api"
	"github.com/ferrymq/ferry/internal/lists"
)

// A Message is what a consumer receives. It is the receiver's to keep or change.
type Message struct {
	Body []byte `json:"body"`
	// Exchange and Key say where it was published. For [Queue.Publish], they are "" and the queue's name.
	Exchange      string `json:"exchange"`
	Key           string `json:"key"`
	Headers       Table  `json:"headers,omitempty"`
	ID            string `json:"id,omitempty"`
	ContentType   string `json:"content_type,omitempty"`
	CorrelationID string `json:"correlation_id,omitempty"`
	ReplyTo       string `json:"reply_to,omitempty"`
	OrderKey      string `json:"order_key,omitempty"`
	Priority      uint8  `json:"priority,omitempty"`
	// TTL is nil unless the message has one of its own.
	TTL *time.Duration `json:"ttl_ns,omitempty"`
	// Details is nil unless the message has some.
	Details *Details `json:"details,omitempty"`
	// Deaths is a dead letter's history, the latest first.
	Deaths []Death `json:"deaths,omitempty"`
	// Redeliveries counts how often it was delivered before.
	Redeliveries int `json:"redeliveries"`

	receipt *receipt // Nil unless it came from Consume or Get.
}

// A Death is how often a message was dead-lettered from one queue for one reason. The rest describes the first such time.
type Death struct {
	Queue  string    `json:"queue"`
	Reason Reason    `json:"reason"`
	Count  int       `json:"count"`
	Time   time.Time `json:"time"`
	// Exchange and Key say where it had been published.
	Exchange string `json:"exchange"`
	Key      string `json:"key"`
	// TTL is the message's own, which dead-lettering takes off.
	TTL *time.Duration `json:"ttl_ns,omitempty"`
}

// A Reason is why a message was dead-lettered or parked.
type Reason string

// The reasons, by RabbitMQ's names.
const (
	ReasonRejected      Reason = "rejected"
	ReasonExpired       Reason = "expired"
	ReasonMaxLength     Reason = "maxlen"
	ReasonDeliveryLimit Reason = "delivery_limit"
	// These are only for parked messages.
	ReasonUnroutable Reason = "unroutable"
	ReasonDamaged    Reason = "damaged"
)

// Tag returns what the publisher gave to [Tag], or "".
func (m *Message) Tag() string {
	tag, _ := m.Headers[tagHeader].Text()
	return tag
}

// Redelivered reports whether the message was delivered before, and so may have been handled already.
func (m *Message) Redelivered() bool { return m.Redeliveries > 0 }

func (m *Message) heldUnder() *receipt {
	if m == nil {
		return nil
	}
	return m.receipt
}

// received makes a message and its receipt in one allocation.
func received(d *api.Delivery, consumer uint64, s *subscription) *Message {
	both := &struct {
		msg     Message
		receipt receipt
	}{messageFromAPI(d), receipt{consumer: consumer, tag: d.GetTag(), subscription: s}}
	both.msg.receipt = &both.receipt
	return &both.msg
}

func messageFromAPI(d *api.Delivery) Message {
	m := d.GetMessage()
	return Message{
		Body:          m.GetBody(),
		Exchange:      d.GetExchange(),
		Key:           d.GetKey(),
		Headers:       tableFromAPI(m.GetHeaders()),
		ID:            m.GetId(),
		ContentType:   m.GetContentType(),
		CorrelationID: m.GetCorrelationId(),
		ReplyTo:       m.GetReplyTo(),
		OrderKey:      m.GetOrderKey(),
		Priority:      uint8(m.GetPriority()),
		TTL:           durationFromAPI(m.GetTtl()),
		Details:       detailsFromAPI(m.GetDetails()),
		Deaths:        deathsFromAPI(d.GetDeaths()),
		Redeliveries:  int(d.GetRedeliveries()),
	}
}

func deathsFromAPI(deaths []*api.Death) []Death {
	if len(deaths) == 0 {
		return nil
	}
	return lists.Map(deaths, func(d *api.Death) Death {
		return Death{
			Queue:    d.GetQueue(),
			Reason:   Reason(d.GetReason()),
			Count:    int(d.GetCount()),
			Time:     d.GetTime().AsTime(),
			Exchange: d.GetExchange(),
			Key:      d.GetKey(),
			TTL:      durationFromAPI(d.GetTtl()),
		}
	})
}

func durationFromAPI(d *durationpb.Duration) *time.Duration {
	if d == nil {
		return nil
	}
	return new(d.AsDuration())
}
