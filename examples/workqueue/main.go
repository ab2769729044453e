// Workqueue shares tasks among workers, and tries a failed task again.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"sync/atomic"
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

	queue, err := conn.DeclareQueue(ctx, "tasks")
	if err != nil {
		return err
	}
	tasks := [][]byte{[]byte("resize"), []byte("encode"), []byte("upload"), []byte("notify")}
	if err := queue.PublishBatch(ctx, tasks); err != nil {
		return err
	}

	ctx, stop := context.WithCancel(ctx)
	defer stop()
	var done atomic.Int64
	work := func(_ context.Context, task *client.Message) error {
		time.Sleep(50 * time.Millisecond) // Stands for the work.
		if string(task.Body) == "upload" && !task.Redelivered() {
			fmt.Printf("failed %s\n", task.Body)
			return errors.New("the network is down") // Ferry waits, and delivers it again.
		}
		fmt.Printf("finished %s\n", task.Body)
		if done.Add(1) == int64(len(tasks)) {
			stop()
		}
		return nil
	}
	// Holding no more tasks than it has workers leaves the rest for other processes.
	return queue.Consume(ctx, work, client.Concurrency(2), client.Prefetch(2))
}
