package http

import (
	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/internal/lists"
	"github.com/ferrymq/ferry/transport/rabbitmq"
)

type vhost struct {
	rabbitmq.VHost
	Tracing rabbitmq.Flag `json:"tracing"`
	depth
	Stats  messageStats      `json:"message_stats"`
	States map[string]string `json:"cluster_state"` // By node.
}

// depthOf counts a stream's messages as ready, as RabbitMQ does.
func depthOf(sum fsm.Summary) depth {
	return depth{sum.Ready + sum.Kept + sum.Retrying + sum.Unacked, sum.Ready + sum.Kept, sum.Unacked}
}

// findVHosts returns the path's virtual host, or with none, all that the caller sees.
func (c *call) findVHosts() ([]fsm.VHostInfo, error) {
	return query(c, func(state *fsm.State, caller fsm.Caller) ([]fsm.VHostInfo, error) {
		if caller.VHost == "" {
			return state.ListVHosts(caller)
		}
		info, err := state.DescribeVHost(caller)
		return []fsm.VHostInfo{info}, err
	})
}

// checkVHost refuses a virtual host in the path that the caller may not see.
func (c *call) checkVHost() error {
	if c.caller.VHost == "" {
		return nil
	}
	return errorOf(c.findVHosts())
}

func (c *call) describeVHosts() ([]vhost, error) {
	found, err := c.findVHosts()
	if err != nil {
		return nil, err
	}
	overview, err := c.node.Survey(c.ctx).Overview(c.caller, c.caller.VHost == "")
	sums := map[string]fsm.Summary{}
	for _, sum := range overview.VHosts {
		sums[sum.VHost] = sum
	}
	states := map[string]string{}
	for _, member := range c.node.Cluster().Nodes {
		if states[member.Name] = "nodedown"; member.Alive {
			states[member.Name] = "running"
		}
	}
	return lists.Map(found, func(info fsm.VHostInfo) vhost {
		sum := sums[info.Name]
		return vhost{VHost: rabbitmq.DescribeVHost(info), depth: depthOf(sum), Stats: statsOf(sum.Totals, sum.Rates), States: states}
	}), err
}

func (c *call) listVHosts() error {
	all, err := c.describeVHosts()
	if err != nil {
		return err
	}
	return sendAll(c, all, func(v vhost) string { return v.Name })
}

func (c *call) getVHost() error {
	found, err := c.describeVHosts()
	if err != nil {
		return err
	}
	return c.send(found[0])
}

// putVHost keeps the default queue type unless it is given, as RabbitMQ does.
func (c *call) putVHost() error {
	var v vhost
	if err := c.read(&v); err != nil {
		return err
	}
	if v.Name = c.caller.VHost; v.Tracing {
		return fsm.Refuse(fsm.Invalid, "Ferry has no firehose; leave tracing off, and bind a queue to the exchange that you want to watch")
	}
	if v.DefaultQueueType == "" && v.Metadata.DefaultQueueType == "" {
		if found, err := c.findVHosts(); err == nil {
			v.DefaultQueueType = found[0].DefaultQueueType
		}
	}
	return c.put(v.Command(), nil)
}

func (c *call) deleteVHost() error {
	return c.change(&fsm.DeleteVHost{Name: c.caller.VHost}, errorOf(c.findVHosts()))
}
