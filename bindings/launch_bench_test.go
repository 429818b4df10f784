package bindings_test

import (
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/gorun-gpu/gorun/bindings"
	"github.com/gorun-gpu/gorun/config"
	"github.com/gorun-gpu/gorun/internal/device"
	"github.com/gorun-gpu/gorun/internal/driver"
	"github.com/gorun-gpu/gorun/internal/rig"
	"github.com/gorun-gpu/gorun/runtime"
)

// idle is a back end whose streams drop their commands.
type (
	idleBackend struct{ driver.Backend }
	idleDevice  struct{ driver.Device }
	idleStream  struct {
		driver.Stream
		signalled uint64
	}
)

func (b idleBackend) Open(card int) (driver.Device, error) {
	d, err := b.Backend.Open(card)
	return idleDevice{d}, err
}

func (d idleDevice) NewStream(part driver.Partition, priority int) (driver.Stream, error) {
	s, err := d.Device.NewStream(part, priority)
	return &idleStream{Stream: s}, err
}

func (s *idleStream) Submit(*driver.Command) error               { return nil }
func (s *idleStream) Signal(value uint64) error                  { s.signalled = value; return nil }
func (s *idleStream) Await(driver.Stream, uint64) error          { return nil }
func (s *idleStream) Completed() (uint64, error)                 { return s.signalled, nil }
func (s *idleStream) Wait(uint64, time.Duration) (uint64, error) { return s.signalled, nil }

// BenchmarkOverhead measures what Lua and the runtime add to the driver's time.
func BenchmarkOverhead(b *testing.B) {
	for _, c := range [][2]string{
		{"launch", "s:launch(axpy, 1024, y, x, 1, 1024)"},
		{"launch_sync", "s:launch(axpy, 1024, y, x, 1, 1024) s:sync()"},
		{"graph_sync", "s:run(g) s:sync()"},
	} {
		b.Run(c[0], func(b *testing.B) {
			idle := device.WrapBackend(func(_ string, b driver.Backend) driver.Backend { return idleBackend{b} })
			rt := rig.Open(b, config.Config{Backend: "cpu"}, runtime.Option(idle))
			rig.Check(bindings.Run(b.Context(), "overhead", fmt.Appendf(nil, `
				local gpu = require "gpu"
				local axpy = gpu.kernel("f32[], const f32[], f32, i32", function(y, x, a, n)
				  local i = global_id()
				  if i < n then y[i] = y[i] + a * x[i] end
				end)
				local dev = gpu.device()
				local s, x, y, g = dev:stream(), dev:buffer("f32", 1024), dev:buffer("f32", 1024), dev:graph()
				for _ = 1, 100 do g:launch(axpy, 1024, y, x, 1, 1024) end
				g:compile()
				for _ = 1, %d do %s end`, b.N, c[1]), bindings.Options{Runtime: rt}))
		})
	}
}

// BenchmarkCallOverhead is BenchmarkOverhead for a Call that uploads, launches and
// reads back. The sanitizer's memory makes the copies go through staging.
func BenchmarkCallOverhead(b *testing.B) {
	idle := device.WrapBackend(func(_ string, b driver.Backend) driver.Backend { return idleBackend{b} })
	rt := rig.Open(b, config.Config{Sanitize: true}, runtime.Option(idle))
	script := rig.Must(bindings.Load(b.Context(), os.DirFS("../tests/bench/embedding"), "calls.lua", bindings.Options{Runtime: rt}))
	defer script.Close()
	input := make([]float32, 1024)
	for b.Loop() {
		rig.Must(script.Call(b.Context(), "roundtrip", input, 2.0))
	}
}
