package rocketmq

import (
	"cmp"
	"slices"
	"strings"

	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/node"
)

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
