package main

import (
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/ferrymq/ferry/server"
)

// cli holds the flags that all client commands share.
type cli struct {
	url     string
	vhost   string
	timeout time.Duration
	json    bool
}

func rootCommand() *cobra.Command {
	c := &cli{}
	root := &cobra.Command{
		Use:   "ferry",
		Short: "Ferry is a message broker that never loses a confirmed message",
		Example: `  ferry dev
  ferry queue declare orders
  ferry publish --queue orders 'one order'
  ferry consume orders --count 1`,
		Version:       server.Release(),
		SilenceErrors: true,
		SilenceUsage:  true,
		PersistentPreRunE: func(cmd *cobra.Command, _ []string) error {
			flags := cmd.Root().PersistentFlags()
			if _, err := fromEnvironment(flags.Lookup("url"), flags.Lookup("vhost"), flags.Lookup("timeout")); err != nil {
				return err
			}
			if c.timeout <= 0 {
				return fmt.Errorf("--timeout (or FERRY_TIMEOUT) is %s; give a positive one, such as 10s", c.timeout)
			}
			if flags.Changed("url") {
				return checkLoginArgument("--url", c.url, "FERRY_URL", "FERRY_PASSWORD")
			}
			return nil
		},
	}
	flags := root.PersistentFlags()
	flags.StringVar(&c.url, "url", "", "the cluster, as ferry://USER@HOST,HOST/VHOST or ferrys:// for TLS, with the password in FERRY_PASSWORD (FERRY_URL; default: guest on localhost)")
	flags.StringVar(&c.vhost, "vhost", "", "the virtual host, in place of the URL's (FERRY_VHOST)")
	durationVar(flags, &c.timeout, "timeout", 10*time.Second, "how long to wait for the cluster to answer (FERRY_TIMEOUT)")
	flags.BoolVar(&c.json, "json", false, "print JSON, for scripts")
	root.SetFlagErrorFunc(badFlag)

	section := func(title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: title, Title: title})
		for _, command := range commands {
			command.GroupID = title
			root.AddCommand(command)
		}
	}
	section("Run a broker:", serveCommand(), devCommand(), healthCommand(), c.restoreCommand())
	section("Send and receive:", c.publishCommand(), c.consumeCommand(), c.getCommand(), c.requestCommand(), c.replyCommand(),
		c.txCommand(), c.benchCommand())
	section("Manage:", c.overviewCommand(),
		c.queueCommand(), c.streamCommand(), c.groupCommand(), c.exchangeCommand(), c.bindingCommand(), c.policyCommand(),
		c.connectionCommand(), c.channelCommand(), c.consumerCommand(),
		c.scheduledCommand(), c.parkedCommand(), c.userCommand(), c.vhostCommand(), c.clusterCommand(), c.backupCommand(),
		c.definitionsCommand(), c.migrateCommand())
	root.AddCommand(c.versionCommand())
	root.InitDefaultCompletionCmd()
	checkArguments(root)
	root.InitDefaultHelpCmd()
	if help, _, err := root.Find([]string{"help"}); err == nil {
		help.Args = knownTopic
	}
	return root
}

func group(name, short string, commands ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{Use: name, Short: short}
	cmd.AddCommand(commands...)
	return cmd
}

// optional is the argument at index i, or "" if it was left out.
func optional(args []string, i int) string {
	if i < len(args) {
		return args[i]
	}
	return ""
}

// when is a list of value alone if wanted, and otherwise empty.
func when[T any](wanted bool, value T) []T {
	if wanted {
		return []T{value}
	}
	return nil
}

// withoutClientFlags is for a command that is no client. It keeps their flags out of its help,
// and refuses those that would seem to aim it at a cluster.
func withoutClientFlags(cmd *cobra.Command) *cobra.Command {
	cmd.SetUsageTemplate("Usage:\n  {{.UseLine}}\n\nExamples:\n{{.Example}}\n\nFlags:\n{{.LocalFlags.FlagUsages}}")
	cmd.PreRunE = func(cmd *cobra.Command, _ []string) error {
		for _, name := range []string{"url", "vhost"} {
			if cmd.Flags().Changed(name) {
				return misuse(cmd, "`%s` works on this machine's nodes, so it takes no --%s", cmd.CommandPath(), name)
			}
		}
		return nil
	}
	return cmd
}
