package main

import (
	"strings"
	"testing"

	"github.com/ferrymq/ferry/internal/proctest"
)

func TestMisuseIsOneLineAndAFailure(t *testing.T) {
	s := withoutBroker(t)
	for line, want := range map[string]string{
		"nonsense":                                `unknown command "nonsense"`,
		"help queue lst":                          "did you mean `ferry queue list`",
		"queue lst":                               "did you mean `ferry queue list`",
		"completion nonsense":                     `unknown command "nonsense"`,
		"queue list --nonsense":                   "unknown flag.*ferry queue list --help",
		"pubish --queue q x":                      "did you mean `ferry publish`",
		"queue create q --expires 1h":             "did you mean `ferry queue declare`",
		"publish --qeue q x":                      `did you mean --queue\?`,
		"publish -queue q x":                      `did you mean --queue\?`,
		"queue declare q --ttl 1h":                `did you mean --message-ttl\?`,
		"consume --queue q":                       "as an argument: `ferry consume QUEUE`",
		"publish q x":                             "name a queue with --queue",
		"restore missing":                         "no such file.*give a file",
		"restore missing --url ferry://elsewhere": "takes no --url",
		"queue list --timeout 200ms":              "gRPC port.*FERRY_URL.*`ferry dev`",
		"queue bind q":                            "EXCHANGE is missing",
		"queue list --timeout 0":                  "--timeout",
		"publish hello":                           "give --queue, or --exchange",
		"publish --queue q --exchange x hello":    "one way or the other",
		"publish --queue q --lines hello":         "takes no argument",
		"publish --queue q --header bare x":       "name=value",
		"publish --queue q --at 2030-01-01 x":     "RFC 3339",
		"publish --queue q --delay -1s x":         "--delay",
		"tx prepare --queue q x":                  "--group",
		"consume q --count 0":                     "--count",
		"bench --size 3":                          "--size is 3",
		"dev --port-offset 60000":                 "--port-offset",
		"user add alice":                          "password.*empty",
	} {
		s.fails(want, strings.Fields(line)...)
	}
	s.with("FERRY_TIMEOUT=soon").fails("FERRY_TIMEOUT", "queue", "list")
}

func TestAMistypedNameIsPointedOut(t *testing.T) {
	s := withBroker(t)
	s.fails("does not exist.*`ferry queue list`", "publish", "--queue", "ordres", "x")
	s.fails("does not exist.*`ferry exchange list`", "publish", "--exchange", "shpo", "x")
	s.declare("q")
	s.fails("an update or a policy", "queue", "declare", "q", "--max-length", "1")
	for kind, create := range map[string]string{
		"queue": "declare x", "stream": "declare x", "exchange": "declare x", "policy": "set x x --max-length 1", "user": "add x --no-password", "vhost": "add x",
	} {
		s.ok(strings.Fields(kind + " " + create)...)
		for _, want := range []string{"", "There was no " + kind + " \"x\". `ferry " + kind + " list` gives the names.\n"} {
			if got := s.job(kind, "delete", "x").start().exits(0).stderr.String(); got != want {
				t.Errorf("got %q, want %q", got, want)
			}
		}
	}
}

func TestPasswordsAreNeverPrinted(t *testing.T) {
	s := withoutBroker(t).as("alice", "hunter2")
	for _, out := range []string{
		s.ok("--help"),
		s.ok("queue", "list", "--help"),
		s.fails("no answer within 200ms.*127.0.0.1", "queue", "list", "--timeout", "200ms"),
		s.with("FERRY_URL=ferry://alice:hunter2@127.0.0.1:port").fails("bad URL", "queue", "list"),
		s.fails("unknown command", s.url),
		s.fails("too many arguments", "user", "add", "alice", "hunter2"),
	} {
		if strings.Contains(out, "hunter2") {
			t.Errorf("the password is in %q", out)
		}
	}
}

func TestVersion(t *testing.T) {
	s := withoutBroker(t)
	version := decode[build](s, "version").Release
	if out := s.ok("version"); version == "" || !strings.HasPrefix(out, "ferry "+version) {
		t.Errorf("got %q, and %q in JSON", out, version)
	}
}

func TestCompletion(t *testing.T) {
	s := withBroker(t)
	s.declare("orders")
	s.declare("refunds")
	s.ok("exchange", "declare", "shop")
	for want, words := range map[string][]string{
		"orders": {"consume", "o"}, "shop": {"queue", "bind", "orders", "s"}, "orders\nrefunds": {"publish", "--queue", ""},
	} {
		// On a busy machine, completion may give up and offer nothing.
		proctest.Await(t, "completion offers "+want, func() bool { return s.ok(append([]string{"__complete"}, words...)...) == want+"\n:4\n" })
	}
	s.prints(":4\n", "__complete", "consume", "--timeout", "1h", "--url", "ferry://"+listen(t, "127.0.0.1:0").Addr().String(), "")
	if script := s.ok("completion", "bash"); !strings.Contains(script, "__start_ferry") {
		t.Errorf("the script for bash is %.200q", script)
	}
}

func TestTextCannotSteerATerminal(t *testing.T) {
	const hostile = "é\x1b[2J\t\n\u009b\u202e\xff"
	if got, want := printable(hostile), `é\x1b[2J\t\n\u009b\u202e\xff`; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	if got, err := jsonLine("£\x1b\u009b<"); err != nil || string(got) != `"£\u001b\u009b<"`+"\n" {
		t.Errorf("got %q, %v", got, err)
	}
}
