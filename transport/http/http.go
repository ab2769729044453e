// Package http is the front door for probes, for metrics and profiles, and for RabbitMQ's management API.
package http

import (
	"context"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"time"

	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/node"
)

const (
	// patience is how long a client may take over its headers, or over each part of a response.
	patience = 10 * time.Second
	// callTimeout is how long one who has logged in has to send a body, and the node then has to act on it.
	callTimeout = 30 * time.Second
	idleTimeout = time.Minute

	maxHeaderBytes = 16 << 10
	maxBodyBytes   = 256 << 10
)

// Config is what the door knows of its node's surroundings.
type Config struct {
	Name      string // The node's.
	Listeners []Listener
	Metrics   http.Handler // It checks no login. It may be nil.
	Logger    *slog.Logger

	CertificateExpiry func() (at time.Time, has bool)
}

// A Listener is a port on which the node takes clients.
type Listener struct {
	Protocol string // By RabbitMQ's name, where that has one.
	Address  netip.AddrPort
}

type door struct {
	Config
	node   *node.Node
	router router
}

// New returns a server that is not yet listening.
func New(n *node.Node, config Config) *http.Server {
	return &http.Server{
		Handler:     &door{config, n, newRouter(Routes())},
		ReadTimeout: patience, WriteTimeout: patience, IdleTimeout: idleTimeout, MaxHeaderBytes: maxHeaderBytes,
		ConnContext: func(ctx context.Context, socket net.Conn) context.Context {
			return context.WithValue(ctx, socketKey{}, socket)
		},
		ErrorLog: slog.NewLogLogger(config.Logger.Handler(), slog.LevelDebug),
	}
}

type socketKey struct{}

// A call is one request, from its login to its response.
type call struct {
	*door
	w        http.ResponseWriter
	r        *http.Request
	ctx      context.Context
	names    map[string]string // The path's, by its route's words for them.
	caller   fsm.Caller
	session  *node.Session // Nil for a Local route.
	progress func()        // If set, it is told whenever the client has taken more of the response.
	begun    bool          // Some of the response has been written.
}

func (d *door) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	ctx, cancel := context.WithTimeoutCause(r.Context(), callTimeout, errTimeout)
	defer cancel()
	c := &call{door: d, w: w, r: r, ctx: ctx}
	for name, value := range guardHeaders {
		w.Header().Set(name, value)
	}
	if err := c.serve(); err != nil {
		c.fail(err)
	}
}

func (c *call) serve() (err error) {
	route, err := c.findRoute()
	if err != nil {
		return err
	}
	if route.Tag != Public {
		if err := c.admit(route.Tag); err != nil {
			return err
		}
		c.node.WelcomeIfRoom(c.ctx.Value(socketKey{}).(net.Conn)) // Or a storm of strangers would cut a long request short.
		c.allow(callTimeout)
	}
	if !route.Local {
		if c.session, err = c.node.Session(); err != nil {
			return err
		}
	}
	return route.serve(c)
}

// allow gives the request so long from now, and its response a little longer.
func (c *call) allow(d time.Duration) {
	control := http.NewResponseController(c.w)
	if c.r.ContentLength != 0 {
		_ = control.SetReadDeadline(time.Now().Add(d)) // The client has gone.
	}
	_ = control.SetWriteDeadline(time.Now().Add(d + patience))
}

func (c *call) do(cmd fsm.Command) (fsm.Result, error) { return c.session.Do(c.ctx, c.caller, cmd) }

// query looks at a state that has all that was confirmed before the request.
func query[T any](c *call, look func(*fsm.State, fsm.Caller) (T, error)) (T, error) {
	return node.Query(c.ctx, c.session, func(state *fsm.State) (T, error) { return look(state, c.caller) })
}

// survey is query for lists. From then on the call lasts as long as its client does, since a long list may be slow to read.
func (c *call) survey() (fsm.Survey, error) {
	err := c.session.Barrier(c.ctx)
	c.ctx = c.r.Context()
	return c.node.Survey(c.ctx), err
}

// put answers 201 if the object was missing when it was looked for, which gave the error that is passed, and otherwise 204.
func (c *call) put(cmd fsm.Command, looked error) error {
	if looked != nil && fsm.CodeOf(looked) != fsm.NotFound {
		return looked
	}
	result, err := c.do(cmd)
	if err == nil && (looked != nil || result.Created) {
		return c.answer(http.StatusCreated)
	} else if err == nil {
		return c.answer(http.StatusNoContent)
	}
	return err
}

// change runs a command unless the look for its object failed, so that deleting a missing one answers 404.
func (c *call) change(cmd fsm.Command, looked error) error {
	if looked == nil {
		_, looked = c.do(cmd)
	}
	if looked != nil {
		return looked
	}
	return c.answer(http.StatusNoContent)
}

// errorOf drops what a look found.
func errorOf[T any](_ T, err error) error { return err }
