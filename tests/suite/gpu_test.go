package suite

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/gorun-gpu/gorun/internal/testenv"
	"github.com/gorun-gpu/gorun/tests/internal/gorun"
)

// The tests that time or lose a GPU are not parallel, so they have it to themselves.

// needsGPU skips the test unless the back end has a real one.
func needsGPU(t *testing.T, what, backend string) {
	if r := gorun.Run(t, gorun.Command{Args: []string{"devices", "--backend", backend, "--require-gpu"}}); r.Code != 0 {
		testenv.Missing(t, what, r.Stderr)
	}
}

func TestGateOnGPU(t *testing.T) {
	needsGPU(t, "gpu", "auto")
	p := newProject(t, files{"axpy_bench.lua": `
		local gpu = require "gpu"
		local dev, n = gpu.device(), 2 ^ 25
		local x, y = dev:buffer("f32", n), dev:buffer("f32", n)
		local launches = tonumber(os.getenv("LAUNCHES"))
		local axpy = gpu.kernel("f32[], const f32[], f32", function(y, x, a)
			local i = global_id()
			if i < #y then y[i] = y[i] + a * x[i] end
		end)
		bench("axpy", function()
			for _ = 1, launches do dev:launch(axpy, n, y, x, 2) end
		end, {bytes = launches * 12 * n, flops = launches * 2 * n})`})
	p = p.with("GORUN_BACKEND=auto", "GORUN_REQUIRE_GPU=true", "GORUN_CACHE_DIR="+t.TempDir(), "LAUNCHES=4")
	e := p.report(0, "bench", "--save", "base.json").Tests[0]
	t.Logf("%s under %s: %+v", e.Device, e.Backend, *e.Benchmark)
	if m := e.Benchmark; e.Backend == "cuda" && (m.Clock != "device" || m.SMClock <= 0 || m.Joules <= 0) {
		t.Errorf("got %+v, want the device's clock, and NVML's clocks and energy", *m)
	}
	for code, project := range map[int]*project{0: p, 4: p.with("LAUNCHES=5")} {
		least, most := 1e9, -1e9
		for range 20 {
			change := project.report(code, "bench", "--baseline", "base.json").Tests[0].Benchmark.Baseline.Change
			least, most = min(least, change), max(most, change)
		}
		t.Logf("exit code %d all 20 times, at %+.2f%% to %+.2f%%", code, 100*least, 100*most)
	}
}

func TestAfterAWildStore(t *testing.T) {
	needsGPU(t, "cuda", "cuda")
	p := newProject(t, files{"wild_spec.lua": `
		local gpu = require "gpu"
		local dev = gpu.device()
		local kept = dev:buffer("i32", 2, {1, 2})
		local wild = gpu.kernel{ptx = [[
			.version 7.0
			.target sm_52
			.address_size 64
			.visible .entry wild() {
				.reg .b64 %rd<2>;
				.reg .b32 %r<2>;
				mov.u64 %rd1, 8;
				mov.u32 %r1, 1;
				st.global.u32 [%rd1], %r1;
				ret;
			}]]}
		local double = gpu.kernel("i32[]", function(x) if global_id() < #x then x[global_id()] = 2 * x[global_id()] end end)
		local function works()
			dev:launch(double, 2, kept)
			assert.are.same({2, 4}, kept:read())
		end
		it("crash: unnoticed => device_lost", function() dev:launch(wild, 1) end)
		it("pass: the next", works)
		it("pass: expected", function() assert.has_error(function() dev:launch(wild, 1) dev:sync() end, "device_lost") end)
		it("pass: the last", works)`})
	p.selfDescribed(p.report(1, "test", "--backend", "cuda"), 4)
}

func TestSampleSuite(t *testing.T) {
	sample := filepath.Join(gorun.Root(), "scripts", "suite")
	for _, backend := range []string{"cpu", "vulkan", "cuda"} {
		t.Run(backend, func(t *testing.T) {
			p := parallel(t, nil).with("GORUN_BACKEND=" + backend)
			switch r := gorun.Run(t, gorun.Command{Args: []string{"test", sample}, Env: p.env}); {
			case r.Code == 3:
				testenv.Missing(t, backend, r.Stderr)
			case r.Code != 0 && strings.Contains(r.Stdout, "needs NVRTC"):
				testenv.Missing(t, "nvrtc", r.Stdout)
			case r.Code != 0 && backend == "vulkan":
				testenv.Tool(t, "glslangValidator", "install Debian's glslang-tools")
				t.Fatal(r)
			case backend == "cpu":
				p.contains(r.Stdout, "2 passed, 0 failed, 6 skipped")
			default:
				p.contains(r.Stdout, "8 passed, 0 failed in")
			}
			if r := p.report(0, "bench", sample); len(r.Tests) != 2 || r.Tests[0].Benchmark.Bytes <= 0 {
				t.Errorf("got %+v", r.Tests)
			}
		})
	}
}
