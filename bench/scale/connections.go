package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
	"golang.org/x/sync/errgroup"

	"github.com/ferrymq/ferry/client"
)

const (
	manyConnections = 10_000
	dialers         = 32
)

// A dialer opens a connection to the first node, which has published a message and has a consumer on the queue "idle".
type dialer func(ctx context.Context, c *cluster) (io.Closer, error)

func dialAMQP(ctx context.Context, c *cluster) (io.Closer, error) {
	conn, err := amqp.Dial(c.AMQPURLs[0])
	if err != nil {
		return nil, err
	}
	channel, err := conn.Channel()
	if err == nil {
		err = channel.PublishWithContext(ctx, "", "greetings", false, false, amqp.Publishing{Body: randomBody(smallBody)})
	}
	if err == nil {
		_, err = channel.Consume("idle", "", false, false, false, false, nil)
	}
	return conn, err
}

func dialFerry(ctx context.Context, c *cluster) (io.Closer, error) {
	conn, err := client.Dial(ctx, c.NodeURLs[0])
	if err != nil {
		return nil, err
	}
	if err := conn.Queue("greetings").Publish(ctx, randomBody(smallBody)); err != nil {
		return conn, err
	}
	subscribed := make(chan error, 2)
	go func() {
		subscribed <- conn.Queue("idle").Consume(ctx, func(context.Context, *client.Message) error { return nil },
			client.OnSubscribed(func() { subscribed <- nil }))
	}()
	return conn, <-subscribed
}

// connections opens many connections to one node, and leaves them idle.
func connections(dial dialer) func(context.Context, *cluster) error {
	return func(ctx context.Context, c *cluster) (err error) {
		if err := c.declare(ctx, "greetings", "idle"); err != nil {
			return err
		}
		conns := make([]io.Closer, c.sized(manyConnections))
		defer func() {
			err = errors.Join(err, forEach(conns, func(conn *io.Closer) error {
				if *conn == nil {
					return nil
				}
				return (*conn).Close()
			}))
		}()
		if err := forEach(conns, func(conn *io.Closer) (err error) {
			*conn, err = dial(ctx, c)
			return err
		}); err != nil {
			return err
		}
		var busy float64
		for range 2 { // The first round lets the garbage of idleness build up.
			if busy, err = c.idleShare(ctx, 10*time.Second); err != nil {
				return err
			}
		}
		if info, err := c.conns[0].Queue("idle").Info(ctx); err != nil || info.Consumers != len(conns) {
			return errors.Join(err, fmt.Errorf("%d of the %d connections have kept their consumers", info.Consumers, len(conns)))
		}
		c.note("Idle, of a core", busy, percent)
		return c.weigh("Peak memory for each", len(conns), 64*kib)(ctx)
	}
}

// forEach starts no more once one has failed.
func forEach(conns []io.Closer, do func(*io.Closer) error) error {
	group, failed := errgroup.WithContext(context.Background())
	group.SetLimit(dialers)
	for i := 0; i < len(conns) && failed.Err() == nil; i++ {
		group.Go(func() error { return do(&conns[i]) })
	}
	return group.Wait()
}
