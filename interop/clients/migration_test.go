//go:build interop

package clients

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
	"golang.org/x/sync/errgroup"

	"github.com/ferrymq/ferry/internal/lab"
	"github.com/ferrymq/ferry/internal/proctest"
)

const depotDelay = 2 * time.Second

// The hash is of the password "other".
const depotDefinitions = `{
	"vhosts": [{"name": "depot"}],
	"users": [{"name": "porter", "password_hash": "c2FsdMKhY0a6OX4rdNMv12dxNaQzfnN4tMsY7XFPsAVXRtUn", "tags": "administrator"}],
	"permissions": [
		{"user": "porter", "vhost": "depot", "configure": ".*", "write": ".*", "read": ".*"},
		{"user": "porter", "vhost": "/", "configure": ".*", "write": ".*", "read": ".*"}
	],
	"policies": [{"vhost": "depot", "name": "patient", "pattern": "^classic$", "definition": {"retry-delay": 500}}],
	"exchanges": [{"vhost": "depot", "name": "parcels", "type": "direct"}],
	"queues": [
		{"vhost": "depot", "name": "classic", "arguments": {"x-max-priority": 3}},
		{"vhost": "depot", "name": "quorum", "arguments": {"x-queue-type": "quorum"}},
		{"vhost": "depot", "name": "fleeting", "auto_delete": true},
		{"vhost": "depot", "name": "ledger", "arguments": {"x-queue-type": "stream"}},
		{"vhost": "depot", "name": "delay", "arguments": {"x-message-ttl": 2000, "x-dead-letter-exchange": "", "x-dead-letter-routing-key": "due"}},
		{"vhost": "depot", "name": "due"}
	],
	"bindings": [
		{"vhost": "depot", "source": "parcels", "destination": "classic", "destination_type": "queue", "routing_key": "to classic"},
		{"vhost": "depot", "source": "parcels", "destination": "quorum", "destination_type": "queue", "routing_key": "to quorum"}
	]
}`

// startDepot runs RabbitMQ with definitions that Ferry has exported.
func startDepot(t *testing.T) lab.RabbitMQ {
	l, err := lab.New(t.TempDir())
	check(t, err)
	t.Cleanup(func() { check(t, l.Close()) })
	l.Nodes = 1
	rabbit, err := l.StartRabbitMQ(t.Context(), true)
	check(t, err)

	exporter := broker{proctest.StartCluster(t, 1)}
	exporter.ferry(t, depotDefinitions, "definitions", "import", "-")
	exporter.ferry(t, "", "queue", "declare", "native", "--delivery-limit", "3", "--retry-delay", "1s")
	export := exporter.ferry(t, "", "definitions", "export")
	exporter.KillAll()
	response, err := http.Post(rabbit.HTTPURLs[0]+"/api/definitions", "application/json", strings.NewReader(export))
	check(t, err)
	answer, _ := io.ReadAll(response.Body) // It only explains the status.
	if check(t, response.Body.Close()); response.StatusCode != http.StatusNoContent {
		t.Fatalf("RabbitMQ has refused an export: %s %s\n%s", response.Status, answer, export)
	}
	return rabbit
}

func TestMigration(t *testing.T) {
	t.Parallel()
	rabbit, b := startDepot(t), broker{proctest.StartCluster(t, 3)}
	from, to := strings.Replace(rabbit.AMQPURLs[0], "guest:guest", "porter:other", 1)+"/depot", "amqp://porter:other@"+b.AMQPAddress(0)+"/depot"
	api := strings.Replace(rabbit.HTTPURLs[0], "guest:guest", "porter", 1)
	var output bytes.Buffer
	migrate := func() *exec.Cmd {
		cmd := exec.CommandContext(t.Context(), proctest.Binary(t), "migrate", "--from", api, "--follow", "--leave", "^delay$")
		cmd.Env, cmd.Stdout, cmd.Stderr = []string{"FERRY_URL=" + b.URL(), "FERRY_FROM_PASSWORD=other"}, &output, &output
		check(t, cmd.Start())
		return cmd
	}

	const backlog = 10_000
	queues, confirmed := []string{"classic", "quorum"}, make([]int, 2)
	publishing, stopPublishing := context.WithCancel(t.Context())
	var publishers errgroup.Group
	for i, queue := range queues {
		ch := openChannel(t, from)
		publishers.Go(func() (err error) {
			confirmed[i], err = publishParcels(publishing, ch, queue, backlog)
			return err
		})
	}
	source := openChannel(t, from)
	publishNumbers(t, source, "fleeting", 100)
	awaitDepth(t, source, "quorum", func(depth int) bool { return depth >= backlog })

	killed := migrate()
	proctest.Await(t, "the definitions are copied", func() bool { return strings.Contains(b.ferry(t, "", "user", "list"), "porter") })
	target := openChannel(t, to)
	awaitDepth(t, target, "quorum", func(depth int) bool { return depth >= backlog/10 })
	check(t, killed.Process.Kill())
	_ = killed.Wait() // It was killed.

	again := migrate()
	sent := time.Now()
	check(t, source.PublishWithContext(t.Context(), "", "delay", false, false, amqp.Publishing{Body: []byte("later")}))
	due := next(t, consume(t, target, "due", nil))
	if death := fmt.Sprint(due.Headers["x-first-death-queue"], " ", due.Headers["x-first-death-reason"]); time.Since(sent) < depotDelay || death != "delay expired" {
		t.Errorf("the delayed message came after %v, with the headers %v", time.Since(sent), due.Headers)
	}
	stopPublishing()
	check(t, publishers.Wait())
	for i, queue := range queues {
		expectParcels(t, openChannel(t, to), queue, confirmed[i])
		awaitDepth(t, source, queue, func(depth int) bool { return depth == 0 })
	}
	expectNumbers(t, consume(t, target, "fleeting", nil), 0, 100)
	check(t, again.Process.Signal(os.Interrupt))
	if err := again.Wait(); err != nil || !strings.Contains(output.String(), "it is a stream") {
		t.Errorf("the migration ended with %v", err)
	}
	t.Logf("%v messages were confirmed, and the two runs said:\n%s", confirmed, &output)
}

func awaitDepth(t *testing.T, ch *amqp.Channel, queue string, wanted func(int) bool) {
	t.Helper()
	proctest.Await(t, queue+" has the depth wanted", func() bool {
		found, err := ch.QueueDeclarePassive(queue, false, false, false, false, nil)
		check(t, err)
		return wanted(found.Messages)
	})
}

// publishParcels publishes a backlog of numbers, and then up to 2,000 more a second until ctx ends. It returns how many were confirmed.
func publishParcels(ctx context.Context, ch *amqp.Channel, queue string, backlog int) (confirmed int, err error) {
	const batch = 200
	if err := ch.Confirm(false); err != nil {
		return 0, err
	}
	confirms := ch.NotifyPublish(make(chan amqp.Confirmation, batch))
	for pace := time.Tick(100 * time.Millisecond); ctx.Err() == nil; {
		for n := range batch {
			parcel := amqp.Publishing{Body: fmt.Append(nil, confirmed+n), DeliveryMode: amqp.Persistent, Priority: 2, UserId: "porter", Headers: amqp.Table{"kg": int32(7)}}
			if err := ch.Publish("parcels", "to "+queue, false, false, parcel); err != nil {
				return confirmed, err
			}
		}
		for range batch {
			if !(<-confirms).Ack {
				return confirmed, fmt.Errorf("RabbitMQ has refused a message for %s", queue)
			}
		}
		if confirmed += batch; confirmed >= backlog {
			<-pace
		}
	}
	return confirmed, nil
}

// expectParcels lets a number come again, and none be skipped.
func expectParcels(t *testing.T, ch *amqp.Channel, queue string, count int) {
	t.Helper()
	deliveries, err := ch.Consume(queue, "", true, false, false, false, nil)
	check(t, err)
	for want := 0; want < count; {
		d := next(t, deliveries)
		n, err := strconv.Atoi(string(d.Body))
		if check(t, err); n > want {
			t.Fatalf("%s has %d before %d", queue, n, want)
		}
		if d.Exchange != "parcels" || d.RoutingKey != "to "+queue || d.Priority != 2 || d.UserId != "porter" || len(d.Headers) != 1 || d.Headers["kg"] != int32(7) {
			t.Fatalf("a message has become %+v", d)
		}
		want = max(want, n+1)
	}
}
