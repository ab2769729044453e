package main

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ferrymq/ferry/node"
	"github.com/ferrymq/ferry/server"
)

func (c *cli) recoverCommand() *cobra.Command {
	config, agreed := server.Defaults(), false
	cmd := &cobra.Command{
		Use:   "recover",
		Short: "Go on from one stopped node, when a majority is lost for good",
		Long: `Make a stopped node a new cluster of one, with all that its data folder holds.

Use it only when a majority of the nodes is lost for good. It says what may be lost, and asks.`,
		Example: "  ferry cluster recover --data /var/lib/ferry/data",
	}
	flags := cmd.Flags()
	flags.StringVar(&config.DataDir, "data", config.DataDir, "the node's data folder (FERRY_DATA)")
	flags.BoolVar(&agreed, "yes", false, "do not ask")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if _, err := fromEnvironment(flags.Lookup("data")); err != nil {
			return err
		}
		err := server.Recover(config, func(survivor node.Survivor) error {
			if err := c.print(survivor, describeSurvivor(survivor)...); err != nil || agreed {
				return cmp.Or(err, context.Cause(cmd.Context()))
			}
			return confirm(cmd.Context(), fmt.Sprintf("Recover from %s?", survivor.Name))
		})
		if err == nil {
			fmt.Fprintln(os.Stderr, "Recovered. Start this node as before, and then the others with empty data folders.")
		}
		return err
	}
	return withoutClientFlags(cmd)
}

func describeSurvivor(s node.Survivor) []string {
	until := "its last entry"
	if !s.Until.IsZero() {
		until = "about " + timestamp(s.Until)
	}
	return []string{
		fmt.Sprintf("The log of node %s ends at term %d, entry %d.", s.Name, s.Term, s.Entry),
		"Run this on every survivor without agreeing, and choose the highest term, and of those the highest entry.",
		"",
		fmt.Sprintf("Recovery makes %s a new cluster of one, and turns away for good: %s.", s.Name, cmp.Or(strings.Join(s.Others, ", "), "nobody that it knows of")),
		fmt.Sprintf("  - Whatever was confirmed after %s is lost: messages, declarations and users.", until),
		"  - Messages that were acknowledged after that are delivered again.",
		"  - Messages whose publishers never got an answer may appear.",
		"If a majority of the nodes can still be started, do that instead: it loses nothing.",
	}
}

// confirm returns an error unless someone at a terminal says yes.
func confirm(ctx context.Context, question string) error {
	if !isTerminal(os.Stdin) {
		return errors.New("there is no terminal to ask at, so nothing was changed; add --yes to go ahead")
	}
	fmt.Fprint(os.Stderr, question, " Type yes to go ahead: ")
	answer, err := bufio.NewReader(stdin(ctx)).ReadString('\n')
	switch {
	case err != nil && !errors.Is(err, io.EOF):
		return err
	case !strings.EqualFold(strings.TrimSpace(answer), "yes"):
		return errors.New("the answer was not yes, so nothing was changed")
	}
	return nil
}
