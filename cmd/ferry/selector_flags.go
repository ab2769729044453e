package main

import (
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ferrymq/ferry/client"
)

// addSelectorFlags adds --where and --tags, and returns the selector that they fill. Without them it picks every message.
func addSelectorFlags(cmd *cobra.Command) *client.Selector {
	var selector client.Selector
	add := func(part *string, name, usage string) {
		cmd.Flags().Func(name, usage, func(text string) error {
			switch {
			case strings.TrimSpace(text) == "": // An unset shell variable must not pick everything.
				return errors.New("it is empty; leave the flag out to pick every message")
			case *part != "":
				return errors.New("it is given twice; join conditions with AND or OR, and tags with ||")
			}
			*part = text
			return nil
		})
	}
	add(&selector.SQL, "where", "only messages whose headers satisfy this SQL92 `condition`, such as \"age >= 18\"")
	add(&selector.Tags, "tags", "only messages with a tag in this `list`, such as 'a || b'")
	return &selector
}

func formatSelector(s client.Selector) string {
	return strings.Join(append(when(s.Tags != "", "tags "+s.Tags), when(s.SQL != "", "where "+s.SQL)...), ", ")
}
