//go:build interop && linux

package deploy_test

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/ferrymq/ferry/internal/must"
)

// run returns a command's standard output, and fails the test unless it succeeds.
func run(t *testing.T, args ...string) string {
	t.Helper()
	var complaints bytes.Buffer
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Stderr = &complaints
	output, err := cmd.Output()
	if err != nil {
		t.Fatalf("%v: %v (docs/deploy.md says how to get the tools)\n%s%s", args, err, output, &complaints)
	}
	return string(output)
}

// refused fails the test unless the command fails, and gives the reason.
func refused(t *testing.T, reason string, args ...string) {
	t.Helper()
	if output, err := exec.Command(args[0], args[1:]...).CombinedOutput(); err == nil || !strings.Contains(string(output), reason) {
		t.Errorf("%v: got %v, want %q in:\n%s", args, err, reason, output)
	}
}

func write(t *testing.T, path, content string) string {
	t.Helper()
	must.Succeed(t, os.MkdirAll(filepath.Dir(path), 0o755))
	must.Succeed(t, os.WriteFile(path, []byte(content), 0o644))
	return path
}

// A daemon runs until it is stopped or the test ends. A failed test prints the end of its log.
type daemon struct{ *exec.Cmd }

func startDaemon(t *testing.T, name string, cmd *exec.Cmd) daemon {
	t.Helper()
	var log bytes.Buffer
	cmd.Stdout, cmd.Stderr = &log, &log
	must.Succeed(t, cmd.Start())
	t.Cleanup(func() {
		_, _ = cmd.Process.Kill(), cmd.Wait() // It may have been stopped.
		if t.Failed() {
			t.Logf("log of %s:\n%s", name, log.Bytes()[max(0, log.Len()-4000):])
		}
	})
	return daemon{cmd}
}

// stop sends SIGTERM, and fails the test unless the process exits cleanly within its grace period.
func (d daemon) stop(t *testing.T, grace time.Duration) {
	t.Helper()
	must.Succeed(t, d.Process.Signal(syscall.SIGTERM))
	defer time.AfterFunc(grace, func() { _ = d.Process.Kill() }).Stop()
	must.Succeed(t, d.Wait())
}
