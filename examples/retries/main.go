// Retries tries a failing message three times with growing waits, finds it in the dead-letter queue,
// and sends it back once the fault is mended.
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

	failed, err := conn.DeclareQueue(ctx, "emails.failed")
	if err != nil {
		return err
	}
	emails, err := conn.DeclareQueue(ctx, "emails",
		client.RetryDelay(50*time.Millisecond), client.DeliveryLimit(2), client.DeadLetterQueue(failed.Name()))
	if err != nil {
		return err
	}
	if err := emails.Publish(ctx, []byte("welcome")); err != nil {
		return err
	}

	outage, endOutage := context.WithCancel(ctx)
	defer endOutage()
	if err := emails.Consume(outage, func(_ context.Context, msg *client.Message) error {
		fmt.Printf("attempt %d at %s failed\n", msg.Redeliveries+1, msg.Body)
		if msg.Redeliveries == 2 {
			endOutage()
		}
		return errors.New("the mail server is down") // Ferry waits, and delivers it again.
	}); err != nil {
		return err
	}

	for seen := false; !seen; { // A dead letter arrives moments after its last failure.
		for dead, err := range failed.Peek(ctx) {
			if err != nil {
				return err
			}
			fmt.Printf("%s left %s: %s\n", dead.Body, dead.Deaths[0].Queue, dead.Deaths[0].Reason)
			seen = true
		}
	}

	if _, err := failed.Redrive(ctx); err != nil {
		return err
	}
	email, err := emails.Get(ctx)
	if err != nil {
		return err
	}
	fmt.Printf("sent %s\n", email.Body)
	return email.Ack(ctx)
}
