package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/ferrymq/ferry/bench/internal/lab"
)

const rabbitVersion, rabbitReady = "4.2.5", "Server startup complete"

type rabbitMQ struct {
	amqpCluster
	processes []*lab.Process
}

// startRabbitMQ starts a cluster, from conda-forge's build, which it first installs in the cache if need be.
func startRabbitMQ(ctx context.Context, l *lab.Lab, cache string) (rabbit rabbitMQ, _ error) {
	home := filepath.Join(cache, "rabbitmq-"+rabbitVersion)
	program := filepath.Join(home, "lib/rabbitmq/sbin/rabbitmq-server")
	if _, err := os.Stat(program); err != nil {
		if err := lab.RunTool(ctx, "micromamba", "create", "-y", "-q", "-p", home, "-c", "conda-forge", "rabbitmq-server="+rabbitVersion); err != nil {
			return rabbit, fmt.Errorf("install RabbitMQ, which needs micromamba on the PATH: %w", err)
		}
	}
	ports, err := lab.FreePorts(2*nodes + 1)
	if err != nil {
		return rabbit, err
	}
	amqp, distribution, epmd := ports, ports[nodes:], ports[2*nodes]
	env := []string{
		"PATH=" + filepath.Join(home, "bin") + ":" + os.Getenv("PATH"), "HOME=" + l.Path(""), "LANG=C.UTF-8",
		"ERL_EPMD_ADDRESS=127.0.0.1", "ERL_EPMD_PORT=" + epmd,
		// Busy waiting is off: on a machine with few cores it takes RabbitMQ's own throughput.
		"ERL_AFLAGS=+sbwt none +sbwtdcpu none +sbwtdio none -kernel inet_dist_use_interface {127,0,0,1}",
		"RABBITMQ_ENABLED_PLUGINS_FILE=" + l.Path("plugins"), "RABBITMQ_LOG_BASE=" + l.Path(""), "RABBITMQ_LOGS=-",
	}
	// Left to themselves, the nodes would race to write the cookie, and start a port mapper that outlives them.
	err = errors.Join(
		os.WriteFile(l.Path(".erlang.cookie"), []byte(rand.Text()), 0o400),
		os.WriteFile(l.Path("plugins"), []byte("[].\n"), 0o600))
	if err != nil {
		return rabbit, err
	}
	if _, err := l.Start("epmd", env, filepath.Join(home, "bin/epmd")); err != nil {
		return rabbit, err
	}

	members := "cluster_formation.peer_discovery_backend = classic_config\n"
	for i := range nodes {
		members += fmt.Sprintf("cluster_formation.classic_config.nodes.%d = rabbit%[1]d@localhost\n", i+1)
	}
	for i := range nodes {
		name, address := fmt.Sprint("rabbit", i+1), "127.0.0.1:"+amqp[i]
		if err := os.WriteFile(l.Path(name+".conf"), []byte("listeners.tcp.1 = "+address+"\n"+members), 0o600); err != nil {
			return rabbit, err
		}
		p, err := l.Start(name, slices.Concat(env, []string{
			"RABBITMQ_NODENAME=" + name + "@localhost", "RABBITMQ_DIST_PORT=" + distribution[i],
			"RABBITMQ_CONFIG_FILE=" + l.Path(name+".conf"), "RABBITMQ_MNESIA_BASE=" + l.Path(name),
		}), program)
		if err != nil {
			return rabbit, err
		}
		rabbit.processes, rabbit.amqpCluster = append(rabbit.processes, p), append(rabbit.amqpCluster, "amqp://guest:guest@"+address)
	}
	return rabbit, lab.AwaitLog(ctx, rabbit.processes, rabbitReady)
}
