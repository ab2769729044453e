package http

import (
	"net/http"

	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/internal/web"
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
	if err := web.CheckSite(c.r); err != nil {
		return &failure{http.StatusForbidden, "forbidden", err.Error()}
	}
	if c.caller.User, err = c.login(); err != nil {
		return err
	}
	return c.node.CheckTag(c.ctx, c.caller.User, tag)
}

func (c *call) login() (user string, err error) {
	if user, password, given := c.r.BasicAuth(); given {
		return user, web.Login(c.ctx, c.node, c.r, user, password)
	}
	if node.HasCertificate(c.r.TLS) {
		return c.node.LoginByCertificate(c.ctx, c.r.TLS)
	}
	return "", fsm.Refuse(fsm.Unauthenticated, "the request has no login; use basic authentication, as with curl -u user")
}
