// Package migrate moves the queued messages of a running RabbitMQ into Ferry.
//
// It takes a queue's messages a round at a time, commits them to Ferry in a transaction, and only then acknowledges them.
// So they keep their order, and a crash loses none and repeats at most a round.
package migrate

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/internal/wake"
)

const (
	queuesAtOnce = 8
	// followPause is the least time between two looks at every queue.
	followPause = 500 * time.Millisecond
)

// Config says what to move.
type Config struct {
	Management Management
	From, To   Broker
	// Dial connects to a virtual host of the cluster that To leads to.
	Dial func(ctx context.Context, vhost string) (*client.Conn, error)

	VHost   string         // Empty for all.
	Leave   *regexp.Regexp // The queues to leave alone, if any.
	Compete bool           // Also move from queues that have consumers.
	Follow  bool           // Go on until the context ends.
	DryRun  bool           // Only count.
	// Patience is how long to wait for an answer and, unless following, for Ferry to take a message.
	Patience time.Duration
	// Tell is given what a person would want to know at once. Any goroutine may call it.
	Tell func(string)
}

// A Queue is how far one has come.
type Queue struct {
	VHost string `json:"vhost"`
	Name  string `json:"name"`
	Moved int    `json:"moved"`
	// Remaining is what RabbitMQ had ready at the last look.
	Remaining int `json:"remaining"`
	// Doubtful is how many may be in Ferry twice, or on both sides, since a connection was lost before its answer.
	Doubtful int `json:"doubtful,omitempty"`
	// Requeued were not taken by Ferry, and were at RabbitMQ's delivery limit, so they were published there again. For Dropped, that failed.
	Requeued int `json:"requeued,omitempty"`
	Dropped  int `json:"dropped,omitempty"`
	// Left says why it is not being moved, and Failed that this was neither asked for nor to be expected.
	Left   string `json:"left,omitempty"`
	Failed bool   `json:"failed,omitempty"`
}

func (q Queue) String() string { return fmt.Sprintf("queue %q in %q", q.Name, q.VHost) }

// A Migration runs once.
type Migration struct {
	config Config
	moved  atomic.Int64
	turns  chan struct{}
	movers sync.WaitGroup

	vhosts map[string]*vhost
	queues map[[2]string]*mover
}

// A vhost is the connections to one, on both sides.
type vhost struct {
	from, to *link
	mu       sync.Mutex
	conn     *client.Conn
}

// New returns a migration that has not begun.
func New(config Config) *Migration {
	return &Migration{config: config, turns: make(chan struct{}, queuesAtOnce), vhosts: map[string]*vhost{}, queues: map[[2]string]*mover{}}
}

// Total counts the messages moved so far. Any goroutine may call it.
func (m *Migration) Total() int64 { return m.moved.Load() }

// Run moves as many messages as each queue has when its turn comes, and again and again if following.
// Once ctx ends it finishes the rounds that it has begun. It returns the queues that have had messages, or are left.
func (m *Migration) Run(ctx context.Context) ([]Queue, error) {
	err := m.pass(ctx)
	for last := ""; m.config.Follow && err == nil && wake.Sleep(ctx, followPause); {
		began := time.Now()
		if err := m.pass(ctx); err != nil && err.Error() != last && ctx.Err() == nil {
			last = err.Error()
			m.config.Tell(last)
		}
		wake.Sleep(ctx, time.Since(began)/2) // With many queues, looking is work for RabbitMQ too.
	}
	stop := context.AfterFunc(ctx, func() { time.AfterFunc(m.config.Patience, m.hangUp) })
	m.movers.Wait()
	stop()
	m.hangUp()

	queues := []Queue{}
	for _, q := range slices.SortedFunc(maps.Values(m.queues), func(a, b *mover) int { return cmp.Or(cmp.Compare(a.VHost, b.VHost), cmp.Compare(a.Name, b.Name)) }) {
		if q.Queue != (Queue{VHost: q.VHost, Name: q.Name}) {
			queues = append(queues, q.Queue)
		}
	}
	return queues, err
}

func (m *Migration) hangUp() {
	for _, v := range m.vhosts {
		v.to.close()
		v.from.close()
		if v.mu.Lock(); v.conn != nil {
			_ = v.conn.Close() // It has only asked questions.
		}
		v.mu.Unlock()
	}
}

// pass starts a mover for each queue whose last one has finished.
func (m *Migration) pass(ctx context.Context) error {
	listing, cancel := context.WithTimeout(ctx, max(m.config.Patience, time.Minute))
	defer cancel()
	sources, err := m.config.Management.queues(listing, m.config.VHost)
	for _, s := range sources {
		key := [2]string{s.VHost, s.Name}
		if m.queues[key] == nil {
			m.queues[key] = &mover{Migration: m, Queue: Queue{VHost: s.VHost, Name: s.Name}, vhost: m.vhost(s.VHost)}
		}
		q := m.queues[key]
		if q.busy.Swap(true) {
			continue
		}
		select {
		case m.turns <- struct{}{}:
		case <-ctx.Done():
			return nil
		}
		m.movers.Go(func() {
			defer q.busy.Store(false)
			q.run(ctx, s)
		})
	}
	return err
}

func (m *Migration) vhost(name string) *vhost {
	if m.vhosts[name] == nil {
		m.vhosts[name] = &vhost{
			from: &link{Broker: m.config.From, vhost: name, patience: m.config.Patience},
			to: &link{Broker: m.config.To, vhost: name, patience: m.config.Patience, prepare: (*amqp.Channel).Tx, onBlock: func(reason string) {
				m.config.Tell("waiting for Ferry: " + reason)
			}},
		}
	}
	return m.vhosts[name]
}
