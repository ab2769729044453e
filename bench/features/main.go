// Command features times each queue and stream feature beside a plain queue, through the Go client on three nodes.
//
//	go run ./bench/features
//
// See ../README.md for the method.
package main

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"runtime"
	"slices"
	"time"

	"github.com/spf13/pflag"

	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/internal/lab"
)

type options struct {
	small, large, size int
	only, folder       string
}

func main() {
	var o options
	pflag.IntVar(&o.small, "small", 10_000, "messages in a small backlog")
	pflag.IntVar(&o.large, "large", 1_000_000, "messages in a large backlog")
	pflag.IntVar(&o.size, "size", 256, "bytes in each body")
	pflag.StringVar(&o.only, "only", "", "a regular expression that picks features by name")
	lab.AddFolderFlag(&o.folder)
	pflag.Parse()
	lab.Main(func(ctx context.Context) error { return timeFeatures(ctx, o) })
}

func timeFeatures(ctx context.Context, o options) (err error) {
	only, err := regexp.Compile(o.only)
	if err != nil {
		return fmt.Errorf("--only: %w", err)
	}
	if o.small < batchSize || o.large < o.small || o.size < 0 {
		return fmt.Errorf("give a --small of %d or more, a --large that is no less, and a --size that is not negative", batchSize)
	}
	l, err := lab.New(o.folder)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, l.Close()) }()
	ferry, err := l.StartFerry(ctx)
	if err != nil {
		return err
	}
	defer ferry.Control.Close() //nolint:errcheck // It has published nothing.

	fmt.Printf("%d nodes, %d-byte messages, on %d cores (%s/%s)\n\n", lab.Nodes, o.size, runtime.NumCPU(), runtime.GOOS, runtime.GOARCH)
	fmt.Printf("| Feature | %d, a second | Of plain | %d, a second | Of plain |\n| --- | --- | --- | --- | --- |\n", o.small, o.large)
	bed := testbed{ferry.Control, ferry.NodeURLs, o.size}
	before, err := bed.rates(ctx, plain, o)
	if err != nil {
		return err
	}
	printRow(plain, before, before)
	for _, f := range features {
		if !only.MatchString(f.name) {
			continue
		}
		got, err := bed.rates(ctx, f, o)
		if err != nil {
			return err
		}
		// The machine's speed drifts, so each feature is set beside the plain runs on either side of it.
		after, err := bed.rates(ctx, plain, o)
		if err != nil {
			return err
		}
		printRow(f, got, rates{(before.small + after.small) / 2, (before.large + after.large) / 2})
		before = after
	}
	return nil
}

// rates are messages a second with each size of backlog.
type rates struct{ small, large float64 }

func printRow(f feature, got, plain rates) {
	fmt.Printf("| %s | %.0f | %.2f | %.0f | %.2f |\n", f.name, got.small, got.small/plain.small, got.large, got.large/plain.large)
}

// A testbed is a running cluster.
type testbed struct {
	control  *client.Conn
	nodeURLs []string
	size     int
}

// smallRounds is how often a small backlog is timed, since one round is over in moments. The median counts.
const smallRounds = 9

func (bed testbed) rates(ctx context.Context, f feature, o options) (r rates, err error) {
	small := make([]float64, smallRounds)
	for i := 0; i < len(small) && err == nil; i++ {
		small[i], err = bed.rate(ctx, f, o.small)
	}
	if err == nil {
		slices.Sort(small)
		r.small = small[len(small)/2]
		r.large, err = bed.rate(ctx, f, o.large)
	}
	return r, err
}

// patience is how long one trial may take.
const patience = 5 * time.Minute

// rate runs one trial in a virtual host of its own, and fails unless that is left with no messages.
func (bed testbed) rate(ctx context.Context, f feature, count int) (_ float64, err error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	t, err := bed.begin(ctx, count)
	if err == nil {
		defer func() { err = errors.Join(err, t.end(ctx)) }()
		err = f.run(ctx, t)
	}
	if err == nil {
		err = t.checkNothingIsLeft(ctx)
	}
	if err != nil {
		return 0, fmt.Errorf("%s, %d messages: %w", f.name, count, err)
	}
	return float64(count) / t.elapsed.Seconds(), nil
}
