//go:build interop

package console

import (
	"context"
	"fmt"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/ferrytest"
)

// A shop is a cluster, and once it is stocked, one with something for every page.
type shop struct {
	*ferrytest.Cluster
	*client.Conn
	t   *testing.T
	ctx context.Context
}

func openShop(t *testing.T, nodes int) shop {
	s := shop{Cluster: ferrytest.StartCluster(t, nodes), t: t, ctx: t.Context()}
	s.Conn = s.dial("checkout")
	return s
}

func (s shop) dial(name string) *client.Conn {
	conn, err := client.Dial(s.ctx, s.URL(), client.ConnectionName(name))
	check(s.t, err)
	s.t.Cleanup(func() { _ = conn.Close() }) // A test may have cut it off.
	return conn
}

func (s shop) made(_ any, err error) {
	s.t.Helper()
	check(s.t, err)
}

func (s shop) declare(name string, options ...client.QueueOption) client.Queue {
	q, err := s.DeclareQueue(s.ctx, name, options...)
	check(s.t, err)
	return q
}

func (s shop) ready(queue string) int {
	info, err := s.Queue(queue).Info(s.ctx)
	check(s.t, err)
	return info.Ready
}

func order(i int) []byte {
	return fmt.Appendf(nil, `{"order":%d,"customer":"c-%d","total":"%d.90"}`, 48200+i, 310+i*7%90, 12+i*13%200)
}

func (s shop) stock() {
	s.stockRoutes()
	s.stockTroubles()
	s.stockStream()
	s.stockClient()
	admin := s.Admin()
	check(s.t, admin.CreateVHost(s.ctx, "staging"))
	check(s.t, admin.SetQuota(s.ctx, "staging", 1<<30))
	check(s.t, admin.CreateUser(s.ctx, "prometheus", "scrape it all", "monitoring"))
	check(s.t, admin.CreateUser(s.ctx, "warehouse", "fork and lift"))
	check(s.t, admin.Grant(s.ctx, "warehouse", client.Permissions{VHost: "/", Write: "^shop$", Read: `^orders\.`}))
	check(s.t, admin.SetPolicy(s.ctx, client.Policy{Name: "orders", Pattern: `^orders\.`, Settings: []client.Setting{client.MessageTTL(24 * time.Hour), client.DeliveryLimit(5)}}))
}

func (s shop) stockRoutes() {
	s.made(s.DeclareExchange(s.ctx, "unrouted", client.Fanout))
	s.made(s.DeclareExchange(s.ctx, "notify", client.Fanout))
	s.made(s.DeclareExchange(s.ctx, "shop", client.Topic, client.AlternateExchange("unrouted")))
	s.made(s.DeclareStream(s.ctx, "events", client.Partitions(2), client.MaxAge(7*24*time.Hour)))
	check(s.t, s.Queue("events").Bind(s.ctx, "shop", "orders.#"))
	check(s.t, s.Exchange("notify").Bind(s.ctx, "shop", "orders.*.paid"))
	for _, b := range []struct{ queue, exchange, key string }{
		{"orders.eu", "shop", "orders.eu.*"}, {"orders.asia", "shop", "orders.asia.*"}, {"refunds", "shop", "refunds.#"},
		{"emails", "notify", ""}, {"invoices", "notify", ""}, {"lost-and-found", "unrouted", ""},
	} {
		check(s.t, s.declare(b.queue).Bind(s.ctx, b.exchange, b.key))
	}
}

// stockTroubles leaves three dead letters of payments, two parked messages of webhooks, two that are scheduled and two undecided.
func (s shop) stockTroubles() {
	s.declare("payments.dead")
	payments, webhooks := s.declare("payments", client.DeadLetterQueue("payments.dead")), s.declare("webhooks", client.DeliveryLimit(0))
	fail := func(q client.Queue, i int, settle func(*client.Delivery, context.Context) error) {
		check(s.t, q.Publish(s.ctx, order(i), client.ID(fmt.Sprint(q.Name(), "-", i)), client.ContentType("application/json"), client.Header("region", client.Text("eu"))))
		m, err := q.Get(s.ctx)
		check(s.t, err)
		check(s.t, settle(m, s.ctx))
	}
	for i := range 3 {
		fail(payments, i, (*client.Delivery).Reject)
	}
	for i := range 2 {
		fail(webhooks, i, (*client.Delivery).Requeue)
		check(s.t, s.Queue("emails").Publish(s.ctx, order(i), client.ID(fmt.Sprint("reminder-", i)), client.Delay(time.Duration(1+25*i)*time.Hour)))
		s.made(s.Queue("refunds").Prepare(s.ctx, fmt.Sprint("billing-", i), order(i)))
	}
}

// stockStream leaves 30 messages in one partition of events, and the group analytics with no members.
func (s shop) stockStream() {
	for i := range 30 {
		check(s.t, s.Stream("events").Publish(s.ctx, order(i), client.OrderKey("key")))
	}
	first, stop := context.WithCancel(s.ctx)
	defer stop()
	check(s.t, s.Stream("events").Group("analytics").Consume(first, func(context.Context, *client.Record) error {
		stop()
		return nil
	}))
}

// stockClient has a RabbitMQ client, named warehouse, consume refunds.
func (s shop) stockClient() {
	conn, err := amqp.DialConfig(s.AMQPURL(0), amqp.Config{Properties: amqp.Table{"connection_name": "warehouse", "product": "amqp091-go"}})
	check(s.t, err)
	s.t.Cleanup(func() { _ = conn.Close() }) // A test may have cut it off.
	channel, err := conn.Channel()
	check(s.t, err)
	check(s.t, channel.Qos(50, 0, false))
	s.made(channel.Consume("refunds", "", false, false, false, false, nil))
}
