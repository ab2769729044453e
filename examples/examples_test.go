package examples_test

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ferrymq/ferry/ferrytest"
)

var outputs = map[string][]string{
	"hello":     {"received Hello, world!"},
	"workqueue": {"failed upload", "finished encode", "finished notify", "finished resize", "finished upload"},
	"pubsub":    {"subscriber 1: the ferry has docked", "subscriber 2: the ferry has docked"},
	"routing":   {"warning: the disk is nearly full", "error: the disk is full"},
	"topics":    {"received orders.asia.china", "received refunds.asia.japan", "received refunds"},
	"delayed":   {"received at once", "received at a set time", "received in two seconds"},
	"stream":    {"ferry-7 boarded", "ferry-7 sailed", "ferry-7 docked", "the logbook lags by 0", "read again: sailed"},
	"ordered":   {"savings: open, deposit failed, deposit, close", "current: open, deposit, close"},
	"outbox":    {"the database refused coffee", "announced tea", "announced cocoa"},
	"retries": {
		"attempt 1 at welcome failed", "attempt 2 at welcome failed", "attempt 3 at welcome failed",
		"welcome left emails: delivery_limit", "sent welcome",
	},
	"transactional": {
		"order 1 is committed", "order 2 is rolled back", "order 3 is left to the check-back",
		"receipt for order 1", "receipt for order 3",
	},
}

func TestEveryExampleRunsTwice(t *testing.T) {
	binaries := t.TempDir()
	for _, module := range []string{".", "outbox"} {
		if out, err := exec.CommandContext(t.Context(), "go", "build", "-C", module, "-o", binaries, "./...").CombinedOutput(); err != nil {
			t.Fatalf("build: %v\n%s", err, out)
		}
	}
	built, err := os.ReadDir(binaries)
	if err != nil || len(built) != len(outputs) {
		t.Fatalf("built %v, %v; want %d examples", built, err, len(outputs))
	}
	url := ferrytest.Start(t)
	for name, want := range outputs {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			for range 2 {
				cmd := exec.CommandContext(ctx, filepath.Join(binaries, name))
				cmd.Env = append(os.Environ(), "FERRY_URL="+url)
				out, err := cmd.CombinedOutput()
				got := strings.Split(strings.TrimSpace(string(out)), "\n")
				if name == "workqueue" {
					slices.Sort(got) // Its workers finish in any order.
				}
				if err != nil || !slices.Equal(got, want) {
					t.Fatalf("got %q, %v; want %q", got, err, want)
				}
			}
		})
	}
}
