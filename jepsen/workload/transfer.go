package workload

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/ferrymq/ferry/internal/wake"
	"github.com/ferrymq/ferry/jepsen/check"
	"github.com/ferrymq/ferry/jepsen/driver"
	"github.com/ferrymq/ferry/jepsen/history"
)

const accounts, notes, total = 3, 30, 1_000_000

// transfer needs a driver.Committer. Each commit takes some notes from one account, and pays their sum out in new ones.
func transfer(r *Run) {
	for i := range accounts {
		t := driver.Target{Name: fmt.Sprint(r.Name, ".", i)}
		r.targets = append(r.targets, t)
		r.producers = append(r.producers, transact(t, pay))
		r.auditors = append(r.auditors, consumeAs(history.Audit, t))
	}
	r.prepare = deposit
	// All are counted at once, since a commit whose outcome was unknown may yet move notes between them.
	r.remaining = append(r.remaining, func(ctx context.Context) (count int, err error) {
		queues, err := r.env.Admin.Queues(ctx)
		for _, q := range queues {
			if slices.Contains(r.targets, driver.Target{Name: q.Name}) {
				count += held(q)
			}
		}
		return count, err
	})
	r.checkers = append(r.checkers, check.Lost, check.Stays, check.Acked, check.Conserved(total))
}

// deposit runs before any fault, and cannot be repeated.
func deposit(ctx context.Context, p *process) error {
	if p.sent > 0 {
		return fmt.Errorf("the outcome of the first %d deposits is unknown", p.sent)
	}
	for i, note := range pay(p, append(make([]history.Event, notes-1), history.Event{Value: total})) {
		if err := p.client.Publish(ctx, driver.Target{Name: note.Queue}, driver.Message{Body: note.Body})(ctx); err != nil {
			return err
		}
		p.record(history.Event{Kind: history.Confirm, ID: history.NewID(p.id, uint64(i+1))})
	}
	return nil
}

// pay shares the sum of some notes among as many new ones.
func pay(p *process, taken []history.Event) (paid []driver.Addressed) {
	var sum int64
	for _, note := range taken {
		sum += note.Value
	}
	wake.Sleep(p.ctx, time.Duration(notes*float64(time.Second)/max(p.rate(), 2*notes)))
	for left := len(taken); left > 0; left-- {
		id, amount := p.nextID(), sum
		if left > 1 {
			amount = p.random.Int64N(2*sum/int64(left) + 1)
		}
		p.record(history.Event{Kind: history.Send, ID: id, Value: amount})
		sum, paid = sum-amount, append(paid, driver.Addressed{Queue: p.targets[p.random.IntN(accounts)].Name, Body: Body(id, amount)})
	}
	return paid
}
