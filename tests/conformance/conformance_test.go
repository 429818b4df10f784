// Package conformance runs the specs beside it through the gorun command, on every
// back end.
package conformance

import (
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/gorun-gpu/gorun/config"
	"github.com/gorun-gpu/gorun/internal/driver/cpu"
	"github.com/gorun-gpu/gorun/internal/rig"
	"github.com/gorun-gpu/gorun/internal/suite/report"
	"github.com/gorun-gpu/gorun/internal/suite/spec"
	"github.com/gorun-gpu/gorun/internal/testenv"
	"github.com/gorun-gpu/gorun/tests/internal/gorun"
)

// tools names what is missing by the reason that a spec gives for its skip.
var tools = map[string]string{
	"needs a compiler for cuda":   "nvrtc",
	"needs a compiler for vulkan": "glslangValidator",
	"needs ptxas":                 "ptxas",
	"needs Vulkan on the card":    "vulkan",
}

func runSuite(t *testing.T, env []string, flags ...string) {
	args := append(append([]string{"test"}, flags...), filepath.Join(gorun.Root(), "tests", "conformance"))
	r := gorun.Run(t, gorun.Command{Args: args, Env: env, Timeout: 8 * time.Minute})
	if r.Code != 0 || strings.Contains(r.Stdout+r.Stderr, "vulkan validation:") {
		t.Fatal(r)
	}
	for reason, tool := range tools {
		if strings.Contains(r.Stdout, reason) {
			t.Run(tool, func(t *testing.T) { testenv.Missing(t, tool, "some specs were skipped; gorun doctor has the cure") })
		}
	}
}

func TestOnEveryTarget(t *testing.T) {
	rig.Each(t, func(t *testing.T, cfg config.Config) {
		rig.Open(t, cfg) // skips where the back end is missing
		rig.Target{Config: cfg}.Sweep(t)
		runSuite(t, []string{
			"GORUN_REQUIRE_GPU=" + strconv.FormatBool(cfg.RequireGPU),
			"GORUN_VULKAN_MODE=" + cfg.Vulkan.Mode, "GORUN_VULKAN_STAGING=" + cfg.Vulkan.Staging,
			"GORUN_VULKAN_VALIDATION=" + strconv.FormatBool(cfg.Vulkan.Validation),
		}, "--backend", cfg.Backend)
	})
}

// Under validation, a software device has its batches left whole.
func TestVulkanWithItsDefaults(t *testing.T) {
	rig.Open(t, config.Config{Backend: "vulkan"})
	testenv.Long(t)
	runSuite(t, nil, "--backend", "vulkan")
}

// verdicts fails a test for each spec that fails, and counts those that pass.
type verdicts struct {
	t      *testing.T
	passed int
}

func (v *verdicts) Begin(spec.Step) {}

func (v *verdicts) Result(e report.Entry) {
	if e.Status.Bad() {
		v.t.Errorf("%s:%d: %s: %s", e.File, e.Line, e.Name, e.Message)
	} else if e.Status == report.Pass {
		v.passed++
	}
}

// compute-sanitizer sees nothing of the workers of gorun test, so this runs the specs
// without one.
func TestCUDAInThisProcess(t *testing.T) {
	rig.Open(t, config.Config{Backend: "cuda"})
	runInThisProcess(t, map[string]any{"backend": "cuda"})
}

// Nor can a program under qemu-user start one.
func TestEachCPUCodeInThisProcess(t *testing.T) {
	testenv.Long(t)
	for _, code := range cpu.Codes() {
		t.Run(code, func(t *testing.T) { runInThisProcess(t, map[string]any{"backend": "cpu", "cpu_code": code}) })
	}
}

func runInThisProcess(t *testing.T, settings map[string]any) {
	v := &verdicts{t: t}
	for _, file := range rig.Must(filepath.Glob("*_spec.lua")) {
		rig.Must(spec.Run(file, spec.Job{Overrides: settings}, v))
	}
	if t.Logf("%d specs passed", v.passed); v.passed == 0 {
		t.Fail()
	}
}

func TestUnderTheSanitizer(t *testing.T) {
	testenv.Long(t)
	runSuite(t, []string{"GORUN_SANITIZE=true"}, "--sanitize")
}

func TestAWildAccessLosesEveryCUDADevice(t *testing.T) {
	rig.Open(t, config.Config{Backend: "cuda"})
	r := gorun.Run(t, gorun.Command{Args: []string{"--backend", "cuda", filepath.Join(gorun.Root(), "tests", "conformance", "lost_device.lua")}})
	if r.Stdout != "every call failed\n" || r.Code != 1 || !strings.Contains(r.Stderr, "device_lost") {
		t.Fatal(r)
	}
}

func TestCUDAsMaskHoldsUnderVulkanToo(t *testing.T) {
	uuid := rig.Open(t, config.Config{Backend: "cuda"}).Devices()[0].Info().UUID
	for _, backend := range []string{"cuda", "vulkan"} {
		rig.Open(t, config.Config{Backend: backend, RequireGPU: true, VisibleDevices: "0"})
		for mask, visible := range map[string]bool{uuid: true, uuid[:12] + ",0": true, "": false, "-1": false} {
			r := gorun.Run(t, gorun.Command{Args: []string{"devices", "--backend", backend}, Env: []string{"CUDA_VISIBLE_DEVICES=" + mask}})
			if strings.Contains(r.Stdout, uuid) != visible {
				t.Errorf("under %s with the mask %q, want the card visible: %t\n%v", backend, mask, visible, r)
			}
		}
	}
}
