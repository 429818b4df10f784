package runtime_test

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/gorun-gpu/gorun/config"
	"github.com/gorun-gpu/gorun/internal/driver"
	"github.com/gorun-gpu/gorun/internal/rig"
	"github.com/gorun-gpu/gorun/runtime"
)

// These tests run what only large calls get, on a device that seems to have one unit.

// eachSmallDevice leaves out the cpu back end, which takes those ways only under the sanitizer.
func eachSmallDevice(t *testing.T, threads int, test func(t *testing.T, d *runtime.Device)) {
	eachOpTarget(t, func(t *testing.T, cfg config.Config) {
		if cfg.Backend != "cpu" {
			test(t, openLesser(t, cfg, func(c *driver.Card) { c.Limits.Threads = min(c.Limits.Threads, threads) }))
		}
	})
}

// checkAgainstCPU is checkOp for an operator that only tests/operators has a reference for.
func checkAgainstCPU(t *testing.T, d *runtime.Device, mode opMode, scale float64, name string, args ...any) {
	t.Helper()
	cpu, r := cpuDevice(t), opRun{d: d, name: name, args: args}
	for _, b := range must(eager(cpu, name, mapArrays(args, func(a *hostArray) any { return a.upload(cpu) })...)) {
		r.want = append(r.want, download(b))
	}
	for i, got := range r.prepare(t, mode)(func() int { return 0 }) {
		agree(t, download(got), r.want[i], scale)
	}
	for _, g := range r.guards {
		g.check(t)
	}
}

func TestLargeConvolutions(t *testing.T) {
	type options = map[string]any
	eachSmallDevice(t, 1024, func(t *testing.T, d *runtime.Device) {
		for _, c := range []struct {
			name    string
			dtype   runtime.DType
			x, w    []int
			options options
			nodes   int // or 0 where devices differ
		}{
			{"conv", runtime.F32, []int{2, 6, 17, 19}, []int{6, 1, 3, 3}, options{"groups": 6, "padding": 1}, 1},
			{"conv", runtime.F16, []int{2, 6, 40, 38}, []int{9, 2, 2, 3}, options{"groups": 3, "stride": []int{2, 1}, "dilation": []int{1, 2}}, 1},
			{"conv", runtime.F32, []int{2, 70, 3, 4}, []int{5, 70, 3, 2}, options{"padding": 1}, 1},
			{"conv", runtime.F32, []int{2, 28, 13, 14}, []int{15, 28, 3, 2}, options{"padding": 1}, 4},
			{"conv", runtime.F32, []int{2, 32, 23, 26}, []int{9, 32, 3, 4}, options{"padding": 1, "stride": []int{2, 3}}, 4},
			{"conv", runtime.F16, []int{2, 128, 90}, []int{66, 64, 3}, options{"groups": 2, "dilation": 2}, 4},
			{"conv", runtime.BF16, []int{1, 32, 6, 7, 8}, []int{10, 32, 2, 2, 3}, options{"padding": []int{1, 0, 1}}, 4},
			{"conv", runtime.F16, []int{3, 900, 11, 11}, []int{12, 900, 1, 1}, options{}, 0},
			{"conv", runtime.BF16, []int{2, 96, 9, 14}, []int{6, 48, 1, 1}, options{"groups": 2, "padding": 1, "stride": 2}, 0},
			{"conv_transpose", runtime.F32, []int{1, 32, 14, 14}, []int{32, 6, 3, 3}, options{"stride": 2}, 2},
		} {
			t.Run(fmt.Sprint(c.name, c.x, c.w), func(t *testing.T) {
				rng := rand.New(rand.NewPCG(3, 4))
				x, w := randomArray(rng, c.dtype, c.x, -1, 1), randomArray(rng, c.dtype, c.w, -1, 1)
				checkAgainstCPU(t, d, eagerly, 30, c.name, x, w, c.options)

				g := must(d.NewGraph(""))
				defer g.Free()
				shape := []any{must(g.Dim("batch", 3))}
				for _, n := range c.x[1:] {
					shape = append(shape, n)
				}
				must(g.MarkOutput("y", node(g, c.name, must(g.Input("x", c.dtype, shape...)), w.upload(d), c.options)))
				if err := g.Compile(ctx, runtime.CompileOptions{}); err != nil || c.nodes > 0 && must(g.Summary()).Nodes != c.nodes {
					t.Fatalf("got %v and %d nodes, want %d", err, must(g.Summary()).Nodes, c.nodes)
				}
				agree(t, download(must(runOnce(g, options{"x": x.upload(d)}))["y"]), download(must(eager(d, c.name, x.upload(d), w.upload(d), c.options))[0]), 30)
				must(runOnce(g, options{"x": must(d.NewBuffer(ctx, c.dtype, append([]int{0}, c.x[1:]...)...))}))
			})
		}
	})
}

// A thread takes several elements, and those of eight bytes lie apart. A few rows read a matrix whose rows start anywhere.
func TestLongArraysAndFewRows(t *testing.T) {
	eachSmallDevice(t, 1024, func(t *testing.T, d *runtime.Device) {
		rng := rand.New(rand.NewPCG(5, 6))
		array := func(dtype runtime.DType, shape ...int) *hostArray { return randomArray(rng, dtype, shape, -1, 1) }
		for _, dtype := range []runtime.DType{runtime.F16, runtime.F64} {
			checkAgainstCPU(t, d, eagerly, 1, "add", array(dtype, 203, 101), array(dtype, 101))
		}
		checkAgainstCPU(t, d, eagerly, 300, "matmul", array(runtime.F16, 3, 1028), array(runtime.F16, 8200, 1028), map[string]any{"transpose_b": true})
	})
}

// Many short lines share a group, and their teams shuffle where the device has subgroups of 32.
func TestManyShortLines(t *testing.T) {
	eachSmallDevice(t, 1024, func(t *testing.T, d *runtime.Device) {
		rng := rand.New(rand.NewPCG(1, 2))
		for _, length := range []int{20, 190, 384, 500} {
			x := randomArray(rng, runtime.F32, []int{67, length}, -1, 1)
			for _, c := range []opCase{{"softmax", []any{x}}, {"sum", []any{x, 1}}, {"argmax", []any{x, 1}}, {"cumsum", []any{x, 1}}} {
				checkOp(t, d, eagerly, float64(length), c.name, c.args...)
			}
		}
	})
}

// A thread takes four columns of a large array of narrow elements, in the first pass or the only one.
func TestReductionsOfNarrowColumns(t *testing.T) {
	eachSmallDevice(t, 1024, func(t *testing.T, d *runtime.Device) {
		rng := rand.New(rand.NewPCG(11, 12))
		for _, c := range []struct {
			dtype runtime.DType
			shape []int
			names []string
		}{
			{runtime.F16, []int{3, 601, 44}, []string{"sum", "mean", "max", "argmax"}},
			{runtime.BF16, []int{5, 7, 2052}, []string{"sum", "argmin"}},
			{runtime.I8, []int{1, 2100, 32}, []string{"sum", "min", "argmax", "all"}},
		} {
			x := randomArray(rng, c.dtype, c.shape, -100, 100)
			for _, name := range c.names {
				checkAgainstCPU(t, d, eagerly, 1, name, x, 1)
			}

			g := must(d.NewGraph(""))
			defer g.Free()
			in := must(g.Input("x", c.dtype, c.shape[0], must(g.Dim("length", 3000)), c.shape[2]))
			must(g.MarkOutput("y", node(g, "sum", node(g, "abs", in), 1)))
			rig.Check(g.Compile(ctx, runtime.CompileOptions{}))
			for _, x := range []*hostArray{x, randomArray(rng, c.dtype, []int{c.shape[0], 0, c.shape[2]}, 0, 1)} {
				cpu := cpuDevice(t)
				want := must(eager(cpu, "sum", must(eager(cpu, "abs", x.upload(cpu)))[0], 1))[0]
				agree(t, download(must(runOnce(g, map[string]any{"x": x.upload(d)}))["y"]), download(want), 1)
			}
		}
	})
}

// Vulkan promises a group no more.
func TestOperatorsWith128Threads(t *testing.T) {
	eachSmallDevice(t, 128, func(t *testing.T, d *runtime.Device) {
		rng := rand.New(rand.NewPCG(7, 8))
		x, whole := randomArray(rng, runtime.F32, []int{70, 2500}, -1, 1), randomArray(rng, runtime.I32, []int{140, 140}, -9, 9)
		for _, c := range []opCase{
			{"neg", []any{x}}, {"transpose", []any{x}}, {"softmax", []any{x}}, {"sum", []any{x, 0}}, {"cumsum", []any{x, 1}},
			{"topk", []any{x, 300}}, {"matmul", []any{whole, whole}}, {"matmul", []any{x, randomArray(rng, runtime.F32, []int{2500, 2}, -1, 1)}},
		} {
			checkOp(t, d, eagerly, 2500, c.name, c.args...)
		}
	})
}

// With so short a binding range, Vulkan's kernels reach each buffer by its address.
func TestOperatorsPastTheBindingRange(t *testing.T) {
	eachOpTarget(t, func(t *testing.T, cfg config.Config) {
		if cfg.Backend != "vulkan" {
			return
		}
		var pointers bool
		d := openLesser(t, cfg, func(c *driver.Card) { c.Limits.BindingRange, pointers = 4096, c.HasPointers() })
		if !pointers {
			t.Skip("the device has no buffer addresses")
		}
		rng := rand.New(rand.NewPCG(9, 10))
		x, halves := randomArray(rng, runtime.F32, []int{70, 500}, -1, 1), randomArray(rng, runtime.F16, []int{144, 144}, -1, 1)
		for i, c := range []opCase{
			{"neg", []any{randomArray(rng, runtime.I8, []int{5000}, -9, 9)}}, {"transpose", []any{x}}, {"softmax", []any{halves}}, {"sum", []any{x, 0}},
			{"topk", []any{x, 30}}, {"matmul", []any{halves, halves}},
		} {
			checkOp(t, d, opMode(i%3), 500, c.name, c.args...)
		}
	})
}

func TestAttentionOfOneQuery(t *testing.T) {
	eachSmallDevice(t, 1024, func(t *testing.T, d *runtime.Device) {
		rng := rand.New(rand.NewPCG(5, 6))
		for _, c := range []struct {
			dtype, mask                             runtime.DType
			batch, heads, shared, keys, size, width int
		}{
			{runtime.F32, runtime.Bool, 1, 4, 2, 70, 64, 64},
			{runtime.F32, runtime.F32, 1, 7, 1, 1100, 20, 12},
			{runtime.F16, 0, 2, 3, 3, 300, 128, 256},
		} {
			random := func(t runtime.DType, shape ...int) *hostArray { return randomArray(rng, t, shape, -1, 1) }
			q, k, v := random(c.dtype, c.batch, c.heads, 1, c.size), random(c.dtype, c.batch, c.shared, c.keys, c.size), random(c.dtype, c.batch, c.shared, c.keys, c.width)
			options := map[string]any{}
			if c.mask != 0 {
				mask := random(c.mask, c.heads, 1, c.keys)
				if c.mask == runtime.Bool {
					clear(mask.values[:c.keys]) // a head that sees no key
				}
				options["mask"] = mask
			}
			checkAgainstCPU(t, d, eagerly, map[runtime.DType]float64{runtime.F32: 1, runtime.F16: 200}[c.dtype], "attention", q, k, v, options)
		}
	})
}
