package http

import (
	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/transport/rabbitmq"
)

// A grantKind serves one of the two lists of permissions.
type grantKind struct {
	blank func() rabbitmq.Grant
	of    func(fsm.UserInfo) []rabbitmq.Grant
}

var (
	permissions      = grantKind{func() rabbitmq.Grant { return new(rabbitmq.Permission) }, rabbitmq.DescribePermissions}
	topicPermissions = grantKind{func() rabbitmq.Grant { return new(rabbitmq.TopicPermission) }, rabbitmq.DescribeTopicPermissions}
)

// find returns those that fit the path. Where that names both a user and a virtual host, there must be some.
func (kind grantKind) find(c *call) (all []rabbitmq.Grant, err error) {
	users, err := c.findUsers()
	if err != nil {
		return nil, err
	}
	for _, u := range users {
		for _, g := range kind.of(u) {
			if topic, isTopic := g.(*rabbitmq.TopicPermission); c.fits("vhost", g.Whose().VHost) && (!isTopic || c.fits("exchange", topic.Exchange)) {
				all = append(all, g)
			}
		}
	}
	if len(all) == 0 && c.names["user"] != "" && c.caller.VHost != "" {
		return nil, fsm.Refuse(fsm.NotFound, "user %q has no such permissions in virtual host %q; give them first", c.names["user"], c.caller.VHost)
	}
	return all, nil
}

func (kind grantKind) list(c *call) error {
	all, err := kind.find(c)
	if err != nil {
		return err
	}
	return sendAll(c, all, func(g rabbitmq.Grant) string { return g.Whose().User })
}

// put calls a missing user or virtual host a bad request, as RabbitMQ does.
func (kind grantKind) put(c *call) error {
	g := kind.blank()
	if err := c.read(g); err != nil {
		return err
	}
	*g.Whose() = rabbitmq.Grantee{User: c.names["user"], VHost: c.caller.VHost}
	cmd, err := g.Command()
	if err != nil {
		return err
	}
	if err = c.put(cmd, errorOf(kind.find(c))); fsm.CodeOf(err) == fsm.NotFound {
		return fsm.Refuse(fsm.Invalid, "%v", err)
	}
	return err
}

func (c *call) getPermission() error {
	found, err := permissions.find(c)
	if err != nil {
		return err
	}
	return c.send(found[0])
}

func (c *call) deletePermission() error {
	return c.change(&fsm.Revoke{User: c.names["user"], VHost: c.caller.VHost}, errorOf(permissions.find(c)))
}

func (c *call) deleteTopicPermissions() error {
	return c.change(&fsm.ClearTopic{User: c.names["user"], VHost: c.caller.VHost, Exchange: c.names["exchange"]}, errorOf(topicPermissions.find(c)))
}
