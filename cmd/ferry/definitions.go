package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/transport/rabbitmq"
)

func (c *cli) definitionsCommand() *cobra.Command {
	return group("definitions", "Import and export users, policies, exchanges, queues and bindings, in RabbitMQ's format",
		c.definitionsImportCommand(), c.definitionsExportCommand())
}

func (c *cli) definitionsImportCommand() *cobra.Command {
	var dryRun bool
	cmd := &cobra.Command{
		Use:   "import FILE",
		Short: "Apply all of an export from RabbitMQ or Ferry, or none of it",
		Long: `Apply all of an export from RabbitMQ or Ferry, or none of it, and name whatever is ignored. FILE may be - for standard input.

It deletes nothing, and may be repeated. With --vhost, a file of one virtual host goes into that one.`,
		Example:           "  ferry definitions import definitions.json --dry-run\n  ferry definitions import shop.json --vhost staging",
		ValidArgsFunction: cobra.FixedCompletions(nil, cobra.ShellCompDirectiveDefault),
		RunE: func(cmd *cobra.Command, args []string) error {
			file, err := readDefinitions(cmd.Context(), args[0])
			if err != nil {
				return err
			}
			return c.connect(cmd.Context(), nil, func(ctx context.Context, conn *client.Conn, _ []string) error {
				report, err := c.importDefinitions(ctx, conn, file, dryRun)
				if err != nil {
					return err
				}
				return c.print(report, describeImport(report, dryRun)...)
			})
		},
	}
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "give the same report or error, and change nothing")
	return cmd
}

// readDefinitions stops just past the limit, which it is the node's job to state.
func readDefinitions(ctx context.Context, path string) ([]byte, error) {
	if path == "-" {
		return io.ReadAll(io.LimitReader(stdin(ctx), rabbitmq.MaxDefinitionsBytes+1))
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, unreadable(err)
	}
	defer file.Close() //nolint:errcheck // It is only read.
	return io.ReadAll(io.LimitReader(file, rabbitmq.MaxDefinitionsBytes+1))
}

// importPatience is the least time that an import has, since a large one takes seconds and each password a slow hash.
const importPatience = 5 * time.Minute

func (c *cli) importDefinitions(ctx context.Context, conn *client.Conn, file []byte, dryRun bool) (report client.ImportReport, err error) {
	patient := *c
	patient.timeout = max(c.timeout, importPatience)
	err = patient.within(ctx, func(ctx context.Context) error {
		report, err = conn.Admin().ImportDefinitions(ctx, file, client.ImportOptions{VHost: c.vhost, DryRun: dryRun})
		return err
	})
	return report, err
}

func describeImport(report client.ImportReport, dryRun bool) []string {
	lines, ignored := []string{"Imported:"}, "Ignored"
	if dryRun {
		lines, ignored = []string{"Nothing was changed. This would import:"}, "Would ignore"
	}
	for _, count := range report.Counts {
		lines = append(lines, fmt.Sprintf("  %-18s %d (%d new)", strings.ReplaceAll(count.Kind, "_", " "), count.Total, count.New))
	}
	for _, some := range report.Ignored {
		lines = append(lines, listSome(fmt.Sprintf("%s (%s):", ignored, some.Reason), some.Names, some.Count)...)
	}
	return lines
}

// listSome keeps a long list from pushing the rest of a report off the screen.
func listSome(heading string, names []string, count int) []string {
	const most = 20
	lines := []string{heading}
	for _, name := range names[:min(len(names), most)] {
		lines = append(lines, "  "+name)
	}
	if count > most {
		lines = append(lines, fmt.Sprintf("  and %d more; see --json", count-most))
	}
	return lines
}

func (c *cli) definitionsExportCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "export [FILE]",
		Short: "Write the definitions to a new file, or to standard output",
		Long: `Write the cluster's definitions, or with --vhost those of one virtual host, to a new file or to standard output.

RabbitMQ can import them too. They hold password hashes, so keep them private.`,
		ValidArgsFunction: cobra.FixedCompletions(nil, cobra.ShellCompDirectiveDefault),
		RunE: func(cmd *cobra.Command, args []string) error {
			path := "-"
			if len(args) > 0 {
				path = args[0]
			}
			return c.connect(cmd.Context(), nil, func(ctx context.Context, conn *client.Conn, _ []string) error {
				return c.save(ctx, path, func(ctx context.Context, out io.Writer) error {
					return conn.Admin().ExportDefinitions(ctx, out, c.vhost)
				})
			})
		},
	}
}
