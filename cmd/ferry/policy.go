package main

import (
	"context"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/ferrymq/ferry/client"
)

func (c *cli) policyCommand() *cobra.Command {
	return group("policy", "Give settings to all the queues, streams and exchanges whose names match",
		c.policySetCommand(),
		&cobra.Command{
			Use:   "list",
			Short: "List policies",
			RunE: c.run(func(ctx context.Context, conn *client.Conn, _ []string) error {
				policies, err := conn.Admin().Policies(ctx)
				if err != nil {
					return err
				}
				return printList(c, policies, "NAME,PATTERN,APPLY-TO,PRIORITY,SETTINGS", func(p client.Policy) []string {
					if p.Operator {
						p.Name += " (operator)"
					}
					settings := formatSettings(p.Settings)
					if p.AtLeastOnce {
						settings += " at-least-once"
					}
					return []string{p.Name, p.Pattern, p.ApplyTo.String(), fmt.Sprint(p.Priority), settings}
				})
			}),
		},
		c.policyDeleteCommand(),
	)
}

func (c *cli) policyDeleteCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "delete POLICY", Short: "Delete a policy", ValidArgsFunction: c.completeArgs(policyNames)}
	operator := cmd.Flags().Bool("operator", false, "delete the operator policy of that name")
	find := func(ctx context.Context, conn *client.Conn, name string) error {
		policies, err := conn.Admin().Policies(ctx)
		if err == nil && !slices.ContainsFunc(policies, func(p client.Policy) bool { return p.Name == name && p.Operator == *operator }) {
			return client.ErrNotFound
		}
		return err
	}
	cmd.RunE = c.run(deleting("policy", find, func(ctx context.Context, conn *client.Conn, args []string) error {
		if *operator {
			return conn.Admin().DeleteOperatorPolicy(ctx, args[0])
		}
		return conn.Admin().DeletePolicy(ctx, args[0])
	}))
	return cmd
}

func (c *cli) policySetCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "set POLICY PATTERN",
		Short: "Create or replace a policy",
		Long: `Create or replace a policy. The pattern is a regular expression (RE2, not anchored) on names.
Of several policies that match, only the one with the highest priority applies.`,
		Example:           `  ferry policy set retries '^orders\.' --delivery-limit 5 --dead-letter-queue failed`,
		ValidArgsFunction: c.completeArgs(policyNames),
	}
	var policy client.Policy
	settings := addSettingFlags(cmd, forQueues|forStreams|forExchanges)
	cmd.Flags().TextVar(&policy.ApplyTo, "apply-to", client.ScopeAll, "the `kind` to match: all, queues, classic_queues, quorum_queues, streams, queues_and_streams or exchanges")
	cmd.Flags().BoolVar(&policy.Operator, "operator", false, "set an operator policy, which applies beside the ordinary one, and whose limits nothing lifts")
	cmd.Flags().BoolVar(&policy.AtLeastOnce, "at-least-once", false, "have the queues that RabbitMQ's clients declared park a dead letter with nowhere to go, and not discard it")
	numberVar(cmd.Flags(), &policy.Priority, "priority", 0, "the policy's rank among those that match")
	cmd.RunE = c.run(func(ctx context.Context, conn *client.Conn, args []string) error {
		policy.Name, policy.Pattern, policy.Settings = args[0], args[1], *settings
		return conn.Admin().SetPolicy(ctx, policy)
	})
	return cmd
}
