package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/internal/lists"
)

// kinds is a set of the things that have settings.
type kinds int

const (
	forQueues kinds = 1 << iota
	forStreams
	forExchanges
)

// A settingFlag is the flag of one setting, and has the setting's name with hyphens.
type settingFlag struct {
	name  string
	kinds kinds
	parse func(text string) (client.Setting, error)
	usage string
}

const (
	// deadLetterQueueFlag is short for the two other dead-letter flags.
	deadLetterQueueFlag = "dead-letter-queue"
	// singleActiveFlag takes no value.
	singleActiveFlag = "single-active-consumer"
)

var allSettingFlags = []settingFlag{
	{"message-ttl", forQueues, parsed(parseDuration, client.MessageTTL), "the `time` for which a message may wait, such as 90s or 7d"},
	{"expires", forQueues, parsed(parseDuration, client.Expires), "delete the queue once it has been unused for this `time`"},
	{"max-length", forQueues, parsed(parseCount, client.MaxLength), "the `number` of messages that may wait"},
	{"max-length-bytes", forQueues | forStreams, parsed(parseSize, client.MaxLengthBytes), "the `size` of all the messages that are kept, such as 10MB or 1GiB"},
	{"overflow", forQueues, parsed(client.ParseOverflow, client.OnOverflow), "the `way` of a full queue: drop-head (the default), reject-publish or reject-publish-dlx"},
	{"dead-letter-exchange", forQueues, parsed(verbatim, client.DeadLetterExchange), "the `exchange` for rejected, expired, overflowed and over-delivered messages"},
	{"dead-letter-key", forQueues, parsed(verbatim, client.DeadLetterKey), "the routing `key` of dead letters, in place of their own"},
	{deadLetterQueueFlag, forQueues, parsed(verbatim, client.DeadLetterQueue), "send dead letters straight to this `queue`"},
	{"max-priority", forQueues, parsed(parseCount, client.MaxPriority), "deliver higher priorities first, up to this `number`"},
	{singleActiveFlag, forQueues, parseSingleActive, "deliver to one consumer at a time"},
	{"delivery-limit", forQueues, parsed(parseCount, client.DeliveryLimit), "the `number` of times that a failed message comes again before it is dead-lettered or parked"},
	{"consumer-timeout", forQueues, parsed(parseDuration, client.ConsumerTimeout), "end a consumer that holds a message for this `time` without extending it"},
	{"retry-delay", forQueues, parsed(parseDuration, client.RetryDelay), "the `time` before a failed message's first retry, which then doubles"},
	{"retry-max-delay", forQueues, parsed(parseDuration, client.RetryMaxDelay), "the longest `time` between retries"},
	{"dedupe-window", forQueues | forStreams, parsed(parseDuration, client.DedupeWindow), "drop a message whose id has entered within this `time`"},
	{"dedupe-max-ids", forQueues | forStreams, parsed(parseCount, client.DedupeMaxIDs), "the `number` of ids to remember at most"},
	{"max-age", forStreams, parsed(parseDuration, client.MaxAge), "the `time` for which a stream keeps messages, such as 12h or 7d"},
	{"alternate-exchange", forExchanges, parsed(verbatim, client.AlternateExchange), "the `exchange` for messages that no binding matches"},
}

func parsed[T any](parse func(string) (T, error), setting func(T) client.Setting) func(string) (client.Setting, error) {
	return func(text string) (client.Setting, error) {
		value, err := parse(text)
		return setting(value), err
	}
}

func verbatim(text string) (string, error) { return text, nil }

func parseSingleActive(text string) (client.Setting, error) {
	if text != "true" {
		return client.Setting{}, errors.New("it takes no value; to switch it off, use `ferry queue update --disable`")
	}
	return client.SingleActiveConsumer(), nil
}

// addSettingFlags adds a flag for each setting of these kinds, and returns the list that they fill.
func addSettingFlags(cmd *cobra.Command, of kinds) *client.Settings {
	var settings client.Settings
	for _, flag := range allSettingFlags {
		if flag.kinds&of == 0 {
			continue
		}
		add := cmd.Flags().Func
		if flag.name == singleActiveFlag {
			add = cmd.Flags().BoolFunc
		}
		add(flag.name, flag.usage, func(text string) error {
			setting, err := flag.parse(text)
			settings = append(settings, setting)
			return err
		})
	}
	if of&forQueues != 0 {
		cmd.MarkFlagsMutuallyExclusive(deadLetterQueueFlag, "dead-letter-exchange")
		cmd.MarkFlagsMutuallyExclusive(deadLetterQueueFlag, "dead-letter-key")
		cobra.CheckErr(cmd.RegisterFlagCompletionFunc("overflow", cobra.FixedCompletions(
			[]string{client.DropHead.String(), client.RejectPublish.String(), client.RejectPublishDLX.String()}, cobra.ShellCompDirectiveNoFileComp)))
	}
	return &settings
}

// An updatable is a queue or a stream.
type updatable interface {
	Update(context.Context, ...client.Change) error
}

// updateCommand has cmd change settings, by their own flags, --disable and --restore.
func updateCommand[T updatable](c *cli, of kinds, handle func(*client.Conn, string) T, cmd *cobra.Command) *cobra.Command {
	settings := addSettingFlags(cmd, of)
	var known []string
	for _, flag := range allSettingFlags {
		known = append(known, when(flag.kinds&of != 0, flag.name)...)
	}
	var changes []client.Change
	add := func(flag string, change func(client.SettingName) client.Change, usage string) {
		cmd.Flags().Func(flag, usage, func(list string) error {
			for name := range strings.SplitSeq(list, ",") {
				if name = hyphenated(strings.TrimSpace(name)); !slices.Contains(known, name) {
					return fmt.Errorf("%q is no setting; use %s", name, strings.Join(known, ", "))
				}
				changes = append(changes, lists.Map(settingsOfFlag(name), change)...)
			}
			return nil
		})
		cobra.CheckErr(cmd.RegisterFlagCompletionFunc(flag, cobra.FixedCompletions(known, cobra.ShellCompDirectiveNoFileComp)))
	}
	add("disable", client.Disable, "switch these `settings` off, whatever the declaration and the policy say")
	add("restore", client.Restore, "hand these `settings` back to the declaration and the policy")
	cmd.RunE = c.run(func(ctx context.Context, conn *client.Conn, args []string) error {
		if len(*settings)+len(changes) == 0 {
			return misuse(cmd, "there is nothing to change; give a setting, --disable or --restore")
		}
		set := lists.Map(*settings, func(s client.Setting) client.Change { return s })
		return handle(conn, args[0]).Update(ctx, append(set, changes...)...)
	})
	return cmd
}

func settingsOfFlag(name string) []client.SettingName {
	if name == deadLetterQueueFlag {
		return []client.SettingName{client.SettingDeadLetterExchange, client.SettingDeadLetterKey}
	}
	return []client.SettingName{client.SettingName(strings.ReplaceAll(name, "-", "_"))}
}

func hyphenated[Name ~string](name Name) string { return strings.ReplaceAll(string(name), "_", "-") }
