package cluster

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"

	"github.com/ferrymq/ferry/jepsen/agent"
)

// A process is one run of a node. The cluster's mutex guards it.
type process struct {
	cmd      *exec.Cmd
	name     string
	stdin    io.Writer
	log      string
	logStart int64
	exited   chan struct{}

	orders        []byte // The last that it was sent.
	paused        bool
	ended         syscall.Signal // The last that it was sent to end it.
	hung          bool           // It has had a disk that hangs.
	retiring      bool
	down, crashed bool
}

func (c *Cluster) enforce(n Node, s State) {
	p := c.processes[n]
	if p == nil || p.down {
		// One that a fault of its disk has ended stays down while that lasts.
		if s.End != 0 || p != nil && (p.crashed || p.ended == 0 && (s.Disk != agent.DiskOrders{} || c.isRetiring(n))) {
			return
		}
		var err error
		if p, err = c.start(n); err != nil {
			c.crashes = append(c.crashes, err)
			return
		}
		c.processes[n] = p
	}
	p.retiring = p.retiring || c.isRetiring(n)
	if orders, _ := json.Marshal(s.Orders); !bytes.Equal(orders, p.orders) {
		p.orders = orders
		p.hung = p.hung || s.Disk.HangSync
		_, _ = p.stdin.Write(orders) // Here and below, it may have just exited.
	}
	if s.End != 0 && p.ended != s.End && p.ended != syscall.SIGKILL {
		p.ended = s.End
		_ = p.cmd.Process.Signal(s.End)
	}
	if s.Paused != p.paused {
		p.paused = s.Paused
		_ = p.cmd.Process.Signal(map[bool]syscall.Signal{true: syscall.SIGSTOP, false: syscall.SIGCONT}[s.Paused])
	}
}

func (c *Cluster) isRetiring(n Node) bool { return c.retiring != nil && *c.retiring == n }

func (c *Cluster) start(n Node) (*process, error) {
	p := &process{cmd: c.plan.Command(c.config.Binary, int(n)), name: c.plan.Nodes[n].Name, exited: make(chan struct{})}
	p.log = c.logPath(p.name)
	log, err := os.OpenFile(p.log, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	defer log.Close() //nolint:errcheck // The child writes it.
	fmt.Fprintln(log, "--- start")
	if p.logStart, err = log.Seek(0, io.SeekEnd); err != nil {
		return nil, err
	}
	p.cmd.Stdout, p.cmd.Stderr, p.cmd.Env = log, log, append(p.cmd.Env, c.config.Env...)
	if p.stdin, err = p.cmd.StdinPipe(); err != nil {
		return nil, err
	}
	if err := p.cmd.Start(); err != nil {
		return nil, err
	}
	go func() {
		_ = p.cmd.Wait() // The status stays in cmd.
		c.change(func() {
			if err := p.judgeExit(); err != nil {
				p.crashed, c.crashes = true, append(c.crashes, err)
			}
			p.down = true
			close(p.exited)
		})
	}()
	return p, nil
}

func (p *process) output() []byte {
	log, _ := os.ReadFile(p.log)
	return log[min(p.logStart, int64(len(log))):]
}

// judgeExit returns an error unless a fault explains how the process ended. None explains a panic.
func (p *process) judgeExit() error {
	output := p.output()
	for _, sign := range []string{"WARNING: DATA RACE", "panic: ", "fatal error: "} {
		if _, rest, found := bytes.Cut(output, []byte(sign)); found {
			return fmt.Errorf("node %s: %s%.600s", p.name, sign, rest)
		}
	}
	says := func(text string) bool { return bytes.Contains(output, []byte(text)) }
	struck := says("the power fails") || says("the process is killed")
	diskFailed := says(" fails: ") || p.hung && says("has taken over")
	switch code := p.cmd.ProcessState.ExitCode(); {
	case code == -1 && (p.ended != 0 || struck), code == 0 && (p.ended != 0 || p.retiring), code == 1 && (diskFailed || p.retiring):
		return nil
	}
	output = bytes.TrimSpace(output)
	return fmt.Errorf("node %s ended with %v: %s", p.name, p.cmd.ProcessState, output[bytes.LastIndexByte(output, '\n')+1:])
}

// AwaitDown reports whether a node's process has ended by the time that ctx does.
func (c *Cluster) AwaitDown(ctx context.Context, n Node) bool {
	c.mu.Lock()
	p := c.processes[n]
	c.mu.Unlock()
	if p == nil {
		return true
	}
	select {
	case <-p.exited:
		return true
	case <-ctx.Done():
		return false
	}
}

// Running reports whether a node has a process that nothing has ended yet. It may be paused.
func (c *Cluster) Running(n Node) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	p := c.processes[n]
	return p != nil && !p.down && p.ended == 0
}

// Bites returns what the nodes' logs show that a fault has done to each, in any of its processes.
func (c *Cluster) Bites(fault agent.Fault) map[Node][]agent.Bite {
	bites := map[Node][]agent.Bite{}
	for _, n := range c.All() {
		log, _ := os.ReadFile(c.logPath(c.Name(n))) // The spare may have none.
		for _, b := range agent.Bites(log) {
			if b.Fault == fault {
				bites[n] = append(bites[n], b)
			}
		}
	}
	return bites
}

func (c *Cluster) logPath(name string) string { return filepath.Join(c.config.Logs, name+".log") }
