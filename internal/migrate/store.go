package migrate

import (
	"context"
	"fmt"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/ferrymq/ferry/internal/wake"
	"github.com/ferrymq/ferry/transport/rabbitmq"
)

const (
	// commitBytes keeps the transactions of all the movers within what one connection may have open.
	commitBytes = 2 << 20
	retryPause  = 250 * time.Millisecond
)

// store commits a round to Ferry, and acknowledges each part once that has it. After a refusal it tries smaller parts,
// so that all before the message at fault get through and none after it. If it gives up, it returns what it still holds.
func (q *mover) store(ctx context.Context, from *channel, round []amqp.Delivery) (held []amqp.Delivery, _ error) {
	for most, progress := len(round), time.Now(); len(round) > 0; {
		if from.IsClosed() { // RabbitMQ has taken them back.
			return round, amqp.ErrClosed
		}
		part := firstPart(round, most)
		switch err := q.commit(part); {
		case err == nil:
			q.note(nil)
			q.Moved, q.Remaining = q.Moved+len(part), max(q.Remaining-len(part), 0)
			q.moved.Add(int64(len(part)))
			if err := part[len(part)-1].Ack(true); err != nil {
				return round[len(part):], err
			}
			round, most, progress = round[len(part):], min(2*most, len(round)), time.Now()
		case isRefusal(err) && len(part) > 1:
			most = len(part) / 2
		default:
			err = fmt.Errorf("the next message is not taken by Ferry: %w", err)
			q.note(err)
			if q.yield(); !q.config.Follow && time.Since(progress) > q.config.Patience || !wake.Sleep(ctx, retryPause) {
				return round, err
			}
		}
	}
	return nil, nil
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

// commit stores all of the messages or none. If no answer comes, that is not known.
func (q *mover) commit(part []amqp.Delivery) error {
	ch, err := q.vhost.to.borrow()
	if err != nil {
		return err
	}
	for i := 0; i < len(part) && err == nil; i++ {
		publishing := publishingOf(part[i])
		if err = ch.checkFrame(publishing); err == nil {
			err = ch.Publish(rabbitmq.MovingExchange, q.Name, false, false, publishing)
		}
	}
	if err != nil {
		return q.vhost.to.giveBack(ch, err)
	}
	if err = q.vhost.to.giveBack(ch, ch.TxCommit()); err != nil && !isRefusal(err) {
		q.Doubtful += len(part)
	}
	return err
}
