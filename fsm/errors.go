package fsm

import (
	"errors"
	"fmt"
)

// Code is the kind of a refusal, which each front door turns into its protocol's. The numbers are stored.
type Code uint8

// Every code but OutcomeUnknown and Full means that nothing changed.
const (
	Invalid Code = iota + 1
	TooLarge
	Unauthenticated
	Forbidden
	NotFound
	Conflict
	Locked
	Unroutable
	Unavailable
	OutcomeUnknown
	Full // The queues that it names refused a message, which any others have.
	TimedOut
	InUse // Locked by a consumer rather than a connection.
	Held  // A node held a publish for as long as it could wait.
)

// An Error is a refusal. Its text names the cause and the remedy.
type Error struct {
	Code Code
	Text string
}

func (e *Error) Error() string { return e.Text }

// Refuse returns an *Error with formatted text.
func Refuse(code Code, format string, args ...any) error {
	return &Error{code, fmt.Sprintf(format, args...)}
}

// CodeOf returns the code of the refusal in err, or zero if there is none.
func CodeOf(err error) Code {
	if refusal, ok := errors.AsType[*Error](err); ok {
		return refusal.Code
	}
	return 0
}

// A comparison sets one part of a declaration beside what exists.
type comparison struct{ name, has, asked string }

func compared[T comparable](name string, has, asked T) comparison {
	if has == asked {
		return comparison{}
	}
	return comparison{name, fmt.Sprint(has), fmt.Sprint(asked)}
}

// checkSame refuses a declaration that differs from what exists.
func checkSame(what, name string, parts ...comparison) error {
	for _, s := range parts {
		if s.has != s.asked {
			return Refuse(Conflict, "%s %q exists with %s=%s, and the declaration has %s=%s; "+
				"declare it as it was first declared (an update or a policy can change its settings), or delete it",
				what, name, s.name, s.has, s.name, s.asked)
		}
	}
	return nil
}
