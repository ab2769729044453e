package server_test

import (
	"archive/zip"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/apache/rocketmq-client-go/v2"
	"github.com/apache/rocketmq-client-go/v2/consumer"
	"github.com/apache/rocketmq-client-go/v2/primitive"
	"github.com/apache/rocketmq-client-go/v2/producer"
	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/internal/must"
	"github.com/ferrymq/ferry/internal/proctest"
	"github.com/ferrymq/ferry/server"
	"github.com/ferrymq/ferry/transport/rabbitmq"
)

var newFixture = flag.String("fixture", "", "a new folder in which to write a fixture of today's format, such as testdata/format-2")

func TestWriteFixture(t *testing.T) {
	if *newFixture == "" {
		t.Skip("give -fixture to write one")
	}
	f, ctx := fixture(*newFixture), testContext(t)
	must.Succeed(t, os.Mkdir(string(f), 0o755))
	must.Succeed(t, os.WriteFile(f.definitions(), []byte(`{"queues": [{"name": "preloaded", "vhost": "/", "durable": true}]}`+"\n"), 0o644))
	c := proctest.NewCluster(t, 1, f.preload, func(c *server.Config) { c.SegmentBytes = 64 << 10 })
	// The cluster's time never goes back. So whenever the fixture is opened, its time stands still, and nothing in it expires.
	c.Programs[0] = proctest.Variant(t, map[string]func(string) string{"internal/outside/release.go": func(source string) string {
		return strings.Replace(source, "return moment }", "return moment.AddDate(100, 0, 0) }", 1)
	}})
	c.StartAll()
	conn := dial(t, c.URL())
	admin := conn.Admin()
	must.Succeed(t, admin.CreateUser(ctx, "shop", "old password", "management", "of our own"))
	must.Get(conn.Queue("preloaded").Delete(ctx))(t)
	must.Succeed(t, admin.CreateAccessKey(ctx, client.AccessKey{ID: "shop-key", User: "shop"}, "old secret"))
	naming := must.Get(http.NewRequestWithContext(ctx, http.MethodPut, "http://guest:guest@"+c.HTTPAddress(0)+"/api/cluster-name",
		strings.NewReader(`{"name": "`+fixtureCluster+`"}`)))(t)
	named, err := http.DefaultClient.Do(naming)
	must.Succeed(t, err)
	must.Succeed(t, named.Body.Close())

	fillVHost(ctx, t, c, fixtureVHosts[0])
	churning := must.Get(conn.DeclareQueue(ctx, "churn"))(t)
	proctest.Await(t, "the first messages have been compacted", func() bool {
		must.Succeed(t, churning.Publish(ctx, make([]byte, 30_000)))
		must.Get(churning.Purge(ctx))(t)
		return len(filesWith(t, c, 0, "messages/log/*.kept", "every property")) > 0
	})
	proctest.Await(t, "the charts have a sample", func() bool { return firstSample(ctx, t, conn).Ready > 0 })
	must.Succeed(t, admin.Backup(ctx, io.Discard)) // This takes a snapshot.
	fillVHost(ctx, t, c, fixtureVHosts[1])

	if c.Freeze(0); filesWith(t, c, 0, "snapshots/*", "topic-late") != nil {
		t.Fatal("another snapshot came between, so the fixture would have too few entries; write it again")
	}
	file := must.Get(os.Create(f.dataFolder()))(t)
	archive := zip.NewWriter(file)
	must.Succeed(t, errors.Join(archive.AddFS(os.DirFS(c.Nodes[0].DataDir)), archive.Close(), file.Close()))
	c.Thaw(0)
	runFerry(t, "backup", f.backup(), "--url", c.URL())

	reopened := proctest.NewCluster(t, 1)
	f.unpack(t, reopened.Nodes[0].DataDir)
	reopened.StartAll()
	must.Succeed(t, os.WriteFile(f.contents(), contentsOf(ctx, t, reopened), 0o644))
}

// A filler gives a virtual host every kind of state.
type filler struct {
	*client.Conn
	t   *testing.T
	ctx context.Context
}

func fillVHost(ctx context.Context, t *testing.T, c *proctest.Cluster, vhost string) {
	admin := dial(t, c.URL()).Admin()
	must.Succeed(t, admin.CreateVHost(ctx, vhost))
	must.Succeed(t, admin.SetQuota(ctx, vhost, 1<<30))
	must.Succeed(t, admin.Grant(ctx, "shop", client.Permissions{VHost: vhost, Configure: "^shop", Write: ".*", Read: ".*"}))
	f := filler{dial(t, c.URL()+url.PathEscape(vhost)), t, ctx}
	f.routing()
	f.queues()
	f.failures()
	f.pending()
	f.streams()
	f.amqp(c.AMQPURL(0) + url.PathEscape(vhost))
	f.rocketMQ(c, "topic-"+strings.Trim(vhost, "/"))
	f.definitions(vhost)
	f.moveIn(c.AMQPURL(0) + url.PathEscape(vhost))
	f.access(c, vhost)
}

func (f filler) queue(name string, opts ...client.QueueOption) client.Queue {
	return must.Get(f.DeclareQueue(f.ctx, name, opts...))(f.t)
}

func (f filler) publish(q client.Queue, body string, opts ...client.PublishOption) client.Queue {
	must.Succeed(f.t, q.Publish(f.ctx, []byte(body), opts...))
	return q
}

func (f filler) take(q client.Queue) *client.Delivery {
	return must.Get(q.Get(f.ctx, client.Lease(time.Hour)))(f.t)
}

func (f filler) routing() {
	t, ctx, routed, other := f.t, f.ctx, f.queue("routed"), f.queue("other")
	must.Get(f.DeclareExchange(ctx, "fanout", client.Fanout, client.Internal()))(t)
	must.Get(f.DeclareExchange(ctx, "direct", client.Direct, client.AlternateExchange("fanout")))(t)
	must.Get(f.DeclareExchange(ctx, "hash", client.ConsistentHash))(t)
	topic := must.Get(f.DeclareExchange(ctx, "topic", client.Topic))(t)
	must.Succeed(t, must.Get(f.DeclareExchange(ctx, "headers", client.Headers, client.AutoDelete()))(t).Bind(ctx, "topic", "orders.#"))
	must.Succeed(t, errors.Join(
		routed.Bind(ctx, "headers", "", client.MatchAll(client.Table{"boxes": client.Int(3)})),
		other.Bind(ctx, "topic", "*.europe", client.Where("boxes > 1")), other.Bind(ctx, "direct", "key", client.Tags("a || b")),
		other.Bind(ctx, "fanout", ""), other.Bind(ctx, "hash", "10"),
		topic.Publish(ctx, "orders.europe", []byte("old"), client.Header("boxes", client.Int(3))),
		topic.Publish(ctx, "nowhere", nil, client.DropIfUnroutable()),
		f.Admin().SetPolicy(ctx, client.Policy{Name: "bounded", Pattern: "^other$", Priority: 2, Settings: client.Settings{client.MaxLength(100)}}),
		f.Admin().SetPolicy(ctx, client.Policy{Name: "bounded", Pattern: "^other$", Operator: true, Settings: client.Settings{client.MaxLength(90)}}),
	))
}

func (f filler) queues() {
	q := f.queue("settings", client.MessageTTL(time.Hour), client.Expires(time.Hour), client.MaxLengthBytes(1<<20), client.MaxPriority(5),
		client.OnOverflow(client.RejectPublish), client.SingleActiveConsumer(), client.ConsumerTimeout(time.Hour))
	f.publish(q, "low", client.TTL(time.Minute))
	f.publish(q, "every property", client.Priority(4), client.ID("id"), client.ContentType("text/plain"), client.CorrelationID("c"),
		client.ReplyTo("replies"), client.Tag("a"), client.Header("values", client.List(client.Bool(true), client.Bytes([]byte{0, 255}),
			client.Float(1.5), client.Int(-7), client.Time(time.Unix(1e9, 0)), client.Nested(client.Table{"text": client.Text("ü")}))))
	must.Succeed(f.t, errors.Join(q.Update(f.ctx, client.MaxLength(50)), q.Pause(f.ctx)))
	f.publish(f.queue("deduplicated", client.DedupeWindow(time.Hour), client.DedupeMaxIDs(1000)), "once", client.ID("seen"))
	f.publish(f.queue("exclusive", client.Exclusive()), "goes with its connection")
	must.Succeed(f.t, f.queue("backlog").PublishBatch(f.ctx, [][]byte{{1}, {2}, {3}, nil}))

	held, handling := f.queue("held"), make(chan struct{})
	f.publish(f.publish(held, "unacknowledged", client.OrderKey("k")), "waits for its key", client.OrderKey("k"))
	go held.Consume(f.ctx, func(ctx context.Context, _ *client.Message) error { //nolint:errcheck // It ends with the test.
		close(handling)
		<-ctx.Done()
		return ctx.Err()
	})
	<-handling
}

func (f filler) failures() {
	t, ctx, dead := f.t, f.ctx, f.queue("dead", client.MaxLength(1), client.OnOverflow(client.RejectPublish))
	failing := f.queue("failing", client.DeadLetterQueue("dead"), client.RetryDelay(time.Hour), client.RetryMaxDelay(2*time.Hour))
	must.Succeed(t, f.take(f.publish(failing, "dead letter")).Reject(ctx))
	must.Succeed(t, f.take(f.publish(failing, "waits for room")).Reject(ctx))
	must.Succeed(t, f.take(f.publish(failing, "waits for a retry")).Retry(ctx))
	f.take(f.publish(failing, "leased"))
	must.Succeed(t, f.take(f.publish(f.queue("poison", client.DeliveryLimit(0)), "parked")).Retry(ctx))
	proctest.Await(t, "a dead letter has arrived", func() bool { return must.Get(dead.Info(ctx))(t).Ready == 1 })
}

func (f filler) pending() {
	t, ctx, halves := f.t, f.ctx, f.queue("halves")
	for _, id := range []client.TxID{"committed", "rolled back", "undecided"} {
		must.Get(halves.Prepare(ctx, "billing", []byte(id), client.TransactionID(id), client.CheckAfter(time.Hour)))(t)
	}
	must.Succeed(t, errors.Join(f.Commit(ctx, "committed"), f.Rollback(ctx, "rolled back")))
	f.publish(f.publish(f.queue("later"), "delayed", client.Delay(time.Hour)), "scheduled", client.Delay(2*time.Hour), client.ID("reminder"))

	gone := f.queue("gone")
	id := must.Get(gone.Prepare(ctx, "billing", []byte("has nowhere to go")))(t)
	must.Get(gone.Delete(ctx))(t)
	if err := f.Commit(ctx, id); !errors.Is(err, client.ErrParked) {
		t.Fatalf("the commit gave %v", err)
	}
}

func (f filler) streams() {
	t, ctx := f.t, f.ctx
	stream := must.Get(f.DeclareStream(ctx, "events", client.Partitions(2), client.MaxAge(time.Hour)))(t)
	must.Succeed(t, stream.Bind(ctx, "direct", "event"))
	for _, key := range []string{"a", "b", "c", "d", "e"} {
		must.Succeed(t, stream.Publish(ctx, []byte(key), client.OrderKey(key), client.Tag(key)))
	}
	reading, done := context.WithCancel(ctx)
	must.Succeed(t, stream.Group("audit").Consume(reading, func(context.Context, *client.Record) error {
		done()
		return nil
	}, client.FromFirst(), client.Tags("a || b")))
}

func (f filler) amqp(address string) {
	t := f.t
	channel := must.Get(must.Get(amqp.Dial(address))(t).Channel())(t)
	must.Succeed(t, errors.Join(channel.Confirm(false), channel.Qos(5, 0, true),
		channel.ExchangeDeclare("delayed", "x-delayed-message", true, false, false, false, amqp.Table{"x-delayed-type": "direct"})))
	must.Get(channel.QueueDeclare("quorum", true, false, false, false, amqp.Table{"x-queue-type": "quorum", "x-max-length": 9}))(t)
	must.Get(channel.QueueDeclare("classic", false, false, false, false, nil))(t)
	must.Get(channel.Consume("classic", "", false, false, false, false, nil))(t)
	must.Get(channel.PublishWithDeferredConfirm("", "quorum", true, false, amqp.Publishing{
		Body: []byte("over AMQP"), DeliveryMode: amqp.Persistent, ContentEncoding: "identity", Expiration: "60000", Type: "order", AppId: "shop",
		UserId: "guest", Timestamp: time.Unix(1e9, 0), Headers: amqp.Table{"CC": []any{"classic"}, "small": int16(1), "price": amqp.Decimal{Scale: 2, Value: 199}},
	}))(t).Wait()
}

// rocketMQ leaves a consumer with locks and offsets. Its topics are all in the default virtual host.
func (f filler) rocketMQ(c *proctest.Cluster, topic string) {
	t, nodes := f.t, primitive.NewPassthroughResolver([]string{c.RocketMQAddress(0)})
	sender := must.Get(rocketmq.NewProducer(producer.WithNsResolver(nodes), producer.WithGroupName(topic)))(t)
	must.Succeed(t, sender.Start())
	must.Get(sender.SendSync(f.ctx, primitive.NewMessage(topic, []byte("over RocketMQ")).WithTag("a").WithKeys([]string{"key"})))(t)
	must.Get(sender.SendSync(f.ctx, primitive.NewMessage(topic, []byte("at a delay level")).WithDelayTimeLevel(18)))(t)
	member := must.Get(rocketmq.NewPushConsumer(consumer.WithNsResolver(nodes), consumer.WithGroupName(topic), consumer.WithInstance(topic),
		consumer.WithConsumerOrder(true), consumer.WithConsumeFromWhere(consumer.ConsumeFromFirstOffset)))(t)
	must.Succeed(t, errors.Join(member.Subscribe(topic, consumer.MessageSelector{}, func(context.Context, ...*primitive.MessageExt) (consumer.ConsumeResult, error) {
		return consumer.ConsumeSuccess, nil
	}), member.Start()))
	group := dial(t, c.URL()).Stream(topic).Group(topic)
	proctest.Await(t, "the consumer has stored its offset", func() bool {
		info, err := group.Info(f.ctx)
		return err == nil && info.Members == 1 && info.Lag == 0
	})
}

func (f filler) definitions(vhost string) {
	must.Get(f.Admin().ImportDefinitions(f.ctx, fmt.Appendf(nil, `{
		"queues": [{"vhost": %[1]q, "name": "imported", "durable": true, "arguments": {"x-queue-type": "quorum", "x-max-length": 7, "note": "kept"}}],
		"exchanges": [{"vhost": %[1]q, "name": "imported", "type": "direct", "durable": true, "arguments": {"alternate-exchange": "fanout"}}],
		"bindings": [{"vhost": %[1]q, "source": "imported", "destination": "imported", "destination_type": "queue", "routing_key": "key"}],
		"policies": [{"vhost": %[1]q, "name": "imported", "pattern": "^imported$", "apply-to": "quorum_queues", "definition": {"delivery-limit": 3}}]
	}`, vhost), client.ImportOptions{}))(f.t)
}

func (f filler) moveIn(address string) {
	channel := must.Get(must.Get(amqp.Dial(address))(f.t).Channel())(f.t)
	moved := amqp.Publishing{Body: []byte("moved in"), Headers: amqp.Table{rabbitmq.MovedExchangeHeader: "elsewhere", rabbitmq.MovedKeyHeader: "key"}}
	must.Succeed(f.t, errors.Join(channel.Tx(), channel.Publish(rabbitmq.MovingExchange, "imported", false, false, moved), channel.TxCommit()))
}

// access leaves a connection whose channels count towards a limit.
func (f filler) access(c *proctest.Cluster, vhost string) {
	t, ctx, admin := f.t, f.ctx, f.Admin()
	for algorithm, hash := range importedHashes {
		user := importedUser(algorithm, vhost)
		must.Succeed(t, admin.CreateUserWithHash(ctx, user, client.PasswordHash{Algorithm: "rabbit_password_hashing_" + algorithm, Hash: hash}, "policymaker"))
		must.Succeed(t, admin.Grant(ctx, user, client.Permissions{VHost: vhost, Read: ".*"}))
	}
	passwordless := importedUser("none", vhost)
	must.Succeed(t, errors.Join(
		admin.CreateUserWithHash(ctx, passwordless, client.PasswordHash{}), admin.SetTags(ctx, passwordless, "monitoring"),
		admin.GrantTopic(ctx, "shop", client.TopicPermissions{VHost: vhost, Exchange: "topic", Write: `^orders\.`, Read: "^{username}"}),
		admin.LimitUser(ctx, "shop", client.MaxConnections, 10), admin.LimitUser(ctx, "shop", client.MaxChannels, 20),
		admin.LimitVHost(ctx, vhost, client.MaxConnections, 100), admin.LimitVHost(ctx, vhost, client.MaxQueues, 200),
		admin.PutVHost(ctx, vhost, client.VHostMetadata{Description: "the shop's", Tags: []string{"production", "eu"}, DefaultQueueType: "quorum"}),
	))
	must.Get(must.Get(amqp.Dial(loggingIn(c.AMQPURL(0), "shop", "old password", vhost)))(t).Channel())(t)
}
