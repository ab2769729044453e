package http

import (
	"net/http"
	"net/http/pprof"

	"github.com/ferrymq/ferry/fsm"
)

// This file has Ferry's own routes. None needs a majority.

func (c *call) live() error  { return c.probe(c.node.Err()) }
func (c *call) ready() error { return c.probe(c.node.Ready()) }

func (c *call) probe(problem error) error {
	if problem != nil {
		http.Error(c.w, problem.Error(), http.StatusServiceUnavailable)
		return nil
	}
	_, err := c.Write([]byte("ok\n"))
	return err
}

func (c *call) cluster() error { return c.send(c.node.Status(c.ctx)) }

func (c *call) metrics() error {
	if c.Metrics == nil {
		return fsm.Refuse(fsm.NotFound, "this node has no metrics")
	}
	c.Metrics.ServeHTTP(c.w, c.r)
	return nil
}

// profile leaves out cmdline, since secrets may be near it. Those that take some seconds extend their own deadlines.
func (c *call) profile() error {
	switch name := c.names["profile"]; name {
	case "":
		pprof.Index(c.w, c.r)
	case "profile":
		pprof.Profile(c.w, c.r)
	case "trace":
		pprof.Trace(c.w, c.r)
	default:
		pprof.Handler(name).ServeHTTP(c.w, c.r)
	}
	return nil
}
