// Package amqp is the front door for RabbitMQ's clients: AMQP 0-9-1 as RabbitMQ speaks it.
// It turns methods into commands, and effects into frames.
package amqp

import (
	"log/slog"

	"github.com/ferrymq/ferry/internal/door"
	"github.com/ferrymq/ferry/node"
)

// New returns a door that is not yet listening. When it stops, it tells every client why its connection ends.
func New(n *node.Node, logger *slog.Logger) *door.Door {
	return door.New(n, logger.With("protocol", "AMQP"), func(entry door.Entry) { newConnection(entry).serve() })
}
