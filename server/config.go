package server

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/ferrymq/ferry/api"
	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/internal/secure"
	"github.com/ferrymq/ferry/metrics"
	"github.com/ferrymq/ferry/node"
	"github.com/ferrymq/ferry/node/disk"
	"github.com/ferrymq/ferry/node/logstore"
)

// Config is a node's settings. Start from Defaults. A port of 0 takes any that is free.
type Config struct {
	Name    string // Fixed when the data folder is made. A node in a cluster needs one.
	DataDir string
	FS      disk.FS // Every file that the node stores goes through it.

	Bind              string // Where every listener is.
	Advertise         string // The host that peers dial, if Bind is not it.
	ClientAdvertise   string // The host or host:port that clients dial, if Advertise is not it.
	RocketMQAdvertise string // The same for RocketMQ's clients, if ClientAdvertise's host with RocketMQPort is not it.

	Join          []string // Other nodes, as host or host:gossip-port.
	Expect        int      // How many fresh nodes found the cluster. With Join and no Expect, the node only joins.
	ClusterSecret string   // Without one, the node stays alone and opens no port for peers.

	AdminUser, AdminPassword string // A new cluster's administrator, instead of guest.
	Definitions              string // A file to import before the node serves.

	TLS secure.Config

	RocketMQUnsignedFrom []netip.Prefix // Where RocketMQ's clients need no access key.
	RocketMQUnsignedUser string         // Whose permissions those have, if not the first administrator's.

	GRPCPort, AMQPPort, RocketMQPort, HTTPPort, PeerPort, GossipPort int
	AMQPSPort                                                        int // A second for AMQP, where its clients look for TLS. It is open only with a certificate.

	SegmentBytes  int64
	DiskFreeLimit int64 // Publishers are held while less is free. Zero for the default.
	// MemoryLimit is what the whole process may take, or zero for no limit. Give the runtime node.HeapLimit of it.
	MemoryLimit int64
	Logger      *slog.Logger

	MetricsQueues int // How many queues, and how many groups, have series of their own.
}

const (
	defaultGossipPort = 7946
	defaultName       = "ferry"
	minSegmentBytes   = 64 << 10
	maxSegmentBytes   = 1 << 30
	minMemoryLimit    = 96 << 20
)

// Defaults returns the settings of a single node on loopback.
func Defaults() Config {
	loopback := []netip.Prefix{netip.MustParsePrefix("127.0.0.0/8"), netip.MustParsePrefix("::1/128")}
	return Config{
		DataDir: "ferry-data", FS: disk.OS{}, Bind: "127.0.0.1",
		GRPCPort: api.DefaultPort, AMQPPort: 5672, RocketMQPort: 9876, HTTPPort: 15672, PeerPort: 7673, GossipPort: defaultGossipPort,
		AMQPSPort: 5671, TLS: secure.Config{PlaintextFrom: loopback}, RocketMQUnsignedFrom: slices.Clone(loopback),
		SegmentBytes: logstore.DefaultSegmentBytes, Logger: slog.Default(), MetricsQueues: metrics.DefaultQueues,
	}
}

var validName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._@-]{0,62}$`)

func (c *Config) validate() error {
	for flag, addresses := range map[string]string{
		"--bind": c.Bind, "--advertise": c.Advertise, "--client-advertise": c.ClientAdvertise, "--rocketmq-advertise": c.RocketMQAdvertise,
		"--join": strings.Join(c.Join, ","),
	} {
		if strings.ContainsAny(addresses, "@/") { // Errors and the log quote addresses, and this may have a password.
			return fmt.Errorf("%s looks like a URL; give the address alone, with no scheme, login or path", flag)
		}
	}
	clustered := len(c.Join) > 0 || c.Expect > 1
	switch {
	case c.MetricsQueues < 0:
		return fmt.Errorf("--metrics-queues is %d; give 0 or more", c.MetricsQueues)
	case c.DataDir == "":
		return errors.New("--data is empty; give a folder")
	case c.Name != "" && !validName.MatchString(c.Name):
		return fmt.Errorf("--name %q must be 1 to 63 letters, digits, dots, dashes, underscores or @, and start with a letter or digit", c.Name)
	case c.Expect < 0:
		return fmt.Errorf("--expect is %d; give the number of nodes, usually 3", c.Expect)
	case clustered && c.ClusterSecret == "":
		return errors.New("a node in a cluster needs the cluster secret; set FERRY_CLUSTER_SECRET to the same value on every node")
	case clustered && c.Name == "":
		return errors.New("a node in a cluster needs a name of its own; give it one with --name")
	case (c.AdminUser == "") != (c.AdminPassword == ""):
		return errors.New("the first administrator needs both a name and a password; set FERRY_ADMIN_USER and FERRY_ADMIN_PASSWORD")
	case c.RocketMQAdvertise != "" && !isDialable(withPort(c.RocketMQAdvertise, 1)):
		return fmt.Errorf("--rocketmq-advertise %q is no address that a client can dial; give a host or host:port", c.RocketMQAdvertise)
	case c.SegmentBytes < minSegmentBytes || c.SegmentBytes > maxSegmentBytes:
		return fmt.Errorf("--segment-bytes is %d; give from %d to %d", c.SegmentBytes, minSegmentBytes, maxSegmentBytes)
	case c.MemoryLimit != 0 && c.MemoryLimit < minMemoryLimit:
		return fmt.Errorf("the node may use %d bytes of memory, and needs at least %dMiB; raise --memory-limit, GOMEMLIMIT or the container's limit",
			c.MemoryLimit, minMemoryLimit>>20)
	}
	for flag, port := range map[string]int{
		"--grpc-port": c.GRPCPort, "--amqp-port": c.AMQPPort, "--amqps-port": c.AMQPSPort, "--rocketmq-port": c.RocketMQPort,
		"--http-port": c.HTTPPort, "--peer-port": c.PeerPort, "--gossip-port": c.GossipPort,
	} {
		if port < 0 || port > 65535 {
			return fmt.Errorf("%s is %d; give a port from 1 to 65535", flag, port)
		}
	}
	if c.AdminUser != "" {
		if err := cmp.Or(fsm.CheckUserName(c.AdminUser), node.CheckPassword(c.AdminPassword)); err != nil {
			return fmt.Errorf("the first administrator: %w", err)
		}
	}
	return checkTLS(c.TLS)
}

// expect makes a node that has nobody to join found a cluster of one.
func (c *Config) expect() int {
	if c.Expect == 0 && len(c.Join) == 0 {
		return 1
	}
	return c.Expect
}

// seeds takes other nodes to have this one's gossip port, unless they name their own.
func (c *Config) seeds() []string {
	var seeds []string
	for _, address := range c.Join {
		if address = strings.TrimSpace(address); address != "" {
			seeds = append(seeds, withPort(address, cmp.Or(c.GossipPort, defaultGossipPort)))
		}
	}
	return seeds
}

func withPort(address string, port int) string {
	if _, _, err := net.SplitHostPort(address); err == nil {
		return address
	}
	return net.JoinHostPort(strings.Trim(address, "[]"), strconv.Itoa(port))
}

func isDialable(address string) bool {
	host, port, _ := net.SplitHostPort(address)
	number, err := strconv.ParseUint(port, 10, 16)
	return err == nil && number != 0 && host != "" && !strings.ContainsAny(host, "/,; ") && !net.ParseIP(host).IsUnspecified()
}

// resolve turns a host into the IP address that gossip needs.
func resolve(flag, host string) (string, error) {
	if host == "" {
		return "", nil
	}
	address, err := net.ResolveIPAddr("ip", strings.Trim(host, "[]"))
	if err != nil {
		return "", fmt.Errorf("%s: %w; give an IP address or a host name, with no port", flag, err)
	}
	return address.String(), nil
}
