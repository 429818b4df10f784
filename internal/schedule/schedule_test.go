package schedule

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/gorun-gpu/gorun/internal/base"
	"github.com/gorun-gpu/gorun/internal/driver"
	"github.com/gorun-gpu/gorun/internal/kernel/opt"
	"github.com/gorun-gpu/gorun/internal/kernel/ptx"
	"github.com/gorun-gpu/gorun/internal/kernel/tile"
	"github.com/gorun-gpu/gorun/internal/ops"
	"github.com/gorun-gpu/gorun/internal/tensor"
)

// These tests look at the choices for a large GPU. Those in tests/operators check the values.

func largeGPU(library bool) Device {
	return Device{
		Card:        &driver.Card{Units: 132, Limits: driver.Limits{Threads: 1024, Block: [3]int{1024}, StaticShared: 48 << 10, Shared: 227 << 10, Buffers: 64}},
		BLAS:        func(base.DType) (bool, error) { return library, nil },
		TensorCores: func(t base.DType) bool { return t.Size() < 4 },
	}
}

// model builds a program.
type model struct{ Program }

func (m *model) add(t base.DType, shape tensor.Shape, a Array) *tensor.Value {
	a.Whole = len(m.Arrays)
	m.Arrays = append(m.Arrays, a)
	return tensor.Read(a.Whole, t, shape)
}

func (m *model) input(t base.DType, shape ...int) *tensor.Value {
	return m.add(t, tensor.ShapeOf(shape...), Array{Shared: true})
}

func (m *model) weights(t base.DType, shape ...int) *tensor.Value {
	return m.add(t, tensor.ShapeOf(shape...), Array{Constant: true})
}

func (m *model) op(name string, args ...any) *tensor.Value {
	node := Node{Name: name}
	var convert func(arg any) any
	convert = func(arg any) any {
		switch v := arg.(type) {
		case int:
			return ops.Number{Value: int64(v)}
		case float64, tensor.Size:
			return ops.Number{Value: v}
		case *tensor.Value:
			node.Reads = append(node.Reads, v.Array)
		case []any:
			list := make([]any, len(v))
			for i := range v {
				list[i] = convert(v[i])
			}
			return list
		}
		return arg
	}
	op, _ := ops.Find(name)
	call, err := op.Apply(ops.Limits{}, convert(args).([]any))
	if err != nil {
		panic(err)
	}
	for _, v := range call.Values {
		node.Values, node.Writes = append(node.Values, v), append(node.Writes, m.add(v.Type, v.Shape, Array{}).Array)
	}
	m.Nodes = append(m.Nodes, node)
	return tensor.Read(node.Writes[0], call.Values[0].Type, call.Values[0].Shape)
}

// plan compiles each kernel too, and lists them, with those of the setup in brackets.
func (m *model) plan(t *testing.T, d Device, result *tensor.Value) (*Plan, string) {
	t.Helper()
	m.Arrays[result.Array].Seen = true
	plan, err := Make(context.Background(), d, &m.Program)
	if err != nil {
		t.Fatal(err)
	}
	var names []string
	for i, s := range append(plan.Setup, plan.Steps...) {
		name := ""
		if s.Gemm != nil {
			name = fmt.Sprint("gemm/", s.Gemm.Part)
		} else if _, err := s.Kernel.Compile(); err != nil {
			t.Fatal(err)
		} else {
			name = s.Kernel.file
		}
		if i < len(plan.Setup) {
			name = "(" + name + ")"
		}
		names = append(names, name)
	}
	return plan, strings.Join(names, " ")
}

type (
	value = *tensor.Value
	list  = []any
)

const f16, f32 = base.F16, base.F32

var byRows = ops.Options{"transpose_b": true}

func TestKernelsOfPrograms(t *testing.T) {
	heads := func(m *model, x value) value {
		return m.op("transpose", m.op("reshape", x, list{8, 128, 12, 32}), list{0, 2, 1, 3})
	}
	for _, c := range []struct {
		name  string
		build func(m *model) value
		want  string
	}{
		{"a norm of a sum", func(m *model) value {
			x, w := m.input(f16, 1024, 384), m.input(f16, 384)
			return m.op("gelu", m.op("layer_norm", m.op("add", x, m.input(f16, 1024, 384)), w, w))
		}, "normalize"},
		{"top-k", func(m *model) value { return m.op("topk", m.op("sigmoid", m.input(f32, 100, 64)), 4) }, "elementwise sort"},
		{"movements", func(m *model) value {
			x := m.op("pad", m.op("flip", m.input(f32, 300, 40)), list{1, 2})
			return m.op("sum", m.op("slice", m.op("concat", list{x, x}), 0, 5, 500, 2), 1)
		}, "elementwise reduce"},
		{"edges on two axes", func(m *model) value {
			return m.op("pad", m.input(f32, 8, 64, 128, 128), list{1, 1, 2, 2}, ops.Options{"mode": "reflect"})
		}, "elementwise"},
		{"maps go with the product before them", func(m *model) value {
			x := m.input(f32, 1, 256)
			return m.op("softmax", m.op("relu", m.op("matmul", m.op("tanh", m.op("matmul", x, m.input(f32, 256, 256))), m.input(f32, 256, 256))))
		}, "matmul_small matmul_small normalize"},
		{"but with the norm after the library's", func(m *model) value {
			x := m.input(f16, 4096, 4096)
			return m.op("softmax", m.op("add", m.op("matmul", x, x), x))
		}, "gemm/0 normalize"},
		{"weights are decoded as they are read", func(m *model) value {
			w := m.op("mul", m.op("cast", m.weights(base.I8, 4096, 4096), f16), m.weights(f16, 4096, 1))
			return m.op("matmul", m.input(f16, 1, 4096), w, byRows)
		}, "matmul_small"},
		{"a slow function of few elements", func(m *model) value {
			return m.op("mul", m.input(f32, 4096, 4096), m.op("sin", m.input(f32, 4096)))
		}, "elementwise elementwise"},
		{"constants", func(m *model) value {
			w := m.op("softmax", m.op("matmul", m.weights(f32, 64, 64), m.weights(f32, 64, 64)))
			return m.op("add", m.input(f32, 64, 64), m.op("mul", w, 2))
		}, "(matmul_small) (normalize) elementwise"},
		{"never a buffer", func(m *model) value { return m.op("add", m.input(f32, 64, 64), m.op("softmax", m.input(f32, 64))) }, "normalize elementwise"},
		{"siblings, and attention that takes its heads where they lie", func(m *model) value {
			x := m.input(f16, 8, 128, 384)
			linear := func() value {
				return heads(m, m.op("add", m.op("matmul", x, m.weights(f16, 384, 384), byRows), m.weights(f16, 384)))
			}
			return m.op("attention", linear(), linear(), linear())
		}, "(elementwise) (elementwise) matmul_large attention"},
		{"and leaves them side by side", func(m *model) value {
			x := heads(m, m.input(f16, 1024, 384))
			return m.op("matmul", m.op("reshape", m.op("transpose", m.op("attention", x, x, x), list{0, 2, 1, 3}), list{1024, 384}), m.input(f16, 384, 384))
		}, "attention matmul_large"},
		{"siblings whose weights are buffers share a launch", func(m *model) value {
			x := m.input(f16, 8, 128, 384)
			linear := func() value {
				return heads(m, m.op("add", m.op("matmul", x, m.input(f16, 384, 384), byRows), m.input(f16, 384)))
			}
			return m.op("attention", linear(), linear(), linear())
		}, "abreast attention"},
		{"but not with one that needs another's result", func(m *model) value {
			x := m.input(f16, 1, 384)
			linear := func(n int) value { return m.op("matmul", x, m.input(f16, n, 384), byRows) }
			return m.op("concat", list{m.op("softmax", m.op("mul", m.op("softmax", linear(384)), linear(384))), m.op("softmax", linear(96))}, 1)
		}, "matmul_small normalize abreast normalize normalize elementwise"},
		{"attention by hand", func(m *model) value {
			q, k, v := heads(m, m.input(f16, 1024, 384)), heads(m, m.input(f16, 1024, 384)), heads(m, m.input(f16, 1024, 384))
			scores := m.op("add", m.op("div", m.op("matmul", q, k, byRows), 8), m.input(f16, 8, 1, 1, 128))
			return m.op("matmul", m.op("softmax", scores), v)
		}, "attention"},
		{"one query against part of a cache", func(m *model) value {
			cache := func() value {
				return m.op("slice", m.input(f16, 1, 8, 8192, 128), 2, 0, tensor.Dimension(0, "n", 0, 8192))
			}
			return m.op("attention", m.input(f16, 1, 32, 1, 128), cache(), cache())
		}, "attention attention_join"},
		{"keys that were turned before their product", func(m *model) value {
			heads := func(order ...any) value { return m.op("transpose", m.input(f16, 64, 128, 12, 32), order) }
			return m.op("matmul", m.op("softmax", m.op("matmul", heads(0, 2, 1, 3), heads(0, 2, 3, 1))), heads(0, 2, 1, 3))
		}, "attention"},
		{"a convolution", func(m *model) value {
			options := ops.Options{"padding": ops.Number{Value: 1.0}, "bias": m.input(f16, 16)}
			return m.op("relu", m.op("conv", m.input(f16, 1, 16, 56, 56), m.input(f16, 16, 16, 3, 3), options))
		}, "matmul_large"},
		{"a larger one, with the channels last", func(m *model) value {
			return m.op("relu", m.op("conv", m.input(f16, 8, 64, 56, 56), m.weights(f16, 64, 64, 3, 3)))
		}, "(elementwise) transpose matmul_large transpose"},
		{"one of many halves with few results", func(m *model) value {
			return m.op("conv", m.input(f16, 28, 320, 56, 56), m.weights(f16, 3, 320, 5, 5), ops.Options{"stride": ops.Number{Value: 2.0}})
		}, "(transpose) transpose matmul_large reduce elementwise"},
		{"the same without tensor cores", func(m *model) value { return m.op("conv", m.input(f32, 28, 320, 56, 56), m.input(f32, 3, 320, 5, 5)) }, "convolution"},
		{"or on a small picture", func(m *model) value { return m.op("conv", m.input(f16, 1, 64, 56, 56), m.input(f16, 3, 64, 3, 3)) }, "convolution"},
		{"a depthwise one", func(m *model) value {
			return m.op("relu", m.op("conv", m.input(f16, 8, 64, 56, 56), m.input(f16, 64, 1, 3, 3), ops.Options{"groups": ops.Number{Value: 64.0}}))
		}, "convolution"},
		{"a transposed one", func(m *model) value {
			return m.op("conv_transpose", m.input(f16, 1, 512, 112, 112), m.input(f16, 512, 192, 4, 4), ops.Options{"stride": ops.Number{Value: 2.0}})
		}, "transpose gemm/512 elementwise"},
		{"a pool", func(m *model) value {
			return m.op("max_pool", m.input(f16, 8, 64, 112, 112), 3, ops.Options{"stride": ops.Number{Value: 2.0}, "padding": ops.Number{Value: 1.0}})
		}, "elementwise"},
		{"the greatest one", func(m *model) value { return m.op("topk", m.input(f16, 90, 9000), 1) }, "reduce"},
		{"a few greatest", func(m *model) value { return m.op("topk", m.input(f16, 90, 30522), 5) }, "reduce sort sort sort"},
		{"many of the greatest", func(m *model) value { return m.op("topk", m.input(f16, 9, 20000), 800) }, "sort elementwise sort"},
		{"a long sort", func(m *model) value { return m.op("argsort", m.input(f16, 100000)) }, "radix scan radix radix scan radix"},
		{"a scatter of few values", func(m *model) value {
			return m.op("scatter", m.input(f16, 9, 9000), m.input(base.I32, 9, 1), m.input(f16, 9, 1), 1)
		}, "elementwise elementwise scatter"},
		{"a matrix that lies askew", func(m *model) value { return m.op("matmul", m.input(f16, 512, 4096), m.input(f16, 4096, 4099)) }, "elementwise matmul_large"},
		{"a few rows by a large matrix", func(m *model) value { return m.op("matmul", m.input(f16, 4, 4096), m.input(f16, 4096, 14336)) }, "matmul_large"},
		{"or by one whose rows are askew", func(m *model) value { return m.op("matmul", m.input(f16, 3, 1980), m.input(f16, 5120, 1980), byRows) }, "matmul_small"},
		{"which is copied for single halves", func(m *model) value { return m.op("matmul", m.input(f16, 4, 768), m.input(f16, 768, 50257)) }, "elementwise matmul_large"},
		{"a convolution with one tap and few results", func(m *model) value { return m.op("conv", m.input(f16, 15, 256, 112, 112), m.input(f16, 3, 256, 1, 1)) }, "matmul_large"},
		{"the greatest of one", func(m *model) value { return m.op("argmax", m.input(f16, 900, 1, 9000), 1) }, "elementwise"},
		{"many rows by a few columns", func(m *model) value { return m.op("matmul", m.input(f32, 90000, 768), m.input(f32, 768, 4)) }, "elementwise matmul_small"},
		{"which are turned once if constant", func(m *model) value { return m.op("matmul", m.input(f32, 90000, 768), m.weights(f32, 768, 2)) }, "(elementwise) matmul_small"},
		{"the same as the first factor", func(m *model) value {
			return m.op("matmul", m.input(f32, 768, 4), m.input(f32, 4000, 768), ops.Options{"transpose_a": true, "transpose_b": true})
		}, "elementwise matmul_small"},
		{"columns that lie as rows", func(m *model) value { return m.op("matmul", m.input(f32, 90000, 768), m.input(f32, 4, 768), byRows) }, "matmul_small"},
		{"a scatter that needs no sum", func(m *model) value {
			return m.op("scatter", m.input(f16, 9, 9000), m.input(base.I32, 9, 7000), m.input(f16, 9, 7000), 1)
		}, "elementwise elementwise claim elementwise"},
		{"one long line", func(m *model) value { return m.op("softmax", m.input(f32, 2000000)) }, "reduce reduce reduce reduce elementwise"},
		{"some rows of a vocabulary", func(m *model) value { return m.op("log_softmax", m.input(f16, 52, 50257)) }, "softmax_parts softmax_parts"},
		{"one row by a deep matrix", func(m *model) value { return m.op("matmul", m.input(f16, 1, 38311), m.input(f16, 38311, 80)) }, "matmul_large reduce"},
		{"one row of f32 across a large matrix", func(m *model) value { return m.op("matmul", m.input(f32, 1, 11008), m.input(f32, 11008, 4096)) }, "matmul_small reduce"},
		{"a few rows of f32 by a deep matrix", func(m *model) value { return m.op("matmul", m.input(f32, 3, 39228), m.input(f32, 39228, 1536)) }, "matmul_large reduce"},
		{"or in two spans", func(m *model) value { return m.op("matmul", m.input(f32, 17, 4816), m.input(f32, 768, 4816), byRows) }, "matmul_large reduce"},
		{"many rows in two spans", func(m *model) value { return m.op("matmul", m.input(f32, 512, 8192), m.input(f32, 8192, 512)) }, "gemm/4096"},
		{"few rows of f32", func(m *model) value { return m.op("matmul", m.input(f32, 40, 4096), m.input(f32, 3072, 4096), byRows) }, "gemm/0"},
		{"one deep product", func(m *model) value { return m.op("matmul", m.input(f16, 64, 8192), m.input(f16, 8192, 64)) }, "matmul_large reduce"},
	} {
		t.Run(c.name, func(t *testing.T) {
			m := &model{}
			if _, got := m.plan(t, largeGPU(true), c.build(m)); got != c.want {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}

// The fitted times may change. These choices must not.
func TestChoiceOfLargeProduct(t *testing.T) {
	unasked, narrow, plain := largeGPU(true), largeGPU(false), largeGPU(false)
	unasked.BLAS = func(base.DType) (bool, error) { return false, base.Invalidf("the library was loaded for nothing") }
	narrow.Code, plain.TensorCores = driver.SPIRV, func(base.DType) bool { return false }
	for _, c := range []struct {
		d       Device
		dtype   base.DType
		side, k int
		want    string
	}{
		{largeGPU(true), f32, 4096, 4096, "gemm/0"},
		{largeGPU(true), f16, 4096, 4096, "gemm/0"},
		{unasked, f16, 512, 512, "matmul_large"},
		{unasked, f32, 256, 256, "matmul_large"},
		{unasked, base.I32, 4096, 4096, "matmul_wide"},
		{unasked, base.I8, 4096, 4096, "matmul_large 128 256"},
		{unasked, base.F8E4M3, 4096, 4096, "matmul_large 128 256"},
		{largeGPU(false), f32, 4096, 4096, "matmul_large 128 128"},
		{largeGPU(false), base.F64, 4096, 4096, "matmul_wide"},
		{narrow, base.BF16, 4096, 4096, "matmul_large 128 128"},
		{plain, f16, 4096, 4096, "matmul_large 128 128"},
		{largeGPU(true), f32, 4096, 1 << 17, "gemm/4096"},
		{largeGPU(true), base.F64, 4096, 1 << 17, "gemm/0"},
		{largeGPU(true), f16, 4096, 28672, "gemm/16384 elementwise f32[4096, 4096]"},
		{largeGPU(true), f32, 40, 1e6, "matmul_large reduce"},
		{narrow, f32, 4096, 12288, "matmul_large matmul_large matmul_large 128 128"},
		{narrow, f32, 1024, 20480, "matmul_large matmul_large reduce 64 128 f32[1, 4, 1048576]"},
	} {
		m := &model{}
		x := m.input(c.dtype, c.side, c.k)
		plan, got := m.plan(t, c.d, m.op("matmul", x, x, byRows))
		if k := plan.Steps[0].Kernel; k != nil && k.file == "matmul_large" {
			got += fmt.Sprint(" ", k.constants["HEIGHT"], k.constants["WIDTH"])
		}
		for _, s := range plan.Scratch {
			got += " " + s.Type.String() + s.Shape.String()
		}
		if !strings.HasPrefix(got+" ", c.want+" ") {
			t.Errorf("%s, %d by %d: got %q, want it to start with %q", c.dtype, c.side, c.k, got, c.want)
		}
	}
}

// Whatever its shape and however it lies, a deep product has a group for every other unit, or its groups take only a few turns.
func TestDeepProductsFillTheCard(t *testing.T) {
	d := largeGPU(false)
	for _, dtype := range []base.DType{f16, f32, base.F64} {
		for _, k := range []int{14336, 39229, 1 << 20} {
			for _, sides := range [][2]int{{1, 1}, {1, 500}, {2, 110}, {4, 8}, {10, 20}, {110, 2}, {40, 40}} {
				for _, options := range []ops.Options{{}, {"transpose_a": true}, byRows} {
					m, a, b := &model{}, []int{sides[0], k}, []int{k, sides[1]}
					if options["transpose_a"] != nil {
						slices.Reverse(a)
					} else if options["transpose_b"] != nil {
						slices.Reverse(b)
					}
					y := m.op("matmul", m.input(dtype, a...), m.input(dtype, b...), options)
					m.Arrays[y.Array].Seen = true
					plan, err := Make(context.Background(), d, &m.Program)
					if err != nil {
						t.Fatal(err)
					}
					step := plan.Steps[slices.IndexFunc(plan.Steps, func(s Step) bool { return strings.HasPrefix(s.Kernel.file, "matmul") })]
					turn, spans := 16, 1
					if at := slices.IndexFunc(plan.Scratch, func(s Scratch) bool { return len(s.Shape) == 3 && s.Shape[2].Is(sides[0]*sides[1]) }); at >= 0 {
						spans = plan.Scratch[at].Shape[1].Max()
					}
					if team, ok := step.Kernel.constants["TEAM"].(int); ok {
						turn = team * step.Kernel.constants["PER"].(int)
					}
					if groups := step.Groups.Max(); 2*groups < d.Units && over(k, turn*spans) > 8 {
						t.Errorf("%s %v by %v, %v: got %d groups, in %d spans", dtype, a, b, options, groups, spans)
					}
				}
			}
		}
	}
}

func TestTilesFitTheProduct(t *testing.T) {
	vulkan := largeGPU(false)
	vulkan.Code = driver.SPIRV
	tiles := func(d Device, dtype base.DType, rows, depth, columns int) table {
		m := &model{}
		plan, _ := m.plan(t, d, m.op("matmul", m.input(dtype, rows, depth), m.input(dtype, columns, depth), byRows))
		return plan.Steps[slices.IndexFunc(plan.Steps, func(s Step) bool { return s.Kernel.file == "matmul_large" })].Kernel.constants
	}
	for _, d := range []Device{largeGPU(false), vulkan} {
		for dtype, want := range map[base.DType]int{f16: 16, f32: 16, base.I8: 32} {
			if got := tiles(d, dtype, 8192, 8, 4096)["DEPTH"]; got != want {
				t.Errorf("a depth of 8 in %s got tiles of %v, want %d", dtype, got, want)
			}
		}
		if got := tiles(d, f32, 2048, 256, 5001); got["HEIGHT"] == 128 && got["WIDTH"] == 128 {
			t.Error("odd rows got a tile that stores single elements")
		}
	}
	if tiles(vulkan, f16, 32, 14336, 4096)["SPANNED"] != true {
		t.Error("each unit has one group to read a large matrix")
	}
}

func TestVulkanSharesAShortCacheOfWideHeads(t *testing.T) {
	m, d := &model{}, largeGPU(false)
	d.Code = driver.SPIRV
	if _, got := m.plan(t, d, m.op("attention", m.input(f16, 1, 8, 1, 256), m.input(f16, 1, 8, 400, 256), m.input(f16, 1, 8, 400, 256))); got != "attention attention_join" {
		t.Errorf("got %q, want the keys in parts", got)
	}
}

func TestAModestProductTakesWhatFollows(t *testing.T) {
	narrow := largeGPU(false)
	narrow.Code = driver.SPIRV
	for _, d := range []Device{largeGPU(true), largeGPU(false), narrow} {
		for _, dtype := range []base.DType{f16, f32} {
			for _, d.Units = range []int{1, 2, 16, 32, 132} {
				m := &model{}
				x := m.input(dtype, 512, 512)
				if _, got := m.plan(t, d, m.op("relu", m.op("add", m.op("matmul", x, x), m.input(dtype, 512)))); got != "matmul_large" {
					t.Errorf("%s on %d units: got %q, want one kernel", dtype, d.Units, got)
				}
			}
		}
	}
}

func TestOnlyALongPlainProductWaitsToStart(t *testing.T) {
	for _, c := range []struct {
		dtype base.DType
		side  int
		waits bool
	}{{f32, 2048, true}, {f32, 256, false}, {f16, 2048, false}} {
		m := &model{}
		x := m.input(c.dtype, c.side, c.side)
		plan, _ := m.plan(t, largeGPU(false), m.op("matmul", x, x))
		ir, _ := plan.Steps[0].Kernel.Compile()
		ir, block, err := tile.Expand(ir, [3]int{}, cards()["sm_90a"].Target)
		if err != nil {
			t.Fatal(err)
		}
		if out, err := ptx.Emit(opt.Specialize(ir, block, false), ptx.Target{Arch: 90, Version: 13000}); err != nil || out.Overlaps == c.waits {
			t.Errorf("%+v: got %v, or the other kind of launch", c, err)
		}
	}
}

func TestAThreadTakesFourColumnsOfManyHalves(t *testing.T) {
	for _, c := range []struct {
		dtype                base.DType
		rows, width, columns int
	}{{f16, 30000, 1280, 4}, {f16, 30000, 1281, 1}, {f16, 300, 1280, 1}, {f32, 30000, 1280, 1}} {
		m := &model{}
		plan, _ := m.plan(t, largeGPU(false), m.op("mean", m.input(c.dtype, c.rows, c.width), 0))
		if got := plan.Steps[0].Kernel.constants["COLUMNS"]; got != c.columns {
			t.Errorf("%+v: got %v", c, got)
		}
	}
}

func TestARunTakesTheKernelForItsRows(t *testing.T) {
	m := &model{}
	x := m.add(f16, tensor.Shape{tensor.Dimension(0, "rows", 0, 1<<16), tensor.Fixed(256)}, Array{})
	plan, _ := m.plan(t, largeGPU(true), m.op("matmul", x, m.input(f16, 256, 768)))
	for rows, want := range map[int]string{0: "matmul_small", 4: "matmul_small", 5: "matmul_large", 512: "matmul_large", 513: "gemm", 1 << 16: "gemm"} {
		var got []string
		sizes := &tensor.Binding{}
		sizes.Set(0, rows)
		for _, s := range plan.Steps {
			if sizes.Value(s.Slack) >= 0 {
				got = append(got, cmp.Or(s.Kernel, &Kernel{file: "gemm"}).file)
			}
		}
		if len(got) != 1 || got[0] != want {
			t.Errorf("%d rows: got %q, want %q", rows, got, want)
		}
	}
}

func TestTheLibraryTakesFactorsWhereTheyLie(t *testing.T) {
	const side, matrix = 3072, 3072 * 3072
	for _, c := range []struct {
		name  string
		build func(m *model) value
		want  string
		gemm  driver.Gemm
		start int // of the second factor
	}{
		{"a batch on one matrix", func(m *model) value {
			return m.op("matmul", m.input(f16, 3, side, side), m.input(f16, side, side), byRows)
		},
			"gemm/0", driver.Gemm{M: 3 * side, Batch: 1, TransposeB: true}, 0},
		{"one matrix on part of a batch", func(m *model) value {
			return m.op("matmul", m.input(f16, side, side), m.op("transpose", m.op("slice", m.input(f16, 8, side, side), 0, 2, 8, 2), list{0, 2, 1}))
		}, "gemm/0", driver.Gemm{M: side, Batch: 3, TransposeB: true, StrideB: 2 * matrix}, 2 * matrix},
		{"a batch that broadcasts in part", func(m *model) value {
			return m.op("matmul", m.input(f16, 2, 3, side, side), m.input(f16, 3, side, side))
		},
			"elementwise gemm/0", driver.Gemm{M: side, Batch: 6, StrideA: matrix, StrideB: matrix}, 0},
		{"a turned first factor, and wider sums", func(m *model) value {
			return m.op("matmul", m.input(f16, side, side), m.input(f16, side, side), ops.Options{"transpose_a": true, "dtype": f32})
		}, "transpose gemm/3072", driver.Gemm{M: side, Batch: 1, Part: side}, 0},
		{"a depth that may be 0", func(m *model) value {
			x := m.add(f16, tensor.Shape{tensor.Fixed(side), tensor.Dimension(0, "k", 0, side)}, Array{})
			return m.op("matmul", x, x, byRows)
		}, "elementwise gemm/0", driver.Gemm{M: side, Batch: 1, TransposeB: true}, 0},
	} {
		m, sizes := &model{}, &tensor.Binding{}
		sizes.Set(0, side)
		plan, got := m.plan(t, largeGPU(true), c.build(m))
		last := plan.Steps[len(plan.Steps)-1]
		if c.gemm.Type, c.gemm.N, c.gemm.K = f16, side, side; got != c.want || last.Gemm.Now(sizes) != c.gemm || !last.Args[2].Offset.Is(c.start) {
			t.Errorf("%s: got %q with %+v from %s, want %q with %+v", c.name, got, last.Gemm.Now(sizes), last.Args[2].Offset, c.want, c.gemm)
		}
	}
}

// Speed on a GPU rests on these: fours move at once, and no index is divided that need not be.
func TestFormulasAreLean(t *testing.T) {
	for _, c := range []struct {
		name  string
		build func(m *model) value
		want  map[string]int
	}{
		{"a row", func(m *model) value { return m.op("add", m.input(f32, 512, 512), m.input(f32, 512)) }, map[string]int{"read4": 2, "split": 1, "store4": 1}},
		{"a column", func(m *model) value { return m.op("add", m.input(f32, 512, 512), m.input(f32, 512, 1)) }, map[string]int{"read4": 1, "read": 1, "split": 1}},
		{"a norm", func(m *model) value { return m.op("rms_norm", m.input(f32, 8, 64, 512), m.input(f32, 512)) }, map[string]int{"read4": 1, "split": 0, "store4": 1}},
		{"rows by index", func(m *model) value { return m.op("gather", m.input(f32, 999, 64), m.input(base.I32, 512)) }, map[string]int{"read4_if": 1, "place": 1}},
		{"two halves", func(m *model) value {
			return m.op("concat", list{m.input(f32, 512, 64), m.input(f32, 512, 64)}, 1)
		}, map[string]int{"read4_if": 2, "split": 1, "store4": 1}},
	} {
		m, got := &model{}, map[string]int{}
		plan, _ := m.plan(t, largeGPU(false), c.build(m))
		for _, part := range []string{"early", "late"} {
			for _, step := range plan.Steps[0].Kernel.constants["SINK"].(table)["four"].(table)[part].(table)["steps"].([]any) {
				got[step.(table)["kind"].(string)]++
			}
		}
		for kind, want := range c.want {
			if got[kind] != want {
				t.Errorf("%s: got the steps %v, want %d of %s", c.name, got, want, kind)
			}
		}
	}
}

func TestReciprocalsDivideEveryCount(t *testing.T) {
	for bit := range 31 {
		for _, d := range []int{1<<bit + 1, 1<<bit + 1<<bit/3 + 1, 2<<bit - 1, 2 << bit} {
			if d < 2 || d > math.MaxInt32 {
				continue
			}
			reciprocal, shift := reciprocalArgs(d)
			last := math.MaxInt32 / d * d
			for _, i := range []int{0, d - 1, d, last - 1, last, math.MaxInt32} {
				if got := uint64(i) * uint64(uint32(reciprocal.Number.Value.(uint64))) >> 32 >> shift.Number.Value.(uint64); int(got) != i/d {
					t.Errorf("%d by %d: got %d", i, d, got)
				}
			}
		}
	}
}

func TestOnlyLayersOfOneFormShareTheirSteps(t *testing.T) {
	m := &model{}
	x := m.input(f32, 4, 64)
	for _, by := range []float64{2, 2, 2, 2, 3} {
		x = m.op("softmax", m.op("mul", x, by))
	}
	plan, _ := m.plan(t, largeGPU(false), x)
	second, third, fourth := plan.Steps[1], plan.Steps[2], plan.Steps[3]
	written := second.Args[slices.IndexFunc(second.Args, func(a Arg) bool { return a.Written })].Array
	reads := slices.ContainsFunc(third.Args, func(a Arg) bool { return a.IsArray() && !a.Written && a.Array == written })
	if second.Kernel != third.Kernel || third.Kernel == fourth.Kernel || !reads {
		t.Errorf("got the steps %+v", plan.Steps)
	}
}

func TestMapsFollowADynamicProductOfFewRows(t *testing.T) {
	m, sizes := &model{}, &tensor.Binding{}
	x := m.add(f32, tensor.Shape{tensor.Dimension(0, "rows", 0, 1<<14), tensor.Fixed(200)}, Array{})
	plan, kernels := m.plan(t, largeGPU(true), m.op("neg", m.op("matmul", x, m.input(f32, 200, 200))))
	sizes.Set(0, 4)
	if steps := slices.DeleteFunc(plan.Steps, func(s Step) bool { return sizes.Value(s.Slack) < 0 }); len(steps) != 1 || !strings.Contains(kernels, "gemm") {
		t.Errorf("got %d steps of %s, want one, and the library for many rows", len(steps), kernels)
	}
}

func TestOneKernelServesManyShapes(t *testing.T) {
	keys := map[string]bool{}
	for _, shape := range [][]int{{3000, 1000}, {5000, 996}, {7, 900, 800}} {
		m := &model{}
		plan, _ := m.plan(t, largeGPU(false), m.op("softmax", m.op("mul", m.input(f32, shape...), float64(shape[0]))))
		keys[plan.Steps[0].Kernel.Key] = true
	}
	if len(keys) != 1 {
		t.Errorf("got %d kernels", len(keys))
	}
}

// The longest formulas must stay within what the kernel compiler takes.
func TestLongChainsAroundEachAnchor(t *testing.T) {
	for _, name := range []string{"softmax", "cumsum", "sum", "sort", "matmul"} {
		for _, ends := range [][2]int{{200, 0}, {0, 200}, {31, 1}, {1, 31}, {1, 126}} {
			m, rows := &model{}, tensor.Fixed(4)
			shape := tensor.Shape{rows, tensor.Dimension(0, "n", 0, 100000)}
			chain := func(x value, length int) value {
				for i := range length {
					if x = m.op("gelu", x); i%2 == 0 && i < 8 {
						x = m.op("add", x, m.op("flip", m.add(x.Type, x.Shape, Array{})))
					}
				}
				return x
			}
			args := list{chain(m.add(f32, shape, Array{}), ends[0]), 1}
			if name == "matmul" {
				args[1] = m.add(f32, tensor.Shape{shape[1], tensor.Fixed(20)}, Array{})
			}
			m.plan(t, largeGPU(false), chain(m.op(name, args...), ends[1]))
		}
	}
}
