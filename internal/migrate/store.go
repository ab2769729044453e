package migrate

import (
	"context"
	"fmt"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/ferrymq/ferry/transport/rabbitmq"
)

const (
	// commitBytes keeps the transactions of all the movers within what one connection may have open.
	commitBytes = 2 << 20
	retryPause  = 250 * time.Millisecond
)

// store commits a round to Ferry, and acknowledges each part once that has it. After a refusal it tries smaller parts,
// so that all before the message at fault get through and none after it.
func (q *mover) store(ctx context.Context, round []amqp.Delivery) error {
	for most, progress := len(round), time.Now(); len(round) > 0; {
		part := firstPart(round, most)
		switch err := q.commit(part); {
		case err == nil:
			q.note(nil)
			q.Moved, q.Remaining = q.Moved+len(part), max(q.Remaining-len(part), 0)
			q.moved.Add(int64(len(part)))
			if err := part[len(part)-1].Ack(true); err != nil {
				return err
			}
			round, most, progress = round[len(part):], min(2*most, len(round)), time.Now()
		case isRefusal(err) && len(part) > 1:
			most = len(part) / 2
		default:
			err = fmt.Errorf("the next message is not taken by Ferry: %w", err)
			q.note(err)
			if q.yield(); !q.config.Follow && time.Since(progress) > q.config.Patience || !sleep(ctx, retryPause) {
				return err
			}
		}
	}
	return nil
}

func firstPart(round []amqp.Delivery, most int) []amqp.Delivery {
	round = round[:min(most, len(round))]
	bytes := 0
	for i := range round {
		if bytes += len(round[i].Body); bytes > commitBytes {
			return round[:max(i, 1)]
		}
	}
	return round
}

// commit stores all of the messages or none.
func (q *mover) commit(part []amqp.Delivery) error {
	ch, err := q.vhost.to.borrow()
	if err != nil {
		return err
	}
	for i := 0; i < len(part) && err == nil; i++ {
		err = ch.Publish(rabbitmq.MovingExchange, q.Name, false, false, publishingOf(&part[i]))
	}
	if err == nil {
		err = ch.TxCommit()
	}
	return q.vhost.to.giveBack(ch, err)
}

func publishingOf(d *amqp.Delivery) amqp.Publishing {
	if d.Headers == nil {
		d.Headers = amqp.Table{}
	}
	d.Headers[rabbitmq.MovedExchangeHeader], d.Headers[rabbitmq.MovedKeyHeader] = d.Exchange, d.RoutingKey
	return amqp.Publishing{
		Headers: d.Headers, ContentType: d.ContentType, ContentEncoding: d.ContentEncoding, DeliveryMode: d.DeliveryMode, Priority: d.Priority,
		CorrelationId: d.CorrelationId, ReplyTo: d.ReplyTo, Expiration: d.Expiration, MessageId: d.MessageId, Timestamp: d.Timestamp,
		Type: d.Type, UserId: d.UserId, AppId: d.AppId, Body: d.Body,
	}
}
