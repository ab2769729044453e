package rocketmq

import (
	"errors"
	"fmt"

	"github.com/ferrymq/ferry/fsm"
)

// A refusal is an error with the status that the protocol has for it.
type refusal struct {
	status status
	text   string
}

func (r *refusal) Error() string { return r.text }

func refuse(status status, format string, args ...any) error {
	return &refusal{status, fmt.Sprintf(format, args...)}
}

// malformed reports bytes that no client sends, which end their connection.
func malformed(format string, args ...any) error {
	return fmt.Errorf("%w: %s", errMalformed, fmt.Sprintf(format, args...))
}

var errMalformed = errors.New("a frame is malformed")

// statusOf returns the status that makes a client do the right thing about an error.
func (a asker) statusOf(err error) status {
	if r, ok := errors.AsType[*refusal](err); ok {
		return r.status
	}
	switch code := fsm.CodeOf(err); {
	case code == fsm.Unauthenticated || code == fsm.Forbidden:
		return noPermission
	case code == fsm.Unavailable || code == fsm.OutcomeUnknown || code == fsm.Full || code == fsm.Held:
		return unavailable
	case code == fsm.NotFound && (a.isSend() || a.isPull()):
		return noTopic
	case a.isSend() && code != 0:
		return illegalMessage
	}
	return systemError
}

// misreadsErrors reports whether the client would take any error for an answer. Java 4.x takes one for "no offset is stored",
// and skips to the end. Go takes one for a stored retry, an empty group or a lost lock. A timeout misleads neither.
func (a asker) misreadsErrors() bool {
	return a.code == queryOffset || a.fromGo && (a.code == sendBack || a.code == listConsumers || a.code == lockQueues)
}

// refuse adds the response to a request that has failed. The log has whatever the client will not show.
func (c *connection) refuse(out *frames, a asker, err error) {
	status := a.statusOf(err)
	unheard := a.oneway || a.misreadsErrors()
	switch code := fsm.CodeOf(err); {
	case !a.oneway && code == fsm.Unavailable && c.ctx.Err() != nil: // Clients often leave with a request under way.
		c.logger.Debug("dropped a request", "request_code", int(a.code), "cause", err.Error())
	case code == fsm.Unauthenticated:
		c.node.WarnOfLogin(c.logger, "request_code", int(a.code), "cause", err.Error())
	case unheard || a.code == heartbeat || status == unsupported || status == noPermission:
		c.warnOnce(a.code, status, err)
	}
	if !unheard {
		out.respond(a, response{status: status, remark: err.Error()})
	}
}

// maxWarnings bounds what one connection can put in the log.
const maxWarnings = 32

type warning struct {
	code   requestCode
	status status
}

func (c *connection) warnOnce(code requestCode, status status, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if w := (warning{code, status}); !c.warned[w] && len(c.warned) < maxWarnings && c.served.Err() == nil {
		c.warned[w] = true
		c.logger.Warn("refused a request", "request_code", int(code), "cause", err.Error())
	}
}
