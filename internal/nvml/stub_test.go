//go:build !linux || !cgo || nonvml

package nvml

import (
	"errors"
	"regexp"
	"testing"

	"github.com/gorun-gpu/gorun/internal/base"
)

func TestOpenSaysWhyNVMLIsLeftOut(t *testing.T) {
	l, err := Open()
	if l != nil || !errors.Is(err, base.Unavailable) || !regexp.MustCompile("Linux|cgo|nonvml").MatchString(err.Error()) {
		t.Errorf("got %v, %v; want unavailable with the reason", l, err)
	}
}
