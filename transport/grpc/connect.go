package grpc

import (
	"time"

	"github.com/ferrymq/ferry/api"
	"github.com/ferrymq/ferry/fsm"
)

const (
	connectTick = time.Second
	// abandonedGrace is how long a connection outlasts a caller that gave up before it opened.
	abandonedGrace = 10 * time.Second
)

func (b *broker) Connect(req *api.ConnectRequest, stream api.Broker_ConnectServer) error {
	c, err := begin(stream.Context(), b.node)
	if err != nil {
		return err
	}
	c.caller.Connection = 0
	conn, err := c.session.Connect(c.caller, &fsm.Connect{ResumeKey: req.GetResumeKey()})
	if err != nil {
		return err
	}
	defer conn.Close()
	if req.GetResumeKey() != "" && stream.Context().Err() != nil {
		// It may have just taken over the client's exclusive queues, which its next attempt will want.
		select {
		case <-conn.Done():
		case <-time.After(abandonedGrace):
		}
	}
	ticker := time.NewTicker(connectTick)
	defer ticker.Stop()
	for {
		response := &api.ConnectResponse{Connection: uint64(conn.ID), Held: b.node.Held(c.caller)}
		for _, member := range b.node.Cluster().Nodes {
			if member.ClientAddress != "" && !member.Drained {
				response.Addresses = append(response.Addresses, member.ClientAddress)
			}
		}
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
