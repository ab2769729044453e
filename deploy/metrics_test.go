// Package deploy_test checks the files of this folder. docs/deploy.md says how, and what that leaves unchecked.
package deploy_test

import (
	"context"
	"os"
	"regexp"
	"testing"

	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/internal/proctest"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		check(t, err)
		return value
	}
}

func read(t *testing.T, path string) string {
	t.Helper()
	return string(must(os.ReadFile(path))(t))
}

// provokeEverySeries makes those that not every node has: of a stuck queue, a discard and a group.
func provokeEverySeries(t *testing.T, url string) {
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	conn := must(client.Dial(ctx, url))(t)
	defer func() { check(t, conn.Close()) }()

	paused := must(conn.DeclareQueue(ctx, "paused"))(t)
	check(t, paused.Publish(ctx, nil))
	must(paused.Purge(ctx))(t)
	check(t, paused.Publish(ctx, nil))
	check(t, paused.Pause(ctx))

	events := must(conn.DeclareStream(ctx, "events"))(t)
	check(t, events.Publish(ctx, nil))
	check(t, events.Group("audit").Consume(ctx, func(context.Context, *client.Record) error {
		stop()
		return nil
	}))
}

func TestTheDashboardAndAlertsUseOnlyMetricsThatANodeExports(t *testing.T) {
	t.Parallel()
	c := proctest.StartCluster(t, 1)
	provokeEverySeries(t, c.URL())
	_, page := c.Get(0, "/metrics")

	for _, file := range []string{"monitoring/dashboard.json", "monitoring/alerts.yml"} {
		names := regexp.MustCompile(`\b(ferry|process|go)_\w+`).FindAllString(read(t, file), -1)
		if len(names) == 0 {
			t.Errorf("%s names no metric", file)
		}
		for _, name := range names {
			if !regexp.MustCompile(`(?m)^` + name + `[ {]`).Match(page) {
				t.Errorf("%s uses %s, which the node does not export", file, name)
			}
		}
	}
}
