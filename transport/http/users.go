package http

import (
	"cmp"
	"net/http"
	"slices"

	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/internal/lists"
	"github.com/ferrymq/ferry/transport/rabbitmq"
)

// findUsers returns the path's user, or with none, every user. Any virtual host that the path names must exist.
func (c *call) findUsers() ([]fsm.UserInfo, error) {
	return query(c, func(state *fsm.State, caller fsm.Caller) ([]fsm.UserInfo, error) {
		if caller.VHost != "" {
			if _, err := state.DescribeVHost(caller); err != nil {
				return nil, err
			}
		}
		if c.names["user"] == "" {
			return state.ListUsers(caller)
		}
		info, err := state.DescribeUser(caller, c.names["user"])
		return []fsm.UserInfo{info}, err
	})
}

func userName(u rabbitmq.User) string { return u.Name }

func (c *call) listUsers() error {
	all, err := c.findUsers()
	if err != nil {
		return err
	}
	return sendAll(c, lists.Map(all, rabbitmq.DescribeUser), userName)
}

func (c *call) listUsersWithoutPermissions() error {
	all, err := c.findUsers()
	if err != nil {
		return err
	}
	all = slices.DeleteFunc(all, func(u fsm.UserInfo) bool { return len(u.Permissions) > 0 })
	return sendAll(c, lists.Map(all, rabbitmq.DescribeUser), userName)
}

func (c *call) getUser() error {
	found, err := c.findUsers()
	if err != nil {
		return err
	}
	return c.send(rabbitmq.DescribeUser(found[0]))
}

func (c *call) whoami() error {
	info, err := query(c, func(state *fsm.State, caller fsm.Caller) (fsm.UserInfo, error) {
		return state.DescribeUser(caller, caller.User)
	})
	if err != nil {
		return err
	}
	return c.send(struct {
		Name string        `json:"name"`
		Tags rabbitmq.Tags `json:"tags"`
	}{info.Name, rabbitmq.DescribeUser(info).Tags})
}

// putUser replaces the whole user, as RabbitMQ does, so one that is given no password has none. Limits that it does not name stay.
func (c *call) putUser() error {
	var u rabbitmq.User
	if err := c.read(&u); err != nil {
		return err
	}
	if u.Name = c.names["user"]; u.Tags == nil {
		return fsm.Refuse(fsm.Invalid, `the user needs tags; give "tags": [] for none`)
	}
	cmd, err := u.Command(c.ctx, c.node.HashPassword)
	if err != nil {
		return err
	}
	commands := append([]fsm.Command{cmd}, rabbitmq.LimitCommands(u.Name, "", u.Limits)...)
	for _, cmd := range commands {
		if err := cmd.Validate(); err != nil {
			return err
		}
	}
	status := http.StatusNoContent
	for _, cmd := range commands {
		result, err := c.do(cmd)
		if err != nil {
			return err
		} else if result.Created {
			status = http.StatusCreated
		}
	}
	return c.answer(status)
}

func (c *call) deleteUser() error {
	return c.change(&fsm.DeleteUser{Name: c.names["user"]}, errorOf(c.findUsers()))
}

func (c *call) deleteUsers() error {
	var given struct {
		Users []string `json:"users"`
	}
	if err := c.read(&given); err != nil {
		return err
	}
	if given.Users == nil {
		return fsm.Refuse(fsm.Invalid, `the request names no users; give "users": ["a", "b"]`)
	}
	for _, name := range given.Users {
		if _, err := c.do(&fsm.DeleteUser{Name: name}); err != nil {
			return fsm.Refuse(cmp.Or(fsm.CodeOf(err), fsm.Unavailable), "the users before %.300q are deleted, and it is refused: %v", name, err)
		}
	}
	return c.answer(http.StatusNoContent)
}
