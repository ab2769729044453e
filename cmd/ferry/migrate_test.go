package main

import (
	"bytes"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"reflect"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/ferrymq/ferry/ferrytest"
	"github.com/ferrymq/ferry/internal/proctest"
)

// A crossing has one Ferry stand in for RabbitMQ. interop/clients has the test with a real one.
type crossing struct {
	shell
	old      shell
	from, to *amqp.Channel
	oldURL   string
	target   *ferrytest.Cluster
}

func newCrossing(t *testing.T) crossing {
	t.Parallel()
	from, to := ferrytest.StartCluster(t, 1), ferrytest.StartCluster(t, 1)
	c := crossing{shell: shell{t: t, url: to.URL()}.with("FERRY_FROM=http://" + from.HTTPAddress(0)), old: shell{t: t, url: from.URL()}, oldURL: from.AMQPURL(0), target: to}
	rename, err := http.NewRequest(http.MethodPut, "http://guest:guest@"+from.HTTPAddress(0)+"/api/cluster-name", strings.NewReader(`{"name": "old"}`))
	c.must(err)
	response, err := http.DefaultClient.Do(rename)
	c.must(err)
	c.must(response.Body.Close())
	c.from, c.to = c.open(from.AMQPURL(0)), c.open(to.AMQPURL(0))
	return c
}

func (c crossing) must(err error) {
	c.t.Helper()
	if err != nil {
		c.t.Fatal(err)
	}
}

func (c crossing) open(url string) *amqp.Channel {
	conn, err := amqp.Dial(url)
	c.must(err)
	c.t.Cleanup(func() { _ = conn.Close() })
	ch, err := conn.Channel()
	c.must(err)
	return ch
}

func (c crossing) fill(queue string, count int, flags ...string) {
	c.old.ok(append([]string{"queue", "declare", queue}, flags...)...)
	c.old.given(numbers(1, count)).ok("publish", "--queue", queue, "--lines")
}

func (c crossing) get(ch *amqp.Channel, queue string) (d amqp.Delivery) {
	c.t.Helper()
	proctest.Await(c.t, "a message in "+queue, func() (found bool) {
		var err error
		d, found, err = ch.Get(queue, false)
		c.must(err)
		return found
	})
	return d
}

func TestAMovedMessageIsWhatItWas(t *testing.T) {
	c := newCrossing(t)
	c.old.given("secret").ok("user", "add", "till")
	c.old.ok("user", "grant", "till", "--all")
	c.old.ok("queue", "declare", "dead")
	c.old.ok("queue", "declare", "orders", "--dead-letter-queue", "dead")
	c.old.ok("queue", "bind", "orders", "amq.topic", "order.*")
	till := c.open(strings.Replace(c.oldURL, "guest:guest", "till:secret", 1))
	for range 2 {
		c.must(till.Publish("amq.topic", "order.new", false, false, amqp.Publishing{
			Headers:     amqp.Table{"CC": []any{"dead"}, "small": int16(7), "nested": amqp.Table{"bytes": []byte{0xff}}, "x-order-key": "k"},
			ContentType: "text/plain", ContentEncoding: "identity", DeliveryMode: 2, Priority: 3, CorrelationId: "c", ReplyTo: "r", Expiration: "600000",
			MessageId: "m", Timestamp: time.Unix(1_700_000_000, 0), Type: "t", UserId: "till", AppId: "a", Body: []byte("soup"),
		}))
	}
	c.must(c.get(c.from, "orders").Reject(false))
	want := map[string]amqp.Delivery{"orders": c.get(c.from, "orders"), "dead": c.get(c.from, "dead")}
	c.must(c.from.Close())

	c.shows("This would move 2 messages.", "migrate", "--dry-run")
	c.prints("[]\n", "queue", "list", "--json")
	c.shows("Moved 2 messages from 2 queues.", "migrate")
	for queue, want := range want {
		got := c.get(c.to, queue)
		if want.Acknowledger, want.DeliveryTag = got.Acknowledger, got.DeliveryTag; !reflect.DeepEqual(got, want) {
			t.Errorf("%s has\n%+v, want\n%+v", queue, got, want)
		}
	}
	c.must(c.to.Nack(0, true, true))
	c.ok("queue", "redrive", "dead")
	c.prints("soup\nsoup\n", "consume", "orders", "--count", "2")
	c.shows("Moved 0 messages from 0 queues.", "migrate")
}

func TestAMigrationLeavesWhatItCannotMoveSafely(t *testing.T) {
	c := newCrossing(t)
	c.fill("long", 3000)
	c.fill("fleeting", 50, "--auto-delete")
	c.fill("narrow", 30)
	c.fill("heavy", 30)
	c.fill("waiting", 2)
	c.fill("busy", 3)
	c.must(c.from.Qos(1, 0, false))
	_, err := c.from.Consume("busy", "", false, false, false, false, nil)
	c.must(err)
	_, err = c.from.QueueDeclare("private", false, false, true, false, nil)
	c.must(err)
	c.ok("policy", "set", "narrow", "narrow", "--max-length", "20")
	c.ok("policy", "set", "heavy", "heavy", "--max-length-bytes", "12")

	j := c.job("migrate", "--leave", "^wait", "--timeout", "2s").start().exits(1)
	for _, want := range []string{
		"full in Ferry", `queue "narrow" in "/", with 10 messages`, `queue "heavy" in "/", with 20 messages`,
		"has consumers in RabbitMQ", `queue "busy"`, "exclusive to a connection", `queue "waiting"`, "Moved 3080 messages from 4 queues.",
	} {
		if !strings.Contains(j.stdout.String(), want) {
			t.Errorf("the report lacks %s:\n%s%s", want, &j.stdout, &j.stderr)
		}
	}
	c.prints(numbers(1, 3000), "consume", "long", "--count", "3000")
	c.old.ok("queue", "info", "fleeting")
	c.prints(numbers(1, 50), "consume", "fleeting", "--count", "50")

	follow := c.job("migrate", "--follow", "--messages-only").start()
	follow.await(&follow.stderr, `queue "busy" in "/" is left: it has consumers`)
	c.must(c.from.Close())
	c.old.ok("publish", "--queue", "long", "--delay", "700ms", "late")
	for queue, count := range map[string]int{"narrow": 30, "heavy": 30, "busy": 3, "waiting": 2} {
		c.prints(numbers(1, count), "consume", queue, "--count", fmt.Sprint(count))
	}
	c.prints("late\n", "consume", "long", "--count", "1")
	follow.signal(os.Interrupt).exits(0).await(&follow.stdout, "Moved 36 messages from 5 queues.")
}

func TestAMessageThatFerryRefusesCostsNoOther(t *testing.T) {
	c := newCrossing(t)
	_, err := c.from.QueueDeclare("strict", true, false, false, false, amqp.Table{"x-queue-type": "quorum", "x-delivery-limit": int32(0)})
	c.must(err)
	c.old.ok("queue", "bind", "strict", "amq.topic", "#")
	c.must(c.from.Tx())
	for i, padding := range []int{0, 131_020, 0} { // The second fills a frame.
		c.must(c.from.Publish("amq.topic", "k", false, false, amqp.Publishing{Body: fmt.Append(nil, i), Headers: amqp.Table{"trace": make([]byte, padding)}}))
	}
	c.must(c.from.TxCommit())

	said := c.job("migrate", "--timeout", "2s").start().exits(1).stdout.String()
	if !strings.Contains(said, "too large for an AMQP frame") || !strings.Contains(said, "dropped them):\n  2 messages of queue \"strict\"") || strings.Contains(said, "twice") {
		t.Errorf("the report is:\n%s", said)
	}
	c.old.prints("1\n", "consume", "strict", "--count", "1")
	c.shows("Moved 1 message from 1 queue.", "migrate")
	for _, want := range []string{"0", "2"} {
		if got := c.get(c.to, "strict"); string(got.Body) != want || got.Exchange != "amq.topic" || got.RoutingKey != "k" || len(got.Headers) != 1 {
			t.Errorf("message %s has become %+v", want, got)
		}
	}
}

func TestAMigrationSaysWhatItIsUnsureOf(t *testing.T) {
	c := newCrossing(t)
	c.fill("orders", 4)
	c.get(c.from, "orders")
	target, err := url.Parse(c.target.AMQPURL(0))
	c.must(err)
	for _, flags := range [][]string{{"--from-amqp", "amqp://" + target.Host}, {"--from", "http://" + c.target.HTTPAddress(0)}} {
		j := c.job(append([]string{"migrate"}, flags...)...).start().exits(1)
		j.await(&j.stdout, "leads to this Ferry cluster")
	}

	j := c.job("migrate", "--amqp-port", c.loseFirstCommitOK(target)).start().exits(0)
	j.await(&j.stdout, `Perhaps moved twice .*\n  3 messages of queue "orders"`)
	j.await(&j.stderr, `had not acknowledged 1 of the messages of queue "orders"`)
	c.prints(numbers(2, 4)+numbers(2, 4), "consume", "orders", "--count", "6")
}

// loseFirstCommitOK returns the port of a relay, which hangs up once in place of that answer.
func (c crossing) loseFirstCommitOK(broker *url.URL) (port string) {
	const commitOK = "\x00\x00\x00\x04\x00\x5a\x00\x15\xce"
	listener := listen(c.t, net.JoinHostPort(broker.Hostname(), "0"))
	var lost atomic.Bool
	relay := func(near, far net.Conn) {
		defer near.Close()    //nolint:errcheck // It is hanging up.
		defer far.Close()     //nolint:errcheck // Likewise.
		go io.Copy(far, near) //nolint:errcheck // It ends with either.
		for buffer := make([]byte, 4096); ; {
			n, err := far.Read(buffer)
			if err != nil || bytes.Contains(buffer[:n], []byte(commitOK)) && !lost.Swap(true) {
				return
			}
			_, _ = near.Write(buffer[:n]) // The far end closes too.
		}
	}
	go func() {
		for near, err := listener.Accept(); err == nil; near, err = listener.Accept() {
			if far, err := net.Dial("tcp", broker.Host); err == nil {
				go relay(near, far)
			}
		}
	}()
	return fmt.Sprint(listener.Addr().(*net.TCPAddr).Port)
}

func TestAMigrationKeepsPasswordsToItself(t *testing.T) {
	c := newCrossing(t)
	api := strings.TrimPrefix(c.env[0], "FERRY_FROM=http://")
	for _, said := range []string{
		c.fails("--from has a password", "migrate", "--from", "http://admin:hunter2@"+api),
		c.fails("set FERRY_FROM_PASSWORD", "migrate", "--from", "http://admin@"+api),
		c.fails("takes its login from --from", "migrate", "--from-amqp", "amqp://admin:hunter2@"+api),
		c.with("FERRY_FROM_PASSWORD=hunter2#/?").fails(`has refused user "admin"`, "migrate", "--from", "http://admin@"+api),
		c.with("FERRY_FROM=admin:hunter2@"+api).fails("not the URL of a management API", "migrate"),
		c.with("FERRY_FROM=http://admin:hunter2%@"+api).fails("two hex digits", "migrate"),
	} {
		if strings.Contains(said, "hunter2") {
			t.Errorf("an error has the password: %s", said)
		}
	}
}
