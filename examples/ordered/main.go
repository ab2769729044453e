// Ordered handles each account's events in order, on many workers, although one event fails at first.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"strings"
	"sync"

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

	events, err := conn.DeclareQueue(ctx, "account-events")
	if err != nil {
		return err
	}
	accounts, steps := []string{"savings", "current"}, []string{"open", "deposit", "close"}
	for _, step := range steps {
		for _, account := range accounts {
			if err := events.Publish(ctx, []byte(step), client.OrderKey(account)); err != nil {
				return err
			}
		}
	}

	ctx, stop := context.WithCancel(ctx)
	defer stop()
	var (
		mu      sync.Mutex
		history = map[string][]string{}
		left    = len(accounts) * len(steps)
	)
	err = events.Consume(ctx, func(_ context.Context, msg *client.Message) error {
		mu.Lock()
		defer mu.Unlock()
		if msg.OrderKey == "savings" && string(msg.Body) == "deposit" && !msg.Redelivered() {
			history[msg.OrderKey] = append(history[msg.OrderKey], "deposit failed")
			return errors.New("the ledger is busy") // Only this account waits for the retry.
		}
		history[msg.OrderKey] = append(history[msg.OrderKey], string(msg.Body))
		if left--; left == 0 {
			stop()
		}
		return nil
	}, client.Concurrency(8))
	for _, account := range accounts {
		fmt.Printf("%s: %s\n", account, strings.Join(history[account], ", "))
	}
	return err
}
