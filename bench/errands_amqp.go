package main

import (
	"crypto/rand"
	"errors"

	amqp "github.com/rabbitmq/amqp091-go"
)

// withLink readies a worker that keeps one connection, whose channel takes confirms.
func withLink(do func(worker, link) error) func(worker) (step, error) {
	return func(w worker) (step, error) {
		l, err := w.broker.amqp.open(w.ctx, w.number)
		if err == nil {
			err = l.Confirm(false)
		}
		return func() error { return do(w, l) }, err
	}
}

func (w worker) publishOn(channel *amqp.Channel) error {
	confirmation, err := channel.PublishWithDeferredConfirm("", w.queue, false, false, amqp.Publishing{DeliveryMode: amqp.Persistent, Body: w.body})
	if err != nil {
		return err
	}
	return amqpConfirmation{confirmation}.Wait(w.ctx)
}

func (w worker) publishOnNewChannel(conn *amqp.Connection) error {
	channel, err := conn.Channel()
	if err != nil {
		return err
	}
	return errors.Join(channel.Confirm(false), w.publishOn(channel), channel.Close())
}

var (
	amqpPublish        = withLink(func(w worker, l link) error { return w.publishOn(l.Channel) })
	amqpChannelPerSend = withLink(func(w worker, l link) error { return w.publishOnNewChannel(l.conn) })

	amqpGet = withLink(func(w worker, l link) error {
		err := w.publishOn(l.Channel)
		for found := false; err == nil && !found; {
			var delivery amqp.Delivery
			if delivery, found, err = l.Get(w.queue, false); found {
				err = delivery.Ack(false)
			}
		}
		return err
	})
)

func amqpConnectionPerSend(w worker) (step, error) {
	return func() error {
		conn, err := amqp.Dial(w.pick(w.broker.amqp.urls))
		if err != nil {
			return err
		}
		return errors.Join(w.publishOnNewChannel(conn), conn.Close())
	}, nil
}

func amqpTransaction(w worker) (step, error) {
	l, err := w.broker.amqp.open(w.ctx, w.number)
	if err == nil {
		err = l.Tx()
	}
	return func() error {
		for range transactionSize {
			if err := l.Publish("", w.queue, false, false, amqp.Publishing{DeliveryMode: amqp.Persistent, Body: w.body}); err != nil {
				return err
			}
		}
		return l.TxCommit()
	}, err
}

func amqpChurn(temporary bool) func(worker) (step, error) {
	return withLink(func(_ worker, l link) (err error) {
		name := "churn-" + rand.Text()
		if temporary {
			_, err = l.QueueDeclare(name, false, false, true, false, nil)
		} else {
			err = amqpCluster{}.declareQueue(l.Channel, name)
		}
		if err == nil {
			err = l.QueueBind(name, name, "amq.direct", false, nil)
		}
		if err == nil {
			_, err = l.QueueDelete(name, false, false, false)
		}
		return err
	})
}
