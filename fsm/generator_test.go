package fsm

import (
	"math"
	"math/rand/v2"
	"reflect"
	"time"
)

// A generator makes random commands. It draws on few names, and on the ids in the state, so that they collide.
// It does not validate them, since no command may break the state.
type generator struct {
	*cluster
	*rand.Rand
	*temper
	inPlay []Setting                // Each log leaves some out, since one feature can keep another from acting.
	late   map[reflect.Type]Command // Commands that were made from an earlier state.
}

// A temper says which commands a generator makes, and how often things go wrong.
type temper struct {
	weights              map[reflect.Type]int // Out of 60.
	otherWeight          int
	oddness              int // One value in so many is odd.
	oneDelayedIn         int
	oneRestartIn         int
	oneShortLivedQueueIn int
}

// hostile makes every command. Of those that carry messages it makes more, and of those that destroy much, fewer.
var hostile = &temper{
	otherWeight: 8, oddness: 12, oneDelayedIn: 2, oneRestartIn: 15, oneShortLivedQueueIn: 3,
	weights: map[reflect.Type]int{
		reflect.TypeFor[*Publish](): 60, reflect.TypeFor[*Settle](): 40, reflect.TypeFor[*Release](): 20,
		reflect.TypeFor[*DeclareQueue](): 25, reflect.TypeFor[*Bind](): 25, reflect.TypeFor[*Subscribe](): 20,
		reflect.TypeFor[*DeleteQueue](): 12, reflect.TypeFor[*Prepare](): 20, reflect.TypeFor[*Decide](): 12,
		reflect.TypeFor[*ForwardDeadLetters](): 15, reflect.TypeFor[*DeleteVHost](): 1, reflect.TypeFor[*DeleteUser](): 1,
		reflect.TypeFor[*Revoke](): 1, reflect.TypeFor[*EndSession](): 2, reflect.TypeFor[*Initialize](): 2,
		reflect.TypeFor[*CloseConnections](): 2, reflect.TypeFor[*SendAway](): 1,
	},
}

// focused keeps a few queues and consumers busy for long enough that their features meet.
var focused = &temper{
	oddness: 200, oneDelayedIn: 10, oneRestartIn: 25, oneShortLivedQueueIn: 20,
	weights: map[reflect.Type]int{
		reflect.TypeFor[*Publish](): 45, reflect.TypeFor[*Settle](): 60, reflect.TypeFor[*ForwardDeadLetters](): 25,
		reflect.TypeFor[*Subscribe](): 25, reflect.TypeFor[*Unsubscribe](): 10, reflect.TypeFor[*StopConsumer](): 3,
		reflect.TypeFor[*Connect](): 5, reflect.TypeFor[*Disconnect](): 1, reflect.TypeFor[*EndSession](): 1,
		reflect.TypeFor[*Get](): 8, reflect.TypeFor[*Extend](): 4, reflect.TypeFor[*Release](): 8,
		reflect.TypeFor[*DeclareQueue](): 8, reflect.TypeFor[*UpdateQueue](): 6, reflect.TypeFor[*PauseQueue](): 3,
		reflect.TypeFor[*PurgeQueue](): 1, reflect.TypeFor[*DeleteQueue](): 2, reflect.TypeFor[*DeclareExchange](): 3,
		reflect.TypeFor[*Bind](): 6, reflect.TypeFor[*Unbind](): 3, reflect.TypeFor[*SetPolicy](): 2,
		reflect.TypeFor[*DeletePolicy](): 2, reflect.TypeFor[*Prepare](): 4, reflect.TypeFor[*Decide](): 6,
		reflect.TypeFor[*Redrive](): 12, reflect.TypeFor[*Reschedule](): 3, reflect.TypeFor[*RetryParked](): 4,
		reflect.TypeFor[*DiscardParked](): 1, reflect.TypeFor[*Reminded](): 20,
		reflect.TypeFor[*LimitShare](): 10, reflect.TypeFor[*CheckQueue](): 2,
	},
}

// newGenerator is hostile for an even seed, and focused for an odd one.
func newGenerator(c *cluster, seed uint64) generator {
	g := generator{cluster: c, Rand: rand.New(rand.NewPCG(seed, 0)), temper: hostile, late: map[reflect.Type]Command{}}
	if seed%2 == 1 {
		g.temper = focused
	}
	for setting := range settingCount {
		if !g.oneIn(4) {
			g.inPlay = append(g.inPlay, setting)
		}
	}
	return g
}

// request returns a command, and the node that would most likely send it.
func (g generator) request() (request, NodeID) {
	var info kindInfo
	for chosen := false; !chosen; {
		info = pick(g, kinds...)
		weight, listed := g.weights[reflect.TypeOf(info.make())]
		chosen = g.IntN(60) < weight || !listed && g.IntN(60) < g.otherWeight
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
	return request{from.Caller, g.perhapsLate(cmd)}, from.node
}

// perhapsLate now and then swaps a command that a node makes from what it has read for the one before,
// which may or may not have been sent.
func (g generator) perhapsLate(cmd Command) Command {
	switch cmd.(type) {
	case *ForwardDeadLetters, *Redrive, *Reschedule, *Release:
		earlier := g.late[reflect.TypeOf(cmd)]
		if g.late[reflect.TypeOf(cmd)] = cmd; earlier != nil && g.oneIn(3) {
			return earlier
		}
	}
	return cmd
}

func (g generator) fill(cmd Command) {
	switch cmd := cmd.(type) {
	case *Barrier, *SendAway, *AskDigests, *TellDigest:
	case *Announce:
		cmd.ClientAddress = g.key()
	case *Initialize:
		*cmd = Initialize{guest.User, "hash", g.oneIn(2)}
	case *EndSession:
		cmd.Session, cmd.Term = g.sender(g.node()).id, mostly(g, g.term, g.term-1)
	case *Release:
		*cmd = *g.release(g.state.DueBy(mostly(g, g.state.now, math.MaxInt64), 1+g.IntN(8)))
		cmd.Messages = disordered(g, cmd.Messages)
	case *Disconnect:
		if conn := mostly(g, pick(g, inOrder(g.state.connections)...), nil); conn != nil {
			cmd.Connection = conn.id
		}
	case *Unsubscribe:
		*cmd = Unsubscribe{Consumer: g.holder().id, Orderly: g.oneIn(4)}
	case *Unwatch:
		if w := pick(g, inOrder(g.state.watchers)...); w != nil {
			cmd.Watcher = w.id
		}
	case *Connect:
		*cmd = Connect{pick(g, "", "k", "l"), pick(g, "", DefaultVHost), pick(g, "", "a", "b")}
	case *CloseConnections:
		*cmd = CloseConnections{Name: pick(g, "", "a", "b"), User: g.user()}
	case *UpdateUser:
		*cmd = UpdateUser{g.user(), PasswordHash(g.key()), g.oneIn(2), g.userTags()}
	case *CreateVHost:
		cmd.Name = pick(g, DefaultVHost, "other")
	case *DeleteVHost:
		cmd.Name = mostly(g, "other", DefaultVHost)
	case *CreateUser:
		*cmd = CreateUser{g.user(), "hash", g.userTags()}
	case *PutUser:
		*cmd = PutUser{g.user(), PasswordHash(g.key()), g.userTags()}
	case *PutVHost:
		*cmd = PutVHost{g.vhost(), VHostMetadata{g.key(), some(g, 2, g.key), pick(g, "", "quorum")}}
	case *GrantTopic:
		*cmd = GrantTopic{g.user(), TopicPermissions{g.vhost(), g.exchange(), pick(g, ".*", "^a", "{username}", "("), pick(g, ".*", "")}}
	case *ClearTopic:
		*cmd = ClearTopic{g.user(), g.vhost(), pick(g, "", g.exchange())}
	case *SetClusterName:
		cmd.Name = g.group()
	case *SetLimit:
		*cmd = SetLimit{pick(g, "", g.user()), g.vhost(), pick(g, MaxConnections, MaxQueues, MaxChannels), pick[int64](g, -1, -1, 3, 10)}
	case *CountChannels:
		*cmd = CountChannels{Count: uint16(g.IntN(4)), Opening: g.oneIn(2)}
	case *DeleteUser:
		cmd.Name = g.user()
	case *CreateAccessKey:
		cmd.AccessKey = AccessKey{g.id(), g.user(), g.key()}
	case *DeleteAccessKey:
		cmd.ID = g.id()
	case *SetQuota:
		*cmd = SetQuota{g.vhost(), pick[int64](g, 0, 100, 1000)}
	case *LimitUnacked:
		cmd.Count = g.Uint64N(4)
	case *Grant:
		pattern := func() string { return mostly(g, ".*", "", "^a", "(") }
		*cmd = Grant{g.user(), Permissions{g.vhost(), pattern(), pattern(), pattern()}}
	case *Revoke:
		*cmd = Revoke{g.user(), g.vhost()}
	case *CheckQueue:
		cmd.Name = g.queue()
	case *LimitShare:
		*cmd = LimitShare{g.share(), mostly(g, pick[uint32](g, 0, 1, 1, 1, 2, 3), math.MaxUint32)}
	case *SetStanding:
		*cmd = SetStanding{Node: g.node(), Standing: Standing(g.IntN(4)), Live: some(g, 3, g.node), Down: some(g, 1, g.node)}
	case *ForgetNode:
		*cmd = ForgetNode{Node: "gone", Term: g.term}
	case *Finalize:
		cmd.Version = NewestVersion
	case *ParkLost:
		for _, ticket := range g.state.DueBy(math.MaxInt64, 2) {
			cmd.Refs = append(cmd.Refs, ticket.Ref)
		}
		for _, d := range inOrder(g.state.deadLetters) {
			cmd.Refs = append(cmd.Refs, d.backlog.head.ref)
		}
		cmd.Refs = disordered(g, cmd.Refs)
	case *SetAlarm:
		cmd.Low = Resource(g.key())
	case *Reminded:
		for _, c := range inOrder(g.state.consumers) {
			if c.reminded != 0 && c.heard == 0 {
				cmd.Consumer = c.id
			}
		}
	case *RetryParked:
		cmd.ParkedIDs = g.parkedIDs()
	case *DiscardParked:
		cmd.ParkedIDs = g.parkedIDs()
	case *DeclareExchange:
		*cmd = DeclareExchange{g.exchange(), g.exchangeKind(), g.settings(Exchanges, 2), g.wording()}
	case *DeleteExchange:
		*cmd = DeleteExchange{g.exchange(), g.oneIn(2)}
	case *DeclareQueue:
		*cmd = DeclareQueue{g.queue(), Lifetime{g.oneIn(2 * g.oneShortLivedQueueIn), g.oneIn(g.oneShortLivedQueueIn)}, g.declared(), g.dialect(), g.wording()}
	case *PurgeQueue:
		cmd.Name = g.queue()
	case *DeleteQueue:
		*cmd = DeleteQueue{g.queue(), g.oneIn(3), g.oneIn(3), 0}
		if d := pick(g, inOrder(g.state.deadLetters)...); d != nil {
			cmd.Name = d.queueName
		}
	case *Bind:
		cmd.Binding = g.binding()
	case *Unbind:
		cmd.Binding = g.binding()
	case *Publish:
		*cmd = Publish{g.sequence(), some(g, 4, g.publishingOrAtomic), nil}
		if len(cmd.Publishings) == 1 && g.oneIn(2) { // The ledger cannot route to a queue that the same command deletes.
			cmd.Stakes = []ShareID{g.share()}
		}
	case *Subscribe:
		*cmd = Subscribe{Queue: g.queue(), Prefetch: mostly(g, 1+g.Uint32N(3), 0, math.MaxUint32), Priority: g.IntN(3) - 1, Exclusive: g.oneIn(10)}
		if cmd.Share = g.share(); g.oneIn(5) {
			cmd.Credit = Tag(1 + g.IntN(4))
		}
		if g.oneIn(10) {
			cmd.Queue, cmd.Inbox = "", g.inbox()
		}
	case *StopConsumer:
		*cmd = StopConsumer{Consumer: g.holder().id, Leave: g.oneIn(2)}
	case *Get:
		*cmd = Get{g.queue(), g.Uint32N(4), g.duration(), g.oneIn(3), g.share()}
	case *Settle:
		*cmd = g.settle(Tag(g.IntN(9)))
	case *Prepare:
		*cmd = Prepare{g.id(), g.group(), g.duration(), append(some(g, 2, g.publishing), mostly(g, []Publishing{g.publishing()}, nil)...)}
	case *Decide:
		*cmd = Decide{g.id(), !g.oneIn(4)}
	case *Postpone:
		cmd.ID = g.id()
	case *Watch:
		cmd.Group = g.group()
	case *ForwardDeadLetters:
		cmd.Letters = disordered(g, g.forward().Letters)
	case *SetPolicy:
		cmd.Policy = Policy{g.group(), mostly(g, pick(g, ".", "^a", "b|c", "x|fanout"), "("), pick(g, Everything, Queues, Exchanges), g.IntN(2), g.settings(Everything, 4),
			g.oneIn(3), pick(g, Native, Native, Classic, Quorum), false, g.wording()}
	case *DeletePolicy:
		*cmd = DeletePolicy{g.group(), g.oneIn(3)}
	case *UpdateQueue:
		*cmd = UpdateQueue{g.queue(), g.settings(Queues, 6), some(g, 3, func() Setting { return pick(g, g.inPlay...) }), Queues}
		if g.oneIn(2) {
			cmd.Set[mostly(g, pick(g, g.inPlay...), MaxAge)] = Value{Off: true}
		}
	case *PauseQueue:
		*cmd = PauseQueue{g.queue(), g.oneIn(4)}
	case *Extend:
		*cmd = Extend{g.holder().id, g.duration()}
	case *Redrive:
		*cmd = g.redrive()
	case *Import:
		*cmd = Import{some(g, 5, g.definition), g.oneIn(5)}
	case *Preload:
		*cmd = Preload{g.key(), FileDigest(g.key()), Import{Steps: some(g, 3, g.definition)}}
	case *MoveIn:
		*cmd = MoveIn{g.queue(), some(g, 3, func() Carried { return g.publishing().Carried })}
	case *Reschedule:
		tickets := g.state.DueBy(math.MaxInt64, 20)
		*cmd = Reschedule{Cancel: g.oneIn(3), To: g.schedule()}
		if len(tickets) > 0 {
			cmd.Messages = g.release(some(g, 3, func() Ticket { return pick(g, tickets...) })).Messages
		}
	default:
		g.fillStream(cmd)
	}
}

func (g generator) definition() Definition {
	cmd := pick[Definable](g, &CreateVHost{}, &PutVHost{}, &PutUser{}, &Grant{}, &GrantTopic{}, &SetLimit{}, &SetPolicy{},
		&DeclareExchange{}, &DeclareQueue{}, &DeclareStream{}, &Bind{}, &Bind{}, &Bind{})
	g.fill(cmd)
	return Definition{g.vhost(), cmd}
}

func (g generator) userTags() UserTags {
	return some(g, 2, func() UserTag { return pick(g, Administrator, Monitoring, Policymaker, "other") })
}

// disturb lets time pass, or stamps it wrongly, and now and then changes the leader or restarts a node.
func (g generator) disturb() {
	reached := g.state.now.add(mostly(g, time.Duration(g.IntN(1500))*time.Millisecond, -time.Minute, 20*time.Minute))
	g.stamp = Stamp{mostly(g, reached, 0), reached + mostly(g, Time(g.IntN(5)), 100_000)}
	if g.oneIn(g.oneRestartIn) {
		g.term++
	}
	if node := g.node(); g.oneIn(g.oneRestartIn) || !g.state.Session(node).Open {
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
