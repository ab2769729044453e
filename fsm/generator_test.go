package fsm

import (
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"time"

	"github.com/ferrymq/ferry/message"
	"github.com/ferrymq/ferry/routing"
)

// A generator makes random commands. It draws on few names, and on the ids in the state, so that they collide.
// It does not validate them, since no command may break the state.
type generator struct {
	*cluster
	*rand.Rand
}

func newGenerator(c *cluster, seed uint64) generator {
	return generator{c, rand.New(rand.NewPCG(seed, 0))}
}

func pick[T any](g generator, choices ...T) (chosen T) {
	if len(choices) > 0 {
		chosen = choices[g.IntN(len(choices))]
	}
	return chosen
}

func (g generator) oneIn(n int) bool { return g.IntN(n) == 0 }

// mostly returns the usual value, or now and then an odd one.
func mostly[T any](g generator, usual T, odd ...T) T {
	if g.oneIn(12) {
		return pick(g, odd...)
	}
	return usual
}

func (g generator) node() NodeID  { return pick[NodeID](g, "n1", "n2", "n3") }
func (g generator) user() string  { return pick(g, "ann", "bob", "guest") }
func (g generator) vhost() string { return mostly(g, DefaultVHost, "other") }
func (g generator) queue() string { return mostly(g, pick(g, "a", "b", "c"), "", "amq.x", "amq.gen-1") }
func (g generator) key() string   { return pick(g, "a", "b", "a.b", "#", "*", "") }
func (g generator) id() string    { return string(rune('A' + g.IntN(12))) }
func (g generator) group() string { return pick(g, "g", "h") }

func (g generator) exchange() string {
	return mostly(g, pick(g, "x", "y", "amq.fanout", "amq.topic"), "", "amq.x", "amq.headers")
}

func (g generator) duration() time.Duration {
	return mostly(g, time.Duration(g.IntN(3000))*time.Millisecond, 0, 1, -time.Second, 2*MaxDelay)
}

func (g generator) headers() message.Table {
	return mostly(g, nil, message.Table{{Name: "h", Value: message.Text(g.key())}, {Name: "x-match", Value: message.Text(pick(g, "any", "all", "?"))}})
}

func (g generator) binding() Binding {
	if existing := g.state.vhosts[DefaultVHost]; existing != nil && g.oneIn(4) {
		return pick(g, existing.bindings()...)
	}
	b := Binding{Exchange: g.exchange(), Queue: g.queue(), Key: g.key(), Headers: g.headers()}
	if g.oneIn(3) {
		b.Queue, b.ToExchange = "", g.exchange()
	}
	return b
}

func (g generator) publishing() Publishing {
	m := message.Message{Exchange: pick(g, "", g.exchange()), Key: pick(g, g.queue(), g.key()), Headers: g.headers()}
	p := Publishing{Carried: Carried{Message: mostly(g, m.Append(nil), nil, []byte{0xff}, []byte("not a message"))}}
	p.DropIfUnroutable = g.oneIn(4)
	switch g.IntN(4) {
	case 0:
		p.Delay = g.duration()
	case 1:
		p.At = g.stamp.Reached.add(g.duration())
	}
	return p
}

func (g generator) sequence() Sequence {
	q := Sequence{Publisher: pick(g, "", "p", "q"), First: 1}
	if p := g.state.publishers.byName[ownedName{guest.User, q.Publisher}]; p != nil {
		q.First = max(p.next+1, 4) - g.Uint64N(4)
	}
	q.Answered = mostly(g, 0, q.First-1, q.First+1)
	return q
}

func some[T any](g generator, limit int, one func() T) (list []T) {
	for range g.IntN(limit + 1) {
		list = append(list, one())
	}
	return list
}

func items[T ordered[T]](t *tree[T]) []T { return slices.Collect(t.all()) }

func (g generator) parkedIDs() ParkedIDs {
	return ParkedIDs{some(g, 2, func() ParkedID { p := pick(g, items(&g.state.parked)...); return ParkedID{p.queue, p.place} })}
}

// Of the commands that carry messages, more are made; of those that destroy much, fewer.
var weights = map[reflect.Type]int{
	reflect.TypeFor[*Publish](): 60, reflect.TypeFor[*Settle](): 40, reflect.TypeFor[*Release](): 20,
	reflect.TypeFor[*DeclareQueue](): 25, reflect.TypeFor[*Bind](): 25, reflect.TypeFor[*Subscribe](): 20,
	reflect.TypeFor[*DeleteQueue](): 12, reflect.TypeFor[*Prepare](): 20, reflect.TypeFor[*Decide](): 12,
	reflect.TypeFor[*DeleteVHost](): 1, reflect.TypeFor[*DeleteUser](): 1, reflect.TypeFor[*Revoke](): 1,
	reflect.TypeFor[*EndSession](): 2, reflect.TypeFor[*Initialize](): 2,
}

// request returns a command, and the node that would most likely send it.
func (g generator) request() (request, NodeID) {
	var info kindInfo
	for chosen := false; !chosen; {
		info = pick(g, kinds...)
		weight, listed := weights[reflect.TypeOf(info.make())]
		chosen = g.IntN(60) < weight || !listed && g.oneIn(8)
	}
	from := client{Caller{User: mostly(g, guest.User, g.user(), "nobody"), VHost: g.vhost()}, g.node()}
	if conn := pick(g, inOrder(g.state.connections)...); conn != nil && !g.oneIn(4) {
		from.User, from.Connection, from.node = conn.user.name, mostly(g, conn.id, 1), mostly(g, conn.session.id.Node, g.node())
	}
	if info.audience == nodes {
		from.Caller = mostly(g, Caller{}, guest)
	}
	cmd := info.make()
	g.fill(cmd)
	return request{from.Caller, cmd}, from.node
}

func (g generator) fill(cmd Command) {
	holder := mostly(g, pick(g, inOrder(g.state.consumers)...), nil)
	if holder == nil {
		holder = &consumer{id: ConsumerID(g.IntN(20))}
	}
	switch cmd := cmd.(type) {
	case *Barrier:
	case *Announce:
		cmd.ClientAddress = g.key()
	case *Initialize:
		*cmd = Initialize{guest.User, "hash", g.oneIn(2)}
	case *EndSession:
		cmd.Session, cmd.Term = g.sender(g.node()).id, mostly(g, g.term, g.term-1)
	case *Release:
		*cmd = *g.release(g.state.DueBy(mostly(g, g.state.now, math.MaxInt64), 1+g.IntN(8)))
		if g.oneIn(6) {
			g.Shuffle(len(cmd.Messages), reflect.Swapper(cmd.Messages))
		}
	case *Disconnect:
		cmd.Connection = ConnectionID(g.Uint64N(g.state.lastID + 1))
	case *Unsubscribe:
		cmd.Consumer = holder.id
	case *Unwatch:
		if w := pick(g, inOrder(g.state.watchers)...); w != nil {
			cmd.Watcher = w.id
		}
	case *Connect:
		cmd.ResumeKey = pick(g, "", "k", "l")
	case *UpdateUser:
		*cmd = UpdateUser{g.user(), PasswordHash(g.key()), g.oneIn(2), g.oneIn(2)}
	case *CreateVHost:
		cmd.Name = pick(g, DefaultVHost, "other")
	case *DeleteVHost:
		cmd.Name = mostly(g, "other", DefaultVHost)
	case *CreateUser:
		*cmd = CreateUser{g.user(), "hash", g.oneIn(4)}
	case *DeleteUser:
		cmd.Name = g.user()
	case *Grant:
		pattern := func() string { return mostly(g, ".*", "", "^a", "(") }
		*cmd = Grant{g.user(), Permissions{g.vhost(), pattern(), pattern(), pattern()}}
	case *Revoke:
		*cmd = Revoke{g.user(), g.vhost()}
	case *RetryParked:
		cmd.ParkedIDs = g.parkedIDs()
	case *DiscardParked:
		cmd.ParkedIDs = g.parkedIDs()
	case *DeclareExchange:
		*cmd = DeclareExchange{g.exchange(), ExchangeKind{routing.Type(g.IntN(5)), g.oneIn(3), g.oneIn(6)}, nil}
	case *DeleteExchange:
		*cmd = DeleteExchange{g.exchange(), g.oneIn(2)}
	case *DeclareQueue:
		*cmd = DeclareQueue{g.queue(), Lifetime{g.oneIn(6), g.oneIn(3)}, nil}
	case *PurgeQueue:
		cmd.Name = g.queue()
	case *DeleteQueue:
		*cmd = DeleteQueue{g.queue(), g.oneIn(3), g.oneIn(3)}
	case *Bind:
		cmd.Binding = g.binding()
	case *Unbind:
		cmd.Binding = g.binding()
	case *Publish:
		*cmd = Publish{g.sequence(), some(g, 4, g.publishing)}
	case *Subscribe:
		*cmd = Subscribe{Queue: g.queue(), Prefetch: mostly(g, 1+g.Uint32N(3), 0, math.MaxUint32)}
	case *StopConsumer:
		cmd.Consumer = holder.id
	case *Get:
		*cmd = Get{g.queue(), g.Uint32N(4), g.duration()}
	case *Settle:
		cmd.Consumer = holder.id
		for _, tags := range cmd.lists() {
			*tags = some(g, 1, func() Tag { return mostly(g, pick(g, holder.held.items...).tag, Tag(g.IntN(9))) })
		}
	case *Prepare:
		*cmd = Prepare{g.id(), g.group(), g.duration(), []Publishing{g.publishing()}}
	case *Decide:
		*cmd = Decide{g.id(), !g.oneIn(4)}
	case *Postpone:
		cmd.ID = g.id()
	case *Watch:
		cmd.Group = g.group()
	case *ForwardDeadLetters:
		*cmd = *g.forward()
	case *SetPolicy:
		cmd.Policy = Policy{Name: g.id(), Pattern: g.key(), Scope: Everything}
	case *DeletePolicy:
		cmd.Name = g.id()
	case *UpdateQueue:
		cmd.Name = g.queue()
	case *PauseQueue:
		*cmd = PauseQueue{g.queue(), g.oneIn(4)}
	case *Extend:
		*cmd = Extend{holder.id, g.duration()}
	case *Redrive:
		cmd.Queue = g.queue()
	case *Reschedule:
	default:
		g.fillStream(cmd)
	}
}

// disturb lets time pass, or stamps it wrongly, and now and then changes the leader or restarts a node.
func (g generator) disturb() {
	reached := g.state.now.add(mostly(g, time.Duration(g.IntN(1500))*time.Millisecond, -time.Minute, 20*time.Minute))
	g.stamp = Stamp{mostly(g, reached, 0), reached + mostly(g, Time(g.IntN(5)), 100_000)}
	if g.oneIn(10) {
		g.term++
	}
	if node := g.node(); g.oneIn(15) || !g.state.Session(node).Open {
		g.restart(node)
	}
}

// crowd returns batches of several commands each, some of which are repeated.
func (g generator) crowd() (batches [][]byte) {
	for range 1 + g.IntN(3) {
		first, node := g.request()
		more := some(g, 3, func() request { r, _ := g.request(); return r })
		batches = append(batches, g.batch(node, append(more, first)...))
	}
	return append(batches, some(g, 1, func() []byte { return pick(g, batches...) })...)
}
