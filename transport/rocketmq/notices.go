package rocketmq

import (
	"context"
	"slices"
	"time"

	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/node"
)

// noticeEcho is how long after a group's change its clients are told again. Java takes one rebalance to learn a new topic's route,
// and another to use it.
const noticeEcho = 500 * time.Millisecond

// passOn tells the client of changes to its groups, and gives it its replies.
func (c *connection) passOn(mailbox *node.Mailbox[fsm.Notice]) {
	var notices []fsm.Notice
	var echoAt time.Time
	for changed := map[string]bool{}; c.ctx.Err() == nil; {
		ctx, cancel := c.ctx, func() {}
		if len(changed) > 0 {
			ctx, cancel = context.WithDeadline(ctx, echoAt)
		}
		notices, _ = mailbox.Receive(ctx, notices) // It fails only when one of the contexts is ending.
		cancel()
		for _, notice := range slices.Compact(notices) {
			if notice.Group == "" {
				c.pushReply(notice.Ref)
			} else {
				c.tellOfChange(notice.Group)
				changed[notice.Group], echoAt = true, time.Now().Add(noticeEcho)
			}
		}
		if time.Now().After(echoAt) {
			for group := range changed {
				c.tellOfChange(group)
			}
			clear(changed)
		}
	}
}

func (c *connection) tellOfChange(group string) {
	c.write(func(out *frames) { out.request(groupChanged, nil, field{"consumerGroup", group}) })
}
