package fsm

import (
	"cmp"
	"container/list"
	"maps"
	"slices"

	"github.com/ferrymq/ferry/wire"
)

// DefaultVHost is the virtual host that a new cluster has.
const DefaultVHost = "/"

// A vhostID is never reused.
type vhostID uint32

// A vhost is a namespace of exchanges, queues and transactions.
type vhost struct {
	id           vhostID
	name         string
	exchanges    map[string]*exchange
	queues       map[string]*queue
	transactions map[string]*transaction
	watchers     map[string]*list.List                 // By group, next to be asked first. None is empty.
	policies     []*policy                             // The one that wins first.
	lots         map[uint64]*lot                       // By their queue's id.
	blocked      map[uint64]*deadLetters               // Those that wait for a full queue.
	attendees    map[string]map[ConnectionID]*attendee // By client.
	rosters      map[string]*roster

	listed, streams tree[*queue] // By name: queues and streams but for inboxes, and streams alone.
	listedExchanges tree[*exchange]
	tally           tally

	VHostMetadata
	limits Limits

	stored, quota int64
	reported      int // Where Effects.Usage has it, if that has it.

	undecided load
	delayed   delayedMessages
	discarded [discardReasons]uint64
}

func errNoVHost(name string) error {
	return Refuse(NotFound, "virtual host %q does not exist; create it with `ferry vhost add`", name)
}

func (s *State) findVHost(name string) (*vhost, error) {
	v := s.vhosts[name]
	if v == nil {
		return nil, errNoVHost(name)
	}
	return v, nil
}

// CreateVHost adds a virtual host, and gives the caller every permission on it.
type CreateVHost struct{ Name string }

// Validate implements Command.
func (cmd *CreateVHost) Validate() error { return checkName("virtual host name", cmd.Name) }

func (cmd *CreateVHost) code(c *wire.Coder) { wire.String(c, &cmd.Name) }

func (cmd *CreateVHost) apply(c *call) error {
	c.ensureVHost(cmd.Name)
	c.Routine = !c.Created
	return nil
}

func (c *call) ensureVHost(name string) {
	if c.Created = c.vhosts[name] == nil; c.Created {
		c.createVHost(newVHost(name))
	}
}

// createVHost gives the caller, unless that is a node, every permission on it.
func (c *call) createVHost(v *vhost) {
	c.lastVHost++
	v.id = c.lastVHost
	if c.addVHost(v); c.user != nil {
		c.user.setGrant(everything(v.name))
	}
}

// VHostMetadata is what an administrator says of a virtual host.
type VHostMetadata struct {
	Description string
	Tags        []string
	// DefaultQueueType stands for x-queue-type where a RabbitMQ client gives none: "classic", "quorum", "stream" or empty.
	DefaultQueueType string
}

func (m *VHostMetadata) code(c *wire.Coder) {
	record := c.Begin()
	wire.String(c, &m.Description)
	wire.List(c, &m.Tags, wire.String)
	wire.String(c, &m.DefaultQueueType)
	c.End(record)
}

// PutVHost is CreateVHost, and also replaces the virtual host's metadata. It answers with Created.
type PutVHost struct {
	Name string
	VHostMetadata
}

// Validate implements Command.
func (cmd *PutVHost) Validate() error {
	if !slices.Contains([]string{"", "classic", "quorum", "stream"}, cmd.DefaultQueueType) {
		return Refuse(Invalid, "the default queue type %.64q is unknown; use classic, quorum or stream", cmd.DefaultQueueType)
	}
	return cmp.Or(checkName("virtual host name", cmd.Name), checkLength("description", cmd.Description, maxDescriptionBytes), checkTags(cmd.Tags))
}

func (cmd *PutVHost) code(c *wire.Coder) {
	wire.String(c, &cmd.Name)
	cmd.VHostMetadata.code(c)
}

func (cmd *PutVHost) apply(c *call) error {
	c.ensureVHost(cmd.Name)
	c.vhosts[cmd.Name].VHostMetadata = cmd.VHostMetadata
	return nil
}

// DefaultQueueType returns that of a virtual host, or "".
func (s *State) DefaultQueueType(vhost string) string {
	if v := s.vhosts[vhost]; v != nil {
		return v.DefaultQueueType
	}
	return ""
}

func newVHost(name string) *vhost {
	v := &vhost{name: name}
	for name, exchangeType := range builtInExchanges {
		v.addExchange(&exchange{name: name, ExchangeKind: ExchangeKind{Type: exchangeType}})
	}
	return v
}

func (s *State) addVHost(v *vhost) { s.vhosts[v.name], s.vhostsByID[v.id] = v, v }

// DeleteVHost removes a virtual host and all that is in it.
type DeleteVHost struct{ Name string }

// Validate implements Command.
func (cmd *DeleteVHost) Validate() error { return checkName("virtual host name", cmd.Name) }

func (cmd *DeleteVHost) code(c *wire.Coder) { wire.String(c, &cmd.Name) }

func (cmd *DeleteVHost) apply(c *call) error {
	v := c.vhosts[cmd.Name]
	if c.Routine = v == nil; c.Routine {
		return nil
	}
	c.endConnections(Refuse(Unavailable, "virtual host %q has been deleted; connect to another", v.name),
		func(conn *connection) bool { return conn.vhost == v.name && conn.user.grants[v.name] != nil })
	for _, q := range inOrder(v.queues) {
		c.deleteQueue(q)
	}
	for _, w := range inOrderIf(c.watchers, func(w *watcher) bool { return w.vhost == v }) {
		c.endWatcher(w, errNoVHost(v.name))
	}
	for _, t := range v.transactions {
		c.removeTransaction(t)
	}
	for _, d := range c.deadLetters {
		if d.vhost == v {
			c.removeDeadLetters(d)
		}
	}
	c.setFirstDelayed(v, delayed{})
	for _, u := range c.users {
		delete(u.grants, v.name)
		u.dropTopicGrants(v.name, "")
	}
	c.setQuota(v, 0)
	delete(c.vhosts, v.name)
	delete(c.vhostsByID, v.id)
	return nil
}

// VHostInfo describes a virtual host.
type VHostInfo struct {
	Name                                            string
	Queues, Delayed, Undecided, Parked, DeadLetters uint64
	Stored, Quota                                   int64
	Discarded                                       map[string]uint64 // By reason.
	VHostMetadata
	Limits Limits
}

// ListVHosts lists the virtual hosts that the caller sees, by name.
func (s *State) ListVHosts(caller Caller) (list []VHostInfo, err error) {
	visible, err := s.visibleVHosts(caller)
	slices.SortFunc(visible, (*vhost).compareNames)
	for _, v := range visible {
		list = append(list, s.vhostInfo(v))
	}
	return list, err
}

// DescribeVHost describes the caller's virtual host.
func (s *State) DescribeVHost(caller Caller) (VHostInfo, error) {
	id, err := s.identify(caller, vhostObservers)
	if err != nil {
		return VHostInfo{}, err
	}
	return s.vhostInfo(id.vhost), nil
}

func (s *State) vhostInfo(v *vhost) VHostInfo {
	return VHostInfo{
		Name: v.name, Queues: uint64(v.listed.len()), Delayed: v.delayed.len, Undecided: v.undecided.messages, Parked: v.parked(),
		DeadLetters: s.countDeadLetters(v), Stored: v.stored, Quota: v.quota, Discarded: v.discardedByName(),
		VHostMetadata: v.VHostMetadata, Limits: maps.Clone(v.limits),
	}
}

func (a *archive) vhosts() {
	codeAll(a, inOrder(a.state.vhosts), func(v *vhost) {
		wire.Uint(a.Coder, &v.id)
		wire.String(a.Coder, &v.name)
		a.delayed(v)
		counts := a.Begin()
		for reason := range v.discarded {
			wire.Uint(a.Coder, &v.discarded[reason])
		}
		a.End(counts)
		a.policies(v)
		a.exchanges(v)
		a.lots(v)
		a.transactions(v)
		a.watchers(v)
		wire.Int(a.Coder, &v.stored)
		wire.Int(a.Coder, &v.quota)
		a.attendees(v)
		v.tally.counts.code(a.Coder)
		v.code(a.Coder)
		codeMap(a, &v.limits, wire.String, wire.Int)
	}, a.state.addVHost)
}
