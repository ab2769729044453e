package main

import (
	"testing"

	"github.com/ferrymq/ferry/client"
)

func TestDetailsSurviveAMoveByAnotherUser(t *testing.T) {
	s := withBroker(t)
	s.declare("a")
	s.declare("b")
	s.fails("login", "publish", "--queue", "a", "--user-id", "ann", "m")
	s.ok("publish", "--queue", "a", "--content-encoding", "gzip", "--type", "order", "--app-id", "shop", "--user-id", "guest",
		"--timestamp", "1970-01-01T00:01:00Z", "--delivery-mode", "2", "m")
	want := client.Details{ContentEncoding: "gzip", Type: "order", AppID: "shop", UserID: "guest", Timestamp: 60, DeliveryMode: 2}
	check := func(queue string) {
		t.Helper()
		if got := decode[struct{ Details client.Details }](s, "queue", "peek", queue).Details; got != want {
			t.Errorf("queue %s has %+v, want %+v", queue, got, want)
		}
	}
	s.ok("queue", "move", "a", "b")
	check("b")
	s.given("secret").ok("user", "add", "mover")
	s.ok("user", "grant", "mover", "--all")
	s.as("mover", "secret").ok("queue", "move", "b", "a")
	want.UserID = ""
	check("a")
}

func TestConsistentHashExchange(t *testing.T) {
	s := withBroker(t)
	queue := s.declare("shard")
	s.fails("message_id, correlation_id or timestamp", "exchange", "declare", "x", "--type", "consistent-hash", "--hash-property", "type")
	s.fails("hashes nothing", "exchange", "declare", "x", "--hash-header", "h")
	s.ok("exchange", "declare", "x", "--type", "consistent-hash", "--hash-property", "message_id")
	exchanges := decode[[]client.ExchangeInfo](s, "exchange", "list")
	if x := exchanges[len(exchanges)-1]; formatExchangeType(x) != "consistent-hash,hash-property=message_id" {
		t.Errorf("the exchange is listed as %+v", x)
	}
	s.fails("weights", "queue", "bind", "shard", "x")
	s.ok("queue", "bind", "shard", "x", "10")
	s.ok("publish", "--exchange", "x", "--id", "1", "m")
	if ready := s.info(queue).Ready; ready != 1 {
		t.Errorf("the only queue has %d messages, want 1", ready)
	}
}
