// Package web keeps other sites' pages away from the HTTP port, for the management API and the console alike.
package web

import (
	"context"
	"errors"
	"net/http"
	"net/netip"
	"net/url"
	"strings"

	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/node"
)

// Login checks a password, and keeps out a page whose own name has been pointed at this machine. To the browser that is the
// page's own site, and the page knows guest's password.
func Login(ctx context.Context, n *node.Node, r *http.Request, user, password string) error {
	if user == node.Guest && !isFixedHost(r.Host) {
		return fsm.Refuse(fsm.Unauthenticated, "guest may log in only at localhost or an IP address; use one in the URL, or another user")
	}
	from, _ := netip.ParseAddrPort(r.RemoteAddr) // The zero address is not loopback.
	return n.Login(ctx, user, password, from.Addr())
}

// isFixedHost reports whether no name server has a say in where a Host header leads.
func isFixedHost(header string) bool {
	host := strings.ToLower((&url.URL{Host: header}).Hostname())
	_, err := netip.ParseAddr(host)
	return err == nil || host == "localhost" || host == ""
}

// CheckSite refuses whatever a browser sends for another site's page, to which it would add any login that it remembers.
// That goes for GET too, since some take time or tell something by their status.
func CheckSite(r *http.Request) error {
	asChange := &http.Request{Method: http.MethodPost, Header: r.Header, Host: r.Host, URL: r.URL}
	if new(http.CrossOriginProtection).Check(asChange) != nil {
		return errors.New("the request came from another site's page; open this address directly")
	}
	return nil
}
