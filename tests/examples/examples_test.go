// Package examples runs the scripts in scripts/ as a user does. Each checks its
// own results.
package examples

import (
	"bytes"
	"image"
	"image/color"
	"image/png"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/gorun-gpu/gorun/config"
	"github.com/gorun-gpu/gorun/internal/rig"
	"github.com/gorun-gpu/gorun/internal/testenv"
	"github.com/gorun-gpu/gorun/tests/internal/gorun"
)

func script(name string) string { return filepath.Join(gorun.Root(), "scripts", name) }

// command selects cfg's back end by flags and variables, as a user does.
func command(cfg config.Config) gorun.Command {
	c := gorun.Command{Args: []string{"--backend", cfg.Backend}}
	if cfg.RequireGPU {
		c.Args = append(c.Args, "--require-gpu")
	}
	if cfg.Backend == "vulkan" {
		c.Env = []string{
			"GORUN_VULKAN_MODE=" + cfg.Vulkan.Mode, "GORUN_VULKAN_STAGING=" + cfg.Vulkan.Staging,
			"GORUN_VULKAN_VALIDATION=" + strconv.FormatBool(cfg.Vulkan.Validation),
		}
	}
	return c
}

// runAll runs each example in a directory of its own. Anything on standard error,
// such as a warning or a validation message, fails it.
func runAll(t *testing.T, c gorun.Command, backend string) {
	paths, err := filepath.Glob(script("*.lua"))
	if err != nil || len(paths) == 0 {
		t.Fatalf("found no examples at %s: %v", script("*.lua"), err)
	}
	for _, path := range paths {
		name := filepath.Base(path)
		if strings.Contains(string(rig.Must(os.ReadFile(path))), "dev:load_model") { // tests/models/onnx has it
			continue
		}
		if name == "llama.lua" || name == "generate.lua" { // they need a model, and have tests of their own
			continue
		}
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := gorun.Run(t, gorun.Command{Args: append(append([]string{}, c.Args...), path), Env: c.Env, Dir: t.TempDir()})
			if name == "native.lua" {
				checkNative(t, r, backend)
			}
			if r.Code != 0 || r.Stderr != "" || r.Stdout == "" {
				t.Fatal(r)
			}
		})
	}
}

func checkNative(t *testing.T, r gorun.Result, backend string) {
	want := "is right under " + backend
	switch {
	case backend == "cpu":
		want = "nothing to run"
	case backend == "cuda" && strings.Contains(r.Stderr, "needs NVRTC"):
		testenv.Missing(t, "nvrtc", r.Stderr)
	case backend == "vulkan" && r.Code != 0:
		testenv.Tool(t, "glslangValidator", "install glslang-tools")
	}
	if !strings.Contains(r.Stdout, want) {
		t.Fatalf("the output lacks %q\n%v", want, r)
	}
}

func TestOnEveryTarget(t *testing.T) {
	rig.Each(t, func(t *testing.T, cfg config.Config) {
		rig.Open(t, cfg) // skips where the back end is missing
		runAll(t, command(cfg), cfg.Backend)
	})
}

func TestUnderTheSanitizer(t *testing.T) {
	testenv.Long(t)
	runAll(t, gorun.Command{Args: []string{"--sanitize"}}, "cpu")
}

func TestMandelbrotIsAPicture(t *testing.T) {
	path := filepath.Join(t.TempDir(), "a picture.png")
	if r := gorun.Run(t, gorun.Command{Args: []string{"--backend", "cpu", script("mandelbrot.lua"), path}}); r.Code != 0 {
		t.Fatal(r)
	}
	picture, err := png.Decode(bytes.NewReader(rig.Must(os.ReadFile(path))))
	if err != nil || picture.Bounds() != image.Rect(0, 0, 768, 576) {
		t.Fatalf("want a PNG of 768 x 576: %v", err)
	}
	if black := (color.RGBA{A: 255}); picture.At(512, 288) != black || picture.At(0, 0) == black {
		t.Error("want the set black, and the corner in colour")
	}
}

// standsAlone runs a copy of the quick start with no Vulkan driver, and with an
// environment that is otherwise empty.
func standsAlone(t *testing.T, program string) string {
	dir := t.TempDir()
	rig.Check(os.WriteFile(filepath.Join(dir, "copy.lua"), rig.Must(os.ReadFile(script("quickstart.lua"))), 0o600))
	cmd := exec.CommandContext(t.Context(), program, "copy.lua")
	cmd.Dir, cmd.Env = dir, []string{"VK_ICD_FILENAMES=" + filepath.Join(dir, "none.json")}
	out, err := cmd.CombinedOutput()
	if err != nil || !bytes.Contains(out, []byte("/device:GPU:1")) || !bytes.Contains(out, []byte("27 54 81 108")) ||
		bytes.Contains(out, []byte(", vulkan,")) {
		t.Fatalf("%v\n%s", err, out)
	}
	return string(out)
}

func TestQuickStartStandsAlone(t *testing.T) {
	standsAlone(t, gorun.Binary(t))
}

func TestQuickStartWithoutCgo(t *testing.T) {
	testenv.Long(t)                                    // it compiles most packages again
	program := filepath.Join(t.TempDir(), "gorun.exe") // a name that runs on every system
	build := exec.CommandContext(t.Context(), testenv.Tool(t, "go", "install Go"), "build", "-buildvcs=false", "-o", program, "./cmd/gorun")
	build.Dir, build.Env = gorun.Root(), append(os.Environ(), "CGO_ENABLED=0")
	if out, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	if out := standsAlone(t, program); !strings.Contains(out, ", cpu,") {
		t.Fatalf("want the cpu back end, got\n%s", out)
	}
}
