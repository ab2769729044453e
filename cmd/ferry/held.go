package main

import (
	"context"
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/ferrymq/ferry/client"
)

// holdCheck is long enough that a publish which is not held is over first.
const holdCheck = 500 * time.Millisecond

// tellingHolds has an action say on standard error when its publishes are held, and why.
func tellingHolds(act action) action {
	return func(ctx context.Context, conn *client.Conn, args []string) error {
		watching, stop := context.WithCancel(ctx)
		var watcher sync.WaitGroup
		defer watcher.Wait()
		defer stop()
		watcher.Go(func() {
			for ticks, told := time.Tick(holdCheck), false; ; {
				select {
				case <-ticks:
				case <-watching.Done():
					return
				}
				reason := conn.Held()
				if reason != "" && !told {
					fmt.Fprintln(os.Stderr, "Waiting, since publishers are held:", printable(reason))
				}
				told = reason != ""
			}
		})
		return act(ctx, conn, args)
	}
}
