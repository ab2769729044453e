package amqptest

import (
	"cmp"
	"flag"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/ferrymq/ferry/ferrytest"
)

// target is the broker that cases connect to. It changes only between runs of the suite.
var target struct {
	url, otherURL string
	cluster       *ferrytest.Cluster // Nil for a broker that AMQP_URL names.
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
	target.cluster, target.url, target.otherURL = cluster, cluster.AMQPURL(leader), cluster.AMQPURL(leader)
	if m.Run() == 0 {
		fmt.Println("again, with each case's connections on two nodes")
		target.url, target.otherURL = cluster.AMQPURL((leader+1)%3), cluster.AMQPURL((leader+2)%3)
		m.Run()
	}
	if err := cluster.Close(); err != nil {
		log.Fatal(err)
	}
}

// StartOnFerry is Start for a case that only Ferry passes. It also returns the cluster, and skips the case under AMQP_URL.
func StartOnFerry(t *testing.T) (*Client, *ferrytest.Cluster) {
	t.Helper()
	if target.cluster == nil {
		t.Skip("this case is for Ferry alone; unset AMQP_URL")
	}
	return Start(t), target.cluster
}

// defeatTestCache stops `go test` from replaying an old pass against a broker that has
// since changed. The cache records each directory that a test enters, and the one that
// holds the test binary is gone by the next run.
var defeatTestCache = sync.OnceFunc(func() {
	if binary, err := os.Executable(); err == nil && target.cluster == nil {
		_ = os.Chdir(filepath.Dir(binary))
	}
})
