package http

import (
	"slices"

	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/transport/rabbitmq"
)

// findGrants returns the permissions of either kind that fit the path. Where that names both a user and a virtual host, there must be some.
func findGrants[T any](c *call, of func(fsm.UserInfo) []T, fits func(T) bool) (all []T, err error) {
	users, err := c.findUsers()
	if err != nil {
		return nil, err
	}
	for _, u := range users {
		all = append(all, slices.DeleteFunc(of(u), func(grant T) bool { return !fits(grant) })...)
	}
	if len(all) == 0 && c.names["user"] != "" && c.caller.VHost != "" {
		return nil, fsm.Refuse(fsm.NotFound, "user %q has no such permissions in virtual host %q; give them first", c.names["user"], c.caller.VHost)
	}
	return all, nil
}

// fits reports whether the path has the name for a word, or lacks the word.
func (c *call) fits(word, name string) bool {
	given, has := c.names[word]
	return !has || given == name
}

func (c *call) findPermissions() ([]rabbitmq.Permission, error) {
	return findGrants(c, rabbitmq.DescribePermissions, func(p rabbitmq.Permission) bool { return c.fits("vhost", p.VHost) })
}

func (c *call) findTopicPermissions() ([]rabbitmq.TopicPermission, error) {
	return findGrants(c, rabbitmq.DescribeTopicPermissions, func(p rabbitmq.TopicPermission) bool {
		return c.fits("vhost", p.VHost) && c.fits("exchange", p.Exchange)
	})
}

func (c *call) listPermissions() error {
	all, err := c.findPermissions()
	if err != nil {
		return err
	}
	return sendAll(c, all, func(p rabbitmq.Permission) string { return p.User })
}

func (c *call) listTopicPermissions() error {
	all, err := c.findTopicPermissions()
	if err != nil {
		return err
	}
	return sendAll(c, all, func(p rabbitmq.TopicPermission) string { return p.User })
}

func (c *call) getPermission() error {
	found, err := c.findPermissions()
	if err != nil {
		return err
	}
	return c.send(found[0])
}

// grant is put, but for a missing user or virtual host, which RabbitMQ calls a bad request.
func (c *call) grant(cmd fsm.Command, looked error) error {
	err := c.put(cmd, looked)
	if fsm.CodeOf(err) == fsm.NotFound {
		return fsm.Refuse(fsm.Invalid, "%v", err)
	}
	return err
}

func (c *call) putPermission() error {
	var p rabbitmq.Permission
	if err := c.read(&p); err != nil {
		return err
	}
	p.User, p.VHost = c.names["user"], c.caller.VHost
	cmd, err := p.Command()
	if err != nil {
		return err
	}
	return c.grant(cmd, errorOf(c.findPermissions()))
}

func (c *call) putTopicPermission() error {
	var p rabbitmq.TopicPermission
	if err := c.read(&p); err != nil {
		return err
	}
	p.User, p.VHost = c.names["user"], c.caller.VHost
	cmd, err := p.Command()
	if err != nil {
		return err
	}
	return c.grant(cmd, errorOf(c.findTopicPermissions()))
}

func (c *call) deletePermission() error {
	return c.change(&fsm.Revoke{User: c.names["user"], VHost: c.caller.VHost}, errorOf(c.findPermissions()))
}

func (c *call) deleteTopicPermissions() error {
	return c.change(&fsm.RevokeTopic{User: c.names["user"], VHost: c.caller.VHost, Exchange: c.names["exchange"]}, errorOf(c.findTopicPermissions()))
}
