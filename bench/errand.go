package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/ferrymq/ferry/internal/lab"
	"github.com/ferrymq/ferry/internal/load"
)

// errandWorkers are spread over the nodes.
const errandWorkers = 12

// An errand is something that workers do over and over, each waiting for its answer. Its rate counts those.
type errand struct {
	by     map[door]func(worker) (step, error) // Readies a worker.
	leaves int                                 // How many messages each step leaves in the queue.
}

type step func() error

// A worker's connections end with its context.
type worker struct {
	ctx    context.Context
	broker *broker
	number int
	queue  string // All workers share it.
	body   []byte
	// finishing waits for what the workers' last steps leave under way.
	finishing *[]step
}

func (w worker) pick(urls []string) string { return urls[w.number%len(urls)] }

func (e *errand) run(ctx context.Context, b *broker, duration time.Duration) (lab.Round, error) {
	layout := load.Layout{Queues: []string{"errand-" + rand.Text()}}
	if err := b.Declare(ctx, layout); err != nil {
		return lab.Round{}, err
	}
	steps, elapsed, failure := e.repeat(ctx, worker{broker: b, queue: layout.Queues[0], body: make([]byte, 1024)}, duration)
	left, err := b.Delete(ctx, layout)
	if err = errors.Join(failure, err); err == nil && int64(left) != steps*int64(e.leaves) {
		err = fmt.Errorf("%d steps left %d messages, and each should leave %d", steps, left, e.leaves)
	}
	return lab.Round{Result: load.Result{Rate: float64(steps) / elapsed.Seconds()}}, err
}

func (e *errand) repeat(ctx context.Context, w worker, duration time.Duration) (steps int64, elapsed time.Duration, err error) {
	_, _ = rand.Read(w.body) // It never fails.
	ctx, hangUp := context.WithCancel(ctx)
	defer hangUp()
	var finishing []step
	w.ctx, w.finishing = ctx, &finishing
	ready := make([]step, errandWorkers)
	for w.number = range ready {
		if ready[w.number], err = e.by[w.broker.door](w); err != nil {
			return 0, 0, err
		}
	}
	var workers errgroup.Group
	var done atomic.Int64
	began := time.Now()
	for _, step := range ready {
		workers.Go(func() (err error) {
			for ; err == nil && time.Since(began) < duration; done.Add(1) {
				err = step()
			}
			return err
		})
	}
	err = workers.Wait()
	for _, finish := range finishing {
		err = cmp.Or(err, finish())
	}
	return done.Load(), time.Since(began), err
}
