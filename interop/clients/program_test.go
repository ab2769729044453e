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

// A target is a broker, which programs find through their environment.
type target interface{ environment() []string }

// java names a main class in one of the project's Maven modules. The program gets a home folder of its own.
func (p project) java(t *testing.T, module, class string) program {
	t.Helper()
	built := filepath.Join(p.dir(t), module, "target")
	libraries, err := os.ReadFile(filepath.Join(built, "classpath"))
	if err != nil {
		t.Fatal(err)
	}
	// The optimizing compiler would only take processor time from such short runs. RocketMQ 4.8.0's Netty reaches into java.nio.
	return program{built, []string{
		"java", "-XX:TieredStopAtLevel=1", "-Xmx768m", "--add-opens=java.base/java.nio=ALL-UNNAMED",
		"-Duser.home=" + t.TempDir(), "-classpath", "classes:" + string(libraries), class,
	}}
}

// command tells the program where the broker is. It dies with its children when the test ends.
func (p program) command(t *testing.T, b target, args ...string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(t.Context(), lifetime)
	t.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, p.args[0], p.args[1:]...)
	cmd.Args, cmd.Dir = append(cmd.Args, args...), p.dir
	cmd.Env = append(cmd.Environ(), b.environment()...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	return cmd
}

// run returns all that the program printed, and fails the test unless it exits cleanly.
func (p program) run(t *testing.T, b target, args ...string) string {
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
func (p program) start(t *testing.T, b target) dialogue {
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
