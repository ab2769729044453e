package client

import (
	"errors"
	"fmt"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/ferrymq/ferry/api"
)

// Why a call failed, for [errors.Is]. The error that a call returns also gives the cause and the remedy.
var (
	// ErrInvalid means that the request is malformed.
	ErrInvalid = errors.New("invalid request")
	// ErrTooLarge means that the request is past a limit of size, count or nesting.
	ErrTooLarge = errors.New("too large")
	// ErrUnauthenticated means that the login is wrong, or is no longer valid.
	ErrUnauthenticated = errors.New("login refused")
	// ErrTLS means that a certificate or its file was refused, by either side, or that the node has no TLS.
	ErrTLS = errors.New("TLS failed")
	// ErrForbidden means that the user lacks a permission.
	ErrForbidden = errors.New("not permitted")
	// ErrNotFound means that something which the request names does not exist.
	ErrNotFound = errors.New("not found")
	// ErrConflict means that the request contradicts what exists, such as a queue's settings.
	ErrConflict = errors.New("conflict")
	// ErrLocked means that the queue is exclusive to another connection or consumer.
	ErrLocked = errors.New("the queue is exclusive to another connection or consumer")
	// ErrUnroutable means that no queue would receive the message. See [DropIfUnroutable].
	ErrUnroutable = errors.New("no queue would receive the message")
	// ErrFull means that the queues which the error names are at their length limit, and refused the message.
	// Any others that it was routed to have it, unless it was part of an [Atomic].
	ErrFull = errors.New("the queue is full")
	// ErrHeld means that Ferry was holding publishers, for the reason that the error gives. See [Conn.Held].
	ErrHeld = errors.New("publishers are held")
	// ErrTimedOut means that a consumer held a delivery past its queue's [ConsumerTimeout].
	ErrTimedOut = errors.New("the consumer timed out")
	// ErrUnavailable means that no node could serve in the time allowed.
	ErrUnavailable = errors.New("the cluster is unavailable")
	// ErrOutcomeUnknown means that the call may have taken effect, or may yet, whatever else its error matches.
	ErrOutcomeUnknown = errors.New("the outcome is unknown")
	// ErrClosed means that the [Conn] or [Producer] was closed.
	ErrClosed = errors.New("the connection is closed")
	// ErrEmpty means that [Queue.Get] found no message ready.
	ErrEmpty = errors.New("the queue is empty")
	// ErrParked means that a transaction is committed, but no queue would receive its message. See [Admin.Parked].
	ErrParked = errors.New("the message is parked")
)

var errorKinds = map[api.ErrorCode]error{
	api.ErrorCode_ERROR_CODE_INVALID:         ErrInvalid,
	api.ErrorCode_ERROR_CODE_TOO_LARGE:       ErrTooLarge,
	api.ErrorCode_ERROR_CODE_UNAUTHENTICATED: ErrUnauthenticated,
	api.ErrorCode_ERROR_CODE_FORBIDDEN:       ErrForbidden,
	api.ErrorCode_ERROR_CODE_NOT_FOUND:       ErrNotFound,
	api.ErrorCode_ERROR_CODE_CONFLICT:        ErrConflict,
	api.ErrorCode_ERROR_CODE_LOCKED:          ErrLocked,
	api.ErrorCode_ERROR_CODE_UNROUTABLE:      ErrUnroutable,
	api.ErrorCode_ERROR_CODE_UNAVAILABLE:     ErrUnavailable,
	api.ErrorCode_ERROR_CODE_OUTCOME_UNKNOWN: ErrOutcomeUnknown,
	api.ErrorCode_ERROR_CODE_FULL:            ErrFull,
	api.ErrorCode_ERROR_CODE_TIMED_OUT:       ErrTimedOut,
	api.ErrorCode_ERROR_CODE_HELD:            ErrHeld,
}

// A failure matches one of the Err values, and has words of its own.
type failure struct {
	kind    error
	message string
}

func (f *failure) Error() string { return f.message }
func (f *failure) Unwrap() error { return f.kind }

func failf(kind error, format string, args ...any) error {
	return &failure{kind, fmt.Sprintf(format, args...)}
}

func errorFromAPI(e *api.Error) error {
	return &failure{errorKinds[e.GetCode()], e.GetMessage()}
}

// errorFromRPC translates the error of a gRPC call. Unless Ferry itself answered, the request may have arrived.
func errorFromRPC(err error) error {
	s := status.Convert(err)
	for _, detail := range s.Details() {
		if e, ok := detail.(*api.Error); ok {
			return errorFromAPI(e)
		}
	}
	switch s.Code() {
	case codes.ResourceExhausted:
		return &failure{ErrTooLarge, s.Message()}
	case codes.Unimplemented:
		return failf(ErrInvalid, "%s; check that the address is the gRPC port of a current Ferry node", s.Message())
	default:
		return &failure{ErrOutcomeUnknown, s.Message()}
	}
}

// nodeFailed tells the errors that another node may not give from those that any node would.
func nodeFailed(err error) bool {
	return errors.Is(err, ErrUnavailable) || errors.Is(err, ErrOutcomeUnknown)
}

func nothingSent(cause error) error {
	return fmt.Errorf("%w; nothing was sent", cause)
}

func outcomeUnknown(cause error) error {
	return fmt.Errorf("%w; %w, so check before you try again", cause, ErrOutcomeUnknown)
}
