package amqptest

import (
	"net"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

// Client is one channel of one connection. Unless it came from PlainChannel or
// TxChannel, the channel is in confirm mode and publishing waits for the confirm.
type Client struct {
	*amqp.Channel
	*link
	// Returns receives the channel's returned messages.
	Returns chan amqp.Return
	// Cancels receives the tags of the consumers that the broker cancels.
	Cancels chan string
	// Transacted is set for a channel from TxChannel.
	Transacted bool

	confirms bool
	closed   chan *amqp.Error
}

// link is what the channels of a connection share.
type link struct {
	*scope
	Conn       *amqp.Connection
	socket     net.Conn
	connClosed chan *amqp.Error
}

func (s *scope) connect(url string, config amqp.Config) *Client {
	s.t.Helper()
	socket, err := s.dial(url)
	if err != nil {
		s.t.Fatalf("cannot reach the broker: %v", err)
	}
	config.Dial = func(_, _ string) (net.Conn, error) { return socket, nil }
	conn, err := amqp.DialConfig(url, config)
	if err != nil {
		s.t.Fatalf("cannot open a connection: %v", err)
	}
	// An unasked-for reply blocks the library's reader, which then never sees its socket cut.
	limit := time.AfterFunc(caseLimit, func() { _ = conn.CloseDeadline(time.Now()) })
	s.t.Cleanup(func() { limit.Stop() })
	l := &link{scope: s, Conn: conn, socket: socket, connClosed: conn.NotifyClose(make(chan *amqp.Error, 1))}
	return l.NewChannel()
}

// Other opens a second connection, to another node if the run has one. Call it after declaring:
// nodes may learn of declarations late, so it makes one of its own to let the node catch up.
func (s *scope) Other() *Client {
	s.t.Helper()
	return s.OtherWith(amqp.Config{})
}

// OtherWith is Other with connection settings.
func (s *scope) OtherWith(config amqp.Config) *Client {
	s.t.Helper()
	other := s.connect(s.otherURL, config)
	if s.otherURL != s.url {
		other.Exchange("direct")
	}
	return other
}

// NewChannel opens another channel on this connection, in confirm mode.
func (l *link) NewChannel() *Client {
	l.t.Helper()
	return l.open(true)
}

// PlainChannel opens another channel on this connection, without confirms.
func (l *link) PlainChannel() *Client {
	l.t.Helper()
	return l.open(false)
}

// TxChannel opens another channel on this connection, in transaction mode.
func (l *link) TxChannel() *Client {
	l.t.Helper()
	c := l.open(false)
	c.OK(c.Tx())
	c.Transacted = true
	return c
}

func (l *link) open(confirms bool) *Client {
	l.t.Helper()
	ch, err := l.Conn.Channel()
	l.OK(err)
	if confirms {
		l.OK(ch.Confirm(false))
	}
	return &Client{
		Channel:  ch,
		link:     l,
		Returns:  ch.NotifyReturn(make(chan amqp.Return, 256)),
		Cancels:  ch.NotifyCancel(make(chan string, 16)),
		confirms: confirms,
		closed:   ch.NotifyClose(make(chan *amqp.Error, 1)),
	}
}

// Crash cuts the connection's socket without a goodbye.
func (l *link) Crash() { _ = l.socket.Close() }

// Reopen closes the channel, which returns its unacknowledged messages, and opens a new one.
func (c *Client) Reopen() {
	c.t.Helper()
	c.OK(c.Close())
	*c = *c.open(c.confirms)
}

// Refused expects the broker to close the channel, but not the connection, with code.
// err is the result of the offending call, nil if that call has no reply.
// The client carries on with a new channel.
func (c *Client) Refused(code int, err error) {
	c.t.Helper()
	c.expectClose("channel", c.closed, code, err)
	*c = *c.open(c.confirms)
}

// Disconnected expects the broker to close the whole connection with code.
func (c *Client) Disconnected(code int, err error) {
	c.t.Helper()
	c.expectClose("connection", c.connClosed, code, err)
}

func (c *Client) expectClose(what string, closed chan *amqp.Error, code int, err error) {
	c.t.Helper()
	select {
	case reason := <-closed:
		if reason == nil || !reason.Server || reason.Code != code {
			c.t.Fatalf("%s closed with %v, want code %d from the broker", what, reason, code)
		}
	case <-time.After(Patience):
		c.t.Fatalf("%s stayed open (the call returned %v), want code %d", what, err, code)
	}
}

// ExpectOpen checks that nothing sent so far has closed the channel.
func (c *Client) ExpectOpen() {
	c.t.Helper()
	c.OK(c.ExchangeDeclarePassive("amq.direct", "direct", true, false, false, false, nil))
}
