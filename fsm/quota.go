package fsm

import (
	"cmp"

	"github.com/ferrymq/ferry/message"
	"github.com/ferrymq/ferry/wire"
)

// This file counts what virtual hosts store: each message with its properties, once for each place that has it.
// A quota refuses nothing here. Nodes hold publishers before the log.

// Usage is a virtual host's bytes.
type Usage struct {
	VHost  string
	Stored int64
	Quota  int64 // Zero for none.
}

func (v *vhost) usage() Usage { return Usage{v.name, v.stored, v.quota} }

func sizeOf(ref message.Ref) int64 { return int64(ref.Size) }

// store counts bytes that a virtual host has gained or, if negative, lost.
func (s *State) store(v *vhost, bytes int64) {
	if v.stored += bytes; v.quota != 0 {
		s.reportUsage(v)
	}
}

// Stored returns the bytes of all messages, counting each once for each place that holds it.
func (s *State) Stored() (bytes int64) {
	for _, v := range s.vhosts {
		bytes += v.stored
	}
	return bytes
}

// storeIn is store for what a queue or a stream has, its consumers' deliveries included.
func (s *State) storeIn(q *queue, bytes int64) {
	q.stored += bytes
	s.store(q.vhost, bytes)
}

func (s *State) reportUsage(v *vhost) {
	all := &s.effects.Usage
	if v.reported >= len(*all) || (*all)[v.reported].VHost != v.name {
		v.reported, *all = len(*all), append(*all, Usage{})
	}
	(*all)[v.reported] = v.usage()
}

// forgetWaiting uncounts all of a queue but what its consumers hold.
func (s *State) forgetWaiting(q *queue) {
	var held int64
	for _, holder := range q.holders {
		for _, it := range holder.held.sweep() {
			held += sizeOf(it.ref)
		}
	}
	s.storeIn(q, held-q.stored)
}

// SetQuota has a virtual host's publishers held while it stores this many bytes. Zero lifts the quota.
type SetQuota struct {
	VHost string
	Bytes int64
}

// Validate implements Command.
func (cmd *SetQuota) Validate() error {
	if cmd.Bytes < 0 {
		return Refuse(Invalid, "the quota is negative (%d); give a number of bytes, or 0 for none", cmd.Bytes)
	}
	return checkName("virtual host name", cmd.VHost)
}

func (cmd *SetQuota) code(c *wire.Coder) {
	wire.String(c, &cmd.VHost)
	wire.Int(c, &cmd.Bytes)
}

func (cmd *SetQuota) apply(c *call) error {
	v, err := c.findVHost(cmd.VHost)
	if err == nil {
		c.setQuota(v, cmd.Bytes)
	}
	return err
}

func (s *State) setQuota(v *vhost, bytes int64) {
	v.quota = bytes
	s.reportUsage(v)
}

// Quotas returns the usage of the virtual hosts that have one.
func (s *State) Quotas() (all []Usage) {
	for _, v := range s.vhosts {
		if v.quota != 0 {
			all = append(all, v.usage())
		}
	}
	return all
}

// A QueueSize is what one queue or stream stores.
type QueueSize struct {
	VHost, Name string
	Stored      int64
}

// Largest has the queues and streams that store most, largest first.
type Largest struct {
	Overall []QueueSize
	ByVHost map[string][]QueueSize
}

const largestNamed = 3

func largestFirst() shortlist[QueueSize] {
	return shortlist[QueueSize]{size: largestNamed, compare: func(a, b QueueSize) int {
		return cmp.Or(cmp.Compare(b.Stored, a.Stored), cmp.Compare(a.VHost, b.VHost), cmp.Compare(a.Name, b.Name))
	}}
}

// Largest looks at every queue, so keep the result for a while.
func (s *State) Largest() Largest {
	overall, byVHost := largestFirst(), map[string][]QueueSize{}
	for _, v := range s.vhosts {
		own := largestFirst()
		for _, q := range v.queues {
			if q.stored > 0 && !isInbox(q.name) {
				own.offer(QueueSize{v.name, q.name, q.stored})
			}
		}
		for _, size := range own.inOrder() {
			overall.offer(size)
			byVHost[v.name] = append(byVHost[v.name], size)
		}
	}
	return Largest{overall.inOrder(), byVHost}
}
