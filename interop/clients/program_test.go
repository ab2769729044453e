//go:build interop

package clients

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

// lifetime is how long a program may run before it counts as hung.
const lifetime = 3 * time.Minute

// A program is a command line, and the folder to run it in.
type program struct {
	dir  string
	args []string
}

// javaProgram names a main class in a Maven module.
func javaProgram(t *testing.T, module, class string) program {
	t.Helper()
	target := filepath.Join(jvm.dir(t), module, "target")
	libraries, err := os.ReadFile(filepath.Join(target, "classpath"))
	if err != nil {
		t.Fatal(err)
	}
	// The optimizing compiler would only take processor time from such short runs.
	return program{target, []string{"java", "-XX:TieredStopAtLevel=1", "-classpath", "classes:" + string(libraries), class}}
}

// command gives the program the broker's URLs in AMQP_URLS. It dies with its children when the test ends.
func (p program) command(t *testing.T, b broker, args ...string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(t.Context(), lifetime)
	t.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, p.args[0], p.args[1:]...)
	cmd.Args, cmd.Dir = append(cmd.Args, args...), p.dir
	cmd.Env = append(cmd.Environ(), "AMQP_URLS="+strings.Join(b.urls(), ","))
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	return cmd
}

// run returns all that the program printed, and fails the test unless it exits cleanly.
func (p program) run(t *testing.T, b broker, args ...string) string {
	t.Helper()
	output, err := p.command(t, b, args...).CombinedOutput()
	if err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	return string(output)
}

// A dialogue is a running program that reads the name of a step from each line, and answers "ok" if its checks pass.
type dialogue struct {
	steps   io.Writer
	answers *bufio.Scanner
	kill    func()
}

// start begins a dialogue. A failed test prints the program's standard error.
func (p program) start(t *testing.T, b broker) dialogue {
	t.Helper()
	var stderr strings.Builder
	cmd := p.command(t, b)
	cmd.Stderr = &stderr
	steps, err := cmd.StdinPipe()
	check(t, err)
	answers, err := cmd.StdoutPipe()
	check(t, err)
	check(t, cmd.Start())
	kill := sync.OnceFunc(func() { _, _ = cmd.Cancel(), cmd.Wait() }) // Its answers count, not its exit code.
	t.Cleanup(func() {
		if kill(); t.Failed() {
			t.Logf("the program's errors:\n%s", &stderr)
		}
	})
	return dialogue{steps, bufio.NewScanner(answers), kill}
}

func (d dialogue) do(t *testing.T, step string) {
	t.Helper()
	_, err := fmt.Fprintln(d.steps, step)
	check(t, err)
	if !d.answers.Scan() {
		t.Fatalf("%s: the program exited, or ran for over %v", step, lifetime)
	}
	if answer := d.answers.Text(); answer != "ok" {
		t.Fatalf("%s: %s", step, answer)
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
