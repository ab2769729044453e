package http

import (
	"cmp"

	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/internal/lists"
	"github.com/ferrymq/ferry/node"
	"github.com/ferrymq/ferry/transport/rabbitmq"
)

// A queue is a queue or a stream. Every node has each, and the leader of one leads them all.
type queue struct {
	rabbitmq.Queue
	Type      string `json:"type"`
	Exclusive bool   `json:"exclusive"`
	State     string `json:"state"`
	placement

	Policy              string         `json:"policy,omitempty"`
	OperatorPolicy      string         `json:"operator_policy,omitempty"`
	EffectiveDefinition rabbitmq.Table `json:"effective_policy_definition"`

	depth
	Bytes     uint64       `json:"message_bytes"`
	Stats     messageStats `json:"message_stats"`
	Consumers uint32       `json:"consumers"`

	// RabbitMQ has none of these.
	Retrying uint64 `json:"messages_retrying"`
	Parked   uint64 `json:"messages_parked"`
	OldestMS int64  `json:"oldest_message_age_ms"`
	Stuck    string `json:"stuck,omitempty"`
}

type placement struct {
	Node    string   `json:"node"`
	Leader  string   `json:"leader"`
	Members []string `json:"members"`
	Online  []string `json:"online"`
}

type depth struct {
	Messages uint64 `json:"messages"`
	Ready    uint64 `json:"messages_ready"`
	Unacked  uint64 `json:"messages_unacknowledged"`
}

type rate struct {
	Rate float64 `json:"rate"`
}

type messageStats struct {
	Publish        uint64 `json:"publish"`
	PublishRate    rate   `json:"publish_details"`
	Deliver        uint64 `json:"deliver"`
	DeliverRate    rate   `json:"deliver_details"`
	DeliverGet     uint64 `json:"deliver_get"`
	DeliverGetRate rate   `json:"deliver_get_details"`
	Redeliver      uint64 `json:"redeliver"`
	RedeliverRate  rate   `json:"redeliver_details"`
	Ack            uint64 `json:"ack"`
	AckRate        rate   `json:"ack_details"`
}

func statsOf(totals fsm.Totals, rates fsm.Rates) messageStats {
	return messageStats{
		totals.Published, rate{rates.Published}, totals.Delivered, rate{rates.Delivered}, totals.Delivered, rate{rates.Delivered},
		totals.Redelivered, rate{rates.Redelivered}, totals.Acknowledged, rate{rates.Acknowledged},
	}
}

// queueDescriber looks up only once what a list's queues have in common.
func (c *call) queueDescriber() func(fsm.QueueInfo) queue {
	cluster := c.node.Cluster()
	where := placement{Node: cluster.Leader, Leader: cluster.Leader, Online: []string{}}
	for _, member := range cluster.Nodes {
		if where.Members = append(where.Members, member.Name); member.Alive {
			where.Online = append(where.Online, member.Name)
		}
	}
	definitionOf := c.definitionFinder()
	return func(info fsm.QueueInfo) queue {
		q := queue{
			Queue: rabbitmq.DescribeQueue(info), Type: rabbitmq.TypeOf(info), Exclusive: info.Exclusive, State: "running", placement: where,
			Policy: info.Configuration.Policy, OperatorPolicy: info.Configuration.OperatorPolicy,
			depth: depth{info.Depth(), info.Ready, info.Unacked},
			Bytes: info.Bytes, Stats: statsOf(info.Totals, info.Rates), Consumers: info.Consumers,
			Retrying: info.Retrying, Parked: info.Parked, OldestMS: info.Oldest.Milliseconds(), Stuck: info.Stuck.Words,
		}
		q.EffectiveDefinition = rabbitmq.EffectiveDefinition(
			definitionOf(policyName{info.VHost, q.Policy, policies}), definitionOf(policyName{info.VHost, q.OperatorPolicy, operatorPolicies}))
		return q
	}
}

// queueOrders has the sorts that need no queue described first.
var queueOrders = map[string]fsm.QueueOrder{
	"": fsm.ByName, "vhost": fsm.ByName, "name": fsm.ByName, "messages": fsm.ByDepth, "messages_ready": fsm.ByReady,
	"messages_unacknowledged": fsm.ByUnacked, "consumers": fsm.ByConsumers, "oldest_message_age_ms": fsm.ByAge,
}

func (c *call) listQueues() error {
	q, err := c.listQuery()
	if err != nil {
		return err
	}
	survey, err := c.survey()
	if err != nil {
		return err
	}
	describe := c.queueDescriber()
	inOrder := func(order fsm.QueueOrder, reverse bool) source[queue] {
		return func(search fsm.Search, visit func(queue) error) (int, int, error) {
			ordered := fsm.QueueSearch{Search: search, Order: order, Reverse: reverse}
			return survey.EachQueue(c.caller, ordered, func(info fsm.QueueInfo) error { return visit(describe(info)) })
		}
	}
	order, known := queueOrders[q.sort]
	if !known || q.sort == "name" && q.AllVHosts {
		return sendEach(c, inOrder(fsm.ByName, false))
	}
	return sendInOrder(c, q, inOrder(order, q.reverse == (order == fsm.ByName))) // The others put the most first.
}

func (c *call) findQueue() (fsm.QueueInfo, error) {
	return query(c, func(state *fsm.State, caller fsm.Caller) (fsm.QueueInfo, error) {
		return state.DescribeQueueOrStream(caller, c.names["queue"])
	})
}

func (c *call) getQueue() error {
	info, err := c.findQueue()
	if err != nil {
		return err
	}
	detailed := struct {
		queue
		ConsumerDetails []consumer `json:"consumer_details"`
	}{c.queueDescriber()(info), []consumer{}}
	if (info.Consumers > 0 || info.Stream) && c.columns().has("consumer_details") {
		page, err := c.session.ListConsumers(c.ctx, c.caller, node.ClientQuery{VHost: info.VHost, Queue: info.Name})
		if err != nil {
			return err
		}
		c.noteSilent(page.Silent)
		detailed.ConsumerDetails = lists.Map(page.Rows, describeConsumer)
	}
	return c.send(detailed)
}

func (c *call) putQueue() error {
	var q rabbitmq.Queue
	if err := c.read(&q); err != nil {
		return err
	}
	q.Name = c.names["queue"]
	_, looked := c.findQueue()
	cmd, err := q.Command(rabbitmq.DefaultQueueType(c.session, c.caller.VHost), func(name string) (fsm.QueueKind, error) {
		return node.Glance(c.session, func(state *fsm.State) (fsm.QueueKind, error) { return state.KindOfQueue(c.caller, name) })
	})
	if err != nil {
		return err
	}
	return c.put(cmd, looked)
}

func (c *call) deleteQueue() error {
	cmd := &fsm.DeleteQueue{Name: c.names["queue"]}
	if err := cmp.Or(c.readFlag("if-unused", &cmd.IfUnused), c.readFlag("if-empty", &cmd.IfEmpty)); err != nil {
		return err
	}
	return c.change(cmd, errorOf(c.findQueue()))
}

func (c *call) purgeQueue() error { return c.change(&fsm.PurgeQueue{Name: c.names["queue"]}, nil) }
