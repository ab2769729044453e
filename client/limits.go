package client

import (
	"unicode/utf8"

	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/ferrymq/ferry/api"
)

// The API's limits on one message. They are checked at the call, because a message that
// is too large or cannot be decoded would fail the whole batch that carried it.
const (
	maxBodyBytes   = 16 << 20
	maxHeaderBytes = 128 << 10
	maxHeaderDepth = 16
	maxNameBytes   = 255
)

func checkPublish(r *api.PublishRequest) error {
	m := r.GetMessage()
	if len(m.GetBody()) > maxBodyBytes {
		return failf(ErrTooLarge, "the body has %d bytes, and the limit is 16 MiB; split it, or publish a reference to it", len(m.GetBody()))
	}
	if err := checkTexts([]namedText{
		{"queue's name", r.GetQueue()},
		{"exchange's name", r.GetExchange()},
		{"routing key", r.GetKey()},
		{"message's id", m.GetId()},
		{"content type", m.GetContentType()},
		{"correlation id", m.GetCorrelationId()},
		{"reply-to queue", m.GetReplyTo()},
		{"order key", m.GetOrderKey()},
	}); err != nil {
		return err
	}
	if ttl := m.GetTtl(); ttl != nil && ttl.AsDuration() < 0 {
		return failf(ErrInvalid, "the TTL is %v; give 0 or more", ttl.AsDuration())
	}
	if err := checkHeaders(m.GetHeaders()); err != nil || m.GetDetails() == nil {
		return err
	}
	d := m.GetDetails()
	return checkTexts([]namedText{
		{"content encoding", d.GetContentEncoding()}, {"message's type", d.GetType()},
		{"app id", d.GetAppId()}, {"user id", d.GetUserId()}, {"cluster id", d.GetClusterId()},
	})
}

type namedText struct{ name, text string }

func checkTexts(fields []namedText) error {
	for _, field := range fields {
		if len(field.text) > maxNameBytes {
			return failf(ErrTooLarge, "the %s has %d bytes, and the limit is %d; shorten it", field.name, len(field.text), maxNameBytes)
		}
		if field.text != "" && !utf8.ValidString(field.text) {
			return failf(ErrInvalid, "the %s, %q, is not valid UTF-8; encode it as text", field.name, field.text)
		}
	}
	return nil
}

// countParts counts the messages inside m as a node does, for which a map's entry is one too.
func countParts(m protoreflect.Message) (parts int) {
	m.Range(func(field protoreflect.FieldDescriptor, value protoreflect.Value) bool {
		switch {
		case field.Message() == nil:
		case field.IsMap():
			value.Map().Range(func(_ protoreflect.MapKey, entry protoreflect.Value) bool {
				parts += 2 + countParts(entry.Message())
				return true
			})
		case field.IsList():
			for i := range value.List().Len() {
				parts += 1 + countParts(value.List().Get(i).Message())
			}
		default:
			parts += 1 + countParts(value.Message())
		}
		return true
	})
	return parts
}

func checkHeaders(headers map[string]*api.Value) error {
	if len(headers) == 0 {
		return nil
	}
	var size headerSize
	return size.addTable(headers, 0)
}

// A headerSize counts no more bytes than any encoding takes, which leaves the exact limit to the node.
type headerSize int

func (s *headerSize) addTable(fields map[string]*api.Value, depth int) error {
	for name, value := range fields {
		if !utf8.ValidString(name) {
			return failf(ErrInvalid, "the header name %.64q is not valid UTF-8; encode it as text", name)
		}
		*s += headerSize(len(name))
		if err := s.add(value, depth); err != nil {
			return err
		}
	}
	return nil
}

func (s *headerSize) add(v *api.Value, depth int) error {
	*s += headerSize(1 + len(v.GetText()) + len(v.GetBytes()))
	switch {
	case *s > maxHeaderBytes:
		return failf(ErrTooLarge, "the headers are over the limit of 128 KiB; move large values to the body")
	case depth > maxHeaderDepth:
		return failf(ErrTooLarge, "the headers are nested more than %d deep; flatten them", maxHeaderDepth)
	case !utf8.ValidString(v.GetText()):
		return failf(ErrInvalid, "the header text %.64q is not valid UTF-8; use client.Bytes for binary values", v.GetText())
	}
	for _, item := range v.GetList().GetValues() {
		if err := s.add(item, depth+1); err != nil {
			return err
		}
	}
	return s.addTable(v.GetTable().GetFields(), depth+1)
}
