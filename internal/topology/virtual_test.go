package topology

import (
	"fmt"
	"slices"
	"testing"

	"github.com/gorun-gpu/gorun/config"
	"github.com/gorun-gpu/gorun/internal/base"
)

const mib = 1 << 20

type devices = []config.VirtualDevice

// rig is a machine with back ends, which records what Assign asks of it.
type rig struct {
	Machine
	top   string
	lists map[string][]Card
	used  int64 // of each card, by other processes
	calls []string
}

// twoCards has two NVIDIA cards that CUDA and Vulkan list in different orders.
func twoCards() *rig {
	m, _ := machine(2)
	return &rig{Machine: m, top: base.CUDA, lists: map[string][]Card{
		base.CUDA: nvidia(base.CUDA, 1, 0), base.Vulkan: nvidia(base.Vulkan, 0, 1), base.CPU: software(base.CPU, 1),
	}}
}

func (r *rig) assign(cfg config.Config) ([]Virtual, error) {
	platform, err := r.Platform(r.lists[r.top])
	if err != nil {
		return nil, err
	}
	other := func(backend string) ([]Card, error) {
		r.calls = append(r.calls, "list "+backend)
		if r.lists[backend] == nil {
			return nil, base.Errorf(base.Unavailable, "no driver")
		}
		return r.Reachable(r.lists[backend])
	}
	return Assign(cfg, platform, other, func(c Card) (int64, error) {
		r.calls = append(r.calls, fmt.Sprintf("free %s:%d", c.Backend, c.Index))
		return c.Memory - r.used, nil
	})
}

func platformOf(d Virtual) any { return d.Card.Platform }
func physicalOf(d Virtual) any { return d.Card.Physical }
func limitOf(d Virtual) any    { return d.Limit }
func computeOf(d Virtual) any  { return d.ComputeFraction }
func placeOf(d Virtual) any    { return fmt.Sprintf("%s:%d", d.Card.Backend, d.Card.Index) }

// want checks one field of each device that cfg gives.
func (r *rig) want(t *testing.T, cfg config.Config, field func(Virtual) any, want ...any) {
	t.Helper()
	r.calls = nil
	got, err := r.assign(cfg)
	if values := column(got, field); err != nil || values != column(want, func(v any) any { return v }) {
		t.Errorf("got %q, %v; want %v", values, err, want)
	}
	for i, d := range got {
		if int(d.ID) != i {
			t.Errorf("device %d has the id %d", i, d.ID)
		}
	}
}

func (r *rig) wantCalls(t *testing.T, want ...string) {
	t.Helper()
	if !slices.Equal(r.calls, want) {
		t.Errorf("got the calls %q, want %q", r.calls, want)
	}
}

func TestThreeLevelsOfIDs(t *testing.T) {
	for _, cards := range [][]Card{software(base.Vulkan, 4), nvidia(base.CUDA, 0, 1, 2, 3)} {
		m, _ := machine(4, gorunMask+"=1,2,3")
		r := &rig{Machine: m, lists: map[string][]Card{"": cards}}
		r.want(t, config.Config{}, physicalOf, 1, 2, 3)
		cfg := config.Config{VisibleDevices: "2,0", VirtualPerPhysical: 1}
		r.want(t, cfg, platformOf, 2, 0)
		r.want(t, cfg, physicalOf, 3, 1)
		cfg.VirtualPerPhysical = 2
		r.want(t, cfg, platformOf, 2, 2, 0, 0)
		r.want(t, cfg, physicalOf, 3, 3, 1, 1)
	}
}

func TestVisibleDevicesIsStrict(t *testing.T) {
	r := twoCards()
	r.want(t, config.Config{VisibleDevices: " gpu-6F10 , 0"}, platformOf, 1, 0)
	for list, want := range map[string]string{
		"0,abc":      `got the entry "abc"`,
		"-1":         `got the entry "-1"`,
		"0,2":        "got the platform id 2, want 0 to 1",
		"1,1":        "got 1 twice",
		"1,GPU-6f10": "GPU-6f10 names platform device 1",
		"GPU-6f1":    "GPU-6f1 starts the UUIDs of 2 cards",
		"MIG-6f10":   "MIG-6f10 starts no card's UUID",
	} {
		_, err := r.assign(config.Config{VisibleDevices: list})
		wantError(t, err, base.InvalidArgument, "visible_devices: "+want)
	}
}

func TestVirtualDevicesKeepTheirOrder(t *testing.T) {
	r := twoCards()
	cfg := config.Config{VisibleDevices: "1,0", VirtualDevices: devices{
		{MemoryLimit: 1001, Priority: -1}, {PlatformID: new(0), MemoryLimit: 80 * gib, ComputeFraction: 1}, {MemoryLimit: gib, ComputeFraction: 0.5},
	}}
	r.want(t, cfg, platformOf, 1, 0, 1)
	r.want(t, cfg, limitOf, 1001, 80*gib, gib)
	r.want(t, cfg, computeOf, 0, 1, 0.5)
	r.want(t, cfg, func(d Virtual) any { return d.Priority }, -1, 0, 0)
	r.wantCalls(t)
}

func TestDefaultLimitIsFreeMemoryLessAReserve(t *testing.T) {
	r := twoCards()
	r.used = 100*mib + 1
	for memory, reserve := range map[int64]int64{gib: 225 * mib, 8 * gib: 512 * mib, 24 * gib: 1536 * mib, 80 * gib: 1932735283} {
		r.lists[base.CUDA][0].Memory = memory
		usable := memory - r.used - reserve
		r.want(t, config.Config{VisibleDevices: "0"}, limitOf, usable&^255)
		third := usable / 3 &^ 255
		r.want(t, config.Config{VisibleDevices: "0", VirtualPerPhysical: 3}, limitOf, third, third, third)
		r.wantCalls(t, "free cuda:0")
		half := (usable - 10*mib) / 2 &^ 255
		r.want(t, config.Config{VirtualDevices: devices{{}, {MemoryLimit: 10 * mib}, {}}}, limitOf, half, 10*mib, half)
	}
}

func TestAFullCardLeavesTheOthersUsable(t *testing.T) {
	r := twoCards()
	r.used, r.lists[base.CUDA][0].Memory, r.lists[base.CUDA][1].Memory = gib, gib+mib, 8*gib
	r.want(t, config.Config{}, limitOf, 0, 6*gib+512*mib)
}

func TestMemoryFraction(t *testing.T) {
	r := twoCards()
	r.used, r.lists[base.CUDA][1].Memory = gib, 10*gib+300
	r.want(t, config.Config{MemoryFraction: 0.25}, limitOf, 20*gib, 10*gib/4)
	r.wantCalls(t)
}

func TestPartitionCompute(t *testing.T) {
	r := twoCards()
	r.want(t, config.Config{VirtualPerPhysical: 2, PartitionCompute: true}, computeOf, 0.5, 0.5, 0.5, 0.5)
	r.want(t, config.Config{VirtualPerPhysical: 2}, computeOf, 0, 0, 0, 0)
	r.want(t, config.Config{PartitionCompute: true}, computeOf, 0, 0)
	for n := 2; n <= 256; n++ {
		if _, err := r.assign(config.Config{VirtualPerPhysical: n, PartitionCompute: true}); err != nil {
			t.Errorf("%d parts: %v", n, err)
		}
	}
}

func TestAssignRefuses(t *testing.T) {
	huge := slices.Repeat(devices{{MemoryLimit: base.MaxSize}}, 1024)
	for want, cfg := range map[string]config.Config{
		"device 1: platform_id: got 0, want a visible one: 1": {VisibleDevices: "1", VirtualDevices: devices{{}, {PlatformID: new(0)}}},
		"add up to 81 GiB (86973087744), want at most its 80": {VirtualDevices: devices{{MemoryLimit: 41 * gib}, {MemoryLimit: 40 * gib}}},
		"add up to 82 GiB":                  {VirtualDevices: devices{{MemoryLimit: 41 * gib}, {MemoryLimit: 41 * gib, Backend: base.Vulkan}}},
		"add up to 8 PiB":                   {VirtualDevices: huge},
		"add up to 1.1, want at most 1":     {VirtualDevices: devices{{ComputeFraction: 0.6}, {ComputeFraction: 0.5, Backend: base.Vulkan}}},
		"device 1 has no memory_limit, and": {VirtualDevices: devices{{MemoryLimit: 79 * gib}, {}}},
		"a share of at least 256 bytes":     {MemoryFraction: 1e-12},
		"exclude each other":                {MemoryFraction: 1, VirtualPerPhysical: 2},
	} {
		_, err := twoCards().assign(cfg)
		wantError(t, err, base.InvalidArgument, want)
	}
	_, err := (&rig{}).assign(config.Config{})
	wantError(t, err, base.Unavailable, "no device is visible")
	_, err = Assign(config.Config{}, nvidia(base.CUDA, 0), nil, func(Card) (int64, error) { return 0, base.Errorf(base.DeviceLost, "gone") })
	wantError(t, err, base.DeviceLost, "gone")
}

func TestBackEndsShareACardByUUID(t *testing.T) {
	r := twoCards()
	cfg := config.Config{VirtualDevices: devices{{Backend: "auto"}, {Backend: base.Vulkan}, {Backend: base.Vulkan, PlatformID: new(1)}}}
	r.want(t, cfg, placeOf, "cuda:0", "vulkan:1", "vulkan:0")
	r.want(t, cfg, platformOf, 0, 0, 1)
	r.want(t, cfg, physicalOf, 1, 1, 0)
	const usable = 80*gib - maxReserve
	r.want(t, cfg, limitOf, usable/2&^255, usable/2&^255, usable&^255)
	r.wantCalls(t, "list vulkan", "free cuda:0", "free vulkan:0")

	r.lists[base.Vulkan] = r.lists[base.Vulkan][:1]
	_, err := r.assign(cfg)
	wantError(t, err, base.Unavailable, "device 1: the vulkan back end has no visible card that stands for platform device 0")
	delete(r.lists, base.Vulkan)
	_, err = r.assign(cfg)
	wantError(t, err, base.Unavailable, "device 1: no driver")
}

func TestCardsWithOneUUID(t *testing.T) {
	r := twoCards()
	r.lists[base.CUDA], r.lists[base.Vulkan] = nvidia(base.CUDA, 0, 0), nvidia(base.Vulkan, 0, 0)
	cfg := config.Config{VirtualDevices: devices{
		{Backend: base.Vulkan, PlatformID: new(1), MemoryLimit: 80 * gib}, {Backend: base.Vulkan, MemoryLimit: 80 * gib},
	}}
	r.want(t, cfg, placeOf, "vulkan:1", "vulkan:0")
}

func TestCPUBesideGPUs(t *testing.T) {
	r := twoCards()
	cfg := config.Config{VirtualDevices: devices{{MemoryLimit: 80 * gib}, {Backend: base.CPU, MemoryLimit: gib}, {Backend: base.CPU, PlatformID: new(1)}}}
	r.want(t, cfg, placeOf, "cuda:0", "cpu:0", "cpu:0")
	r.want(t, cfg, platformOf, 0, 0, 1)
	r.want(t, cfg, limitOf, 80*gib, gib, gib-225*mib)
	r.lists[base.CPU] = software(base.CPU, 3)
	r.want(t, cfg, placeOf, "cuda:0", "cpu:0", "cpu:1")
	r.want(t, cfg, limitOf, 80*gib, gib, 2*gib-225*mib)

	r.top = base.CPU
	cfg = config.Config{VirtualDevices: devices{{}, {Backend: base.CUDA, PlatformID: new(1)}, {Backend: base.Vulkan, PlatformID: new(2)}}}
	r.want(t, cfg, placeOf, "cpu:0", "cuda:1", "vulkan:0")
	r.wantCalls(t, "list cuda", "list vulkan", "free cpu:0", "free cuda:1")
}

func FuzzVisibleDevices(f *testing.F) {
	for _, seed := range []string{"", "1,0", " 0 , gpu-6F10", "0,GPU-6f11", "2", "MIG-0", "0,,1"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, list string) {
		got, err := twoCards().assign(config.Config{VisibleDevices: list})
		if err != nil {
			wantError(t, err, base.InvalidArgument, "visible_devices: ")
			return
		}
		if ids := column(got, platformOf); !slices.Contains([]string{"0", "1", "0 1", "1 0"}, ids) {
			t.Errorf("got the platform ids %q", ids)
		}
	})
}
