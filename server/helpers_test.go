package server_test

import (
	"context"
	"encoding/base64"
	"errors"
	"flag"
	"io/fs"
	"path/filepath"
	"runtime"
	"strconv"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"

	"github.com/ferrymq/ferry/api"
	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/internal/must"
	"github.com/ferrymq/ferry/internal/proctest"
	"github.com/ferrymq/ferry/internal/testcluster"
	"github.com/ferrymq/ferry/server"
)

// TestMain runs one more test at a time than there are cores, since about that many only wait for a node's timeouts.
func TestMain(m *testing.M) {
	_ = flag.Set("test.parallel", strconv.Itoa(runtime.GOMAXPROCS(0)+1)) // The command line is read later, and wins.
	m.Run()
}

// smallSegments makes snapshots and collection happen within a few hundred messages.
func smallSegments(c *server.Config) { c.SegmentBytes = 256 << 10 }

// testContext carries guest's login for plain stubs, and ends if the test hangs.
func testContext(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	t.Cleanup(cancel)
	return metadata.AppendToOutgoingContext(ctx, api.AuthorizationKey, "Basic "+base64.StdEncoding.EncodeToString([]byte("guest:guest")))
}

// startInProcess runs a cluster whose nodes a test can reach into.
func startInProcess(t *testing.T, nodes int, tweaks ...func(i int, c *server.Config)) (*testcluster.Plan, []*server.Server) {
	t.Helper()
	plan := must.Get(testcluster.New(nodes))(t)
	t.Cleanup(func() { must.Succeed(t, plan.Close()) })
	var servers []*server.Server
	for i := range plan.Nodes {
		for _, tweak := range tweaks {
			tweak(i, &plan.Nodes[i])
		}
		s := must.Get(server.Start(plan.Nodes[i]))(t)
		t.Cleanup(func() { must.Succeed(t, errors.Join(s.Stop(), s.Err())) })
		servers = append(servers, s)
	}
	for _, s := range servers {
		proctest.Await(t, "the node is ready", func() bool { return s.Node().Ready() == nil })
	}
	return plan, servers
}

func dial(t *testing.T, url string) *client.Conn {
	t.Helper()
	conn := must.Get(client.Dial(t.Context(), url))(t)
	t.Cleanup(func() { _ = conn.Close() })
	return conn
}

// stub talks to one node, with none of the Go client's reconnecting and resending.
func stub(t *testing.T, address string) api.BrokerClient {
	t.Helper()
	return api.NewBrokerClient(plainConn(t, address))
}

func plainConn(t *testing.T, address string) *grpc.ClientConn {
	t.Helper()
	conn := must.Get(grpc.NewClient(address, grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithNoProxy()))(t)
	t.Cleanup(func() { _ = conn.Close() })
	return conn
}

func subscribe(ctx context.Context, t *testing.T, broker api.BrokerClient, request *api.Subscribe) api.Broker_ConsumeClient {
	t.Helper()
	stream := must.Get(broker.Consume(ctx))(t)
	must.Succeed(t, stream.Send(&api.ConsumeRequest{Request: &api.ConsumeRequest_Subscribe{Subscribe: request}}))
	must.Get(stream.Recv())(t)
	return stream
}

// drain takes every ready message of a queue through one node, and so from that node's own disk.
func drain(ctx context.Context, t *testing.T, broker api.BrokerClient, queue string) (bodies []string) {
	t.Helper()
	for {
		got := must.Get(broker.Get(ctx, &api.GetRequest{Queue: queue, Limit: 1000, AutoAck: true}))(t)
		if len(got.GetDeliveries()) == 0 {
			return bodies
		}
		for _, d := range got.GetDeliveries() {
			bodies = append(bodies, string(d.GetMessage().GetBody()))
		}
	}
}

func folderBytes(dir string) (total int64) {
	_ = filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error {
		if err != nil {
			return nil // Collection has just removed it.
		}
		if info, err := entry.Info(); err == nil {
			total += info.Size()
		}
		return nil
	})
	return total
}
