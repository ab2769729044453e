package main

import (
	"reflect"
	"testing"
	"time"

	"github.com/ferrymq/ferry/client"
)

func TestStreamsAndGroups(t *testing.T) {
	s := withBroker(t)
	s.ok("stream", "declare", "log", "--max-age", "7d")
	s.fails("partitions=1.*partitions=2", "stream", "declare", "log", "--max-age", "7d", "--partitions", "2")
	s.ok("stream", "bind", "log", "amq.fanout")
	s.given(numbers(0, 8)).ok("publish", "--stream", "log", "--lines")
	s.ok("publish", "--exchange", "amq.fanout", "--header", "size=big", "9")
	s.shows("log 1 10 10B 0", "stream", "list")
	s.shows("max-age 7d declaration", "stream", "info", "log")

	s.prints(numbers(0, 9), "stream", "read", "log", "--idle", "50ms")
	s.prints(numbers(4, 5), "stream", "read", "log", "--from", "4", "--count", "2")
	s.prints("", "stream", "read", "log", "--from", "next", "--idle", "50ms")
	got := decode[struct {
		Body   string
		Offset int
	}](s, "stream", "read", "log", "--from", "1h ago", "--where", "size = 'big'", "--count", "1")
	if got.Body != "9" || got.Offset != 9 {
		t.Errorf("read %+v", got)
	}

	s.prints(numbers(0, 2), "stream", "read", "log", "--group", "g", "--count", "3")
	s.shows("log g 0 7 -", "group", "list")
	s.prints(numbers(3, 9), "stream", "read", "log", "--group", "g", "--idle", "50ms")
	s.ok("group", "rewind", "log", "g", "--to", "2")
	s.shows("0 2 8 -", "group", "info", "log", "g")
	s.fails("offset 11 is past the end", "group", "rewind", "log", "g", "--to", "11")
	s.fails("required flag.*to", "group", "rewind", "log", "g")

	s.ok("stream", "update", "log", "--max-length-bytes", "4")
	j := s.job("stream", "read", "log", "--group", "g", "--count", "4").start().exits(0)
	if out, warning := j.stdout.String(), j.stderr.String(); out != numbers(6, 9) || warning != "ferry: retention removed 4 messages of partition 0 unread\n" {
		t.Errorf("printed %q and %q", out, warning)
	}
	s.ok("group", "delete", "log", "g")
	s.prints("[]\n", "group", "list", "log", "--json")
	s.prints("Discarded 4 messages.\n", "stream", "delete", "log")
}

func TestQueuesAndStreamsAreNotTakenForEachOther(t *testing.T) {
	s := withBroker(t)
	s.ok("stream", "declare", "log")
	s.ok("queue", "declare", "jobs")
	s.ok("publish", "--stream", "log", "logged")
	s.ok("publish", "--queue", "jobs", "queued")
	s.fails("is a stream", "queue", "update", "log", "--max-length-bytes", "1")
	s.fails("is a stream", "queue", "delete", "log")
	s.fails("is a queue", "stream", "update", "jobs", "--max-length-bytes", "1")
	s.fails("is a queue", "stream", "delete", "jobs")
	s.fails(`stream "gone" does not exist`, "stream", "update", "gone", "--max-age", "1d")
	s.prints("logged\n", "stream", "read", "log", "--count", "1")
	s.prints("queued\n", "consume", "jobs", "--count", "1")
}

func TestNumbersAreDecimal(t *testing.T) {
	s := withBroker(t)
	s.ok("stream", "declare", "ten", "--partitions", "010")
	s.ok("stream", "declare", "many", "--partitions", "1,000")
	s.shows("ten 10 0 0B 0", "stream", "list")
	s.shows("many 1000 0 0B 0", "stream", "list")
	s.fails("give a whole number;", "stream", "read", "ten", "--count", "1.5")
	s.fails("out of range", "publish", "--stream", "ten", "--priority", "256", "x")
}

func TestPositionsAsPeopleTypeThem(t *testing.T) {
	now := time.Date(2030, 1, 31, 9, 0, 0, 0, time.UTC)
	for text, want := range map[string]client.Start{
		"First": client.FromFirst(), " next": client.FromNext(), "0": client.FromOffset(0), "1,500": client.FromOffset(1500),
		"2h ago": client.FromTime(now.Add(-2 * time.Hour)), "1d": client.FromTime(now.Add(-day)), "2030-01-31T09:00:00Z": client.FromTime(now),
		"2 Hours Ago": client.FromTime(now.Add(-2 * time.Hour)), "2030-01-31 09:00:00Z": client.FromTime(now),
	} {
		if got, err := parseStart(text, now); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%q gave %v, %v", text, got, err)
		}
	}
	for _, text := range []string{"", "last", "-1", "-1h", "1.5", "2030-01-31", "ago"} {
		if got, err := parseStart(text, now); err == nil {
			t.Errorf("%q gave %v", text, got)
		}
	}
}
