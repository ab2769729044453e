package rocketmq

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"time"

	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/message"
	"github.com/ferrymq/ferry/node"
)

const (
	// firstCheck is RocketMQ's least time before a producer is asked about a transaction.
	firstCheck = 6 * time.Second
	// A transaction's id is this prefix and a random locator, which is all that a client gives back. Its own id would not do,
	// since a message that is sent again has the same one.
	transactionPrefix = "rocketmq-"
	// innerProducer is in every Java client, and has no transactions.
	innerProducer = "CLIENT_INNER_PRODUCER"
	maxWatches    = 1024
)

func transactionID(locator fsm.Locator) string {
	return fmt.Sprintf("%s%X", transactionPrefix, uint64(locator))
}

func (c *connection) prepare(r *request, queue uint32, m *message.Message, schedule fsm.Schedule) error {
	locator := fsm.Unplaced(rand.Uint64())
	group := cmp.Or(property(m.Headers, producerGroupProperty), r.peek(r.sendFields().group))
	cmd := &fsm.Prepare{ID: transactionID(locator), Group: strings.Clone(group), CheckAfter: firstCheck}
	if seconds, _ := strconv.ParseInt(property(m.Headers, immunityProperty), 10, 64); seconds > 0 {
		cmd.CheckAfter = times(seconds, time.Second)
	}
	if err := c.watch(cmd.Group); err != nil { // Its first heartbeat may be 30 s away.
		return err
	}
	return c.sendAlone(r.asker, queue, m, schedule, func(b *batch) { cmd.Publishings, b.own, b.locator = b.publishings, cmd, locator })
}

func (c *connection) endTransaction(r *request) error {
	id := transactionID(fsm.Locator(r.natural("commitLogOffset", 64)))
	if verdict := r.integer("commitOrRollback", 0); verdict == committedFlag || verdict == rolledBackFlag {
		return c.submit(r, &fsm.Decide{ID: id, Commit: verdict == committedFlag}, done)
	}
	return c.submit(r, &fsm.Postpone{ID: id}, done) // It counts only as the answer to a check.
}

// A watch offers a connection for the checks of a producer group.
type watch = node.Mailbox[fsm.Check]

func (c *connection) watch(group string) error {
	if w := c.watches[group]; w != nil && w.Err() == nil || group == innerProducer {
		return nil
	}
	if len(c.watches) >= maxWatches {
		return fsm.Refuse(fsm.TooLarge, "the client has %d producer groups, which is the limit; let producers share groups", maxWatches)
	}
	w, err := c.session.Watch(c.caller, &fsm.Watch{Group: group})
	if err == nil {
		c.watches[group] = w
		c.workers.Go(func() { c.passChecks(w) })
	}
	return err
}

func (c *connection) unwatch(group string) {
	if w := c.watches[group]; w != nil {
		delete(c.watches, group)
		_ = w.Close() // If this fails, the session has ended, and the watch with it.
	}
}

func (c *connection) watchOnly(groups map[string]bool) (err error) {
	for group := range c.watches {
		if !groups[group] {
			c.unwatch(group)
		}
	}
	for group := range groups {
		err = cmp.Or(err, c.watch(group))
	}
	return err
}

func (c *connection) passChecks(w *watch) {
	var checks []fsm.Check
	for {
		var err error
		if checks, err = w.Receive(c.ctx, checks); err != nil {
			return
		}
		for i := range checks {
			c.load(func(out *frames) { c.askAbout(out, &checks[i]) })
		}
	}
}

// askAbout passes over a transaction that has been decided meanwhile, or that a client of another protocol prepared.
func (c *connection) askAbout(out *frames, check *fsm.Check) {
	t := &check.Transaction
	locator, err := strconv.ParseUint(strings.TrimPrefix(t.ID, transactionPrefix), 16, 63)
	if err != nil || transactionID(fsm.Locator(locator)) != t.ID {
		return
	}
	half := record{topic: t.Key, locator: fsm.Locator(locator), undecided: true}
	if half.Message, err = c.read(check.Ref); err != nil || half.check() != nil {
		return
	}
	e := half.Message.Envelope()
	half.queue, half.Time = uint32(max(e.Partition, 1)-1), t.Prepared
	var body frames
	body.record(&half, c.storeHost, field{producerGroupProperty, t.Group}, numberField(checksProperty, t.Checks+1))
	out.request(checkTransaction, body.buf, numberField("commitLogOffset", locator), field{"tranStateTableOffset", "0"}, field{"topic", t.Key},
		field{"msgId", e.ID}, field{"transactionId", e.ID}, field{"offsetMsgId", string(appendOffsetID(nil, c.storeHost, half.locator))})
}
