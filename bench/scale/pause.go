package main

import (
	"context"
	"path/filepath"
	"slices"
	"time"

	"github.com/ferrymq/ferry/internal/wake"
)

const (
	maxPause = 50 * time.Millisecond
	// The load leaves the cores some room, so that a wait is a pause and not a place in line.
	pauseRate = 25_000
	// It outlasts the 30 s for which a node with a big backlog puts off collecting.
	pauseMessages = 40 * pauseRate

	snapshotFiles = "snapshots/*.snapshot"
	keptFiles     = "messages/log/*.kept"
)

// pause watches quiet queues under a load that leaves every segment sparse, beside whatever the cluster already holds.
func pause(ctx context.Context, c *cluster) error {
	if err := c.declare(ctx, "passing"); err != nil {
		return err
	}
	count := c.sized(pauseMessages)
	snapshots, compactions := c.watch(snapshotFiles), c.watch(keptFiles)
	wait, err := c.longestWait(ctx, func(ctx context.Context) error {
		load := c.flow("passing", count, count/strayGap, paced(pauseRate, withStrays(delayedForADay())))
		return during(ctx, load, snapshots.run, compactions.run)
	})
	if err != nil {
		return err
	}
	c.atMost("Longest wait on quiet queues under load", inMillis(wait), inMillis(maxPause), millis)
	c.atLeast("Snapshots meanwhile, on each node", snapshots.fewest(), 1, number)
	c.atLeast("Compactions meanwhile, on each node", compactions.fewest(), 1, number)
	return nil
}

// A watch counts the new files that match a pattern in each node's data folder.
type watch struct {
	patterns []string
	seen     map[string]bool
	counts   readings
}

func (c *cluster) watch(pattern string) *watch {
	w := &watch{seen: map[string]bool{}, counts: make(readings, len(c.Processes))}
	for _, p := range c.Processes {
		w.patterns = append(w.patterns, filepath.Join(c.lab.Path(p.Name()), pattern))
	}
	w.look()
	clear(w.counts)
	return w
}

func (w *watch) look() {
	for node, pattern := range w.patterns {
		paths, _ := filepath.Glob(pattern) // It finds none in a folder whose name is a bad pattern, which misses the target.
		for _, path := range paths {
			if !w.seen[path] {
				w.seen[path] = true
				w.counts[node]++
			}
		}
	}
}

func (w *watch) run(ctx context.Context) error {
	for wake.Sleep(ctx, 250*time.Millisecond) {
		w.look()
	}
	return nil
}

func (w *watch) fewest() float64 { return slices.Min(w.counts) }
