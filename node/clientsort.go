package node

import (
	"cmp"
	"slices"

	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/message"
)

// A rowKind is one of the lists of clients, and the ways in which it can be sorted.
type rowKind[Row any] struct {
	name    string
	of      func(*Census) *Page[Row]
	natural order[Row] // No two rows are equal by it.
	sorts   map[string]order[Row]
}

type order[Row any] func(a, b *Row) int

func by[Row any, Key cmp.Ordered](key func(*Row) Key) order[Row] {
	return func(a, b *Row) int { return cmp.Compare(key(a), key(b)) }
}

// withOrigin adds the sorts that all lists have.
func withOrigin[Row any](origin func(*Row) *Origin, sorts map[string]order[Row]) map[string]order[Row] {
	sorts["connection"] = by(func(r *Row) string { return origin(r).Connection })
	sorts["client"] = by(func(r *Row) string { return origin(r).ClientName })
	sorts["node"] = by(func(r *Row) string { return origin(r).Node })
	sorts["protocol"] = by(func(r *Row) Protocol { return origin(r).Protocol })
	sorts["user"] = by(func(r *Row) string { return origin(r).User })
	sorts["vhost"] = by(func(r *Row) string { return origin(r).VHost })
	return sorts
}

var connectionList = rowKind[ConnectionInfo]{
	name: "connections", of: func(c *Census) *Page[ConnectionInfo] { return &c.Connections },
	natural: by(func(c *ConnectionInfo) fsm.ConnectionID { return c.ID }),
	sorts: withOrigin(func(c *ConnectionInfo) *Origin { return &c.Origin }, map[string]order[ConnectionInfo]{
		"began":     by(func(c *ConnectionInfo) fsm.ConnectionID { return c.ID }), // Nodes' clocks may differ.
		"channels":  by(func(c *ConnectionInfo) int { return c.Channels }),
		"consumers": by(func(c *ConnectionInfo) int { return c.Consumers }),
	}),
}

var channelList = rowKind[ChannelInfo]{
	name: "channels", of: func(c *Census) *Page[ChannelInfo] { return &c.Channels },
	natural: func(a, b *ChannelInfo) int { return cmp.Or(cmp.Compare(a.ID, b.ID), cmp.Compare(a.Number, b.Number)) },
	sorts: withOrigin(func(c *ChannelInfo) *Origin { return &c.Origin }, map[string]order[ChannelInfo]{
		"prefetch":    by(func(c *ChannelInfo) uint16 { return c.Prefetch }),
		"unacked":     by(func(c *ChannelInfo) int { return c.Unacked }),
		"unconfirmed": by(func(c *ChannelInfo) int { return c.Unconfirmed }),
		"consumers":   by(func(c *ChannelInfo) int { return c.Consumers }),
	}),
}

var consumerList = rowKind[ConsumerInfo]{
	name: "consumers", of: func(c *Census) *Page[ConsumerInfo] { return &c.Consumers },
	natural: func(a, b *ConsumerInfo) int { return cmp.Or(cmp.Compare(a.ID, b.ID), cmp.Compare(a.Place, b.Place)) },
	sorts: withOrigin(func(c *ConsumerInfo) *Origin { return &c.Origin }, map[string]order[ConsumerInfo]{
		"queue":    by(func(c *ConsumerInfo) string { return c.Queue }),
		"tag":      by(func(c *ConsumerInfo) string { return c.Tag }),
		"prefetch": by(func(c *ConsumerInfo) uint32 { return c.Prefetch }),
		"unacked":  by(func(c *ConsumerInfo) int { return c.Unacked }),
	}),
}

// best sorts rows, and keeps those up to the end of the query's page. It sorts pointers, since rows are large.
func (k rowKind[Row]) best(rows []Row, q *ClientQuery) []Row {
	places, chosen := make([]*Row, len(rows)), k.sorts[q.Sort]
	for i := range rows {
		places[i] = &rows[i]
	}
	slices.SortFunc(places, func(a, b *Row) int {
		if q.Reverse {
			a, b = b, a
		}
		if chosen == nil {
			return k.natural(a, b)
		}
		return cmp.Or(chosen(a, b), k.natural(a, b))
	})
	kept := make([]Row, min(len(rows), q.Offset+q.Limit))
	for i := range kept {
		kept[i] = *places[i]
	}
	return kept
}

// matcher returns what tells whether a text has the query's.
func (q *ClientQuery) matcher() (func(string) bool, error) {
	if len(q.Text) > message.MaxNameBytes {
		return nil, fsm.Refuse(fsm.TooLarge, "the filter has %d bytes and the limit is %d; shorten it", len(q.Text), message.MaxNameBytes)
	}
	if q.Regex {
		return fsm.Search{Pattern: "(?i)" + q.Text}.Filter()
	}
	return fsm.Search{Text: q.Text}.Filter()
}

// admits reports whether a field of a query lets a value through.
func admits[T comparable](wanted, value T) bool {
	var unset T
	return wanted == unset || wanted == value
}
