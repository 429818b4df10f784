package kernels

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gorun-gpu/gorun/internal/testenv"
)

// Other versions of glslang number and order a module differently.
const glslangVersion = "16.6.0"

func TestCooperativeShaderMatchesItsSource(t *testing.T) {
	const cure = "install glslang " + glslangVersion + " (conda-forge has it)"
	version, err := exec.CommandContext(t.Context(), "glslangValidator", "--version").Output()
	if err != nil || !strings.Contains(string(version), ":"+glslangVersion+"\n") {
		testenv.Missing(t, "glslang-"+glslangVersion, cure)
	}
	path := filepath.Join(t.TempDir(), "fresh.spv")
	compile := exec.CommandContext(t.Context(), "glslangValidator", "--target-env", "vulkan1.3", "-o", path, "matmul_cooperative.comp")
	if output, err := compile.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	if fresh, err := os.ReadFile(path); err != nil || string(fresh) != MatmulCooperative {
		t.Fatalf("matmul_cooperative.spv is not what its source gives; run go generate ./kernels (%v)", err)
	}
}
