package peer

import (
	"io"
	"math"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/ferrymq/ferry/internal/must"
)

// A cable carries one member's calls to another, and can fail as a network does.
type cable struct {
	listener net.Listener
	target   *atomic.Pointer[string]
	dials    atomic.Int64

	mu      sync.Mutex
	sockets []net.Conn
	silent  bool // It swallows everything, and closes nothing.
	budget  int  // How many more of the caller's bytes it carries before it breaks.
	lossy   int  // If above 0, the next connection to carry so many bytes at once goes silent.
	lost    net.Conn
	carried []byte // All that callers have sent through it.
}

func newCable(t *testing.T, target *atomic.Pointer[string]) *cable {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must.Succeed(t, err)
	c := &cable{listener: listener, target: target, budget: math.MaxInt}
	t.Cleanup(func() {
		_ = listener.Close()
		c.cut()
	})
	go func() {
		for {
			caller, err := listener.Accept()
			if err != nil {
				return
			}
			c.dials.Add(1)
			go c.connect(caller)
		}
	}()
	return c
}

func (c *cable) connect(caller net.Conn) {
	defer c.hangUp(caller)
	address := c.target.Load()
	if !c.hold(caller) || address == nil {
		return
	}
	callee, err := net.Dial("tcp", *address)
	if err != nil {
		return
	}
	defer c.hangUp(callee)
	if c.hold(callee) {
		go func() {
			_, _ = io.Copy(cableEnd{c, caller, false}, callee)
			c.hangUp(caller)
		}()
		_, _ = io.Copy(cableEnd{c, callee, true}, caller)
	}
}

// hold keeps a socket for cut to close, and reports whether the cable is whole.
func (c *cable) hold(socket net.Conn) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.sockets = append(c.sockets, socket)
	return c.budget > 0
}

func (c *cable) hangUp(socket net.Conn) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.silent {
		_ = socket.Close()
	}
}

type cableEnd struct {
	cable    *cable
	socket   net.Conn
	isCallee bool
}

func (e cableEnd) Write(p []byte) (int, error) {
	c := e.cable
	c.mu.Lock()
	if e.isCallee {
		c.carried, c.budget = append(c.carried, p...), c.budget-len(p)
	}
	if c.lossy > 0 && len(p) >= c.lossy {
		c.lossy, c.lost = 0, e.socket
	}
	silent, broken := c.silent || c.lost == e.socket, c.budget <= 0
	c.mu.Unlock()
	switch {
	case broken:
		return 0, net.ErrClosed
	case silent:
		return len(p), nil
	}
	return e.socket.Write(p)
}

// reset closes the cable's connections, and lets it carry that many more bytes.
func (c *cable) reset(budget int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, socket := range c.sockets {
		_ = socket.Close()
	}
	c.sockets, c.silent, c.budget = nil, false, budget
}

func (c *cable) cut()  { c.reset(0) }
func (c *cable) mend() { c.reset(math.MaxInt) }

func (c *cable) silence() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.silent = true
}

func (c *cable) loseWriteOf(bytes int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.lossy = bytes
}

// resume ends a silence, and closes nothing. What the cable has swallowed stays lost.
func (c *cable) resume() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.silent = false
}

func (c *cable) isBroken() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.budget <= 0
}

func (c *cable) traffic() []byte {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.carried)
}

// awaitRedials returns once the caller has tried a few more times.
func (c *cable) awaitRedials(t *testing.T) {
	t.Helper()
	want := c.dials.Load() + 4
	eventually(t, "the caller has dialled again", func() bool { return c.dials.Load() >= want })
}
