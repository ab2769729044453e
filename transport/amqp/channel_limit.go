package amqp

import (
	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/node"
)

// Channels go through the log only for a user who has a limit on them.

// admitChannel asks the cluster whether there may be one more.
func (c *connection) admitChannel() error {
	if !c.countsChannels {
		c.countsChannels, _ = node.Glance(c.session, func(state *fsm.State) (bool, error) { return state.LimitsChannels(c.caller.User), nil })
	}
	if !c.countsChannels {
		return nil
	}
	_, err := c.session.Do(c.ctx, c.caller, &fsm.CountChannels{Count: uint16(len(c.channels) + 1), Opening: true})
	if fsm.CodeOf(err) == fsm.TooLarge {
		return fault(notAllowed, "%v", err)
	}
	return err
}

// recountChannels tells the cluster that one has closed.
func (c *connection) recountChannels() (err error) {
	if c.countsChannels {
		_, err = c.session.Submit(c.ctx, c.caller, &fsm.CountChannels{Count: uint16(len(c.channels))})
	}
	return err
}
