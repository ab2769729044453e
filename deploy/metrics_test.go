// Package deploy_test checks the files of this folder. docs/deploy.md says how, and what that leaves unchecked.
package deploy_test

import (
	"context"
	"os"
	"regexp"
	"testing"

	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/internal/must"
	"github.com/ferrymq/ferry/internal/proctest"
)

func read(t *testing.T, path string) string {
	t.Helper()
	return string(must.Get(os.ReadFile(path))(t))
}

// provokeEverySeries makes those that not every node has: of a stuck queue, a discard and a group.
func provokeEverySeries(t *testing.T, url string) {
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	conn := must.Get(client.Dial(ctx, url))(t)
	defer func() { must.Succeed(t, conn.Close()) }()

	paused := must.Get(conn.DeclareQueue(ctx, "paused"))(t)
	must.Succeed(t, paused.Publish(ctx, nil))
	must.Get(paused.Purge(ctx))(t)
	must.Succeed(t, paused.Publish(ctx, nil))
	must.Succeed(t, paused.Pause(ctx))

	events := must.Get(conn.DeclareStream(ctx, "events"))(t)
	must.Succeed(t, events.Publish(ctx, nil))
	must.Succeed(t, events.Group("audit").Consume(ctx, func(context.Context, *client.Record) error {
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
