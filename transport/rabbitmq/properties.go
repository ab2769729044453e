package rabbitmq

import (
	"bytes"
	"encoding/json"
	"strconv"
	"time"

	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/message"
	"github.com/ferrymq/ferry/node"
)

// The flags of a content header, in the order of their properties.
const (
	HasContentType uint16 = 1 << (15 - iota)
	HasContentEncoding
	HasHeaders
	HasDeliveryMode
	HasPriority
	HasCorrelationID
	HasReplyTo
	HasExpiration
	HasMessageID
	HasTimestamp
	HasType
	HasUserID
	HasAppID
	HasClusterID
)

// FlagsOf returns the flags of the properties that are not empty.
func FlagsOf(m *message.Message) (flags uint16) {
	for i, has := range [...]bool{
		m.ContentType != "", m.ContentEncoding != "", len(m.Headers) > 0, m.DeliveryMode != 0, m.Priority != 0, m.CorrelationID != "",
		m.ReplyTo != "", m.Expires, m.ID != "", m.Timestamp != 0, m.Type != "", m.UserID != "", m.AppID != "", m.ClusterID != "",
	} {
		if has {
			flags |= HasContentType >> i
		}
	}
	return flags
}

// ParseTTL reads the expiration property.
func ParseTTL(given string) (time.Duration, error) {
	ms, err := strconv.ParseInt(given, 10, 64)
	if err != nil || ms < 0 {
		return 0, fsm.Refuse(fsm.Invalid, "invalid expiration %.64q; give a whole number of milliseconds, as text", given)
	}
	return milliseconds(ms), nil
}

// FormatTTL writes the expiration property.
func FormatTTL(ttl time.Duration) string { return strconv.FormatInt(ttl.Milliseconds(), 10) }

// CheckUserID refuses a message that names another user than its publisher, unless that is an impersonator.
func CheckUserID(n *node.Node, m *message.Message, login string) error {
	if (m.UserID != "" || m.Blank&HasUserID != 0) && !n.MayPublishAs(login, m.UserID) {
		return fsm.Refuse(fsm.Invalid, "user_id property set to %q but the login is %q; give that, or leave it out", m.UserID, login)
	}
	return nil
}

// Properties are a message's, as the management API has them.
type Properties struct {
	ContentType     string `json:"content_type,omitempty"`
	ContentEncoding string `json:"content_encoding,omitempty"`
	Headers         Table  `json:"headers,omitempty"`
	DeliveryMode    uint8  `json:"delivery_mode,omitempty"`
	Priority        uint8  `json:"priority,omitempty"`
	CorrelationID   string `json:"correlation_id,omitempty"`
	ReplyTo         string `json:"reply_to,omitempty"`
	Expiration      string `json:"expiration,omitempty"`
	MessageID       string `json:"message_id,omitempty"`
	Timestamp       uint64 `json:"timestamp,omitempty"`
	Type            string `json:"type,omitempty"`
	UserID          string `json:"user_id,omitempty"`
	AppID           string `json:"app_id,omitempty"`
	ClusterID       string `json:"cluster_id,omitempty"`
}

// UnmarshalJSON also takes [], which is how RabbitMQ writes no properties.
func (p *Properties) UnmarshalJSON(data []byte) error {
	if string(bytes.Trim(data, "[] \t\r\n")) == "" {
		return nil
	}
	type plain Properties
	return json.Unmarshal(data, (*plain)(p))
}

// PropertiesOf returns a message's.
func PropertiesOf(m *message.Message) Properties {
	p := Properties{
		ContentType: m.ContentType, ContentEncoding: m.ContentEncoding, Headers: Table(m.Headers), DeliveryMode: m.DeliveryMode, Priority: m.Priority,
		CorrelationID: m.CorrelationID, ReplyTo: m.ReplyTo, MessageID: m.ID, Timestamp: m.Timestamp, Type: m.Type,
		UserID: m.UserID, AppID: m.AppID, ClusterID: m.ClusterID,
	}
	if m.Expires {
		p.Expiration = FormatTTL(m.TTL)
	}
	return p
}

// Message returns one that has the properties.
func (p Properties) Message() (m message.Message, err error) {
	m = message.Message{
		ContentType: p.ContentType, Headers: message.Table(p.Headers), CorrelationID: p.CorrelationID, ReplyTo: p.ReplyTo,
		Handling: message.Handling{ID: p.MessageID, Priority: p.Priority, Expires: p.Expiration != ""},
		Details: message.Details{
			ContentEncoding: p.ContentEncoding, DeliveryMode: p.DeliveryMode, Timestamp: p.Timestamp, Type: p.Type,
			UserID: p.UserID, AppID: p.AppID, ClusterID: p.ClusterID,
		},
	}
	if m.Expires {
		m.TTL, err = ParseTTL(p.Expiration)
	}
	return m, err
}
