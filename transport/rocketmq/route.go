package rocketmq

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/node"
)

// A route has one readable broker name, whose master is the node that answers. Each other node has a write-only alias for the
// same queues, because a client retries a failed send under another name, and nothing can make it look up its route sooner.

const (
	// templateTopic is the one whose route a producer takes for a topic that it is about to create.
	templateTopic  = "TBW102"
	templateQueues = 8
	replyTopic     = fsm.ReplyTopic
	// maxTopicBytes is what a stored record has room for.
	maxTopicBytes = 127

	inheritable = 1
	writable    = 2
	readable    = 4

	// standardJSONVersion is the first whose clients are given quoted keys. Some older ones misread them.
	standardJSONVersion = 401
)

func checkTopic(name string) error {
	if name == "" || len(name) > maxTopicBytes {
		return fsm.Refuse(fsm.Invalid, "the topic's name %.64q has %d bytes; give from 1 to %d, and a group's up to %d",
			name, len(name), maxTopicBytes, maxTopicBytes-len(fsm.RetryPrefix))
	}
	return nil
}

func (c *connection) route(r *request) error {
	topic, quoted := r.name("topic"), r.version >= standardJSONVersion || r.peek("acceptStandardJsonOnly") == "true"
	return c.later(r, func() (response, error) {
		queues, permissions, err := c.queuesOf(topic)
		if code := fsm.CodeOf(err); code == fsm.NotFound || code == fsm.Conflict {
			return response{status: noTopic, remark: "No topic route info in name server for the topic: " + topic}, nil
		} else if err != nil {
			return response{}, err
		}
		l := c.layout()
		brokers, queueData := []string{brokerJSON(brokerName, quoted, l.live...)}, []string{queueJSON(brokerName, queues, permissions)}
		for i, address := range l.aliases {
			alias := fmt.Sprint(brokerName, "-", i+1)
			brokers, queueData = append(brokers, brokerJSON(alias, quoted, address)), append(queueData, queueJSON(alias, queues, writable))
		}
		return response{body: fmt.Appendf(nil, `{"brokerDatas":[%s],"filterServerTable":{},"queueDatas":[%s]}`,
			strings.Join(brokers, ","), strings.Join(queueData, ","))}, nil
	})
}

func (c *connection) queuesOf(topic string) (queues uint32, permissions int, err error) {
	look := func(state *fsm.State) (uint32, error) { return state.Partitions(fsm.DefaultVHost, topic) }
	switch {
	case topic == templateTopic || topic == clusterName:
		return templateQueues, readable | writable | inheritable, nil
	case topic == replyTopic || strings.HasPrefix(topic, fsm.RetryPrefix):
		// A consumer asks before its heartbeat has made its retry topic, and would not ask again for 20 s.
		queues, _ = node.Glance(c.session, look)
		return max(queues, 1), readable | writable, nil
	}
	queues, err = node.Find(c.served, c.session, look)
	return queues, readable | writable, err
}

func (c *connection) cluster(r *request) error {
	broker := brokerJSON(brokerName, r.version >= standardJSONVersion, c.layout().live...)
	return c.answer(r, response{body: fmt.Appendf(nil, `{"brokerAddrTable":{%q:%s},"clusterAddrTable":{%q:[%[1]q]}}`, brokerName, broker, clusterName)})
}

// brokerJSON has no spaces, which Go's client would take for part of an address.
func brokerJSON(name string, quoted bool, addresses ...string) string {
	format := "%d:%s"
	if quoted {
		format = `"%d":%s`
	}
	byID := make([]string, len(addresses))
	for id, address := range addresses {
		byID[id] = fmt.Sprintf(format, id, appendJSON(nil, address))
	}
	return fmt.Sprintf(`{"brokerAddrs":{%s},"brokerName":%q,"cluster":%q}`, strings.Join(byID, ","), name, clusterName)
}

func queueJSON(name string, queues uint32, permissions int) string {
	return fmt.Sprintf(`{"brokerName":%q,"perm":%d,"readQueueNums":%d,"topicSysFlag":0,"writeQueueNums":%[3]d}`, name, permissions, queues)
}

// A layout is the nodes' addresses as this node gives them out.
type layout struct {
	live    []string // This node's first.
	aliases []string // One for each other node. A survivor stands in for a dead one, so that producers see as many queues as before.
	// searches says that this node has served longest. A client sends a look-up by key to every name and joins what they find,
	// so only that node finds anything.
	searches bool
}

func (c *connection) layout() layout {
	sessions, _ := node.Glance(c.session, func(state *fsm.State) ([]fsm.SessionInfo, error) {
		return slices.DeleteFunc(state.ListSessions(), func(s fsm.SessionInfo) bool {
			return !s.Open || s.RocketMQAddress == "" || state.Standing(s.ID.Node) != fsm.Serving
		}), nil
	})
	l := layout{live: []string{cmp.Or(c.node.RocketMQAddress(), c.local.String())}, searches: true}
	standIn := l.live[0]
	for _, s := range sessions {
		if s.ID != c.session.ID() {
			l.live = append(l.live, s.RocketMQAddress)
		}
	}
	if len(l.live) > 1 {
		bySeniority := func(a, b fsm.SessionInfo) int { return cmp.Compare(a.Since, b.Since) }
		l.searches, standIn = slices.MinFunc(sessions, bySeniority).ID == c.session.ID(), slices.MaxFunc(sessions, bySeniority).RocketMQAddress
	}
	l.aliases = slices.Clone(l.live[1:])
	for range len(c.node.Cluster().Nodes) - len(l.live) {
		l.aliases = append(l.aliases, standIn)
	}
	return l
}
