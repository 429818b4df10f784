package device

import (
	"errors"

	"github.com/gorun-gpu/gorun/internal/base"
)

// ErrFreed is the cause of each error about an object that was freed.
var ErrFreed = errors.New("was freed")

// FreedError refuses an object that was freed.
func FreedError(what string) error { return preconditionf("the %s %w", what, ErrFreed) }

// NilError refuses a nil argument.
func NilError(what string) error { return base.Invalidf("got nil, want a %s", what) }

func preconditionf(format string, args ...any) error {
	return base.Errorf(base.FailedPrecondition, format, args...)
}

func unsupportedf(format string, args ...any) error {
	return base.Errorf(base.Unsupported, format, args...)
}

func firstError(errs ...error) error {
	for _, err := range errs {
		if err != nil {
			return err
		}
	}
	return nil
}
