// Topics picks events by patterns, in which * stands for one word and # for any number.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"

	"github.com/ferrymq/ferry/client"
)

func main() {
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context) (err error) {
	conn, err := client.Dial(ctx, os.Getenv("FERRY_URL"))
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, conn.Close()) }()

	events, err := conn.DeclareExchange(ctx, "events", client.Topic)
	if err != nil {
		return err
	}
	queue, err := conn.DeclareQueue(ctx, "", client.Exclusive())
	if err != nil {
		return err
	}
	for _, pattern := range []string{"*.asia.*", "refunds.#"} {
		if err := queue.Bind(ctx, events.Name(), pattern); err != nil {
			return err
		}
	}

	// The second matches no pattern. The third matches both, and still enters the queue once.
	for _, key := range []string{"orders.asia.china", "orders.europe.italy", "refunds.asia.japan", "refunds"} {
		if err := events.Publish(ctx, key, nil, client.DropIfUnroutable()); err != nil {
			return err
		}
	}

	for {
		event, err := queue.Get(ctx)
		if errors.Is(err, client.ErrEmpty) {
			return nil
		} else if err != nil {
			return err
		}
		fmt.Println("received", event.Key)
		if err := event.Ack(ctx); err != nil {
			return err
		}
	}
}
