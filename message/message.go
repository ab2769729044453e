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

	Body []byte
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
	wire.View(c, &m.ContentType)
	wire.View(c, &m.CorrelationID)
	wire.View(c, &m.ReplyTo)
	c.End(properties)

	wire.Bytes(c, &m.Body)
}
