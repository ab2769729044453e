// Package proctest runs real ferry processes for this project's tests.
package proctest

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/ferrymq/ferry/internal/testcluster"
	"github.com/ferrymq/ferry/server"
)

const patience = time.Minute

// A Cluster is `ferry serve` processes on loopback. Nodes are counted from 0.
type Cluster struct {
	*testcluster.Plan
	// Programs names the binaries of nodes that are not to run [Binary].
	Programs map[int]string
	t        testing.TB

	mu        sync.Mutex
	processes []*process // Nil where not running.
}

type process struct {
	cmd    *exec.Cmd
	exited chan struct{}
	frozen bool
}

// StartCluster runs nodes until the test ends, and returns when all are ready. Tweaks change every node's settings.
// A failed test prints the nodes' logs, and a data race or panic in a node fails the test.
func StartCluster(t testing.TB, nodes int, tweaks ...func(*server.Config)) *Cluster {
	t.Helper()
	c := NewCluster(t, nodes, tweaks...)
	c.StartAll()
	return c
}

// NewCluster is StartCluster without starting any node.
func NewCluster(t testing.TB, nodes int, tweaks ...func(*server.Config)) *Cluster {
	t.Helper()
	plan, err := testcluster.New(nodes)
	if err != nil {
		t.Fatal(err)
	}
	for i := range plan.Nodes {
		for _, tweak := range tweaks {
			tweak(&plan.Nodes[i])
		}
	}
	c := &Cluster{Plan: plan, Programs: map[int]string{}, t: t, processes: make([]*process, nodes)}
	t.Cleanup(c.cleanUp)
	return c
}

func (c *Cluster) cleanUp() {
	c.KillAll()
	for i := range c.Nodes {
		if log := c.Log(i); strings.Contains(log, "DATA RACE") || strings.Contains(log, "\npanic: ") || strings.Contains(log, "fatal error: ") {
			c.t.Errorf("node %d crashed or raced", i)
		}
	}
	for i := 0; i < len(c.Nodes) && c.t.Failed(); i++ {
		c.t.Logf("log of node %d:\n%s", i, c.Log(i))
	}
	if err := c.Close(); err != nil {
		c.t.Error(err)
	}
}

func (c *Cluster) logPath(i int) string { return filepath.Join(c.Dir, fmt.Sprintf("%d.log", i)) }

// Log returns all that a node has printed, in every run.
func (c *Cluster) Log(i int) string {
	log, _ := os.ReadFile(c.logPath(i)) // A node that never ran has none.
	return string(log)
}

// Logs returns what all the nodes have printed, for something that whichever leads may have logged.
func (c *Cluster) Logs() (all string) {
	for i := range c.Nodes {
		all += c.Log(i)
	}
	return all
}

// Start starts a node and does not wait for it.
func (c *Cluster) Start(i int) {
	c.t.Helper()
	program := c.Programs[i]
	if program == "" {
		program = Binary(c.t)
	}
	cmd := c.Command(program, i)
	log, err := os.OpenFile(c.logPath(i), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		c.t.Fatal(err)
	}
	cmd.Stdout, cmd.Stderr = log, log
	if err := cmd.Start(); err != nil {
		c.t.Fatal(err)
	}
	p := &process{cmd: cmd, exited: make(chan struct{})}
	go func() {
		_, _ = cmd.Wait(), log.Close() // The exit code stays in cmd.
		close(p.exited)
	}()
	c.mu.Lock()
	defer c.mu.Unlock()
	c.processes[i] = p
}

// StartAll starts every node that is not running, and waits until all are ready.
func (c *Cluster) StartAll() {
	c.t.Helper()
	for i := range c.Nodes {
		if c.process(i) == nil {
			c.Start(i)
		}
	}
	for i := range c.Nodes {
		c.AwaitReady(i)
	}
}

// Restart starts a node again, after stopping it if it runs. If a majority then runs, it waits until the node is ready.
func (c *Cluster) Restart(i int) {
	c.t.Helper()
	c.Stop(i)
	c.Start(i)
	if len(c.responsive()) > len(c.Nodes)/2 {
		c.AwaitReady(i)
	}
}

// Kill sends a node SIGKILL, and waits until it is dead.
func (c *Cluster) Kill(i int) { c.end(i, syscall.SIGKILL) }

// KillAll kills all nodes at once.
func (c *Cluster) KillAll() {
	for i := range c.Nodes {
		c.signal(i, syscall.SIGKILL)
	}
	for i := range c.Nodes {
		c.AwaitExit(i)
	}
}

// Stop sends a node SIGTERM, and fails the test unless it exits cleanly.
func (c *Cluster) Stop(i int) {
	c.t.Helper()
	if code := c.end(i, syscall.SIGTERM); code != 0 {
		c.t.Errorf("node %d exited with code %d on SIGTERM", i, code)
	}
}

// Freeze sends a running node SIGSTOP, and waits until all of its threads have stopped.
func (c *Cluster) Freeze(i int) {
	c.t.Helper()
	c.signal(i, syscall.SIGSTOP)
	var status syscall.WaitStatus
	if _, err := syscall.Wait4(c.process(i).cmd.Process.Pid, &status, syscall.WUNTRACED, nil); err != nil || !status.Stopped() {
		c.t.Fatalf("node %d did not stop: status %v, %v", i, status, err)
	}
}

// Thaw sends a node SIGCONT.
func (c *Cluster) Thaw(i int) { c.signal(i, syscall.SIGCONT) }

func (c *Cluster) end(i int, signal syscall.Signal) (exitCode int) {
	c.signal(i, signal)
	c.Thaw(i)
	return c.AwaitExit(i)
}

// AwaitExit waits until a node has exited, and returns its exit code: 0 if it was not running.
func (c *Cluster) AwaitExit(i int) int {
	c.t.Helper()
	p := c.process(i)
	if p == nil {
		return 0
	}
	select {
	case <-p.exited:
	case <-time.After(patience):
		c.t.Fatalf("node %d did not exit within %v", i, patience)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.processes[i] = nil
	return p.cmd.ProcessState.ExitCode()
}

func (c *Cluster) signal(i int, signal syscall.Signal) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if p := c.processes[i]; p != nil {
		p.frozen = signal == syscall.SIGSTOP
		_ = p.cmd.Process.Signal(signal) // It may have exited.
	}
}

func (c *Cluster) process(i int) *process {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.processes[i]
}

func (c *Cluster) responsive() (nodes []int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for i, p := range c.processes {
		if p != nil && !p.frozen {
			nodes = append(nodes, i)
		}
	}
	return nodes
}

// The timeout is long, since a first login on a busy machine can take seconds, and many callers ask only once.
var httpClient = &http.Client{Timeout: patience / 2, Transport: &http.Transport{DisableKeepAlives: true}}

// Get fetches a path from a node as its first administrator. The status is 0 if the node did not answer.
func (c *Cluster) Get(i int, path string) (status int, body []byte) {
	req, err := http.NewRequest(http.MethodGet, "http://"+c.HTTPAddress(i)+path, nil)
	if err != nil {
		c.t.Fatal(err)
	}
	if req.SetBasicAuth("guest", "guest"); c.Nodes[i].AdminUser != "" {
		req.SetBasicAuth(c.Nodes[i].AdminUser, c.Nodes[i].AdminPassword)
	}
	resp, err := httpClient.Do(req)
	if err != nil {
		return 0, nil
	}
	defer func() { _ = resp.Body.Close() }()
	if body, err = io.ReadAll(resp.Body); err != nil {
		return 0, nil
	}
	return resp.StatusCode, body
}

// AwaitReady waits until a node's /readyz says so.
func (c *Cluster) AwaitReady(i int) {
	c.t.Helper()
	Await(c.t, fmt.Sprintf("node %d is ready", i), func() bool {
		select {
		case <-c.process(i).exited:
			c.t.Fatalf("node %d exited before it was ready", i)
		default:
		}
		status, _ := c.Get(i, "/readyz")
		return status == http.StatusOK
	})
}

// Leader waits until a responsive node says that it leads, and returns it.
func (c *Cluster) Leader() (leader int) {
	c.t.Helper()
	Await(c.t, "there is a leader", func() bool {
		for _, leader = range c.responsive() {
			var seen struct{ Leader string }
			if _, body := c.Get(leader, "/api/cluster"); json.Unmarshal(body, &seen) == nil && c.Index(seen.Leader) == leader {
				return true
			}
		}
		return false
	})
	return leader
}

// Await polls until a condition holds, and fails the test if it does not within a minute.
func Await(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}
