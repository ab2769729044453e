//go:build interop

package clients

import (
	"flag"
	"net"
	"strings"
	"testing"
)

var onRocketMQ = flag.Bool("rocketmq", false, "run RocketMQ's clients against a real RocketMQ broker, to check what the flows expect")

// The shop may use every topic, and the visitor only "lobby".
const shopKey, shopSecret, visitorKey, visitorSecret = "shop-key", "shop-secret", "visitor-key", "visitor-secret"

// nameServers are the addresses that RocketMQ's clients are given.
type nameServers []string

func (n nameServers) environment() []string {
	return []string{
		"NAMESRV_ADDR=" + strings.Join(n, ";"), "SHOP_KEY=" + shopKey + ":" + shopSecret, "VISITOR_KEY=" + visitorKey + ":" + visitorSecret,
	}
}

func (b broker) nameServers() (addresses nameServers) {
	for i := range b.Nodes {
		addresses = append(addresses, b.RocketMQAddress(i))
	}
	return addresses
}

// startNameServers starts the broker under test.
func startNameServers(t *testing.T) nameServers {
	t.Helper()
	if *onRocketMQ {
		_, addresses := startRocketMQ(t, "start")
		return addresses
	}
	return startBroker(t).nameServers()
}

// startWithKeys starts the broker under test with the shop's and the visitor's access keys.
func startWithKeys(t *testing.T) nameServers {
	t.Helper()
	if *onRocketMQ {
		server, addresses := startRocketMQ(t, "start-with-access-control")
		server.do(t, "add-key "+shopKey+" "+shopSecret+" Topic:* Group:*")
		server.do(t, "add-key "+visitorKey+" "+visitorSecret+" Topic:lobby")
		return addresses
	}
	b := startBroker(t)
	b.ferry(t, shopSecret, "user", "key", "add", user, "--id", shopKey, "--secret-stdin")
	b.ferry(t, password, "user", "add", "visitor")
	b.ferry(t, "", "user", "grant", "visitor", "--configure", "^lobby$", "--write", "^lobby$", "--read", "^lobby$")
	b.ferry(t, visitorSecret, "user", "key", "add", "visitor", "--id", visitorKey, "--secret-stdin")
	return b.nameServers()
}

// startFerry starts the broker for a test of what only Ferry does.
func startFerry(t *testing.T) broker {
	t.Helper()
	if *onRocketMQ {
		t.Skip("this is Ferry's own behaviour")
	}
	return startBroker(t)
}

func startRocketMQ(t *testing.T, step string) (dialogue, nameServers) {
	t.Helper()
	program := jvmWithRocketMQ.java(t, "rocketmq-server", "server.Main")
	free, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	check(t, free.Close())
	addresses := nameServers{free.Addr().String()}
	server := program.start(t, addresses)
	server.do(t, step)
	return server, addresses
}

// skipInShortRun leaves a test to the full set.
func skipInShortRun(t *testing.T) {
	t.Helper()
	if testing.Short() {
		t.Skip("only in the full set")
	}
}
