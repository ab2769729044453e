package fsm

import (
	"cmp"

	"github.com/ferrymq/ferry/wire"
)

// This file has what a roster's clients do with a stream's group in place of its members: they store its offsets, and lock its
// partitions. A group has clients or members, never both, since each would take all the partitions.

// checkNoMembers takes a nil group too.
func (g *group) checkNoMembers() error {
	if g != nil && len(g.members) > 0 {
		return Refuse(Conflict, "group %q of stream %q has %d members that use Ferry's own API; stop them first, or use another group",
			g.name, g.queue.name, len(g.members))
	}
	return nil
}

func (q *queue) checkNoClients(group string) error {
	if clients := q.vhost.rosters[group].countReaders(q.name); clients > 0 {
		return Refuse(Conflict, "group %q of stream %q has %d RocketMQ clients; stop them first", group, q.name, clients)
	}
	return nil
}

// openGroup returns a group for its clients, and creates it if need be, once the positions are found to be in its stream.
func (c *call) openGroup(name GroupName, positions ...Position) (*group, error) {
	q, err := c.readStream(name.Stream)
	if err = cmp.Or(err, c.mayAttend(Enrolment{Group: name.Group})); err != nil {
		return nil, err
	}
	for _, position := range positions {
		if err := q.checkPosition(position); err != nil {
			return nil, err
		}
	}
	if g := q.stream.groups[name.Group]; g != nil {
		return g, g.checkNoMembers()
	}
	return c.createGroup(q, name.Group, Start{})
}

// isSet reports whether anyone has chosen the offset. Until then it only says from where the lag counts.
func (cl *claim) isSet() bool { return cl.epoch != 0 }

func (g *group) store(position Position) {
	g.version = max(g.version, 1)
	cl := &g.claims[position.Partition]
	cl.offset, cl.epoch = position.Offset, max(cl.epoch, 1)
}

// StoreOffsets sets a group's offsets, back or forward.
type StoreOffsets struct {
	GroupName
	Positions []Position
}

// Validate implements Command.
func (cmd *StoreOffsets) Validate() error {
	return cmp.Or(cmd.GroupName.Validate(), checkCount("number of offsets", len(cmd.Positions), MaxPartitions))
}

func (cmd *StoreOffsets) code(c *wire.Coder) {
	cmd.GroupName.code(c)
	wire.List(c, &cmd.Positions, codePosition)
}

func (cmd *StoreOffsets) apply(c *call) error {
	g, err := c.openGroup(cmd.GroupName, cmd.Positions...)
	if err != nil {
		return err
	}
	for _, position := range cmd.Positions {
		if g.claims[position.Partition].isSet() {
			c.countCommitted(g, position)
		}
		g.store(position)
	}
	return nil
}

// StartGroup starts a group at a partition's first message if it has no offset there and the stream is young, so that
// a consumer which starts after its producer misses nothing. In an older stream, it is for the client to choose.
type StartGroup struct {
	GroupName
	Partition uint32
}

func (cmd *StartGroup) code(c *wire.Coder) {
	cmd.GroupName.code(c)
	wire.Uint(c, &cmd.Partition)
}

func (cmd *StartGroup) apply(c *call) error {
	start := Position{Partition: cmd.Partition}
	g, err := c.openGroup(cmd.GroupName, start)
	if err != nil {
		return err
	}
	if st := g.queue.stream; !g.claims[cmd.Partition].isSet() && st.partitions[cmd.Partition].first() == 0 && st.bytes < youngStreamBytes {
		g.store(start)
	}
	return nil
}

// Offset returns a group's offset in a partition, if it has one.
func (v StreamView) Offset(group string, partition uint32) (offset uint64, found bool) {
	if g := v.queue.stream.groups[group]; g != nil && v.queue.checkPartition(partition) == nil {
		return g.claims[partition].offset, g.claims[partition].isSet()
	}
	return 0, false
}

// A lock keeps a partition for one of a group's clients. It outlasts a connection, since the client goes on trusting it.
type lock struct {
	client string
	until  Time
}

// A StreamPartition names a partition.
type StreamPartition struct {
	Stream    string
	Partition uint32
}

// LockPartitions takes or renews a client's locks, or releases them. It answers with the Refusals of those that it could not.
type LockPartitions struct {
	Group, Client string
	Partitions    []StreamPartition
	Release       bool
}

// Validate implements Command.
func (cmd *LockPartitions) Validate() error {
	err := cmp.Or(checkName("group name", cmd.Group), checkName("client id", cmd.Client),
		checkCount("number of locks", len(cmd.Partitions), MaxBatchMessages))
	for _, p := range cmd.Partitions {
		err = cmp.Or(err, checkName("stream name", p.Stream))
	}
	return err
}

func (cmd *LockPartitions) code(c *wire.Coder) {
	wire.String(c, &cmd.Group)
	wire.String(c, &cmd.Client)
	wire.List(c, &cmd.Partitions, func(c *wire.Coder, p *StreamPartition) {
		wire.String(c, &p.Stream)
		wire.Uint(c, &p.Partition)
	})
	wire.Bool(c, &cmd.Release)
}

func (cmd *LockPartitions) apply(c *call) error {
	for i, p := range cmd.Partitions {
		if err := cmd.applyTo(c, p); err != nil {
			c.Refusals = append(c.Refusals, Refusal{i, err})
		}
	}
	return nil
}

func (cmd *LockPartitions) applyTo(c *call, p StreamPartition) error {
	g, err := c.openGroup(GroupName{p.Stream, cmd.Group}, Position{Partition: p.Partition})
	if err != nil {
		return err
	}
	switch held, isHeld := g.locks[p.Partition]; {
	case held.client != cmd.Client && held.until > c.now:
		return Refuse(Locked, "client %q has the lock on partition %d of %q; wait until it lets go", held.client, p.Partition, p.Stream)
	case !cmd.Release:
		put(&g.locks, p.Partition, lock{cmd.Client, c.latest.add(lockLife)})
	case isHeld:
		delete(g.locks, p.Partition)
		c.stir(c.vhost, cmd.Group) // Its next owner has probably asked, and been refused.
	}
	return nil
}

func (a *archive) locks(g *group) {
	codeMap(a, &g.locks, wire.Uint, func(c *wire.Coder, held *lock) {
		wire.String(c, &held.client)
		wire.Int(c, &held.until)
	})
}
