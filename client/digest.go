package client

import (
	"context"

	"github.com/ferrymq/ferry/api"
	"github.com/ferrymq/ferry/internal/lists"
)

// A Comparison is every member's digest after one entry of the log. They are equal unless a replica has gone wrong.
type Comparison struct {
	Index    uint64    `json:"index"`
	Replicas []Replica `json:"replicas"`
}

// A Replica is one member's copy of the cluster's state.
type Replica struct {
	Name string `json:"name"`
	// Digest is a hash of everything but the messages' own bytes. It is empty if the node gave none in time.
	Digest string `json:"digest"`
}

// CompareReplicas asks every member for the digest of its state, and waits up to 5 seconds for them. Clients carry on meanwhile.
func (a Admin) CompareReplicas(ctx context.Context) (Comparison, error) {
	response, err := call(ctx, a.conn, readOnly, (*link).CompareReplicas, &api.CompareReplicasRequest{})
	return Comparison{Index: response.GetIndex(), Replicas: lists.Map(response.GetReplicas(), func(r *api.Replica) Replica {
		return Replica{Name: r.GetName(), Digest: r.GetDigest()}
	})}, err
}
