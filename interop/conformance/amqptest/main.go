package amqptest

import (
	"bytes"
	"cmp"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"regexp"
	"runtime/pprof"
	"sync"
	"testing"
	"time"

	"github.com/ferrymq/ferry/ferrytest"
)

// target is the broker that cases connect to. It changes only between runs of the suite.
var target struct {
	url, otherURL string
	cluster       *ferrytest.Cluster // Nil for a broker that AMQP_URL names.
	node          int                // The cluster's node at url.
}

// Main runs a suite against the broker at AMQP_URL. Without that it starts three Ferry nodes and runs the suite twice:
// with each case's connections on one node, and on two. Cases mostly wait, so many run at once unless -parallel says otherwise.
func Main(m *testing.M) {
	_ = flag.Set("test.parallel", "16")
	if url := os.Getenv("AMQP_URL"); url != "" {
		target.url, target.otherURL = url, cmp.Or(os.Getenv("AMQP_URL2"), url)
		m.Run()
		return
	}
	cluster, err := ferrytest.New(3)
	if err != nil {
		log.Fatal(err)
	}
	leader := cluster.Leader()
	aim := func(node, other int) {
		target.cluster, target.node, target.url, target.otherURL = cluster, node, cluster.AMQPURL(node), cluster.AMQPURL(other)
	}
	aim(leader, leader)
	if m.Run() == 0 {
		fmt.Println("again, with each case's connections on two nodes")
		aim((leader+1)%3, (leader+2)%3)
		m.Run()
	}
	if err := errors.Join(awaitNoConnections(), cluster.Close()); err != nil {
		log.Fatal(err)
	}
}

// awaitNoConnections finds goroutines of the front door that have outlived their clients.
func awaitNoConnections() error {
	serving := regexp.MustCompile(`transport/amqp\.\(\*(connection|channel|consumer)\)`)
	var stacks bytes.Buffer
	for end := time.Now().Add(Patience); time.Now().Before(end); time.Sleep(pollInterval) {
		stacks.Reset()
		if err := pprof.Lookup("goroutine").WriteTo(&stacks, 1); err != nil || !serving.Match(stacks.Bytes()) {
			return err
		}
	}
	return fmt.Errorf("every client has gone, and the broker still serves some:\n%s", &stacks)
}

// StartOnFerry is Start for a case that only Ferry passes. It also returns the cluster, and skips the case under AMQP_URL.
func StartOnFerry(t *testing.T) (*Client, *ferrytest.Cluster) {
	t.Helper()
	NeedFerry(t)
	return Start(t), target.cluster
}

// NeedFerry skips a case under AMQP_URL.
func NeedFerry(t *testing.T) {
	t.Helper()
	if target.cluster == nil {
		t.Skip("this case is for Ferry alone; unset AMQP_URL")
	}
}

// defeatTestCache stops `go test` from replaying an old pass against a broker that has
// since changed. The cache records each directory that a test enters, and the one that
// holds the test binary is gone by the next run.
var defeatTestCache = sync.OnceFunc(func() {
	if binary, err := os.Executable(); err == nil && target.cluster == nil {
		_ = os.Chdir(filepath.Dir(binary))
	}
})
