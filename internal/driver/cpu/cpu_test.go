package cpu

import (
	"errors"
	"regexp"
	"testing"
	"unsafe"

	"github.com/gorun-gpu/gorun/internal/base"
	"github.com/gorun-gpu/gorun/internal/driver"
	"github.com/gorun-gpu/gorun/internal/kernel"
)

func expectKind(t *testing.T, err error, kind base.Kind) {
	t.Helper()
	if !errors.Is(err, kind) {
		t.Errorf("got the error %v, want one of the kind %s", err, kind)
	}
}

func TestCards(t *testing.T) {
	b := must(New(driver.Options{CPUDevices: 3}))
	form, seen := regexp.MustCompile(`^GPU-[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$`), map[string]bool{}
	for i, c := range b.Cards() {
		if free := must(b.FreeMemory(i)); !form.MatchString(c.UUID) || !c.Software || free <= 0 || free > c.Memory {
			t.Errorf("card %d with %d bytes free: %+v", i, free, c)
		}
		seen[c.UUID] = true
	}
	alone := must(New(driver.Options{})).Cards()
	if len(seen) != 3 || len(alone) != 1 || alone[0].UUID != b.Cards()[0].UUID {
		t.Errorf("got the UUIDs %v, and by default %+v", seen, alone)
	}
	for _, n := range []int{-1, maxCards + 1} {
		_, err := New(driver.Options{CPUDevices: n})
		expectKind(t, err, base.InvalidArgument)
	}
}

func TestUnsupported(t *testing.T) {
	r := newRig(t, false)
	_, err := r.device.Partition([]float64{0.5})
	expectKind(t, err, base.Unsupported)
	_, err = r.device.Import(driver.Handle{FD: -1, Backend: base.Vulkan})
	expectKind(t, err, base.Unsupported)
	_, err = r.alloc(8, driver.P2P).Memory.Export()
	expectKind(t, err, base.Unsupported)
	_, err = r.device.Load(&driver.Module{Format: driver.PTX})
	expectKind(t, err, base.Unsupported)
	expectKind(t, r.stream.Submit(&driver.Command{Op: driver.OpGemm}), base.Unsupported)
}

func TestLoadRefuses(t *testing.T) {
	r := newRig(t, false)
	for _, k := range []*kernel.Kernel{
		{},
		{Block: [3]int{32, 32, 2}},
		{Block: [3]int{1, 1, 1}, Body: []kernel.Stmt{&kernel.Break{}}},
		{Block: [3]int{1024, 1, 1}, Memories: []*kernel.Memory{{Space: kernel.Private, Elem: base.F64, Len: 1 << 20}}},
	} {
		_, err := r.device.Load(&driver.Module{Format: driver.IR, IR: k})
		expectKind(t, err, base.Compile)
	}
}

func TestAllocation(t *testing.T) {
	r := newRig(t, false)
	for _, size := range []int{1, 100, mapFrom - 1, mapFrom, 3<<20 + 1} {
		b := r.alloc(size, driver.Default).Memory.Bytes()
		if b[size-1] = 1; len(b) != size || uintptr(unsafe.Pointer(&b[0]))%driver.Alignment != 0 {
			t.Errorf("got %d bytes at %p, want %d aligned ones", len(b), b, size)
		}
	}
}

func TestOutOfMemory(t *testing.T) {
	d := &device{&backend{memory: 1 << 20}}
	held := must(d.Alloc(1<<20, driver.Default))
	_, err := d.Alloc(1, driver.Host)
	expectKind(t, err, base.OutOfMemory)
	held.Free()
	must(d.Alloc(1<<20, driver.Default)).Free()

	d.host.memory = 1 << 62 // so that it is the system that refuses
	_, err = d.Alloc(1<<61, driver.Default)
	expectKind(t, err, base.OutOfMemory)
	if held := d.host.allocated.Load(); held != 0 {
		t.Errorf("%d bytes still count as allocated", held)
	}
}

func TestSanitizerHidesDeviceMemory(t *testing.T) {
	r := newRig(t, true)
	for kind, visible := range map[driver.MemoryKind]bool{driver.Default: false, driver.P2P: false, driver.Host: true} {
		if got := r.alloc(16, kind).Memory.Bytes() != nil; got != visible {
			t.Errorf("memory of kind %d: got visible = %v", kind, got)
		}
	}
}

func TestFillAndCopy(t *testing.T) {
	r := newRig(t, false)
	const n = moveChunk/4 + 1001
	a, b := zeros[uint32](r, n), zeros[uint32](r, n)
	r.submit(&driver.Command{Op: driver.OpFill, Buffers: []driver.Range{part(a, 4, 4*(n-2))}, Word: 0x04030201})
	r.do(driver.OpCopy, part(b, 1, 4*n-1), part(a, 0, 4*n-1))
	want := series(n, func(int) uint32 { return 0x03020104 })
	want[0], want[1], want[n-1] = 0, 0x03020100, 4
	expect(t, download[uint32](r, b), want)

	r.do(driver.OpFill, part(b, 8, 4*(n-3)))
	clear(want[2 : n-1])
	expect(t, download[uint32](r, b), want)
}
