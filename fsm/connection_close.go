package fsm

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/ferrymq/ferry/message"
	"github.com/ferrymq/ferry/wire"
)

// CloseConnections ends the connection with a Name, or all of a User's but the caller's own, and answers with their Count.
// What they held goes back, and counts against no message.
type CloseConnections struct {
	Name, User string
	Reason     string // What their clients are told.
}

// Validate implements Command.
func (cmd *CloseConnections) Validate() error {
	if (cmd.Name == "") == (cmd.User == "") {
		return Refuse(Invalid, "give either a connection's name or a user's")
	}
	return cmp.Or(checkLength("name", cmd.Name+cmd.User, message.MaxNameBytes), checkLength("reason", cmd.Reason, message.MaxNameBytes))
}

func (cmd *CloseConnections) code(c *wire.Coder) {
	wire.String(c, &cmd.Name)
	wire.String(c, &cmd.User)
	wire.String(c, &cmd.Reason)
}

func (cmd *CloseConnections) apply(c *call) error {
	reason := closure{&Error{Unavailable, cmp.Or(cmd.Reason, fmt.Sprintf("user %q closed this connection", c.user.name))}}
	if cmd.Name != "" {
		return c.closeNamed(cmd.Name, reason)
	}
	u, err := c.findUser(cmd.User)
	if err = cmp.Or(c.mayDisconnect(cmd.User), err); err == nil {
		c.Count = c.endConnections(reason, func(conn *connection) bool { return conn.user == u && conn != c.connection })
	}
	return err
}

func (c *call) closeNamed(name string, reason error) error {
	conn := c.named[name]
	if conn == nil || !c.sight().SeesConnectionsOf(conn.user.name) {
		return Refuse(NotFound, "there is no connection %q; `ferry connection list` gives the names", name)
	}
	if err := c.mayDisconnect(conn.user.name); err != nil {
		return err
	}
	c.endConnection(conn, reason)
	c.Count = 1
	return nil
}

type closure struct{ error }

func (c closure) Unwrap() error { return c.error }

// WasClosed reports whether a connection's end was CloseConnections' doing.
func WasClosed(reason error) bool {
	_, was := errors.AsType[closure](reason)
	return was
}
