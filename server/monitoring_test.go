package server_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	rocketmq "github.com/apache/rocketmq-client-go/v2"
	"github.com/apache/rocketmq-client-go/v2/consumer"
	"github.com/apache/rocketmq-client-go/v2/primitive"
	"github.com/apache/rocketmq-client-go/v2/producer"
	"github.com/apache/rocketmq-client-go/v2/rlog"

	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/internal/must"
	"github.com/ferrymq/ferry/internal/proctest"
	"github.com/ferrymq/ferry/server"
)

// A scraped page has each series' value by its name and labels, as they are written.
type scraped struct {
	values map[string]float64
	types  map[string]string
}

func scrape(t *testing.T, c *proctest.Cluster, i int) scraped {
	t.Helper()
	var body []byte
	proctest.Await(t, "the node gives its metrics", func() bool {
		var status int
		status, body = c.Get(i, "/metrics")
		return status == http.StatusOK
	})
	s := scraped{map[string]float64{}, map[string]string{}}
	for line := range strings.Lines(string(body)) {
		if words := strings.Fields(line); words[0] != "#" {
			s.values[line[:strings.LastIndex(line, " ")]] = must.Get(strconv.ParseFloat(words[len(words)-1], 64))(t)
		} else if words[1] == "TYPE" {
			s.types[words[2]] = words[3]
		}
	}
	return s
}

// rows describes Ferry's metrics as the table of docs/monitoring.md does.
func (s scraped) rows() []string {
	rows, label := map[string]bool{}, regexp.MustCompile(`(\w+)="(?:[^"\\]|\\.)*"`)
	for series := range s.values {
		name, _, _ := strings.Cut(series, "{")
		var labels []string
		for _, match := range label.FindAllStringSubmatch(series, -1) {
			labels = append(labels, match[1])
		}
		if name = strings.TrimSuffix(name, "_count"); strings.HasPrefix(name, "ferry_") && s.types[name] != "" {
			rows[fmt.Sprint(name, " ", s.types[name], " ", labels)] = true
		}
	}
	return slices.Sorted(maps.Keys(rows))
}

func documentedMetrics(t *testing.T) (rows []string) {
	doc := must.Get(os.ReadFile("../docs/monitoring.md"))(t)
	for _, row := range regexp.MustCompile("(?m)^\\| `(ferry_\\w+)` \\| (\\w+) \\|([^|]*)\\|").FindAllStringSubmatch(string(doc), -1) {
		labels := strings.Fields(strings.ReplaceAll(row[3], ",", ""))
		slices.Sort(labels)
		rows = append(rows, fmt.Sprint(row[1], " ", row[2], " ", labels))
	}
	slices.Sort(rows)
	return rows
}

func TestMonitoring(t *testing.T) {
	t.Parallel()
	c, ctx := proctest.StartCluster(t, 3, smallSegments, func(c *server.Config) { c.MetricsQueues = 2 }), testContext(t)
	conn := dial(t, c.URL())

	t.Run("metrics", func(t *testing.T) {
		const odd = `a "queue"\ {é} 😀`
		for name, depth := range map[string]int{odd: 5, "second": 4, "third": 2, "fourth": 1} {
			must.Succeed(t, must.Get(conn.DeclareQueue(ctx, name))(t).PublishBatch(ctx, make([][]byte, depth)))
		}
		stream := must.Get(conn.DeclareStream(ctx, "log"))(t)
		must.Succeed(t, conn.Queue("log").Publish(ctx, nil))
		for _, name := range []string{"a", "b", "c"} {
			done, stop := context.WithCancel(ctx)
			must.Succeed(t, stream.Group(name).Consume(done, func(context.Context, *client.Record) error { stop(); return nil }))
			must.Succeed(t, stream.Group(name).Rewind(ctx, client.FromFirst()))
		}
		must.Get(conn.Queue("fourth").Purge(ctx))(t)
		var leaders, confirms float64
		for i := range c.Nodes {
			must.Get(dial(t, c.NodeURL(i)).Queues(ctx))(t) // The node has now applied it all.
			got := scrape(t, c, i)
			for series, want := range map[string]float64{
				`ferry_queue_messages{queue="a \"queue\"\\ {é} 😀",state="ready",vhost="/"}`: 5,
				`ferry_queue_stuck{queue="second",reason="no_consumers",vhost="/"}`:         1,
				`ferry_queue_published_total{queue="second",vhost="/"}`:                     4,
				`ferry_queue_messages{queue="",state="ready",vhost="/"}`:                    2,
				`ferry_queue_messages{queue="",state="kept",vhost="/"}`:                     1,
				`ferry_vhost_messages{state="ready",vhost="/"}`:                             11,
				`ferry_vhost_published_total{vhost="/"}`:                                    13,
				`ferry_vhost_discarded_total{reason="purged",vhost="/"}`:                    1,
				`ferry_vhost_stuck_queues{reason="idle_group",vhost="/"}`:                   1,
				`ferry_group_lag{group="a",stream="log",vhost="/"}`:                         1,
				`ferry_group_lag{group="",stream="",vhost="/"}`:                             1,
				`ferry_raft_has_leader`:                                                     1,
			} {
				if got.values[series] != want {
					t.Errorf("node %d has %s %v, want %v", i, series, got.values[series], want)
				}
			}
			for _, series := range []string{
				"ferry_node_fsync_seconds_sum", "ferry_raft_elections_total", "ferry_raft_commit_index", `ferry_node_connections{protocol="grpc"}`, "go_goroutines",
			} {
				if got.values[series] <= 0 {
					t.Errorf("node %d has no %s", i, series)
				}
			}
			if exported, documented := got.rows(), documentedMetrics(t); !slices.Equal(exported, documented) {
				t.Fatalf("a node exports\n%s\nand the docs have\n%s", strings.Join(exported, "\n"), strings.Join(documented, "\n"))
			}
			leaders, confirms = leaders+got.values["ferry_raft_leader"], confirms+got.values["ferry_node_confirm_seconds_count"]
		}
		if leaders != 1 || confirms < 5 || confirms > 13 {
			t.Errorf("the nodes have %v leaders and %v confirmed batches between them", leaders, confirms)
		}
	})

	t.Run("every node has the same history", func(t *testing.T) {
		seen := map[time.Time]client.Sample{}
		for i := range c.Nodes {
			through := dial(t, c.NodeURL(i))
			var history []client.Sample
			proctest.Await(t, "the chart shows all that is ready", func() bool {
				history = must.Get(through.Overview(ctx, client.OverviewScope{AllVHosts: true, History: time.Hour}))(t).History
				return history[len(history)-1].Ready == 11
			})
			var published float64
			for _, sample := range history {
				if earlier, found := seen[sample.Time]; found && earlier != sample {
					t.Errorf("node %d has %+v, and another has %+v", i, sample, earlier)
				}
				seen[sample.Time], published = sample, published+sample.Rates.Published
			}
			if len(history) != 300 || published == 0 {
				t.Errorf("node %d has %d samples, whose rates add up to %v", i, len(history), published)
			}
		}
	})

	t.Run("a healthy cluster logs nothing", func(t *testing.T) {
		before := []string{c.Log(0), c.Log(1), c.Log(2)}
		for i := range c.Nodes {
			comeAndGo(ctx, t, c, i)
		}
		overRocketMQ(ctx, t, c)
		for i := range c.Nodes {
			scrape(t, c, i)
			log := strings.TrimPrefix(c.Log(i), before[i])
			if strings.Contains(log, "new leader") {
				t.Skip("the machine is so busy that the cluster has had an election")
			} else if log != "" {
				t.Errorf("node %d logged:\n%s", i, log)
			}
		}
	})

	t.Run("a scrape needs a login, and no majority", func(t *testing.T) {
		must.Succeed(t, conn.Admin().CreateUser(ctx, "app", "secret"))
		for _, login := range []string{"", "app:secret@"} {
			response, err := http.Get("http://" + login + c.HTTPAddress(0) + "/metrics")
			must.Succeed(t, err)
			if must.Succeed(t, response.Body.Close()); response.StatusCode != http.StatusUnauthorized {
				t.Errorf("with the login %q, the status is %d", login, response.StatusCode)
			}
		}
		c.Kill(1)
		c.Kill(2)
		proctest.Await(t, "the node says that it has no leader", func() bool { return scrape(t, c, 0).values["ferry_raft_has_leader"] == 0 })
		if got := scrape(t, c, 0).values[`ferry_queue_messages{queue="second",state="ready",vhost="/"}`]; got != 4 {
			t.Errorf("without a majority, the queue has %v messages, want 4", got)
		}
	})
}

// comeAndGo passes several segments of messages through a node, with clients that leave politely, abruptly or without a word.
func comeAndGo(ctx context.Context, t *testing.T, c *proctest.Cluster, i int) {
	for _, address := range []string{c.GRPCAddress(i), c.AMQPAddress(i), c.RocketMQAddress(i), c.HTTPAddress(i)} {
		must.Succeed(t, must.Get(net.Dial("tcp", address))(t).Close()) // As a load balancer's probe does.
	}
	body := make([]byte, 16<<10)
	polite, channel := amqpChannel(t, c.AMQPURL(i))
	for range 20 {
		publishAMQP(t, channel, body).Wait()
	}
	if _, err := channel.QueueDeclarePassive("missing", false, false, false, false, nil); err == nil {
		t.Error("a missing queue was found")
	}
	must.Succeed(t, polite.Close())

	socket := must.Get(net.Dial("tcp", c.AMQPAddress(i)))(t)
	abrupt := must.Get(amqpOver(t, socket, c.AMQPURL(i), time.Minute).Channel())(t)
	receive(t, "a delivery", must.Get(abrupt.Consume("q", "", false, false, false, false, nil))(t))
	must.Succeed(t, errors.Join(socket.(*net.TCPConn).SetLinger(0), socket.Close()))

	conn := dial(t, c.NodeURL(i))
	must.Get(conn.DeclareQueue(ctx, "", client.Exclusive()))(t)
	must.Succeed(t, conn.Queue("q").PublishBatch(ctx, slices.Repeat([][]byte{body}, 20)))
	consuming, stop := context.WithCancel(ctx)
	defer stop()
	left := 40
	must.Succeed(t, conn.Queue("q").Consume(consuming, func(context.Context, *client.Message) error {
		if left--; left == 0 {
			stop()
		}
		return nil
	}))
	must.Succeed(t, conn.Close())
}

func overRocketMQ(ctx context.Context, t *testing.T, c *proctest.Cluster) {
	rlog.SetLogLevel("fatal")
	const name = "quiet"
	nodes := primitive.NewPassthroughResolver([]string{c.RocketMQAddress(0)})
	sender := must.Get(rocketmq.NewProducer(producer.WithNsResolver(nodes), producer.WithGroupName(name), producer.WithInstanceName(name+"-out")))(t)
	must.Succeed(t, sender.Start())
	must.Get(sender.SendSync(ctx, primitive.NewMessage(name, []byte("m"))))(t)
	member := must.Get(rocketmq.NewPushConsumer(consumer.WithNsResolver(nodes), consumer.WithGroupName(name), consumer.WithInstance(name+"-in"),
		consumer.WithConsumeFromWhere(consumer.ConsumeFromFirstOffset)))(t)
	arrived := make(chan bool, 16)
	must.Succeed(t, errors.Join(member.Subscribe(name, consumer.MessageSelector{}, func(context.Context, ...*primitive.MessageExt) (consumer.ConsumeResult, error) {
		arrived <- true
		return consumer.ConsumeSuccess, nil
	}), member.Start()))
	receive(t, "a RocketMQ message", arrived)
	must.Succeed(t, errors.Join(member.Shutdown(), sender.Shutdown()))
}
