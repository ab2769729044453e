package message

import (
	"bytes"
	"strings"

	"github.com/ferrymq/ferry/wire"
)

// A Route is what exchanges look at. Its headers stay encoded, since most exchanges never read them.
type Route struct {
	Exchange string
	Key      string
	Headers  EncodedTable
}

// Code writes or reads r. What it reads shares memory with the input.
func (r *Route) Code(c *wire.Coder) {
	wire.View(c, &r.Exchange)
	wire.View(c, &r.Key)
	wire.Bytes(c, &r.Headers)
}

// Clone returns a route that can be kept without keeping the log entry that it came from.
func (r Route) Clone() Route {
	return Route{strings.Clone(r.Exchange), strings.Clone(r.Key), bytes.Clone(r.Headers)}
}

// Size returns about how much memory a clone takes.
func (r Route) Size() int { return len(r.Exchange) + len(r.Key) + len(r.Headers) }
