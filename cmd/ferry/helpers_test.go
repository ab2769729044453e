package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/ferrytest"
	"github.com/ferrymq/ferry/internal/proctest"
)

// A shell runs the real binary with FERRY_URL set, and with none of the test's own environment.
type shell struct {
	t     *testing.T
	url   string
	env   []string
	stdin string
}

// withBroker is a shell with a broker of its own.
func withBroker(t *testing.T) shell {
	t.Helper()
	t.Parallel()
	return shell{t: t, url: ferrytest.Start(t)}
}

// withoutBroker is a shell whose URL leads to a port that never answers.
func withoutBroker(t *testing.T) shell {
	t.Helper()
	t.Parallel()
	return shell{t: t, url: "ferry://" + listen(t, "127.0.0.1:0").Addr().String()}
}

func listen(t *testing.T, address string) net.Listener {
	t.Helper()
	listener, err := net.Listen("tcp", address)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	return listener
}

func (s shell) with(env ...string) shell {
	s.env = append(s.env[:len(s.env):len(s.env)], env...)
	return s
}

func (s shell) given(stdin string) shell {
	s.stdin = stdin
	return s
}

func (s shell) as(user, password string) shell {
	s.url = "ferry://" + user + ":" + password + "@" + urlParts.FindStringSubmatch(s.url)[2]
	return s
}

// A job is one run of the binary.
type job struct {
	*exec.Cmd
	t              *testing.T
	stdout, stderr output
}

type output struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (o *output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.Write(p)
}

func (o *output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.String()
}

func (s shell) job(args ...string) *job {
	program := proctest.Binary(s.t)
	ctx, cancel := context.WithTimeout(s.t.Context(), 90*time.Second)
	j := &job{Cmd: exec.CommandContext(ctx, program, args...), t: s.t}
	s.t.Cleanup(func() {
		cancel()
		_ = j.Wait() // The test has usually done so.
	})
	j.Dir = s.t.TempDir()
	j.Env = append([]string{"FERRY_URL=" + s.url, "GORACE=atexit_sleep_ms=0"}, s.env...)
	j.Stdin, j.Stdout, j.Stderr = strings.NewReader(s.stdin), &j.stdout, &j.stderr
	return j
}

func (j *job) start() *job {
	j.t.Helper()
	if err := j.Start(); err != nil {
		j.t.Fatal(err)
	}
	return j
}

func (j *job) signal(signal os.Signal) *job {
	j.t.Helper()
	if err := j.Process.Signal(signal); err != nil {
		j.t.Fatal(err)
	}
	return j
}

func (j *job) exits(want int) *job {
	j.t.Helper()
	_ = j.Wait() // The exit code is checked.
	if got := j.ProcessState.ExitCode(); got != want {
		j.t.Fatalf("ferry %q exited with %d, want %d\n%.1000s\n%s", j.Args[1:], got, want, &j.stdout, &j.stderr)
	}
	return j
}

// await waits for a pattern in some output, and returns its first group.
func (j *job) await(o *output, pattern string) string {
	j.t.Helper()
	var match []string
	proctest.Await(j.t, fmt.Sprintf("ferry %q prints %s", j.Args[1:], pattern), func() bool {
		match = regexp.MustCompile(pattern).FindStringSubmatch(o.String())
		return match != nil
	})
	return match[len(match)-1]
}

// ok runs a command that must succeed, and returns its standard output.
func (s shell) ok(args ...string) string {
	s.t.Helper()
	return s.job(args...).start().exits(0).stdout.String()
}

func (s shell) prints(want string, args ...string) {
	s.t.Helper()
	if got := s.ok(args...); got != want {
		s.t.Fatalf("ferry %q printed\n%.500q, want\n%.500q", args, got, want)
	}
}

// shows checks for a line in the output, whatever the width of its spaces.
func (s shell) shows(want string, args ...string) {
	s.t.Helper()
	got := s.ok(args...)
	for line := range strings.Lines(got) {
		if strings.Join(strings.Fields(line), " ") == want {
			return
		}
	}
	s.t.Fatalf("ferry %q printed\n%swithout the line %q", args, got, want)
}

// fails runs a command that must fail with one line, which matches pattern, and returns that line.
func (s shell) fails(pattern string, args ...string) string {
	s.t.Helper()
	j := s.job(args...).start().exits(1)
	got := j.stderr.String()
	if !regexp.MustCompile(`^ferry: .*`+pattern+`.*\n$`).MatchString(got) || j.stdout.String() != "" {
		s.t.Fatalf("ferry %q printed %q and the error %q, want one line with %s", args, &j.stdout, got, pattern)
	}
	return got
}

func decode[T any](s shell, args ...string) (value T) {
	s.t.Helper()
	out := s.ok(append(args, "--json")...)
	if err := json.Unmarshal([]byte(out), &value); err != nil {
		s.t.Fatalf("ferry %q printed %q: %v", args, out, err)
	}
	return value
}

func (s shell) dial() *client.Conn {
	s.t.Helper()
	conn, err := client.Dial(s.t.Context(), s.url)
	if err != nil {
		s.t.Fatal(err)
	}
	s.t.Cleanup(func() { _ = conn.Close() })
	return conn
}

func (s shell) declare(name string) client.Queue {
	s.t.Helper()
	queue, err := s.dial().DeclareQueue(s.t.Context(), name)
	if err != nil {
		s.t.Fatal(err)
	}
	return queue
}

func (s shell) info(queue client.Queue) client.QueueInfo {
	s.t.Helper()
	info, err := queue.Info(s.t.Context())
	if err != nil {
		s.t.Fatal(err)
	}
	return info
}

// numbers is a line for each number from first to last.
func numbers(first, last int) string {
	var lines strings.Builder
	for n := first; n <= last; n++ {
		fmt.Fprintln(&lines, n)
	}
	return lines.String()
}
