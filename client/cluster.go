package client

import (
	"context"
	"time"

	"github.com/ferrymq/ferry/api"
)

// A Cluster is the members as one node sees them.
type Cluster struct {
	// Leader is a node's name, or empty if there is none.
	Leader string `json:"leader"`
	Nodes  []Node `json:"nodes"`
}

// A Node is a member of the cluster.
type Node struct {
	Name string `json:"name"`
	// ID is made with the node's data folder.
	ID string `json:"id"`
	// Address is the host:port of its gRPC API.
	Address string `json:"address"`
	// Voter is false while it catches up.
	Voter bool `json:"voter"`
	// Alive says whether gossip has heard from it lately.
	Alive bool `json:"alive"`
}

// Cluster describes the cluster as the Conn's node sees it. Any user may call it.
func (a Admin) Cluster(ctx context.Context) (Cluster, error) {
	response, err := call(ctx, a.conn, readOnly, (*link).GetCluster, &api.GetClusterRequest{})
	return clusterFromAPI(response), err
}

// ClusterStatus asks any node at a URL to describe the cluster. It opens no connection, so it works without a majority.
// It tries for as long as [Dial] does.
func ClusterStatus(ctx context.Context, url string) (Cluster, error) {
	t, err := parseURL(url)
	if err != nil {
		return Cluster{}, err
	}
	var response *api.GetClusterResponse
	d := dialer{given: t.addresses}
	l, err := d.searchBriefly(ctx, context.Background(), func(l *link, patience time.Duration) error {
		return within(patience, l, func() (err error) {
			callCtx, cancel := l.callContext(l.ctx, t.login)
			defer cancel()
			response, err = l.GetCluster(callCtx, &api.GetClusterRequest{})
			return err
		})
	})
	if err != nil {
		return Cluster{}, err
	}
	l.close()
	return clusterFromAPI(response), nil
}

func clusterFromAPI(response *api.GetClusterResponse) Cluster {
	return Cluster{Leader: response.GetLeader(), Nodes: convert(response.GetNodes(), func(n *api.Node) Node {
		return Node{Name: n.GetName(), ID: n.GetId(), Address: n.GetAddress(), Voter: n.GetVoter(), Alive: n.GetAlive()}
	})}
}
