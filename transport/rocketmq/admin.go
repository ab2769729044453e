package rocketmq

import (
	"cmp"
	"slices"
	"strings"

	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/node"
)

func (c *connection) createTopic(r *request) error {
	topic, queues := r.name("topic"), r.integer("writeQueueNums", templateQueues)
	switch err := cmp.Or(r.err, checkTopic(topic)); {
	case err != nil:
		return err
	case queues < 1 || r.integer("readQueueNums", queues) != queues:
		return refuse(systemError, "a topic has one number of queues, for reading and writing; give the same for both, from 1 to %d", fsm.MaxPartitions)
	case r.integer("perm", readable|writable)&(readable|writable) != readable|writable:
		return refuse(systemError, "every topic can be read and written; give the permission 6, and limit users with `ferry user grant`")
	}
	return c.submit(r, &fsm.DeclareTopic{Name: topic, Partitions: uint32(queues), Exact: true}, done)
}

func (c *connection) deleteTopic(r *request) error {
	return c.submit(r, &fsm.DeleteQueue{Name: r.name("topic"), Only: fsm.Streams}, done)
}

func (c *connection) listTopics(r *request) error {
	return c.later(r, func() (response, error) {
		streams, err := node.Query(c.served, c.session, func(state *fsm.State) ([]fsm.StreamInfo, error) { return state.ListStreams(c.caller) })
		if err != nil {
			return response{}, err
		}
		names := make([]string, len(streams))
		for i := range streams {
			names[i] = streams[i].Name
		}
		return jsonResponse("topicList", names)
	})
}

// alwaysOn are the settings of RocketMQ's broker whose features Ferry always has.
var alwaysOn = []string{"enablePropertyFilter", "autoCreateTopicEnable", "autoCreateSubscriptionGroup", "longPollingEnable", "timerWheelEnable"}

// updateConfig succeeds if it asks for nothing but what is already so.
func (c *connection) updateConfig(r *request) error {
	for line := range strings.Lines(view(r.body)) {
		name, value, _ := strings.Cut(line, "=")
		if name = strings.TrimSpace(name); name == "" || name[0] == '#' {
			continue
		}
		if !slices.Contains(alwaysOn, name) || !strings.EqualFold(strings.TrimSpace(value), "true") {
			return refuse(systemError, "Ferry cannot change the broker setting %.64q; these are always true: %s", name, strings.Join(alwaysOn, ", "))
		}
	}
	return c.answer(r, response{})
}
