package workload

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/ferrymq/ferry/internal/wake"
	"github.com/ferrymq/ferry/jepsen/check"
	"github.com/ferrymq/ferry/jepsen/driver"
	"github.com/ferrymq/ferry/jepsen/history"
)

// half needs a driver.Producer.
func half(r *Run) {
	r.remaining = append(r.remaining, func(ctx context.Context) (int, error) {
		undecided, err := r.env.Admin.Transactions(ctx)
		return len(undecided), err
	})
	db := &database{target: r.anyTarget(driver.Target{}), decided: map[history.ID]driver.Decision{}}
	r.producers = slices.Repeat([]job{db.produce}, publishers)
	r.compete(consume(db.target))
	r.auditors = append(r.auditors, briefly(func(ctx context.Context, p *process) error {
		_, err := db.join(ctx, p)
		if err == nil {
			<-ctx.Done()
		}
		return err
	}))
	r.checkers = append(r.checkers, check.Lost, check.Undecided)
}

// A database is where the producers' local transactions end, each once.
type database struct {
	target driver.Target

	mu      sync.Mutex
	decided map[history.ID]driver.Decision
}

// decide returns how a transaction ended, and ends it as proposed if it had not.
func (db *database) decide(p *process, id history.ID, proposed driver.Decision) driver.Decision {
	db.mu.Lock()
	defer db.mu.Unlock()
	if db.decided[id] == driver.Unknown {
		db.decided[id] = proposed
		p.record(history.Event{Kind: [...]history.Kind{driver.Commit: history.Commit, driver.Rollback: history.Rollback}[proposed], ID: id})
	}
	return db.decided[id]
}

// join answers check-backs. A transaction that has not ended by then is rolled back.
func (db *database) join(ctx context.Context, p *process) (driver.SendHalf, error) {
	return p.client.(driver.Producer).Produce(ctx, db.target, func(body []byte) driver.Decision {
		id, _, intact := parse(body)
		if !intact {
			p.record(history.Event{Kind: history.Garble, Value: int64(len(body))})
			return driver.Rollback
		}
		return db.decide(p, id, driver.Rollback)
	})
}

// produce rolls back a third of its transactions, and leaves a quarter to the check-back.
func (db *database) produce(ctx context.Context, p *process) error {
	send, err := db.join(ctx, p)
	for pause := time.Duration(float64(time.Second) / p.publisherRate()); err == nil && ctx.Err() == nil; wake.Sleep(ctx, pause) {
		id, proposed, silent := p.nextID(), driver.Commit, p.random.IntN(4) == 0
		if p.random.IntN(3) == 0 {
			proposed = driver.Rollback
		}
		p.record(history.Event{Kind: history.Send, ID: id})
		err = send(p.ctx, Body(id, 0), func() driver.Decision {
			if decision := db.decide(p, id, proposed); !silent {
				return decision
			}
			return driver.Unknown
		})
	}
	return err
}
