package migrate

import (
	"errors"
	"fmt"
	"sync"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

// A Broker is one end of a migration, as AMQP reaches it.
type Broker struct {
	URLs []string // Of its nodes. They have no login, so errors may quote them.
	Login
}

// A link is a connection to one virtual host, which is made again when it is lost. It keeps channels for reuse.
type link struct {
	Broker
	vhost    string
	patience time.Duration
	prepare  func(*amqp.Channel) error
	onBlock  func(reason string)

	mu   sync.Mutex
	conn *amqp.Connection
	idle []*channel
}

// A channel is one goroutine's until it is given back.
type channel struct {
	*amqp.Channel
	server     amqp.Table // What the broker says of itself.
	frameBytes int
	closed     chan *amqp.Error
	lastTag    uint64
}

func (l *link) dial() (err error) {
	config := amqp.Config{Vhost: l.vhost, Dial: amqp.DefaultDial(l.patience), SASL: []amqp.Authentication{&amqp.ExternalAuth{}}}
	if l.User != "" {
		config.SASL[0] = &amqp.PlainAuth{Username: l.User, Password: l.Password}
	}
	for _, url := range l.URLs {
		config.Properties = amqp.Table{"connection_name": "ferry migrate"}
		conn, failure := amqp.DialConfig(url, config)
		if failure != nil {
			err = fmt.Errorf("%s: %w", url, failure)
			continue
		}
		blocks := conn.NotifyBlocked(make(chan amqp.Blocking, 1))
		go func() {
			for block := range blocks {
				if block.Active && l.onBlock != nil {
					l.onBlock(block.Reason)
				}
			}
		}()
		l.conn, l.idle = conn, nil
		return nil
	}
	return err
}

func (l *link) borrow() (*channel, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.conn == nil || l.conn.IsClosed() {
		if err := l.dial(); err != nil {
			return nil, err
		}
	}
	if last := len(l.idle) - 1; last >= 0 {
		ch := l.idle[last]
		l.idle = l.idle[:last]
		return ch, nil
	}
	opened, err := l.conn.Channel()
	if err != nil {
		return nil, err
	}
	ch := &channel{Channel: opened, server: l.conn.Properties, frameBytes: l.conn.Config.FrameSize, closed: opened.NotifyClose(make(chan *amqp.Error, 1))}
	if l.prepare != nil {
		err = l.prepare(opened)
	}
	return ch, err
}

// giveBack closes a channel whose work has failed, which returns its deliveries to their queue. It returns the failure's first cause.
func (l *link) giveBack(ch *channel, err error) error {
	if err != nil {
		_ = ch.Close() // It may be closed already.
		if cause := <-ch.closed; cause != nil && errors.Is(err, amqp.ErrClosed) {
			return cause
		}
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if !ch.IsClosed() {
		l.idle = append(l.idle, ch)
	}
	return nil
}

// close has the broker take the last acknowledgements first.
func (l *link) close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.conn != nil {
		_ = l.conn.CloseDeadline(time.Now().Add(l.patience)) // What it has not taken is only moved twice.
	}
}

// isRefusal tells a message that will not be taken from a broker that is out of reach.
func isRefusal(err error) bool {
	answer, is := errors.AsType[*amqp.Error](err)
	return is && answer.Server && answer.Recover || errors.Is(err, errOverFrame)
}
