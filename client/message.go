package client

import "github.com/ferrymq/ferry/api"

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
	// Redeliveries counts how often it was delivered before.
	Redeliveries int `json:"redeliveries"`
}

// Redelivered reports whether the message was delivered before, and so may have been handled already.
func (m *Message) Redelivered() bool { return m.Redeliveries > 0 }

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
		Redeliveries:  int(d.GetRedeliveries()),
	}
}
