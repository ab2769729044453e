//go:build interop

package clients

import (
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/apache/rocketmq-client-go/v2"
	"github.com/apache/rocketmq-client-go/v2/consumer"
	"github.com/apache/rocketmq-client-go/v2/primitive"
	"github.com/apache/rocketmq-client-go/v2/producer"
	"github.com/apache/rocketmq-client-go/v2/rlog"

	"github.com/ferrymq/ferry/internal/proctest"
)

func init() { rlog.SetLogLevel("fatal") }

// A rocketFlow is one flow's way to the broker. Its topic and its group have its name.
type rocketFlow struct {
	*testing.T
	name        string
	resolver    primitive.NsResolver
	credentials primitive.Credentials
}

func TestRocketMQGo(t *testing.T) {
	t.Parallel()
	flows := map[string]func(rocketFlow){"sends": rocketFlow.sends, "filters": rocketFlow.filters, "orderly": rocketFlow.orderly, "delay": rocketFlow.delay}
	if !testing.Short() {
		flows["transactions"], flows["retries"] = rocketFlow.transactions, rocketFlow.retries
	}
	resolver := primitive.NewPassthroughResolver(startNameServers(t))
	var running sync.WaitGroup // Flows mostly wait, so they run at once whatever -parallel says.
	for name, flow := range flows {
		running.Go(func() {
			t.Run(name, func(t *testing.T) { flow(rocketFlow{T: t, name: name, resolver: resolver}) })
		})
	}
	running.Wait()
}

func TestRocketMQGoAccessKeys(t *testing.T) {
	skipInShortRun(t)
	t.Parallel()
	f := rocketFlow{t, "signed", primitive.NewPassthroughResolver(startWithKeys(t)), primitive.Credentials{AccessKey: shopKey, SecretKey: shopSecret}}
	f.send(f.producer(), f.message("signed"))
	f.expect(f.consume(f.name, consumer.MessageSelector{}, succeed), "signed")
	f.credentials.SecretKey = visitorSecret
	if _, err := f.producer().SendSync(f.Context(), f.message("refused")); err == nil {
		f.Error("a send with the wrong secret succeeded")
	}
}

func (f rocketFlow) sends() {
	p := f.producer()
	first := f.message("synchronous").WithTag("paid").WithKeys([]string{"order-1"})
	first.WithProperty("region", "asia")
	sent := f.send(p, first)
	large := strings.Repeat("compressed", 10_000)
	f.send(p, f.message(large))
	f.send(p, f.message("batched 1"), f.message("batched 2"))
	results := make(chan error, 1)
	check(f.T, p.SendAsync(f.Context(), func(_ context.Context, _ *primitive.SendResult, err error) { results <- err }, f.message("asynchronous")))
	check(f.T, next(f.T, results))
	check(f.T, p.SendOneWay(f.Context(), f.message("one-way")))

	got := f.expect(f.consume(f.name, consumer.MessageSelector{}, succeed), "synchronous", large, "batched 1", "batched 2", "asynchronous", "one-way")["synchronous"]
	if got.MsgId != sent.MsgID || got.GetTags() != "paid" || strings.TrimSpace(got.GetKeys()) != "order-1" || got.GetProperty("region") != "asia" {
		f.Errorf("got %v, want %v with the id %s", got, first, sent.MsgID)
	}
}

// filters keeps to one queue and ends with a match, so that a wrong match would come first.
func (f rocketFlow) filters() {
	p := f.producer()
	for i, tag := range []string{"placed", "paid", "placed", "sent"} {
		message := f.message(fmt.Sprint(i)).WithTag(tag).WithShardingKey("all")
		message.WithProperty("total", fmt.Sprint(i*100))
		f.send(p, message)
	}
	f.expect(f.consume("by-tag", consumer.MessageSelector{Type: consumer.TAG, Expression: "paid || sent"}, succeed, consumer.WithConsumerOrder(true)), "1", "3")
	f.expect(f.consume("by-sql", consumer.MessageSelector{Type: consumer.SQL92, Expression: "total > 150"}, succeed, consumer.WithConsumerOrder(true)), "2", "3")
}

func (f rocketFlow) orderly() {
	const keys, steps = 5, 10
	p := f.producer()
	for i := range keys * steps {
		f.send(p, f.message(fmt.Sprint(i/keys)).WithShardingKey(fmt.Sprint("key", i%keys)))
	}
	messages := f.consume(f.name, consumer.MessageSelector{}, succeed, consumer.WithConsumerOrder(true))
	handled := map[string]int{}
	for range keys * steps {
		message := f.next(messages)
		key := message.GetShardingKey()
		if string(message.Body) != fmt.Sprint(handled[key]) {
			f.Fatalf("%s had step %s in place of %d", key, message.Body, handled[key])
		}
		handled[key]++
	}
}

func (f rocketFlow) delay() {
	p := f.producer()
	f.send(p, f.message("now"))
	messages := f.consume(f.name, consumer.MessageSelector{}, succeed)
	f.expect(messages, "now")
	sent := time.Now()
	f.send(p, f.message("later").WithDelayTimeLevel(2))
	if f.expect(messages, "later"); time.Since(sent) < 5*time.Second-time.Millisecond {
		f.Errorf("a message at level 2 came after %v", time.Since(sent))
	}
}

// byBody ends a local transaction as its message's body says.
type byBody struct{}

func (byBody) ExecuteLocalTransaction(message *primitive.Message) primitive.LocalTransactionState {
	return map[string]primitive.LocalTransactionState{
		"commit": primitive.CommitMessageState, "roll back": primitive.RollbackMessageState, "ask again": primitive.UnknowState,
	}[string(message.Body)]
}

func (byBody) CheckLocalTransaction(*primitive.MessageExt) primitive.LocalTransactionState {
	return primitive.CommitMessageState
}

func (f rocketFlow) transactions() {
	f.send(f.producer(), f.message("plain"))
	messages := f.consume(f.name, consumer.MessageSelector{}, succeed)
	p, err := rocketmq.NewTransactionProducer(byBody{}, f.producerOptions()...)
	check(f.T, err)
	f.start(p)
	for _, body := range []string{"roll back", "commit", "ask again"} {
		_, err := p.SendMessageInTransaction(f.Context(), f.message(body))
		check(f.T, err)
	}
	f.expect(messages, "plain", "commit", "ask again")
}

func (f rocketFlow) retries() {
	f.send(f.producer(), f.message("poison"))
	messages := f.consume(f.name, consumer.MessageSelector{}, func(ctx context.Context) consumer.ConsumeResult {
		retry, _ := primitive.GetConcurrentlyCtx(ctx)
		retry.DelayLevelWhenNextConsume = 1
		return consumer.ConsumeRetryLater
	}, consumer.WithMaxReconsumeTimes(2))
	for times := range int32(3) {
		if got := f.next(messages); got.ReconsumeTimes != times || got.Topic != f.name {
			f.Errorf("delivery %d was %v", times+1, got)
		}
	}
	f.name = "%DLQ%" + f.name
	f.expect(f.consume("undertakers", consumer.MessageSelector{}, succeed), "poison")
}

// start runs a client until the flow ends.
func (f rocketFlow) start(client interface {
	Start() error
	Shutdown() error
}) {
	f.Helper()
	check(f.T, client.Start())
	f.Cleanup(func() { check(f.T, client.Shutdown()) })
}

func (f rocketFlow) producerOptions() []producer.Option {
	return []producer.Option{
		producer.WithNsResolver(f.resolver), producer.WithCredentials(f.credentials), producer.WithGroupName(f.name), producer.WithInstanceName(rand.Text()),
		producer.WithQueueSelector(producer.NewHashQueueSelector()), producer.WithSendMsgTimeout(time.Minute),
	}
}

func (f rocketFlow) producer() rocketmq.Producer {
	f.Helper()
	p, err := rocketmq.NewProducer(f.producerOptions()...)
	check(f.T, err)
	f.start(p)
	return p
}

func (f rocketFlow) message(body string) *primitive.Message {
	return primitive.NewMessage(f.name, []byte(body))
}

func (f rocketFlow) send(p rocketmq.Producer, batch ...*primitive.Message) *primitive.SendResult {
	f.Helper()
	result, err := p.SendSync(f.Context(), batch...)
	if err != nil || result.Status != primitive.SendOK {
		f.Fatalf("send: %v, %v", result, err)
	}
	return result
}

func succeed(context.Context) consumer.ConsumeResult { return consumer.ConsumeSuccess }

// consume starts a push consumer. That fails while the topic has no route, which RocketMQ's name server learns a little after its broker.
func (f rocketFlow) consume(
	group string, selector consumer.MessageSelector, verdict func(context.Context) consumer.ConsumeResult, options ...consumer.Option,
) <-chan *primitive.MessageExt {
	f.Helper()
	messages := make(chan *primitive.MessageExt, 1000)
	var c rocketmq.PushConsumer
	proctest.Await(f, "a consumer of "+f.name+" starts", func() bool {
		var err error
		c, err = rocketmq.NewPushConsumer(append(options,
			consumer.WithNsResolver(f.resolver), consumer.WithCredentials(f.credentials), consumer.WithGroupName(group), consumer.WithInstance(rand.Text()))...)
		check(f.T, err)
		check(f.T, c.Subscribe(f.name, selector, func(ctx context.Context, batch ...*primitive.MessageExt) (consumer.ConsumeResult, error) {
			messages <- batch[0]
			return verdict(ctx), nil
		}))
		return c.Start() == nil
	})
	f.Cleanup(func() { check(f.T, c.Shutdown()) })
	return messages
}

func (f rocketFlow) next(messages <-chan *primitive.MessageExt) *primitive.MessageExt {
	f.Helper()
	proctest.Await(f, "a message comes", func() bool { return len(messages) > 0 })
	return <-messages
}

// expect takes the next messages, which must have these bodies in any order.
func (f rocketFlow) expect(messages <-chan *primitive.MessageExt, bodies ...string) map[string]*primitive.MessageExt {
	f.Helper()
	got := map[string]*primitive.MessageExt{}
	for range bodies {
		message := f.next(messages)
		body := string(message.Body)
		if got[body] != nil || !slices.Contains(bodies, body) {
			f.Fatalf("got %.20q, want each of %.20q once", body, bodies)
		}
		got[body] = message
	}
	return got
}
