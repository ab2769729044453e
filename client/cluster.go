package client

import (
	"context"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/ferrymq/ferry/api"
	"github.com/ferrymq/ferry/internal/lists"
)

// A Cluster is the members as one node sees them.
type Cluster struct {
	// Leader is a node's name, or empty if there is none.
	Leader string `json:"leader"`
	// Version is the one at which every node runs. [Admin.FinalizeCluster] raises it.
	Version int `json:"version"`
	// Alarm says why publishers are held, if they are.
	Alarm string `json:"alarm"`
	Nodes []Node `json:"nodes"`
	// AMQPPort is where the node that answered takes RabbitMQ's clients.
	AMQPPort int `json:"-"`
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
	Leads bool `json:"leads"`
	// Drained is also true while it is being removed.
	Drained bool `json:"drained"`
	// Lag is how many entries of the log it is behind the node that is furthest.
	Lag uint64 `json:"lag"`
	// Report is nil if the node did not answer within half a second.
	Report *NodeReport `json:"report"`
}

// A NodeReport is what a node says of itself.
type NodeReport struct {
	// State is "ready", "waiting" for a leader, "catching up", "draining", "drained", "leaving" or "stopping". More may be added.
	State string `json:"state"`
	// Applied is the last entry of the log that it has applied.
	Applied uint64 `json:"applied"`
	// Snapshot is how much it has of the messages that it is copying from the leader, if it is.
	Snapshot Progress `json:"snapshot"`
	// Release names the program, as `ferry version` does.
	Release string `json:"release"`
	// OldestVersion and NewestVersion bound the cluster versions that the program supports.
	OldestVersion int `json:"oldest_version"`
	NewestVersion int `json:"newest_version"`
	// DataBytes is the size of its data folder.
	DataBytes      int64 `json:"data_bytes"`
	DiskFreeBytes  int64 `json:"disk_free_bytes"`
	DiskTotalBytes int64 `json:"disk_total_bytes"`
	// Repairs counts the times that it has made damaged files good, since it started.
	Repairs int `json:"repairs"`
	// Warnings are what an operator should look into.
	Warnings []string `json:"warnings"`
}

// Progress is how far a copy has come.
type Progress struct {
	Bytes      int64 `json:"bytes"`
	TotalBytes int64 `json:"total_bytes"`
}

// Cluster describes the cluster as the Conn's node sees it. The tag [Monitoring] suffices.
func (a Admin) Cluster(ctx context.Context) (Cluster, error) {
	response, err := call(ctx, a.conn, readOnly, (*link).GetCluster, &api.GetClusterRequest{})
	return clusterFromAPI(response), err
}

// ClusterStatus asks any node at a URL to describe the cluster. It opens no connection, so it works without a majority.
// It tries for as long as [Dial] does.
func ClusterStatus(ctx context.Context, url string, options ...DialOption) (Cluster, error) {
	response, err := callAnyNode(ctx, url, options, (*link).GetCluster, &api.GetClusterRequest{})
	return clusterFromAPI(response), err
}

// RemoveNode drains a member, given by name or id, and takes it out of the cluster for good. It may be running or not.
// If the voters that are running would then be no majority, it returns [ErrConflict]. Removing a node again succeeds.
func (a Admin) RemoveNode(ctx context.Context, name string) error {
	_, err := call(ctx, a.conn, idempotent, (*link).RemoveNode, &api.RemoveNodeRequest{Name: name})
	return err
}

// DrainNode has a member hand over leadership and send its clients to other nodes. It goes on voting, and stays drained,
// through restarts too, until [UndrainNode]. Draining the last node that serves is [ErrConflict].
func (a Admin) DrainNode(ctx context.Context, name string) error {
	_, err := call(ctx, a.conn, idempotent, (*link).DrainNode, &api.DrainNodeRequest{Name: name})
	return err
}

// UndrainNode lets a drained member serve again, and calls off a removal that is still waiting. It needs an administrator.
// It opens no connection, so the URL may name the drained node alone.
func UndrainNode(ctx context.Context, url, name string, options ...DialOption) error {
	_, err := callAnyNode(ctx, url, options, (*link).UndrainNode, &api.UndrainNodeRequest{Name: name})
	return err
}

// FinalizeCluster raises the cluster's version to the newest that its members support, and returns it. No node can be
// rolled back afterwards. Unless every member answers and supports the same version, it returns [ErrConflict].
func (a Admin) FinalizeCluster(ctx context.Context) (version int, err error) {
	response, err := call(ctx, a.conn, idempotent, (*link).FinalizeCluster, &api.FinalizeClusterRequest{})
	return int(response.GetVersion()), err
}

// callAnyNode makes a call that is safe to repeat, without a connection.
func callAnyNode[Request proto.Message, Response any](
	ctx context.Context, url string, options []DialOption, method rpc[Request, Response], request Request,
) (response Response, err error) {
	t, err := parseURL(url, options...)
	if err == nil {
		err = checkRequest(request)
	}
	if err != nil {
		return response, err
	}
	d := t.dialer()
	l, err := d.searchBriefly(ctx, context.Background(), func(l *link, patience time.Duration) error {
		return within(patience, l, func() (err error) {
			callCtx, cancel := l.callContext(l.ctx, t.login)
			defer cancel()
			response, err = method(l, callCtx, request)
			return err
		})
	})
	if err == nil {
		l.close()
	}
	return response, err
}

func clusterFromAPI(response *api.GetClusterResponse) Cluster {
	return Cluster{
		Leader: response.GetLeader(), Version: int(response.GetVersion()), Alarm: response.GetAlarm(), AMQPPort: int(response.GetAmqpPort()),
		Nodes: lists.Map(response.GetNodes(), func(n *api.Node) Node {
			return Node{
				Name: n.GetName(), ID: n.GetId(), Address: n.GetAddress(), Voter: n.GetVoter(), Alive: n.GetAlive(),
				Leads: n.GetLeads(), Drained: n.GetDrained(), Lag: n.GetLag(), Report: reportFromAPI(n.GetReport()),
			}
		}),
	}
}

func reportFromAPI(r *api.NodeReport) *NodeReport {
	if r == nil {
		return nil
	}
	return &NodeReport{
		State: r.GetState(), Applied: r.GetApplied(), Snapshot: Progress{r.GetSnapshotBytes(), r.GetSnapshotTotalBytes()},
		Release: r.GetRelease(), OldestVersion: int(r.GetOldestVersion()), NewestVersion: int(r.GetNewestVersion()),
		DataBytes: r.GetDataBytes(), DiskFreeBytes: r.GetDiskFreeBytes(), DiskTotalBytes: r.GetDiskTotalBytes(),
		Repairs: int(r.GetRepairs()), Warnings: append([]string{}, r.GetWarnings()...),
	}
}
