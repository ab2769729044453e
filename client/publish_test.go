package client_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/ferrymq/ferry/client"
)

func TestMessageArrivesAsPublished(t *testing.T) {
	ctx, _, q := setUp(t)
	ok(t, q.Publish(ctx, []byte("body"), client.Header("h", everyKind),
		client.ID("id"), client.ContentType("text/plain"), client.CorrelationID("c"), client.ReplyTo("r")))
	ok(t, q.Publish(ctx, []byte("plain")))
	handler, messages := forward()
	consume(t, q, handler)

	got := *receive(t, messages)
	if len(got.Headers) != 1 || !got.Headers["h"].Equal(everyKind) {
		t.Fatalf("got headers %v; want h = %v", got.Headers, everyKind)
	}
	got.Headers = nil
	equal(t, got.Content(), client.Message{Body: []byte("body"), Key: "q", ID: "id", ContentType: "text/plain", CorrelationID: "c", ReplyTo: "r"})
	equal(t, receive(t, messages).Content(), client.Message{Body: []byte("plain"), Key: "q"})
}

func TestLargestBodyArrives(t *testing.T) {
	ctx, _, q := setUp(t)
	body := bytes.Repeat([]byte("0123456789abcdef"), 1<<20)
	ok(t, q.FireAndForget(ctx, []byte("before")))
	ok(t, q.Publish(ctx, body))
	handler, messages := forward()
	consume(t, q, handler)
	equal(t, string(receive(t, messages).Body), "before")
	equal(t, bytes.Equal(receive(t, messages).Body, body), true)
}

func TestDelayedMessagesAreNeverEarly(t *testing.T) {
	ctx, _, q := setUp(t)
	const delay = 150 * time.Millisecond
	for _, later := range []func() client.PublishOption{
		func() client.PublishOption { return client.Delay(delay) },
		func() client.PublishOption { return client.DeliverAt(time.Now().Add(delay)) },
	} {
		start := time.Now()
		ok(t, q.Publish(ctx, nil, later()))
		if get(t, q); time.Since(start) < delay {
			t.Fatalf("it came after %v; want at least %v", time.Since(start), delay)
		}
	}
}

func nested(depth int) client.Value {
	value := client.Int(0)
	for range depth - 1 {
		value = client.Nested(client.Table{"": value})
	}
	return value
}

func TestBadMessageFailsAlone(t *testing.T) {
	ctx, _, q := setUp(t)
	cases := []struct {
		body []byte
		opt  client.PublishOption
		want error
	}{
		{make([]byte, 16<<20+1), client.ID(""), client.ErrTooLarge},
		{nil, client.ID(strings.Repeat("x", 256)), client.ErrTooLarge},
		{nil, client.Header("h", client.Bytes(make([]byte, 21<<20))), client.ErrTooLarge},
		{nil, client.Header("h", client.List(make([]client.Value, 100_000)...)), client.ErrTooLarge},
		{nil, client.Header("h", nested(17)), client.ErrTooLarge},
		{nil, client.Header("h", nested(20_000)), client.ErrTooLarge},
		{nil, client.ReplyTo("\xff"), client.ErrInvalid},
		{nil, client.Header("\xff", client.Int(1)), client.ErrInvalid},
		{nil, client.Header("h", client.List(client.Text("\xff"))), client.ErrInvalid},
		{nil, client.Delay(-time.Second), client.ErrInvalid},
	}
	var good, bad []*client.Confirmation
	for _, c := range cases {
		bad = append(bad, q.PublishAsync(ctx, c.body, c.opt))
		good = append(good, q.PublishAsync(ctx, nil, client.Header("h", nested(16))))
	}
	for i, c := range cases {
		fails(t, bad[i].Wait(ctx), c.want)
		ok(t, good[i].Wait(ctx))
	}
	equal(t, info(t, q).Ready, len(cases))
}

func TestMessagesWithManyHeadersDoNotOverloadTheirBatch(t *testing.T) {
	ctx, _, q := setUp(t)
	ok(t, q.PublishBatch(ctx, numbered(40), client.Header("h", client.List(make([]client.Value, 20_000)...))))
}

func TestRefusalsReachTheirOwnMessages(t *testing.T) {
	ctx, conn, q := setUp(t)
	var confirmations []*client.Confirmation
	for i := range 3000 {
		confirmations = append(confirmations, []client.Queue{q, q, conn.Queue("missing")}[i%3].PublishAsync(ctx, nil))
	}
	ok(t, conn.Flush(ctx))
	equal(t, info(t, q).Ready, 2000)
	for i, confirmation := range confirmations {
		if err := confirmation.Wait(ctx); i%3 == 2 {
			fails(t, err, client.ErrUnroutable)
		} else {
			ok(t, err)
		}
	}
}

func TestBatchErrorSaysWhichFailed(t *testing.T) {
	ctx, _, q := setUp(t)
	huge := make([]byte, 16<<20+1)
	err := q.PublishBatch(ctx, [][]byte{[]byte("a"), huge, []byte("b"), huge})
	fails(t, err, client.ErrTooLarge)
	batchErr, _ := errors.AsType[*client.BatchError](err)
	equal(t, []int{len(batchErr.Failed), batchErr.Failed[0].Index, batchErr.Failed[1].Index}, []int{2, 1, 3})
	equal(t, contents(t, q), []string{"a", "b"})
	ok(t, q.PublishBatch(ctx, nil))
}

func TestBatchMayBeLargerThanTheAPIAllows(t *testing.T) {
	ctx, _, q := setUp(t)
	ok(t, q.PublishBatch(ctx, numbered(25_000)))
	equal(t, info(t, q).Ready, 25_000)
}

func TestConcurrentPublishersKeepTheirOrderAndMayReuseBodies(t *testing.T) {
	ctx, conn, q := setUp(t)
	const publishers, each = 8, 100
	var wg sync.WaitGroup
	for p := range byte(publishers) {
		wg.Go(func() {
			body := []byte{p, 0}
			for ; body[1] < each; body[1]++ {
				if err := q.FireAndForget(ctx, body); err != nil {
					t.Error(err)
				}
			}
		})
	}
	wg.Wait()
	ok(t, conn.Flush(ctx))
	handler, messages := forward()
	consume(t, q, handler)
	var next [publishers]byte
	for range publishers * each {
		body := receive(t, messages).Body
		equal(t, body[1], next[body[0]])
		next[body[0]]++
	}
}

func TestPublishUnderAnEndedContextSendsNothing(t *testing.T) {
	ctx, _, q := setUp(t)
	ended, cancel := context.WithCancel(ctx)
	cancel()
	notSent(t, q.Publish(ended, nil), context.Canceled)
	notSent(t, q.FireAndForget(ended, nil), context.Canceled)
	ok(t, q.Publish(ctx, []byte("only")))
	equal(t, contents(t, q), []string{"only"})
}

// Whenever a deadline strikes, the error must be true to what was stored.
func TestDeadlinesNeverMisreport(t *testing.T) {
	ctx, conn, q := setUp(t)
	errs := make([]error, 400)
	var wg sync.WaitGroup
	for i := range errs {
		wg.Go(func() { errs[i] = q.Publish(lasting(t, time.Duration(i)*10*time.Microsecond), fmt.Append(nil, i)) })
	}
	wg.Wait()
	ok(t, conn.Flush(ctx))
	stored := map[string]bool{}
	for _, body := range contents(t, q) {
		stored[body] = true
	}
	for i, err := range errs {
		if sent := err == nil || errors.Is(err, client.ErrOutcomeUnknown); sent != stored[fmt.Sprint(i)] {
			t.Fatalf("message %d: the error was %v, but stored is %v", i, err, !sent)
		}
	}
}
