package amqp

import (
	"github.com/ferrymq/ferry/internal/door"
	"github.com/ferrymq/ferry/message"
	"github.com/ferrymq/ferry/node"
)

// This file says what the lists of connections, channels and consumers show.

func (c *connection) describe(properties message.Table, mechanism string) {
	name, _ := properties.Get("connection_name")
	c.client = door.ClientOf(c.socket, node.AMQP)
	c.client.Name, c.client.Properties, c.client.Channels = name.Text, node.BoundProperties(properties), c.describeChannels
	c.client.Tuning.Mechanism = mechanism
}

func (c *connection) describeChannels() (open []node.ChannelState) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, ch := range c.channels {
		if confirmed := ch.confirmed.Load(); !ch.closed {
			open = append(open, node.ChannelState{
				Number: ch.number, Prefetch: ch.prefetch, GlobalPrefetch: ch.limit, Confirms: ch.confirming, Transactional: ch.transaction != nil,
				Unacked: len(ch.unacked.deliveries) - ch.unacked.gaps, Unconfirmed: int(ch.published.Load() - confirmed),
			})
		}
	}
	return open
}

// shown makes a change to something of the reader's that describeChannels looks at.
func (c *connection) shown(change func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	change()
}

func (c *consumer) show() (hide func()) {
	ch := c.channel
	label := &node.Label{Consumer: c.id, Tag: c.tag, Channel: ch.number, Acknowledges: !c.autoAck}
	if !c.autoAck {
		label.Prefetch = uint32(ch.prefetch)
	}
	if c.id == 0 {
		label.Stream, label.CountUnacked = c.queue, func() int {
			ch.mu.Lock()
			defer ch.mu.Unlock()
			return c.unsettled
		}
	}
	return ch.session.Show(ch.caller, label)
}
