package fsm

import (
	"encoding/hex"
	"strings"

	"github.com/ferrymq/ferry/message"
)

// An inbox takes the replies to one client's requests. It is an unlisted queue that needs no declaration or
// permission, and goes with its consumer. Its name is a hash of the client's secret, so a responder cannot read it.

// ReplyQueue is RabbitMQ's name for a client's own inbox, with which every address begins.
const ReplyQueue = "amq.rabbitmq.reply-to"

const inboxPrefix = ReplyQueue + "."

// InboxAddress returns the name to which replies for an inbox are published.
func InboxAddress(secret string) string {
	hash := hashID(secret)
	return inboxPrefix + hex.EncodeToString(hash[:])
}

func isInbox(name string) bool { return strings.HasPrefix(name, inboxPrefix) }

// isReply finds a message that may be dropped, since a requester that has gone is no fault of the responder.
func isReply(e *message.Envelope) bool { return e.Exchange == "" && isInbox(e.Key) }

func (c *call) openInbox(secret string) (*queue, error) {
	name := InboxAddress(secret)
	q := c.vhost.queues[name]
	if q == nil {
		q = &queue{id: c.newID(), name: name, Lifetime: Lifetime{Exclusive: true, AutoDelete: true}, owner: c.connection}
		c.addQueue(c.vhost, q)
	} else if q.owner != c.connection {
		return nil, Refuse(Locked, "the inbox is open on another connection; use another secret, or resume that connection")
	}
	return q, nil
}
