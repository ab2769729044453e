package main

import (
	"fmt"
	"testing"

	"github.com/ferrymq/ferry/internal/proctest"
)

func TestHealthTellsReadyFromRunningFromDown(t *testing.T) {
	c := proctest.NewCluster(t, 2)
	s := withoutBroker(t).with("FERRY_BIND=0.0.0.0", fmt.Sprint("FERRY_HTTP_PORT=", c.Nodes[0].HTTPPort), "FERRY_TIMEOUT=not-for-health")
	s.fails("no node answers.*--http-port", "health", "--live")

	c.Start(0)
	s.prints("", "health", "--live", "--wait", "1m")
	s.fails(`503 Service Unavailable: \w+`, "health", "--wait", "100ms")

	c.Start(1)
	s.prints("", "health", "--wait", "1m")
	s.with("FERRY_HTTP_PORT=web").fails("FERRY_HTTP_PORT", "health")
}
