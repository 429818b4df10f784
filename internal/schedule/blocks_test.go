package schedule

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/gorun-gpu/gorun/internal/base"
	"github.com/gorun-gpu/gorun/internal/driver"
	"github.com/gorun-gpu/gorun/internal/kernel"
	"github.com/gorun-gpu/gorun/internal/kernel/opt"
	"github.com/gorun-gpu/gorun/internal/kernel/ptx"
	"github.com/gorun-gpu/gorun/internal/kernel/spirv"
	"github.com/gorun-gpu/gorun/internal/kernel/tile"
	"github.com/gorun-gpu/gorun/internal/testenv"
)

// blockKernel returns the kernel that multiplies so many rows by some of Llama 3 8B's weights, and then by another
// array, as a card gets it.
func blockKernel(t *testing.T, weights base.DType, rows, lines int, c card) *kernel.Kernel {
	m, d := &model{}, largeGPU(true)
	if d.Code, d.Arch = driver.PTX, c.Arch; c.Path == tile.Groups {
		d.Code = driver.SPIRV
	}
	y := m.op("matmul", m.input(f16, rows, 4096), m.weights(weights, lines, 4096), byRows)
	plan, _ := m.plan(t, d, m.op("mul", m.op("silu", y), m.input(f16, rows, lines)))
	if len(plan.Setup) > 0 || slices.ContainsFunc(plan.Scratch, func(s Scratch) bool { return s.Shape.Count().Max() >= lines*4096 }) {
		t.Errorf("the weights are expanded: %v", plan.Scratch)
	}
	k := plan.Steps[slices.IndexFunc(plan.Steps, func(s Step) bool { return strings.HasPrefix(s.Kernel.file, "blocks") })].Kernel
	ir, _ := k.Compile()
	block := [3]int{k.Block, 1, 1}
	if k.Block == 0 {
		var err error
		if ir, block, err = tile.Expand(ir, [3]int{}, c.Target); err != nil {
			t.Fatal(err)
		}
	}
	ir = opt.Specialize(ir, block, false)
	ir.Gated = true
	return ir
}

func TestProductsAbreastFitSharedMemory(t *testing.T) {
	m, d := &model{}, largeGPU(false)
	d.Limits.StaticShared = 32 << 10
	x, all := m.input(f16, 4, 4096), list{}
	for range mostParts {
		all = append(all, m.op("softmax", m.op("matmul", x, m.input(base.Q8_0, 4096, 4096), byRows)))
	}
	plan, _ := m.plan(t, d, m.op("concat", all))
	if plan.Steps[0].MoreRows == 0 {
		t.Error("no products share a launch")
	}
	for _, step := range plan.Steps {
		if ir, _ := step.Kernel.Compile(); ir.SharedBytes() > d.Limits.StaticShared {
			t.Errorf("%s takes %d bytes of shared memory", step.Kernel.Name, ir.SharedBytes())
		}
	}
}

func TestAGatedPairKeepsVulkansCache(t *testing.T) {
	m := &model{}
	x := m.input(f16, 1, 4096)
	linear := func() value { return m.op("matmul", x, m.input(base.Q4_K, 14336, 4096), byRows) }
	plan, kernels := m.plan(t, largeGPU(false), m.op("mul", m.op("silu", linear()), linear()))
	k := plan.Steps[0].Kernel
	ir, _ := k.Compile()
	out, err := spirv.Emit(opt.Specialize(ir, [3]int{k.Block, 1, 1}, false), spirv.Target{Version: 0x10600, SubgroupSize: 32, PushBytes: 256})
	if kernels != "abreast" || err != nil || strings.Contains(spirv.Disassemble(out.Code), "Coherent") {
		t.Errorf("got %s, want one kernel with no coherent buffer: %v", kernels, err)
	}
}

func TestBlockProductsSuitTheCards(t *testing.T) {
	assembler := testenv.Tool(t, "ptxas", "install conda-forge's cuda-nvcc-tools")
	for _, c := range []struct {
		weights     base.DType
		rows, lines int
		has         string
	}{
		{base.Q4_K, 1, 14336, "ld.global.v4"}, {base.Q4_K, 4, 14336, "ld.global.v2"}, {base.Q6_K, 1, 14336, ""},
		{base.Q4_K, 512, 14336, "wgmma"}, {base.Q4_K, 512, 4096, "wgmma"}, {base.Q6_K, 512, 14336, "wgmma"},
	} {
		t.Run(fmt.Sprintf("%s/%dx%d", c.weights, c.rows, c.lines), func(t *testing.T) {
			t.Parallel()
			out, err := ptx.Emit(blockKernel(t, c.weights, c.rows, c.lines, cards()["sm_90a"]), ptx.Target{Arch: 90, Version: 13000})
			path := filepath.Join(t.TempDir(), "kernel.ptx")
			if err != nil || os.WriteFile(path, []byte(out.Text), 0o600) != nil {
				t.Fatal(err)
			}
			report, err := exec.Command(assembler, "-v", "-arch=sm_90a", path, "-o", path+".cubin").CombinedOutput()
			if err != nil || !strings.Contains(out.Text, c.has) || !bytes.Contains(report, []byte(" 0 bytes spill stores")) || bytes.Contains(report, []byte("wgmma")) {
				t.Errorf("want %q, no spill, and no product that waits for the one before: %v\n%s", c.has, err, report)
			}
		})
	}
	t.Run("vulkan", func(t *testing.T) {
		t.Parallel()
		ir := blockKernel(t, base.Q4_K, 512, 4096, cards()["vulkan"])
		_, err := spirv.Emit(ir, spirv.Target{Version: 0x10600, SubgroupSize: 32, PushBytes: 256, NVIDIA: true, Features: map[string]bool{"subgroups": true, "f16": true}})
		if err != nil || !kernel.Calls(ir.Body, kernel.FragmentProduct) {
			t.Errorf("want a product of cooperative matrices: %v", err)
		}
	})
}
