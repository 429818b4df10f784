package device_test

import (
	"bytes"
	"math/rand/v2"
	"testing"

	"github.com/gorun-gpu/gorun/config"
	"github.com/gorun-gpu/gorun/internal/rig"
	"github.com/gorun-gpu/gorun/runtime"
)

func TestAccountingIsExact(t *testing.T) {
	rig.Each(t, func(t *testing.T, cfg config.Config) {
		const limit = 3<<20 + 5
		devices := limited(t, cfg, limit, 1<<20)
		d := devices[0]
		if m := must(d.Memory()); m != (runtime.MemoryStats{Limit: limit}) {
			t.Fatalf("a new device: %+v", m)
		}
		odd, shared := must(d.Alloc(ctx, 1001, "")), must(d.Alloc(ctx, 1<<20, runtime.MemoryP2P))
		host, rest := must(d.Alloc(ctx, 8<<20, runtime.MemoryHost)), must(d.Alloc(ctx, limit-1001-1<<20, ""))
		rig.Refused(t, errorOf(d.Alloc(ctx, 1, "")), runtime.ErrOutOfMemory, "/device:GPU:0", "u8[2096156]", "u8[1048576]")
		must(devices[1].Alloc(ctx, 1<<20, "")).Free()
		if used(d) != limit {
			t.Fatalf("got %d bytes in use, want %d", used(d), limit)
		}
		for _, b := range []*runtime.Buffer{odd, shared, host, rest} {
			b.Free()
		}
		must(d.Alloc(ctx, limit, "")).Free()
		if m := must(d.Memory()); m.Used != 0 || m.Peak != limit {
			t.Fatalf("after freeing all: %+v", m)
		}
	})
}

func TestGarbageIsCollectedBeforeAnAllocationFails(t *testing.T) {
	rig.Each(t, func(t *testing.T, cfg config.Config) {
		devices := limited(t, cfg, 4<<20, 1<<20)
		d := devices[0]
		kept := must(must(runtime.Upload(ctx, d, []uint32{1, 2, 3})).View(1, []int{2}, 0))
		for range 12 {
			b := must(d.NewBuffer(ctx, runtime.U32, 1<<18))
			must(devices[1].Import(b, runtime.ImportOptions{}))
			g := must(d.NewGraph(""))
			rig.Check(g.Copy(must(g.Temp(runtime.TempOptions{Fixed: true}, runtime.U32, 1<<18)), b))
			rig.Check(g.Compile(ctx, runtime.CompileOptions{}))
			must(newStream(d).Run(ctx, g, nil))
		}
		rig.Expect[uint32](t, kept, 2, 3)
	})
}

func TestTinyBuffersCannotTakeFarMoreThanTheLimit(t *testing.T) {
	d := limited(t, config.Config{Backend: "cpu"}, 1<<20)[0]
	var held []*runtime.Buffer
	b, err := d.Alloc(ctx, 1, "")
	for ; err == nil; b, err = d.Alloc(ctx, 1, "") {
		held = append(held, b)
	}
	rig.Refused(t, err, runtime.ErrOutOfMemory)
	if reserved := must(d.Memory()).Reserved; reserved > 6<<20 || len(held) < 4096 {
		t.Fatalf("%d buffers reserve %d bytes", len(held), reserved)
	}
}

func TestPreallocateTakesTheLimitAtOnce(t *testing.T) {
	rig.Each(t, func(t *testing.T, cfg config.Config) {
		cfg.Preallocate = true
		d := limited(t, cfg, 100<<20)[0]
		for _, size := range []int64{0, 1, 100 << 20} {
			must(d.Alloc(ctx, size, "")).Free()
			rig.Check(d.Sync(ctx))
			if reserved := must(d.Memory()).Reserved; reserved != 100<<20 {
				t.Fatalf("after a buffer of %d bytes, %d are reserved", size, reserved)
			}
		}
	})
}

func TestCopiesLargerThanTheStagingRing(t *testing.T) {
	data := make([]byte, 80<<20+3)
	must(rand.NewChaCha8([32]byte{}).Read(data))
	rig.Each(t, func(t *testing.T, cfg config.Config) {
		rt := rig.Open(t, cfg)
		d := rt.Devices()[0]
		b := must(runtime.Upload(ctx, d, data))
		if used(d) != b.Size() {
			t.Fatalf("got %d bytes in use, want only the buffer's %d", used(d), b.Size())
		}
		there := must(b.To(ctx, must(rt.DeviceNamed("cpu"))))
		for _, copied := range []*runtime.Buffer{b, there, must(there.To(ctx, d)), must(b.To(ctx, d))} {
			if !bytes.Equal(must(runtime.Read[byte](ctx, copied)), data) {
				t.Fatalf("%s differs from what was uploaded", copied)
			}
		}
	})
}

func TestTypedAccess(t *testing.T) {
	d := rig.Open(t, config.Config{Backend: "cpu"}).Devices()[0]
	b := must(runtime.Upload(ctx, d, []int64{1, 2, 3, 4}, 2, 2))
	rig.Check(runtime.Write(ctx, b, 3, []int64{1<<62 + 1}))
	last := make([]int64, 2)
	if rig.Check(runtime.ReadInto(ctx, b, 2, last)); last[0] != 3 || last[1] != 1<<62+1 {
		t.Fatalf("got %v", last)
	}
	rig.Refused(t, errorOf(runtime.Read[float64](ctx, b)), runtime.ErrInvalidArgument, "f64", "i64[2, 2]")
	rig.Refused(t, runtime.Write(ctx, b, 3, last), runtime.ErrInvalidArgument, "offset 3")
	rig.Refused(t, errorOf(runtime.Upload(ctx, d, last, 3)), runtime.ErrInvalidArgument, "got 2 elements", "want 3")

	half := must(d.NewBuffer(ctx, runtime.F16))
	rig.Check(half.Fill(ctx, float32(1)))
	rig.Expect[uint16](t, half, 0x3c00)
}
