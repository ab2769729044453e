package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"

	"github.com/spf13/cobra"

	"github.com/ferrymq/ferry/client"
)

func (c *cli) requestCommand() *cobra.Command {
	var message messageFlags
	cmd := &cobra.Command{
		Use:   "request [BODY]",
		Short: "Send a message, and print the reply",
		Long: `Send a message, wait up to --timeout for its reply, and print that.
Its body is the argument, or else all of standard input.`,
		Example: "  ferry request --queue upper 'shout this'",
		RunE: func(cmd *cobra.Command, args []string) error {
			to, err := message.envelope()
			if err != nil {
				return err
			}
			body, err := readBody(cmd.Context(), args)
			if err != nil {
				return err
			}
			return c.request(cmd.Context(), args, tellingHolds(func(ctx context.Context, conn *client.Conn, _ []string) error {
				reply, err := conn.Exchange(to.exchange).Request(ctx, to.key, body, to.options...)
				if err == nil {
					_, err = c.messageWriter()(reply)
				}
				return err
			}))
		},
	}
	c.addMessageFlags(cmd, &message)
	return cmd
}

func (c *cli) replyCommand() *cobra.Command {
	var count int
	cmd := &cobra.Command{
		Use:   "reply QUEUE PROGRAM [ARGUMENT...]",
		Short: "Answer a queue's requests with a program's output",
		Long: `Answer a queue's requests one at a time, until --count or Ctrl-C. The program runs once for each, with the request's body
as its standard input, and its standard output is the reply. If it fails, the request is retried.`,
		Example:           "  ferry reply upper -- tr a-z A-Z",
		ValidArgsFunction: c.completeArgs(queueNames),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := checkCount(cmd, count); err != nil {
				return err
			}
			if _, err := exec.LookPath(args[1]); err != nil {
				return misuse(cmd, "%w", err)
			}
			return c.connect(cmd.Context(), args, func(ctx context.Context, conn *client.Conn, args []string) error {
				ctx, stop := context.WithCancel(ctx)
				defer stop()
				answered := 0
				return conn.Queue(args[0]).Consume(ctx, func(ctx context.Context, request *client.Message) error {
					err := c.answer(ctx, conn, request, args[1:])
					if err != nil {
						fmt.Fprintln(os.Stderr, errorPrefix+oneLine(err))
					} else if answered++; answered == count {
						stop()
					}
					return err
				}, client.Prefetch(1))
			})
		},
	}
	numberVar(cmd.Flags(), &count, "count", 0, "stop after this many replies")
	return cmd
}

// answer returns what a handler should.
func (c *cli) answer(ctx context.Context, conn *client.Conn, request *client.Message, command []string) error {
	if request.ReplyTo == "" {
		return client.Reject(errors.New("a message asks for no reply; send requests with `ferry request`"))
	}
	program := exec.CommandContext(ctx, command[0], command[1:]...)
	program.Stdin, program.Stderr = bytes.NewReader(request.Body), os.Stderr
	output, err := program.StdoutPipe()
	if err == nil {
		err = program.Start()
	}
	if err != nil {
		return err
	}
	body, err := io.ReadAll(io.LimitReader(output, maxBodyBytes+1))
	if len(body) > maxBodyBytes {
		_, _ = program.Process.Kill(), program.Wait() // Its fate no longer matters.
		return client.Reject(fmt.Errorf("%s printed more than the 16 MiB that a reply may hold", command[0]))
	}
	if err = errors.Join(err, program.Wait()); err != nil {
		return fmt.Errorf("%s: %w; the request will be retried", command[0], err)
	}
	return c.within(ctx, func(ctx context.Context) error { return conn.Reply(ctx, request, body) })
}
