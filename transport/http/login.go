package http

import (
	"net/http"
	"net/netip"
	"net/url"
	"strings"

	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/node"
)

// guardHeaders keep a browser from running, framing, embedding or keeping a response.
var guardHeaders = map[string]string{
	"X-Content-Type-Options":       "nosniff",
	"Content-Security-Policy":      "default-src 'none'; frame-ancestors 'none'",
	"Cross-Origin-Resource-Policy": "same-origin",
	"Cache-Control":                "no-store",
}

// admit is the one way in to every route that is not public.
func (c *call) admit(tag fsm.UserTag) (err error) {
	if err := checkSite(c.r); err != nil {
		return err
	}
	if c.caller.User, err = c.login(); err != nil {
		return err
	}
	check := func(state *fsm.State) (bool, error) { return true, state.CheckTag(c.caller, tag) }
	if _, err = glance(c, check); err != nil { // It may have been given a moment ago, through another node.
		if session, unavailable := c.node.Session(); unavailable == nil {
			_, err = node.SharedQuery(c.ctx, session, check)
		}
	}
	return err
}

func (c *call) login() (user string, err error) {
	if user, password, given := c.r.BasicAuth(); given {
		return user, c.checkPassword(user, password)
	}
	if node.HasCertificate(c.r.TLS) {
		return c.node.LoginByCertificate(c.ctx, c.r.TLS)
	}
	return "", fsm.Refuse(fsm.Unauthenticated, "the request has no login; use basic authentication, as with curl -u user")
}

// checkPassword also keeps out a page whose own name has been pointed at this machine. To the browser that is the
// page's own site, and the page knows guest's password.
func (c *call) checkPassword(user, password string) error {
	if user == "guest" && !isFixedHost(c.r.Host) {
		return fsm.Refuse(fsm.Unauthenticated, "guest may log in only at localhost or an IP address; use one in the URL, or another user")
	}
	from, _ := netip.ParseAddrPort(c.r.RemoteAddr) // The zero address is not loopback.
	return c.node.Login(c.ctx, user, password, from.Addr())
}

// isFixedHost reports whether no name server has a say in where a Host header leads.
func isFixedHost(header string) bool {
	host := strings.ToLower((&url.URL{Host: header}).Hostname())
	_, err := netip.ParseAddr(host)
	return err == nil || host == "localhost" || host == ""
}

// checkSite refuses whatever a browser sends for another site's page, to which it would add any login that it remembers.
// That goes for GET too, since some take time or tell something by their status.
func checkSite(r *http.Request) error {
	asChange := &http.Request{Method: http.MethodPost, Header: r.Header, Host: r.Host, URL: r.URL}
	if new(http.CrossOriginProtection).Check(asChange) != nil {
		return &failure{http.StatusForbidden, "forbidden", "the request came from another site's page; open this address directly"}
	}
	return nil
}
