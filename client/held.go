package client

import (
	"context"
	"fmt"
)

// Held returns why Ferry is holding this Conn's publishes, or "" if it is not: a node is low on disk or memory, or the
// virtual host is at its quota. Publishing resumes by itself. The answer may be a second old.
func (c *Conn) Held() string {
	if l, _ := c.currentLink(); l.ctx.Err() == nil {
		if reason := l.held.Load(); reason != nil {
			return *reason
		}
	}
	return ""
}

// holdUp is interruption for a publish, and mentions any hold.
func (c *Conn) holdUp(ctx context.Context) error { return c.withHold(c.interruption(ctx)) }

func (c *Conn) withHold(err error) error {
	if reason := c.Held(); reason != "" {
		return fmt.Errorf("%w while %w: %s", err, ErrHeld, reason)
	}
	return err
}
