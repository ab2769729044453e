package http

import "net/http"

// This file answers for what Ferry does not have, such as shovels and federation. Tools that list such things find none.

func (c *call) listNothing() error {
	if err := c.checkVHost(); err != nil {
		return err
	}
	return sendAll(c, []string{}, func(name string) string { return name })
}

// rebalance has nothing to move, since every node has every queue.
func (c *call) rebalance() error { return c.answer(http.StatusNoContent) }
