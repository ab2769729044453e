package migrate

import (
	"slices"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/ferrymq/ferry/message"
	"github.com/ferrymq/ferry/transport/rabbitmq"
)

// This file looks after the deliveries that Ferry has not taken. A quorum queue counts each that comes back, and drops it past a limit.

// defaultDeliveryLimit is that of RabbitMQ 4.
const defaultDeliveryLimit = 20

// isOnLastTry reports whether its queue would drop or dead-letter a delivery that came back.
func (s source) isOnLastTry(d amqp.Delivery) bool {
	if s.Type != "quorum" {
		return false
	}
	count, _ := d.Headers[rabbitmq.DeliveryCountHeader].(int64)
	declared, isDeclared := rabbitmq.NewArguments(message.Table(s.Arguments)).Integer("x-delivery-limit")
	byPolicy, hasPolicy := rabbitmq.NewArguments(message.Table(s.Policy)).Integer("delivery-limit")
	if !isDeclared && !hasPolicy {
		return count >= defaultDeliveryLimit
	}
	return isDeclared && declared >= 0 && count >= declared || hasPolicy && byPolicy >= 0 && count >= byPolicy
}

// rescue publishes those that are on their last try to their queue again. It counts the rest, which go back when their channel closes.
func (q *mover) rescue(s source, held []amqp.Delivery) (returning int) {
	last := slices.DeleteFunc(slices.Clone(held), func(d amqp.Delivery) bool { return !s.isOnLastTry(d) })
	if len(last) == 0 {
		return len(held)
	}
	ch, err := q.vhost.from.borrow() // Their own may be closed.
	if err == nil {
		defer ch.Close() //nolint:errcheck // All on it is confirmed.
		err = ch.Confirm(false)
	}
	for _, d := range last {
		if err == nil && q.republish(ch, d) {
			q.Requeued++
			_ = d.Ack(false) // Otherwise the queue drops it.
		} else {
			q.Dropped++
		}
	}
	return len(held) - len(last)
}

func (q *mover) republish(ch *channel, d amqp.Delivery) (confirmed bool) {
	again := publishingOf(d)
	delete(again.Headers, rabbitmq.DeliveryCountHeader)
	delete(again.Headers, message.CopiesHeader) // It would be routed by those keys again.
	if again.UserId != q.config.From.User {
		again.UserId = "" // RabbitMQ would refuse it.
	}
	if ch.checkFrame(again) != nil {
		delete(again.Headers, rabbitmq.MovedExchangeHeader)
		delete(again.Headers, rabbitmq.MovedKeyHeader)
	}
	if ch.checkFrame(again) != nil {
		return false
	}
	confirm, err := ch.PublishWithDeferredConfirm("", q.Name, false, false, again)
	return err == nil && confirm.Wait()
}
