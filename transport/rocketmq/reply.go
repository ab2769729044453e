package rocketmq

import (
	"strings"

	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/internal/outside"
	"github.com/ferrymq/ferry/message"
)

// reply passes a consumer's reply to the client that made the request, through whichever node has it.
func (c *connection) reply(r *request) error {
	d, sysFlag := c.draft(r), r.integer(r.sendFields().sysFlag, 0)
	if r.err != nil {
		return r.err
	}
	return inflate(r, sysFlag, c.borrowForInflating, func(body []byte) error {
		m, _, err := c.compose(&d, body)
		if err != nil {
			return err
		}
		client := strings.Clone(property(m.Headers, replyToProperty))
		return c.sendAlone(r.asker, 0, m, fsm.Schedule{}, func(b *batch) {
			b.own, b.locator = &fsm.Tell{Client: client, Carried: b.publishings[0].Carried}, fsm.Unplaced(0)
		})
	})
}

// pushReply drops a reply that has left the log, as its request must have timed out long ago.
func (c *connection) pushReply(ref message.Ref) {
	c.load(func(out *frames) {
		stored, err := c.read(ref)
		if err != nil {
			return
		}
		e := stored.Envelope()
		born := readBirth(e.Properties.Birth())
		var properties frames
		properties.properties(&e)
		out.request(pushReply, stored.Body(&e),
			field{"producerGroup", brokerName}, field{"topic", e.Key}, field{"defaultTopic", templateTopic}, field{"defaultTopicQueueNums", "1"},
			field{"queueId", "0"}, field{"sysFlag", "0"}, numberField("flag", born.flag), field{"properties", view(properties.buf)},
			numberField("bornTimestamp", born.time), field{"bornHost", born.host.String()},
			numberField("storeTimestamp", outside.Now().UnixMilli()), field{"storeHost", c.storeHost.String()})
	})
}
