package device_test

import (
	"os"
	"os/exec"
	"slices"
	"testing"

	"github.com/gorun-gpu/gorun/config"
	"github.com/gorun-gpu/gorun/internal/device"
	"github.com/gorun-gpu/gorun/internal/driver"
	"github.com/gorun-gpu/gorun/internal/rig"
	"github.com/gorun-gpu/gorun/runtime"
)

// listing stands in for the cards of a back end, none of which is started.
type listing struct {
	driver.Backend
	cards []driver.Card
	free  int64
}

func (l listing) Cards() []driver.Card { return l.cards }

func (l listing) FreeMemory(int) (int64, error) { return l.free, nil }

// openLaptop has Vulkan cards of each kind with 1 GiB free, on a host that could free 6 GiB.
func openLaptop(t *testing.T, backend string) (models []string, limits []int64) {
	const gib = 1 << 30
	rig.Open(t, config.Config{Backend: "vulkan"}) // skips where it is missing
	wrap := device.WrapBackend(func(name string, b driver.Backend) driver.Backend {
		return map[string]listing{
			"cpu": {b, []driver.Card{{Name: "host", Software: true, Memory: 16 * gib}}, 6 * gib},
			"vulkan": {b, []driver.Card{
				{Name: "software", Software: true, Memory: 8 * gib},
				{Name: "integrated", Integrated: true, Memory: 8 * gib},
				{Name: "discrete", Memory: 8 * gib},
			}, gib},
		}[name]
	})
	for _, d := range rig.Open(t, config.Config{Backend: backend}, runtime.Option(wrap)).Devices() {
		models, limits = append(models, d.Info().Model), append(limits, d.Info().MemoryLimit>>20)
	}
	return models, limits
}

func TestDiscreteCardsComeFirstAndAutoTakesNoSoftware(t *testing.T) {
	for backend, want := range map[string][]string{"auto": {"discrete", "integrated"}, "vulkan": {"discrete", "integrated", "software"}} {
		if got, _ := openLaptop(t, backend); !slices.Equal(got, want) {
			t.Errorf("%s: got %v, want %v", backend, got, want)
		}
	}
}

func TestAnIntegratedCardMayUseThePageCache(t *testing.T) {
	const reserve = 512
	_, got := openLaptop(t, "vulkan")
	if want := []int64{1024 - reserve, 6*1024 - reserve, 1024 - reserve}; !slices.Equal(got, want) {
		t.Errorf("got the limits %v MiB, want %v", got, want)
	}
}

// It faults a real card, so it runs only where GORUN_TEST_REQUIRE asks for one, and in a
// process of its own.
func TestANewRuntimeOpensALostVulkanCardAgain(t *testing.T) {
	const inChild = "GORUN_TEST_WILD_SHADER"
	cfg := config.Config{Backend: "vulkan", RequireGPU: true}
	if !slices.ContainsFunc(rig.Targets(), func(target rig.Target) bool { return target.Config.RequireGPU }) {
		t.Skip("needs gpu in GORUN_TEST_REQUIRE")
	}
	if os.Getenv(inChild) == "" {
		child := exec.Command(os.Args[0], "-test.timeout=1m", "-test.run=^"+t.Name()+"$")
		child.Env = append(os.Environ(), inChild+"=1")
		if out, err := child.CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, out)
		}
		return
	}
	wild := must(runtime.NewKernel(runtime.KernelSpec{GLSL: `#version 450
		#extension GL_EXT_buffer_reference : require
		layout(local_size_x = 1) in;
		layout(buffer_reference) buffer Word { uint value; };
		layout(push_constant) uniform Args { Word nowhere; };
		void main() { nowhere.value = 1; }`}))
	rt := rig.Open(t, cfg)
	d := rt.Devices()[0]
	rig.Check(must(d.Stream()).Launch(ctx, wild, runtime.Threads(1), uint64(0x70_0000_0010)))
	rig.Refused(t, d.Sync(ctx), runtime.ErrDeviceLost)
	rig.Refused(t, rt.Health(), runtime.ErrDeviceLost)
	rig.Check(rt.Close())

	d = rig.Open(t, cfg).Devices()[0]
	x := must(runtime.Upload(ctx, d, []uint32{1, 2}))
	rig.Check(must(d.Stream()).Launch(ctx, add, runtime.Threads(2), x, x, 5))
	rig.Expect[uint32](t, x, 6, 7)
}
