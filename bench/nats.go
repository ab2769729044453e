package main

import (
	"bytes"
	"context"
	"errors"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/ferrymq/ferry/internal/load"
)

// natsCluster drives JetStream, given as a URL for each node. A queue is a work-queue stream with one durable consumer.
// A fan-out is one stream with a durable consumer for each queue, so NATS too stores each body once.
type natsCluster struct {
	urls    []string
	options []nats.Option
	headers nats.Header
}

// ofKind heeds only the headers.
func (c natsCluster) ofKind(k kind) load.Broker {
	c.headers = nats.Header{}
	for name, value := range k.headers {
		c.headers.Set(name, value)
	}
	return c
}

func (c natsCluster) open(number int) (jetstream.JetStream, error) {
	conn, err := nats.Connect(c.urls[number%len(c.urls)], c.options...)
	if err != nil {
		return nil, err
	}
	return jetstream.New(conn)
}

// streamOf is also the stream's subject.
func streamOf(layout load.Layout, queue string) string {
	if layout.FanOut {
		return layout.Name
	}
	return queue
}

func (c natsCluster) Declare(ctx context.Context, layout load.Layout) error {
	js, err := c.open(0)
	if err != nil {
		return err
	}
	defer js.Conn().Close()
	for i := 0; i < len(layout.Queues) && err == nil; i++ {
		stream := jetstream.StreamConfig{Name: streamOf(layout, layout.Queues[i]), Retention: jetstream.WorkQueuePolicy, Replicas: len(c.urls)}
		if layout.FanOut {
			stream.Retention = jetstream.InterestPolicy
		}
		if _, err = js.CreateStream(ctx, stream); err == nil {
			_, err = js.CreateConsumer(ctx, stream.Name, jetstream.ConsumerConfig{Durable: layout.Queues[i], MaxAckPending: -1})
		}
	}
	return err
}

// natsSettleTime is how long acknowledgements, which get no answer, may take to empty a stream.
const natsSettleTime = 5 * time.Second

func (c natsCluster) Delete(ctx context.Context, layout load.Layout) (left int, _ error) {
	js, err := c.open(0)
	if err != nil {
		return 0, err
	}
	defer js.Conn().Close()
	streams, settled := layout.Queues, time.Now().Add(natsSettleTime)
	if layout.FanOut {
		streams = []string{layout.Name}
	}
	for _, name := range streams {
		stream, err := js.Stream(ctx, name)
		for ; err == nil && stream.CachedInfo().State.Msgs > 0 && time.Now().Before(settled); stream, err = js.Stream(ctx, name) {
			time.Sleep(20 * time.Millisecond)
		}
		if err != nil {
			return left, err
		}
		left += int(stream.CachedInfo().State.Msgs)
		if err := js.DeleteStream(ctx, name); err != nil {
			return left, err
		}
	}
	return left, nil
}

func (c natsCluster) Publisher(_ context.Context, layout load.Layout, number int) (load.Publisher, error) {
	js, err := c.open(number)
	return natsPublisher{js, layout, c.headers}, err
}

type natsPublisher struct {
	js      jetstream.JetStream
	layout  load.Layout
	headers nats.Header
}

func (p natsPublisher) Publish(_ context.Context, queue string, body []byte) (load.Confirmation, error) {
	// It keeps the body for a retry.
	future, err := p.js.PublishMsgAsync(&nats.Msg{Subject: streamOf(p.layout, queue), Header: p.headers, Data: bytes.Clone(body)})
	return natsConfirmation{future}, err
}

func (p natsPublisher) Close() error {
	p.js.Conn().Close()
	return nil
}

type natsConfirmation struct{ jetstream.PubAckFuture }

func (c natsConfirmation) Wait(ctx context.Context) error {
	select {
	case <-c.Ok():
		return nil
	case err := <-c.Err():
		return err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (c natsCluster) Consume(ctx context.Context, layout load.Layout, consumer load.Consumer) error {
	js, err := c.open(consumer.Number)
	if err != nil {
		return err
	}
	defer js.Conn().Close()
	durable, err := js.Consumer(ctx, streamOf(layout, consumer.Queue), consumer.Queue)
	if err != nil {
		return err
	}
	var failed error
	consuming, err := durable.Consume(func(m jetstream.Msg) {
		consumer.Handle(m.Data(), false)
		failed = errors.Join(failed, m.Ack())
	}, jetstream.PullMaxMessages(consumer.Prefetch))
	if err != nil {
		return err
	}
	consumer.Subscribed()
	<-ctx.Done()
	closed := consuming.Closed()
	consuming.Drain()
	<-closed
	return errors.Join(failed, js.Conn().Flush())
}
