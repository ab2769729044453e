package main

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// typoDistance is how many letters of a command or a flag may be wrong for it to be suggested.
const typoDistance = 2

// guesses has the words that people try in place of a command's name.
var guesses = map[string][]string{
	"declare": {"create", "add"},
	"add":     {"create", "declare"},
	"delete":  {"remove", "rm"},
	"info":    {"show", "describe"},
	"publish": {"send"},
	"serve":   {"start", "run"},
}

// checkArguments gives every command in the tree its check of arguments.
func checkArguments(cmd *cobra.Command) {
	cmd.SuggestFor = guesses[cmd.Name()]
	if cmd.HasSubCommands() {
		// Cobra would answer an unknown subcommand with help and success.
		cmd.Args = knownSubcommand
		cmd.SuggestionsMinimumDistance = typoDistance
		cmd.RunE = func(cmd *cobra.Command, _ []string) error { return cmd.Help() }
	} else {
		cmd.Args = asInUse
		if cmd.ValidArgsFunction == nil {
			cmd.ValidArgsFunction = cobra.NoFileCompletions
		}
	}
	for _, child := range cmd.Commands() {
		checkArguments(child)
	}
}

func knownSubcommand(cmd *cobra.Command, args []string) error {
	if len(args) == 0 {
		return nil
	}
	if similar := cmd.SuggestionsFor(args[0]); len(similar) > 0 {
		return fmt.Errorf("unknown command %q; did you mean `%s %s`?", args[0], cmd.CommandPath(), similar[0])
	}
	return misuse(cmd, "unknown command %q", args[0])
}

func knownTopic(help *cobra.Command, args []string) error {
	topic, rest, err := help.Root().Find(args)
	if err != nil {
		return err
	}
	return knownSubcommand(topic, rest)
}

// asInUse counts arguments against the command's Use line, in which they are REQUIRED, [OPTIONAL] or [MANY...].
// It quotes none of them, since a stray one may be a password.
func asInUse(cmd *cobra.Command, args []string) error {
	names := strings.Fields(cmd.Use)[1:]
	least, most := len(names)-strings.Count(cmd.Use, "["), len(names)
	if strings.Contains(cmd.Use, "...") {
		most = math.MaxInt
	}
	switch {
	case len(args) < least:
		return misuse(cmd, "%s is missing from `%s`", names[len(args)], form(cmd))
	case len(args) > most && slices.Contains(names, "[BODY]"):
		return fmt.Errorf("too many arguments for `%s`; name a queue with --queue, and quote a body that has spaces", form(cmd))
	case len(args) > most:
		return misuse(cmd, "too many arguments for `%s`", form(cmd))
	}
	return nil
}

func form(cmd *cobra.Command) string { return cmd.Parent().CommandPath() + " " + cmd.Use }

func misuse(cmd *cobra.Command, format string, args ...any) error {
	return fmt.Errorf("%w; see `%s --help`", fmt.Errorf(format, args...), cmd.CommandPath())
}

// badFlag explains a flag that could not be parsed.
func badFlag(cmd *cobra.Command, err error) error {
	// A mistyped command has none of the flags that follow it.
	if args := cmd.Flags().Args(); cmd.HasSubCommands() && len(args) > 0 {
		return knownSubcommand(cmd, args)
	}
	if unknown, ok := errors.AsType[*pflag.NotExistError](err); ok && cmd.Flag(unknown.GetSpecifiedShortnames()) != nil {
		return fmt.Errorf("unknown flag: -%s; did you mean --%[1]s?", unknown.GetSpecifiedShortnames())
	}
	err = withoutSecret(err)
	if unknown, ok := errors.AsType[*pflag.NotExistError](err); ok {
		name := unknown.GetSpecifiedName()
		if slices.Contains(strings.Fields(cmd.Use), strings.ToUpper(name)) {
			return fmt.Errorf("%w; give it as an argument: `%s`", err, form(cmd))
		}
		if similar := similarFlags(cmd, name); len(similar) > 0 {
			return fmt.Errorf("%w; did you mean --%s?", err, strings.Join(similar, " or --"))
		}
	}
	return misuse(cmd, "%w", err)
}

// similarFlags finds the flags that are spelled nearly like name, or have it as one of their words.
func similarFlags(cmd *cobra.Command, name string) []string {
	// Cobra suggests only commands, so the flags pose as those. Two letters off, a short word is another word.
	flags := &cobra.Command{SuggestionsMinimumDistance: min(typoDistance, (len(name)-1)/2)}
	cmd.Flags().VisitAll(func(flag *pflag.Flag) {
		flags.AddCommand(&cobra.Command{
			Use: flag.Name, SuggestFor: strings.Split(flag.Name, "-"), Hidden: flag.Hidden, Run: func(*cobra.Command, []string) {},
		})
	})
	return slices.Compact(flags.SuggestionsFor(name))
}
