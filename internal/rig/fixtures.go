package rig

import (
	"context"
	"slices"
	"testing"

	"github.com/gorun-gpu/gorun/config"
	"github.com/gorun-gpu/gorun/internal/device"
	"github.com/gorun-gpu/gorun/internal/driver"
	"github.com/gorun-gpu/gorun/runtime"
)

// Limited opens a virtual device for each memory limit.
func Limited(t *testing.T, cfg config.Config, limits ...int64) []*runtime.Device {
	for _, limit := range limits {
		cfg.VirtualDevices = append(cfg.VirtualDevices, config.VirtualDevice{MemoryLimit: limit})
	}
	return Open(t, cfg).Devices()
}

// Wrapped passes each back end through wrap.
func Wrapped(wrap func(driver.Backend) driver.Backend) runtime.Option {
	return runtime.Option(device.WrapBackend(func(_ string, b driver.Backend) driver.Backend { return wrap(b) }))
}

// LuaKernel makes a kernel that is known to be good.
func LuaKernel(signature, source string) *runtime.Kernel {
	return Must(runtime.NewKernel(runtime.KernelSpec{Signature: signature, Lua: source}))
}

// Adder makes a kernel (y, x, a) that sets y to x + a, in u32.
func Adder() *runtime.Kernel {
	return LuaKernel("u32[], const u32[], u32", `function(y, x, a)
  local i = global_id()
  if i < #y then y[i] = x[i] + a end
end`)
}

// NewStream makes a stream with the default options.
func NewStream(d *runtime.Device) *runtime.Stream { return Must(d.NewStream(runtime.StreamOptions{})) }

// Used returns the bytes of the device's memory that are in use.
func Used(d *runtime.Device) int64 { return Must(d.Memory()).Used }

// Expect fails the test unless b holds want.
func Expect[T runtime.Element](t *testing.T, b *runtime.Buffer, want ...T) {
	t.Helper()
	if got := Must(runtime.Read[T](context.Background(), b)); !slices.Equal(got, want) {
		t.Fatalf("got %v, want %v", got, want)
	}
}
