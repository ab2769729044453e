// Package console is the front door for people: a page, its login, and its calls to the gRPC services as JSON.
package console

import (
	"cmp"
	"net/http"
	"strings"

	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/internal/web"
	"github.com/ferrymq/ferry/node"
)

// Config is what the console is given by its node's surroundings.
type Config struct {
	// Secret lets the nodes that share it honour each other's logins. Without one, logins end when the node stops.
	Secret string
	// Bridge serves one method of the gRPC API, such as "ferry.v1.Monitor/GetOverview", to a user who has logged in.
	Bridge func(w http.ResponseWriter, r *http.Request, user, method string)
}

type console struct {
	Config
	node   *node.Node
	passes *passes
}

// guardHeaders let the page load nothing but its own files, and turn no text into markup or code.
var guardHeaders = map[string]string{
	"Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
		"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'",
	"Cross-Origin-Opener-Policy":   "same-origin",
	"Cross-Origin-Resource-Policy": "same-origin",
	"X-Content-Type-Options":       "nosniff",
	"Referrer-Policy":              "same-origin",
	"Cache-Control":                "no-store",
}

// New serves / and all under /console/, and leaves other paths to the rest.
func New(n *node.Node, config Config, rest http.Handler) http.Handler {
	c := &console{config, n, newPasses(config.Secret)}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /{$}", serveFile)
	mux.HandleFunc("GET /console/{file...}", serveFile)
	mux.Handle("POST /console/login", ownPagesOnly(c.logIn))
	mux.Handle("POST /console/logout", ownPagesOnly(c.logOut))
	mux.Handle("POST /console/call/{method...}", ownPagesOnly(c.call))
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/" && !strings.HasPrefix(r.URL.Path, "/console/") {
			rest.ServeHTTP(w, r)
			return
		}
		for name, value := range guardHeaders {
			w.Header().Set(name, value)
		}
		mux.ServeHTTP(w, r)
	})
}

var statuses = map[fsm.Code]int{
	fsm.Invalid: http.StatusBadRequest, fsm.Unauthenticated: http.StatusUnauthorized, fsm.Forbidden: http.StatusForbidden,
}

// ownPagesOnly refuses other sites, and answers a failure with its words.
func ownPagesOnly(serve func(http.ResponseWriter, *http.Request) error) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if err := web.CheckSite(r); err != nil {
			http.Error(w, err.Error(), http.StatusForbidden)
		} else if err := serve(w, r); err != nil {
			http.Error(w, err.Error(), cmp.Or(statuses[fsm.CodeOf(err)], http.StatusServiceUnavailable))
		}
	}
}

func (c *console) call(w http.ResponseWriter, r *http.Request) error {
	p, err := c.identify(r)
	if err != nil {
		return err
	}
	if err := c.node.CheckTag(r.Context(), p.User, fsm.Management); err != nil {
		return fsm.Refuse(fsm.Unauthenticated, "%v", err) // Which sends the page back to its login.
	}
	c.Bridge(w, r, p.User, r.PathValue("method"))
	return nil
}
