// Package http is the front door for probes and operators' scripts.
package http

import (
	"encoding/json"
	"log/slog"
	"net/http"
	"net/netip"
	"time"

	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/node"
)

const (
	requestTimeout = 10 * time.Second
	idleTimeout    = time.Minute
	maxHeaderBytes = 16 << 10
)

type door struct{ node *node.Node }

// New returns a server that is not yet listening.
func New(n *node.Node, logger *slog.Logger) *http.Server {
	d := door{n}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /livez", func(w http.ResponseWriter, _ *http.Request) { probe(w, n.Err()) })
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) { probe(w, n.Ready()) })
	mux.HandleFunc("GET /api/cluster", d.withLogin(d.cluster))
	return &http.Server{
		Handler:     mux,
		ReadTimeout: requestTimeout, WriteTimeout: requestTimeout, IdleTimeout: idleTimeout, MaxHeaderBytes: maxHeaderBytes,
		ErrorLog: slog.NewLogLogger(logger.Handler(), slog.LevelDebug),
	}
}

func probe(w http.ResponseWriter, problem error) {
	if problem != nil {
		http.Error(w, problem.Error(), http.StatusServiceUnavailable)
		return
	}
	_, _ = w.Write([]byte("ok\n"))
}

// failure has the shape of RabbitMQ's management API's errors.
type failure struct {
	Error  string `json:"error"`
	Reason string `json:"reason"`
}

func (d door) withLogin(next http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		err := fsm.Refuse(fsm.Unauthenticated, "the request has no login; use basic authentication, as with curl -u user")
		if user, password, given := r.BasicAuth(); given {
			from, _ := netip.ParseAddrPort(r.RemoteAddr) // The zero address is not loopback.
			err = d.node.Login(r.Context(), user, password, from.Addr())
		}
		switch {
		case err == nil:
			next(w, r)
		case fsm.CodeOf(err) == fsm.Unauthenticated:
			w.Header().Set("WWW-Authenticate", `Basic realm="Ferry"`)
			respond(w, http.StatusUnauthorized, failure{"not_authorized", err.Error()})
		default:
			respond(w, http.StatusServiceUnavailable, failure{"unavailable", err.Error()})
		}
	}
}

func (d door) cluster(w http.ResponseWriter, r *http.Request) {
	respond(w, http.StatusOK, d.node.Status(r.Context()))
}

func respond[T any](w http.ResponseWriter, status int, body T) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // The client has gone.
}
