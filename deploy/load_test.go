//go:build interop && linux

package deploy_test

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/internal/must"
	"github.com/ferrymq/ferry/internal/proctest"
)

// pace leaves the processors to the nodes.
const pace = 2 * time.Millisecond

// A load is a publisher and a consumer in Go, and an AMQP publisher. Each publisher numbers its messages from 0.
type load struct {
	byGo, byAMQP atomic.Int64 // How many are confirmed.
	received     sync.Map
}

// losesNothing restarts each node in turn under load. The Go client must see no error, and every confirmed message must arrive.
func losesNothing(t *testing.T, entrances []entrance, restart func(node int)) {
	queue := must.Get(entrances[0].dial(t).DeclareQueue(t.Context(), "load"))(t)
	publishing, stopPublishing := context.WithCancel(t.Context())
	consuming, stopConsuming := context.WithCancel(t.Context())
	var l load
	var publishers, consumer sync.WaitGroup
	defer func() {
		stopPublishing()
		stopConsuming()
		publishers.Wait()
		consumer.Wait()
	}()
	consumer.Go(func() {
		if err := queue.Consume(consuming, func(_ context.Context, msg *client.Message) error {
			l.received.Store(string(msg.Body), true)
			return nil
		}); err != nil {
			t.Errorf("consume: %v", err)
		}
	})
	publishers.Go(func() {
		for ; publishing.Err() == nil; time.Sleep(pace) {
			if err := queue.Publish(consuming, fmt.Append(nil, "go ", l.byGo.Load())); err != nil {
				t.Errorf("publish: %v", err)
				return
			}
			l.byGo.Add(1)
		}
	})
	publishers.Go(func() {
		for i := 0; publishing.Err() == nil; i++ {
			l.publishOverAMQP(publishing, entrances[i%len(entrances)])
			time.Sleep(pace)
		}
	})

	for node := range entrances {
		l.awaitProgress(t)
		restart(node)
	}
	l.awaitProgress(t)
	stopPublishing()
	publishers.Wait()
	for publisher, confirmed := range map[string]int64{"go ": l.byGo.Load(), "amqp ": l.byAMQP.Load()} {
		for i := range confirmed {
			body := fmt.Sprint(publisher, i)
			proctest.Await(t, body+" arrives", func() bool {
				_, arrived := l.received.Load(body)
				return arrived
			})
		}
	}
	t.Logf("all of %d and %d confirmed messages arrived", l.byGo.Load(), l.byAMQP.Load())
}

func (l *load) awaitProgress(t *testing.T) {
	t.Helper()
	byGo, byAMQP := l.byGo.Load(), l.byAMQP.Load()
	proctest.Await(t, "both publishers go on", func() bool { return l.byGo.Load() > byGo+50 && l.byAMQP.Load() > byAMQP+50 })
}

// publishOverAMQP returns when its connection fails. The next one repeats what was not confirmed.
func (l *load) publishOverAMQP(ctx context.Context, e entrance) {
	conn, err := amqp.DialConfig(e.url("amqp", 5672), amqp.Config{Dial: amqp.DefaultDial(2 * time.Second)})
	if err != nil {
		return
	}
	defer func() { _ = conn.Close() }()
	channel, err := conn.Channel()
	if err != nil || channel.Confirm(false) != nil {
		return
	}
	for ; ctx.Err() == nil; time.Sleep(pace) {
		confirmation, err := channel.PublishWithDeferredConfirm("", "load", true, false, amqp.Publishing{Body: fmt.Append(nil, "amqp ", l.byAMQP.Load())})
		if err != nil || !confirmation.Wait() {
			return
		}
		l.byAMQP.Add(1)
	}
}
