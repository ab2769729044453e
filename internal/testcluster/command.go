package testcluster

import (
	"fmt"
	"os/exec"
	"strings"
)

// Command returns the `ferry serve` that runs a node.
func (p *Plan) Command(binary string, i int) *exec.Cmd {
	n := p.Nodes[i]
	cmd := exec.Command(binary, "serve", "--name", n.Name, "--data", n.DataDir, "--bind", n.Bind,
		"--grpc-port", fmt.Sprint(n.GRPCPort), "--amqp-port", fmt.Sprint(n.AMQPPort), "--http-port", fmt.Sprint(n.HTTPPort),
		"--rocketmq-port", fmt.Sprint(n.RocketMQPort), "--rocketmq-unsigned-user", n.RocketMQUnsignedUser,
		"--rocketmq-unsigned-from", strings.Trim(fmt.Sprint(n.RocketMQUnsignedFrom), "[]"),
		"--peer-port", fmt.Sprint(n.PeerPort), "--gossip-port", fmt.Sprint(n.GossipPort), "--disk-free-limit", fmt.Sprint(n.DiskFreeLimit),
		"--memory-limit", fmt.Sprint(n.MemoryLimit), "--metrics-queues", fmt.Sprint(n.MetricsQueues),
		"--segment-bytes", fmt.Sprint(n.SegmentBytes), "--expect", fmt.Sprint(n.Expect), "--join", strings.Join(n.Join, ","))
	if n.TLS.Certificate != "" {
		cmd.Args = append(cmd.Args, "--tls-cert", n.TLS.Certificate, "--tls-key", n.TLS.Key, "--tls-client-ca", n.TLS.ClientCA,
			"--plaintext-from", strings.Trim(fmt.Sprint(n.TLS.PlaintextFrom), "[]"), "--amqps-port", fmt.Sprint(n.AMQPSPort))
	}
	cmd.Env = []string{
		"FERRY_CLUSTER_SECRET=" + n.ClusterSecret, "FERRY_ADMIN_USER=" + n.AdminUser, "FERRY_ADMIN_PASSWORD=" + n.AdminPassword,
		"FERRY_DEFINITIONS=" + n.Definitions,
		"GORACE=atexit_sleep_ms=0",
	}
	cmd.SysProcAttr = dieWithParent()
	return cmd
}
