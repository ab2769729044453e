package fsm

import (
	"cmp"

	"github.com/ferrymq/ferry/wire"
)

// SetClusterName sets the name by which RabbitMQ's tools tell one cluster from another. Nothing depends on it.
type SetClusterName struct{ Name string }

// Validate implements Command.
func (cmd *SetClusterName) Validate() error { return checkName("cluster name", cmd.Name) }

func (cmd *SetClusterName) code(c *wire.Coder) { wire.String(c, &cmd.Name) }

func (cmd *SetClusterName) apply(c *call) error {
	c.clusterName = cmd.Name
	return nil
}

// ClusterName is no secret: AMQP tells it before the login.
func (s *State) ClusterName() string { return cmp.Or(s.clusterName, "ferry") }
