// Pubsub gives each subscriber its own copy of a message, through a fanout exchange.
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

	news, err := conn.DeclareExchange(ctx, "news", client.Fanout)
	if err != nil {
		return err
	}
	// Each subscriber has a queue that Ferry names, and deletes when the connection ends.
	inboxes := make([]client.Queue, 2)
	for i := range inboxes {
		if inboxes[i], err = conn.DeclareQueue(ctx, "", client.Exclusive()); err != nil {
			return err
		}
		if err := inboxes[i].Bind(ctx, news.Name(), ""); err != nil {
			return err
		}
	}

	if err := news.Publish(ctx, "", []byte("the ferry has docked")); err != nil {
		return err
	}

	for i, inbox := range inboxes {
		ctx, stop := context.WithCancel(ctx)
		defer stop()
		err := inbox.Consume(ctx, func(_ context.Context, msg *client.Message) error {
			fmt.Printf("subscriber %d: %s\n", i+1, msg.Body)
			stop()
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}
