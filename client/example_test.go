package client_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log"
	"sync"

	"github.com/ferrymq/ferry/client"
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func Example() {
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	conn, err := client.Dial(ctx, brokerURL)
	check(err)
	orders, err := conn.DeclareQueue(ctx, "orders")
	check(err)

	check(orders.Publish(ctx, []byte("one order"))) // Returns once a majority of nodes has stored it.

	check(orders.Consume(ctx, func(_ context.Context, msg *client.Message) error {
		fmt.Println(string(msg.Body))
		stop()
		return nil // Acknowledges it.
	}))
	check(conn.Close())
	// Output: one order
}

func ExampleQueue_PublishAsync() {
	ctx := context.Background()
	conn, err := client.Dial(ctx, brokerURL)
	check(err)
	readings, err := conn.DeclareQueue(ctx, "", client.Exclusive())
	check(err)

	var confirmations []*client.Confirmation
	for i := range 1000 {
		confirmations = append(confirmations, readings.PublishAsync(ctx, fmt.Append(nil, i)))
	}
	for _, confirmation := range confirmations {
		check(confirmation.Wait(ctx))
	}

	info, err := readings.Info(ctx)
	check(err)
	fmt.Println(info.Ready)
	check(conn.Close())
	// Output: 1000
}

func ExampleExchange_Publish() {
	ctx := context.Background()
	conn, err := client.Dial(ctx, brokerURL)
	check(err)
	shop, err := conn.DeclareExchange(ctx, "shop", client.Topic)
	check(err)
	asia, err := conn.DeclareQueue(ctx, "", client.Exclusive())
	check(err)
	check(asia.Bind(ctx, "shop", "orders.asia.*"))

	check(shop.Publish(ctx, "orders.asia.china", []byte("tea"), client.Header("boxes", client.Int(3))))
	err = shop.Publish(ctx, "orders.europe.italy", []byte("coffee"))
	fmt.Println("unroutable:", errors.Is(err, client.ErrUnroutable))

	delivery, err := asia.Get(ctx)
	check(err)
	fmt.Println(delivery.Key, string(delivery.Body), delivery.Headers["boxes"])
	check(delivery.Ack(ctx))
	check(conn.Close())
	// Output:
	// unroutable: true
	// orders.asia.china tea 3
}

func ExampleProducer_Publish() {
	ctx := context.Background()
	conn, err := client.Dial(ctx, brokerURL)
	check(err)
	receipts, err := conn.DeclareQueue(ctx, "", client.Exclusive())
	check(err)

	var payments sync.Map // Stands for a database.
	producer, err := conn.Producer(ctx, "billing", func(_ context.Context, c client.Check) (client.Decision, error) {
		if _, paid := payments.Load(c.ID); paid {
			return client.Commit, nil
		}
		return client.Rollback, nil
	})
	check(err)

	check(producer.Publish(ctx, receipts, []byte("paid"), func(_ context.Context, id client.TxID) error {
		payments.Store(id, true)
		return nil
	}))

	delivery, err := receipts.Get(ctx)
	check(err)
	fmt.Println(string(delivery.Body))
	check(conn.Close())
	// Output: paid
}

func ExampleQueue_Request() {
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	conn, err := client.Dial(ctx, brokerURL)
	check(err)
	upper, err := conn.DeclareQueue(ctx, "", client.Exclusive())
	check(err)
	go upper.Consume(ctx, func(ctx context.Context, request *client.Message) error { //nolint:errcheck // It ends with the Conn.
		return conn.Reply(ctx, request, bytes.ToUpper(request.Body))
	})

	reply, err := upper.Request(ctx, []byte("hello"))
	check(err)
	fmt.Println(string(reply.Body))
	check(conn.Close())
	// Output: HELLO
}

func ExampleAtomic() {
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	conn, err := client.Dial(ctx, brokerURL)
	check(err)
	orders, err := conn.DeclareQueue(ctx, "", client.Exclusive())
	check(err)
	invoices, err := conn.DeclareQueue(ctx, "", client.Exclusive())
	check(err)
	check(orders.Publish(ctx, []byte("order 17")))

	check(orders.Consume(ctx, func(ctx context.Context, order *client.Message) error {
		defer stop()
		commit := conn.Atomic()
		commit.Publish(invoices, append([]byte("invoice for "), order.Body...))
		commit.Ack(order)
		return commit.Commit(ctx) // Both happen, or neither.
	}))

	for invoice, err := range invoices.Peek(context.Background()) {
		check(err)
		fmt.Println(string(invoice.Body))
	}
	check(conn.Close())
	// Output: invoice for order 17
}
