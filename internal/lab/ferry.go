package lab

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/internal/load"
	"github.com/ferrymq/ferry/internal/program"
)

// Nodes is the usual size of a cluster.
const Nodes = 3

// FerryReady is what a node logs once it serves.
const FerryReady = "msg=ready "

var newLeader = regexp.MustCompile(`msg="new leader" .*\bterm=(\d+)`)

// FerryTerm returns the latest term in which any of the nodes has logged a leader. Each election raises it.
func FerryTerm(nodes []*Process) (latest int, _ error) {
	for _, p := range nodes {
		log, err := os.ReadFile(p.log)
		if err != nil {
			return 0, err
		}
		for _, found := range newLeader.FindAllSubmatch(log, -1) {
			term, _ := strconv.Atoi(string(found[1])) // They are digits.
			latest = max(latest, term)
		}
	}
	if latest == 0 {
		return 0, errors.New("no node of Ferry has logged a leader, so its elections cannot be counted")
	}
	return latest, nil
}

// Ferry is a running cluster.
type Ferry struct {
	load.Ferry
	AMQPURLs          []string
	HTTPURLs          []string
	RocketMQAddresses []string
	Processes         []*Process // Each is named as its data folder is.
}

// StartFerry builds this clone's ferry and starts a cluster of it, with default settings.
func (l *Lab) StartFerry(ctx context.Context) (Ferry, error) {
	binary, err := l.BuildFerry(ctx)
	if err != nil {
		return Ferry{}, err
	}
	return l.StartCluster(ctx, binary)
}

// BuildFerry builds this clone's ferry, and returns its path.
func (l *Lab) BuildFerry(ctx context.Context) (string, error) {
	return l.Path("ferry"), program.Build(ctx, l.Path("ferry"), "-race=false")
}

// StartCluster is StartFerry for a program that has been built.
func (l *Lab) StartCluster(ctx context.Context, binary string) (broker Ferry, err error) {
	if binary, err = filepath.Abs(binary); err != nil {
		return broker, err
	}
	ports, err := FreePorts(7 * l.Nodes)
	if err != nil {
		return broker, err
	}
	some := slices.Collect(slices.Chunk(ports, l.Nodes))
	grpc, amqp, amqps, http, peer, gossip, rocketMQ := some[0], some[1], some[2], some[3], some[4], some[5], some[6]
	join := "127.0.0.1:" + strings.Join(gossip, ",127.0.0.1:")
	env := []string{"FERRY_CLUSTER_SECRET=" + rand.Text() + rand.Text()}
	for i := range l.Nodes {
		name := fmt.Sprint("ferry", i+1)
		args := []string{
			"serve", "--name", name, "--data", l.Path(name), "--join", join, "--expect", fmt.Sprint(l.Nodes), "--grpc-port", grpc[i],
			"--amqp-port", amqp[i], "--http-port", http[i], "--peer-port", peer[i], "--gossip-port", gossip[i], "--rocketmq-port", rocketMQ[i],
		}
		if l.PEMFile != "" {
			args = append(args, "--tls-cert", l.PEMFile, "--tls-key", l.PEMFile, "--amqps-port", amqps[i])
		}
		p, err := l.Start(name, env, binary, args...)
		if err != nil {
			return broker, err
		}
		broker.Processes = append(broker.Processes, p)
		broker.NodeURLs = append(broker.NodeURLs, l.URL("ferry", grpc[i]))
		broker.AMQPURLs = append(broker.AMQPURLs, l.URL("amqp", amqp[i]))
		broker.HTTPURLs = append(broker.HTTPURLs, l.URL("http", http[i]))
		broker.RocketMQAddresses = append(broker.RocketMQAddresses, "127.0.0.1:"+rocketMQ[i])
	}
	if err := AwaitLog(ctx, broker.Processes, FerryReady); err != nil {
		return broker, err
	}
	broker.Control, err = client.Dial(ctx, broker.NodeURLs[0])
	return broker, err
}
