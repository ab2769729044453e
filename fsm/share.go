package fsm

import (
	"cmp"
	"maps"
	"slices"

	"github.com/ferrymq/ferry/wire"
)

// A ShareID names, within a connection, some subscribers that have one prefetch between them. Zero is none.
type ShareID uint64

// A share exists while it has a limit or a consumer.
type share struct {
	id        ShareID
	limit     uint32 // Zero for none.
	held      int
	served    uint64
	consumers map[ConsumerID]*consumer
}

func (sh *share) isFull() bool { return sh != nil && sh.limit != 0 && sh.held >= int(sh.limit) }

func (conn *connection) openShare(id ShareID) *share {
	if id != 0 && conn.shares[id] == nil {
		put(&conn.shares, id, &share{id: id})
	}
	return conn.shares[id]
}

func (conn *connection) tidyShare(sh *share) {
	if sh.limit == 0 && len(sh.consumers) == 0 {
		delete(conn.shares, sh.id)
	}
}

// charge changes what a share holds.
func (s *State) charge(sh *share, deliveries int) {
	if sh == nil {
		return
	}
	wasFull := sh.isFull()
	if sh.held += deliveries; sh.isFull() != wasFull {
		s.updateShare(sh)
	}
}

// updateShare offers new room first to the consumer that has waited longest, so that one busy queue cannot take it all.
func (s *State) updateShare(sh *share) {
	for _, c := range slices.SortedFunc(maps.Values(sh.consumers), func(a, b *consumer) int {
		return cmp.Or(cmp.Compare(a.servedAt, b.servedAt), cmp.Compare(a.id, b.id))
	}) {
		s.outdate(c.queue)
		if c.queue.turns.update(c); c.hasRoom() {
			s.touch(c.queue)
			s.favoured = append(s.favoured, c.queue)
		}
	}
}

// LimitShare sets the prefetch of a share on the caller's connection, for its present subscribers too. Zero removes it.
type LimitShare struct {
	Share    ShareID
	Prefetch uint32
}

// Validate implements Command.
func (cmd *LimitShare) Validate() error {
	return checkCount("prefetch", int(cmd.Prefetch), MaxPrefetch)
}

func (cmd *LimitShare) code(c *wire.Coder) {
	wire.Uint(c, &cmd.Share)
	wire.Uint(c, &cmd.Prefetch)
}

func (cmd *LimitShare) apply(c *call) error {
	err := c.needLocalConnection()
	if err == nil && cmd.Share != 0 {
		sh := c.connection.openShare(cmd.Share)
		wasFull := sh.isFull()
		if sh.limit = cmd.Prefetch; sh.isFull() != wasFull {
			c.updateShare(sh)
		}
		c.connection.tidyShare(sh)
	}
	return err
}

// ErrForfeited ends the consumers that a refused Publish had at stake.
var ErrForfeited = Refuse(Unavailable, "a message that the consumer's client published was refused, so what it held goes back")

func (c *call) forfeit(stakes []ShareID) {
	for i := 0; i < len(stakes) && c.connection != nil; i++ {
		if sh := c.connection.shares[stakes[i]]; sh != nil {
			for _, consumer := range inOrder(sh.consumers) {
				c.endConsumer(consumer, ErrForfeited)
			}
		}
	}
}

func (a *archive) shares(conn *connection) {
	codeAll(a, inOrder(conn.shares), func(sh *share) {
		wire.Uint(a.Coder, &sh.id)
		wire.Uint(a.Coder, &sh.limit)
		wire.Uint(a.Coder, &sh.served)
		wire.Int(a.Coder, &sh.held)
	}, func(sh *share) { put(&conn.shares, sh.id, sh) })
}
