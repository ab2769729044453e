package main

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/internal/lists"
)

func TestAnOperatorSeesWhatIsStuck(t *testing.T) {
	s := withBroker(t)
	conn, ctx := s.dial(), t.Context()
	for name, depth := range map[string]int{"orders.asia": 1, "orders.eu": 3, "idle": 0, "mail": 2} {
		q, err := conn.DeclareQueue(ctx, name)
		if err == nil {
			err = q.PublishBatch(ctx, make([][]byte, depth))
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	s.ok("stream", "declare", "log")
	s.ok("queue", "pause", "mail")
	for want, args := range map[string][]string{
		"[orders.eu mail orders.asia]": {"--stuck", "--sort", "Depth"},
		"[orders.eu orders.asia]":      {"--filter", "ORDERS.", "--reverse"},
		"[idle log]":                   {"--filter", "^[iL]", "--regex", "--streams"},
		"[mail]":                       {"--offset", "1", "--limit", "1", "--all-vhosts"},
	} {
		found := decode[[]client.QueueStatus](s, append([]string{"queue", "list"}, args...)...)
		if got := fmt.Sprint(lists.Map(found, func(q client.QueueStatus) string { return q.Name })); got != want {
			t.Errorf("%q lists %s, want %s", args, got, want)
		}
	}
	s.fails("not an order; use name, depth", "queue", "list", "--sort", "size")
	s.fails("not a regular expression", "queue", "list", "--filter", "(", "--regex")
	s.matches(`(?s)4 queues, 1 stream.*6 ready.*Stuck: +2 no_consumers, 1 paused\n.*/ +mail +2 +\S+ +paused\n`, "overview")
	if o := decode[client.Overview](s, "overview", "--history", "1m"); o.Totals.Published != 6 || o.Connections < 2 || len(o.History) != 60 {
		t.Errorf("got %+v", o)
	}
}

func TestTraceShowsWhereAMessageWouldGo(t *testing.T) {
	s := withBroker(t)
	s.ok("queue", "declare", "big")
	s.ok("queue", "bind", "big", "amq.topic", "orders.#", "--where", "region = 'asia'")
	s.matches(`amq.topic +big +- +orders.# +- +where region = 'asia'\n\nThe message would reach 1 queue: big.\n$`,
		"exchange", "trace", "amq.topic", "orders.new", "--header", "region=asia")
	s.prints("The message would reach no queue.\n", "exchange", "trace", "amq.topic", "orders.new")
	s.prints(`{"exchanges":[""],"hops":[],"queues":[],"queue_count":0,"truncated":false}`+"\n", "exchange", "trace", "", "small", "--json")
	s.fails("does not exist", "exchange", "trace", "missing", "key")
	s.shows("big 0 0 0 0 0 0B 0 - - 0 0 -", "queue", "list")
	s.shows("/ amq.topic big - orders.# - where region = 'asia'", "binding", "list", "--all-vhosts", "--queue", "big")
	s.prints("[]\n", "binding", "list", "--exchange", "amq.direct", "--json")
	if found := decode[[]client.FoundExchange](s, "exchange", "list", "--filter", "topic"); len(found) != 1 || found[0].Bindings != 1 {
		t.Errorf("got %+v", found)
	}
}

func TestLogIsJSONToItsLastLine(t *testing.T) {
	s := withoutBroker(t)
	s.fails("text or json", "serve", "--log-format", "xml")
	j := s.with("FERRY_LOG_FORMAT=json").job("serve", "--metrics-queues", "-1").start().exits(1)
	var record struct{ Level, Error string }
	if err := json.Unmarshal([]byte(j.stderr.String()), &record); err != nil || record.Level != "ERROR" || !strings.Contains(record.Error, "--metrics-queues") {
		t.Errorf("the log is %q (%v)", &j.stderr, err)
	}
}
