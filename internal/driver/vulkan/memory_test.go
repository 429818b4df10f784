//go:build linux && cgo

package vulkan

import (
	"bytes"
	"errors"
	"os"
	"testing"
	"unsafe"

	vk "github.com/vulkan-go/vulkan"
	"golang.org/x/sys/unix"

	"github.com/gorun-gpu/gorun/internal/base"
	"github.com/gorun-gpu/gorun/internal/driver"
)

func TestWhichMemoryIsMapped(t *testing.T) {
	for _, mapped := range []bool{false, true} {
		r := newRig(t, setup{mapped: mapped})
		own, _ := chooseType(r.device.(*device).card.memoryTypes, ^uint32(0), onDevice)
		shared := mapped && (r.card.Software || own.flags == unified)
		for kind, want := range map[driver.MemoryKind]bool{driver.Default: shared, driver.P2P: shared, driver.Host: true} {
			b := r.alloc(1001, kind)
			view := b.Memory.Bytes()
			if (view != nil) != want {
				t.Errorf("kind %d, staging only where needed %v: got a view of %d bytes", kind, mapped, len(view))
			}
			if view == nil {
				continue
			}
			if at := uintptr(unsafe.Pointer(&view[0])); len(view) != 1001 || at%driver.Alignment != 0 {
				t.Errorf("kind %d: got %d bytes at %#x, want 1001 aligned ones", kind, len(view), at)
			}
			copy(view[996:], "hello")
			r.submit(copyTo(part(b, 0, 5), part(b, 996, 5)))
			if r.sync(); !bytes.HasPrefix(view, []byte("hello")) {
				t.Errorf("kind %d: got %q", kind, view[:5])
			}
		}
	}
}

func TestChooseType(t *testing.T) {
	const uncached = 0x80 // one of AMD's properties, which needs a feature
	discrete := []vk.MemoryPropertyFlagBits{0, local | uncached, local, coherent, cached, local | coherent}
	integrated := []vk.MemoryPropertyFlagBits{local, local | coherent, unified}
	for _, c := range []struct {
		flags   []vk.MemoryPropertyFlagBits
		allowed uint32
		place   place
		want    int // -1 for none
	}{
		{discrete, 63, onDevice, 2}, {discrete, 63, onHost, 4}, {discrete, 63, toDevice, 5},
		{discrete, 31, toDevice, 3}, {discrete, 15, onHost, 3}, {discrete, 7, onHost, -1},
		{integrated, 7, onDevice, 2}, {integrated, 3, onDevice, 0},
	} {
		var types []memoryType
		for i, flags := range c.flags {
			types = append(types, memoryType{index: uint32(i), flags: flags})
		}
		if got, ok := chooseType(types, c.allowed, c.place); ok != (c.want >= 0) || ok && int(got.index) != c.want {
			t.Errorf("%+v: got %d, %v", c, got.index, ok)
		}
	}
}

func TestOversizedAllocationLeavesTheDeviceWorking(t *testing.T) {
	r := newRig(t, setup{})
	for _, size := range []int64{r.card.Limits.MaxAllocation + 1, base.MaxSize} {
		wantKind(t, "Alloc", errorOf(r.device.Alloc(size, driver.Default)), base.OutOfMemory)
	}
	r.wantWords(r.filled(4, 3), 3)
}

func TestFreeMemory(t *testing.T) {
	r := newRig(t, setup{})
	before, err := r.backend.FreeMemory(r.index)
	if r.must(err); before <= 0 || before > r.card.Memory {
		t.Fatalf("got %d bytes free of %d", before, r.card.Memory)
	}
	if r.device.(*device).card.has[extMemoryBudget] {
		return // other processes move the figure
	}
	m, err := r.device.Alloc(1<<20, driver.Default)
	r.must(err)
	during, _ := r.backend.FreeMemory(r.index)
	m.Free()
	if after, _ := r.backend.FreeMemory(r.index); during != before-1<<20 || after != before {
		t.Errorf("got %d, %d and %d bytes free around 1 MiB", before, during, after)
	}
}

func sharingRig(t *testing.T) *rig {
	r := newRig(t, setup{})
	if !r.card.Features[driver.FeatureP2P] {
		t.Skip("the card cannot share memory")
	}
	return r
}

func TestExportAndImport(t *testing.T) {
	owner, guest := sharingRig(t), sharingRig(t)
	b := owner.alloc(1000, driver.P2P)
	owner.submit(fill(b, f32(2)))
	owner.sync()
	h, err := b.Memory.Export()
	if owner.must(err); h.Size < b.Size || h.Backend != base.Vulkan || h.UUID != owner.card.UUID {
		t.Errorf("got the handle %+v", h)
	}
	if flags, err := unix.FcntlInt(uintptr(h.FD), unix.F_GETFD, 0); err != nil || flags&unix.FD_CLOEXEC == 0 {
		t.Errorf("child processes would inherit the descriptor (%v)", err)
	}
	m, err := guest.device.Import(h)
	guest.must(err)
	defer m.Free()
	guest.submit(axpy(guest.loadAxpy(), driver.Range{Memory: m, Size: b.Size}, guest.filled(250, f32(1)), 3))
	guest.sync()
	owner.wantWords(b, f32(5))

	wantKind(t, "exporting an import", errorOf(m.Export()), base.Unsupported)
	wantKind(t, "exporting Default memory", errorOf(owner.filled(1, 0).Memory.Export()), base.Unsupported)
}

func TestRefusedImportClosesItsDescriptor(t *testing.T) {
	r := sharingRig(t)
	foreign, err := r.alloc(4, driver.P2P).Memory.Export()
	r.must(err)
	foreign.UUID = "GPU-another"
	null, err := unix.Open(os.DevNull, unix.O_RDWR, 0)
	r.must(err)
	for _, h := range []driver.Handle{foreign, {FD: null, Size: 2 << 20, UUID: r.card.UUID}, {FD: -1, Size: 4, UUID: r.card.UUID}} {
		wantKind(t, "Import", errorOf(r.device.Import(h)), base.Unsupported)
		if _, err := unix.FcntlInt(uintptr(h.FD), unix.F_GETFD, 0); !errors.Is(err, unix.EBADF) {
			t.Errorf("%+v is still open", h)
		}
	}
}
