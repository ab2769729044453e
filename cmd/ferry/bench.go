package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/internal/load"
)

func (c *cli) benchCommand() *cobra.Command {
	shape := load.DefaultShape()
	cmd := &cobra.Command{
		Use:   "bench",
		Short: "Measure the cluster, and account for every message",
		Long: `Measure how many messages a second are published, confirmed, delivered and acknowledged.
Publishers and consumers have a connection each, spread over the nodes, and use queues that are deleted afterwards.
The command fails if a confirmed message goes missing or arrives corrupt.`,
		Example: "  ferry bench --size 1024 --duration 5s --json",
		RunE: func(cmd *cobra.Command, args []string) error {
			shape.Patience = c.timeout
			if err := shape.Validate(); err != nil {
				return err
			}
			return c.connect(cmd.Context(), args, func(ctx context.Context, conn *client.Conn, _ []string) error {
				return c.bench(ctx, conn, shape)
			})
		},
	}
	shape.AddFlags(cmd.Flags())
	return cmd
}

func (c *cli) bench(ctx context.Context, conn *client.Conn, shape load.Shape) error {
	urls, err := c.nodeURLs(ctx)
	if err != nil {
		return err
	}
	broker := load.Ferry{Control: conn, NodeURLs: urls}
	fmt.Fprintf(os.Stderr, "%s and %s on %s, with %d-byte messages for %s\n", counted(shape.Publishers, "publisher"),
		counted(shape.Consumers, "consumer"), counted(len(urls), "node"), shape.Size, shape.Duration)

	var last load.Progress
	result, err := load.Run(ctx, broker, shape, func(now load.Progress) {
		rate := float64(now.Delivered-last.Delivered) / (now.Elapsed - last.Elapsed).Seconds()
		fmt.Fprintf(os.Stderr, "%6s %9.0f a second %11d confirmed %11d delivered\n", now.Elapsed.Round(time.Second), rate, now.Confirmed, now.Delivered)
		last = now
	})
	if err != nil {
		return err
	}
	return errors.Join(result.Err(), c.print(result,
		fmt.Sprintf("Rate       %.0f messages a second (%.1f MiB/s), published, confirmed, delivered and acknowledged",
			result.Rate, result.Rate*float64(result.Size)/(1<<20)),
		fmt.Sprintf("Messages   %d confirmed and %d delivered in %.2f s", result.Confirmed, result.Delivered, result.Seconds),
		fmt.Sprintf("Faults     %d missing, %d corrupt, %d duplicated, %d out of order, %d left in the queue",
			result.Missing, result.Corrupt, result.Duplicated, result.OutOfOrder, result.Left),
		"Confirm    "+formatLatency(result.ConfirmLatency),
		"Delivery   "+formatLatency(result.DeliveryLatency),
	))
}

// nodeURLs has a URL for each node that answers at the address it advertises.
// Behind a load balancer or mapped ports none may, and the user's URL then stands for them all.
func (c *cli) nodeURLs(ctx context.Context) ([]string, error) {
	const probeLimit = 3 * time.Second
	cluster, err := c.clusterStatus(ctx)
	if err != nil {
		return nil, err
	}
	var urls []string
	for _, node := range cluster.Nodes {
		if node.Alive && node.Voter && !node.Drained && node.Address != "" {
			probe, cancel := context.WithTimeout(ctx, probeLimit)
			url := c.target(node.Address)
			_, err := client.ClusterStatus(probe, url)
			if errors.Is(err, client.ErrTLS) { // The nodes may share a certificate for the name in the user's URL.
				url = c.underOwnName(url)
				_, err = client.ClusterStatus(probe, url)
			}
			if err == nil {
				urls = append(urls, url)
			}
			cancel()
		}
	}
	if len(urls) == 0 {
		return []string{c.target()}, nil
	}
	return urls, nil
}

// underOwnName has a URL expect a certificate for the first host of the user's.
func (c *cli) underOwnName(url string) string {
	parts := urlParts.FindStringSubmatch(c.target())
	name, _, _ := strings.Cut(parts[2], ",")
	if host, _, err := net.SplitHostPort(name); err == nil {
		name = host
	}
	if parts[4] == "" {
		url += "?"
	}
	return url + "&server_name_indication=" + name
}

func formatLatency(l load.Latency) string {
	return fmt.Sprintf("p50 %.2f ms, p90 %.2f ms, p99 %.2f ms, p99.9 %.2f ms, max %.2f ms", l.P50, l.P90, l.P99, l.P999, l.Max)
}
