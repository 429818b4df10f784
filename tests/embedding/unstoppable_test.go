package embedding

import (
	"context"
	"sync/atomic"
	"testing"

	"github.com/gorun-gpu/gorun/config"
	"github.com/gorun-gpu/gorun/internal/driver"
	"github.com/gorun-gpu/gorun/internal/handoff"
	"github.com/gorun-gpu/gorun/internal/rig"
	"github.com/gorun-gpu/gorun/runtime"
)

// These make the cpu back end unable to stop a kernel, as a GPU is, while deaf is set.
type (
	deafBackend struct {
		driver.Backend
		deaf *atomic.Bool
	}
	deafDevice struct {
		driver.Device
		deaf *atomic.Bool
	}
	deafStream struct {
		driver.Stream
		deaf *atomic.Bool
	}
)

func (b deafBackend) Open(card int) (driver.Device, error) {
	d, err := b.Backend.Open(card)
	return deafDevice{d, b.deaf}, err
}

func (d deafDevice) NewStream(part driver.Partition, priority int) (driver.Stream, error) {
	s, err := d.Device.NewStream(part, priority)
	return deafStream{s, d.deaf}, err
}

func (s deafStream) Abort() {
	if !s.deaf.Load() {
		s.Stream.Abort()
	}
}

func TestAStateThatLeavesWorkRunningIsReplaced(t *testing.T) {
	var deaf atomic.Bool
	deaf.Store(true)
	wrap := handoff.WrapBackend(func(_ string, b driver.Backend) driver.Backend { return deafBackend{b, &deaf} })
	g := newGate()
	options, states := counted(g)
	options.Device, options.MaxStates = rig.Open(t, config.Config{Backend: "cpu"}, wrap.(runtime.Option)).Devices()[0], 1
	defer deaf.Store(false)
	h := load(t, `
		local own, poke, spin = dev:buffer("f32", 2), poker():compile(dev), spinner():compile(dev)
		count()
		function M.spin() dev:launch(poke, 1, own, 5); dev:launch(spin, 1, dev:buffer("f32", 2)); pause() end
		function M.good() dev:launch(poke, 1, own, 1); return own end`, options)
	ctx, cancel := context.WithCancel(t.Context())
	spinning := h.start(ctx, "spin")
	<-g.reached
	cancel()
	rig.Refused(t, (<-spinning).err, runtime.ErrCanceled)
	h.uses(0)
	same(t, append(h.call("good"), states.Load()), []float32{0, 1}, int32(2))
}
