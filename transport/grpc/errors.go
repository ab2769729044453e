package grpc

import (
	"context"
	"errors"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/ferrymq/ferry/api"
	"github.com/ferrymq/ferry/fsm"
)

var errorCodes = map[fsm.Code]struct {
	api    api.ErrorCode
	status codes.Code
}{
	fsm.Invalid:         {api.ErrorCode_ERROR_CODE_INVALID, codes.InvalidArgument},
	fsm.TooLarge:        {api.ErrorCode_ERROR_CODE_TOO_LARGE, codes.InvalidArgument},
	fsm.Unauthenticated: {api.ErrorCode_ERROR_CODE_UNAUTHENTICATED, codes.Unauthenticated},
	fsm.Forbidden:       {api.ErrorCode_ERROR_CODE_FORBIDDEN, codes.PermissionDenied},
	fsm.NotFound:        {api.ErrorCode_ERROR_CODE_NOT_FOUND, codes.NotFound},
	fsm.Conflict:        {api.ErrorCode_ERROR_CODE_CONFLICT, codes.FailedPrecondition},
	fsm.Locked:          {api.ErrorCode_ERROR_CODE_LOCKED, codes.FailedPrecondition},
	fsm.InUse:           {api.ErrorCode_ERROR_CODE_LOCKED, codes.FailedPrecondition},
	fsm.Unroutable:      {api.ErrorCode_ERROR_CODE_UNROUTABLE, codes.FailedPrecondition},
	fsm.Unavailable:     {api.ErrorCode_ERROR_CODE_UNAVAILABLE, codes.Unavailable},
	fsm.OutcomeUnknown:  {api.ErrorCode_ERROR_CODE_OUTCOME_UNKNOWN, codes.Unavailable},
	fsm.Full:            {api.ErrorCode_ERROR_CODE_FULL, codes.ResourceExhausted},
	fsm.TimedOut:        {api.ErrorCode_ERROR_CODE_TIMED_OUT, codes.Aborted},
	fsm.Held:            {api.ErrorCode_ERROR_CODE_HELD, codes.ResourceExhausted},
}

func toError(refusal error) *api.Error {
	return &api.Error{Code: errorCodes[fsm.CodeOf(refusal)].api, Message: asText(refusal.Error())}
}

func toStatus(err error) error {
	if errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded) {
		return status.FromContextError(err).Err()
	}
	code := fsm.CodeOf(err)
	if code == 0 {
		return err
	}
	plain := status.New(errorCodes[code].status, asText(err.Error()))
	if detailed, err := plain.WithDetails(toError(err)); err == nil {
		return detailed.Err()
	}
	return plain.Err()
}
