package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"

	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/internal/lab"
	"github.com/ferrymq/ferry/internal/load"
)

// The brokers' names.
const (
	ferryNative  = "Ferry, Go client"
	ferryAMQP    = "Ferry, AMQP"
	rabbitQuorum = "RabbitMQ " + lab.RabbitVersion
	natsSynced   = "NATS " + natsVersion
	natsUnsynced = "NATS, not syncing"
)

// A door is the protocol by which a broker is driven.
type door uint8

const (
	ferryDoor door = iota
	amqpDoor
	natsDoor
)

// A broker is a running cluster, with one way of driving it.
type broker struct {
	load.Broker
	ofKind    func(kind) load.Broker
	name      string
	door      door
	processes []*lab.Process
	peer      bool

	// Only Ferry with its own client has these.
	program   string
	ferryURLs []string

	// Only those that are driven over AMQP have these.
	amqp     amqpCluster
	httpURLs []string
	leader   func(context.Context) (node int, err error)
	ready    string // What a node logs once it serves.
}

// startBrokers starts those whose names match.
func startBrokers(ctx context.Context, l *lab.Lab, program string, wanted *regexp.Regexp, chosen []workload) (brokers []*broker, err error) {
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
		var rabbit lab.RabbitMQ
		rabbit, err = l.StartRabbitMQ(ctx, slices.ContainsFunc(chosen, func(w workload) bool { return w.needsHTTP }))
		overAMQP := amqpCluster{urls: rabbit.AMQPURLs}
		brokers = append(brokers, &broker{
			Broker: overAMQP, ofKind: overAMQP.ofKind, name: rabbitQuorum, door: amqpDoor, processes: rabbit.Processes, peer: true,
			amqp: overAMQP, httpURLs: rabbit.HTTPURLs, ready: lab.RabbitReady,
			leader: func(context.Context) (int, error) { return 0, nil }, // A run's first queue is declared there.
		})
	}
	needsNATS := slices.ContainsFunc(chosen, func(w workload) bool { return w.goesThrough(natsDoor) })
	for _, nats := range [][2]string{{natsSynced, natsSyncsAlways}, {natsUnsynced, natsSyncsByDefault}} {
		if name, sync := nats[0], nats[1]; needsNATS && isWanted(name) {
			var servers natsServers
			servers, err = startNATS(ctx, l, cache, sync)
			brokers = append(brokers, &broker{
				Broker: servers.natsCluster, ofKind: servers.ofKind, name: name, door: natsDoor, processes: servers.processes, peer: name == natsSynced,
			})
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
	overAMQP := amqpCluster{urls: ferry.AMQPURLs, needsMaxPriority: true}
	ofKind := func(k kind) load.Broker { return ferryOfKind{ferry.Ferry, k} }
	return []*broker{
		{Broker: ferry, ofKind: ofKind, name: ferryNative, door: ferryDoor, processes: ferry.Processes, program: program, ferryURLs: ferry.NodeURLs},
		{
			Broker: overAMQP, ofKind: overAMQP.ofKind, name: ferryAMQP, door: amqpDoor, processes: ferry.Processes,
			amqp: overAMQP, httpURLs: ferry.HTTPURLs, leader: leader, ready: lab.FerryReady,
		},
	}, err
}
