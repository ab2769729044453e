package workload

import (
	"context"
	"time"

	"github.com/ferrymq/ferry/internal/wake"
	"github.com/ferrymq/ferry/jepsen/check"
	"github.com/ferrymq/ferry/jepsen/driver"
	"github.com/ferrymq/ferry/jepsen/history"
)

// compete adds a consumer that stays, and one that comes and goes.
func (r *Run) compete(consumer job) { r.consumers = append(r.consumers, consumer, briefly(consumer)) }

func queue(r *Run) {
	t := r.anyTarget()
	r.publish(flow{to: t})
	r.compete(consume(t))
}

// backlog keeps its messages alive through every snapshot, compaction and install.
func backlog(r *Run) {
	t := r.use(driver.Target{Name: r.Name, SingleActiveConsumer: true})
	r.publish(flow{to: t})
	r.auditors = []job{consume(t)}
	r.checkIf(r.env.Driver.KeepsOrder, check.Order(1))
}

// acks needs a driver.Committer.
func acks(r *Run) {
	t := r.use(driver.Target{Name: r.Name})
	r.publish(flow{to: t})
	r.compete(transact(t, func(*process, []history.Event) []driver.Addressed { return nil }))
	r.checkers = append(r.checkers, check.Acked)
}

// transact is the job of committing the acks of each batch, with what step sends for it.
func transact(t driver.Target, step func(*process, []history.Event) []driver.Addressed) job {
	return func(ctx context.Context, p *process) error {
		p.record(history.Event{Kind: history.Subscribe})
		return p.client.(driver.Committer).Transact(ctx, t, func(batch []driver.Delivery) driver.Transaction {
			var taken []history.Event
			for _, d := range batch {
				taken = append(taken, p.receive(history.Deliver, d))
			}
			sentBefore := p.sent
			return driver.Transaction{Publishes: step(p, taken), Done: func(err error) {
				for number := sentBefore + 1; number <= p.sent; number++ {
					p.record(history.Event{Kind: answerTo(err), ID: history.NewID(p.id, number)})
				}
				for i := 0; i < len(taken) && err == nil; i++ {
					p.record(history.Event{Kind: history.Ack, ID: taken[i].ID})
				}
			}}
		})
	}
}

// refusals has a consumer that is away half of the time, so that its queue fills.
func refusals(r *Run) {
	t := r.use(driver.Target{Name: r.Name, MaxLength: 10})
	r.publish(flow{to: t})
	r.consumers = []job{func(ctx context.Context, p *process) error {
		wake.Sleep(ctx, time.Second)
		ctx, cancel := context.WithTimeout(ctx, time.Second)
		defer cancel()
		return briefly(consume(t))(ctx, p)
	}}
	r.auditors = []job{consume(t)}
}

func order(r *Run) {
	t := r.use(driver.Target{Name: r.Name, SingleActiveConsumer: true})
	r.publish(flow{to: t})
	r.consumers = []job{briefly(consume(t)), briefly(consume(t))}
	r.checkIf(r.env.Driver.KeepsOrder, check.Order(1))
}

// A key moves one message for each round trip, so there must be enough of them to keep up.
const orderKeys = 64

func keys(r *Run) {
	t := r.use(driver.Target{Name: r.Name})
	r.publish(flow{to: t, keys: orderKeys})
	r.compete(consume(t))
	r.checkIf(r.env.Driver.KeepsOrder, check.Order(orderKeys))
}

func deadLetters(r *Run) {
	dead := driver.Target{Name: r.Name + ".dead", SingleActiveConsumer: true}
	r.publish(flow{to: r.use(driver.Target{Name: r.Name, DeadLetterQueue: dead.Name, TTL: 200 * time.Millisecond})})
	r.compete(consume(r.use(dead)))
	r.checkIf(r.env.Driver.KeepsOrder, check.Order(1))
}

func delay(r *Run) {
	r.remaining = append(r.remaining, func(ctx context.Context) (count int, err error) {
		for _, err = range r.env.Admin.Scheduled(ctx) {
			count++
		}
		return count, err
	})
	t := r.anyTarget()
	r.publish(flow{to: t, maxDelay: 2 * time.Second})
	r.compete(consume(t))
	r.checkers = append(r.checkers, check.Early)
}
