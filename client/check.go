package client

import (
	"context"
	"sync"

	"github.com/ferrymq/ferry/api"
)

// maxConcurrentChecks keeps one slow check from holding up the rest, and a backlog from swamping the database.
const maxConcurrentChecks = 16

// A Check asks how the local transaction of an undecided half-message ended.
type Check struct {
	Transaction
	// Message is the first, if it has several.
	Message Message
}

// A Decision answers a [Check].
type Decision int

// The decisions.
const (
	// Unknown leaves the half-message undecided until a later check.
	Unknown Decision = iota
	// Commit publishes it.
	Commit
	// Rollback discards it.
	Rollback
)

// A CheckFunc looks up how a local transaction ended. Up to 16 run at once, and an error counts as [Unknown].
//
// It is not asked about a transaction that [Producer.Publish] is still running in this process. One may be running in
// another process of the group, so answer [Rollback] only if it can no longer commit.
type CheckFunc func(ctx context.Context, check Check) (Decision, error)

// runningLocally is shared by all producers, because a check may go to any of a group's, on any Conn.
var runningLocally txSet

// A txSet holds transactions, each as many times as it was added.
type txSet struct {
	mu     sync.Mutex
	counts map[TxID]int
}

func (s *txSet) add(id TxID) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.counts == nil {
		s.counts = map[TxID]int{}
	}
	s.counts[id]++
}

func (s *txSet) remove(id TxID) {
	s.mu.Lock()
	defer s.mu.Unlock()
	countDown(s.counts, id)
}

func (s *txSet) has(id TxID) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.counts[id] > 0
}

// stayWatching watches for checks through one link after another, and returns why it stopped.
func (p *Producer) stayWatching(started func()) error {
	request := &api.WatchChecksRequest{Group: p.group}
	if err := checkRequest(request); err != nil {
		return err
	}
	for {
		l, err := p.conn.await(p.ctx)
		if err != nil {
			return err
		}
		if err := errorFromRPC(p.watch(l, request, started)); p.ctx.Err() != nil || !l.lostTo(err) {
			return err
		}
	}
}

func (p *Producer) watch(l *link, request *api.WatchChecksRequest, started func()) error {
	ctx, cancel := l.callContext(p.ctx, p.conn.currentLogin())
	defer cancel()
	stream, err := l.WatchChecks(ctx, request)
	if err != nil {
		return err
	}
	for {
		response, err := stream.Recv()
		if err != nil {
			return err
		}
		started()
		tx := transactionFromAPI(response.GetTransaction())
		if tx.ID == "" || p.asked.has(tx.ID) {
			continue
		}
		select {
		case p.slots <- struct{}{}:
		case <-ctx.Done():
			return ctx.Err()
		}
		p.asked.add(tx.ID)
		p.workers.Go(func() {
			p.answer(Check{tx, messageFromAPI(&api.Delivery{Exchange: tx.Exchange, Key: tx.Key, Message: response.GetMessage()})})
			p.asked.remove(tx.ID)
			<-p.slots
		})
	}
}

// answer drops errors, since Ferry repeats a check that is not answered.
func (p *Producer) answer(check Check) {
	switch p.decide(check) {
	case Commit:
		_ = p.conn.Commit(p.ctx, check.ID)
	case Rollback:
		_ = p.conn.Rollback(p.ctx, check.ID)
	default:
		_, _ = call(p.ctx, p.conn, unrepeatable, (*link).Postpone, &api.PostponeRequest{Id: string(check.ID)})
	}
}

func (p *Producer) decide(check Check) Decision {
	if runningLocally.has(check.ID) {
		return Unknown
	}
	decision, err := p.check(p.ctx, check)
	if err != nil || runningLocally.has(check.ID) { // A caller who chose the id may have begun it again.
		return Unknown
	}
	return decision
}
