package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/netip"
	"os"
	"regexp"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/ferrymq/ferry/internal/outside"
	"github.com/ferrymq/ferry/server"
)

// serveFlags is what `ferry serve` is told.
type serveFlags struct {
	config            server.Config
	clusterSecretFile string
	adminPasswordFile string
	log               logFlags
	supervised        bool
}

func serveCommand() *cobra.Command {
	f := serveFlags{config: server.Defaults()}
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run one node",
		Long: `Run one node, alone or as a member of a cluster.

Every flag is also an environment variable: --grpc-port is FERRY_GRPC_PORT. A flag wins over its variable.
Secrets are never arguments. Give them in FERRY_CLUSTER_SECRET and FERRY_ADMIN_PASSWORD, or in files.`,
		Example: `  ferry serve
  FERRY_CLUSTER_SECRET=... ferry serve --name n1 --bind 10.0.0.1 --join 10.0.0.1,10.0.0.2,10.0.0.3 --expect 3`,
	}
	flags, config := cmd.Flags(), &f.config
	flags.SortFlags = false
	flags.StringVar(&config.Name, "name", config.Name, "the node's name, which a member of a cluster needs")
	flags.StringVar(&config.DataDir, "data", config.DataDir, "the folder for the node's data")
	flags.StringVar(&config.Bind, "bind", config.Bind, "the address on which every listener binds")
	flags.StringVar(&config.Advertise, "advertise", config.Advertise, "the address that other nodes dial (default: --bind)")
	flags.StringVar(&config.ClientAdvertise, "client-advertise", config.ClientAdvertise, "the host or host:port that clients dial (default: --advertise)")
	flags.StringSliceVar(&config.Join, "join", config.Join, "nodes to look for, each as host or host:gossip-port")
	numberVar(flags, &config.Expect, "expect", config.Expect, "how many fresh nodes found a new cluster; without it, a node with --join only joins")
	flags.StringVar(&f.clusterSecretFile, "cluster-secret-file", "", "a file with the secret that all nodes share, in place of FERRY_CLUSTER_SECRET")
	flags.StringVar(&config.AdminUser, "admin-user", config.AdminUser, "a new cluster's administrator, in place of guest")
	flags.StringVar(&f.adminPasswordFile, "admin-password-file", "", "a file with that user's password, in place of FERRY_ADMIN_PASSWORD")
	flags.StringVar(&config.Definitions, "definitions", "", "a `file` of definitions to import before the node serves, if it is new or has changed")
	flags.StringVar(&config.TLS.Certificate, "tls-cert", "", "a PEM `file` with the node's certificate and its chain, which turns on TLS for all clients' ports")
	flags.StringVar(&config.TLS.Key, "tls-key", "", "a PEM `file` with that certificate's key")
	flags.StringVar(&config.TLS.ClientCA, "tls-client-ca", "", "a PEM `file` of authorities; a client certificate from one logs in the user of its common name")
	flags.Func("plaintext-from", "with TLS, the `networks` whose clients need no TLS, such as 127.0.0.1,10.0.0.0/8, or none (default: this machine)",
		func(text string) (err error) {
			config.TLS.PlaintextFrom, err = parseNetworks(text)
			return err
		})
	numberVar(flags, &config.GRPCPort, "grpc-port", config.GRPCPort, "the port for Ferry's own clients")
	numberVar(flags, &config.AMQPPort, "amqp-port", config.AMQPPort, "the port for RabbitMQ's clients")
	numberVar(flags, &config.AMQPSPort, "amqps-port", config.AMQPSPort, "with TLS, a second port for those, where amqps:// leads")
	numberVar(flags, &config.RocketMQPort, "rocketmq-port", config.RocketMQPort, "the port for RocketMQ's clients, as both name server and broker")
	flags.StringVar(&config.RocketMQAdvertise, "rocketmq-advertise", "", "the host or host:port that RocketMQ's clients dial (default: the host of --client-advertise)")
	flags.Func("rocketmq-unsigned-from", "the `networks` whose RocketMQ clients need no access key, such as 127.0.0.1,10.0.0.0/8, or none (default: loopback)",
		func(text string) (err error) {
			config.RocketMQUnsignedFrom, err = parseNetworks(text)
			return err
		})
	flags.StringVar(&config.RocketMQUnsignedUser, "rocketmq-unsigned-user", "", "the user whose permissions those clients have (default: --admin-user or else guest)")
	numberVar(flags, &config.HTTPPort, "http-port", config.HTTPPort, "the port for the console, the management API, probes and metrics")
	numberVar(flags, &config.PeerPort, "peer-port", config.PeerPort, "the port for replication between nodes")
	numberVar(flags, &config.GossipPort, "gossip-port", config.GossipPort, "the port, TCP and UDP, on which nodes find each other")
	numberVar(flags, &config.SegmentBytes, "segment-bytes", config.SegmentBytes, "the size of each file of the log")
	flags.Func("disk-free-limit", "hold publishers while less than this `size` is free (default: 256MiB, two segments, the snapshot and 5% of the log)",
		func(text string) (err error) {
			config.DiskFreeLimit, err = parseSize(text)
			return err
		})
	flags.Func("memory-limit", "keep the process within this `size` (default: the least of GOMEMLIMIT, the container's limit and the machine's memory)",
		func(text string) (err error) {
			config.MemoryLimit, err = parseSize(text)
			return err
		})
	numberVar(flags, &config.MetricsQueues, "metrics-queues", config.MetricsQueues, "the `number` of queues, and of groups, that have metrics of their own")
	f.log.add(flags)
	var settings []*pflag.Flag
	flags.VisitAll(func(flag *pflag.Flag) { settings = append(settings, flag) })

	flags.BoolVar(&f.supervised, "supervised", false, "for ferry dev: print the HTTP address once listening, and stop when standard input closes")
	flags.Lookup("supervised").Hidden = true

	// This replaces the root's hook, so that a client's variables cannot stop a node.
	var inherited []*pflag.Flag
	cmd.PersistentPreRunE = func(*cobra.Command, []string) (err error) {
		inherited, err = fromEnvironment(settings...)
		return err
	}
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		config.Logger = f.log.open()
		node, err := f.start()
		if err != nil {
			return f.log.lastWords(config.Logger, nameVariables(err, inherited))
		}
		return f.log.lastWords(config.Logger, f.serve(cmd.Context(), node))
	}
	return withoutClientFlags(cmd)
}

// parseNetworks reads a list of addresses and networks, or "none".
func parseNetworks(text string) (networks []netip.Prefix, err error) {
	if strings.TrimSpace(text) == "none" {
		return nil, nil
	}
	for _, item := range strings.FieldsFunc(text, func(r rune) bool { return r == ',' || r == ' ' }) {
		network, err := netip.ParsePrefix(item)
		if address, notAddress := netip.ParseAddr(item); notAddress == nil {
			network, err = address.Unmap().Prefix(address.Unmap().BitLen())
		}
		if err != nil {
			return nil, fmt.Errorf("%q is not an IP address or a network; give a list such as 127.0.0.1,10.0.0.0/8, or none", item)
		}
		networks = append(networks, network)
	}
	return networks, nil
}

// nameVariables adds, for each flag that err speaks of, the variable from which it had its value.
func nameVariables(err error, inherited []*pflag.Flag) error {
	for _, flag := range inherited {
		if regexp.MustCompile(`--` + flag.Name + `($|[^a-z-])`).MatchString(err.Error()) {
			err = fmt.Errorf("%w (%s sets --%s)", err, variableFor(flag), flag.Name)
		}
	}
	return err
}

func (f *serveFlags) start() (*server.Server, error) {
	var err error
	if f.config.ClusterSecret, err = secret(f.clusterSecretFile, "FERRY_CLUSTER_SECRET"); err != nil {
		return nil, fmt.Errorf("--cluster-secret-file: %w", err)
	}
	if f.config.AdminPassword, err = secret(f.adminPasswordFile, "FERRY_ADMIN_PASSWORD"); err != nil {
		return nil, fmt.Errorf("--admin-password-file: %w", err)
	}
	f.config.FS = outside.Disk(f.config.FS, f.config.DataDir)
	f.config.MemoryLimit = obeyMemoryLimit(f.config.MemoryLimit)
	return server.Start(f.config)
}

// serve waits until the node fails or is asked to stop, and stops it.
func (f *serveFlags) serve(ctx context.Context, node *server.Server) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	go paceCollector(ctx)
	if f.supervised {
		fmt.Println(node.HTTPAddress())
		// The pipe closes however the supervisor ends, even by SIGKILL.
		go func() {
			_, _ = io.Copy(io.Discard, os.Stdin)
			stop()
		}()
	}
	for ready := node.Ready(); ; {
		select {
		case <-ready:
			f.config.Logger.Info("ready", "grpc", node.GRPCAddress(), "amqp", node.AMQPAddress(), "rocketmq", node.RocketMQAddress(),
				"http", node.HTTPAddress(), "tls", node.AMQPSAddress() != "", "release", server.Release(), "memory_limit", formatSize(f.config.MemoryLimit))
			ready = nil
		case <-node.Failed():
			cause := node.Err()
			if err := node.Stop(); err != nil && !errors.Is(err, cause) {
				f.config.Logger.Error("stopping after a failure", "error", err)
			}
			return cause
		case <-ctx.Done():
			f.config.Logger.Info("stopping")
			return node.Stop()
		}
	}
}
