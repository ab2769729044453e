// Transactional publishes a receipt if, and only if, its payment is recorded, even when the producer cannot tell at first.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"sync"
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

	receipts, err := conn.DeclareQueue(ctx, "receipts")
	if err != nil {
		return err
	}
	var payments sync.Map // Stands for a database table, keyed by transaction.

	// Ferry asks this about any transaction that is left undecided, as after a crash.
	producer, err := conn.Producer(ctx, "billing", func(_ context.Context, check client.Check) (client.Decision, error) {
		if _, paid := payments.Load(check.ID); paid {
			return client.Commit, nil
		}
		return client.Rollback, nil
	})
	if err != nil {
		return err
	}

	errDeclined := errors.New("the card was declined")
	for _, order := range []struct {
		name     string
		recorded bool
		err      error
	}{
		{"order 1", true, nil},
		{"order 2", false, errDeclined},
		{"order 3", true, fmt.Errorf("the database did not answer: %w", client.ErrOutcomeUnknown)},
	} {
		pay := func(_ context.Context, id client.TxID) error {
			if order.recorded {
				payments.Store(id, order.name)
			}
			return order.err
		}
		switch err := producer.Publish(ctx, receipts, []byte(order.name), pay, client.CheckAfter(500*time.Millisecond)); {
		case err == nil:
			fmt.Println(order.name, "is committed")
		case errors.Is(err, errDeclined):
			fmt.Println(order.name, "is rolled back")
		case errors.Is(err, client.ErrOutcomeUnknown):
			fmt.Println(order.name, "is left to the check-back")
		default:
			return err
		}
	}

	ctx, stop := context.WithCancel(ctx)
	defer stop()
	return receipts.Consume(ctx, func(_ context.Context, msg *client.Message) error {
		fmt.Printf("receipt for %s\n", msg.Body)
		if string(msg.Body) == "order 3" {
			stop()
		}
		return nil
	})
}
