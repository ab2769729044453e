package main

import (
	"io"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/internal/proctest"
)

func (s shell) awaitQueue(name string, holds func(client.QueueInfo) bool) {
	s.t.Helper()
	queue := s.dial().Queue(name)
	proctest.Await(s.t, "queue "+name+" is as expected", func() bool { return holds(s.info(queue)) })
}

func (s shell) matches(pattern string, args ...string) {
	s.t.Helper()
	if got := s.ok(args...); !regexp.MustCompile(pattern).MatchString(got) {
		s.t.Fatalf("ferry %q printed\n%.1000s\nwant %s", args, got, pattern)
	}
}

func TestSettingsAndWhereTheyComeFrom(t *testing.T) {
	s := withBroker(t)
	declare := []string{"queue", "declare", "q", "--message-ttl", "7d", "--max-length-bytes", "1GiB", "--dead-letter-queue", "dead", "--single-active-consumer"}
	s.ok(declare...)
	s.ok("policy", "set", "limits", "^q$", "--apply-to", "queues", "--max-length-bytes", "10MB", "--retry-delay", "90s")
	s.ok("queue", "update", "q", "--overflow", "reject-publish", "--disable", "single-active-consumer")
	s.ok(declare...)
	s.shows("limits ^q$ queues 0 max-length-bytes=10000000 retry-delay=1m30s", "policy", "list")
	for _, line := range []string{
		"message-ttl 7d declaration", "max-length-bytes 10000000 policy limits", "overflow reject-publish update",
		`dead-letter-exchange "" declaration`, "single-active-consumer off update",
	} {
		s.shows(line, "queue", "info", "q")
	}
	s.ok("policy", "set", "limits", "^q$", "--max-length", "5", "--at-least-once")
	s.shows("limits ^q$ all 0 max-length=5 at-least-once", "policy", "list")
	s.matches(`"dead-letter-strategy":"at-least-once"`, "definitions", "export")
	otherKind := s.job("policy", "delete", "limits", "--operator").start().exits(0)
	otherKind.await(&otherKind.stderr, "There was no policy")
	s.ok("policy", "delete", "limits")
	s.ok("queue", "update", "q", "--restore", "overflow,single_active_consumer", "--disable", "dead-letter-queue")
	s.matches(`"effective":\{"max_length_bytes":1073741824,"message_ttl":"168h0m0s","single_active_consumer":true\}`, "queue", "info", "q", "--json")
	s.ok("exchange", "declare", "x", "--alternate-exchange", "rest")
	s.shows("x direct no no alternate-exchange=rest", "exchange", "list")

	s.fails("nothing to change", "queue", "update", "q")
	s.fails(`"colour" is no setting`, "queue", "update", "q", "--disable", "colour")
	s.fails("with its unit", "queue", "declare", "q", "--message-ttl", "60000")
	s.fails("drop-head, reject-publish or", "queue", "declare", "q", "--overflow", "spill")
	s.fails("unknown flag", "queue", "declare", "q", "--max-age", "1d")
}

func TestPublishPropertiesSelectorsAndPause(t *testing.T) {
	s := withBroker(t)
	s.ok("queue", "declare", "q", "--max-priority", "9")
	s.ok("queue", "bind", "q", "amq.fanout", "--where", "age >= 18", "--tags", "a || b")
	s.shows("amq.fanout q - - - tags a || b, where age >= 18", "binding", "list")
	s.fails("position|column|character", "queue", "bind", "q", "amq.fanout", "--where", "age >= AND")
	s.fails("empty", "queue", "bind", "q", "amq.fanout", "--where", "")
	s.ok("publish", "--queue", "q", "plain")
	s.fails("drop-unroutable", "publish", "--exchange", "amq.fanout", "--tag", "a", "--header", "age=17", "young")
	s.ok("publish", "--exchange", "amq.fanout", "--tag", "a", "--header", "age=18", "--priority", "3", "--ttl", "1h", "--order-key", "k", "urgent")

	s.ok("queue", "pause", "q")
	s.shows("q 2 0 0 0 0 11B 0 paused", "queue", "info", "q")
	s.prints("", "consume", "q", "--idle", "50ms")
	s.ok("queue", "resume", "q")
	s.prints(`{"body":"urgent","exchange":"amq.fanout","key":"","headers":{"TAGS":"a","age":"18"},`+
		`"order_key":"k","priority":3,"ttl_ns":3600000000000,"redeliveries":0}`+"\n", "get", "q", "--json")
}

func TestRejectRetryPeekAndRedrive(t *testing.T) {
	s := withBroker(t)
	s.ok("queue", "declare", "dead")
	s.ok("queue", "declare", "q", "--dead-letter-queue", "dead")
	s.given("a\nb\x1b[2J\n").ok("publish", "--queue", "q", "--lines", "--tag", "first")
	s.given("c\nd\ne\n").ok("publish", "--queue", "q", "--lines")
	s.prints("a\n", "get", "q", "--reject")
	s.prints("b\x1b[2J\nc\n", "consume", "q", "--count", "2", "--reject")
	s.prints("d\n", "get", "q", "--retry-after", "1d")
	s.prints("e\n", "consume", "q", "--count", "1", "--retry-after", "1d")
	s.awaitQueue("dead", func(q client.QueueInfo) bool { return q.Ready == 3 })
	s.shows("q 0 0 2 0 0 2B 0 -", "queue", "info", "q")

	s.matches(`BODY\n.* rejected in q +a\n.* b\\x1b\[2J\n$`, "queue", "peek", "dead", "--count", "2")
	s.matches(`^\{"body":"d".*"retry_at":.*\n\{"body":"e".*\n$`, "queue", "peek", "q", "--all", "--json")
	s.prints("Moved 2 of 3 messages.\n", "queue", "redrive", "dead", "--tags", "first")
	s.prints(`{"total":1,"examined":1,"moved":1,"skipped":0}`+"\n", "queue", "redrive", "dead", "--json")
	s.prints("a\nb\x1b[2J\nc\n", "consume", "q", "--count", "3")

	s.ok("queue", "declare", "strict", "--delivery-limit", "0")
	s.ok("publish", "--queue", "strict", "poison")
	s.ok("get", "strict", "--retry")
	s.matches(` strict +delivery_limit `, "parked", "list")
	s.matches(` poison\n`, "queue", "peek", "strict", "--parked")
	s.prints("Moved 1 of 1 message.\n", "queue", "redrive", "strict", "--parked")
}

func TestScheduled(t *testing.T) {
	s := withBroker(t)
	s.declare("q")
	for _, id := range []string{"a", "b", "c"} {
		s.ok("publish", "--queue", "q", "--id", id, "--delay", "7d", id)
	}
	s.prints("Cancelled 1 message.\n", "scheduled", "cancel", "a", "unknown")
	s.prints("Rescheduled 1 message.\n", "scheduled", "reschedule", "b", "--now")
	s.prints(`{"rescheduled":1}`+"\n", "scheduled", "reschedule", "c", "--delay", "1w", "--json")
	s.fails("delay at now", "scheduled", "reschedule", "c")
	s.prints("b\n", "consume", "q", "--count", "1")
	s.matches(`^ID .*\nc +\(default\) +q +\S+\n$`, "scheduled", "list")
}

func TestLinesTogether(t *testing.T) {
	s := withBroker(t)
	s.ok("queue", "declare", "q", "--max-length", "5", "--overflow", "reject-publish")
	s.given(numbers(1, 6)).fails(`"q"`, "publish", "--queue", "q", "--lines", "--atomic")
	s.given(numbers(1, 10_001)).fails("line 10001.*nothing was stored", "publish", "--queue", "q", "--lines", "--atomic")
	s.fails("needs --lines", "publish", "--queue", "q", "--atomic", "one")
	id := strings.TrimSpace(s.given(numbers(4, 5)).ok("tx", "prepare", "--group", "g", "--queue", "q", "--lines"))
	s.matches(id+` +g +2 `, "tx", "list")
	s.given(numbers(1, 3)).prints(`{"published":3}`+"\n", "publish", "--queue", "q", "--lines", "--atomic", "--json")
	s.ok("tx", "commit", id)
	s.prints(numbers(1, 5), "consume", "q", "--idle", "50ms")
}

func TestRequestAndReply(t *testing.T) {
	s := withBroker(t)
	s.declare("q")
	s.ok("publish", "--queue", "q", "no request")
	responder := s.with("PATH="+os.Getenv("PATH")).job("reply", "q", "--count", "1", "--", "tr", "a-z", "A-Z").start()
	s.prints("SHOUT\n", "request", "--queue", "q", "shout")
	responder.exits(0).await(&responder.stderr, "asks for no reply")
	s.fails("no reply: no answer within 2s", "request", "--queue", "q", "--timeout", "2s", "anybody?")
	s.fails("not found", "reply", "q", "no-such-program")
}

func TestMove(t *testing.T) {
	s := withBroker(t)
	s.declare("from")
	s.ok("queue", "declare", "to", "--max-length", "3000", "--overflow", "reject-publish")
	s.given(numbers(1, 5000)).ok("publish", "--queue", "from", "--lines", "--header", "h=v")
	s.prints("Moved 10 messages.\n", "queue", "move", "from", "to", "--count", "10")
	s.fails(`"to".*\(2990 messages moved\)`, "queue", "move", "from", "to")
	s.fails(`\(0 messages moved\)`, "queue", "move", "from", "missing")
	s.fails("same queue", "queue", "move", "from", "from")
	s.ok("queue", "update", "to", "--disable", "max-length")
	s.prints(`{"body":"3001","exchange":"","key":"from","headers":{"h":"v"},"redeliveries":0}`+"\n", "get", "from", "--requeue", "--json")
	s.prints(`{"moved":2000}`+"\n", "queue", "move", "from", "to", "--json")
	s.prints("Moved 0 messages.\n", "queue", "move", "from", "to")
	s.prints(`{"body":"1","exchange":"","key":"to","headers":{"h":"v"},"redeliveries":0}`+"\n", "get", "to", "--json")
	s.prints(numbers(2, 5000), "consume", "to", "--idle", "50ms")
}

func TestMessagesInTransitAreNotAnIdleQueue(t *testing.T) {
	s := withBroker(t)
	queue := s.declare("q")
	body := strings.Repeat("x", 8<<20) + "\n" // It takes far longer to arrive than the idle time.
	s.given(body).ok("publish", "--queue", "q", "--lines")
	s.prints(body, "consume", "q", "--idle", "1ms")

	s.ok("publish", "--queue", "q", "leased")
	if _, err := queue.Get(t.Context(), client.Lease(time.Hour)); err != nil {
		t.Fatal(err)
	}
	s.prints("", "consume", "q", "--idle", "100ms", "--timeout", "2s")
}

func TestConsumerPriorityAndExclusive(t *testing.T) {
	s := withBroker(t)
	s.declare("q")
	low := s.job("consume", "q", "--count", "1").start()
	high := s.job("consume", "q", "--count", "3", "--priority", "1").start()
	s.awaitQueue("q", func(q client.QueueInfo) bool { return q.Consumers == 2 })
	s.fails("exclusive|consumer", "consume", "q", "--exclusive")
	s.given(numbers(1, 4)).ok("publish", "--queue", "q", "--lines", "--atomic")
	if got := high.exits(0).stdout.String() + low.exits(0).stdout.String(); got != numbers(1, 4) {
		t.Errorf("the two printed %q", got)
	}
}

func TestABlockedPipeDoesNotDefeatTheConsumerTimeout(t *testing.T) {
	s := withBroker(t)
	s.ok("queue", "declare", "q", "--consumer-timeout", "1s")
	s.given(strings.Repeat("x", 1<<20)).ok("publish", "--queue", "q")
	j := s.job("consume", "q", "--max-extension", "100ms")
	j.Stdout = nil
	pipe, err := j.StdoutPipe()
	if err != nil {
		t.Fatal(err)
	}
	j.start()
	if _, err := pipe.Read(make([]byte, 1)); err != nil {
		t.Fatal(err)
	}
	s.awaitQueue("q", func(q client.QueueInfo) bool { return q.Consumers == 0 && q.Ready == 1 })
	if _, err := io.Copy(io.Discard, pipe); err != nil {
		t.Fatal(err)
	}
	j.exits(1).await(&j.stderr, "see --max-extension")
}
