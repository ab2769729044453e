// Package lab runs the processes of a benchmark, and cleans up after them.
package lab

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"time"
)

// A Lab is a scratch folder and the processes that run in it.
type Lab struct {
	Nodes   int    // In each cluster.
	PEMFile string // The nodes' certificate and key, after UseTLS.

	folder    string
	processes []*Process
}

// A Process is a program that a Lab has started.
type Process struct {
	name, log string
	cmd       *exec.Cmd
	exited    chan struct{}
}

// New makes a Lab in the parent folder, or if that is empty, in the Cache.
func New(parent string) (_ *Lab, err error) {
	if parent == "" {
		parent, err = Cache()
	} else {
		parent, err = filepath.Abs(parent)
	}
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(parent, 0o700); err != nil {
		return nil, err
	}
	folder, err := os.MkdirTemp(parent, "bench-")
	return &Lab{Nodes: Nodes, folder: folder}, err
}

// Path returns a name's place in the scratch folder.
func (l *Lab) Path(name string) string { return filepath.Join(l.folder, name) }

// Start runs a program in a process group of its own, so that Close reaches its children too.
func (l *Lab) Start(name string, env []string, program string, args ...string) (*Process, error) {
	log, err := os.Create(l.Path(name + ".log"))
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
	p := &Process{name: name, log: log.Name(), cmd: cmd, exited: make(chan struct{})}
	go func() {
		_ = cmd.Wait() // Its log says why.
		close(p.exited)
	}()
	l.processes = append(l.processes, p)
	return p, nil
}

// Name returns the name that the process was started with.
func (p *Process) Name() string { return p.name }

// PID returns the process's id.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Signal reaches the process and its children.
func (p *Process) Signal(signal syscall.Signal) error { return syscall.Kill(-p.PID(), signal) }

// Kill ends processes at once, as a crash would.
func (l *Lab) Kill(processes ...*Process) {
	for _, p := range processes {
		_ = p.Signal(syscall.SIGKILL) // It may be gone already.
	}
	for _, p := range processes {
		<-p.exited
	}
	l.processes = slices.DeleteFunc(slices.Clone(l.processes), func(p *Process) bool { return slices.Contains(processes, p) })
}

// StartAgain runs the program of a process that has been killed.
func (l *Lab) StartAgain(p *Process) (*Process, error) {
	return l.Start(p.name, p.cmd.Env, p.cmd.Path, p.cmd.Args[1:]...)
}

// Close kills the processes and deletes the folder.
func (l *Lab) Close() error {
	l.Kill(l.processes...)
	return os.RemoveAll(l.folder)
}

// AwaitLog waits until each process has logged the text.
func AwaitLog(ctx context.Context, processes []*Process, text string) error {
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

// FreePorts finds distinct loopback ports that nothing listens on.
func FreePorts(count int) ([]string, error) {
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

// RunTool runs a program to its end, with its output on standard error.
func RunTool(ctx context.Context, program string, args ...string) error {
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Stdout, cmd.Stderr = os.Stderr, os.Stderr
	return cmd.Run()
}
