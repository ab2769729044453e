package grpc

import (
	"runtime"
	"sync"
	"time"

	"github.com/ferrymq/ferry/api"
	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/node"
)

const (
	connectTick = time.Second
	tickBurst   = 64
	// abandonedGrace is how long a connection outlasts a caller that gave up before it opened.
	abandonedGrace = 10 * time.Second
)

// ticks is what the ticks of all connections share.
type ticks struct {
	mu        sync.Mutex
	count     int
	addresses []string
	read      time.Time
}

// next returns the cluster's addresses. After a stall, thousands of ticks are due at once, and each would have its
// connection borrow a buffer before any had written. So they pass in bursts, and the writers run between those.
func (t *ticks) next(n *node.Node) []string {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.count++; t.count%tickBurst == 0 {
		runtime.Gosched()
	}
	if time.Since(t.read) > connectTick/10 {
		t.addresses, t.read = clientAddresses(n), time.Now()
	}
	return t.addresses
}

func clientAddresses(n *node.Node) (addresses []string) {
	for _, member := range n.Cluster().Nodes {
		if member.ClientAddress != "" && !member.Drained {
			addresses = append(addresses, member.ClientAddress)
		}
	}
	return addresses
}

func (b *broker) Connect(req *api.ConnectRequest, stream api.Broker_ConnectServer) error {
	c, err := begin(stream.Context(), b.node)
	if err != nil {
		return err
	}
	c.caller.Connection = 0
	conn, err := c.session.Connect(c.caller, &fsm.Connect{ResumeKey: req.GetResumeKey()}, describe(stream.Context(), req))
	if err != nil {
		return err
	}
	defer conn.Close()
	req.Name, req.Properties = "", nil // gRPC keeps the request for as long as the call.
	if req.GetResumeKey() != "" && stream.Context().Err() != nil {
		// It may have just taken over the client's exclusive queues, which its next attempt will want.
		select {
		case <-conn.Done():
		case <-time.After(abandonedGrace):
		}
	}
	ticker := time.NewTicker(connectTick)
	defer ticker.Stop()
	for addresses := clientAddresses(b.node); ; addresses = b.ticks.next(b.node) {
		response := &api.ConnectResponse{Connection: uint64(conn.ID), Addresses: addresses, Held: b.node.Held(c.caller)}
		if err := stream.Send(response); err != nil {
			return err
		}
		select {
		case <-ticker.C:
		case <-conn.Held():
		case <-conn.Done():
			return conn.Err()
		case <-stream.Context().Done():
			return stream.Context().Err()
		}
	}
}
