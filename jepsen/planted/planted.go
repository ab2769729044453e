// Package planted builds a ferry with bugs in it, to show that the harness catches them. The product's source never has them.
package planted

import (
	"context"
	"fmt"
	"strings"

	"github.com/ferrymq/ferry/internal/program"
	"github.com/ferrymq/ferry/jepsen/cluster"
)

// A Bug is some code to put before a line of the product.
type Bug struct {
	Name, About          string
	file, before, insert string
}

// All lists the bugs. Each has a file to itself.
var All = []Bug{
	{
		"no-fsync", "Appends to the log are not synced",
		"node/logstore/tail.go", "\tif err := t.appender.Append(t.parts...); err != nil {\n",
		"if true { return t.add(slices.Concat(t.parts...)) }",
	},
	{
		"early-confirm", "A publish is confirmed before it is committed",
		"node/session.go", "\treturn p, nil\n",
		"if _, is := cmd.(*fsm.Publish); is { p = &Pending{done: make(chan struct{})}; close(p.done) }",
	},
	{
		"no-dedupe", "A forwarded batch is applied as often as it is sent",
		"fsm/session.go", "\tif current == nil || current.id != id || !current.open || batch != current.nextBatch {\n",
		"if current != nil && current.id == id && current.open && batch < current.nextBatch { return current }",
	},
	{
		"collect-live", "A segment is collected while a few of its messages are live",
		"node/logstore/collect.go", "\t\tswitch {\n\t\tcase size == 0:\n",
		"if sparse { size = 0 }",
	},
	{
		"no-requeue", "What a consumer holds when its connection closes is dropped",
		"fsm/retry.go", "\tvar suspects int\n",
		"if ending != blameless { return }",
	},
}

const variable = "FERRY_PLANTED_BUG"

// Env switches a bug on. One binary has them all, since each build takes a while.
func (b Bug) Env() string { return variable + "=" + b.Name }

// Build is cluster.Build with every bug planted, by an overlay that it writes beside the binary.
func Build(ctx context.Context, binary string) error {
	edits := program.Edits{}
	for _, b := range All {
		edits[b.file] = b.patch
	}
	overlay, err := edits.Overlay(ctx, binary)
	if err != nil {
		return err
	}
	return cluster.Build(ctx, binary, "-race=false", overlay)
}

func (b Bug) patch(source string) (string, error) {
	if found := strings.Count(source, b.before); found != 1 {
		return "", fmt.Errorf("bug %s no longer fits: %s has %q %d times; update jepsen/planted", b.Name, b.file, b.before, found)
	}
	source = strings.Replace(source, "\nimport ", "\nimport plantedos \"os\"\nimport ", 1)
	return strings.Replace(source, b.before, fmt.Sprintf("if plantedos.Getenv(%q) == %q { %s }\n%s", variable, b.Name, b.insert, b.before), 1), nil
}
