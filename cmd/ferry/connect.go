package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"net/url"
	"regexp"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ferrymq/ferry/client"
)

// urlParts splits a URL into scheme with login, hosts, path, and query. Judging them is the client's job.
var urlParts = regexp.MustCompile(`(?s)^(.*?://(?:.*@)?|)([^/?]*)([^?]*)(.*)$`)

// target is the URL to dial: the user's, with --vhost in its path, and with hosts in place of its own if any are given.
func (c *cli) target(hosts ...string) string {
	parts := urlParts.FindStringSubmatch(cmp.Or(strings.TrimSpace(c.url), client.DefaultURL))
	if len(hosts) > 0 {
		parts[2] = strings.Join(hosts, ",")
	}
	if c.vhost != "" {
		parts[3] = "/" + strings.ReplaceAll(url.PathEscape(c.vhost), "@", "%40")
	}
	return strings.Join(parts[1:], "")
}

// currentVHost is the virtual host that --vhost or the URL names.
func (c *cli) currentVHost() (string, error) {
	name, err := url.PathUnescape(strings.TrimPrefix(urlParts.FindStringSubmatch(c.target())[3], "/"))
	return cmp.Or(name, "/"), err
}

// An action is a command's work, given a connection and the command's arguments.
type action func(ctx context.Context, conn *client.Conn, args []string) error

// connect runs an action that may go on for any length of time.
func (c *cli) connect(ctx context.Context, args []string, act action) error {
	var conn *client.Conn
	if err := c.reach(ctx, func(ctx context.Context, url string, options ...client.DialOption) (err error) {
		conn, err = client.Dial(ctx, url, options...)
		return err
	}); err != nil {
		return err
	}
	if err := act(ctx, conn, args); err != nil {
		return err // Exiting ends the connection. Close would wait again for what the action has given up on.
	}
	return conn.Close()
}

// request runs an action that has --timeout to finish.
func (c *cli) request(ctx context.Context, args []string, act action) error {
	return c.connect(ctx, args, func(ctx context.Context, conn *client.Conn, args []string) error {
		return c.within(ctx, func(ctx context.Context) error { return act(ctx, conn, args) })
	})
}

// reach gives --timeout to a call that looks for a node, or a fifth of that while nothing listens at any address.
// A cluster that has just been started opens its ports well within that.
func (c *cli) reach(ctx context.Context, call func(ctx context.Context, url string, options ...client.DialOption) error) error {
	if err := c.findPassword(ctx); err != nil {
		return err
	}
	err := c.within(ctx, func(ctx context.Context) error {
		return call(ctx, c.target(), client.GiveUpAfter(math.MaxInt64), client.GiveUpIfRefused(c.timeout/5)) // The context has the limit.
	})
	if errors.Is(err, client.ErrUnavailable) {
		return fmt.Errorf("%w (the URL is FERRY_URL or --url, and `ferry dev` starts a cluster)", err)
	}
	return err
}

// run makes a command's RunE of a request.
func (c *cli) run(act action) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error { return c.request(cmd.Context(), args, act) }
}
