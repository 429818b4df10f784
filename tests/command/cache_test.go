package command

import (
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/gorun-gpu/gorun/internal/testenv"
)

func TestKernelCache(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("needs Linux")
	}
	s := newShell(t).lavapipe(1)
	// The compiler on PATH counts the shaders that it is given.
	log, cache := s.write("compiles", ""), filepath.Join(s.dir, "cache")
	wrapper := "#!/bin/sh\ncase \"$*\" in *--version*) ;; *) echo >>'" + log + "';; esac\nexec '" +
		testenv.Tool(t, "glslangValidator", "install glslang-tools") + "' \"$@\"\n"
	bin := filepath.Dir(s.write("bin/glslangValidator", wrapper))
	s = s.with("PATH="+bin+":"+os.Getenv("PATH"), "GORUN_CACHE_DIR="+cache)

	s.write("app/value.h", "#define VALUE 10\n")
	s.write("app/set.comp", "#version 450\n#include \"value.h\"\nlayout(binding = 0) buffer Out { int v; };\nvoid main() { v = VALUE + EXTRA; }\n")
	s.write("app/main.lua", prelude+`local d = gpu.device() local out = d:buffer("i32", 1)
		d:launch(gpu.kernel{file = "set.comp", defines = {EXTRA = arg[1]}}, 1, out) print(out:get(0))`)
	step := func(s shell, extra, want string, compiles bool) {
		t.Helper()
		before := s.read(log)
		o := s.run("app/main.lua", extra)
		o.check((s.read(log) != before) == compiles, "the compiler to run only on a miss").prints(want)
	}

	var both sync.WaitGroup
	for range 2 {
		both.Go(func() { s.run("app/main.lua", "1").prints("11") })
	}
	both.Wait()
	step(s, "1", "11", false)
	step(s, "2", "12", true)
	s.write("app/value.h", "#define VALUE 20\n")
	step(s, "1", "21", true)

	entries, _ := filepath.Glob(filepath.Join(cache, "*"))
	for _, entry := range entries {
		data := s.read(entry)
		s.write(strings.TrimPrefix(entry, s.dir), data[:len(data)/2])
	}
	step(s, "1", "21", true)
	step(s, "1", "21", false)
	s.write("bin/glslangValidator", strings.Replace(wrapper, "*--version*) ", "*--version*) echo another", 1))
	step(s, "1", "21", true)
	step(s.with("GORUN_CACHE_DIR=off"), "1", "21", true)
	step(s.with("GORUN_CACHE_DIR="+log), "1", "21", true)
}
