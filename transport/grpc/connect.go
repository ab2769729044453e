package grpc

import (
	"time"

	"github.com/ferrymq/ferry/api"
	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/node"
)

// abandonedGrace is how long a connection outlasts a caller that gave up before it opened.
const abandonedGrace = 10 * time.Second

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
	slot := randomSlot()
	timer := time.NewTimer(connectTick)
	defer timer.Stop()
	var known []string
	for addresses, first := clientAddresses(b.node), true; ; addresses, first = b.ticks.changed(b.node, known), false {
		if held := b.node.Held(c.caller); first || addresses != nil || held != "" {
			err = stream.Send(&api.ConnectResponse{Connection: uint64(conn.ID), Addresses: addresses, Held: held})
		} else {
			err = stream.SendMsg(encoded(nil)) // A tick with no news takes no encoding.
		}
		if err != nil {
			return err
		}
		if addresses != nil {
			known = addresses
		}
		timer.Reset(slot.untilNext())
		select {
		case <-timer.C:
		case <-conn.Held():
		case <-conn.Done():
			return conn.Err()
		case <-stream.Context().Done():
			return stream.Context().Err()
		}
	}
}
