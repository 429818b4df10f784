package kernels

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/gorun-gpu/gorun/internal/rig"
	"github.com/gorun-gpu/gorun/internal/testenv"
	"github.com/gorun-gpu/gorun/runtime"
	"github.com/gorun-gpu/gorun/tests/internal/gorun"
)

// BenchmarkCompileToSPIRV times each kernel of tests/bench/kernels.lua from its
// text to SPIR-V, with no cache: the Lua one with its bounds checks, and the GLSL
// one by a glslang process, as gorun runs it.
func BenchmarkCompileToSPIRV(b *testing.B) {
	for _, spec := range []runtime.KernelSpec{
		{Name: "axpy", Signature: "f32[], const f32[], f32"},
		{Name: "reduction", Signature: "f32[], const f32[]"},
		{Name: "matmul", Signature: "f32[], const f32[], const f32[], i32", Block: []int{16, 16}},
	} {
		stem := filepath.Join(gorun.Root(), "tests", "bench", "kernels", spec.Name)
		b.Run(spec.Name+"/lua", func(b *testing.B) {
			spec.Lua = string(rig.Must(os.ReadFile(stem + ".lua")))
			for b.Loop() {
				rig.Must(rig.Must(runtime.NewKernel(spec)).Source("spv"))
			}
		})
		b.Run(spec.Name+"/glslang", func(b *testing.B) {
			tool, output := testenv.Tool(b, "glslangValidator", "install glslang-tools"), filepath.Join(b.TempDir(), "out.spv")
			for b.Loop() {
				if out, err := exec.Command(tool, "--target-env", "vulkan1.2", "-o", output, stem+".comp").CombinedOutput(); err != nil {
					b.Fatalf("%v\n%s", err, out)
				}
			}
		})
	}
}
