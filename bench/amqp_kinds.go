package main

import amqp "github.com/rabbitmq/amqp091-go"

// waitingSuffix names the queue in which a delayed message waits out a TTL.
const waitingSuffix = "-waiting"

func (c amqpCluster) declareQueue(channel *amqp.Channel, queue string) error {
	arguments := amqp.Table{"x-queue-type": "quorum"}
	if c.kind.stream {
		arguments["x-queue-type"] = "stream"
	} else if c.kind.priorities > 0 && c.needsMaxPriority {
		arguments["x-max-priority"] = c.kind.priorities - 1
	}
	_, err := channel.QueueDeclare(queue, true, false, false, false, arguments)
	if err == nil && c.kind.delay > 0 {
		_, err = channel.QueueDeclare(queue+waitingSuffix, true, false, false, false, amqp.Table{
			"x-queue-type": "quorum", "x-message-ttl": c.kind.delay.Milliseconds(), "x-dead-letter-exchange": "", "x-dead-letter-routing-key": queue,
			"x-dead-letter-strategy": "at-least-once", "x-overflow": "reject-publish", // Or RabbitMQ may lose them on the way.
		})
	}
	return err
}

// deleteQueue returns how many messages were left to consume.
func (c amqpCluster) deleteQueue(channel *amqp.Channel, queue string) (left int, err error) {
	if left, err = channel.QueueDelete(queue, false, false, false); err == nil && c.kind.delay > 0 {
		_, err = channel.QueueDelete(queue+waitingSuffix, false, false, false)
	} else if c.kind.stream {
		left = 0
	}
	return left, err
}

// next returns the publisher's next message, and its routing key.
func (p *amqpPublisher) next(queue string, body []byte) (key string, _ amqp.Publishing) {
	if p.kind.delay > 0 {
		queue += waitingSuffix
	} else if p.kind.filtered {
		p.headers[labelHeader] = label(p.sent)
	}
	message := amqp.Publishing{DeliveryMode: amqp.Persistent, Body: body, Headers: p.headers, Priority: p.kind.priority(p.sent)}
	p.sent++
	return queue, message
}

func (c amqpCluster) consumerArguments() amqp.Table {
	arguments := amqp.Table{}
	if c.kind.stream {
		arguments["x-stream-offset"] = "first"
	}
	if c.kind.filtered { // Each broker ignores the other's.
		arguments["x-stream-filter"], arguments["x-selector"] = wanted, onlyWanted
	}
	return arguments
}
