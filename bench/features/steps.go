package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strconv"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/ferrymq/ferry/client"
)

const (
	shop = "shop"
	// With a million messages, this makes 100,000 bindings.
	messagesPerCustomer = 10
)

func declare(queue string, options ...client.QueueOption) step {
	return func(ctx context.Context, t *trial) error {
		_, err := t.conns[0].DeclareQueue(ctx, queue, options...)
		return err
	}
}

func declareShop(kind client.ExchangeType, options ...client.ExchangeOption) step {
	return func(ctx context.Context, t *trial) error {
		_, err := t.conns[0].DeclareExchange(ctx, shop, kind, options...)
		return err
	}
}

func bind(exchange string, options ...client.BindOption) step {
	return func(ctx context.Context, t *trial) error {
		return t.conns[0].Queue(jobs).Bind(ctx, exchange, "", options...)
	}
}

func update(change client.Change) step {
	return func(ctx context.Context, t *trial) error { return t.conns[0].Queue(jobs).Update(ctx, change) }
}

func limitToCount(ctx context.Context, t *trial) error {
	return update(client.MaxLength(t.count))(ctx, t)
}
func pause(ctx context.Context, t *trial) error  { return t.conns[0].Queue(jobs).Pause(ctx) }
func resume(ctx context.Context, t *trial) error { return t.conns[0].Queue(jobs).Resume(ctx) }

func setPolicy(ctx context.Context, t *trial) error {
	return t.conns[0].Admin().SetPolicy(ctx, client.Policy{
		Name: "all", Pattern: ".*", Settings: client.Settings{client.MessageTTL(time.Hour), client.DeliveryLimit(5)},
	})
}

// counted runs a call that must report each of the trial's messages.
func counted(what string, call func(context.Context, *trial) (int, error)) step {
	return func(ctx context.Context, t *trial) error {
		count, err := call(ctx, t)
		if err == nil && count != t.count {
			err = fmt.Errorf("%d messages were %s, want %d", count, what, t.count)
		}
		return err
	}
}

func purge(queue string) step {
	return counted("purged", func(ctx context.Context, t *trial) (int, error) { return t.conns[0].Queue(queue).Purge(ctx) })
}

func deleteQueue(queue string) step {
	return counted("deleted", func(ctx context.Context, t *trial) (int, error) { return t.conns[0].Queue(queue).Delete(ctx) })
}

func redrive(queue string, option client.RedriveOption) step {
	return counted("moved", func(ctx context.Context, t *trial) (int, error) {
		progress, err := t.conns[0].Queue(queue).Redrive(ctx, option)
		return progress.Moved, err
	})
}

var peekAll = counted("seen", func(ctx context.Context, t *trial) (count int, _ error) {
	for _, err := range t.conns[0].Queue(jobs).Peek(ctx) {
		if count++; err != nil {
			return 0, err
		}
	}
	return count, nil
})

var cancelAll = counted("cancelled", func(ctx context.Context, t *trial) (int, error) {
	var ids []string
	for scheduled, err := range t.conns[0].Scheduled(ctx) {
		if ids = append(ids, scheduled.ID); err != nil {
			return 0, err
		}
	}
	return t.conns[0].CancelScheduled(ctx, ids...)
})

var rescheduleAll = counted("rescheduled", func(ctx context.Context, t *trial) (int, error) {
	ids := make([]string, t.count)
	for i := range ids {
		ids[i] = strconv.Itoa(i)
	}
	return t.conns[0].Reschedule(ctx, client.Delay(0), ids...)
})

func toJobs(options func(i int) []client.PublishOption) publisher {
	return func(ctx context.Context, conn *client.Conn, body []byte, i int) *client.Confirmation {
		return conn.Queue(jobs).PublishAsync(ctx, body, options(i)...)
	}
}

func fillWith(options func(i int) []client.PublishOption) step { return fill(toJobs(options), nil) }

func bare(int) []client.PublishOption { return nil }

var adultHeaders = with(client.Header("age", client.Int(30)), client.Header("name", client.Text("y")))

func adult(int) []client.PublishOption { return adultHeaders }

func fillShop(options func(i int) []client.PublishOption) step {
	return fill(func(ctx context.Context, conn *client.Conn, body []byte, i int) *client.Confirmation {
		return conn.Exchange(shop).PublishAsync(ctx, "key", body, options(i)...)
	}, nil)
}

func fillForCustomers(ctx context.Context, t *trial) error {
	return fillShop(func(int) []client.PublishOption {
		return with(client.Header("customer", client.Text(strconv.Itoa(rand.N(t.count/messagesPerCustomer)))))
	})(ctx, t)
}

// share makes count calls, numbered from 0, with width of them under way on each node.
func (t *trial) share(ctx context.Context, count, width int, call func(ctx context.Context, conn *client.Conn, i int) error) error {
	var next atomic.Int64
	group, ctx := errgroup.WithContext(ctx)
	for worker := range width * len(t.conns) {
		group.Go(func() (err error) {
			for i := int(next.Add(1)) - 1; i < count && err == nil; i = int(next.Add(1)) - 1 {
				err = call(ctx, t.conns[worker%len(t.conns)], i)
			}
			return err
		})
	}
	return group.Wait()
}

func bindCustomers(ctx context.Context, t *trial) error {
	return t.share(ctx, t.count/messagesPerCustomer, 100, func(ctx context.Context, conn *client.Conn, i int) error {
		return conn.Queue(jobs).Bind(ctx, shop, "", client.Where(fmt.Sprintf("customer = '%d'", i)))
	})
}

// stickKey fills the queue with one key, whose first message then waits an hour for its retry.
func stickKey(ctx context.Context, t *trial) error {
	if err := fillWith(func(int) []client.PublishOption { return with(client.OrderKey("stuck")) })(ctx, t); err != nil {
		return err
	}
	first, err := t.conns[0].Queue(jobs).Get(ctx)
	if err != nil {
		return err
	}
	return first.RetryAfter(ctx, time.Hour)
}

func fillByHalves(ctx context.Context, t *trial) error {
	return t.share(ctx, (t.count+batchSize-1)/batchSize, 2, func(ctx context.Context, conn *client.Conn, i int) error {
		batch := conn.Atomic()
		for range min(batchSize, t.count-i*batchSize) {
			batch.Publish(conn.Queue(jobs), t.body)
		}
		id, err := batch.Prepare(ctx, "producers")
		if err != nil {
			return err
		}
		return conn.Commit(ctx, id)
	})
}

// requestAll makes a request for every two messages, since each has its reply.
func requestAll(ctx context.Context, t *trial) error {
	requests := *t
	requests.count /= 2
	responders := consumption{
		queue: jobs,
		handle: func(ctx context.Context, conn *client.Conn, msg *client.Message) error {
			return conn.Reply(ctx, msg, msg.Body)
		},
		options: func(int) []client.ConsumeOption { return []client.ConsumeOption{client.Concurrency(batchSize)} },
	}
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return responders.drain(ctx, &requests) })
	group.Go(func() error {
		return t.share(ctx, requests.count, batchSize, func(ctx context.Context, conn *client.Conn, _ int) error {
			reply, err := conn.Queue(jobs).Request(ctx, t.body)
			if err == nil && len(reply.Body) != len(t.body) {
				err = errors.New("a reply is not its request's body")
			}
			return err
		})
	})
	return group.Wait()
}
