package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/internal/proctest"
)

func TestPublishCarriesPropertiesAndAnyBytes(t *testing.T) {
	s := withBroker(t)
	s.declare("q")
	s.prints(`{"published":1}`+"\n", "publish", "--queue", "q", "--json", "--header", "a=1,b=2", "--id", "m1", "--content-type", "text/plain", "<é>")
	s.given("\xff\xfe\x00\r\n").ok("publish", "--queue", "q")
	s.ok("publish", "--queue", "q", "")
	s.prints(`{"body":"<é>","exchange":"","key":"q","headers":{"a":"1,b=2"},"id":"m1","content_type":"text/plain","redeliveries":0}
{"body_base64":"//4ADQo=","exchange":"","key":"q","redeliveries":0}
{"body":"","exchange":"","key":"q","redeliveries":0}
`, "consume", "q", "--count", "3", "--json")
	s.given(strings.Repeat("x", maxBodyBytes+1)).fails("16 MiB", "publish", "--queue", "q")
	s.fails("missing", "publish", "--queue", "missing", "x")
}

func TestPublishLater(t *testing.T) {
	s := withBroker(t)
	s.declare("q")
	s.ok("publish", "--queue", "q", "--delay", "1h", "much later")
	due := time.Now().Add(time.Second).Truncate(time.Millisecond)
	s.ok("publish", "--queue", "q", "--at", due.Format(time.RFC3339Nano), "soon")
	s.prints("soon\n", "consume", "q", "--count", "1")
	if early := time.Until(due); early > 0 {
		t.Errorf("it came %s early", early)
	}
	if vhosts := decode[[]client.VHost](s, "vhost", "list"); vhosts[0].Delayed != 1 {
		t.Errorf("got %+v", vhosts)
	}
}

func TestLinesAsPeopleSaveThem(t *testing.T) {
	s := withBroker(t)
	s.declare("q")
	files := []string{
		"é\n\nb \n",
		"é\r\n\r\nb \r\n",
		"\ufeffé\n\nb ",
		"\xff\xfe\xe9\x00\r\x00\n\x00\r\x00\n\x00b\x00 \x00", // UTF-16, as PowerShell writes it.
	}
	for _, file := range files {
		s.given(file).prints(`{"published":3}`+"\n", "publish", "--queue", "q", "--lines", "--json")
	}
	s.prints(`{"published":0}`+"\n", "publish", "--queue", "q", "--lines", "--json")
	s.prints(strings.Repeat(files[0], len(files)), "consume", "q", "--idle", "100ms")
}

func TestLinesUpToTheLimit(t *testing.T) {
	s := withBroker(t).with("FERRY_TIMEOUT=1m")
	queue := s.declare("q")
	longest := strings.Repeat("x", maxBodyBytes)
	s.given("a\n"+longest+"\r\n"+longest+"x\nb\n").fails(`line 3: .*16 MiB.*\(2 lines stored\)`, "publish", "--queue", "q", "--lines")
	s.prints("a\n"+longest+"\n", "consume", "q", "--count", "2")
	if info := s.info(queue); info.Ready != 0 {
		t.Errorf("got %+v", info)
	}
}

// pipeInto starts publish --lines on a pipe that stays open, and sends it a first line.
func pipeInto(s shell, queue client.Queue) (*job, io.Writer) {
	s.t.Helper()
	j := s.job("publish", "--queue", queue.Name(), "--lines")
	j.Stdin = nil
	pipe, err := j.StdinPipe()
	if err != nil {
		s.t.Fatal(err)
	}
	j.start()
	fmt.Fprint(pipe, "a\n")
	proctest.Await(s.t, "the line is stored while the pipe is open", func() bool { return s.info(queue).Ready == 1 })
	return j, pipe
}

func TestLinesStopAtAFailureThoughThePipeIsOpen(t *testing.T) {
	s := withBroker(t)
	j, pipe := pipeInto(s, s.declare("q"))
	s.ok("queue", "delete", "q")
	fmt.Fprint(pipe, "b\n")
	j.exits(1).await(&j.stderr, `^ferry: line 2: .*"q".*\(1 line stored\).*\n$`)
}

func TestAnInterruptSendsNoHalfLine(t *testing.T) {
	s := withBroker(t)
	queue := s.declare("q")
	j, pipe := pipeInto(s, queue)
	fmt.Fprint(pipe, "b\nhalf")
	proctest.Await(t, "the second line is stored", func() bool { return s.info(queue).Ready == 2 })
	j.signal(os.Interrupt).exits(130).await(&j.stderr, `line 3: interrupted \(2 lines stored\)`)
	s.prints("a\nb\n", "consume", "q", "--idle", "100ms")
}

func TestLinesGiveUpOnAFrozenCluster(t *testing.T) {
	t.Parallel()
	cluster := proctest.StartCluster(t, 1)
	s := shell{t: t, url: cluster.URL()}.with("FERRY_TIMEOUT=4s")
	j, pipe := pipeInto(s, s.declare("q"))
	fmt.Fprint(pipe, "b\n")
	s.ok("consume", "q", "--count", "2")
	cluster.Freeze(0)
	defer cluster.Thaw(0)
	fmt.Fprint(pipe, "c\n")
	j.exits(1).await(&j.stderr, `line \d: no answer within 4s.*stored, and up to \d more may be\)`)
}

func TestTheAccountOfLinesAfterAFailure(t *testing.T) {
	var outcome linesOutcome
	for _, err := range []error{nil, errors.New("refused"), nil, client.ErrOutcomeUnknown, nil} {
		outcome.record(err)
	}
	if got, want := outcome.err().Error(), "line 2: refused (3 lines stored, 2 of them after this one, and up to 1 more may be)"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func FuzzEachLine(f *testing.F) {
	f.Add("a\r\n\nb\rc\nd")
	f.Fuzz(func(t *testing.T, input string) {
		var got, want []string
		for line := range strings.Lines(input) {
			want = append(want, strings.TrimSuffix(strings.TrimSuffix(line, "\n"), "\r"))
		}
		err := eachLine(iotest.OneByteReader(strings.NewReader(input)), func(line []byte) error {
			got = append(got, string(line))
			return nil
		})
		if err != nil || !slices.Equal(got, want) {
			t.Errorf("got %q and %v, want %q", got, err, want)
		}
	})
}
