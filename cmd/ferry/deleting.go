package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/ferrymq/ferry/client"
)

// A finder returns client.ErrNotFound if nothing has the name.
type finder func(ctx context.Context, conn *client.Conn, name string) error

// deleting has an action say when there was nothing to delete. That succeeds, so a mistyped name would pass for a deletion.
func deleting(kind string, find finder, remove action) action {
	return func(ctx context.Context, conn *client.Conn, args []string) error {
		absent := errors.Is(find(ctx, conn, args[0]), client.ErrNotFound) // Any other failure is for remove to report.
		err := remove(ctx, conn, args)
		if err == nil && absent {
			fmt.Fprintf(os.Stderr, "There was no %s %q. `ferry %[1]s list` gives the names.\n", kind, args[0])
		}
		return err
	}
}

func among(list lister) finder {
	return func(ctx context.Context, conn *client.Conn, name string) error {
		names, err := list(ctx, conn)
		if err == nil && !slices.Contains(names, name) {
			return client.ErrNotFound
		}
		return err
	}
}

func findQueue(ctx context.Context, conn *client.Conn, name string) error {
	_, err := conn.Queue(name).Info(ctx)
	return err
}

func findStream(ctx context.Context, conn *client.Conn, name string) error {
	_, err := conn.Stream(name).Info(ctx)
	return err
}

func findUser(ctx context.Context, conn *client.Conn, name string) error {
	_, err := conn.Admin().User(ctx, name)
	return err
}
