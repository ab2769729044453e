//go:build interop && linux

package deploy_test

import (
	"crypto/rand"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/apache/rocketmq-client-go/v2"
	"github.com/apache/rocketmq-client-go/v2/primitive"
	"github.com/apache/rocketmq-client-go/v2/producer"
	"github.com/apache/rocketmq-client-go/v2/rlog"
	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/internal/must"
)

func init() { rlog.SetLogLevel("fatal") }

// An entrance is where the administrator's clients dial: the default ports of a host, plus an offset.
type entrance struct {
	host     string
	offset   int
	password string
}

func (e entrance) at(port int) string { return fmt.Sprintf("%s:%d", e.host, port+e.offset) }

func (e entrance) url(scheme string, port int) string {
	return scheme + "://admin:" + e.password + "@" + e.at(port) + "/"
}

func (e entrance) dial(t *testing.T) *client.Conn {
	t.Helper()
	conn := must.Get(client.Dial(t.Context(), e.url("ferry", 7672)))(t)
	t.Cleanup(func() { _ = conn.Close() })
	return conn
}

// servesEveryProtocol also checks that the node tells clients to come back the same way.
func (e entrance) servesEveryProtocol(t *testing.T) {
	t.Helper()
	ctx, conn, name := t.Context(), e.dial(t), rand.Text()
	nodes := must.Get(conn.Admin().Cluster(ctx))(t).Nodes
	if !slices.ContainsFunc(nodes, func(n client.Node) bool { return n.Address == e.at(7672) }) {
		t.Errorf("no node advertises %s: %+v", e.at(7672), nodes)
	}
	must.Succeed(t, must.Get(conn.DeclareQueue(ctx, name))(t).Publish(ctx, []byte("from gRPC")))

	rabbit := must.Get(amqp.Dial(e.url("amqp", 5672)))(t)
	if got, _, err := must.Get(rabbit.Channel())(t).Get(name, true); string(got.Body) != "from gRPC" {
		t.Errorf("AMQP got %q, %v", got.Body, err)
	}
	must.Succeed(t, rabbit.Close())

	key := primitive.Credentials{AccessKey: name, SecretKey: rand.Text()}
	must.Succeed(t, conn.Admin().CreateAccessKey(ctx, client.AccessKey{ID: key.AccessKey, User: "admin"}, key.SecretKey))
	must.Succeed(t, e.sendToRocketMQ(t, key))
	if route := e.route(t); !strings.Contains(route, `{0:"`+e.at(9876)+`"`) {
		t.Errorf("the route does not lead to %s: %s", e.at(9876), route)
	}

	if status, body := get(t, http.DefaultClient, e.url("http", 15672)+"api/cluster"); status != http.StatusOK {
		t.Errorf("HTTP got %d %s", status, body)
	}
}

// get gives a status of 0 if nothing answers.
func get(t *testing.T, c *http.Client, url string) (status int, body string) {
	response, err := c.Get(url)
	if err != nil {
		return 0, err.Error()
	}
	defer func() { _ = response.Body.Close() }()
	return response.StatusCode, string(must.Get(io.ReadAll(response.Body))(t))
}

func (e entrance) sendToRocketMQ(t *testing.T, key primitive.Credentials) error {
	nameServer := must.Get(net.ResolveTCPAddr("tcp4", e.at(9876)))(t).String() // This client takes no host name.
	p := must.Get(rocketmq.NewProducer(producer.WithNsResolver(primitive.NewPassthroughResolver([]string{nameServer})),
		producer.WithCredentials(key), producer.WithInstanceName(rand.Text()), producer.WithSendMsgTimeout(time.Minute)))(t)
	must.Succeed(t, p.Start())
	defer func() { must.Succeed(t, p.Shutdown()) }()
	_, err := p.SendSync(t.Context(), primitive.NewMessage("rockets", []byte("from RocketMQ")))
	return err
}

func (e entrance) needsAnAccessKey(t *testing.T) {
	t.Helper()
	if err := e.sendToRocketMQ(t, primitive.Credentials{}); !strings.Contains(fmt.Sprint(err), "access key") {
		t.Errorf("an unsigned send got %v", err)
	}
}

// route asks as RocketMQ's clients do, which do not show the answer.
func (e entrance) route(t *testing.T) string {
	const header = `{"code":105,"extFields":{"topic":"rockets"}}`
	conn := must.Get(net.Dial("tcp", e.at(9876)))(t)
	defer func() { _ = conn.Close() }()
	must.Succeed(t, binary.Write(conn, binary.BigEndian, []uint32{uint32(4 + len(header)), uint32(len(header))}))
	must.Get(io.WriteString(conn, header))(t)
	var size uint32
	must.Succeed(t, binary.Read(conn, binary.BigEndian, &size))
	return string(must.Get(io.ReadAll(io.LimitReader(conn, int64(size))))(t))
}
