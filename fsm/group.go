package fsm

import (
	"cmp"

	"github.com/ferrymq/ferry/routing"
	"github.com/ferrymq/ferry/wire"
)

// A group shares a stream's partitions among its members, and remembers how far they have got.
type group struct {
	id       uint64
	name     string
	queue    *queue
	selector routing.Selector // Members that picked different messages would skip each other's.
	claims   []claim          // By partition.
	members  []*member        // Oldest first.
	version  uint64           // Rises with every change to a claim but its offset.
	locks    map[uint32]lock  // By partition.

	deadline   Time // The earliest of its claims'.
	unbalanced bool
}

func (q *queue) findGroup(name string) (*group, error) {
	g := q.stream.groups[name]
	if g == nil {
		return nil, Refuse(NotFound, "stream %q has no group %q; a group is created by its first member", q.name, name)
	}
	return g, nil
}

// A GroupName names a group. Each stream has groups of its own.
type GroupName struct{ Stream, Group string }

// Validate implements Command.
func (n *GroupName) Validate() error {
	return cmp.Or(checkName("stream name", n.Stream), checkName("group name", n.Group))
}

func (n *GroupName) code(c *wire.Coder) {
	wire.String(c, &n.Stream)
	wire.String(c, &n.Group)
}

func (c *call) useGroup(name GroupName) (*group, error) {
	q, err := c.readStream(name.Stream)
	if err != nil {
		return nil, err
	}
	return q.findGroup(name.Group)
}

func (s *State) createGroup(q *queue, name string, start Start) (*group, error) {
	if len(q.stream.groups) >= maxGroups {
		return nil, Refuse(TooLarge, "stream %q has %d groups, which is the limit; delete those that are not in use", q.name, maxGroups)
	}
	positions, err := StreamView{q}.Seek(start, nil)
	if err != nil {
		return nil, err
	}
	g := &group{id: s.newID(), name: name, queue: q, claims: make([]claim, len(positions))}
	for i, position := range positions {
		g.claims[i].offset = position.Offset
	}
	put(&q.stream.groups, name, g)
	return g, nil
}

// RewindGroup moves a group's offsets, back or forward. Owners keep their partitions, under new claims.
type RewindGroup struct {
	GroupName
	To         Start
	Partitions []uint32 // None for all.
}

// Validate implements Command.
func (cmd *RewindGroup) Validate() error {
	return cmp.Or(cmd.GroupName.Validate(), cmd.To.validate(cmd.Partitions))
}

func (cmd *RewindGroup) code(c *wire.Coder) {
	cmd.GroupName.code(c)
	cmd.To.code(c)
	wire.List(c, &cmd.Partitions, wire.Uint)
}

func (cmd *RewindGroup) apply(c *call) error {
	g, err := c.useGroup(cmd.GroupName)
	if err != nil {
		return err
	}
	positions, err := StreamView{g.queue}.Seek(cmd.To, cmd.Partitions)
	if err = cmp.Or(err, g.queue.checkNoClients(g.name)); err != nil { // They would store their own offsets again.
		return err
	}
	g.version++
	for _, position := range positions {
		moved := &g.claims[position.Partition]
		moved.offset, moved.epoch = position.Offset, g.version
	}
	c.touch(g.queue)
	return nil
}

// DeleteGroup forgets a group that has no members.
type DeleteGroup struct{ GroupName }

func (cmd *DeleteGroup) apply(c *call) error {
	g, err := c.useGroup(cmd.GroupName)
	if c.Routine = err != nil; err != nil {
		return unlessMissing(err)
	}
	if len(g.members) > 0 {
		return Refuse(Conflict, "group %q of stream %q has %d members; stop them first", g.name, g.queue.name, len(g.members))
	}
	if err := g.queue.checkNoClients(g.name); err != nil {
		return err
	}
	c.endGroup(g)
	return nil
}

func (s *State) endGroup(g *group) {
	for _, m := range g.members {
		s.forgetMember(m)
	}
	s.setTimer(&g.deadline, 0, g.id, g)
	delete(g.queue.stream.groups, g.name)
}

// GroupInfo describes a group.
type GroupInfo struct {
	VHost string
	GroupName
	Selector   routing.Selector
	Members    uint32
	Lag        uint64
	Partitions []GroupPartition
}

// GroupPartition describes a group's progress in one partition.
type GroupPartition struct {
	Offset uint64
	Lag    uint64   // The messages that are kept and not committed.
	Owner  MemberID // Or zero.
}

func (g *group) summary() GroupInfo {
	info := GroupInfo{
		VHost: g.queue.vhost.name, GroupName: GroupName{g.queue.name, g.name}, Selector: g.selector, Members: uint32(len(g.members)), Lag: g.totalLag(),
	}
	r := g.queue.vhost.rosters[g.name]
	if latest, found := r.latest(g.queue.name); found {
		info.Members, info.Selector = uint32(r.countReaders(g.queue.name)), latest.Selector
	}
	return info
}

func (g *group) totalLag() (lag uint64) {
	for i := range g.claims {
		lag += g.lag(i)
	}
	return lag
}

func (g *group) lag(partition int) uint64 {
	p := &g.queue.stream.partitions[partition]
	return p.next - max(g.claims[partition].offset, p.first())
}

// DescribeGroup describes one group.
func (s *State) DescribeGroup(caller Caller, name GroupName) (GroupInfo, error) {
	q, err := s.lookUpStream(caller, name.Stream)
	if err = cmp.Or(err, name.Validate()); err != nil {
		return GroupInfo{}, err
	}
	g, err := q.findGroup(name.Group)
	if err != nil {
		return GroupInfo{}, err
	}
	info := g.summary()
	for i, claim := range g.claims {
		info.Partitions = append(info.Partitions, GroupPartition{claim.offset, g.lag(i), claim.owner})
	}
	return info, nil
}

// ListGroups lists a stream's groups by name, without their partitions. With no name, it lists every stream's.
func (s *State) ListGroups(caller Caller, stream string) (list []GroupInfo, err error) {
	streams := make([]*queue, 1)
	if stream == "" {
		streams, err = s.allStreams(caller)
	} else {
		streams[0], err = s.lookUpStream(caller, stream)
	}
	if err != nil {
		return nil, err
	}
	for _, q := range streams {
		for _, g := range inOrder(q.stream.groups) {
			list = append(list, g.summary())
		}
	}
	return list, nil
}

func (a *archive) groups(q *queue) {
	codeAll(a, inOrder(q.stream.groups), func(g *group) {
		wire.Uint(a.Coder, &g.id)
		wire.String(a.Coder, &g.name)
		codeSelector(a.Coder, &g.selector)
		wire.Uint(a.Coder, &g.version)
		wire.Int(a.Coder, &g.deadline)
		wire.List(a.Coder, &g.claims, func(c *wire.Coder, claim *claim) { claim.code(c) })
		if len(g.claims) != len(q.stream.partitions) {
			a.Fail()
		}
		a.members(g)
		a.locks(g)
	}, func(g *group) {
		g.queue = q
		put(&q.stream.groups, g.name, g)
		a.state.setTimer(&g.deadline, g.deadline, g.id, g)
	})
}
