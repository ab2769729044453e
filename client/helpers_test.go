package client_test

import (
	"context"
	"crypto/rand"
	"errors"
	"log"
	"reflect"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/ferrytest"
)

// brokerURL is a node shared by the examples, and by the tests that stop nothing.
var brokerURL, amqpURL string

func TestMain(m *testing.M) {
	broker, err := ferrytest.New(1)
	if err != nil {
		log.Fatal(err)
	}
	brokerURL, amqpURL = broker.URL(), broker.AMQPURL(0)
	m.Run()
	if err := broker.Close(); err != nil {
		log.Fatal(err)
	}
}

const patience = 40 * time.Second

// bounded keeps a fault from hanging the test.
func bounded(t *testing.T) context.Context { return lasting(t, patience) }

func lasting(t *testing.T, d time.Duration) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), d)
	t.Cleanup(cancel)
	return ctx
}

func dial(t *testing.T, url string) *client.Conn {
	t.Helper()
	conn, err := client.Dial(bounded(t), url)
	ok(t, err)
	t.Cleanup(func() { ok(t, conn.Close()) })
	return conn
}

// urlFor changes the login and virtual host of a test broker's URL.
func urlFor(url, login, vhost string) string {
	rest := strings.TrimPrefix(url, "ferry://")
	hosts, _, _ := strings.Cut(rest[strings.Index(rest, "@")+1:], "/")
	return "ferry://" + login + "@" + hosts + "/" + vhost
}

// freshVHost makes a virtual host on the shared node, and returns its name and URL.
func freshVHost(t *testing.T) (name, url string) {
	t.Helper()
	name = rand.Text()
	ok(t, dial(t, brokerURL).Admin().CreateVHost(bounded(t), name))
	return name, urlFor(brokerURL, "guest:guest", name)
}

// setUp gives a test a virtual host of its own, with the queue "q".
func setUp(t *testing.T) (context.Context, *client.Conn, client.Queue) {
	t.Helper()
	_, url := freshVHost(t)
	conn := dial(t, url)
	return bounded(t), conn, declare(t, conn, "q")
}

func declare(t *testing.T, conn *client.Conn, name string, opts ...client.QueueOption) client.Queue {
	t.Helper()
	q, err := conn.DeclareQueue(bounded(t), name, opts...)
	ok(t, err)
	return q
}

func ok(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func fails(t *testing.T, err error, kinds ...error) {
	t.Helper()
	for _, kind := range kinds {
		if !errors.Is(err, kind) {
			t.Fatalf("got %v; want an error that matches %q", err, kind)
		}
	}
}

// notSent checks that an error has these kinds, and leaves no doubt.
func notSent(t *testing.T, err error, kinds ...error) {
	t.Helper()
	fails(t, err, kinds...)
	if errors.Is(err, client.ErrOutcomeUnknown) || !strings.Contains(err.Error(), "nothing was sent") {
		t.Fatalf("got %v; want it to say that nothing was sent", err)
	}
}

func errOf[T any](_ T, err error) error { return err }

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("got %+v; want %+v", got, want)
	}
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

func receive[T any](t *testing.T, from <-chan T) (value T) {
	t.Helper()
	select {
	case value = <-from:
	case <-time.After(patience):
		t.Fatal("gave up waiting on a channel")
	}
	return value
}

func info(t *testing.T, q client.Queue) client.QueueInfo {
	t.Helper()
	got, err := q.Info(bounded(t))
	ok(t, err)
	return got
}

func get(t *testing.T, q client.Queue, opts ...client.GetOption) (d *client.Delivery) {
	t.Helper()
	eventually(t, "a message is ready", func() bool {
		var err error
		if d, err = q.Get(bounded(t), opts...); !errors.Is(err, client.ErrEmpty) {
			ok(t, err)
		}
		return d != nil
	})
	return d
}

// contents takes every ready message's body.
func contents(t *testing.T, q client.Queue) (bodies []string) {
	t.Helper()
	for range info(t, q).Ready {
		d := get(t, q)
		ok(t, d.Ack(bounded(t)))
		bodies = append(bodies, string(d.Body))
	}
	return bodies
}

// numbered makes the bodies "0", "1" and so on.
func numbered(n int) (bodies [][]byte) {
	for i := range n {
		bodies = append(bodies, []byte(strconv.Itoa(i)))
	}
	return bodies
}

// A consumer is a call of Consume in the background.
type consumer struct {
	cancel context.CancelFunc
	wait   func() error
}

// consume returns once the consumer has subscribed.
func consume(t *testing.T, q client.Queue, handler client.Handler, opts ...client.ConsumeOption) consumer {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	subscribed, result := make(chan struct{}), make(chan error, 1)
	go func() {
		result <- q.Consume(ctx, handler, append(opts, client.OnSubscribed(func() { close(subscribed) }))...)
	}()
	select {
	case <-subscribed:
	case err := <-result:
		t.Fatalf("Consume returned %v before it subscribed", err)
	}
	return consumer{cancel, sync.OnceValue(func() error { return receive(t, result) })}
}

func (c consumer) drain() error {
	c.cancel()
	return c.wait()
}

// forward makes a handler that acknowledges each message and passes it on.
func forward() (client.Handler, <-chan *client.Message) {
	messages := make(chan *client.Message, 1000)
	return func(_ context.Context, msg *client.Message) error {
		messages <- msg
		return nil
	}, messages
}
