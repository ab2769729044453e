package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"
)

// A lab is a scratch folder and the processes that run in it.
type lab struct {
	folder    string
	processes []*process
}

type process struct {
	name, log string
	pid       int
	exited    chan struct{}
}

func newLab(parent string) (*lab, error) {
	parent, err := filepath.Abs(parent)
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(parent, 0o700); err != nil {
		return nil, err
	}
	folder, err := os.MkdirTemp(parent, "bench-")
	return &lab{folder: folder}, err
}

func (l *lab) path(name string) string { return filepath.Join(l.folder, name) }

// start runs a program in a process group of its own, so that close reaches its children too.
func (l *lab) start(name string, env []string, program string, args ...string) (*process, error) {
	log, err := os.Create(l.path(name + ".log"))
	if err != nil {
		return nil, err
	}
	defer log.Close() //nolint:errcheck // The child writes it, not we.
	cmd := exec.Command(program, args...)
	cmd.Env, cmd.Dir = env, l.folder
	cmd.Stdout, cmd.Stderr = log, log
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	p := &process{name: name, log: log.Name(), pid: cmd.Process.Pid, exited: make(chan struct{})}
	go func() {
		_ = cmd.Wait() // Its log says why.
		close(p.exited)
	}()
	l.processes = append(l.processes, p)
	return p, nil
}

// close kills the processes and deletes the folder.
func (l *lab) close() error {
	for _, p := range l.processes {
		_ = syscall.Kill(-p.pid, syscall.SIGKILL) // It may be gone already.
	}
	for _, p := range l.processes {
		<-p.exited
	}
	return os.RemoveAll(l.folder)
}

// awaitLog waits until each process has logged the text.
func awaitLog(ctx context.Context, processes []*process, text string) error {
	ctx, cancel := context.WithTimeoutCause(ctx, 2*time.Minute, errors.New("it was not ready within two minutes"))
	defer cancel()
	for _, p := range processes {
		for exited := false; ; {
			log, err := os.ReadFile(p.log)
			if err != nil {
				return err
			}
			if bytes.Contains(log, []byte(text)) {
				break
			}
			if exited {
				return fmt.Errorf("%s did not start; its log ends:\n%s", p.name, log[max(0, len(log)-2000):])
			}
			select {
			case <-time.After(100 * time.Millisecond):
			case <-p.exited:
				exited = true
			case <-ctx.Done():
				return fmt.Errorf("%s: %w", p.name, context.Cause(ctx))
			}
		}
	}
	return nil
}

// freePorts finds distinct loopback ports that nothing listens on.
func freePorts(count int) ([]string, error) {
	var ports []string
	for range count {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return nil, err
		}
		defer listener.Close() //nolint:errcheck // It is held only so that the next port differs.
		ports = append(ports, fmt.Sprint(listener.Addr().(*net.TCPAddr).Port))
	}
	return ports, nil
}

// runTool runs a program to its end, with its output on standard error.
func runTool(ctx context.Context, program string, args ...string) error {
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Stdout, cmd.Stderr = os.Stderr, os.Stderr
	return cmd.Run()
}
