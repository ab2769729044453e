// Package message is the protocol-neutral message and its stored form.
package message

import (
	"encoding/binary"
	"errors"
	"hash/crc32"

	"github.com/ferrymq/ferry/wire"
)

// A Message is what a publisher sends and a consumer receives, whatever their protocols.
type Message struct {
	Exchange string
	Key      string
	Headers  Table
	Handling
	Deaths Deaths

	ContentType   string
	CorrelationID string
	ReplyTo       string
	Details

	Body []byte
}

// Details are the properties that few messages have, and that Ferry only carries.
type Details struct {
	ContentEncoding string
	Type            string
	AppID           string
	UserID          string // The front door has checked it against the login.
	ClusterID       string
	Timestamp       uint64 // Seconds since 1970.
	DeliveryMode    uint8  // In AMQP, 1 is transient and 2 persistent.
	Blank           uint16 // AMQP's flags for the properties that were given as empty or zero.
	Birth           string // What RocketMQ's front door notes of a message beside its properties.
}

func (d *Details) code(c *wire.Coder) {
	wire.Uint(c, &d.DeliveryMode)
	wire.Uint(c, &d.Blank)
	wire.Uint(c, &d.Timestamp)
	for _, text := range [...]*string{&d.ContentEncoding, &d.Type, &d.AppID, &d.UserID, &d.ClusterID} {
		wire.View(c, text)
	}
}

// Encoded is a message as the log stores it: a checksum, the envelope, the properties and the body.
type Encoded []byte

// ErrDamaged reports a stored message that does not match its checksum.
var ErrDamaged = errors.New("message does not match its checksum")

const checksumBytes = 4

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// Append encodes m at the end of buf.
func (m *Message) Append(buf []byte) []byte {
	start := len(buf)
	c := wire.Writer(append(buf, make([]byte, checksumBytes)...))
	m.code(&c)
	buf = c.Written()
	binary.LittleEndian.PutUint32(buf[start:], crc32.Checksum(buf[start+checksumBytes:], castagnoli))
	return buf
}

// Check returns ErrDamaged unless e matches its checksum.
func (e Encoded) Check() error {
	if len(e) <= checksumBytes || crc32.Checksum(e[checksumBytes:], castagnoli) != e.Checksum() {
		return ErrDamaged
	}
	return nil
}

// Decode checks the checksum and returns the message, which shares memory with e.
func (e Encoded) Decode() (Message, error) {
	var m Message
	if err := e.Check(); err != nil {
		return m, err
	}
	c := wire.Reader(e[checksumBytes:])
	m.code(&c)
	return m, c.Err()
}

// Checksum returns the checksum that e carries.
func (e Encoded) Checksum() uint32 {
	if len(e) < checksumBytes {
		return 0
	}
	return binary.LittleEndian.Uint32(e)
}

// code begins with the same bytes as Envelope.Code.
func (m *Message) code(c *wire.Coder) {
	wire.View(c, &m.Exchange)
	wire.View(c, &m.Key)

	headers := c.Begin()
	m.Headers.code(c, 1)
	c.End(headers)

	m.Handling.code(c)

	deaths := c.Begin()
	m.Deaths.code(c)
	c.End(deaths)

	properties := c.Begin()
	m.codeProperties(c)
	c.End(properties)

	wire.Bytes(c, &m.Body)
}

func (m *Message) codeProperties(c *wire.Coder) {
	wire.View(c, &m.ContentType)
	wire.View(c, &m.CorrelationID)
	wire.View(c, &m.ReplyTo)
	if hasForms := !c.Reading() && m.Headers.hasForms(); hasForms || c.More() || m.Details != (Details{}) {
		m.Details.code(c)
		forms := c.Begin()
		if hasForms || c.More() {
			m.Headers.codeForms(c)
		}
		c.End(forms)
		if c.Reading() || m.Birth != "" {
			wire.View(c, &m.Birth)
		}
	}
}
