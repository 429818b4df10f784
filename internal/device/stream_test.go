package device_test

import (
	"context"
	"errors"
	"fmt"
	goruntime "runtime"
	"sync"
	"testing"
	"time"

	"github.com/gorun-gpu/gorun/config"
	"github.com/gorun-gpu/gorun/internal/rig"
	"github.com/gorun-gpu/gorun/runtime"
)

var endless = luaKernel("u32[]", `function(x) while x[0] == 0 do x[1] = x[1] + 1 end end`)

// busy returns a cpu device, and a stream of a session of its own that runs a
// kernel on x until the test ends or that session is interrupted.
func busy(t *testing.T, cfg config.Config) (d *runtime.Device, s *runtime.Stream, x *runtime.Buffer) {
	cfg.Backend = "cpu"
	d = rig.Open(t, cfg).Devices()[0]
	s, x = newStream(d.Session(nil)), must(d.NewBuffer(ctx, runtime.U32, 1<<18))
	rig.Check(s.Launch(ctx, endless, runtime.Grid(1).Block(1), x))
	return d, s, x
}

func shortly(t *testing.T) context.Context {
	soon, cancel := context.WithTimeout(ctx, 20*time.Millisecond)
	t.Cleanup(cancel)
	return soon
}

func TestLaunchDoesNotAllocate(t *testing.T) {
	rig.Each(t, func(t *testing.T, cfg config.Config) {
		cfg.Vulkan.Validation = false
		d := rig.Open(t, cfg).Devices()[0]
		s, y, x := newStream(d), must(d.NewBuffer(ctx, runtime.U32, 64)), must(d.NewBuffer(ctx, runtime.U32, 64))
		salt := uint32(1000)
		launch := func() {
			salt++
			rig.Check(s.Launch(ctx, mix, runtime.Threads(64), y, x, salt))
		}
		for range 10000 {
			launch()
		}
		rig.Check(s.Sync(ctx))
		if allocations := testing.AllocsPerRun(2000, launch); allocations != 0 {
			t.Fatalf("a launch allocates %v times", allocations)
		}
	})
}

func TestBarriersComeOnlyWhereCommandsConflict(t *testing.T) {
	rig.EachDevice(t, func(t *testing.T, d *runtime.Device) {
		s, x, big := newStream(d), must(d.NewBuffer(ctx, runtime.U32, 64)), must(d.NewBuffer(ctx, runtime.U32, 8, 64))
		barriers := func(y func(i int) *runtime.Buffer) int64 {
			rig.Check(s.Sync(ctx))
			before := must(s.Stats()).Barriers
			for i := range 8 {
				rig.Check(s.Launch(ctx, add, runtime.Threads(64), y(i), x, 1))
			}
			return must(s.Stats()).Barriers - before
		}
		separate := make([]*runtime.Buffer, 8)
		for i := range separate {
			separate[i] = must(d.NewBuffer(ctx, runtime.U32, 64))
		}
		got := fmt.Sprint(
			barriers(func(i int) *runtime.Buffer { return separate[i] }),
			barriers(func(i int) *runtime.Buffer { return must(big.View(64*i, []int{64}, 0)) }),
			barriers(func(int) *runtime.Buffer { return separate[0] }))
		if got != "0 0 7" {
			t.Fatalf("barriers for separate buffers, separate views and one buffer: got %s, want 0 0 7", got)
		}
	})
}

func TestATimeoutEndsTheWaitAndNotTheKernel(t *testing.T) {
	d, s, x := busy(t, config.Config{})
	err := s.Sync(shortly(t))
	rig.Refused(t, err, runtime.ErrTimeout)
	rig.Refused(t, err, context.DeadlineExceeded)
	canceled, cancel := context.WithCancel(ctx)
	cancel()
	rig.Refused(t, errorOf(runtime.Read[uint32](canceled, x)), runtime.ErrCanceled)
	if must(s.Done()) {
		t.Fatal("the kernel was stopped")
	}

	// Other streams go on, and another handle's Sync and Interrupt leave it alone.
	y := must(runtime.Upload(ctx, d, []uint32{1}))
	rig.Check(must(d.Stream()).Launch(ctx, add, runtime.Threads(1), y, y, 1))
	rig.Check(d.Sync(ctx))
	d.Interrupt()
	rig.Expect[uint32](t, y, 2)
	if must(s.Done()) {
		t.Fatal("another handle stopped the kernel")
	}
	s.Device().Interrupt()
	rig.Check(s.Sync(ctx))
}

func TestMemoryIsNotReusedWhileWorkTouchesIt(t *testing.T) {
	d, s, x := busy(t, config.Config{VirtualDevices: []config.VirtualDevice{{MemoryLimit: 1 << 20}}})
	x.Free()
	if m := must(d.Memory()); m.Used != 0 || m.Reserved != 1<<20 {
		t.Fatalf("after a free in flight: %+v", m)
	}
	rig.Refused(t, errorOf(d.Alloc(shortly(t), 1<<20, "")), runtime.ErrTimeout)
	s.Device().Interrupt()
	rig.Expect[uint32](t, must(must(d.NewBuffer(ctx, runtime.U32, 1<<18)).View(0, []int{2}, 0)), 0, 0)
}

func TestAFullStreamMakesTheLaunchWait(t *testing.T) {
	d, s, _ := busy(t, config.Config{})
	y := must(d.NewBuffer(ctx, runtime.U32, 1))
	ended, cancel := context.WithCancel(ctx)
	cancel()
	queued, err := -1, error(nil)
	for ; err == nil && queued < 1e6; queued++ {
		err = s.Launch(ended, add, runtime.Threads(1), y, y, 1)
	}
	rig.Refused(t, err, runtime.ErrCanceled)
	if launches := must(s.Stats()).Launches; queued < 2000 || launches != int64(queued)+1 {
		t.Fatalf("%d launches were queued, and the stream counts %d", queued, launches)
	}
}

func TestCloseEndsEveryCallInProgress(t *testing.T) {
	rig.Each(t, func(t *testing.T, cfg config.Config) {
		rt := rig.Open(t, cfg)
		d := rt.Devices()[0]
		var running, callers sync.WaitGroup
		running.Add(6)
		for i := range 6 {
			callers.Go(func() {
				var err error
				for round := 0; err == nil; round++ {
					if round == 2 {
						running.Done()
					}
					err = roundTrip(d, 1<<(3*i+4))
				}
				if !errors.Is(err, runtime.ErrFailedPrecondition) {
					t.Errorf("got %v, want failed_precondition", err)
				}
			})
		}
		running.Wait()
		rig.Check(rt.Close())
		callers.Wait()
		rig.Refused(t, rt.Health(), runtime.ErrFailedPrecondition, "closed")
	})
}

func roundTrip(d *runtime.Device, n int) error {
	b, err := runtime.Upload(ctx, d, make([]uint32, n))
	if err != nil {
		return err
	}
	defer b.Free()
	s, err := d.NewStream(runtime.StreamOptions{})
	if err != nil {
		return err
	}
	defer s.Free()
	if err := s.Launch(ctx, add, runtime.Threads(n), b, b, 5); err != nil {
		return err
	}
	got, err := runtime.Read[uint32](ctx, b)
	if err == nil && (got[0] != 5 || got[n-1] != 5) {
		return fmt.Errorf("got %d and %d, want 5", got[0], got[n-1])
	}
	return err
}

func TestHostMemoryStaysFlat(t *testing.T) {
	rig.Each(t, func(t *testing.T, cfg config.Config) {
		cfg.Vulkan.Validation = false
		d := rig.Open(t, cfg).Devices()[0]
		heapAfter := func(rounds int) uint64 {
			for range rounds {
				rig.Check(roundTrip(d, 16))
				event := must(must(d.Stream()).Record(ctx))
				rig.Check(event.Sync(ctx))
				event.Free()
			}
			goruntime.GC()
			var m goruntime.MemStats
			goruntime.ReadMemStats(&m)
			return m.HeapAlloc
		}
		if warm, later := heapAfter(300), heapAfter(1500); later > warm+200<<10 {
			t.Fatalf("the heap grew from %d to %d bytes", warm, later)
		}
	})
}

func TestAFaultIsRaisedOnceAndOnlyFromWhereItHappened(t *testing.T) {
	overrun := luaKernel("u32[], i32", `function(target, at) target[at] = 1 end`)
	rig.EachDevice(t, func(t *testing.T, d *runtime.Device) {
		s, before, target := newStream(d), must(d.NewBuffer(ctx, runtime.U32, 1)), must(d.NewBuffer(ctx, runtime.U32, 3))
		rig.Check(s.Launch(ctx, add, runtime.Threads(1), before, before, 9))
		rig.Check(s.Launch(ctx, overrun, runtime.Threads(1), target, -7))
		for !must(s.Done()) {
			goruntime.Gosched()
		}
		rig.Expect[uint32](t, before, 9)
		rig.Check(newStream(d).Sync(ctx))
		s.Free()
		rig.Refused(t, errorOf(runtime.Read[uint32](ctx, target)), runtime.ErrKernelFault, "target", "-7", ":1")
		rig.Expect[uint32](t, target, 0, 0, 0)
		rig.Check(d.Sync(ctx))

		g := must(d.NewGraph(""))
		rig.Check(g.Launch(ctx, overrun, runtime.Threads(1), target, must(g.Scalar("at", runtime.I32))))
		rig.Check(g.Compile(ctx, runtime.CompileOptions{}))
		s = newStream(d)
		for _, at := range []int{0, 3, 1} {
			must(s.Run(ctx, g, map[string]any{"at": at}))
		}
		rig.Refused(t, d.Sync(ctx), runtime.ErrKernelFault, "index 3")
		rig.Expect[uint32](t, target, 1, 1, 0)
		must(s.Run(ctx, g, map[string]any{"at": 2}))
		rig.Expect[uint32](t, target, 1, 1, 1)
	})
}

func TestMakingStreamsCollectsGarbageSeldom(t *testing.T) {
	d := rig.Open(t, config.Config{Backend: "cpu"}).Devices()[0]
	var before, after goruntime.MemStats
	goruntime.ReadMemStats(&before)
	streams := make([]*runtime.Stream, 8192)
	for i := range streams {
		streams[i] = newStream(d)
	}
	goruntime.ReadMemStats(&after)
	if forced := after.NumForcedGC - before.NumForcedGC; forced > 6 {
		t.Errorf("got %d collections for %d streams, want one for each doubling", forced, len(streams))
	}
	goruntime.KeepAlive(streams)
}
