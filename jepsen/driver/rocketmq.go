package driver

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net"
	"time"

	"github.com/apache/rocketmq-client-go/v2"
	"github.com/apache/rocketmq-client-go/v2/consumer"
	"github.com/apache/rocketmq-client-go/v2/primitive"
	"github.com/apache/rocketmq-client-go/v2/producer"
	"github.com/apache/rocketmq-client-go/v2/rlog"
)

// rocketMQDriver is rocketmq-client-go. It sends again through other nodes by itself, so a message may be stored twice.
var rocketMQDriver = Driver{
	Name:        "rocketmq",
	Dial:        dialRocketMQ,
	Workloads:   []string{"queue", "backlog", "delay", "half", "group"},
	StreamsOnly: true,
	Unbatched:   true,
	// A heartbeat that is under way at Shutdown goes on, over new sockets that the library never closes. Such a member has its share
	// until RocketMQ's limit on silence has passed.
	Lingers:    2 * time.Minute,
	Guarantees: Guarantees{KeepsOrder: true},
}

const (
	// firstSendQueues is how many queues the client asks for when its send creates a topic.
	firstSendQueues = 4
	// pullPause lets each pull commit all that the last one brought. The client forgets the other offsets that it has when it loses a queue.
	pullPause = 50 * time.Millisecond
	// greetings is a topic that no workload reads.
	greetings = "greetings"
)

var errNodeLost = errors.New("the node has closed its connections")

func init() { rlog.SetLogLevel("fatal") }

// A rocketMQClient has one node as its name server. The library takes half a minute to notice that its node is gone,
// which is longer than a round of faults, so an idle connection stands watch.
type rocketMQClient struct {
	nameServer primitive.NsResolver
	watch      net.Conn
	lost       chan struct{}

	producer  rocketmq.Producer // Nil until the first publish.
	shutdowns []func() error
}

func dialRocketMQ(ctx context.Context, node Node) (Client, error) {
	watch, err := (&net.Dialer{}).DialContext(ctx, "tcp", node.RocketMQ)
	if err != nil {
		return nil, err
	}
	c := &rocketMQClient{nameServer: primitive.NewPassthroughResolver([]string{node.RocketMQ}), watch: watch, lost: make(chan struct{})}
	go func() {
		_, _ = io.Copy(io.Discard, watch)
		close(c.lost)
	}()
	return c, nil
}

func (c *rocketMQClient) Close() error {
	err := c.watch.Close()
	for _, shutdown := range c.shutdowns {
		err = errors.Join(err, shutdown())
	}
	return err
}

// Declare leaves the topic to its first send. Until then consumers fail, and dial again.
func (c *rocketMQClient) Declare(_ context.Context, t Target) error {
	if t.Partitions != firstSendQueues {
		return fmt.Errorf("topic %s would have %d queues, not %d", t.Name, firstSendQueues, t.Partitions)
	}
	return nil
}

func (c *rocketMQClient) producerOptions(t Target) []producer.Option {
	return []producer.Option{
		producer.WithNsResolver(c.nameServer), producer.WithGroupName(t.Name), producer.WithInstanceName(rand.Text()),
		producer.WithQueueSelector(keyedOrInTurn{producer.NewHashQueueSelector(), producer.NewRoundRobinQueueSelector()}),
	}
}

// keyedOrInTurn leaves messages without a key to the default selector, which moves a resend to another node.
type keyedOrInTurn struct{ keyed, inTurn producer.QueueSelector }

func (s keyedOrInTurn) Select(m *primitive.Message, queues []*primitive.MessageQueue, lastBroker string) *primitive.MessageQueue {
	if m.GetShardingKey() != "" {
		return s.keyed.Select(m, queues, lastBroker)
	}
	return s.inTurn.Select(m, queues, lastBroker)
}

// Publish keeps order in the only way that RocketMQ has: a message with a key is answered before the next is sent.
func (c *rocketMQClient) Publish(ctx context.Context, t Target, m Message) Confirmation {
	message := primitive.NewMessage(t.Name, m.Body)
	if m.Delay > 0 {
		message.WithProperty("TIMER_DELAY_MS", fmt.Sprint(m.Delay.Milliseconds()))
	}
	if !m.At.IsZero() {
		message.WithProperty("TIMER_DELIVER_MS", fmt.Sprint(m.At.UnixMilli()))
	}
	answer := make(chan error, 1)
	send := func() {
		result, err := c.producer.SendSync(ctx, message)
		if err == nil && result.Status != primitive.SendOK {
			err = fmt.Errorf("the send's status is %d", result.Status)
		}
		answer <- err
	}
	if err := c.startProducer(t); err != nil {
		answer <- fmt.Errorf("%w: %w", ErrRefused, err)
	} else if message.WithShardingKey(m.Key); m.Key != "" {
		send()
	} else {
		go send()
	}
	return func(ctx context.Context) error {
		select {
		case err := <-answer:
			return err
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (c *rocketMQClient) startProducer(t Target) error {
	if c.producer != nil {
		return nil
	}
	p, err := rocketmq.NewProducer(c.producerOptions(t)...)
	if err != nil {
		return err
	}
	c.producer, c.shutdowns = p, append(c.shutdowns, p.Shutdown)
	return p.Start()
}

func (c *rocketMQClient) Consume(ctx context.Context, t Target, handle func(Delivery)) error {
	// With one goroutine, a queue's messages are handled in order.
	member, err := rocketmq.NewPushConsumer(
		consumer.WithNsResolver(c.nameServer), consumer.WithGroupName(t.group()), consumer.WithInstance(rand.Text()),
		consumer.WithConsumeGoroutineNums(1), consumer.WithConsumeMessageBatchMaxSize(prefetch),
		consumer.WithPullBatchSize(prefetch), consumer.WithPullInterval(pullPause))
	if err != nil {
		return err
	}
	c.shutdowns = append(c.shutdowns, member.Shutdown)
	err = member.Subscribe(t.Name, consumer.MessageSelector{}, func(_ context.Context, batch ...*primitive.MessageExt) (consumer.ConsumeResult, error) {
		for _, m := range batch {
			handle(Delivery{Body: m.Body, Partition: m.Queue.QueueId, Offset: uint64(m.QueueOffset)})
		}
		return consumer.ConsumeSuccess, nil
	})
	if err == nil {
		err = member.Start()
	}
	if err != nil {
		return err
	}
	select {
	case <-c.lost:
		return errNodeLost
	case <-ctx.Done():
		return nil
	}
}

// transactions is the listener of a producer that sends one half-message at a time.
type transactions struct {
	local func() Decision
	check func(body []byte) Decision
}

var transactionStates = [...]primitive.LocalTransactionState{
	Unknown: primitive.UnknowState, Commit: primitive.CommitMessageState, Rollback: primitive.RollbackMessageState,
}

func (t *transactions) ExecuteLocalTransaction(*primitive.Message) primitive.LocalTransactionState {
	return transactionStates[t.local()]
}

func (t *transactions) CheckLocalTransaction(m *primitive.MessageExt) primitive.LocalTransactionState {
	if m.Topic == greetings {
		return primitive.RollbackMessageState
	}
	return transactionStates[t.check(m.Body)]
}

func (c *rocketMQClient) Produce(ctx context.Context, t Target, check func(body []byte) Decision) (SendHalf, error) {
	listener := &transactions{check: check}
	p, err := rocketmq.NewTransactionProducer(listener, c.producerOptions(t)...)
	if err != nil {
		return nil, err
	}
	c.shutdowns = append(c.shutdowns, p.Shutdown)
	if err := p.Start(); err != nil {
		return nil, err
	}
	send := func(ctx context.Context, topic string, body []byte, local func() Decision) error {
		message := primitive.NewMessage(topic, body)
		message.WithProperty(primitive.PropertyCheckImmunityTimeInSeconds, "1")
		listener.local = local
		_, err := p.SendMessageInTransaction(ctx, message)
		return err
	}
	// A producer is known only to the nodes that it has sent to, and one that just answers checks has nothing else to send.
	err = send(ctx, greetings, []byte(greetings), func() Decision { return Rollback })
	return func(ctx context.Context, body []byte, local func() Decision) error {
		return send(ctx, t.Name, body, local)
	}, err
}
