package embedding

import (
	"context"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gorun-gpu/gorun/bindings"
	"github.com/gorun-gpu/gorun/config"
	"github.com/gorun-gpu/gorun/internal/device"
	"github.com/gorun-gpu/gorun/internal/driver"
	"github.com/gorun-gpu/gorun/internal/rig"
	"github.com/gorun-gpu/gorun/runtime"
)

// stubborn gives the cpu back end two traits of a GPU.
type stubborn struct {
	// The first stream to submit after jam is set shows no more progress until freed is,
	// as if it ran a native kernel.
	jam, freed atomic.Bool
	// The first load after exclusive is set waits as CUDA's does, until the last command
	// is to stop.
	exclusive, gaveUp atomic.Bool
	last              atomic.Pointer[driver.Halt]
}

type (
	stubbornBackend struct {
		driver.Backend
		*stubborn
	}
	stubbornDevice struct {
		driver.Device
		*stubborn
	}
	stubbornStream struct {
		driver.Stream
		*stubborn
		jammed   atomic.Bool
		reported atomic.Uint64
	}
)

func (s *stubborn) open(t *testing.T) *runtime.Device {
	wrap := device.WrapBackend(func(_ string, b driver.Backend) driver.Backend { return stubbornBackend{b, s} })
	return rig.Open(t, config.Config{Backend: "cpu"}, runtime.Option(wrap)).Devices()[0]
}

func (b stubbornBackend) Open(card int) (driver.Device, error) {
	d, err := b.Backend.Open(card)
	return stubbornDevice{d, b.stubborn}, err
}

func (d stubbornDevice) Load(m *driver.Module) (driver.Program, error) {
	waits := d.exclusive.Swap(false)
	for start := time.Now(); waits && !d.last.Load().Asked.Load() && !d.gaveUp.Load(); time.Sleep(time.Millisecond) {
		d.gaveUp.Store(time.Since(start) > 20*time.Second)
	}
	return d.Device.Load(m)
}

func (d stubbornDevice) NewStream(part driver.Partition, priority int) (driver.Stream, error) {
	s, err := d.Device.NewStream(part, priority)
	return &stubbornStream{Stream: s, stubborn: d.stubborn}, err
}

func (s *stubbornStream) Submit(c *driver.Command) error {
	if s.jam.Swap(false) {
		s.jammed.Store(true)
	}
	if c.Halt != nil {
		s.last.Store(c.Halt)
	}
	return s.Stream.Submit(c)
}

func (s *stubbornStream) report(value uint64, err error) (uint64, error) {
	if !s.jammed.Load() || s.freed.Load() {
		s.reported.Store(value)
	}
	return s.reported.Load(), err
}

func (s *stubbornStream) Completed() (uint64, error) { return s.report(s.Stream.Completed()) }

func (s *stubbornStream) Wait(value uint64, timeout time.Duration) (uint64, error) {
	return s.report(s.Stream.Wait(value, timeout))
}

// leaver has a function that starts what the call cannot stop, after a fault of its own.
const leaver = `
	local own, poke = dev:buffer("f32", 2), poker():compile(dev)
	count()
	function M.leave() dev:launch(poke, 1, own, 5); start(); pause() end
	function M.good() dev:launch(poke, 1, own, 1); return own end`

func checkStateIsReplaced(t *testing.T, d *runtime.Device, start string, jam func()) {
	g := newGate()
	options, states := counted(g)
	options.Device, options.MaxStates, options.AllowNative, options.Globals["jam"] = d, 1, true, jam
	h := load(t, start+leaver, options)
	ctx, cancel := context.WithCancel(t.Context())
	leaving := h.start(ctx, "leave")
	<-g.reached
	cancel()
	rig.Refused(t, (<-leaving).err, runtime.ErrCanceled)
	h.uses(0)
	same(t, append(h.call("good"), states.Load()), []float32{0, 1}, int32(2))
}

func TestAStateThatLeavesWorkRunningIsReplaced(t *testing.T) {
	var s stubborn
	defer s.freed.Store(true)
	checkStateIsReplaced(t, s.open(t), `local function start() jam(); dev:launch(poker(), 1, dev:buffer("f32", 2), 0) end`, func() { s.jam.Store(true) })
}

// dawdle runs for two seconds.
const dawdle = `.version 6.3
.target sm_50
.address_size 64
.visible .entry dawdle() {
	.reg .u64 %until, %now;
	.reg .pred %early;
	mov.u64 %until, %globaltimer;
	add.u64 %until, %until, 2000000000;
again:
	mov.u64 %now, %globaltimer;
	setp.lt.u64 %early, %now, %until;
	@%early bra again;
	ret;
}`

func TestAStateThatLeavesANativeKernelRunningIsReplaced(t *testing.T) {
	d := rig.Open(t, config.Config{Backend: "cuda", VisibleDevices: "0"}).Devices()[0]
	checkStateIsReplaced(t, d, fmt.Sprintf(`
		local dawdle = gpu.kernel{ptx = [[%s]]}:compile(dev)
		local function start() dev:launch(dawdle, {grid = 1, block = 1}) end`, dawdle), func() {})
}

func TestAKernelIsStoppedWhileItHoldsUpItsOwnCall(t *testing.T) {
	const body = `
		local spin = spinner():compile(dev)
		function M.stuck()
			local x = dev:buffer("f32", 2)
			dev:launch(spin, 1, x)
			exclusive()
			poker():compile(dev)
		end
		function M.good() local x = dev:buffer("f32", 2); dev:launch(poker(), 1, x, 1); return x end`
	for name, run := range map[string]func(context.Context, *testing.T, bindings.Options) error{
		"a call": func(ctx context.Context, t *testing.T, options bindings.Options) error {
			h := load(t, body, options)
			_, err := h.Call(ctx, "stuck")
			same(t, h.call("good"), []float32{0, 1})
			return err
		},
		"a top level": func(ctx context.Context, _ *testing.T, options bindings.Options) error {
			_, err := bindings.Load(ctx, new(disk).script(body+"; M.stuck()"), mainFile, options)
			return err
		},
		"Run": func(ctx context.Context, _ *testing.T, options bindings.Options) error {
			return bindings.Run(ctx, "run.lua", []byte(prelude+body+"; M.stuck()"), options)
		},
	} {
		t.Run(name, func(t *testing.T) {
			var s stubborn
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			err := run(ctx, t, bindings.Options{Device: s.open(t), Globals: map[string]any{"exclusive": func() {
				s.exclusive.Store(true)
				time.AfterFunc(200*time.Millisecond, cancel)
			}}})
			if s.gaveUp.Load() {
				t.Error("the load gave up, since nothing stopped the kernel")
			}
			rig.Refused(t, err, runtime.ErrCanceled)
		})
	}
}

func TestACopyAfterAStoppedKernelLeavesASharedBufferAsItWas(t *testing.T) {
	g := newGate()
	h := load(t, `
		local index, spin = gpu.once("index", function() return dev:buffer("f32", 2, {7, 8}) end), spinner():compile(dev)
		function M.update() local x = dev:buffer("f32", 2); dev:launch(spin, 1, x); dev:copy(index, x); pause() end
		function M.read() return index end`, bindings.Options{Globals: g.globals()})
	ctx, cancel := context.WithCancel(t.Context())
	updating := h.start(ctx, "update")
	<-g.reached
	cancel()
	rig.Refused(t, (<-updating).err, runtime.ErrCanceled)
	same(t, h.call("read"), []float32{7, 8})
}
