// Stream keeps events in a partitioned stream, handles them in a group, and then reads some of them again.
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

	voyages, err := conn.DeclareStream(ctx, "voyages", client.Partitions(4), client.MaxAge(7*24*time.Hour))
	if err != nil {
		return err
	}
	// Events that share a key go to one partition, and so stay in order.
	for _, event := range []string{"boarded", "sailed", "docked"} {
		if err := voyages.Publish(ctx, []byte(event), client.OrderKey("ferry-7"), client.Tag(event)); err != nil {
			return err
		}
	}

	// The group remembers how far it has got, so each run handles only its own events.
	// Several copies of this program would share the partitions.
	var first *client.Record
	logbook := voyages.Group("logbook")
	consuming, stop := context.WithCancel(ctx)
	defer stop()
	err = logbook.Consume(consuming, func(_ context.Context, event *client.Record) error {
		fmt.Printf("%s %s\n", event.OrderKey, event.Body)
		if first == nil {
			first = event
		}
		if event.Tag() == "docked" {
			stop()
		}
		return nil
	})
	if err != nil {
		return err
	}
	info, err := logbook.Info(ctx)
	if err != nil {
		return err
	}
	fmt.Printf("the logbook lags by %d\n", info.Lag)

	// The events are still there, for any reader. This one has the server pick among them.
	reading, stop := context.WithCancel(ctx)
	defer stop()
	return voyages.Read(reading, func(_ context.Context, event *client.Record) error {
		fmt.Printf("read again: %s\n", event.Body)
		stop()
		return nil
	}, client.OnlyPartitions(first.Partition), client.FromOffset(first.Offset), client.Tags("sailed"))
}
