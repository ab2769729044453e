package workload

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/ferrymq/ferry/jepsen/check"
	"github.com/ferrymq/ferry/jepsen/driver"
	"github.com/ferrymq/ferry/jepsen/history"
)

const groupPartitions = 4

func group(r *Run) {
	t := r.use(driver.Target{Name: r.Name, Partitions: groupPartitions})
	r.publish(flow{to: t, keys: orderKeys})
	r.compete(consume(t))
	r.checkIf(r.env.Driver.KeepsOrder, check.Order(orderKeys))
}

// reread has a new group read a whole stream at the end, so that a message which is lost after its delivery shows.
func (r *Run) reread(t driver.Target) {
	t.Group = t.Name + "-audit"
	var mu sync.Mutex
	seen := map[[2]uint64]bool{}
	r.auditors = append(r.auditors, func(ctx context.Context, p *process) error {
		return p.client.Consume(ctx, t, func(d driver.Delivery) {
			p.receive(history.Reread, d)
			mu.Lock()
			defer mu.Unlock()
			seen[[2]uint64{uint64(d.Partition), d.Offset}] = true
		})
	})
	r.remaining = append(r.remaining, func(ctx context.Context) (unread int, err error) {
		info, err := r.env.Admin.Stream(t.Name).Info(ctx)
		mu.Lock()
		defer mu.Unlock()
		return max(0, info.Messages-len(seen)), err
	})
	r.checkers = append(r.checkers, check.Retained, check.Offsets)
}

// stream needs a driver.Reader. Its auditors show that every node has every body, which the digests leave out.
func stream(r *Run) {
	t := driver.Target{Name: r.Name, Partitions: 1}
	r.targets = append(r.targets, t)
	r.publish(flow{to: t})
	var offsets []*atomic.Uint64 // Each reader's next.
	newReader := func() job {
		next := new(atomic.Uint64)
		offsets = append(offsets, next)
		return func(ctx context.Context, p *process) error {
			return p.client.(driver.Reader).Read(ctx, t, next.Load(), func(d driver.Delivery) {
				p.receive(history.Read, d)
				next.Store(d.Offset + 1)
			})
		}
	}
	r.consumers = []job{newReader(), briefly(newReader())}
	for i := range r.env.Nodes() {
		r.auditors = append(r.auditors, onNode(i, newReader()))
	}
	r.remaining = append(r.remaining, func(ctx context.Context) (unread int, err error) {
		info, err := r.env.Admin.Stream(t.Name).Info(ctx)
		for _, next := range offsets {
			unread += max(0, info.Messages-int(next.Load()))
		}
		return unread, err
	})
	r.checkers = append(r.checkers, check.Offsets, check.Gapless)
	r.checkIf(r.env.Driver.KeepsOrder, check.Order(1))
}
