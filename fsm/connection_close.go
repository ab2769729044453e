package fsm

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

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
	chosen, err := cmd.choose(c)
	reason := closure{&Error{Unavailable, cmp.Or(cmd.Reason, fmt.Sprintf("user %q closed this connection", c.user.name))}}
	for _, conn := range chosen {
		c.endConnection(conn, reason)
	}
	c.Count = uint64(len(chosen))
	return err
}

func (cmd *CloseConnections) choose(c *call) (chosen []*connection, err error) {
	if cmd.Name != "" {
		conn := c.named[cmd.Name]
		if conn == nil || !c.sight().SeesConnectionsOf(conn.user.name) {
			return nil, Refuse(NotFound, "there is no connection %q; `ferry connection list` gives the names", cmd.Name)
		}
		if err := c.mayDisconnect(conn.user.name); err != nil {
			return nil, err
		}
		return []*connection{conn}, nil
	}
	if err := c.mayDisconnect(cmd.User); err != nil {
		return nil, err
	}
	u, err := c.findUser(cmd.User)
	for _, conn := range c.connections {
		if conn.user == u && conn != c.connection {
			chosen = append(chosen, conn)
		}
	}
	slices.SortFunc(chosen, func(a, b *connection) int { return cmp.Compare(a.id, b.id) })
	return chosen, err
}

type closure struct{ error }

func (c closure) Unwrap() error { return c.error }

// WasClosed reports whether a connection's end was CloseConnections' doing.
func WasClosed(reason error) bool {
	_, was := errors.AsType[closure](reason)
	return was
}
