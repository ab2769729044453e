package client

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"

	"github.com/ferrymq/ferry/api"
	"github.com/ferrymq/ferry/internal/wake"
)

const (
	// finishLimit bounds the waits that no context does: for the last confirms, acks or commit. It outlasts a failover.
	finishLimit = 10 * time.Second
	// minLinkLife paces reconnects to nodes that accept a connection and then fail it at once.
	minLinkLife = 100 * time.Millisecond
)

// A Conn is a connection to one virtual host of a cluster. It is safe for concurrent use, and one is enough for most
// programs. It reconnects for as long as it is open, unless its login stops being valid.
type Conn struct {
	dialer    *dialer
	hello     *api.ConnectRequest
	temporary *temporaries
	publisher *publisher

	// ctx ends, with the reason, when the Conn does.
	ctx       context.Context
	end       context.CancelCauseFunc
	workers   sync.WaitGroup
	closeOnce sync.Once

	mu       sync.Mutex
	login    login
	inbox    *inbox // Nil until the first request.
	link     *link
	replaced chan struct{} // Closed when link is replaced.
}

// A DialOption changes how a cluster is reached.
type DialOption struct {
	apply func(*target)
}

// GiveUpIfRefused has [Dial] fail once every address has refused its connections for d, which means that no node runs there.
// Without it, a node has 10 seconds to start. It has no effect on reconnects.
func GiveUpIfRefused(d time.Duration) DialOption {
	return DialOption{func(t *target) { t.refusalLimit = &d }}
}

// GiveUpAfter has [Dial] try an unreachable cluster for d, rather than 10 seconds.
func GiveUpAfter(d time.Duration) DialOption {
	return DialOption{func(t *target) { t.limit = d }}
}

// Dial connects to the cluster at a URL such as ferry://user:password@host1,host2:7682/vhost, and learns the other
// nodes' addresses from it. An empty URL means [DefaultURL].
//
// A ferrys:// URL uses TLS. Its query may name PEM files, as in ?cacertfile=ca.pem&certfile=shop.pem&keyfile=shop.key, and
// the name to expect, as server_name_indication. With a client certificate and no user, the certificate is the login.
//
// A wrong login or certificate fails at once. An unreachable cluster is tried for 10 seconds, or until ctx ends. Once Dial has
// returned, ctx no longer matters.
func Dial(ctx context.Context, url string, options ...DialOption) (*Conn, error) {
	return dial(ctx, url, answerLimit, options...)
}

func dial(ctx context.Context, url string, answerLimit time.Duration, options ...DialOption) (*Conn, error) {
	t, err := parseURL(url, options...)
	if err != nil {
		return nil, err
	}
	c := &Conn{
		dialer:    t.dialer(),
		hello:     &api.ConnectRequest{ResumeKey: rand.Text(), Name: cmp.Or(t.name, programName()), Properties: ownProperties()},
		temporary: newTemporaries(),
		login:     t.login,
		replaced:  make(chan struct{}),
	}
	c.ctx, c.end = context.WithCancelCause(context.Background())
	if c.link, err = c.dialer.searchBriefly(ctx, c.ctx, c.greet); err != nil {
		c.end(err)
		return nil, err
	}
	c.publisher = newPublisher(c, answerLimit)
	c.workers.Go(c.stayConnected)
	c.workers.Go(c.publisher.run)
	c.workers.Go(c.publisher.expire)
	return c, nil
}

// Close waits up to 10 seconds for unconfirmed publishes, and reports any that remain. Then it ends the connection,
// with its exclusive queues, consumers and producers. To drain a consumer, cancel it and let it return first.
func (c *Conn) Close() (err error) {
	c.closeOnce.Do(func() {
		c.publisher.refuse(ErrClosed)
		ctx, cancel := context.WithTimeout(context.Background(), finishLimit)
		defer cancel()
		_ = c.Flush(ctx) // What this leaves is reported below.
		c.end(ErrClosed)
		c.workers.Wait()
		err = c.publisher.abandoned
	})
	return err
}

// greet opens the connection on a new link, and restores what may have gone with the last one.
func (c *Conn) greet(l *link, patience time.Duration) error {
	who := c.currentLogin()
	var ticks grpc.ServerStreamingClient[api.ConnectResponse]
	var first *api.ConnectResponse
	err := within(patience, l, func() (err error) {
		ticks, err = l.Connect(metadata.NewOutgoingContext(c.ctx, who.metadata()), c.hello)
		if err == nil {
			first, err = ticks.Recv()
		}
		return err
	})
	if errors.Is(err, ErrUnauthenticated) && !slices.Contains(c.dialer.given, l.address) && !isLoopback(l.address) &&
		(who.user == guest || l.tls == nil && slices.ContainsFunc(c.dialer.given, isLoopback)) {
		return failf(ErrUnavailable, "%v", err) // Guest and plaintext may work from loopback only, and still work there.
	}
	if err != nil {
		return err
	}
	l.connection = strconv.FormatUint(first.GetConnection(), 10)
	c.dialer.learn(first.GetAddresses())
	l.held.Store(new(first.GetHeld()))
	c.workers.Go(func() { l.listen(ticks, c.dialer.learn) })
	return c.temporary.restore(l, who)
}

// greetAgain waits out a limit, since others may have taken the place that this Conn had.
func (c *Conn) greetAgain(l *link, patience time.Duration) error {
	err := c.greet(l, patience)
	if errors.Is(err, ErrTooLarge) {
		return failf(ErrUnavailable, "%v", err)
	}
	return err
}

// stayConnected replaces each link that is given up. The old one stays open meanwhile, so that
// if its node is alive, the exclusive queues pass to the new one with their messages.
func (c *Conn) stayConnected() {
	for old := c.link; ; {
		wake.Sleep(c.ctx, minLinkLife)
		<-old.ctx.Done()
		c.dialer.noteFailure(old.address, context.Cause(old.ctx))
		l, err := c.dialer.search(c.ctx, c.ctx, c.greetAgain)
		old.close()
		if err != nil {
			c.end(err)
			return
		}
		c.mu.Lock()
		close(c.replaced)
		c.link, c.replaced = l, make(chan struct{})
		c.mu.Unlock()
		old = l
	}
}

// await returns a link that is ready for calls, waiting out a reconnect.
func (c *Conn) await(ctx context.Context) (*link, error) {
	for {
		l, replaced := c.currentLink()
		if err := c.interruption(ctx); err != nil {
			return nil, err
		}
		if l.ctx.Err() == nil {
			return l, nil
		}
		select {
		case <-replaced:
		case <-ctx.Done():
		case <-c.ctx.Done():
		}
	}
}

// interruption says why a call under ctx cannot go on, if it cannot, and mentions any outage that held it up.
func (c *Conn) interruption(ctx context.Context) error {
	if c.ctx.Err() != nil {
		return context.Cause(c.ctx)
	}
	if ctx.Err() == nil {
		return nil
	}
	if l, _ := c.currentLink(); l.ctx.Err() != nil {
		return fmt.Errorf("%w: %w", ctx.Err(), c.dialer.unavailable())
	}
	return ctx.Err()
}

func (c *Conn) currentLink() (l *link, replaced <-chan struct{}) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.link, c.replaced
}

func (c *Conn) currentLogin() login {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.login
}
