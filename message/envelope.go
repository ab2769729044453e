package message

import (
	"bytes"
	"strings"
	"time"

	"github.com/ferrymq/ferry/wire"
)

// An Envelope is what exchanges and queues look at. Its headers, deaths and properties stay encoded, since few of them read those.
type Envelope struct {
	Exchange string
	Key      string
	Headers  EncodedTable
	Handling
	Deaths     EncodedDeaths
	Properties EncodedProperties
	BodySize   uint32
}

// EncodedProperties is the stored form of a message's content type, correlation id, reply-to and Details.
type EncodedProperties []byte

// CorrelationID returns the message's, which shares memory with e.
func (e EncodedProperties) CorrelationID() string { return e.decode().CorrelationID }

// Timestamp returns the message's.
func (e EncodedProperties) Timestamp() uint64 { return e.decode().Timestamp }

// Birth returns the message's, which shares memory with e.
func (e EncodedProperties) Birth() string { return e.decode().Birth }

func (e EncodedProperties) decode() (m Message) {
	c := wire.Reader(e)
	m.codeProperties(&c)
	return m
}

// Handling is what a publisher tells queues about a message.
type Handling struct {
	ID        string // Names it for de-duplication and scheduling.
	OrderKey  string // Messages that share one are handled one at a time, and go to one partition of a stream.
	Priority  uint8
	Expires   bool          // Whether it has a TTL, which may be zero.
	Partition uint16        // One more than the partition of a stream that its publisher chose, or zero.
	TTL       time.Duration // How long it may wait in a queue.
	Copies    Copies
}

func (h *Handling) code(c *wire.Coder) {
	record := c.Begin()
	if c.Reading() || *h != (Handling{}) {
		wire.View(c, &h.ID)
		wire.View(c, &h.OrderKey)
		wire.Uint(c, &h.Priority)
		wire.Bool(c, &h.Expires)
		wire.Int(c, &h.TTL)
		wire.View(c, (*string)(&h.Copies))
		if c.Reading() || h.Partition != 0 {
			wire.Uint(c, &h.Partition)
		}
	}
	c.End(record)
}

// Code writes or reads e. What it reads shares memory with the input.
func (e *Envelope) Code(c *wire.Coder) {
	e.codeStart(c)
	wire.Uint(c, &e.BodySize)
}

// codeStart codes the bytes with which a message begins too.
func (e *Envelope) codeStart(c *wire.Coder) {
	wire.View(c, &e.Exchange)
	wire.View(c, &e.Key)
	wire.Bytes(c, &e.Headers)
	e.code(c)
	wire.Bytes(c, &e.Deaths)
	wire.Bytes(c, &e.Properties)
}

// Envelope reads e's envelope and no more, and does not check the checksum. It shares memory with e.
func (e Encoded) Envelope() Envelope {
	var envelope Envelope
	c := wire.Reader(e[min(checksumBytes, len(e)):])
	envelope.codeStart(&c)
	wire.Uint(&c, &envelope.BodySize)
	return envelope
}

// Body returns the body of a message that has been checked, and whose envelope has been read.
func (e Encoded) Body(envelope *Envelope) []byte { return e[len(e)-int(envelope.BodySize):] }

// HasExchange reports whether e is for any but the default exchange.
func (e Encoded) HasExchange() bool { return len(e) > checksumBytes && e[checksumBytes] != 0 }

// Clone returns an envelope that can be kept without keeping the log entry that it came from.
func (e Envelope) Clone() Envelope {
	e.Exchange, e.Key = strings.Clone(e.Exchange), strings.Clone(e.Key)
	e.ID, e.OrderKey = strings.Clone(e.ID), strings.Clone(e.OrderKey)
	e.Copies = Copies(strings.Clone(string(e.Copies)))
	e.Headers, e.Deaths, e.Properties = bytes.Clone(e.Headers), bytes.Clone(e.Deaths), bytes.Clone(e.Properties)
	return e
}

// Size returns how much text a clone holds.
func (e *Envelope) Size() int {
	return len(e.Exchange) + len(e.Key) + len(e.ID) + len(e.OrderKey) + len(e.Headers) + len(e.Deaths) + len(e.Copies) + len(e.Properties)
}
