package fsm

import "github.com/ferrymq/ferry/wire"

// ReplyTopic is where RocketMQ's clients address their replies. It is no stream, but permissions go by its name.
const ReplyTopic = "DefaultCluster_REPLY_TOPIC"

// Tell passes a message to one client, which is not kept for it.
type Tell struct {
	alwaysValid
	Client string
	Carried
}

func (cmd *Tell) code(c *wire.Coder) {
	wire.String(c, &cmd.Client)
	cmd.Carried.code(c)
}

// apply prefers a connection on the sender's node, which is evidently alive, and otherwise takes the newest.
// The client belongs to the user of its oldest connection, so that nobody takes its messages by claiming its id.
func (cmd *Tell) apply(c *call) error {
	if err := c.mayAppend(ReplyTopic); err != nil {
		return err
	}
	var chosen *connection
	for _, a := range inOrder(c.vhost.attendees[cmd.Client]) {
		if chosen != nil && a.connection.user != chosen.user {
			continue
		}
		if chosen = a.connection; chosen.session == c.session {
			break
		}
	}
	if chosen == nil {
		return Refuse(NotFound, "client %.255q is not connected, so it cannot be given the reply", cmd.Client)
	}
	c.effects.Notices = append(c.effects.Notices, Notice{Connection: chosen.id, Ref: c.arrivalOf(&cmd.Carried).ref})
	return nil
}
