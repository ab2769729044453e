package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"

	"github.com/ferrymq/ferry/bench/internal/lab"
	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/internal/load"
)

// The brokers' names.
const (
	ferryNative  = "Ferry, Go client"
	ferryAMQP    = "Ferry, AMQP"
	rabbitQuorum = "RabbitMQ " + rabbitVersion
	natsSynced   = "NATS " + natsVersion
	natsUnsynced = "NATS, not syncing"
)

// A broker is a running cluster, with one way of driving it.
type broker struct {
	load.Broker
	name      string
	processes []*lab.Process
	peer      bool

	// Only those that are driven over AMQP have these, for outages.
	leader func(context.Context) (node int, err error)
	ready  string
}

// startBrokers starts those whose names match.
func startBrokers(ctx context.Context, l *lab.Lab, program string, wanted *regexp.Regexp) (brokers []*broker, err error) {
	cache, err := lab.Cache()
	if err != nil {
		return nil, err
	}
	isWanted := func(names ...string) bool {
		found := err == nil && slices.ContainsFunc(names, wanted.MatchString)
		if found {
			fmt.Fprintf(os.Stderr, "Starting %s ...\n", names[0])
		}
		return found
	}
	if isWanted(ferryNative, ferryAMQP) {
		brokers, err = startFerry(ctx, l, program)
	}
	if isWanted(rabbitQuorum) {
		var rabbit rabbitMQ
		rabbit, err = startRabbitMQ(ctx, l, cache)
		brokers = append(brokers, &broker{
			Broker: rabbit.amqpCluster, name: rabbitQuorum, processes: rabbit.processes, peer: true, ready: rabbitReady,
			leader: func(context.Context) (int, error) { return 0, nil }, // A run's first queue is declared there.
		})
	}
	for _, nats := range [][2]string{{natsSynced, natsSyncsAlways}, {natsUnsynced, natsSyncsByDefault}} {
		if name, sync := nats[0], nats[1]; isWanted(name) {
			var servers natsServers
			servers, err = startNATS(ctx, l, cache, sync)
			brokers = append(brokers, &broker{Broker: servers.natsCluster, name: name, processes: servers.processes, peer: name == natsSynced})
		}
	}
	if brokers = slices.DeleteFunc(brokers, func(b *broker) bool { return !wanted.MatchString(b.name) }); len(brokers) == 0 && err == nil {
		err = fmt.Errorf("--brokers matches none of %q", []string{ferryNative, ferryAMQP, rabbitQuorum, natsSynced, natsUnsynced})
	}
	return brokers, err
}

func startFerry(ctx context.Context, l *lab.Lab, program string) (_ []*broker, err error) {
	if program == "" {
		if program, err = l.BuildFerry(ctx); err != nil {
			return nil, err
		}
	}
	ferry, err := l.StartCluster(ctx, program)
	leader := func(ctx context.Context) (int, error) {
		cluster, err := client.ClusterStatus(ctx, ferry.NodeURLs[0])
		node := slices.IndexFunc(ferry.Processes, func(p *lab.Process) bool { return p.Name() == cluster.Leader })
		if err == nil && node < 0 {
			err = errors.New("the cluster has no leader")
		}
		return node, err
	}
	return []*broker{
		{Broker: ferry, name: ferryNative, processes: ferry.Processes},
		{Broker: amqpCluster(ferry.AMQPURLs), name: ferryAMQP, processes: ferry.Processes, leader: leader, ready: lab.FerryReady},
	}, err
}
