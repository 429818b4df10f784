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
	"github.com/gorun-gpu/gorun/internal/ops"
	"github.com/gorun-gpu/gorun/internal/tensor"
	"github.com/gorun-gpu/gorun/internal/testenv"
)

// card is a kind of GPU, with the product that its tensor cores have.
type card struct {
	tile.Target
	product *kernel.Primitive
}

func cards() map[string]card {
	vulkan := tile.Target{Path: tile.Groups, Chunks: true, Subgroup: 32, Threads: 1024, Shared: 48 << 10, MatrixShared: 8 << 10}
	for threads, sides := range map[int][2]int{0: {16, 16}, 32: {16, 16}, 64: {16, 16}, 128: {32, 16}, 256: {32, 32}} {
		vulkan.Matrices = append(vulkan.Matrices, kernel.MatrixShape{Elem: f16, Rows: sides[0], Columns: sides[1], Depth: 16, Threads: threads})
	}
	return map[string]card{
		"sm_75":  {tile.Target{Path: tile.Warps, Arch: 75, Chunks: true, Subgroup: 32, Threads: 1024, Shared: 64 << 10}, kernel.WarpProduct},
		"sm_90a": {tile.Target{Path: tile.Warpgroups, Arch: 90, Chunks: true, Subgroup: 32, Threads: 1024, Shared: 227 << 10}, kernel.WarpgroupProduct},
		"vulkan": {vulkan, kernel.MatrixProduct},
	}
}

func attend(t base.DType, queries, size int, options ops.Options) func(m *model) value {
	return func(m *model) value {
		keys := func() value {
			return m.add(t, tensor.ShapeOf(1, 8, 0, size).With(2, tensor.Dimension(0, "n", 0, 4096)), Array{})
		}
		if options["mask"] != nil {
			options = ops.Options{"mask": m.add(base.Bool, tensor.Shape{tensor.Dimension(0, "n", 0, 4096)}, Array{})}
		}
		return m.op("attention", m.input(t, 1, 32, queries, size), keys(), keys(), options)
	}
}

// The kernels with tiles must fit each card, and those that are marked quick must keep its best path.
func TestTilesSuitTheCards(t *testing.T) {
	assembler := testenv.Tool(t, "ptxas", "install conda-forge's cuda-nvcc-tools")
	for _, c := range []struct {
		name  string
		quick bool
		build func(m *model) value
	}{
		{"linear", true, func(m *model) value {
			y := m.op("add", m.op("matmul", m.input(f16, 8192, 384), m.input(f16, 1536, 384), byRows), m.input(f16, 1536))
			return m.op("add", m.op("gelu", y), m.input(f16, 8192, 1536))
		}},
		{"turned", true, func(m *model) value {
			return m.op("matmul", m.input(f16, 1024, 1024), m.input(f16, 1024, 1024), ops.Options{"transpose_a": true})
		}},
		{"siblings", true, func(m *model) value {
			x := m.input(f16, 512, 384)
			linear := func() value { return m.op("add", m.op("matmul", x, m.input(f16, 384, 384), byRows), m.input(f16, 384)) }
			return m.op("concat", list{m.op("softmax", linear()), m.op("softmax", linear()), m.op("softmax", linear())})
		}},
		{"strided convolution", true, func(m *model) value {
			options := ops.Options{"padding": ops.Number{Value: 1.0}, "stride": ops.Number{Value: 2.0}, "bias": m.input(f16, 64)}
			return m.op("conv", m.input(f16, 8, 64, 56, 56), m.input(f16, 64, 64, 3, 3), options)
		}},
		{"few channels", true, func(m *model) value { return m.op("conv", m.input(f16, 13, 96, 67, 67), m.input(f16, 12, 96, 7, 7)) }},
		{"three axes", true, func(m *model) value {
			return m.op("conv", m.input(f16, 1, 256, 28, 28, 28), m.input(f16, 512, 256, 3, 3, 3))
		}},
		{"narrower", false, func(m *model) value {
			return m.op("matmul", m.input(f16, 512, 4096), m.input(base.I8, 4096, 4096), byRows)
		}},
		{"attention", true, attend(f16, 4096, 128, nil)},
		{"heads in two pieces", true, attend(f16, 4096, 80, nil)},
		{"causal", true, attend(f16, 4096, 64, ops.Options{"causal": true})},
		{"masked", false, attend(f16, 4096, 32, ops.Options{"mask": true})},
		{"one query", false, attend(f16, 1, 128, nil)},
		{"one query of narrow heads", false, attend(f16, 1, 64, nil)},
		{"one query of f32", false, attend(f32, 1, 128, nil)},
		{"wide heads", false, attend(f16, 4096, 256, nil)},
		{"f32", false, attend(f32, 4096, 128, nil)},
	} {
		for name, card := range cards() {
			t.Run(c.name+"/"+name, func(t *testing.T) {
				if name != "sm_90a" {
					testenv.Long(t)
				}
				t.Parallel()
				m, d := &model{}, largeGPU(false)
				if card.Path == tile.Groups {
					d.Code = driver.SPIRV
				}
				plan, _ := m.plan(t, d, c.build(m))
				k := plan.Steps[slices.IndexFunc(plan.Steps, func(s Step) bool { return s.Kernel.Block == 0 || s.Kernel.file == "attention" })].Kernel
				ir, _ := k.Compile()
				ir, block, err := tile.Expand(ir, [3]int{k.Block, min(k.Block, 1), min(k.Block, 1)}, card.Target)
				if err != nil {
					t.Fatal(err)
				}
				ir = opt.Specialize(ir, block, false)
				if card.Path == tile.Groups && k.file != "attention" {
					card.product = kernel.FragmentProduct // as for any loop that only sums
				}
				if ir.Gated = true; c.quick && !kernel.Calls(ir.Body, card.product) {
					t.Errorf("the kernel has no %s", card.product.Name)
				}
				if d.isVulkan() {
					_, err := spirv.Emit(ir, spirv.Target{Version: 0x10600, SubgroupSize: 32, PushBytes: 256, NVIDIA: true, Features: map[string]bool{"subgroups": true, "f16": true, "i8": true, "i64": true}})
					if err != nil {
						t.Error(err)
					}
					return
				}
				out, err := ptx.Emit(ir, ptx.Target{Arch: card.Arch, Version: 13000})
				path := filepath.Join(t.TempDir(), "kernel.ptx")
				if err != nil || os.WriteFile(path, []byte(out.Text), 0o600) != nil {
					t.Fatal(err)
				}
				report, err := exec.Command(assembler, "-v", fmt.Sprint("-arch=", name), path, "-o", path+".cubin").CombinedOutput()
				// A loop whose loads are all ahead never waits for the latest.
				if c.quick && card.Arch >= 80 && k.file == "matmul_large" && k.constants["FINISH"] == false && strings.Contains(out.Text, "cp.async.wait_group 0") {
					t.Error("a factor is loaded only when it is needed")
				}
				if err != nil || c.quick && card.Arch >= 80 &&
					(!bytes.Contains(report, []byte(" 0 bytes spill stores")) || bytes.Contains(report, []byte("wgmma")) || !kernel.Calls(ir.Body, kernel.CopyAhead)) {
					t.Errorf("want loads ahead, no spill, and no product that waits for the one before: %v\n%s", err, report)
				}
			})
		}
	}
}
