package lab

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
)

// The release that is run, and what a node logs once it serves.
const (
	RabbitVersion = "4.2.5"
	RabbitReady   = "Server startup complete"
)

// RabbitMQ is a running cluster.
type RabbitMQ struct {
	AMQPURLs, HTTPURLs []string
	Processes          []*Process
}

// StartRabbitMQ starts a cluster, from conda-forge's build, which it first installs in the Cache if need be.
func (l *Lab) StartRabbitMQ(ctx context.Context, withManagement bool) (rabbit RabbitMQ, _ error) {
	cache, err := Cache()
	if err != nil {
		return rabbit, err
	}
	home := filepath.Join(cache, "rabbitmq-"+RabbitVersion)
	program := filepath.Join(home, "lib/rabbitmq/sbin/rabbitmq-server")
	if _, err := os.Stat(program); err != nil {
		if err := RunTool(ctx, "micromamba", "create", "-y", "-q", "-p", home, "-c", "conda-forge", "rabbitmq-server="+RabbitVersion); err != nil {
			return rabbit, fmt.Errorf("install RabbitMQ, which needs micromamba on the PATH: %w", err)
		}
	}
	ports, err := FreePorts(3*l.Nodes + 1)
	if err != nil {
		return rabbit, err
	}
	amqp, http, distribution, epmd := ports, ports[l.Nodes:], ports[2*l.Nodes:], ports[3*l.Nodes]
	plugins := "[].\n"
	if withManagement {
		plugins = "[rabbitmq_management].\n"
	}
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
		os.WriteFile(l.Path("plugins"), []byte(plugins), 0o600))
	if err != nil {
		return rabbit, err
	}
	if _, err := l.Start("epmd", env, filepath.Join(home, "bin/epmd")); err != nil {
		return rabbit, err
	}

	// By default a quorum queue has three replicas, however many nodes there are.
	members := fmt.Sprintf("quorum_queue.initial_cluster_size = %d\ncluster_formation.peer_discovery_backend = classic_config\n", l.Nodes)
	for i := range l.Nodes {
		members += fmt.Sprintf("cluster_formation.classic_config.nodes.%d = rabbit%[1]d@localhost\n", i+1)
	}
	for i := range l.Nodes {
		name, config := fmt.Sprint("rabbit", i+1), "listeners.tcp.1 = 127.0.0.1:"+amqp[i]+"\n"
		if l.PEMFile != "" {
			config = fmt.Sprintf("listeners.tcp = none\nlisteners.ssl.1 = 127.0.0.1:%s\nssl_options.certfile = %s\nssl_options.keyfile = %[2]s\n", amqp[i], l.PEMFile)
		}
		if withManagement {
			config += "management.tcp.ip = 127.0.0.1\nmanagement.tcp.port = " + http[i] + "\n"
		}
		if err := os.WriteFile(l.Path(name+".conf"), []byte(config+members), 0o600); err != nil {
			return rabbit, err
		}
		p, err := l.Start(name, slices.Concat(env, []string{
			"RABBITMQ_NODENAME=" + name + "@localhost", "RABBITMQ_DIST_PORT=" + distribution[i],
			"RABBITMQ_CONFIG_FILE=" + l.Path(name+".conf"), "RABBITMQ_MNESIA_BASE=" + l.Path(name),
		}), program)
		if err != nil {
			return rabbit, err
		}
		rabbit.Processes = append(rabbit.Processes, p)
		rabbit.AMQPURLs, rabbit.HTTPURLs = append(rabbit.AMQPURLs, l.URL("amqp", amqp[i])), append(rabbit.HTTPURLs, l.URL("http", http[i]))
	}
	return rabbit, AwaitLog(ctx, rabbit.Processes, RabbitReady)
}
