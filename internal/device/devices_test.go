package device_test

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"testing"

	"github.com/gorun-gpu/gorun/config"
	"github.com/gorun-gpu/gorun/internal/driver"
	"github.com/gorun-gpu/gorun/internal/rig"
	"github.com/gorun-gpu/gorun/runtime"
)

func TestTwoRuntimesAreIndependent(t *testing.T) {
	rig.Each(t, func(t *testing.T, cfg config.Config) {
		one := rig.Open(t, cfg)
		cfg.VirtualPerPhysical = 3
		three := rig.Open(t, cfg)
		if len(one.Devices()) != 1 || len(three.Devices()) != 3 {
			t.Fatalf("got %d and %d devices", len(one.Devices()), len(three.Devices()))
		}
		d := three.Devices()[2]
		x := must(runtime.Upload(ctx, one.Devices()[0], []uint32{1}))
		rig.Check(must(x.Device().Stream()).Launch(ctx, add, runtime.Threads(1), x, x, 1))
		rig.Refused(t, must(d.Stream()).Launch(ctx, add, runtime.Threads(1), x, x, 1), runtime.ErrInvalidArgument)
		rig.Refused(t, errorOf(d.Import(x, runtime.ImportOptions{})), runtime.ErrUnsupported)
		y := must(x.To(ctx, d))
		rig.Check(one.Close())
		rig.Refused(t, x.Err(), runtime.ErrFailedPrecondition, "closed")
		x.Free()
		rig.Check(must(d.Stream()).Launch(ctx, add, runtime.Threads(1), y, y, 1))
		rig.Expect[uint32](t, y, 3)
	})
}

func TestBackEndsMixInOneRuntime(t *testing.T) {
	rig.Each(t, func(t *testing.T, cfg config.Config) {
		cfg.VirtualDevices, cfg.RequireGPU = []config.VirtualDevice{{}, {Backend: "cpu"}}, false
		devices := rig.Open(t, cfg).Devices()
		x := must(runtime.Upload(ctx, devices[1], []uint32{1, 2}))
		for _, d := range devices {
			x = must(x.To(ctx, d))
			rig.Check(must(d.Stream()).Launch(ctx, add, runtime.Threads(2), x, x, 10))
		}
		rig.Expect[uint32](t, x, 21, 22)
		if got := devices[0].Info().Backend + " " + devices[1].Info().Backend; got != cfg.Backend+" cpu" {
			t.Fatalf("got the back ends %s", got)
		}
	})
}

func TestCUDAAndVulkanShareP2PMemory(t *testing.T) {
	rig.Open(t, config.Config{Backend: "cuda"})
	rig.Open(t, config.Config{Backend: "vulkan", RequireGPU: true})
	devices := rig.Open(t, config.Config{Backend: "cuda", VirtualDevices: []config.VirtualDevice{{}, {Backend: "vulkan"}}}).Devices()
	for i, owner := range devices {
		guest := devices[1-i]
		rig.Refused(t, errorOf(guest.Import(must(owner.Alloc(ctx, 4, "")), runtime.ImportOptions{})), runtime.ErrUnsupported, "p2p")
		must(owner.Alloc(ctx, 1000, runtime.MemoryP2P)) // so that the next does not start its chunk
		mine := must(must(owner.Alloc(ctx, 4<<20, runtime.MemoryP2P)).View(0, []int{1 << 20}, runtime.U32))
		before := used(guest)
		theirs := must(guest.Import(mine, runtime.ImportOptions{}))
		for range 10 {
			for _, b := range []*runtime.Buffer{mine, theirs} {
				rig.Check(must(b.Device().Stream()).Launch(ctx, add, runtime.Threads(b.Len()), b, b, 1))
			}
		}
		for _, b := range []*runtime.Buffer{mine, theirs} {
			if got := must(runtime.Read[uint32](ctx, b)); slices.Min(got) != 20 || slices.Max(got) != 20 || used(guest) != before {
				t.Fatalf("%s has %d to %d, want 20, or the import was charged", b, slices.Min(got), slices.Max(got))
			}
		}
	}
}

// peerMemory stands in for memory that peer cards can map, which one machine with
// one card cannot show. Its handle is its index in a list.
type peerMemory struct {
	driver.Memory
	all      *[]driver.Memory
	mappings *int
	imported bool
}

func (m *peerMemory) Export() (driver.Handle, error) {
	*m.all = append(*m.all, m.Memory)
	return driver.Handle{FD: len(*m.all) - 1}, nil
}

func (m *peerMemory) Free() {
	if m.imported {
		*m.mappings--
		return
	}
	m.Memory.Free()
}

// peerBackend has three cpu cards, of which the first two are peers.
type peerBackend struct {
	driver.Backend
	all      []driver.Memory
	mappings int
}

func (b *peerBackend) Cards() []driver.Card {
	cards := slices.Clone(b.Backend.Cards())
	for i := range cards {
		cards[i].Features = driver.Features{driver.FeatureP2P: i < 2}
	}
	return cards
}

func (b *peerBackend) Open(card int) (driver.Device, error) {
	d, err := b.Backend.Open(card)
	return peerDevice{d, b}, err
}

type peerDevice struct {
	driver.Device
	b *peerBackend
}

func (d peerDevice) Alloc(size int64, kind driver.MemoryKind) (driver.Memory, error) {
	m, err := d.Device.Alloc(size, kind)
	return &peerMemory{m, &d.b.all, &d.b.mappings, false}, err
}

func (d peerDevice) Import(h driver.Handle) (driver.Memory, error) {
	d.b.mappings++
	return &peerMemory{d.b.all[h.FD], &d.b.all, &d.b.mappings, true}, nil
}

func (d peerDevice) NewStream(part driver.Partition, priority int) (driver.Stream, error) {
	s, err := d.Device.NewStream(part, priority)
	return peerStream{s}, err
}

type peerStream struct{ driver.Stream }

func (s peerStream) Submit(c *driver.Command) error {
	inner := *c
	inner.Buffers = slices.Clone(c.Buffers)
	for i, r := range inner.Buffers {
		inner.Buffers[i].Memory = r.Memory.(*peerMemory).Memory
	}
	return s.Stream.Submit(&inner)
}

func TestPeerCardsShareOnlyP2PMemory(t *testing.T) {
	fake := &peerBackend{}
	rt := rig.Open(t, config.Config{Backend: "cpu", CPUDevices: 3}, wrapped(func(b driver.Backend) driver.Backend {
		fake.Backend = b
		return fake
	}))
	owner, peer, stranger := rt.Devices()[0], rt.Devices()[1], rt.Devices()[2]
	rig.Refused(t, errorOf(peer.Import(must(owner.Alloc(ctx, 8, "")), runtime.ImportOptions{})), runtime.ErrUnsupported, "p2p")
	for round := range uint32(3) {
		mine := must(must(owner.Alloc(ctx, 8, runtime.MemoryP2P)).View(0, []int{2}, runtime.U32))
		rig.Refused(t, errorOf(stranger.Import(mine, runtime.ImportOptions{})), runtime.ErrUnsupported, "cannot share")
		theirs := must(peer.Import(mine, runtime.ImportOptions{}))
		rig.Check(must(owner.Stream()).Launch(ctx, add, runtime.Threads(2), mine, mine, round))
		rig.Check(must(peer.Stream()).Launch(ctx, mix, runtime.Threads(2), theirs, theirs, 1))
		rig.Expect(t, mine, 38*round+1, 38*round+1)
	}
	if fake.mappings != 1 || used(peer) != 0 {
		t.Fatalf("got %d mappings of one chunk, and %d bytes charged to the peer", fake.mappings, used(peer))
	}
	if rig.Check(rt.Close()); fake.mappings != 0 {
		t.Fatal("a mapping outlived the runtime")
	}
}

func ptxKernel(body string) *runtime.Kernel {
	return must(runtime.NewKernel(runtime.KernelSpec{Signature: "u32[]", PTX: `.version 7.0
.target sm_50
.address_size 64
.visible .entry k(.param .u64 out) {
	.reg .u32 %r<2>;
	.reg .u64 %rd<3>;
	ld.param.u64 %rd0, [out];
	cvta.to.global.u64 %rd0, %rd0;
	` + body + `
	ret;
}`}))
}

func TestPartitionsKeepToTheirMultiprocessors(t *testing.T) {
	mark := ptxKernel(`mov.u32 %r0, %smid;
	mul.wide.u32 %rd1, %r0, 4;
	add.u64 %rd1, %rd0, %rd1;
	st.global.u32 [%rd1], 1;`)
	for name, cfg := range map[string]config.Config{
		"even":      {Backend: "cuda", VisibleDevices: "0", VirtualPerPhysical: 4, PartitionCompute: true},
		"fractions": {Backend: "cuda", VirtualDevices: []config.VirtualDevice{{ComputeFraction: 0.25}, {ComputeFraction: 0.5}}},
	} {
		t.Run(name, func(t *testing.T) {
			owners := map[int]int{}
			for id, d := range rig.Open(t, cfg).Devices() {
				s, seen, many := newStream(d), must(d.NewBuffer(ctx, runtime.U32, 1024)), runtime.Grid(1<<16).Block(1024)
				g := must(d.NewGraph(""))
				rig.Check(g.Launch(ctx, mark, many, seen))
				rig.Check(g.Compile(ctx, runtime.CompileOptions{}))
				for _, run := range []func() error{
					func() error { return s.Launch(ctx, mark, many, seen) },
					func() error { return errorOf(s.Run(ctx, g, nil)) },
				} {
					rig.Check(seen.Fill(ctx, 0))
					rig.Check(run())
					count := 0
					for sm, hit := range must(runtime.Read[uint32](ctx, seen)) {
						if owner, taken := owners[sm]; hit == 1 && taken && owner != id {
							t.Fatalf("devices %d and %d both ran on multiprocessor %d", owner, id, sm)
						} else if hit == 1 {
							owners[sm], count = id, count+1
						}
					}
					if count != d.Info().ComputeUnits {
						t.Fatalf("device %d ran on %d multiprocessors, and was granted %d", id, count, d.Info().ComputeUnits)
					}
				}
			}
		})
	}
}

func TestAComputeFractionIsNeverIgnored(t *testing.T) {
	for _, backend := range []string{"cpu", "vulkan"} {
		t.Run(backend, func(t *testing.T) {
			rig.Open(t, config.Config{Backend: backend})
			cfg := config.Config{Backend: backend, VirtualDevices: []config.VirtualDevice{{ComputeFraction: 0.5}}}
			rig.Refused(t, errorOf(runtime.Open(cfg)), runtime.ErrUnsupported, "compute_fraction")
		})
	}
}

func TestAWildStoreLosesCUDAForEveryDevice(t *testing.T) {
	const inChild = "GORUN_TEST_WILD_STORE"
	cfg := config.Config{Backend: "cuda", VirtualPerPhysical: 2}
	rt := rig.Open(t, cfg)
	if os.Getenv(inChild) == "" {
		child := exec.Command(os.Args[0], fmt.Sprintf("-test.run=^%s$", t.Name()))
		child.Env = append(os.Environ(), inChild+"=1")
		if out, err := child.CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, out)
		}
		return
	}
	second := rig.Open(t, cfg)
	culprit, neighbour := rt.Devices()[0], must(rt.Devices()[1].NewBuffer(ctx, runtime.U32))
	far := must(second.Devices()[0].NewBuffer(ctx, runtime.U32))
	wild := ptxKernel(`mov.u64 %rd1, 8;
	st.global.u32 [%rd1], 1;`)
	rig.Check(must(culprit.Stream()).Launch(ctx, wild, runtime.Threads(1), must(culprit.NewBuffer(ctx, runtime.U32))))
	for _, err := range []error{culprit.Sync(ctx), neighbour.Fill(ctx, 1), far.Fill(ctx, 1), rt.Health(), second.Health()} {
		rig.Refused(t, err, runtime.ErrDeviceLost)
	}
}
