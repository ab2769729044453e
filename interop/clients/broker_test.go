//go:build interop

// Package clients runs programs written for RabbitMQ and RocketMQ against real Ferry nodes.
package clients

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/ferrymq/ferry/internal/proctest"
)

const user, password = "shop", "shop-secret"

// A broker is three nodes, with a user who is no administrator for the clients to log in as.
type broker struct{ *proctest.Cluster }

func startBroker(t *testing.T) broker {
	t.Helper()
	b := broker{proctest.StartCluster(t, 3)}
	b.ferry(t, password, "user", "add", user)
	b.ferry(t, "", "user", "grant", user, "--all")
	return b
}

// ferry runs the command line as the administrator, and returns what it printed.
func (b broker) ferry(t *testing.T, input string, args ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), proctest.Binary(t), args...)
	cmd.Env, cmd.Stdin = []string{"FERRY_URL=" + b.URL()}, strings.NewReader(input)
	output, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("ferry %v: %v\n%s", args, err, output)
	}
	return string(output)
}

func (b broker) environment() []string { return []string{"AMQP_URLS=" + strings.Join(b.urls(), ",")} }

// urls returns the user's AMQP URL for each node.
func (b broker) urls() (urls []string) {
	for i := range b.Nodes {
		urls = append(urls, "amqp://"+user+":"+password+"@"+b.AMQPAddress(i))
	}
	return urls
}
