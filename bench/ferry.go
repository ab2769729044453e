package main

import (
	"context"
	"crypto/rand"
	"fmt"
	"strings"

	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/internal/load"
)

// startFerry builds this clone's ferry and starts a cluster of it, with default settings.
func startFerry(ctx context.Context, lab *lab) (broker load.Ferry, err error) {
	program := lab.path("ferry")
	if err := runTool(ctx, "go", "build", "-o", program, "github.com/ferrymq/ferry/cmd/ferry"); err != nil {
		return broker, fmt.Errorf("build ferry (run this from its repository): %w", err)
	}
	ports, err := freePorts(4 * nodes)
	if err != nil {
		return broker, err
	}
	grpc, http, peer, gossip := ports, ports[nodes:], ports[2*nodes:], ports[3*nodes:]
	join := "127.0.0.1:" + strings.Join(gossip, ",127.0.0.1:")
	env := []string{"FERRY_CLUSTER_SECRET=" + rand.Text() + rand.Text()}
	var processes []*process
	for i := range nodes {
		name := fmt.Sprint("ferry", i+1)
		p, err := lab.start(name, env, program, "serve", "--name", name, "--data", lab.path(name), "--join", join, "--expect", fmt.Sprint(nodes),
			"--grpc-port", grpc[i], "--http-port", http[i], "--peer-port", peer[i], "--gossip-port", gossip[i])
		if err != nil {
			return broker, err
		}
		processes = append(processes, p)
		broker.NodeURLs = append(broker.NodeURLs, "ferry://127.0.0.1:"+grpc[i])
	}
	if err := awaitLog(ctx, processes, "msg=ready "); err != nil {
		return broker, err
	}
	broker.Control, err = client.Dial(ctx, broker.NodeURLs[0])
	return broker, err
}
