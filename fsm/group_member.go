package fsm

import (
	"cmp"
	"slices"
	"time"

	"github.com/ferrymq/ferry/routing"
	"github.com/ferrymq/ferry/wire"
)

// MemberID names a member of a group in the whole cluster.
type MemberID uint64

// A member reads the partitions that its group gives it. It ends with its connection at the latest.
type member struct {
	id         MemberID
	group      *group
	connection *connection
	handover   time.Duration
}

// JoinGroup starts a member on the caller's connection, and creates its group if need be. It answers with Member and Stream.
type JoinGroup struct {
	GroupName
	Start    Start // Counts only if the group is new.
	Selector routing.Selector
	Handover time.Duration // How long it may keep a partition that it is asked to let go. Zero for DefaultHandover.
}

// Validate implements Command.
func (cmd *JoinGroup) Validate() error {
	_, err := CompileSelector(cmd.Selector)
	return cmp.Or(cmd.GroupName.Validate(), cmd.Start.validate(nil), err,
		checkDuration("handover timeout", cmd.Handover, maxHandover))
}

func (cmd *JoinGroup) code(c *wire.Coder) {
	cmd.GroupName.code(c)
	cmd.Start.code(c)
	codeSelector(c, &cmd.Selector)
	wire.Int(c, &cmd.Handover)
}

func (cmd *JoinGroup) apply(c *call) error {
	q, err := c.readStream(cmd.Stream)
	if err = cmp.Or(err, c.needLocalConnection()); err != nil {
		return err
	}
	if err := q.checkNoClients(cmd.Group); err != nil {
		return err
	}
	g := q.stream.groups[cmd.Group]
	switch {
	case g == nil:
		if g, err = c.createGroup(q, cmd.Group, cmd.Start); err != nil {
			return err
		}
	case len(g.members) >= maxMembers:
		return Refuse(TooLarge, "group %q has %d members, which is the limit; stop those that have no partition", g.name, maxMembers)
	case len(g.members) > 0 && g.selector != cmd.Selector:
		return Refuse(Conflict, "the members of group %q have another selector (tags %q, SQL %q); use theirs, or stop them all first",
			g.name, g.selector.Tags, g.selector.SQL)
	}
	g.selector = cmd.Selector
	c.Member, c.Stream = MemberID(c.newID()), StreamID(q.id)
	c.addMember(g, &member{id: c.Member, connection: c.connection, handover: cmp.Or(cmd.Handover, DefaultHandover)})
	c.unbalance(g)
	return nil
}

func (s *State) addMember(g *group, m *member) {
	m.group, g.members = g, append(g.members, m)
	put(&s.members, m.id, m)
	put(&m.connection.members, m.id, m)
}

// LeaveGroup ends a member.
type LeaveGroup struct {
	alwaysValid
	Member MemberID
}

func (cmd *LeaveGroup) code(c *wire.Coder) { wire.Uint(c, &cmd.Member) }

func (cmd *LeaveGroup) apply(c *call) error {
	if m := c.members[cmd.Member]; m != nil {
		c.endMember(m)
	}
	return nil
}

func (s *State) endMember(m *member) {
	s.forgetMember(m)
	m.group.members = slices.DeleteFunc(m.group.members, func(other *member) bool { return other == m })
	s.unbalance(m.group)
}

func (s *State) forgetMember(m *member) {
	delete(s.members, m.id)
	delete(m.connection.members, m.id)
}

// CommitOffsets stores a member's progress. It answers with the Count of commits that it ignored, as their claims had ended.
type CommitOffsets struct {
	Member  MemberID
	Commits []OffsetCommit
}

// An OffsetCommit says that all before a position is handled. It never moves an offset back.
type OffsetCommit struct {
	Position
	Epoch   uint64 // The claim's.
	Release bool   // Ends the claim.
}

// Validate implements Command.
func (cmd *CommitOffsets) Validate() error {
	return checkCount("number of commits", len(cmd.Commits), MaxPartitions)
}

func (cmd *CommitOffsets) code(c *wire.Coder) {
	wire.Uint(c, &cmd.Member)
	wire.List(c, &cmd.Commits, func(c *wire.Coder, commit *OffsetCommit) {
		wire.Uint(c, &commit.Partition)
		wire.Uint(c, &commit.Offset)
		wire.Uint(c, &commit.Epoch)
		wire.Bool(c, &commit.Release)
	})
}

func (cmd *CommitOffsets) apply(c *call) error {
	m := c.members[cmd.Member]
	if m == nil || m.connection != c.connection {
		return errMemberEnded(cmd.Member)
	}
	g := m.group
	for _, commit := range cmd.Commits {
		if err := g.queue.checkPosition(commit.Position); err != nil {
			return err
		}
	}
	for _, commit := range cmd.Commits {
		held := &g.claims[commit.Partition]
		if held.owner != m.id || held.epoch != commit.Epoch {
			c.Count++
			continue
		}
		c.countCommitted(g, commit.Position)
		if held.offset = max(held.offset, commit.Offset); commit.Release {
			held.owner = 0
			c.unbalance(g)
		}
	}
	return nil
}

func errMemberEnded(id MemberID) error {
	return Refuse(NotFound, "member %d has ended, and its partitions have gone to others; join the group again", id)
}

func (a *archive) members(g *group) {
	codeAll(a, g.members, func(m *member) {
		wire.Uint(a.Coder, &m.id)
		a.linkConnection(&m.connection)
		wire.Int(a.Coder, &m.handover)
	}, func(m *member) { a.state.addMember(g, m) })
}
