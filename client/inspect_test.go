package client_test

import (
	"context"
	"strconv"
	"testing"
	"time"

	"github.com/ferrymq/ferry/client"
)

func scheduledMessagesCanBeChanged(s *scene) {
	const filler = 1200 // More than a page.
	q := s.declare("q")
	for _, id := range []string{"cancelled", "hurried", "put off"} {
		s.publish(q, id, client.ID(id), client.Delay(time.Hour))
	}
	ok(s.T, q.PublishBatch(s.ctx, numbered(filler), client.Delay(2*time.Hour)))
	cancelled, err := s.conn.CancelScheduled(s.ctx, "cancelled", "unknown")
	ok(s.T, err)
	equal(s.T, cancelled, 1)
	tomorrow := time.Now().Add(24 * time.Hour).Truncate(time.Second).UTC()
	ok(s.T, errOf(s.conn.Reschedule(s.ctx, client.DeliverAt(tomorrow), "put off")))
	fails(s.T, errOf(s.conn.Reschedule(s.ctx, client.ID("no time"), "put off")), client.ErrInvalid)
	s.changeLeader()

	rescheduled, err := s.conn.Reschedule(s.ctx, client.Delay(0), "hurried", "cancelled")
	ok(s.T, err)
	equal(s.T, rescheduled, 1)
	s.holds(q, "hurried")
	var all []client.Scheduled
	for scheduled, err := range s.conn.Scheduled(s.ctx) {
		ok(s.T, err)
		all = append(all, scheduled)
	}
	equal(s.T, len(all), filler+1)
	equal(s.T, all[filler], client.Scheduled{ID: "put off", Key: "q", DeliverAt: tomorrow})
}

func peekPagesAndChangesNothing(s *scene) {
	const total = 2500
	q := s.declare("q")
	ok(s.T, q.PublishBatch(s.ctx, numbered(total)))
	seen := 0
	for message, err := range q.Peek(s.ctx) {
		ok(s.T, err)
		equal(s.T, string(message.Body), strconv.Itoa(seen))
		if seen++; seen == 10 {
			s.changeLeader()
		}
	}
	equal(s.T, seen, total)
	equal(s.T, info(s.T, q).Ready, total)
	equal(s.T, get(s.T, q).Content(), client.Message{Body: []byte("0"), Key: "q"})
}

// withDeadLetters declares a queue, and another that holds its dead letters. The even ones have the tag "even".
func withDeadLetters(t *testing.T, conn *client.Conn, total int) (q, dead client.Queue, even, odd []string) {
	t.Helper()
	ctx := bounded(t)
	dead, q = declare(t, conn, "dead"), declare(t, conn, "origin", client.DeadLetterQueue("dead"))
	for n, body := range numbered(total) {
		tag, list := "even", &even
		if n%2 == 1 {
			tag, list = "odd", &odd
		}
		*list = append(*list, string(body))
		ok(t, q.FireAndForget(ctx, body, client.Tag(tag)))
	}
	rejecting := consume(t, q, func(context.Context, *client.Message) error { return client.Reject(nil) })
	eventually(t, "all are dead", func() bool { return info(t, dead).Ready == total })
	ok(t, rejecting.drain())
	return q, dead, even, odd
}

func redriveMovesEachOnce(s *scene) {
	q, dead, even, odd := withDeadLetters(s.T, s.conn, 4000)
	s.changeLeaderDuring(func(func() bool) { ok(s.T, errOf(dead.Redrive(s.ctx, client.Tags("even")))) })
	s.holds(q, even...)
	s.holds(dead, odd...)
}

func TestRedriveCarriesOnAfterItsConnectionIsCut(t *testing.T) {
	_, url := freshVHost(t)
	ctx, observer := bounded(t), dial(t, url)
	q, dead, even, odd := withDeadLetters(t, observer, 10_000)
	conn, relay := dialThroughRelay(t, url)
	var reports []client.RedriveProgress
	progress, err := conn.Queue(dead.Name()).Redrive(ctx, client.Where("TAGS = 'odd'"), client.OnProgress(func(p client.RedriveProgress) {
		if reports = append(reports, p); len(reports) == 1 {
			ok(t, relay.near.Close())
		}
	}))
	ok(t, err)
	equal(t, reports[0], client.RedriveProgress{Total: 10_000})
	equal(t, reports[len(reports)-1], progress)
	equal(t, bodiesOf(peek(t, q)), odd)
	equal(t, bodiesOf(peek(t, dead)), even)
}

func TestRedriveStopsAtAFullQueueAndSkipsOtherMessages(t *testing.T) {
	ctx, conn, _ := setUp(t)
	q, dead, _, _ := withDeadLetters(t, conn, 5)
	ok(t, dead.Publish(ctx, []byte("alive")))
	ok(t, q.Update(ctx, client.MaxLength(2), client.OnOverflow(client.RejectPublish)))
	progress, err := dead.Redrive(ctx)
	fails(t, err, client.ErrFull)
	equal(t, progress.Moved, 2)
	ok(t, q.Update(ctx, client.Restore(client.SettingMaxLength)))
	progress, err = dead.Redrive(ctx)
	ok(t, err)
	equal(t, progress, client.RedriveProgress{Total: 4, Examined: 4, Moved: 3, Skipped: 1})
	equal(t, contents(t, q), texts(numbered(5)))

	var errs []error
	for _, err := range conn.Queue("missing").Peek(ctx) {
		errs = append(errs, err)
	}
	equal(t, len(errs), 1)
	fails(t, errs[0], client.ErrNotFound)
}
