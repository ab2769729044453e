// Routing picks log lines by their severity, through a direct exchange.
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

	logs, err := conn.DeclareExchange(ctx, "logs", client.Direct)
	if err != nil {
		return err
	}
	alerts, err := conn.DeclareQueue(ctx, "", client.Exclusive())
	if err != nil {
		return err
	}
	for _, severity := range []string{"warning", "error"} {
		if err := alerts.Bind(ctx, logs.Name(), severity); err != nil {
			return err
		}
	}

	for _, line := range []struct{ severity, text string }{
		{"info", "started"},
		{"warning", "the disk is nearly full"},
		{"error", "the disk is full"},
	} {
		// Nobody wants "info". Without the option, publishing it would be an error.
		if err := logs.Publish(ctx, line.severity, []byte(line.text), client.DropIfUnroutable()); err != nil {
			return err
		}
	}

	ctx, stop := context.WithCancel(ctx)
	defer stop()
	return alerts.Consume(ctx, func(_ context.Context, msg *client.Message) error {
		fmt.Printf("%s: %s\n", msg.Key, msg.Body)
		if msg.Key == "error" {
			stop()
		}
		return nil
	})
}
