package base

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
)

func wantKind(t *testing.T, err error, kind Kind, text string) {
	t.Helper()
	if !errors.Is(err, kind) || KindOf(err) != kind || !strings.Contains(err.Error(), text) {
		t.Errorf("got the error %v (%s), want %s with %q", err, KindOf(err), kind, text)
	}
}

func TestErrorsKeepTheirKindAndCause(t *testing.T) {
	err := Errorf(OutOfMemory, "got %d: %w", 5, io.EOF)
	for text, err := range map[string]error{
		"got 5: EOF":           err,
		"device 1: got 5: EOF": Prefix(err, "device %d", 1),
		"outer: got 5: EOF":    fmt.Errorf("outer: %w", err),
	} {
		wantKind(t, err, OutOfMemory, text)
		if !errors.Is(err, io.EOF) || errors.Is(err, Timeout) {
			t.Errorf("%v lost its cause, or matches another kind", err)
		}
	}
	wantKind(t, Errorf(Compile, "%w", err), Compile, "got 5")
	wantKind(t, fmt.Errorf("bare: %w", Timeout), Timeout, "bare: timeout")
	wantKind(t, Prefix(errors.New("100%d"), "file"), InvalidArgument, "file: 100%d")
	if Prefix(nil, "x") != nil || KindOf(nil) != "" || KindOf(io.EOF) != "" {
		t.Error("got an error or a kind from none")
	}
}

func TestFromContext(t *testing.T) {
	canceled, cancel := context.WithCancel(t.Context())
	if err := FromContext(canceled); err != nil {
		t.Errorf("a live context gave %v", err)
	}
	cancel()
	late, cancel := context.WithTimeout(t.Context(), 0)
	defer cancel()
	wantKind(t, FromContext(canceled), Canceled, "canceled")
	wantKind(t, FromContext(late), Timeout, "time limit")
	if !errors.Is(FromContext(canceled), context.Canceled) || !errors.Is(FromContext(late), context.DeadlineExceeded) {
		t.Error("the errors do not match the context's own")
	}
}
