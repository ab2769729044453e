package migrate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/ferrymq/ferry/client"
)

const (
	// A round is bounded by the sizes seen so far. The first is small, in case those are unknown.
	roundMessages, firstRoundMessages = 4000, 16
	roundBytes                        = 16 << 20
	// quiet is how long RabbitMQ may deliver nothing before a round goes on with what it has. Messages may have expired.
	quiet = time.Second
)

// A mover looks after one queue. Only one goroutine runs it at a time.
type mover struct {
	*Migration
	Queue
	vhost    *vhost
	busy     atomic.Bool
	yield    func() // Gives its turn to another queue.
	bodySize int    // The mean in the last round.
}

// An excuse is a reason to leave a queue that is no failure.
type excuse string

func (e excuse) Error() string { return string(e) }

func (q *mover) run(ctx context.Context, s source) {
	q.yield = sync.OnceFunc(func() { <-q.turns })
	defer q.yield()
	q.Remaining = s.Messages
	switch leave := q.config.Leave; {
	case s.Exclusive:
		q.note(excuse("it is exclusive to a connection, and its owner will declare it again"))
	case s.Type == "stream":
		q.note(excuse("it is a stream, whose messages stay in RabbitMQ; let its readers finish there"))
	case leave != nil && leave.MatchString(s.Name):
		q.note(excuse("--leave names it"))
	default:
		ch, err := q.vhost.from.borrow()
		if err != nil {
			q.note(fmt.Errorf("%w; check that the user has permissions on this virtual host in RabbitMQ, or give its address with --from-amqp", err))
			return
		}
		obstacle, err := q.drain(ctx, ch, s)
		if err = q.vhost.from.giveBack(ch, err); err == nil {
			err = obstacle
		}
		q.note(err)
	}
}

// note tells of a reason only when it is new.
func (q *mover) note(reason error) {
	before := q.Left
	if q.Left, q.Failed = "", false; reason == nil {
		return
	}
	q.Left, q.Failed = reason.Error(), !errors.As(reason, new(excuse))
	if q.config.Follow && q.Left != before {
		q.config.Tell(fmt.Sprintf("%s is left: %s", q.Queue, q.Left))
	}
}

const hasConsumers = "it has consumers in RabbitMQ; stop them, or give --with-consumers to share its messages with them"

var errSameCluster = errors.New("the address for RabbitMQ leads to this Ferry cluster, or one of the same name; " +
	"give RabbitMQ's ports with --from and --from-amqp")

// isTarget reports whether a channel that should lead to RabbitMQ leads to Ferry, which has the same ports by default.
func (v *vhost) isTarget(from *channel) bool {
	if from.server["broker"] != "Ferry" {
		return false
	}
	to, err := v.to.borrow()
	return err == nil && v.to.giveBack(to, nil) == nil && to.server["cluster_name"] == from.server["cluster_name"]
}

// drain returns an obstacle if it stops with the channel sound, and holding nothing.
//
// It takes only what it expects Ferry to have room for, since a quorum queue counts each message that comes back towards its delivery limit.
func (q *mover) drain(ctx context.Context, ch *channel, s source) (obstacle, err error) {
	if q.vhost.isTarget(ch) {
		return errSameCluster, nil
	}
	consumers, err := q.look(ch)
	if err == nil && consumers == 0 && s.Held > 0 && !q.config.Follow {
		q.config.Tell(fmt.Sprintf("a moment ago, clients had not acknowledged %d of the messages of %s; if they give those back, run this again", s.Held, q.Queue))
	}
	switch {
	case err != nil:
		return nil, err
	case consumers > 0 && !q.config.Compete && q.config.DryRun:
		return excuse(hasConsumers), nil
	case consumers > 0 && !q.config.Compete:
		return errors.New(hasConsumers), nil
	case q.config.DryRun:
		return nil, nil
	}
	for wanted := q.Remaining; wanted > 0 && q.Remaining > 0 && ctx.Err() == nil; {
		count, obstacle := q.room(ctx, min(wanted, q.Remaining, q.roundSize(s)))
		if ctx.Err() != nil {
			return nil, nil
		} else if obstacle != nil {
			return obstacle, nil
		}
		round, err := q.take(ch, s, count)
		if err != nil {
			return nil, err
		}
		if len(round) == 0 {
			break
		}
		if q.Moved == 0 {
			q.warn(s)
		}
		if err := q.move(ctx, ch, s, round); err != nil {
			return nil, err
		}
		wanted -= len(round)
	}
	return nil, nil
}

// move ends with a question to RabbitMQ, whose answer shows that the acknowledgements before it have arrived.
func (q *mover) move(ctx context.Context, ch *channel, s source, round []amqp.Delivery) error {
	before := q.Moved
	held, err := q.store(ctx, ch, round)
	returning := q.rescue(s, held)
	_, unanswered := q.look(ch)
	if unanswered == nil {
		q.Remaining += returning
	} else if !errors.As(unanswered, new(excuse)) {
		q.Doubtful += q.Moved - before
	}
	return cmp.Or(err, unanswered)
}

// look learns the queue's count now. One that has gone since it was listed has nothing to move.
func (q *mover) look(ch *channel) (consumers int, err error) {
	found, err := ch.QueueDeclarePassive(q.Name, false, false, false, false, nil)
	if refusal, is := errors.AsType[*amqp.Error](err); err == nil {
		q.Remaining = found.Messages
	} else if is && refusal.Code == amqp.NotFound && q.Remaining == 0 {
		return 0, excuse("it has gone from RabbitMQ, or its node is down")
	}
	return found.Consumers, err
}

func (q *mover) warn(s source) {
	if s.has("message-ttl") && s.has("dead-letter-exchange") {
		q.config.Tell(fmt.Sprintf("%s may delay messages, whose TTL starts again in Ferry; to have them come on time, use --follow and --leave", q.Queue))
	}
	if s.has("expires") {
		q.config.Tell(fmt.Sprintf("%s expires when unused, with its messages; start its consumers on Ferry before then", q.Queue))
	}
}

func (q *mover) roundSize(s source) int {
	if q.Moved == 0 {
		q.bodySize = s.bodySize()
	}
	most := min(roundMessages, firstRoundMessages+4*q.Moved)
	return max(min(most, roundBytes/(max(q.bodySize, s.bodySize())+1)), 1)
}

// room returns how many of some messages the queue in Ferry can take.
func (q *mover) room(ctx context.Context, count int) (int, error) {
	ctx, cancel := context.WithTimeout(ctx, q.config.Patience)
	defer cancel()
	info, err := q.describeTarget(ctx)
	if errors.Is(err, client.ErrNotFound) {
		return 0, errors.New("it is not in Ferry; run the migration again without --messages-only, or declare it")
	} else if err != nil {
		return 0, err
	}
	if limit, set := info.Configuration.Effective.Get(client.SettingMaxLength); set {
		count = min(count, int(limit.Int())-info.Ready-info.Retrying)
	}
	if limit, set := info.Configuration.Effective.Get(client.SettingMaxLengthBytes); set {
		count = min(count, int(limit.Int()-info.Bytes)/max(q.bodySize, 1))
	}
	if count <= 0 {
		return 0, errors.New("it is full in Ferry; start its consumers there, or raise its limit")
	}
	ch, err := q.vhost.to.borrow()
	if err != nil {
		return 0, fmt.Errorf("%w; check that Ferry's AMQP port is in reach, or give it with --amqp-port", err)
	}
	return count, q.vhost.to.giveBack(ch, nil)
}

func (q *mover) describeTarget(ctx context.Context) (_ client.QueueInfo, err error) {
	v := q.vhost
	v.mu.Lock()
	if v.conn == nil {
		v.conn, err = q.config.Dial(ctx, q.VHost)
	}
	conn := v.conn
	if v.mu.Unlock(); err != nil {
		return client.QueueInfo{}, err
	}
	return conn.Queue(q.Name).Info(ctx)
}

// take returns up to count deliveries, and leaves no more on their way.
func (q *mover) take(ch *channel, s source, count int) (round []amqp.Delivery, err error) {
	if s.AutoDelete { // The end of a consumer would delete it.
		round, err = poll(ch, q.Name, count)
	} else {
		round, err = consume(ch, q.Name, count)
	}
	bytes := 0
	for i := range round {
		// One acknowledgement covers all the tags before it, so none may be missing.
		if ch.lastTag++; round[i].DeliveryTag != ch.lastTag {
			return nil, errors.New("a delivery from RabbitMQ has gone astray, and is still there; run the migration again")
		}
		bytes += len(round[i].Body)
	}
	if len(round) > 0 {
		q.bodySize = bytes / len(round)
	}
	return round, err
}

func poll(ch *channel, queue string, count int) (round []amqp.Delivery, err error) {
	for len(round) < count {
		delivery, found, err := ch.Get(queue, false)
		if !found {
			return round, err
		}
		round = append(round, delivery)
	}
	return round, nil
}

func consume(ch *channel, queue string, count int) (round []amqp.Delivery, err error) {
	if err := ch.Qos(count, 0, false); err != nil {
		return nil, err
	}
	tag := fmt.Sprint("ferry-migrate-", time.Now().UnixNano())
	deliveries, err := ch.Consume(queue, tag, false, false, false, false, nil)
	if err != nil {
		return nil, err
	}
	round = make([]amqp.Delivery, 0, count)
	idle := time.NewTimer(quiet)
	for open := true; open && len(round) < count; idle.Reset(quiet) {
		var delivery amqp.Delivery
		select {
		case delivery, open = <-deliveries:
		case <-idle.C:
			open = false
		}
		if open {
			round = append(round, delivery)
		}
	}
	if err := ch.Cancel(tag, false); err != nil {
		return nil, err
	}
	for delivery := range deliveries {
		round = append(round, delivery)
	}
	return round, nil
}
