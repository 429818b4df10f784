// Package base holds the vocabulary that every layer shares: error kinds,
// element types, device ids and sizes.
package base

import (
	"context"
	"errors"
	"fmt"
)

// Kind classifies an error. Each Kind is itself the sentinel for errors.Is.
type Kind string

// The error kinds. Their text is what a Lua error has as its kind.
const (
	InvalidArgument    Kind = "invalid_argument"
	FailedPrecondition Kind = "failed_precondition"
	OutOfMemory        Kind = "out_of_memory"
	Unsupported        Kind = "unsupported"
	Unavailable        Kind = "unavailable"
	Compile            Kind = "compile"
	KernelFault        Kind = "kernel_fault"
	DeviceLost         Kind = "device_lost"
	Timeout            Kind = "timeout"
	Canceled           Kind = "canceled"
)

// IsKind reports whether kind is one of these.
func IsKind(kind Kind) bool {
	switch kind {
	case InvalidArgument, FailedPrecondition, OutOfMemory, Unsupported, Unavailable,
		Compile, KernelFault, DeviceLost, Timeout, Canceled:
		return true
	}
	return false
}

// Error returns the kind's name.
func (k Kind) Error() string { return string(k) }

// Error is a failure of a known kind.
type Error struct {
	Kind    Kind
	Message string
	cause   error
}

// Error returns the message followed by nothing else: the kind is a field.
func (e *Error) Error() string { return e.Message }

// Is reports whether target is the error's own kind.
func (e *Error) Is(target error) bool { return target == error(e.Kind) }

// Unwrap returns the cause that Errorf was given with %w, if any.
func (e *Error) Unwrap() error { return e.cause }

// Errorf formats an error of the given kind. It understands one %w.
func Errorf(kind Kind, format string, args ...any) error {
	err := fmt.Errorf(format, args...)
	return &Error{Kind: kind, Message: err.Error(), cause: errors.Unwrap(err)}
}

// Invalidf formats an InvalidArgument error.
func Invalidf(format string, args ...any) error {
	return Errorf(InvalidArgument, format, args...)
}

// Prefix puts "what: " before err's message and keeps its kind. An error
// without a kind becomes InvalidArgument, and nil stays nil.
func Prefix(err error, format string, args ...any) error {
	if err == nil {
		return nil
	}
	kind := KindOf(err)
	if kind == "" {
		kind = InvalidArgument
	}
	return &Error{Kind: kind, Message: fmt.Sprintf(format, args...) + ": " + err.Error(), cause: err}
}

// KindOf returns the kind of the outermost error in err's chain that has one,
// or "" when none has.
func KindOf(err error) Kind {
	var typed *Error
	if errors.As(err, &typed) {
		return typed.Kind
	}
	var kind Kind
	errors.As(err, &kind)
	return kind
}

// FromContext returns nil while ctx is live, and afterwards a Timeout or
// Canceled error that also matches ctx.Err().
func FromContext(ctx context.Context) error {
	err := ctx.Err()
	switch {
	case err == nil:
		return nil
	case errors.Is(err, context.DeadlineExceeded):
		return &Error{Kind: Timeout, Message: "the time limit passed", cause: err}
	default:
		return &Error{Kind: Canceled, Message: "the call was canceled", cause: err}
	}
}

// SetupError marks a failure to open the runtime that a script was to run on, so
// that the command can tell it from a failure of the script.
type SetupError struct{ Err error }

func (e *SetupError) Error() string { return e.Err.Error() }

func (e *SetupError) Unwrap() error { return e.Err }
