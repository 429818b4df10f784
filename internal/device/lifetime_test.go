package device_test

import (
	goruntime "runtime"
	"testing"
	"time"

	"github.com/gorun-gpu/gorun/config"
	"github.com/gorun-gpu/gorun/internal/base"
	"github.com/gorun-gpu/gorun/internal/driver"
	"github.com/gorun-gpu/gorun/internal/rig"
	"github.com/gorun-gpu/gorun/runtime"
)

// openWithStreams opens the cpu back end, and passes each new stream through wrap.
func openWithStreams(wrap func(driver.Stream) driver.Stream) *runtime.Runtime {
	return must(runtime.Open(config.Config{Backend: base.CPU}, wrapped(func(b driver.Backend) driver.Backend {
		return streamsBackend{b, wrap}
	})))
}

type streamsBackend struct {
	driver.Backend
	wrap func(driver.Stream) driver.Stream
}

func (b streamsBackend) Open(card int) (driver.Device, error) {
	return streamsDevice{must(b.Backend.Open(card)), b.wrap}, nil
}

type streamsDevice struct {
	driver.Device
	wrap func(driver.Stream) driver.Stream
}

func (d streamsDevice) NewStream(part driver.Partition, priority int) (driver.Stream, error) {
	return d.wrap(must(d.Device.NewStream(part, priority))), nil
}

// refusing fails its first waits, as CUDA does for a queued command that it refused.
type refusing struct {
	driver.Stream
	failures int
	finished bool
}

func (s *refusing) Wait(value uint64, timeout time.Duration) (uint64, error) {
	reached, err := s.Stream.Wait(value, timeout)
	if s.failures--; s.failures >= 0 {
		return 0, base.Errorf(base.OutOfMemory, "refused")
	}
	s.finished = reached >= value
	return reached, err
}

func TestCloseWaitsForTheWorkAfterARefusal(t *testing.T) {
	for failures, want := range map[int]bool{1: true, 1 << 30: false} {
		s := &refusing{failures: failures}
		rt := openWithStreams(func(inner driver.Stream) driver.Stream { s.Stream = inner; return s })
		must(rt.Devices()[0].NewBuffer(ctx, runtime.U8, 1<<20))
		if rig.Check(rt.Close()); s.finished != want {
			t.Errorf("with %d failed waits, Close saw the work end: %v, want %v", failures, s.finished, want)
		}
	}
}

// A buffer's last use may make an implicit stream, which frees what is unreachable.
func TestBufferOutlivesItsLastCall(t *testing.T) {
	for name, use := range map[string]func(*runtime.Buffer) error{
		"write": func(b *runtime.Buffer) error { return b.WriteBytes(ctx, 0, []byte{1}) },
		"fill":  func(b *runtime.Buffer) error { return b.Fill(ctx, 1) },
	} {
		t.Run(name, func(t *testing.T) {
			// One of these counts makes the new stream the handle that starts the
			// buffer's second sweep, the first that can find it unreachable.
			for others := 505; others < 520; others++ {
				collect := false
				rt := openWithStreams(func(s driver.Stream) driver.Stream {
					if collect {
						goruntime.GC()
					}
					return s
				})
				d := rt.Devices()[0]
				b := must(d.NewBuffer(ctx, runtime.U8, 1))
				for range others {
					must(d.NewBuffer(ctx, runtime.U8, 1)).Free()
				}
				must(d.Stream()).Free()
				collect = true
				rig.Check(use(b))
				rig.Check(rt.Close())
			}
		})
	}
}

func TestGarbageOnEveryDeviceLetsTheConfigurationChange(t *testing.T) {
	rt := rig.Open(t, config.Config{Backend: base.CPU, VirtualPerPhysical: 3})
	for _, d := range rt.Devices() {
		must(d.NewBuffer(ctx, runtime.U8, 1))
	}
	rig.Check(rt.Configure(config.Config{Backend: base.CPU, VirtualPerPhysical: 2}))
	if got := len(rt.Devices()); got != 2 {
		t.Errorf("got %d devices, want 2", got)
	}
}
