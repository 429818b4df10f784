//go:build cgo

package command

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/gorun-gpu/gorun/internal/testenv"
	"github.com/gorun-gpu/gorun/tests/internal/gorun"
)

func TestCUDAGetsFewQueuesOnlyForAScriptWithoutStreams(t *testing.T) {
	s := newShell(t).with("CUDA_VISIBLE_DEVICES=0", "GORUN_BACKEND=cuda", "FAKE_SHOW=CUDA_DEVICE_MAX_CONNECTIONS")
	fake := filepath.Join(gorun.Root(), "internal", "driver", "cuda", "testdata")
	testenv.CompileC(t, "-shared", "-fPIC", "-o", filepath.Join(s.dir, "libcuda.so.1"),
		filepath.Join(fake, "fake_driver.c"), filepath.Join(fake, "fake_defaults.c"))
	s = s.with("LD_LIBRARY_PATH=" + s.dir)
	sees := func(s shell, want, code string, flags ...string) {
		t.Helper()
		if r := s.eval("pcall(gpu.devices) "+code, flags...); strings.Join(strings.Fields(r.Stdout), " ") != want {
			t.Errorf("%s %v: want the driver to see %s\n%v", code, flags, want, r)
		}
	}
	sees(s, "2", `local _ = function(dev) return dev:load("x.npy") end`)
	sees(s, "2", `require"gpu" require ( 'gpu' )`)
	sees(s, "2 nil none", `print(os.getenv("CUDA_DEVICE_MAX_CONNECTIONS")) os.execute("echo ${CUDA_DEVICE_MAX_CONNECTIONS:-none}")`)
	sees(s.with("CUDA_DEVICE_MAX_CONNECTIONS=32"), "32", "")
	sees(s, "unset", "", "--virtual-per-physical", "2")
	for _, call := range []string{"dev:stream()", "dev:graph()", "gpu.configure{}", `require "lib"`, "dofile(dev)", "loadstring(dev)"} {
		sees(s, "unset", "local _ = function(dev) "+call+" end")
	}
}
