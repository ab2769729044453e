// Command rocketmq compares Ferry with RocketMQ on this machine: three nodes of each, RocketMQ's Java client, rounds taken in turn.
//
//	go run ./bench/rocketmq
//
// Ferry syncs each message to a majority's disks before it answers, and RocketMQ does not. See ../README.md for the method.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/ferrymq/ferry/internal/lab"
)

// A kind of send is named as in java/Load.java.
type kind string

const plain, transactional, delayed kind = "PLAIN", "TRANSACTIONAL", "DELAYED"

// A workload is how each of the three producers sends.
type workload struct {
	name    string
	kind    kind
	threads int
	// unconfirmed is the most asynchronous sends that a thread has under way. With none, it sends synchronously.
	unconfirmed int
	batch       int
}

var workloads = []workload{
	{name: "asynchronous", kind: plain, threads: 1, unconfirmed: 500, batch: 1},
	{name: "synchronous", kind: plain, threads: 16, batch: 1},
	{name: "batched", kind: plain, threads: 4, batch: 100},
	{name: "transactional", kind: transactional, threads: 16, batch: 1},
	{name: "delayed", kind: delayed, threads: 1, unconfirmed: 500, batch: 1},
}

const workloadNames = "asynchronous, synchronous, batched, transactional or delayed"

// The sizes of a body: its header, and what keeps a batch under 4 MiB.
const minSize, maxSize = 16, 32 << 10

type settings struct {
	rounds   lab.Rounds
	size     int
	duration time.Duration
	only     []string
	extra    []string
	folder   string
}

func main() {
	s := settings{rounds: lab.Rounds{Count: 5, WarmUp: time.Minute}}
	s.rounds.AddFlags()
	pflag.IntVar(&s.size, "size", 1024, "the bytes in each body")
	pflag.DurationVar(&s.duration, "duration", 5*time.Second, "how long to send in each round")
	pflag.StringSliceVar(&s.only, "only", nil, "run these `workloads`, with commas between: "+workloadNames)
	pflag.StringArrayVar(&s.extra, "set", nil, "add a `name=value` to RocketMQ's broker.conf")
	lab.AddFolderFlag(&s.folder)
	pflag.Parse()
	lab.Main(func(ctx context.Context) error { return compare(ctx, s) })
}

func (s settings) chosen() (chosen []workload, _ error) {
	if s.size < minSize || s.size > maxSize {
		return nil, fmt.Errorf("--size is %d; give a number from %d to %d", s.size, minSize, maxSize)
	}
	if s.duration < time.Millisecond {
		return nil, fmt.Errorf("--duration is %s; give a longer one, such as 5s", s.duration)
	}
	if len(s.only) == 0 {
		return workloads, nil
	}
	for _, name := range s.only {
		i := slices.IndexFunc(workloads, func(w workload) bool { return w.name == name })
		if i < 0 {
			return nil, fmt.Errorf("--only has %q; give %s", name, workloadNames)
		}
		chosen = append(chosen, workloads[i])
	}
	return chosen, nil
}

func compare(ctx context.Context, s settings) (err error) {
	chosen, err := s.chosen()
	if err = errors.Join(err, s.rounds.Validate()); err != nil {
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
	fmt.Fprintln(os.Stderr, "Fetching and starting RocketMQ ...")
	java, err := install(ctx, l)
	if err != nil {
		return err
	}
	nameServer, err := java.startCluster(ctx, s.extra)
	if err != nil {
		return err
	}
	client, err := java.startClient(ctx)
	if err != nil {
		return err
	}
	defer client.stop()
	for _, w := range chosen {
		peer := client.contender("RocketMQ "+version, nameServer, w, s.size)
		peer.Peer = true
		standings, err := s.rounds.Measure(ctx, s.duration, client.contender("Ferry", strings.Join(ferry.RocketMQAddresses, ";"), w, s.size), peer)
		if err == nil {
			err = standings.Print(fmt.Sprintf("%s sends of %d-byte messages", w.name, s.size), lab.Rate)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
