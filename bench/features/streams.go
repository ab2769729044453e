package main

import (
	"context"
	"fmt"
	"sync/atomic"

	"github.com/ferrymq/ferry/client"
)

const partitions = 6

func declareStream(options ...client.StreamOption) step {
	return func(ctx context.Context, t *trial) error {
		_, err := t.conns[0].DeclareStream(ctx, jobs, options...)
		return err
	}
}

// A reading starts one node's reader.
type reading func(ctx context.Context, stream client.Stream, node int, handler client.RecordHandler) error

// all reads on every node until each of the trial's messages has come.
func (read reading) all(ctx context.Context, t *trial) error {
	reading, stop := context.WithCancel(ctx)
	defer stop()
	var received, nodes atomic.Int64
	err := t.onEachNode(reading, func(ctx context.Context, conn *client.Conn) error {
		return read(ctx, conn.Stream(jobs), int(nodes.Add(1))-1, func(context.Context, *client.Record) error {
			if received.Add(1) == int64(t.count) {
				stop()
			}
			return nil
		})
	})
	if err == nil && received.Load() != int64(t.count) {
		err = fmt.Errorf("%d messages were read, want %d", received.Load(), t.count)
	}
	return err
}

// readShares has each node read two of the partitions from the start.
func readShares(options ...client.ReadOption) step {
	return reading(func(ctx context.Context, stream client.Stream, node int, handler client.RecordHandler) error {
		return stream.Read(ctx, handler, append([]client.ReadOption{client.FromFirst(), client.OnlyPartitions(2*node, 2*node+1)}, options...)...)
	}).all
}

var readAsGroup = reading(func(ctx context.Context, stream client.Stream, _ int, handler client.RecordHandler) error {
	return stream.Group("readers").Consume(ctx, handler)
}).all
