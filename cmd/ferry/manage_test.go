package main

import (
	"slices"
	"strings"
	"testing"

	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/internal/proctest"
)

func TestQueues(t *testing.T) {
	s := withBroker(t)
	s.prints("[]\n", "queue", "list", "--json")
	s.prints("", "queue", "declare", "orders")
	s.fails("auto", "queue", "declare", "orders", "--auto-delete")
	s.given("a\nb\n").ok("publish", "--queue", "orders", "--lines")
	s.matches(`^\[\{"name":"orders","exclusive":false,"auto_delete":false,"ready":2,"unacked":0,"consumers":0,`+
		`"retrying":0,"parked":0,"dead_letters":0,"bytes":2,"paused":false,"configuration":\{"effective":\{\},"declared":\{\}\},"vhost":"/",`+
		`"totals":\{"published":2,"delivered":0,"redelivered":0,"acknowledged":0\},"rates":\{.*\},"oldest_ns":\d+,`+
		`"stuck":\{"reason":"no_consumers","words":"no consumers"\}\}\]\n$`, "queue", "list", "--json")
	s.matches(`\norders +2 +0 +0 +0 +0 +2B +0 +- +\S+ +[\d.]+ +0 +no consumers\n`, "queue", "list")
	if info := decode[client.QueueInfo](s, "queue", "info", "orders"); info.Ready != 2 {
		t.Errorf("got %+v", info)
	}
	s.fails("orders", "queue", "delete", "orders", "--if-empty")
	s.prints("Discarded 2 messages.\n", "queue", "purge", "orders")
	s.prints(`{"discarded":0}`+"\n", "queue", "delete", "orders", "--json")
	s.fails("orders", "queue", "info", "orders")
	name := strings.TrimSpace(s.ok("queue", "declare"))
	s.shows(name+" 0 0 0 0 0 0B 0 -", "queue", "info", name)
}

func TestExchangesAndBindings(t *testing.T) {
	s := withBroker(t)
	s.ok("exchange", "declare", "shop", "--type", "topic")
	s.ok("exchange", "declare", "sorter", "--type", "headers", "--internal")
	s.fails("--type.*fanout", "exchange", "declare", "other", "--type", "magic")
	s.shows("sorter headers no yes -", "exchange", "list")
	s.ok("queue", "declare", "asia")
	s.ok("queue", "declare", "urgent")
	s.ok("queue", "bind", "asia", "shop", "orders.asia.*")
	s.ok("exchange", "bind", "sorter", "shop", "#")
	s.ok("queue", "bind", "urgent", "sorter", "--any", "--header", "speed=fast", "--header", "note=\x1b[2J")
	s.shows("shop asia - orders.asia.* - -", "binding", "list")
	if table := s.ok("binding", "list"); strings.Contains(table, "\x1b") || !strings.Contains(table, `\x1b[2J`) {
		t.Errorf("the escape is not spelled out in %q", table)
	}

	s.ok("publish", "--exchange", "shop", "--key", "orders.asia.china", "one order")
	s.ok("publish", "--exchange", "shop", "--key", "orders.europe", "--header", "speed=fast", "in a hurry")
	s.prints("one order\n", "consume", "asia", "--count", "10", "--idle", "100ms")
	s.prints("in a hurry\n", "get", "urgent")
	s.fails("orders.europe.*--drop-unroutable", "publish", "--exchange", "shop", "--key", "orders.europe", "lost")
	s.ok("publish", "--exchange", "shop", "--key", "orders.europe", "--drop-unroutable", "dropped")

	s.fails("shop", "exchange", "delete", "shop", "--if-unused")
	s.ok("queue", "unbind", "asia", "shop", "orders.asia.*")
	s.ok("queue", "unbind", "urgent", "sorter", "--any", "--header", "speed=fast", "--header", "note=\x1b[2J")
	s.ok("exchange", "unbind", "sorter", "shop", "#")
	s.prints("[]\n", "binding", "list", "--json")
	s.ok("exchange", "delete", "shop")
	if slices.ContainsFunc(decode[[]client.ExchangeInfo](s, "exchange", "list"), func(x client.ExchangeInfo) bool { return x.Name == "shop" }) {
		t.Error("the exchange is still listed")
	}
}

func TestTransactions(t *testing.T) {
	s := withBroker(t)
	s.declare("orders")
	id := strings.TrimSpace(s.ok("tx", "prepare", "--group", "billing", "--queue", "orders", "paid"))
	s.given("refused").prints(`{"id":"mine"}`+"\n", "tx", "prepare", "--group", "billing", "--queue", "orders", "--tx-id", "mine", "--json")
	s.fails("no message ready", "get", "orders")
	if table := s.ok("tx", "list"); !strings.Contains(table, id) || !strings.Contains(table, "mine") {
		t.Errorf("got %s", table)
	}
	s.ok("tx", "commit", id)
	s.ok("tx", "rollback", "mine")
	s.fails("mine", "tx", "commit", "mine")
	s.prints("[]\n", "tx", "list", "--json")
	s.prints("paid\n", "consume", "orders", "--idle", "100ms")
}

func TestParked(t *testing.T) {
	s := withBroker(t)
	s.declare("orders")
	for _, id := range []string{"keep", "drop"} {
		s.ok("tx", "prepare", "--group", "billing", "--queue", "orders", "--tx-id", id, "--id", id, id)
	}
	s.ok("queue", "delete", "orders")
	s.fails("parked", "tx", "commit", "keep")
	s.fails("parked", "tx", "commit", "drop")
	parked := decode[[]client.Parked](s, "parked", "list")
	if table := s.ok("parked", "list"); len(parked) != 2 || parked[1].MessageID != "drop" || !strings.Contains(table, parked[1].ID) {
		t.Fatalf("got %+v and\n%s", parked, table)
	}
	s.fails("ids or --all", "parked", "discard")
	s.prints("Discarded 1 message.\n", "parked", "discard", parked[1].ID)
	s.declare("orders")
	s.prints(`{"retried":1}`+"\n", "parked", "retry", "--all", "--json")
	s.prints("keep\n", "consume", "orders", "--count", "1")
	s.prints("[]\n", "parked", "list", "--json")
}

func TestUsers(t *testing.T) {
	s := withBroker(t)
	if hint := s.given("first\r\n").job("user", "add", "alice").start().exits(0).stderr.String(); !strings.Contains(hint, "ferry user grant") {
		t.Errorf("the hint is %q", hint)
	}
	alice := s.as("alice", "first")
	alice.fails("alice", "queue", "declare", "mine")
	s.fails("say what to allow", "user", "grant", "alice")
	s.ok("user", "grant", "alice", "--configure", "^mine$")
	alice.ok("queue", "declare", "mine")
	alice.fails("alice", "queue", "declare", "yours")
	s.ok("user", "promote", "alice")
	alice.shows("alice administrator / configure='^mine$' write='' read='' -", "user", "list")
	s.ok("user", "demote", "alice")
	s.ok("user", "grant", "alice", "--all")
	s.shows("alice - / configure='.*' write='.*' read='.*' -", "user", "list")
	alice.given("second").ok("user", "passwd", "alice", "--password-stdin")
	alice.fails("password", "queue", "list")
	s.as("alice", "second").ok("queue", "list")
	s.ok("user", "revoke", "alice")
	s.shows("alice - - -", "user", "list")
	s.ok("user", "delete", "alice")
	if users := decode[[]client.User](s, "user", "list"); len(users) != 1 || users[0].Name != "guest" {
		t.Errorf("got %+v", users)
	}
}

func TestVirtualHosts(t *testing.T) {
	s := withBroker(t)
	const name = "team/a@b"
	s.ok("vhost", "add", name)
	s.with("FERRY_VHOST="+name).ok("queue", "declare", "orders")
	s.prints("[]\n", "queue", "list", "--json")
	s.with("FERRY_VHOST=other").shows("orders 0 0 0 0 0 0B 0 - - 0 0 -", "queue", "list", "--vhost", name)
	s.shows(name+" 0B - 1 0 0 0 - - - - -", "vhost", "list")
	s.ok("user", "grant", "guest", "--vhost", name, "--read", "x")
	s.shows("guest administrator / configure='.*' write='.*' read='.*'; "+name+" configure='' write='' read='x' -", "user", "list")
	s.ok("vhost", "delete", name)
	s.ok("vhost", "delete", "/")
	s.prints("[]\n", "vhost", "list", "--json")
	s.ok("vhost", "add", "/")
}

func TestClusterStatusNeedsNoMajority(t *testing.T) {
	t.Parallel()
	cluster := proctest.StartCluster(t, 3)
	s := shell{t: t, url: cluster.NodeURL(0)}
	if table := s.ok("cluster", "status"); strings.Count(table, " leader ") != 1 || strings.Count(table, " follower ") != 2 {
		t.Errorf("got\n%s", table)
	}
	if table := s.ok("cluster", "verify"); strings.Count(table, "\nn") != 3 {
		t.Errorf("the digests are:\n%s", table)
	}
	cluster.Kill(1)
	cluster.Kill(2)
	if status := decode[client.Cluster](s, "cluster", "status"); len(status.Nodes) != 3 {
		t.Errorf("got %+v", status)
	}
}
