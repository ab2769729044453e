package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/ferrymq/ferry/server"
)

const (
	devNodes     = 3
	devPortGap   = 10
	restartDelay = 3 * time.Second // Long enough to watch the others carry on.
)

func devCommand() *cobra.Command {
	var folder string
	var offset int
	cmd := &cobra.Command{
		Use:   "dev",
		Short: "Run a three-node cluster on this machine",
		Long: `Run three nodes on 127.0.0.1 until Ctrl-C. The first has the default ports, and the others have those plus 10 and 20.
A node that is killed starts again after three seconds. Data and logs are kept from one run to the next.`,
		Example: `  ferry dev
  ferry dev --data /tmp/second-cluster --port-offset 100`,
		RunE: func(cmd *cobra.Command, _ []string) error {
			defaults := server.Defaults()
			if most := math.MaxUint16 - defaults.HTTPPort - (devNodes-1)*devPortGap; offset < 0 || offset > most {
				return fmt.Errorf("--port-offset is %d; give a number from 0 to %d", offset, most)
			}
			return runDev(cmd.Context(), folder, offset)
		},
	}
	cmd.Flags().StringVar(&folder, "data", "ferry-dev", "the folder for the nodes' data and logs")
	numberVar(cmd.Flags(), &offset, "port-offset", 0, "a number to add to every port")
	return withoutClientFlags(cmd)
}

func runDev(ctx context.Context, folder string, offset int) error {
	secretFile, err := keepSecret(folder)
	if err != nil {
		return fmt.Errorf("%w; choose another folder with --data", err)
	}
	nodes := devCluster(folder, secretFile, offset)
	fmt.Fprintf(os.Stderr, "Starting %d nodes in %s ...\n", len(nodes), printable(folder))

	group, running := errgroup.WithContext(ctx)
	ready := make(chan struct{}, len(nodes))
	for _, node := range nodes {
		group.Go(func() error { return node.supervise(running, ready) })
	}
	group.Go(func() error {
		for range nodes {
			select {
			case <-ready:
			case <-running.Done():
				return nil
			}
		}
		printWelcome(nodes)
		return nil
	})
	return group.Wait()
}

// keepSecret returns the file with the folder's cluster secret, and makes both if need be.
func keepSecret(folder string) (string, error) {
	if err := os.MkdirAll(folder, 0o700); err != nil {
		return "", err
	}
	path := filepath.Join(folder, "cluster-secret")
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if errors.Is(err, fs.ErrExist) {
		return path, nil
	} else if err != nil {
		return "", err
	}
	_, err = fmt.Fprintln(file, rand.Text()+rand.Text())
	return path, errors.Join(err, file.Sync(), file.Close())
}

func devCluster(folder, secretFile string, offset int) []*devNode {
	defaults := server.Defaults()
	var join []string
	for i := range devNodes {
		join = append(join, loopback(defaults.GossipPort+offset+i*devPortGap))
	}
	var nodes []*devNode
	for i := range devNodes {
		name, shift := fmt.Sprint("n", i+1), offset+i*devPortGap
		nodes = append(nodes, &devNode{
			name: name,
			grpc: loopback(defaults.GRPCPort + shift),
			http: loopback(defaults.HTTPPort + shift),
			log:  filepath.Join(folder, name+".log"),
			args: []string{
				"serve", "--supervised", "--name", name, "--data", filepath.Join(folder, name),
				"--cluster-secret-file", secretFile,
				"--bind", "127.0.0.1", "--join", strings.Join(join, ","), "--expect", fmt.Sprint(devNodes),
				"--amqp-port", fmt.Sprint(defaults.AMQPPort + shift), "--rocketmq-port", fmt.Sprint(defaults.RocketMQPort + shift),
				"--grpc-port", fmt.Sprint(defaults.GRPCPort + shift), "--http-port", fmt.Sprint(defaults.HTTPPort + shift),
				"--peer-port", fmt.Sprint(defaults.PeerPort + shift), "--gossip-port", fmt.Sprint(defaults.GossipPort + shift),
			},
		})
	}
	return nodes
}

func loopback(port int) string { return fmt.Sprint("127.0.0.1:", port) }

func printWelcome(nodes []*devNode) {
	var table strings.Builder
	var addresses []string
	for _, node := range nodes {
		fmt.Fprintf(&table, "  %s  pid %d  grpc %s  http://%s  log %s\n", node.name, node.pid.Load(), node.grpc, node.http, printable(node.log))
		addresses = append(addresses, node.grpc)
	}
	fmt.Printf("Ferry is ready.\n\n%s\n  export FERRY_URL=ferry://%s/\n\n"+
		"The console is at http://%s, for guest with the password guest.\n"+
		"Kill a node to see the others carry on. Ctrl-C stops them all.\n", &table, strings.Join(addresses, ","), nodes[0].http)
}
