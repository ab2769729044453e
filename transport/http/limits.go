package http

import (
	"slices"

	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/internal/lists"
)

// limits are those of either a virtual host or a user.
type limits struct {
	VHost string     `json:"vhost,omitempty"`
	User  string     `json:"user,omitempty"`
	Value fsm.Limits `json:"value"`
}

func (c *call) sendLimits(all []limits, err error) error {
	if err != nil {
		return err
	}
	all = slices.DeleteFunc(all, func(l limits) bool { return len(l.Value) == 0 })
	return sendAll(c, all, func(l limits) string { return l.VHost + l.User })
}

func (c *call) listVHostLimits() error {
	found, err := c.findVHosts()
	return c.sendLimits(lists.Map(found, func(v fsm.VHostInfo) limits { return limits{VHost: v.Name, Value: v.Limits} }), err)
}

func (c *call) listUserLimits() error {
	found, err := c.findUsers()
	return c.sendLimits(lists.Map(found, func(u fsm.UserInfo) limits { return limits{User: u.Name, Value: u.Limits} }), err)
}

func (c *call) putLimit() error {
	var given struct {
		Value *int64 `json:"value"`
	}
	if err := c.read(&given); err != nil {
		return err
	}
	if given.Value == nil {
		return fsm.Refuse(fsm.Invalid, `the limit has no value; give one as in {"value": 100}, or -1 for none`)
	}
	return c.setLimit(*given.Value)
}

func (c *call) deleteLimit() error { return c.setLimit(-1) }

func (c *call) setLimit(value int64) error {
	return c.change(&fsm.SetLimit{User: c.names["user"], VHost: c.caller.VHost, Limit: fsm.Limit(c.names["limit"]), Value: value}, nil)
}
