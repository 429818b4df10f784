package command

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/gorun-gpu/gorun/internal/testenv"
)

func TestALongCompileShowsProgressOnlyOnATerminal(t *testing.T) {
	s := newShell(t).lavapipe(1)
	glslang := testenv.Tool(t, "glslangValidator", "install glslang-tools")
	slow := s.write("bin/glslangValidator", "#!/bin/sh\nsleep 0.7\nexec \"$REAL_GLSLANG\" \"$@\"\n")
	s = s.with("REAL_GLSLANG="+glslang, "PATH="+filepath.Dir(slow)+string(filepath.ListSeparator)+os.Getenv("PATH"))
	code := `gpu.kernel{name = "slow\27", glsl = "#version 450\nvoid main() {}"}:compile(gpu.device()) print("ready")`

	s.terminal("-e", prelude+code).expect(`compiling kernel slow\x1b: `, " s", "\r\x1b[Kready").exits(0)
	o := s.eval(code)
	o.check(o.Stderr == "", "nothing on standard error").prints("ready")
}
