package rocketmq

import (
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/node"
)

// The bits of a pull's sysFlag.
const (
	commitsOffset   = 1
	mayWait         = 2
	hasSubscription = 4
)

const (
	maxPullCount = 1024
	maxPullBytes = 1 << 20
	// maxPullWait is well within the idle timeout.
	maxPullWait = time.Minute
	// A pull that waits counts as its size and pullWeight. Past maxPullingBytes of them, the client is told to try again.
	pullWeight      = 8 << 10
	maxPullingBytes = 64 << 20
)

type pull struct {
	asker
	node.Pull
	group string
	wait  time.Duration

	own     *subscription // If the request has one.
	version int64         // Otherwise, the least version of the one from a heartbeat.
}

func (c *connection) pull(r *request) error {
	name, flags := r.groupName(), r.integer("sysFlag", 0)
	p := &pull{asker: r.asker, group: name.Group, version: r.long("subVersion"), Pull: node.Pull{
		Stream: name.Stream, Position: fsm.Position{Partition: r.queue(), Offset: uint64(max(r.long("queueOffset"), 0))},
		Count: int(min(max(r.integer("maxMsgNums", 1), 1), maxPullCount)),
		Bytes: int(min(cmp.Or(max(r.integer("maxMsgBytes", 0), 0), maxPullBytes), maxPullBytes)),
	}}
	if flags&mayWait != 0 {
		p.wait = min(times(max(r.long("suspendTimeoutMillis"), 0), time.Millisecond), maxPullWait)
	}
	if flags&hasSubscription != 0 {
		p.own = &subscription{Expression: strings.Clone(r.peek("subscription")), Type: strings.Clone(r.peek("expressionType"))}
	}
	handled := r.long("commitOffset")
	if err := cmp.Or(r.err, checkTopic(name.Stream)); err != nil || r.oneway {
		return err
	}
	if flags&commitsOffset != 0 && handled >= 0 {
		c.noteOffset(name, fsm.Position{Partition: p.Partition, Offset: uint64(handled)})
	}
	weight := int64(pullWeight + r.size)
	if !c.pulling.TryAcquire(weight) {
		return refuse(busy, "this connection has too many pulls waiting; divide its queues among more clients")
	}
	c.workers.Go(func() {
		defer c.pulling.Release(weight)
		if err := c.servePull(p); err != nil {
			c.write(func(out *frames) { c.refuse(out, p.asker, err) })
		}
	})
	return nil
}

// servePull answers from what this node has if it can. Otherwise it waits for a message, or where the lack of one
// may be this node's lag, for all that the cluster has confirmed.
func (c *connection) servePull(p *pull) error {
	for caughtUp, waited := false, false; ; {
		var err error
		if p.Filter, err = c.filterFor(p); err != nil {
			return err
		}
		var got node.Pulled
		var answered bool
		c.load(func(out *frames) {
			got, err = c.session.Pull(c.caller, p.Pull)
			if ended := c.handle.Err(); fsm.CodeOf(ended) == fsm.Unauthenticated { // Its key may have gone while it waited.
				err = ended
			}
			atEnd := got.Next == p.Offset && p.Offset == got.Kept.Next
			if answered = err == nil && (got.Next > p.Offset || atEnd && waited || caughtUp && (!atEnd || p.wait == 0)); answered {
				err = c.answerPull(out, p, &got)
			}
		})
		got.Records = nil
		switch {
		case answered:
			return err
		case err == nil && p.Offset == got.Kept.Next && p.wait > 0:
			ctx, cancel := context.WithTimeout(c.ctx, p.wait)
			c.session.AwaitMessage(ctx, c.caller, got.Stream, p.Pull)
			cancel()
			waited = true
		case caughtUp || fsm.CodeOf(err) == fsm.Unavailable:
			return err
		default:
			if err := c.session.Barrier(c.served); err != nil {
				return err
			}
			caughtUp = true
		}
	}
}

func (c *connection) answerPull(out *frames, p *pull, got *node.Pulled) error {
	status, next := success, got.Next
	for i := range got.Records {
		r := streamRecord(p.Stream, got.Stream, p.Partition, got.Records[i])
		if err := r.check(); err != nil {
			return err // Such a message is too large to share its pull with another.
		}
	}
	switch {
	case len(got.Records) > 0:
	case p.Offset > got.Kept.Next: // The topic has been made anew, so all that it has is new to the client.
		status, next = offsetMoved, got.Kept.First
	case next > p.Offset:
		status = nothingMatched
	default:
		status = nothingNew
	}
	out.beginResponse(p.asker, status, "")
	out.number("nextBeginOffset", next)
	out.number("minOffset", got.Kept.First)
	out.number("maxOffset", got.Kept.Next)
	out.number("suggestWhichBrokerId", 0)
	out.endHeader()
	for i := range got.Records {
		r := streamRecord(p.Stream, got.Stream, p.Partition, got.Records[i])
		out.record(&r, c.storeHost)
	}
	out.end()
	return nil
}
