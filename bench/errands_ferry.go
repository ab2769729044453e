package main

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"net/url"
	"os/exec"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"

	"github.com/ferrymq/ferry/api"
	"github.com/ferrymq/ferry/client"
)

// withConn readies a worker that keeps one connection of the Go client.
func withConn(do func(worker, *client.Conn) error) func(worker) (step, error) {
	return func(w worker) (step, error) {
		conn, err := client.Dial(w.ctx, w.pick(w.broker.ferryURLs))
		if err == nil {
			context.AfterFunc(w.ctx, func() { _ = conn.Close() }) // Every step has had its answer.
		}
		return func() error { return do(w, conn) }, err
	}
}

func publishAndGet(w worker, conn *client.Conn) (*client.Delivery, error) {
	if err := conn.Queue(w.queue).Publish(w.ctx, w.body); err != nil {
		return nil, err
	}
	return conn.Queue(w.queue).Get(w.ctx)
}

// ferryGetWithoutWait does not wait for its ack, as AMQP cannot. The next step finds the answer there.
func ferryGetWithoutWait(w worker) (step, error) {
	acked := &client.Confirmation{}
	awaitAck := func() error { return acked.Wait(w.ctx) }
	*w.finishing = append(*w.finishing, awaitAck)
	return withConn(func(w worker, conn *client.Conn) error {
		delivery, err := publishAndGet(w, conn)
		if err = errors.Join(err, awaitAck()); err == nil {
			commit := conn.Atomic()
			commit.Ack(delivery)
			acked = commit.CommitAsync(w.ctx)
		}
		return err
	})(w)
}

var (
	ferryGet = withConn(func(w worker, conn *client.Conn) error {
		delivery, err := publishAndGet(w, conn)
		if err != nil {
			return err
		}
		return delivery.Ack(w.ctx)
	})

	ferryTransaction = withConn(func(w worker, conn *client.Conn) error {
		batch := conn.Atomic()
		for range transactionSize {
			batch.Publish(conn.Queue(w.queue), w.body)
		}
		return batch.Commit(w.ctx)
	})

	ferryHalfMessage = withConn(func(w worker, conn *client.Conn) error {
		id, err := conn.Queue(w.queue).Prepare(w.ctx, "bench", w.body)
		if err != nil {
			return err
		}
		return conn.Commit(w.ctx, id)
	})
)

func ferryChurn(options ...client.QueueOption) func(worker) (step, error) {
	return withConn(func(w worker, conn *client.Conn) error {
		queue, err := conn.DeclareQueue(w.ctx, "churn-"+rand.Text(), options...)
		if err == nil {
			err = queue.Bind(w.ctx, "amq.direct", queue.Name())
		}
		if err == nil {
			_, err = queue.Delete(w.ctx)
		}
		return err
	})
}

func ferryConnectionPerSend(w worker) (step, error) {
	return func() error {
		conn, err := client.Dial(w.ctx, w.pick(w.broker.ferryURLs))
		if err != nil {
			return err
		}
		return errors.Join(conn.Queue(w.queue).Publish(w.ctx, w.body), conn.Close())
	}, nil
}

// stubPublish uses the generated stubs alone, as a program in another language would.
func stubPublish(w worker) (step, error) {
	node, err := url.Parse(w.pick(w.broker.ferryURLs))
	if err != nil {
		return nil, err
	}
	conn, err := grpc.NewClient(node.Host, grpc.WithTransportCredentials(insecure.NewCredentials()))
	if err != nil {
		return nil, err
	}
	context.AfterFunc(w.ctx, func() { _ = conn.Close() })
	ctx := metadata.AppendToOutgoingContext(w.ctx, "authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(node.User.String())))
	return func() error {
		_, err := api.NewBrokerClient(conn).Publish(ctx, &api.PublishRequest{Queue: w.queue, Message: &api.Message{Body: w.body}})
		return err
	}, nil
}

func commandPublish(w worker) (step, error) {
	return func() error {
		cmd := exec.CommandContext(w.ctx, w.broker.program, "publish", "--queue", w.queue, "one order")
		cmd.Env = []string{"FERRY_URL=" + w.pick(w.broker.ferryURLs)}
		if said, err := cmd.CombinedOutput(); err != nil {
			return fmt.Errorf("%w: %s", err, said)
		}
		return nil
	}, nil
}
