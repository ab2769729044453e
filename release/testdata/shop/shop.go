// Package shop is a user's module.
package shop

import (
	"context"

	"github.com/ferrymq/ferry/client"
)

// Order publishes one order.
func Order(ctx context.Context, conn *client.Conn, item string) error {
	orders, err := conn.DeclareQueue(ctx, "orders")
	if err != nil {
		return err
	}
	return orders.Publish(ctx, []byte(item))
}
