package main

import (
	"context"
	"strings"
	"testing"

	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/internal/proctest"
)

func TestListingAndClosingConnections(t *testing.T) {
	sh := withBroker(t)
	queue, subscribed := sh.declare("jobs\u202e2J"), make(chan struct{})
	go func() {
		_ = queue.Consume(t.Context(), func(context.Context, *client.Message) error { return nil }, client.OnSubscribed(func() { close(subscribed) }))
	}()
	<-subscribed
	if table := sh.ok("consumer", "list"); !strings.Contains(table, `jobs\u202e2J`) {
		t.Errorf("the table does not spell out the name: %q", table)
	}
	sh.prints("[]\n", "channel", "list", "--json")
	sh.prints("[]\n", "consumer", "list", "--queue", "other", "--json")
	sh.prints("[]\n", "consumer", "list", "--filter", "other", "--json")
	if found := decode[[]struct{ Queue string }](sh, "consumer", "list", "--filter", "^JOBS", "--regex", "--vhost", "/"); len(found) != 1 {
		t.Errorf("got %+v", found)
	}
	busiest := decode[[]struct{ Connection string }](sh, "connection", "list", "--sort", "consumers", "--reverse", "--limit", "1")
	sh.prints("Closed 1 connection.\n", "connection", "close", busiest[0].Connection, "--reason", "enough")
	proctest.Await(t, "the consumer is back on a new connection", func() bool {
		consumers := decode[[]struct{ Connection string }](sh, "consumer", "list")
		return len(consumers) == 1 && consumers[0].Connection != busiest[0].Connection
	})
	sh.fails("there is no connection", "connection", "close", busiest[0].Connection)
	sh.fails("give either", "connection", "close")
	sh.fails("give one of began, channels", "connection", "list", "--sort", "age")
}
