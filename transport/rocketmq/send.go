package rocketmq

import (
	"cmp"
	"math/rand/v2"
	"strings"

	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/message"
	"github.com/ferrymq/ferry/node"
)

const (
	defaultQueues     = 4
	defaultMaxRetries = 16
	// maxBatchMembers is more than fit in RocketMQ's largest batch, of 4 MiB.
	maxBatchMembers = 200_000
)

// sendFields are the names of a send's fields, which some codes shorten to letters.
type sendFields struct{ group, topic, queues, queue, sysFlag, born, flag, properties, retries, maxRetries, batch string }

var (
	longFields = sendFields{
		"producerGroup", "topic", "defaultTopicQueueNums", "queueId", "sysFlag", "bornTimestamp", "flag", "properties",
		"reconsumeTimes", "maxReconsumeTimes", "batch",
	}
	shortFields = sendFields{"a", "b", "d", "e", "f", "g", "h", "i", "j", "l", "m"}
)

func (r *request) sendFields() *sendFields {
	if r.code == sendMessage || r.code == sendReply {
		return &longFields
	}
	return &shortFields
}

// A draft is a message that is being taken from a request, with which it shares memory.
type draft struct {
	topic      string
	queue      uint32
	properties string
	birth
	givenUp bool // It goes to the dead letters, at once.
}

func (c *connection) draft(r *request) draft {
	names := r.sendFields()
	return draft{
		topic: r.peek(names.topic), properties: r.peek(names.properties),
		birth: birth{time: r.long(names.born), host: c.peer, flag: r.integer(names.flag, 0), retries: r.integer(names.retries, 0)},
	}
}

func (c *connection) send(r *request) error {
	names, d := r.sendFields(), c.draft(r)
	queue, wanted, sysFlag := r.integer(names.queue, -1), r.integer(names.queues, defaultQueues), r.integer(names.sysFlag, 0)
	if group, isRetry := strings.CutPrefix(d.topic, fsm.RetryPrefix); isRetry {
		// A consumer sends a failed message itself if sending it back has failed, or if it is orderly and gives up.
		failure := fsm.Failure{Group: group, Retries: d.retries, MaxRetries: r.integer(names.maxRetries, defaultMaxRetries)}
		if r.fromGo { // It says zero when it has nothing to say.
			failure.MaxRetries = cmp.Or(failure.MaxRetries, defaultMaxRetries)
		}
		next, _ := failure.Next()
		d.topic, d.givenUp, wanted = next, next != d.topic, 1
	}
	if r.err != nil {
		return r.err
	}
	queues, err := c.useTopic(d.topic, uint32(min(max(wanted, 1), templateQueues)))
	if err != nil {
		return err
	}
	if queue < 0 {
		queue = rand.Int32()
	}
	d.queue = uint32(queue) % queues // Until it has the topic's route, a producer may count more.
	return inflate(r, sysFlag, c.borrowForInflating, func(body []byte) error {
		if r.code == sendBatch || r.peek(names.batch) == "true" {
			return c.addSend(r.asker, d.queue, func(b *batch) error { return c.addMembers(b, d, body) })
		}
		return c.sendOne(r, d, body)
	})
}

func (c *connection) sendOne(r *request, d draft, body []byte) error {
	m, schedule, err := c.compose(&d, body)
	if err != nil {
		return err
	}
	if client := property(m.Headers, replyToProperty); client != "" && c.enrolment.Client == "" {
		c.introduce(client)
	}
	if d.half {
		return c.prepare(r, d.queue, m, schedule)
	}
	return c.addSend(r.asker, d.queue, func(b *batch) error {
		b.add(m, schedule)
		return nil
	})
}

func (c *connection) addMembers(b *batch, d draft, body []byte) error {
	all := decoder{rest: body}
	for count := 0; count == 0 || len(all.rest) > 0; count++ {
		all.take(12) // The size, the magic number and the checksum, which clients leave out or get wrong.
		d.flag = int32(all.long())
		body := all.take(all.long())
		if d.properties = view(all.take(uint32(all.short()))); all.failed {
			return fsm.Refuse(fsm.Invalid, "message %d of the batch is cut short; check the client library", count+1)
		}
		if count == maxBatchMembers {
			return fsm.Refuse(fsm.TooLarge, "the batch has over %d messages, which is the limit; divide it", maxBatchMembers)
		}
		m, schedule, err := c.compose(&d, body)
		if err != nil {
			return err
		}
		if d.half {
			return fsm.Refuse(fsm.Invalid, "message %d of the batch is transactional; send it by itself", count+1)
		}
		b.add(m, schedule)
	}
	return nil
}

// compose returns the message, which is valid until the next call.
func (c *connection) compose(d *draft, body []byte) (m *message.Message, schedule fsm.Schedule, err error) {
	if len(body) > maxBodyBytes {
		return nil, schedule, fsm.Refuse(fsm.TooLarge, "the body has %d bytes and the limit is %d; store it elsewhere and send a link", len(body), maxBodyBytes)
	}
	m = &c.sender.message
	*m = message.Message{Key: d.topic, Headers: m.Headers[:0], Handling: message.Handling{Partition: uint16(d.queue + 1)}, Body: body}
	if m.Headers, err = decodeProperties(m.Headers, d.properties); err != nil {
		return nil, schedule, err
	}
	// A failed message has been stored before, so its id must not make it a duplicate, and it has been committed.
	if !d.givenUp && !strings.HasPrefix(d.topic, fsm.RetryPrefix) {
		m.ID, d.half = property(m.Headers, uniqueKeyProperty), strings.EqualFold(property(m.Headers, halfProperty), "true")
	}
	if schedule, err = takeSchedule(m); d.givenUp {
		schedule = fsm.Schedule{}
	}
	c.sender.birth = d.append(c.sender.birth[:0])
	m.Birth = view(c.sender.birth)
	return m, schedule, cmp.Or(err, fsm.CheckMessage(m))
}

// useTopic returns how many queues a topic has, and creates it with some if need be.
func (c *connection) useTopic(topic string, wanted uint32) (uint32, error) {
	last := &c.sender.lastTopic
	if last.queues != 0 && last.name == topic {
		return last.queues, nil
	}
	if err := checkTopic(topic); err != nil {
		return 0, err
	}
	queues, err := node.Glance(c.session, func(state *fsm.State) (uint32, error) { return state.Partitions(c.caller.VHost, topic) })
	if err != nil {
		var result fsm.Result
		result, err = c.session.Do(c.served, c.caller, &fsm.DeclareTopic{Name: topic, Partitions: wanted})
		queues = uint32(result.Count)
	}
	if last.queues = queues; last.name != topic {
		last.name = strings.Clone(topic)
	}
	return queues, err
}
