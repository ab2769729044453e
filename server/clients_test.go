package server_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/apache/rocketmq-client-go/v2"
	"github.com/apache/rocketmq-client-go/v2/consumer"
	"github.com/apache/rocketmq-client-go/v2/primitive"
	amqp "github.com/rabbitmq/amqp091-go"
	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc/metadata"

	"github.com/ferrymq/ferry/api"
	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/internal/must"
	"github.com/ferrymq/ferry/internal/proctest"
	"github.com/ferrymq/ferry/node"
)

// watched is a cluster whose clients are listed.
type watched struct {
	*proctest.Cluster
	ctx  context.Context
	conn *client.Conn
}

func TestClientsOfTheWholeCluster(t *testing.T) {
	c := watched{Cluster: proctest.StartCluster(t, 3), ctx: testContext(t)}
	c.conn = dial(t, c.URL())
	t.Run("AMQP", c.amqp)
	t.Run("Go", c.goClient)
	t.Run("RocketMQ", c.rocketMQ)
	t.Run("pages and sight", c.pagesAndSight)
	t.Run("a frozen node", c.frozenNode)
	t.Run("a slow client's queue outlasts a stop", c.slowResume)
}

// awaitRows waits until a list, with each row put in words, is as wanted.
func awaitRows[Row any](t *testing.T, c watched, list func(context.Context, client.ConnectionSearch) (client.Listing[Row], error),
	q client.ConnectionSearch, show func(Row) string, want ...string,
) []Row {
	t.Helper()
	for deadline := time.Now().Add(30 * time.Second); ; time.Sleep(20 * time.Millisecond) {
		page := must.Get(list(c.ctx, q))(t)
		var got []string
		for _, row := range page.Items {
			got = append(got, show(row))
		}
		if slices.Equal(got, want) && len(page.SilentNodes) == 0 {
			return page.Items
		} else if time.Now().After(deadline) {
			t.Fatalf("%+v gives %q without %q, want %q", q, got, page.SilentNodes, want)
		}
	}
}

func clientName(c client.ConnectionInfo) string { return c.ClientName }

func consumerInWords(c client.ConsumerInfo) string {
	return fmt.Sprintf("%s/%s stream=%v channel=%d %d of %d active=%v exclusive=%v acks=%v",
		c.Queue, c.Group, c.Stream, c.Channel, c.Unacked, c.Prefetch, c.Active, c.Exclusive, c.Acknowledges)
}

func dialNamed(t *testing.T, url, name string) *amqp.Connection {
	conn := must.Get(amqp.DialConfig(url, amqp.Config{Properties: amqp.Table{"connection_name": name, "team": "shop", "essay": strings.Repeat("x", 3000)}}))(t)
	t.Cleanup(func() { _ = conn.CloseDeadline(time.Now().Add(time.Second)) })
	return conn
}

func (c watched) amqp(t *testing.T) {
	admin, conn := c.conn.Admin(), dialNamed(t, c.AMQPURL(1), "packer")
	closed := conn.NotifyClose(make(chan *amqp.Error, 1))
	first, second := must.Get(conn.Channel())(t), must.Get(conn.Channel())(t)
	must.Get(first.QueueDeclare("jobs", true, false, false, false, amqp.Table{"x-single-active-consumer": true}))(t)
	must.Get(first.QueueDeclare("own", true, false, false, false, nil))(t)
	must.Get(c.conn.DeclareStream(c.ctx, "log"))(t)
	must.Succeed(t, errors.Join(first.Qos(2, 0, false), first.Confirm(false), second.Qos(9, 0, true), second.Tx()))
	must.Get(first.Consume("jobs", "a", false, false, false, false, nil))(t)
	must.Get(first.Consume("log", "b", false, false, false, false, nil))(t)
	must.Get(second.Consume("jobs", "c", false, false, false, false, nil))(t)
	must.Get(second.Consume("own", "d", true, true, false, false, nil))(t)
	for _, queue := range []string{"jobs", "jobs", "jobs", "log"} {
		must.Get(must.Get(first.PublishWithDeferredConfirm("", queue, false, false, amqp.Publishing{Body: []byte("some")}))(t).WaitContext(c.ctx))(t)
	}
	name := fmt.Sprint(conn.LocalAddr(), " -> ", conn.RemoteAddr())
	own := client.ConnectionSearch{Connection: name}
	awaitRows(t, c, c.conn.SearchConsumers, own, func(c client.ConsumerInfo) string { return c.Tag + " " + consumerInWords(c) },
		"a jobs/ stream=false channel=1 2 of 2 active=true exclusive=false acks=true",
		"b log/ stream=true channel=1 1 of 2 active=true exclusive=false acks=true",
		"c jobs/ stream=false channel=2 0 of 0 active=false exclusive=false acks=true",
		"d own/ stream=false channel=2 0 of 0 active=true exclusive=true acks=false")

	must.Succeed(t, admin.SetQuota(c.ctx, "/", 1))
	must.Get(c.conn.SearchConnections(c.ctx, own))(t) // Its node now knows of the quota.
	must.Succeed(t, first.Publish("", "own", false, false, amqp.Publishing{}))
	awaitRows(t, c, c.conn.SearchChannels, own, func(c client.ChannelInfo) string {
		return fmt.Sprint(c.Number, c.Prefetch, c.GlobalPrefetch, c.Unacked, c.Unconfirmed, c.Confirms, c.Transactional, c.Consumers)
	}, "1 2 0 3 1 true false 2", "2 0 9 0 0 false true 2")
	inWords := func(c client.ConnectionInfo) string {
		return fmt.Sprintln(c.ClientName, c.Protocol, c.Node, c.User, c.VHost, c.TLS, c.Channels, c.Consumers, c.Properties["team"], c.Properties["essay"], c.Held)
	}
	want := "packer amqp " + c.Nodes[1].Name + " guest / false 2 4 shop null "
	awaitRows(t, c, c.conn.SearchConnections, own, inWords, want+"true\n")
	must.Succeed(t, admin.SetQuota(c.ctx, "/", 0))
	awaitRows(t, c, c.conn.SearchConnections, own, inWords, want+"false\n")

	must.Succeed(t, admin.CloseConnection(c.ctx, name, "stuck worker"))
	if rows := must.Get(c.conn.SearchConnections(c.ctx, own))(t).Items; len(rows) > 0 {
		t.Errorf("a closed connection is listed: %v", rows)
	}
	if why := <-closed; why.Code != 320 || why.Reason != "CONNECTION_FORCED - stuck worker" {
		t.Errorf("the client is told %v", why)
	}
	if info := must.Get(c.conn.Queue("jobs").Info(c.ctx))(t); info.Ready != 3 {
		t.Errorf("%d messages are ready, want all 3", info.Ready)
	}
}

func (c watched) goClient(t *testing.T) {
	admin, conn := c.conn.Admin(), must.Get(client.Dial(c.ctx, c.URL(), client.ConnectionName("billing")))(t)
	defer func() { must.Succeed(t, conn.Close()) }()
	queue, stream := must.Get(conn.DeclareQueue(c.ctx, "bills"))(t), must.Get(conn.DeclareStream(c.ctx, "ledger"))(t)
	must.Succeed(t, queue.Publish(c.ctx, nil))
	redelivered, ignore := make(chan bool, 8), func(context.Context, *client.Record) error { return nil }
	go func() {
		_ = queue.Consume(c.ctx, func(ctx context.Context, m *client.Message) error {
			redelivered <- m.Redelivered()
			<-ctx.Done()
			return nil
		}, client.Prefetch(5), client.Concurrency(5))
	}()
	go func() { _ = stream.Read(c.ctx, ignore) }()
	own := client.ConnectionSearch{Search: client.Search{Text: "BILLING"}, Order: "queue"}
	rows := []string{"bills/ stream=false channel=0 1 of 5 active=true exclusive=false acks=true", "ledger/ stream=true channel=0 0 of 0 active=true exclusive=false acks=false"}
	awaitRows(t, c, c.conn.SearchConsumers, own, consumerInWords, rows...)
	go func() { _ = stream.Group("audit").Consume(c.ctx, ignore) }()
	awaitRows(t, c, c.conn.SearchConsumers, own, consumerInWords, append(rows, "ledger/audit stream=true channel=0 0 of 0 active=true exclusive=false acks=true")...)

	listed := awaitRows(t, c, c.conn.SearchConnections, client.ConnectionSearch{Protocol: "grpc"}, func(c client.ConnectionInfo) string {
		return fmt.Sprint(c.ClientName, ", ", c.Properties["product"], ", ", c.Consumers)
	}, "server.test, Ferry Go client, 0", "billing, Ferry Go client, 3")
	must.Succeed(t, admin.CloseConnection(c.ctx, listed[1].Connection, ""))
	if first, second := <-redelivered, <-redelivered; first || !second {
		t.Errorf("the deliveries are marked %v and %v, want the second alone", first, second)
	}

	// Two calls on one socket have a name each.
	broker := stub(t, c.GRPCAddress(0))
	kept := subscribe(c.ctx, t, broker, &api.Subscribe{Queue: "own"})
	ended := subscribe(c.ctx, t, broker, &api.Subscribe{Queue: "own"})
	pair := awaitRows(t, c, c.conn.SearchConsumers, client.ConnectionSearch{Queue: "own"}, func(c client.ConsumerInfo) string {
		return fmt.Sprint(strings.Contains(c.Connection, " #"))
	}, "false", "true")
	must.Succeed(t, admin.CloseConnection(c.ctx, pair[1].Connection, "one too many"))
	if _, err := ended.Recv(); err == nil || !strings.Contains(err.Error(), "Unavailable desc = one too many") {
		t.Errorf("the call ends with %v", err)
	}
	must.Succeed(t, c.conn.Queue("own").Publish(c.ctx, nil))
	must.Get(kept.Recv())(t)
}

func (c watched) rocketMQ(t *testing.T) {
	admin := c.conn.Admin()
	must.Get(c.conn.DeclareStream(c.ctx, "orders"))(t)
	member := must.Get(rocketmq.NewPushConsumer(consumer.WithNsResolver(primitive.NewPassthroughResolver([]string{c.RocketMQAddress(0)})),
		consumer.WithGroupName("shippers"), consumer.WithInstance("shipper")))(t)
	must.Succeed(t, errors.Join(member.Subscribe("orders", consumer.MessageSelector{}, func(context.Context, ...*primitive.MessageExt) (consumer.ConsumeResult, error) {
		return consumer.ConsumeSuccess, nil
	}), member.Start()))
	defer func() { _ = member.Shutdown() }()
	var rows []client.ConsumerInfo
	proctest.Await(t, "the client is listed", func() bool {
		rows = must.Get(c.conn.SearchConsumers(c.ctx, client.ConnectionSearch{Queue: "orders", Protocol: "rocketmq"}))(t).Items
		return len(rows) > 0
	})
	if got := consumerInWords(rows[0]); got != "orders/shippers stream=true channel=0 0 of 0 active=true exclusive=false acks=true" ||
		!strings.HasSuffix(rows[0].ClientName, "@shipper") || rows[0].Tag != rows[0].ClientName {
		t.Errorf("the consumer is %+v", rows[0])
	}
	must.Succeed(t, admin.CloseConnection(c.ctx, rows[0].Connection, ""))
	awaitRows(t, c, c.conn.SearchConsumers, client.ConnectionSearch{Connection: rows[0].Connection}, consumerInWords)
}

func (c watched) pagesAndSight(t *testing.T) {
	admin := c.conn.Admin()
	must.Succeed(t, errors.Join(admin.CreateVHost(c.ctx, "shop"), admin.CreateUser(c.ctx, "ann", "secret")))
	must.Succeed(t, admin.Grant(c.ctx, "ann", client.Permissions{VHost: "shop", Configure: ".*", Write: ".*", Read: ".*"}))
	asAnn := func(url string) string { return strings.Replace(url, "guest:guest", "ann:secret", 1) + "shop" }
	for i, name := range []string{"w3", "w1", "w4", "w0", "w2"} {
		dialNamed(t, asAnn(c.AMQPURL(i%3)), name)
	}
	for _, vhost := range []string{"", "shop"} {
		channel := must.Get(dialNamed(t, c.AMQPURL(0)+vhost, "boss").Channel())(t)
		must.Get(channel.QueueDeclare("seen", false, false, false, false, nil))(t)
		must.Get(channel.Consume("seen", "", false, false, false, false, nil))(t)
	}
	awaitRows(t, c, c.conn.SearchConnections, client.ConnectionSearch{Search: client.Search{AllVHosts: true, Limit: 3}, User: "ann"}, clientName, "w3", "w1", "w4")
	shop := dial(t, c.URL()+"shop")
	paged := client.ConnectionSearch{Search: client.Search{Text: `^w[0-3]$`, Regex: true, Offset: 1, Limit: 2}, Order: "client", Reverse: true}
	awaitRows(t, c, shop.SearchConnections, paged, clientName, "w2", "w1")
	if page := must.Get(shop.SearchConnections(c.ctx, paged))(t); len(page.SilentNodes) == 0 && (page.Matched != 4 || page.Total != 7) {
		t.Errorf("%d of %d match, want 4 of 7", page.Matched, page.Total)
	}
	for _, bad := range []client.ConnectionSearch{
		{Order: "age"}, {Protocol: "mqtt"}, {Search: client.Search{Text: "(", Regex: true}},
		{Search: client.Search{Offset: -1}}, {Search: client.Search{Offset: 99_999, Limit: 2}},
	} {
		if _, err := c.conn.SearchConnections(c.ctx, bad); !errors.Is(err, client.ErrInvalid) {
			t.Errorf("%+v gives %v", bad, err)
		}
	}

	ann, everywhere := dial(t, asAnn(c.URL())), client.Search{AllVHosts: true}
	awaitRows(t, c, ann.SearchConnections, client.ConnectionSearch{Search: everywhere, Order: "client"}, clientName, "server.test", "w0", "w1", "w2", "w3", "w4")
	awaitRows(t, c, ann.SearchChannels, client.ConnectionSearch{Search: everywhere}, func(c client.ChannelInfo) string { return c.Connection })
	boss := awaitRows(t, c, ann.SearchConsumers, client.ConnectionSearch{Search: everywhere}, func(c client.ConsumerInfo) string { return c.User + " " + c.VHost }, "guest shop")
	if err := ann.Admin().CloseConnection(c.ctx, boss[0].Connection, ""); !errors.Is(err, client.ErrNotFound) {
		t.Errorf("closing another's connection gives %v", err)
	}
	if _, err := ann.Admin().CloseUserConnections(c.ctx, "guest", ""); !errors.Is(err, client.ErrForbidden) {
		t.Errorf("closing all of another's gives %v", err)
	}
	if closed := must.Get(ann.Admin().CloseUserConnections(c.ctx, "ann", ""))(t); closed != 5 {
		t.Errorf("%d were closed, want all 5 but the one that asked", closed)
	}
}

func (c watched) frozenNode(t *testing.T) {
	leader := c.Leader()
	frozen, asked := (leader+1)%3, api.NewClientsClient(plainConn(t, c.GRPCAddress(leader)))
	dialNamed(t, c.AMQPURL(leader), "awake")
	c.Freeze(frozen)
	defer c.AwaitReady(frozen)
	defer c.Thaw(frozen)
	got := must.Get(asked.SearchConnections(c.ctx, &api.SearchConnectionsRequest{Search: &api.Search{Text: "awake"}}))(t)
	if len(got.GetConnections()) != 1 || !slices.Contains(got.GetFound().GetSilentNodes(), c.Nodes[frozen].Name) {
		t.Errorf("the list is %v, want one row, and %s named as silent", got, c.Nodes[frozen].Name)
	}
}

func (c watched) slowResume(t *testing.T) {
	leader := c.Leader()
	old, next := stub(t, c.GRPCAddress(leader)), stub(t, c.GRPCAddress((leader+1)%3))
	connect := func(broker api.BrokerClient) (context.Context, api.Broker_ConnectClient) {
		ticks := must.Get(broker.Connect(c.ctx, &api.ConnectRequest{ResumeKey: "slow"}))(t)
		return onConnection(c.ctx, must.Get(ticks.Recv())(t).GetConnection()), ticks
	}
	ctx, ticks := connect(old)
	must.Get(old.DeclareQueue(ctx, &api.DeclareQueueRequest{Name: "replies", Exclusive: true}))(t)
	must.Get(old.Publish(ctx, &api.PublishRequest{Queue: "replies", Message: &api.Message{Body: []byte("kept")}}))(t)
	if tick := must.Get(ticks.Recv())(t); tick.GetHeld() != "" {
		t.Errorf("an idle connection's tick is %v", tick)
	}
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		c.Stop(leader)
	}()
	defer func() { <-stopped }()
	for err := error(nil); err == nil; {
		_, err = ticks.Recv()
	}
	time.Sleep(1500 * time.Millisecond) // This is the client's slowness.
	ctx, _ = connect(next)
	if got := drain(ctx, t, next, "replies"); !slices.Equal(got, []string{"kept"}) {
		t.Errorf("the queue has %q", got)
	}
}

func onConnection(ctx context.Context, id uint64) context.Context {
	return metadata.AppendToOutgoingContext(ctx, api.ConnectionKey, fmt.Sprint(id))
}

func TestTenThousandConnectionsComeInPages(t *testing.T) {
	const each = 5000
	_, servers := startInProcess(t, 3)
	ctx, guest := testContext(t), fsm.Caller{User: "guest", VHost: fsm.DefaultVHost}
	var opening errgroup.Group
	opening.SetLimit(500)
	for i := range 2 * each {
		session := must.Get(servers[i%2].Node().Session())(t)
		opening.Go(func() error {
			_, err := session.Connect(guest, &fsm.Connect{}, node.Client{Protocol: node.AMQP, Peer: fmt.Sprint("client:", i), Name: fmt.Sprintf("%05d", i)})
			return err
		})
	}
	must.Succeed(t, opening.Wait())
	asker := must.Get(servers[2].Node().Session())(t)
	for _, q := range []node.ClientQuery{{Offset: 300, Limit: 100}, {Offset: 2*each - 40, Limit: 100}, {}} {
		q.Sort = "client"
		var page node.Page[node.ConnectionInfo]
		proctest.Await(t, "every node answers", func() bool {
			began := time.Now()
			page = must.Get(asker.ListConnections(ctx, guest, q))(t)
			t.Logf("%d rows from %d take %v", len(page.Rows), q.Offset, time.Since(began))
			return len(page.Silent) == 0
		})
		if want := min(cmp.Or(q.Limit, 2*each), 2*each-q.Offset); len(page.Rows) != want || page.Matched != 2*each {
			t.Fatalf("%d rows of %d, want %d of %d", len(page.Rows), page.Matched, want, 2*each)
		}
		for i, row := range page.Rows {
			if row.ClientName != fmt.Sprintf("%05d", q.Offset+i) {
				t.Fatalf("row %d is %s", q.Offset+i, row.ClientName)
			}
		}
	}
	if count := must.Get(asker.CountClients(ctx, guest, ""))(t); len(count.Silent) == 0 && count.Connections != 2*each {
		t.Errorf("the count is %+v", count)
	}
}
