package http

import (
	"errors"
	"net/http"

	"github.com/ferrymq/ferry/fsm"
)

// A failure has the shape of RabbitMQ's errors.
type failure struct {
	status int
	Kind   string `json:"error"`
	Reason string `json:"reason"`
}

func (f *failure) Error() string { return f.Reason }

var errTimeout = fsm.Refuse(fsm.OutcomeUnknown, "the request was not confirmed within %v, so it may or may not take effect; check through any node", callTimeout)

// toFailure follows RabbitMQ, which spells its two 401s differently, and has two names for 404.
func toFailure(err error, method string) *failure {
	if f, is := errors.AsType[*failure](err); is {
		return f
	}
	f := &failure{http.StatusBadRequest, "bad_request", err.Error()}
	switch fsm.CodeOf(err) {
	case fsm.Unauthenticated:
		f.status, f.Kind = http.StatusUnauthorized, "not_authorized"
	case fsm.Forbidden:
		f.status, f.Kind = http.StatusUnauthorized, "not_authorised"
	case fsm.NotFound:
		if f.status, f.Kind = http.StatusNotFound, "Object Not Found"; method == http.MethodPut || method == http.MethodPost {
			f.Kind = "not_found"
		}
	case fsm.Unavailable, fsm.Held, 0:
		f.status, f.Kind = http.StatusServiceUnavailable, "unavailable"
	case fsm.OutcomeUnknown:
		f.status, f.Kind = http.StatusServiceUnavailable, "outcome_unknown"
	}
	return f
}

// fail cuts the connection if the response has begun, so that a part of a list is never taken for the whole.
func (c *call) fail(err error) {
	if c.begun {
		panic(http.ErrAbortHandler)
	}
	if fsm.CodeOf(err) == fsm.Unauthenticated {
		c.w.Header().Set("WWW-Authenticate", `Basic realm="Ferry"`)
	}
	f := toFailure(err, c.r.Method)
	_ = c.respond(f.status, f) // The client has gone.
}
