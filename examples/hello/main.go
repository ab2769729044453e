// Hello publishes one message and consumes it.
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

	queue, err := conn.DeclareQueue(ctx, "hello")
	if err != nil {
		return err
	}
	// Publish returns once a majority of nodes has the message on disk.
	if err := queue.Publish(ctx, []byte("Hello, world!")); err != nil {
		return err
	}

	// Consume runs until its context ends.
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	return queue.Consume(ctx, func(_ context.Context, msg *client.Message) error {
		fmt.Printf("received %s\n", msg.Body)
		stop()
		return nil // Acknowledges the message.
	})
}
