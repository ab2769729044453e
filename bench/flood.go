package main

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/ferrymq/ferry/internal/lab"
	"github.com/ferrymq/ferry/internal/load"
)

// besideFlood measures a workload while other clients keep another queue as busy as they can.
func besideFlood(ctx context.Context, b load.Broker, shape load.Shape) (lab.Round, error) {
	flood := load.DefaultShape()
	flood.Duration = shape.Duration + 2*time.Second // Its first report comes after one.
	var quiet load.Result
	var quietErr error
	var begin sync.Once
	var measuring sync.WaitGroup
	_, err := load.Run(ctx, b, flood, func(load.Progress) {
		begin.Do(func() { measuring.Go(func() { quiet, quietErr = load.Run(ctx, b, shape, func(load.Progress) {}) }) })
	})
	measuring.Wait()
	return lab.Round{Result: quiet}, errors.Join(err, quietErr)
}
