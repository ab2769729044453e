package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strconv"
	"time"

	"github.com/ferrymq/ferry/client"
)

// A feature is a way to take a trial's messages into a queue and out again.
type feature struct {
	name string
	run  step
}

const (
	jobs = "jobs"
	dead = "dead"
)

var (
	errFailed = errors.New("failed")

	fillJobs  = fillWith(bare)
	drainJobs = consumption{queue: jobs}.drain
	rejectAll = consumption{queue: jobs, handle: func(context.Context, *client.Conn, *client.Message) error { return client.Reject(nil) }}.drain
	failAll   = consumption{queue: jobs, handle: func(context.Context, *client.Conn, *client.Message) error { return errFailed }}.drain
	allDead   = await(dead, func(q client.QueueInfo, count int) bool { return q.Ready == count })
	noneReady = await(jobs, func(q client.QueueInfo, _ int) bool { return q.Ready == 0 })

	withIDs = func(i int) []client.PublishOption { return with(client.ID(strconv.Itoa(i))) }
	later   = func(i int) []client.PublishOption { return append(withIDs(i), client.Delay(time.Hour)) }

	everySetting = []client.QueueOption{
		client.MessageTTL(time.Hour), client.Expires(time.Hour), client.MaxLength(1 << 30), client.MaxLengthBytes(1 << 40),
		client.DeadLetterQueue(dead), client.MaxPriority(9), client.DeliveryLimit(5), client.ConsumerTimeout(time.Minute),
		client.RetryDelay(time.Second), client.DedupeWindow(time.Hour),
	}
)

var plain = feature{"Plain queue", passThrough(fillJobs)}

var features = []feature{
	{"Queue TTL and expiry, not reached", passThrough(fillJobs, client.MessageTTL(time.Hour), client.Expires(time.Hour))},
	{"Message TTLs, all equal", passThrough(fillWith(func(int) []client.PublishOption { return with(client.TTL(time.Hour)) }))},
	{"Message TTLs, random", passThrough(fillWith(func(int) []client.PublishOption { return with(randomTTL()) }))},
	{"All expire at once, by a live change", steps(declare(jobs), timed(fillJobs, update(client.MessageTTL(0)), noneReady))},
	{"Length limits, not reached", passThrough(fillJobs, client.MaxLength(1<<30), client.MaxLengthBytes(1<<40), client.OnOverflow(client.RejectPublish))},
	{"Drop-head on a full queue", steps(declare(jobs), fillJobs, limitToCount, timed(fillJobs, drainJobs))},
	{"Reject-publish on a full queue", steps(declare(jobs, client.OnOverflow(client.RejectPublish)), fillJobs, limitToCount,
		timed(fill(toJobs(bare), client.ErrFull), drainJobs))},
	{"Alternate exchange", steps(declare(jobs), declareShop(client.Direct, client.AlternateExchange("amq.fanout")), bind("amq.fanout"),
		timed(fillShop(bare), drainJobs))},
	{"Every message dead-lettered", steps(declare(dead), declare(jobs, client.DeadLetterQueue(dead)), timed(fillJobs, rejectAll, allDead), purge(dead))},
	{"Ten priorities", passThrough(fillWith(func(int) []client.PublishOption { return with(randomPriority()) }), client.MaxPriority(9))},
	{"Consumer priorities", steps(declare(jobs), timed(fillJobs, consumption{queue: jobs, options: func(node int) []client.ConsumeOption {
		return []client.ConsumeOption{client.ConsumerPriority(int32(node))}
	}}.drain))},
	{"Single active consumer", passThrough(fillJobs, client.SingleActiveConsumer())},
	{"Consumer timeout and extension", passThrough(fillJobs, client.ConsumerTimeout(time.Second))},
	{"Every message retried once", steps(declare(jobs, client.RetryDelay(time.Millisecond)), timed(fillJobs,
		consumption{queue: jobs, passes: 2, handle: failOnce}.drain))},
	{"Every message parked at its delivery limit", steps(declare(jobs, client.DeliveryLimit(0)), timed(fillJobs, failAll), deleteQueue(jobs))},
	{"De-duplication", passThrough(fillWith(withIDs), client.DedupeWindow(time.Hour))},
	{"Order per key, 2,000 keys", passThrough(fillWith(func(i int) []client.PublishOption { return with(orderKey(i % 2000)) }))},
	{"Order per key, all different", passThrough(fillWith(func(i int) []client.PublishOption { return with(orderKey(i)) }))},
	{"Order per key, behind a stuck key's backlog", steps(declare(jobs), stickKey,
		timed(fillWith(func(i int) []client.PublishOption { return with(orderKey(i)) }), drainJobs), deleteQueue(jobs))},
	{"Atomic commit of an ack and a publish", steps(declare(jobs), declare(dead), fillJobs,
		timed(consumption{queue: jobs, handle: moveAtomically}.drain), await(dead, func(q client.QueueInfo, n int) bool { return q.Ready == n }), purge(dead))},
	{"Half-messages, 500 in each", steps(declare(jobs), timed(fillByHalves, drainJobs))},
	{"Scheduled, listed and cancelled by id", steps(declare(jobs), timed(fillWith(later), cancelAll))},
	{"Scheduled, then rescheduled by id", steps(declare(jobs), fillWith(later), timed(rescheduleAll, drainJobs))},
	{"Peek", steps(declare(jobs), timed(fillJobs, peekAll), purge(jobs))},
	{"Redrive, by a selector", steps(declare(dead), declare(jobs, client.DeadLetterQueue(dead)), fillJobs, rejectAll, allDead,
		timed(redrive(dead, client.Where("$death_reason = 'rejected'")), drainJobs))},
	{"Redrive of parked messages", steps(declare(jobs, client.DeliveryLimit(0)), fillJobs, failAll, timed(redrive(jobs, client.FromParked()), drainJobs))},
	{"Paused, then resumed", steps(declare(jobs), pause, timed(fillJobs, resume, drainJobs))},
	{"Settings from a policy", steps(declare(jobs), setPolicy, timed(fillJobs, drainJobs))},
	{"Two headers, with no selector", passThrough(fillWith(adult))},
	{"Two headers, with a selector on the binding", steps(declare(jobs), declareShop(client.Fanout), bind(shop, client.Where("age >= 18 AND name IN ('x', 'y')")),
		timed(fillShop(adult), drainJobs))},
	{"Selectors on 1,000 and on 100,000 bindings", steps(declare(jobs), declareShop(client.Fanout), bindCustomers, timed(fillForCustomers, drainJobs))},
	{"Request and reply", steps(declare(jobs), timed(requestAll))},
	{"Every setting, with ids, keys, priorities and TTLs", passThrough(fillWith(func(i int) []client.PublishOption {
		return append(withIDs(i), orderKey(i%2000), randomPriority(), randomTTL())
	}), everySetting...)},
	{"Stream with keys and retention", steps(declareStream(client.Partitions(partitions), client.MaxAge(time.Hour), client.MaxLengthBytes(1<<40)),
		timed(fillWith(func(i int) []client.PublishOption { return with(orderKey(i)) }), readShares()))},
	{"Stream read with a selector", steps(declareStream(client.Partitions(partitions)),
		timed(fillWith(adult), readShares(client.Where("age >= 18"))))},
	{"Stream read by a group", steps(declareStream(client.Partitions(partitions)), timed(fillJobs, readAsGroup))},
}

func passThrough(fill step, options ...client.QueueOption) step {
	return steps(declare(jobs, options...), timed(fill, drainJobs))
}

func with(options ...client.PublishOption) []client.PublishOption { return options }

func randomTTL() client.PublishOption      { return client.TTL(time.Hour + rand.N(time.Hour)) }
func randomPriority() client.PublishOption { return client.Priority(rand.N[uint8](10)) }
func orderKey(i int) client.PublishOption  { return client.OrderKey(fmt.Sprint("customer-", i)) }

func failOnce(_ context.Context, _ *client.Conn, msg *client.Message) error {
	if msg.Redelivered() {
		return nil
	}
	return errFailed
}

func moveAtomically(ctx context.Context, conn *client.Conn, msg *client.Message) error {
	move := conn.Atomic()
	move.Publish(conn.Queue(dead), msg.Body)
	move.Ack(msg)
	move.CommitAsync(ctx)
	return nil
}
