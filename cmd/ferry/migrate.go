package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/internal/migrate"
)

// migrateFlags is what `ferry migrate` is told.
type migrateFlags struct {
	*cli
	config                migrate.Config
	from, fromAMQP, leave string
	amqpPort              int
	messagesOnly          bool
}

func (c *cli) migrateCommand() *cobra.Command {
	f := &migrateFlags{cli: c}
	cmd := &cobra.Command{
		Use:   "migrate",
		Short: "Copy the definitions of a running RabbitMQ, and move its queued messages",
		Long: `Copy the definitions of a running RabbitMQ, and then move its queued messages, in order and with their properties.

A message is acknowledged there only once Ferry has confirmed it, so it is safe to interrupt this and run it again.
It needs an administrator on both sides. With --vhost it takes one virtual host, and no users.`,
		Example: "  FERRY_FROM_PASSWORD=... ferry migrate --from http://admin@rabbit:15672 --follow",
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := f.check(cmd); err != nil {
				return err
			}
			return c.connect(cmd.Context(), nil, func(ctx context.Context, conn *client.Conn, _ []string) error { return f.run(ctx, conn) })
		},
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringVar(&f.from, "from", "", "RabbitMQ's management API, as http://USER@HOST:15672, with the password in FERRY_FROM_PASSWORD (FERRY_FROM)")
	flags.BoolVar(&f.config.Follow, "follow", false, "keep moving what arrives there, delayed messages included, until interrupted")
	flags.BoolVar(&f.config.DryRun, "dry-run", false, "say what would be imported and moved, and change nothing")
	flags.BoolVar(&f.messagesOnly, "messages-only", false, "copy no definitions")
	flags.StringVar(&f.leave, "leave", "", "leave the messages of the queues that match this `pattern`, such as those that delay messages")
	flags.BoolVar(&f.config.Compete, "with-consumers", false, "also move from queues that still have consumers there, which then share the messages")
	flags.StringVar(&f.fromAMQP, "from-amqp", "", "RabbitMQ's AMQP listener, as amqp://HOST:PORT or amqps:// (default: where its API says)")
	numberVar(flags, &f.amqpPort, "amqp-port", 0, "the `port` at which Ferry's nodes take AMQP (default: where they say)")
	return cmd
}

func (f *migrateFlags) check(cmd *cobra.Command) (err error) {
	if cmd.Flags().Changed("from") {
		err = checkLoginArgument("--from", f.from, "FERRY_FROM", "FERRY_FROM_PASSWORD")
	} else {
		_, err = fromEnvironment(cmd.Flags().Lookup("from"))
	}
	switch {
	case err != nil:
		return err
	case f.from == "":
		return misuse(cmd, "--from is missing")
	case f.config.Follow && f.config.DryRun:
		return misuse(cmd, "--follow and --dry-run do not go together")
	case f.leave != "":
		if f.config.Leave, err = regexp.Compile(f.leave); err != nil {
			return misuse(cmd, "--leave is no regular expression: %w", err)
		}
	}
	return f.parseSource(cmd.Context())
}

// A migrateResult is what --json prints.
type migrateResult struct {
	Definitions *client.ImportReport `json:"definitions,omitempty"`
	Moved       int64                `json:"moved"`
	Queues      []migrate.Queue      `json:"queues"`
}

func (f *migrateFlags) run(ctx context.Context, conn *client.Conn) (err error) {
	if err := f.within(ctx, f.findBrokers); err != nil {
		return err
	}
	var result migrateResult
	if !f.messagesOnly {
		if result.Definitions, err = f.copyDefinitions(ctx, conn); err != nil {
			return err
		}
	}
	f.config.VHost, f.config.Patience, f.config.Tell = f.vhost, f.timeout, tell
	migration := migrate.New(f.config)
	stop := reportProgress(func() string { return counted(int(migration.Total()), "message") + " moved" })
	result.Queues, err = migration.Run(ctx)
	if stop(); err != nil && ctx.Err() == nil {
		return err
	}
	result.Moved = migration.Total()
	lines, failed := f.describe(result)
	switch err := f.print(result, lines...); {
	case err != nil:
		return err
	case ctx.Err() != nil && !f.config.Follow:
		return fmt.Errorf("%w; nothing is lost, and running it again moves the rest", context.Cause(ctx))
	case failed > 0:
		return fmt.Errorf("%s could not be emptied, and what is left is still in RabbitMQ; do as the report says, and run it again", counted(failed, "queue"))
	}
	return nil
}

func (f *migrateFlags) copyDefinitions(ctx context.Context, conn *client.Conn) (*client.ImportReport, error) {
	exporting, cancel := context.WithTimeoutCause(ctx, importPatience, errors.New("RabbitMQ has not exported its definitions in time"))
	defer cancel()
	file, err := f.config.Management.Definitions(exporting, f.vhost)
	if err != nil {
		return nil, explain(exporting, err)
	}
	report, err := f.importDefinitions(ctx, conn, file, f.config.DryRun)
	if err == nil && !f.json {
		err = f.print(nil, describeImport(report, f.config.DryRun)...)
	}
	return &report, err
}

func (f *migrateFlags) describe(result migrateResult) (lines []string, failed int) {
	var reasons []string
	left, emptied, remaining := map[string][]string{}, 0, 0
	for _, q := range result.Queues {
		if q.Moved > 0 {
			emptied++
		}
		if q.Failed {
			failed++
		}
		if q.Left == "" {
			remaining += q.Remaining
			continue
		}
		if left[q.Left] == nil {
			reasons = append(reasons, q.Left)
		}
		left[q.Left] = append(left[q.Left], fmt.Sprintf("%s, with %s", q, counted(q.Remaining, "message")))
	}
	for _, reason := range reasons {
		lines = append(lines, listSome("Left ("+reason+"):", left[reason], len(left[reason]))...)
	}
	lines = slices.Concat(lines,
		listQueues("Perhaps moved twice (a connection was lost before its answer):", result.Queues, func(q migrate.Queue) int { return q.Doubtful }),
		listQueues("Sent to the back of their queue in RabbitMQ (its delivery limit would have dropped them):", result.Queues, func(q migrate.Queue) int { return q.Requeued }),
		listQueues("Dropped or dead-lettered by RabbitMQ (they were at its delivery limit, and no copy could be published there):", result.Queues, func(q migrate.Queue) int { return q.Dropped }))
	if f.config.DryRun {
		return append(lines, "This would move "+counted(remaining, "message")+"."), failed
	}
	lines = append(lines, fmt.Sprintf("Moved %s from %s.", counted(int(result.Moved), "message"), counted(emptied, "queue")))
	if remaining > 0 {
		lines = append(lines, fmt.Sprintf("RabbitMQ has %d more by now; run this again, or with --follow.", remaining))
	}
	return lines, failed
}

// listQueues names those for which a count is not zero.
func listQueues(heading string, queues []migrate.Queue, count func(migrate.Queue) int) []string {
	var names []string
	for _, q := range queues {
		if count(q) > 0 {
			names = append(names, fmt.Sprintf("%s of %s", counted(count(q), "message"), q))
		}
	}
	if names == nil {
		return nil
	}
	return listSome(heading, names, len(names))
}

func tell(news string) {
	erase := ""
	if isTerminal(os.Stderr) {
		erase = eraseLine
	}
	fmt.Fprintln(os.Stderr, erase+printable(news))
}

// reportProgress is showProgress, and where there is no terminal writes a line every few seconds if the status has changed.
func reportProgress(status func() string) (stop func()) {
	if isTerminal(os.Stderr) {
		return showProgress(false, status)
	}
	stopped := make(chan struct{})
	go func() {
		for ticks, last := time.Tick(2*time.Second), status(); ; {
			select {
			case <-ticks:
				if now := status(); now != last {
					last = now
					tell(now)
				}
			case <-stopped:
				return
			}
		}
	}()
	return func() { close(stopped) }
}
