package rocketmq

import (
	"sync"
	"time"

	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/node"
)

// offsetPause is how long the offsets that pulls bring wait for newer ones, so that a busy consumer adds few commands to the log.
const offsetPause = 100 * time.Millisecond

// progress has the offsets that a connection's pulls have brought, and that have not been submitted.
type progress struct {
	mu      sync.Mutex // Also keeps submissions in order.
	offsets map[fsm.GroupName]map[uint32]uint64
}

func (c *connection) noteOffset(name fsm.GroupName, handled fsm.Position) {
	p := &c.progress
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.offsets == nil {
		p.offsets = map[fsm.GroupName]map[uint32]uint64{}
		time.AfterFunc(offsetPause, c.flushOffsets)
	}
	if p.offsets[name] == nil {
		p.offsets[name] = map[uint32]uint64{}
	}
	p.offsets[name][handled.Partition] = handled.Offset
}

// flushOffsets waits for no answer. An offset that is lost only has messages delivered again.
func (c *connection) flushOffsets() {
	p := &c.progress
	p.mu.Lock()
	defer p.mu.Unlock()
	for name, offsets := range p.offsets {
		cmd := &fsm.StoreOffsets{GroupName: name}
		for partition, offset := range offsets {
			cmd.Positions = append(cmd.Positions, fsm.Position{Partition: partition, Offset: offset})
		}
		_, _ = c.session.Submit(c.served, c.caller, cmd)
	}
	p.offsets = nil
}

func (c *connection) updateOffset(r *request) error {
	c.flushOffsets()
	handled := fsm.Position{Partition: r.queue(), Offset: r.natural("commitOffset", 64)}
	return c.submit(r, &fsm.StoreOffsets{GroupName: r.groupName(), Positions: []fsm.Position{handled}}, done)
}

func (c *connection) queryOffset(r *request) error {
	c.flushOffsets()
	name, queue := r.groupName(), r.queue()
	look := func(state *fsm.State) (response, error) {
		view, err := state.ViewPartition(c.caller, name.Stream, 0, queue)
		if err != nil {
			return offsetOfNothing(err)
		}
		if offset, found := view.Offset(name.Group, queue); found {
			return offsetResponse(offset), nil
		}
		return response{status: notFound, remark: "the group has no offset in this queue"}, nil
	}
	if r.peek("setZeroIfNotFound") == "false" {
		return c.later(r, func() (response, error) { return node.Query(c.served, c.session, look) })
	}
	return c.submit(r, &fsm.StartGroup{GroupName: name, Partition: queue}, func(result fsm.Result) (response, error) {
		if result.Err != nil {
			return offsetOfNothing(result.Err)
		}
		return node.Glance(c.session, look)
	})
}

func offsetResponse(offset uint64) response {
	return response{fields: []field{numberField("offset", offset)}}
}

// offsetOfNothing gives zero for a topic that does not exist, from where nothing of a future one is skipped.
func offsetOfNothing(err error) (response, error) {
	if fsm.CodeOf(err) == fsm.NotFound {
		return offsetResponse(0), nil
	}
	return response{}, err
}

// describeQueue answers the requests for a queue's first and last offsets, its offset at a time, and its first time.
func (c *connection) describeQueue(r *request) error {
	code, topic, queue := r.code, r.name("topic"), r.queue()
	at, wantsLast := fsm.Time(r.long("timestamp")), r.peek("boundaryType") == "UPPER"
	look := func(state *fsm.State) (response, error) {
		view, err := state.ViewPartition(c.caller, topic, 0, queue)
		if err != nil {
			return offsetOfNothing(err)
		}
		switch kept := view.Partition(queue); {
		case code == getMinOffset:
			return offsetResponse(kept.First), nil
		case code == getMaxOffset:
			return offsetResponse(kept.Next), nil
		case code == getEarliestTime:
			for first := range view.Records(fsm.Position{Partition: queue}) {
				return response{fields: []field{numberField("timestamp", first.Time)}}, nil
			}
			return response{fields: []field{{"timestamp", "-1"}}}, nil
		case wantsLast:
			return offsetResponse(max(view.After(queue, at), kept.First+1) - 1), nil
		}
		return offsetResponse(view.After(queue, max(at, 0)-1)), nil
	}
	return c.later(r, func() (response, error) { return node.Query(c.served, c.session, look) })
}
