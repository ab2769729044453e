package message

import (
	"iter"

	"github.com/ferrymq/ferry/wire"
)

// MaxCopies bounds the routing that one message can ask for.
const MaxCopies = 1024

// Copies are further routing keys of a message, as AMQP's CC and BCC give.
type Copies string

// CopiesHeader is the header that shows them to consumers.
const CopiesHeader = "CC"

// NewCopies returns the keys' stored form.
func NewCopies(keys []string) Copies {
	c := wire.Writer(nil)
	for i := range keys {
		wire.String(&c, &keys[i])
	}
	return Copies(c.Written())
}

// Keys yields the keys.
func (copies Copies) Keys() iter.Seq[string] {
	return func(yield func(string) bool) {
		for c := wire.Reader([]byte(copies)); c.More(); {
			var key string
			if wire.View(&c, &key); !yield(key) {
				return
			}
		}
	}
}

// Readdress gives m one key in place of all that it had. As in RabbitMQ, the header stays, and routes nothing.
func (m *Message) Readdress(key string) { m.Key, m.Copies = key, "" }
