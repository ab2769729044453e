// Command bench compares Ferry with RabbitMQ on this machine: three nodes of each, one workload, rounds taken in turn.
//
//	go run ./bench
//
// Both brokers sync each message to a majority's disks before they confirm it. See README.md for the method.
package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/spf13/pflag"

	"github.com/ferrymq/ferry/bench/internal/lab"
	"github.com/ferrymq/ferry/internal/load"
)

const nodes = lab.Nodes

type settings struct {
	shape  load.Shape
	rounds lab.Rounds
	folder string
}

func main() {
	s := settings{shape: load.DefaultShape(), rounds: lab.Rounds{Count: 5, WarmUp: 3 * time.Second}}
	s.shape.AddFlags(pflag.CommandLine)
	s.rounds.AddFlags()
	lab.AddFolderFlag(&s.folder)
	pflag.Parse()
	lab.Main(func(ctx context.Context) error { return compare(ctx, s) })
}

func compare(ctx context.Context, s settings) (err error) {
	if err := cmp.Or(s.rounds.Validate(), s.shape.Validate()); err != nil {
		return err
	}
	cache, err := lab.Cache()
	if err != nil {
		return err
	}
	l, err := lab.New(s.folder)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, l.Close()) }()

	fmt.Fprintln(os.Stderr, "Building and starting Ferry ...")
	ferry, err := l.StartFerry(ctx)
	if err != nil {
		return err
	}
	defer ferry.Control.Close() //nolint:errcheck // It has published nothing.
	fmt.Fprintln(os.Stderr, "Starting RabbitMQ ...")
	rabbit, err := startRabbitMQ(ctx, l, cache)
	if err != nil {
		return err
	}
	contender := func(name string, broker load.Broker) lab.Contender {
		return lab.Contender{Name: name, Run: func(ctx context.Context, duration time.Duration) (load.Result, error) {
			shape := s.shape
			shape.Duration = duration
			return load.Run(ctx, broker, shape, func(load.Progress) {})
		}}
	}
	return s.rounds.Compare(ctx, fmt.Sprintf("%d-byte messages", s.shape.Size), s.shape.Duration,
		contender("Ferry", ferry), contender("Ferry, AMQP", amqpCluster(ferry.AMQPURLs)), contender("RabbitMQ "+rabbitVersion, rabbit))
}
