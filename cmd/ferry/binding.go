package main

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ferrymq/ferry/client"
)

// A bindable is where a binding leads: a queue or an exchange.
type bindable interface {
	Bind(ctx context.Context, source, key string, options ...client.BindOption) error
	Unbind(ctx context.Context, source, key string, options ...client.BindOption) error
}

// bindCommand makes the bind or unbind command of queues or of exchanges.
func (c *cli) bindCommand(
	use, short string,
	names lister,
	handle func(*client.Conn, string) bindable,
	change func(bindable, context.Context, string, string, ...client.BindOption) error,
) *cobra.Command {
	var pairs []string
	var matchAny bool
	var selector *client.Selector
	cmd := &cobra.Command{
		Use:               use,
		Short:             short,
		ValidArgsFunction: c.completeArgs(names, exchangeNames),
		RunE: c.run(func(ctx context.Context, conn *client.Conn, args []string) error {
			headers, err := parseHeaders(pairs)
			if err != nil {
				return err
			}
			options := when(len(headers) > 0, client.MatchAll(headers))
			if matchAny {
				options = []client.BindOption{client.MatchAny(headers)}
			}
			return change(handle(conn, args[0]), ctx, args[1], optional(args, 2), append(options, *selector)...)
		}),
	}
	cmd.Flags().StringArrayVar(&pairs, "header", nil, "for a headers exchange, a `name=value` that messages must have; repeat for more")
	cmd.Flags().BoolVar(&matchAny, "any", false, "one matching header is enough")
	selector = addSelectorFlags(cmd)
	return cmd
}

func (c *cli) bindingCommand() *cobra.Command {
	return group("binding", "List bindings", c.bindingListCommand())
}

const bindingHeading = "EXCHANGE,QUEUE,TO-EXCHANGE,KEY,HEADERS,SELECTOR"

func bindingRow(b client.Binding) []string {
	return []string{b.Exchange, b.Queue, b.ToExchange, b.Key, formatPairs(b.Headers), formatSelector(b.Selector)}
}

// parseHeaders reads name=value pairs. Values are text.
func parseHeaders(pairs []string) (client.Table, error) {
	headers := client.Table{}
	for _, pair := range pairs {
		name, value, found := strings.Cut(pair, "=")
		if !found || name == "" {
			return nil, fmt.Errorf("--header is %q; give it as name=value", pair)
		}
		if _, repeated := headers[name]; repeated {
			return nil, fmt.Errorf("--header names %q twice; a header has one value", name)
		}
		headers[name] = client.Text(value)
	}
	return headers, nil
}
