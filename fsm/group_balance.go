package fsm

import (
	"cmp"
	"slices"

	"github.com/ferrymq/ferry/wire"
)

// A claim is a group's offset in one partition, and who may move it.
type claim struct {
	offset   uint64
	owner    MemberID // Or zero.
	epoch    uint64   // New with each owner and each rewind, which fences off the commits from before.
	deadline Time     // Set once the owner has been asked to let go, which is never taken back.
}

func (cl *claim) code(c *wire.Coder) {
	record := c.Begin()
	wire.Uint(c, &cl.offset)
	wire.Uint(c, &cl.owner)
	wire.Uint(c, &cl.epoch)
	wire.Int(c, &cl.deadline)
	c.End(record)
}

// unbalance has a group balanced once the command is done, so that members which end together pass nothing to each other.
func (s *State) unbalance(g *group) {
	if st := g.queue.stream; !g.unbalanced {
		g.unbalanced, st.unbalanced = true, append(st.unbalanced, g)
	}
	s.touch(g.queue)
}

// balance moves as few partitions as will leave the members' shares within one of each other.
// A partition that has an owner is only asked for. It is given away by a later call, once it is free.
func (s *State) balance(g *group) {
	g.unbalanced = false
	g.version++
	keeps := make(map[MemberID]int, len(g.members))
	for i := range g.claims {
		switch cl := &g.claims[i]; {
		case s.members[cl.owner] == nil || cl.deadline != 0 && cl.deadline <= s.now:
			cl.owner, cl.deadline = 0, 0
		case cl.deadline == 0:
			keeps[cl.owner]++
		}
	}
	lacks := g.shortfalls(keeps)
	var earliest Time
	needy := g.members
	for i := range g.claims {
		cl := &g.claims[i]
		for len(needy) > 0 && lacks[needy[0].id] <= 0 {
			needy = needy[1:]
		}
		switch {
		case cl.owner == 0 && len(needy) > 0:
			cl.owner, cl.epoch = needy[0].id, g.version
			lacks[cl.owner]--
		case cl.deadline == 0 && lacks[cl.owner] < 0:
			cl.deadline = s.latest.add(s.members[cl.owner].handover)
			lacks[cl.owner]++
		}
		earliest = sooner(earliest, cl.deadline)
	}
	s.setTimer(&g.deadline, earliest, g.id, g)
}

// shortfalls returns how many partitions each member should gain, or if negative, lose.
// Those that keep the most get the larger shares.
func (g *group) shortfalls(keeps map[MemberID]int) map[MemberID]int {
	ranked := slices.Clone(g.members)
	slices.SortStableFunc(ranked, func(a, b *member) int { return cmp.Compare(keeps[b.id], keeps[a.id]) })
	lacks := make(map[MemberID]int, len(ranked))
	for rank, m := range ranked {
		share := (len(g.claims) + len(ranked) - 1 - rank) / len(ranked)
		lacks[m.id] = share - keeps[m.id]
	}
	return lacks
}

func (g *group) fire(s *State) { s.unbalance(g) }

// An Assignment is all that a member owns.
type Assignment struct {
	Version uint64
	Claims  []Claim
}

// A Claim is a member's hold on a partition, at the group's offset.
type Claim struct {
	Position
	Epoch   uint64
	Leaving bool // The member is asked to commit and let go.
}

// Assignment returns what a member owns, or nil if that is still the version known.
func (s *State) Assignment(id MemberID, known uint64) (*Assignment, error) {
	m := s.members[id]
	if m == nil {
		return nil, errMemberEnded(id)
	}
	if m.group.version == known {
		return nil, nil
	}
	assignment := &Assignment{Version: m.group.version}
	for i, cl := range m.group.claims {
		if cl.owner == id {
			assignment.Claims = append(assignment.Claims, Claim{Position{uint32(i), cl.offset}, cl.epoch, cl.deadline != 0})
		}
	}
	return assignment, nil
}
