package main

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ferrymq/ferry/client"
)

func (c *cli) exchangeCommand() *cobra.Command {
	exchange := func(conn *client.Conn, name string) bindable { return conn.Exchange(name) }
	return group("exchange", "Declare, bind, list, trace and delete exchanges",
		c.exchangeDeclareCommand(),
		c.bindCommand("bind EXCHANGE SOURCE [KEY]", "Have the source exchange route to another", exchangeNames, exchange, bindable.Bind),
		c.bindCommand("unbind EXCHANGE SOURCE [KEY]", "Remove a binding to an exchange", exchangeNames, exchange, bindable.Unbind),
		c.exchangeListCommand(),
		c.exchangeTraceCommand(),
		c.exchangeDeleteCommand(),
	)
}

func formatExchangeType(x client.ExchangeInfo) string {
	return strings.Join(slices.Concat([]string{x.Type.String()},
		when(x.HashHeader != "", "hash-header="+string(x.HashHeader)), when(x.HashProperty != 0, "hash-property="+x.HashProperty.String()),
		when(x.Delaying, "delaying"), when(x.Transient, "transient")), ",")
}

func exchangeLabel(name string) string {
	if name == "" {
		return "(default)"
	}
	return name
}

func (c *cli) exchangeDeclareCommand() *cobra.Command {
	var typeName, hashHeader string
	var hashProperty client.HashProperty
	var autoDelete, internal bool
	var settings *client.Settings
	cmd := &cobra.Command{
		Use:     "declare EXCHANGE",
		Short:   "Create an exchange, unless it exists",
		Example: "  ferry exchange declare shop --type topic",
		RunE: c.run(func(ctx context.Context, conn *client.Conn, args []string) error {
			exchangeType, err := client.ParseExchangeType(typeName)
			if err != nil {
				return fmt.Errorf("--type: %w", err)
			}
			options := append(when[client.ExchangeOption](autoDelete, client.AutoDelete()), when[client.ExchangeOption](internal, client.Internal())...)
			options = append(options, client.HashHeader(hashHeader), hashProperty)
			for _, setting := range *settings {
				options = append(options, setting)
			}
			_, err = conn.DeclareExchange(ctx, args[0], exchangeType, options...)
			return err
		}),
	}
	cmd.Flags().StringVar(&typeName, "type", "direct", "how it routes: direct, fanout, topic, headers or consistent-hash")
	cmd.Flags().StringVar(&hashHeader, "hash-header", "", "for consistent-hash, the `header` to hash in place of the key")
	cmd.Flags().Func("hash-property", "for consistent-hash, the `property` to hash in place of the key: message_id, correlation_id or timestamp",
		func(name string) error { return hashProperty.UnmarshalText([]byte(name)) })
	cmd.Flags().BoolVar(&autoDelete, "auto-delete", false, "delete the exchange when its last binding goes")
	cmd.Flags().BoolVar(&internal, "internal", false, "take messages only from other exchanges")
	settings = addSettingFlags(cmd, forExchanges)
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("type",
		cobra.FixedCompletions([]string{"direct", "fanout", "topic", "headers", "consistent-hash"}, cobra.ShellCompDirectiveNoFileComp)))
	return cmd
}

func (c *cli) exchangeDeleteCommand() *cobra.Command {
	var ifUnused bool
	cmd := &cobra.Command{
		Use:               "delete EXCHANGE",
		Short:             "Delete an exchange, with its bindings",
		ValidArgsFunction: c.completeArgs(exchangeNames),
		RunE: c.run(deleting("exchange", among(exchangeNames), func(ctx context.Context, conn *client.Conn, args []string) error {
			return conn.Exchange(args[0]).Delete(ctx, when(ifUnused, client.IfUnused())...)
		})),
	}
	cmd.Flags().BoolVar(&ifUnused, "if-unused", false, "refuse if the exchange has bindings")
	return cmd
}
