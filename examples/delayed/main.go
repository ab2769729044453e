// Delayed has Ferry hold messages back, so that they arrive in the order in which they fall due.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"time"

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

	reminders, err := conn.DeclareQueue(ctx, "reminders")
	if err != nil {
		return err
	}
	if err := reminders.Publish(ctx, []byte("at once")); err != nil {
		return err
	}
	setTime := time.Now().Add(time.Second)
	if err := reminders.Publish(ctx, []byte("in two seconds"), client.Delay(2*time.Second)); err != nil {
		return err
	}
	if err := reminders.Publish(ctx, []byte("at a set time"), client.DeliverAt(setTime)); err != nil {
		return err
	}

	ctx, stop := context.WithCancel(ctx)
	defer stop()
	left := 3
	return reminders.Consume(ctx, func(_ context.Context, msg *client.Message) error {
		fmt.Printf("received %s\n", msg.Body)
		if left--; left == 0 {
			stop()
		}
		return nil
	})
}
