package lower_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/gorun-gpu/gorun/internal/base"
	"github.com/gorun-gpu/gorun/internal/kernel"
	"github.com/gorun-gpu/gorun/internal/kernel/lower"
)

// Package targets checks what lowered kernels compute.

func TestTooLargeIsRefused(t *testing.T) {
	k := &kernel.Kernel{Name: "sines", Block: [3]int{1, 1, 1}}
	x := k.NewVar("x", kernel.F64)
	k.Body = []kernel.Stmt{&kernel.Assign{Dst: x, Value: kernel.ConstInt(kernel.F64, 1)}}
	for range 50_000 {
		k.Body = append(k.Body, &kernel.Assign{Dst: x, Value: kernel.Apply(kernel.Sin, x.Read())})
	}
	if _, err := lower.Kernel(k, lower.Options{}); !errors.Is(err, base.Compile) || !strings.Contains(err.Error(), "sines") {
		t.Errorf("got %v, want a compile error that names the kernel", err)
	}
}

func TestIdentifier(t *testing.T) {
	for name, want := range map[string]string{"axpy2": "axpy2", "é\n\"a\xff": "___a_", strings.Repeat("x", 1000): strings.Repeat("x", 48)} {
		if got := lower.Identifier(name); got != want {
			t.Errorf("%q: got %q, want %q", name, got, want)
		}
	}
}
