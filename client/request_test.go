package client_test

import (
	"context"
	"fmt"
	"sync"
	"testing"

	"github.com/ferrymq/ferry/client"
)

func echo(conn *client.Conn) client.Handler {
	return func(ctx context.Context, msg *client.Message) error {
		return conn.Reply(ctx, msg, append([]byte("re: "), msg.Body...))
	}
}

func requestsAreAnswered(s *scene) {
	q := s.declare("q")
	consume(s.T, q, echo(s.conn), client.Concurrency(8))
	askAll := func() {
		var callers sync.WaitGroup
		for caller := range 20 {
			callers.Go(func() {
				reply, err := s.conn.Exchange("").Request(s.ctx, "q", fmt.Append(nil, caller))
				if err != nil || string(reply.Body) != fmt.Sprint("re: ", caller) {
					s.Errorf("caller %d got %+v, %v", caller, reply, err)
				}
			})
		}
		callers.Wait()
	}
	askAll()
	s.changeLeaderDuring(func(gone func() bool) {
		for askAll(); !gone() && !s.Failed(); {
			askAll()
		}
	})
	askAll()
	queues, err := s.conn.Queues(s.ctx)
	ok(s.T, err)
	equal(s.T, len(queues), 1)
}

func TestRequestsThatGetNoReply(t *testing.T) {
	_, url := freshVHost(t)
	ctx, asker, responder := bounded(t), dial(t, url), dial(t, url)
	q := declare(t, responder, "q")
	fails(t, errOf(asker.Queue("missing").Request(ctx, nil)), client.ErrUnroutable)
	result := make(chan error)
	impatient, giveUp := context.WithCancel(ctx)
	go func() { result <- errOf(asker.Queue("q").Request(impatient, nil)) }()
	late := get(t, q)
	giveUp()
	fails(t, receive(t, result), context.Canceled, client.ErrOutcomeUnknown)

	go func() { result <- errOf(asker.Queue("q").Request(ctx, nil)) }()
	orphan := get(t, q)
	ok(t, responder.Reply(ctx, &late.Message, nil)) // It must not pass for the reply to the second.
	ok(t, asker.Close())
	fails(t, receive(t, result), client.ErrClosed)
	ok(t, responder.Reply(ctx, &orphan.Message, nil))
	notSent(t, errOf(asker.Queue("q").Request(ctx, nil)), client.ErrClosed)
	fails(t, responder.Reply(ctx, &client.Message{}, nil), client.ErrInvalid)
}
