package amqp

import (
	"errors"
	"fmt"
	"strings"

	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/message"
)

type replyCode uint16

const (
	noRoute            replyCode = 312
	connectionForced   replyCode = 320
	accessRefused      replyCode = 403
	notFound           replyCode = 404
	resourceLocked     replyCode = 405
	preconditionFailed replyCode = 406
	frameError         replyCode = 501
	syntaxError        replyCode = 502
	commandInvalid     replyCode = 503
	channelError       replyCode = 504
	unexpectedFrame    replyCode = 505
	resourceError      replyCode = 506
	notAllowed         replyCode = 530
	notImplemented     replyCode = 540
	internalError      replyCode = 541
)

var replyNames = map[replyCode]string{
	noRoute: "NO_ROUTE", connectionForced: "CONNECTION_FORCED", accessRefused: "ACCESS_REFUSED", notFound: "NOT_FOUND",
	resourceLocked: "RESOURCE_LOCKED", preconditionFailed: "PRECONDITION_FAILED", frameError: "FRAME_ERROR", syntaxError: "SYNTAX_ERROR",
	commandInvalid: "COMMAND_INVALID", channelError: "CHANNEL_ERROR", unexpectedFrame: "UNEXPECTED_FRAME", resourceError: "RESOURCE_ERROR",
	notAllowed: "NOT_ALLOWED", notImplemented: "NOT_IMPLEMENTED", internalError: "INTERNAL_ERROR",
}

// closesChannelOnly tells the codes that spare the connection.
func (code replyCode) closesChannelOnly() bool {
	return code >= accessRefused && code <= preconditionFailed
}

// An exception closes a channel or a connection.
type exception struct {
	code replyCode
	text string
}

func fault(code replyCode, format string, args ...any) error {
	return &exception{code, fmt.Sprintf(format, args...)}
}

// Error begins with the code's name, which clients look for.
func (e *exception) Error() string { return replyNames[e.code] + " - " + e.text }

var replyCodes = map[fsm.Code]replyCode{
	fsm.Invalid: preconditionFailed, fsm.TooLarge: preconditionFailed, fsm.Conflict: preconditionFailed,
	fsm.Full: preconditionFailed, fsm.TimedOut: preconditionFailed, fsm.Unroutable: preconditionFailed,
	fsm.Forbidden: accessRefused, fsm.InUse: accessRefused, fsm.NotFound: notFound, fsm.Locked: resourceLocked,
	fsm.Unauthenticated: connectionForced, fsm.Unavailable: connectionForced, fsm.OutcomeUnknown: connectionForced,
}

// toException returns nil for an error that is neither the client's nor a refusal, such as a broken socket.
func toException(err error) *exception {
	if e, ok := errors.AsType[*exception](err); ok {
		return e
	}
	if code := fsm.CodeOf(err); code != 0 {
		return &exception{replyCodes[code], err.Error()}
	}
	return nil
}

// close writes the arguments of connection.close and channel.close.
func (e *encoder) close(why *exception, cause method) {
	e.short(uint16(why.code))
	e.shortened(why.Error())
	e.long(uint32(cause))
}

// shortened writes as much of a text as fits in a short string.
func (e *encoder) shortened(text string) {
	e.shortString(strings.ToValidUTF8(text[:min(len(text), message.MaxNameBytes)], ""))
}
