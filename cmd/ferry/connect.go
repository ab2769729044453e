package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"net/url"
	"regexp"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/internal/lists"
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

func (c *cli) timedOut() error { return fmt.Errorf("no answer within %s (see --timeout)", c.timeout) }

// within gives call --timeout to finish.
func (c *cli) within(ctx context.Context, call func(context.Context) error) error {
	ctx, cancel := context.WithTimeoutCause(ctx, c.timeout, c.timedOut())
	defer cancel()
	return explain(ctx, call(ctx))
}

// patiently ends its context once --timeout passes without a reset of the timer.
func (c *cli) patiently(ctx context.Context) (_ context.Context, patience *time.Timer, cancel func()) {
	ctx, giveUp := context.WithCancelCause(ctx)
	patience = time.AfterFunc(c.timeout, func() { giveUp(c.timedOut()) })
	return ctx, patience, func() {
		patience.Stop()
		giveUp(nil)
	}
}

// paged gives a list of any length --timeout for each item, not counting the time that the caller takes over them.
func paged[T any](ctx context.Context, c *cli, list func(context.Context) iter.Seq2[T, error]) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		ctx, patience, cancel := c.patiently(ctx)
		defer cancel()
		for item, err := range list(ctx) {
			if patience.Stop(); !yield(item, explain(ctx, err)) {
				return
			}
			patience.Reset(c.timeout)
		}
	}
}

// explain has an error say why ctx ended, where it would only say that it did.
func explain(ctx context.Context, err error) error {
	if ctx.Err() == nil || !errors.Is(err, ctx.Err()) {
		return err
	}
	cause := context.Cause(ctx)
	return reworded{strings.Replace(err.Error(), ctx.Err().Error(), cause.Error(), 1), []error{err, cause}}
}

type reworded struct {
	message string
	causes  []error
}

func (r reworded) Error() string   { return r.message }
func (r reworded) Unwrap() []error { return r.causes }

// An action is a command's work, given a connection and the command's arguments.
type action func(ctx context.Context, conn *client.Conn, args []string) error

// connect runs an action that may go on for any length of time.
func (c *cli) connect(ctx context.Context, args []string, act action) error {
	if err := c.findPassword(ctx); err != nil {
		return err
	}
	var conn *client.Conn
	err := c.within(ctx, func(ctx context.Context) (err error) {
		conn, err = client.Dial(ctx, c.target())
		return err
	})
	if errors.Is(err, client.ErrUnavailable) {
		return fmt.Errorf("%w (the URL is FERRY_URL or --url, and `ferry dev` starts a cluster)", err)
	} else if err != nil {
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

// unconnected gives --timeout to a call that needs only the URL.
func (c *cli) unconnected(ctx context.Context, call func(ctx context.Context, url string) error) error {
	if err := c.findPassword(ctx); err != nil {
		return err
	}
	return c.within(ctx, func(ctx context.Context) error { return call(ctx, c.target()) })
}

// run makes a command's RunE of a request.
func (c *cli) run(act action) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error { return c.request(cmd.Context(), args, act) }
}

// A lister asks the cluster for the names that an argument can take.
type lister func(context.Context, *client.Conn) ([]string, error)

// completionLimit keeps a shell from hanging on a cluster that is away.
const completionLimit = time.Second

// completeArgs completes each argument from the lister in its position.
func (c *cli) completeArgs(listers ...lister) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, prefix string) ([]cobra.Completion, cobra.ShellCompDirective) {
		if len(args) >= len(listers) {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		return c.completeFrom(listers[len(args)])(cmd, args, prefix)
	}
}

func (c *cli) completeFrom(list lister) cobra.CompletionFunc {
	return func(cmd *cobra.Command, _ []string, prefix string) ([]cobra.Completion, cobra.ShellCompDirective) {
		ctx, cancel := context.WithTimeout(cmd.Context(), completionLimit)
		defer cancel()
		var matches []cobra.Completion
		// A failure has nowhere to be shown, and leaves nothing to offer.
		_ = c.connect(ctx, nil, func(ctx context.Context, conn *client.Conn, _ []string) error {
			names, err := list(ctx, conn)
			for _, name := range names {
				if name != "" && strings.HasPrefix(name, prefix) && name == printable(name) {
					matches = append(matches, name)
				}
			}
			return err
		})
		return matches, cobra.ShellCompDirectiveNoFileComp
	}
}

func queueNames(ctx context.Context, conn *client.Conn) ([]string, error) {
	queues, err := conn.Queues(ctx)
	return lists.Map(queues, func(q client.QueueInfo) string { return q.Name }), err
}

func exchangeNames(ctx context.Context, conn *client.Conn) ([]string, error) {
	exchanges, err := conn.Exchanges(ctx)
	return lists.Map(exchanges, func(x client.ExchangeInfo) string { return x.Name }), err
}
