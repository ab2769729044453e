package main

import "testing"

func TestServeObeysTheLeastMemoryLimit(t *testing.T) {
	s := withoutBroker(t).with("FERRY_GRPC_PORT=0", "FERRY_AMQP_PORT=0", "FERRY_ROCKETMQ_PORT=0", "FERRY_HTTP_PORT=0")
	for want, env := range map[string][]string{
		"200MiB": {"GOMEMLIMIT=200MiB", "FERRY_MEMORY_LIMIT=300MiB"},
		"150MiB": {"GOMEMLIMIT=200MiB", "FERRY_MEMORY_LIMIT=150MiB"},
	} {
		node := s.with(env...).job("serve").start()
		if got := node.await(&node.stderr, `memory_limit=(\S+)`); got != want {
			t.Errorf("with %v the limit is %s, want %s", env, got, want)
		}
	}
	s.fails("needs at least 96MiB", "serve", "--memory-limit", "512")
}
