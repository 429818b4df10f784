// Package handoff lets the module's other packages give the runtime things that
// its public face must not name. Package runtime sets these when it starts.
package handoff

import (
	"github.com/gorun-gpu/gorun/internal/driver"
	"github.com/gorun-gpu/gorun/internal/kernel"
	"github.com/gorun-gpu/gorun/internal/trace"
)

// Kernel makes a *runtime.Kernel of compiled Lua; spec is a runtime.KernelSpec
// with no source.
var Kernel func(ir *kernel.Kernel, spec any) (any, error)

// WrapBackend makes a runtime.Option that passes each back end through wrap, so
// that a test can fail its calls or stand in for hardware.
var WrapBackend func(wrap func(name string, b driver.Backend) driver.Backend) any

// Identity returns a value that is equal for all the *runtime.Device handles on
// one virtual device, and for no others.
var Identity func(device any) any

// EndSession frees the implicit stream of a *runtime.Device, if it has one.
var EndSession func(device any)

// Priority returns that of a *runtime.Stream.
var Priority func(stream any) int

// Sweep frees the objects of a *runtime.Device that the garbage collector has
// already found unreachable.
var Sweep func(device any)

// WithTrace makes a runtime.Option that records the runtime's work in w.
var WithTrace func(w *trace.Writer) any
