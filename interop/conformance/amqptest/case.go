// Package amqptest drives an AMQP 0-9-1 broker from the outside, for tests.
//
// A case begins with Start, which returns a Client. Every wait is bounded, and
// whatever the case named through the Client is deleted when it ends.
package amqptest

import (
	"crypto/rand"
	"fmt"
	"net"
	"reflect"
	"strconv"
	"sync"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

const (
	// Patience is how long a case waits for something that must happen.
	Patience = 30 * time.Second
	// Quiet is how long a case watches for something that must not happen.
	Quiet = 200 * time.Millisecond

	// hangUpLimit is under the 10 s after which a broker drops any unfinished handshake.
	hangUpLimit = 8 * time.Second
	// caseLimit is when a case's sockets are cut, which ends any call still blocked.
	caseLimit    = 90 * time.Second
	cleanupLimit = 5 * time.Second
	pollInterval = 15 * time.Millisecond
)

type (
	// Table is the client library's field table.
	Table = amqp.Table
	// Message is what is published.
	Message = amqp.Publishing
	// Delivery is what is received.
	Delivery = amqp.Delivery
)

// scope owns the sockets and names of one case.
type scope struct {
	t         *testing.T
	url       string
	otherURL  string
	prefix    string
	names     int
	queues    []string
	exchanges []string

	mu      sync.Mutex // Guards sockets, which the time limit cuts from another goroutine.
	sockets []net.Conn
}

// Start begins a parallel case and connects to the broker.
func Start(t *testing.T) *Client {
	t.Helper()
	t.Parallel()
	return StartAlone(t)
}

// StartAlone is Start for a case that does so much work that it would make others run out of time.
func StartAlone(t *testing.T) *Client {
	t.Helper()
	defeatTestCache()
	s := &scope{t: t, url: target.url, otherURL: target.otherURL, prefix: "conformance-" + rand.Text()[:12]}
	limit := time.AfterFunc(caseLimit, s.cutSockets)
	t.Cleanup(func() {
		if !limit.Stop() {
			t.Errorf("the case ran for more than %v", caseLimit)
		}
		s.cutSockets()
		s.deleteNames()
	})
	return s.connect(s.url, amqp.Config{})
}

func (s *scope) dial(url string) (net.Conn, error) {
	uri, err := amqp.ParseURI(url)
	if err != nil {
		return nil, err
	}
	socket, err := amqp.DefaultDial(Patience)("tcp", net.JoinHostPort(uri.Host, strconv.Itoa(uri.Port)))
	if err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.sockets = append(s.sockets, socket)
	return socket, nil
}

func (s *scope) cutSockets() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, socket := range s.sockets {
		_ = socket.Close()
	}
}

// deleteNames is best effort: a case is not failed for what follows its end.
func (s *scope) deleteNames() {
	if len(s.queues)+len(s.exchanges) == 0 {
		return
	}
	defer s.cutSockets()
	defer time.AfterFunc(cleanupLimit, s.cutSockets).Stop()
	conn, err := amqp.DialConfig(s.url, amqp.Config{Dial: func(_, _ string) (net.Conn, error) { return s.dial(s.url) }})
	if err != nil {
		return
	}
	defer func() { _ = conn.Close() }()
	var ch *amqp.Channel
	open := func() bool {
		if ch == nil || ch.IsClosed() {
			ch, err = conn.Channel()
		}
		return err == nil
	}
	for _, queue := range s.queues {
		if open() {
			_, _ = ch.QueueDelete(queue, false, false, false)
		}
	}
	for _, exchange := range s.exchanges {
		if open() {
			_ = ch.ExchangeDelete(exchange, false, false)
		}
	}
}

// Name returns a name that no other case or run uses.
func (s *scope) Name() string {
	s.names++
	return fmt.Sprintf("%s-%d", s.prefix, s.names)
}

// QueueName returns a fresh name; a queue declared under it is deleted when the case ends.
func (s *scope) QueueName() string { return s.OwnQueue(s.Name()) }

// ExchangeName is QueueName for exchanges.
func (s *scope) ExchangeName() string { return s.OwnExchange(s.Name()) }

// OwnQueue has the named queue deleted when the case ends.
func (s *scope) OwnQueue(name string) string {
	s.queues = append(s.queues, name)
	return name
}

// OwnExchange has the named exchange deleted when the case ends.
func (s *scope) OwnExchange(name string) string {
	s.exchanges = append(s.exchanges, name)
	return name
}

// URI is the broker's URL, parsed.
func (s *scope) URI() amqp.URI {
	uri, _ := amqp.ParseURI(s.url)
	return uri
}

// OK ends the case if err is not nil.
func (s *scope) OK(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatalf("unexpected error: %v", err)
	}
}

// Equal ends the case unless got and want have the same type and value.
func (s *scope) Equal(what string, got, want any) {
	s.t.Helper()
	if !reflect.DeepEqual(got, want) {
		s.t.Fatalf("%s: got %T %.300s, want %T %.300s", what, got, fmt.Sprint(got), want, fmt.Sprint(want))
	}
}

// Eventually polls until read returns want.
func (s *scope) Eventually(what string, want any, read func() any) {
	s.t.Helper()
	got := read()
	for end := time.Now().Add(Patience); !reflect.DeepEqual(got, want) && time.Now().Before(end); got = read() {
		time.Sleep(pollInterval)
	}
	s.Equal(what, got, want)
}

// Err keeps only the error of a call that returns two values.
func Err[T any](_ T, err error) error { return err }

// Receive returns the next value from events.
func Receive[T any](t *testing.T, what string, events <-chan T) T {
	t.Helper()
	select {
	case event, ok := <-events:
		if !ok {
			t.Fatalf("closed while waiting for %s", what)
		}
		return event
	case <-time.After(Patience):
		t.Fatalf("waited %v for %s", Patience, what)
		panic("unreachable")
	}
}

// Numbers returns the bodies "0", "1", ... up to count.
func Numbers(count int) []string {
	bodies := make([]string, count)
	for i := range bodies {
		bodies[i] = strconv.Itoa(i)
	}
	return bodies
}

// Text returns a message with the given body and no properties.
func Text(body string) Message { return Message{Body: []byte(body)} }

// Noise returns size random bytes.
func Noise(size int) []byte {
	body := make([]byte, size)
	rand.Read(body)
	return body
}
