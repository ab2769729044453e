package conformance

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	. "github.com/ferrymq/ferry/interop/conformance/amqptest"
)

// Workers share connections, and end their consumers in every way while deliveries are on their way.
// None acknowledges, so every message must come back. Against RabbitMQ the client library often loses its connection here.
func TestChurnLeavesNoMessageOrConsumerBehind(t *testing.T) {
	const count, workers, rounds = 300, 6, 12
	c, _ := StartOnFerry(t)
	queue := c.Queue(nil)
	c.Fill(queue, count)
	connections := []*Client{c.Other(), c.Other()}
	failures := make([]error, workers)
	var running sync.WaitGroup
	for i := range workers {
		random := rand.New(rand.NewPCG(uint64(i), 0))
		running.Go(func() {
			for round := 0; round < rounds && failures[i] == nil; round++ {
				failures[i] = churn(connections[i%2].Conn, queue, random)
			}
		})
	}
	running.Wait()
	for _, err := range failures {
		c.OK(err)
	}
	c.ExpectConsumers(queue, 0)
	c.ExpectDepth(queue, count)
	got := Bodies(c.SubscribeAutoAck(queue).Collect(count))
	c.Equal("messages", slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(Numbers(count))))
}

func churn(conn *amqp.Connection, queue string, random *rand.Rand) error {
	ch, err := conn.Channel()
	if err != nil {
		return err
	}
	tag := strconv.Itoa(random.Int())
	steps := []func() error{
		func() error { return ch.Qos(random.IntN(20), 0, random.IntN(2) == 0) },
		func() error { return ch.Cancel(tag, random.IntN(2) == 0) },
		func() error { return ch.Nack(0, true, true) },
		func() error { _, _, err := ch.Get(queue, false); return err },
		ch.Tx,
	}
	if _, err := ch.Consume(queue, tag, false, false, false, false, nil); err != nil {
		return err
	}
	for range random.IntN(5) {
		if err := steps[random.IntN(len(steps))](); err != nil {
			return err
		}
	}
	if random.IntN(2) == 0 {
		return ch.Close()
	}
	closed := ch.NotifyClose(make(chan *amqp.Error, 1))
	if err := ch.Ack(1<<40, false); err != nil {
		return err
	}
	select {
	case why := <-closed:
		if why == nil || why.Code != 406 {
			return fmt.Errorf("an unknown delivery tag closed the channel with %w", why)
		}
		return nil
	case <-time.After(Patience):
		return errStillOpen
	}
}

var errStillOpen = errors.New("an unknown delivery tag left the channel open")
