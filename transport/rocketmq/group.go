package rocketmq

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/node"
)

// noticeEcho is how long after a group's change its clients are told again. Java takes one rebalance to learn a new topic's route,
// and another to use it.
const noticeEcho = 500 * time.Millisecond

// An enrolment is what a connection last told the cluster about its client.
type enrolment struct {
	fsm.Enrol
	listening bool
}

type heartbeatBody struct {
	Client    string `json:"clientID"`
	Producers []struct {
		Group string `json:"groupName"`
	} `json:"producerDataSet"`
	Consumers []struct {
		Group         string         `json:"groupName"`
		Subscriptions []subscription `json:"subscriptionDataSet"`
	} `json:"consumerDataSet"`
}

// heartbeat takes the body as the whole truth, since Go's client says in no other way that a consumer has stopped.
func (c *connection) heartbeat(r *request) error {
	body, err := decodeBody[heartbeatBody](r)
	if err != nil {
		return err
	}
	cmd := fsm.Enrol{Client: body.Client}
	var failed error
	for _, consumer := range body.Consumers {
		e := fsm.Enrolment{Group: consumer.Group}
		for _, sub := range consumer.Subscriptions {
			e.Subscriptions = append(e.Subscriptions, fsm.Subscription{Stream: sub.Topic, Selector: sub.selector(), Version: uint64(max(sub.Version, 0))})
		}
		cmd.Groups = append(cmd.Groups, e)
	}
	if err := cmd.Validate(); err != nil {
		return err
	}
	for _, e := range cmd.Groups {
		if retries := fsm.RetryPrefix + e.Group; slices.ContainsFunc(e.Subscriptions, func(s fsm.Subscription) bool { return s.Stream == retries }) {
			_, err := c.useTopic(retries, 1)
			failed = cmp.Or(failed, err)
		}
	}
	producers := map[string]bool{}
	for _, producer := range body.Producers {
		producers[producer.Group] = true
	}
	return c.enrol(r, cmd, cmp.Or(failed, c.watchOnly(producers)))
}

func (c *connection) unregister(r *request) error {
	c.flushOffsets()
	c.unwatch(r.peek("producerGroup"))
	cmd, group := c.enrolment.Enrol, r.peek("consumerGroup")
	if group == "" || cmd.Client == "" {
		return c.answer(r, response{})
	}
	cmd.Groups = slices.DeleteFunc(cmd.Groups, func(e fsm.Enrolment) bool { return e.Group == group })
	return c.enrol(r, cmd, nil)
}

// enrol answers with the first refusal, if there has been none so far.
func (c *connection) enrol(r *request, cmd fsm.Enrol, failed error) error {
	c.become(cmd)
	return c.submit(r, &cmd, func(result fsm.Result) (response, error) {
		if len(result.Refusals) > 0 {
			return response{}, result.Refusals[0].Err
		}
		return response{}, cmp.Or(result.Err, failed)
	})
}

// introduce lets a reply find a producer whose request has come before its first heartbeat.
func (c *connection) introduce(client string) {
	cmd := fsm.Enrol{Client: strings.Clone(client)}
	c.become(cmd)
	_, _ = c.session.Submit(c.served, c.caller, &cmd) // If it fails, so will the request or its reply.
}

func (c *connection) become(cmd fsm.Enrol) {
	if !c.enrolment.listening {
		notices := c.handle.Notices()
		c.workers.Go(func() { c.passOn(notices) })
	}
	c.enrolment = enrolment{cmd, true}
	c.filters.subscribe(cmd.Groups)
}

// passOn tells the client of changes to its groups, and gives it its replies.
func (c *connection) passOn(mailbox *node.Mailbox[fsm.Notice]) {
	var notices []fsm.Notice
	var echoAt time.Time
	for changed := map[string]bool{}; c.ctx.Err() == nil; {
		ctx, cancel := c.ctx, func() {}
		if len(changed) > 0 {
			ctx, cancel = context.WithDeadline(ctx, echoAt)
		}
		notices, _ = mailbox.Receive(ctx, notices) // It fails only when one of the contexts is ending.
		cancel()
		for _, notice := range slices.Compact(notices) {
			if notice.Group == "" {
				c.pushReply(notice.Ref)
			} else {
				c.tellOfChange(notice.Group)
				changed[notice.Group], echoAt = true, time.Now().Add(noticeEcho)
			}
		}
		if time.Now().After(echoAt) {
			for group := range changed {
				c.tellOfChange(group)
			}
			clear(changed)
		}
	}
}

func (c *connection) tellOfChange(group string) {
	c.write(func(out *frames) { out.request(groupChanged, nil, field{"consumerGroup", group}) })
}

func (c *connection) listConsumers(r *request) error {
	group := r.name("consumerGroup")
	return c.later(r, func() (response, error) {
		clients, err := node.Query(c.served, c.session, func(state *fsm.State) ([]string, error) { return state.Roster(c.caller, group) })
		if fsm.CodeOf(err) == fsm.NotFound { // Java then keeps its queues until its next heartbeat, and Go rightly finds the group empty.
			return response{status: systemError, remark: err.Error()}, nil
		} else if err != nil {
			return response{}, err
		}
		return jsonResponse("consumerIdList", clients)
	})
}

type messageQueue struct {
	Topic  string `json:"topic"`
	Broker string `json:"brokerName"`
	Queue  uint32 `json:"queueId"`
}

// lock also unlocks. The offsets go first, so that the next owner starts from them.
func (c *connection) lock(r *request) error {
	body, err := decodeBody[struct {
		Group  string         `json:"consumerGroup"`
		Client string         `json:"clientId"`
		Queues []messageQueue `json:"mqSet"`
	}](r)
	if err != nil {
		return err
	}
	cmd := &fsm.LockPartitions{Group: body.Group, Client: body.Client, Release: r.code == unlockQueues}
	for _, q := range body.Queues {
		cmd.Partitions = append(cmd.Partitions, fsm.StreamPartition{Stream: q.Topic, Partition: q.Queue})
	}
	c.flushOffsets()
	return c.submit(r, cmd, func(result fsm.Result) (response, error) {
		for _, refusal := range result.Refusals {
			if cmd.Release && fsm.CodeOf(refusal.Err) == fsm.Forbidden { // A lock's response says it by leaving the queue out.
				return response{}, refusal.Err
			}
		}
		if result.Err != nil || cmd.Release {
			return done(result)
		}
		granted, refusals := []messageQueue{}, result.Refusals
		for i, q := range body.Queues {
			if len(refusals) > 0 && refusals[0].Index == i {
				refusals = refusals[1:]
			} else {
				granted = append(granted, q)
			}
		}
		return jsonResponse("lockOKMQSet", granted)
	})
}
