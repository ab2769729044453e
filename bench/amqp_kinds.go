package main

import (
	"fmt"
	"strings"

	amqp "github.com/rabbitmq/amqp091-go"
)

// A kind is the sort of queue and message that a workload uses over AMQP. The zero one is a quorum queue with bare messages.
type kind struct {
	headers    amqp.Table
	priorities int
	stream     bool
	delayed    bool // Each message first waits out a TTL in another queue.
}

const (
	delayMilliseconds = 20
	waitingSuffix     = "-waiting"
)

func manyHeaders(count, bytesEach int) amqp.Table {
	headers := amqp.Table{}
	for i := range count {
		headers[fmt.Sprint("header-", i)] = strings.Repeat("x", bytesEach)
	}
	return headers
}

func (k kind) declare(channel *amqp.Channel, queue string) error {
	arguments := amqp.Table{"x-queue-type": "quorum"}
	if k.stream {
		arguments["x-queue-type"] = "stream"
	}
	_, err := channel.QueueDeclare(queue, true, false, false, false, arguments)
	if err == nil && k.delayed {
		_, err = channel.QueueDeclare(queue+waitingSuffix, true, false, false, false, amqp.Table{
			"x-queue-type": "quorum", "x-message-ttl": delayMilliseconds, "x-dead-letter-exchange": "", "x-dead-letter-routing-key": queue,
			"x-dead-letter-strategy": "at-least-once", "x-overflow": "reject-publish", // Or RabbitMQ may lose them on the way.
		})
	}
	return err
}

// delete returns how many messages were left to consume.
func (k kind) delete(channel *amqp.Channel, queue string) (left int, err error) {
	if left, err = channel.QueueDelete(queue, false, false, false); err == nil && k.delayed {
		_, err = channel.QueueDelete(queue+waitingSuffix, false, false, false)
	} else if k.stream {
		left = 0
	}
	return left, err
}

// message returns a publisher's next message, and its routing key.
func (k kind) message(queue string, body []byte, number int) (key string, _ amqp.Publishing) {
	if k.delayed {
		queue += waitingSuffix
	}
	return queue, amqp.Publishing{DeliveryMode: amqp.Persistent, Body: body, Headers: k.headers, Priority: uint8(number % max(k.priorities, 1))}
}

func (k kind) consumerArguments() amqp.Table {
	if k.stream {
		return amqp.Table{"x-stream-offset": "first"}
	}
	return nil
}
