package runtime_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gorun-gpu/gorun/config"
	"github.com/gorun-gpu/gorun/internal/rig"
	"github.com/gorun-gpu/gorun/runtime"
)

func runOnce(g *runtime.Graph, named map[string]any) (map[string]*runtime.Buffer, error) {
	return must(g.Device().Stream()).Run(ctx, g, named)
}

func expectNodes(t *testing.T, g *runtime.Graph, nodes, temps int) {
	t.Helper()
	s := must(g.Summary())
	if got := slices.DeleteFunc(s.Tensors, func(t runtime.TensorSummary) bool { return t.Kind != "temp" }); s.Nodes != nodes || len(got) != temps {
		t.Errorf("got %d nodes and the temps %v, want %d and %d", s.Nodes, got, nodes, temps)
	}
}

// fusionCase builds a graph from an input x of {1, 2, 3, 4}, as f32[2, 2].
type fusionCase struct {
	name         string
	build        func(g *runtime.Graph, x *runtime.Tensor) *runtime.Tensor
	nodes, temps int
	want         []float32
}

func fusionCases(d *runtime.Device) []fusionCase {
	type G = *runtime.Graph
	type T = *runtime.Tensor
	row, swap := floats(d, []int{2}, 10, -20), floats(d, []int{2, 2}, 0, 1, 1, 0)
	inTandem := 1
	if info := d.Info(); info.Backend == "cpu" && !strings.Contains(info.Driver, "interpreted") {
		inTandem = 2 // the host's own kernels run one by one
	}
	return []fusionCase{
		{"a tree that broadcasts", func(g G, x T) T {
			return node(g, "add", node(g, "mul", x, 2), node(g, "relu", node(g, "neg", row)))
		}, 1, 0, []float32{2, 24, 6, 28}},
		{"a value used twice", func(g G, x T) T {
			h := node(g, "add", x, 1)
			return node(g, "mul", node(g, "sub", h, x), node(g, "mul", h, h))
		}, 1, 0, []float32{4, 9, 16, 25}},
		{"casts that wrap", func(g G, x T) T {
			return node(g, "cast", node(g, "mul", node(g, "cast", x, runtime.U8), 100), runtime.F32)
		}, 1, 0, []float32{100, 200, 44, 144}},
		{"a value used outside", func(g G, x T) T {
			h := node(g, "add", x, 1)
			return node(g, "sub", node(g, "neg", h), node(g, "sum", h))
		}, 3, 2, []float32{-16, -17, -18, -19}},
		{"a value that is an output", func(g G, x T) T {
			return node(g, "neg", must(g.MarkOutput("h", node(g, "add", x, 1))))
		}, 1, 0, []float32{-2, -3, -4, -5}},
		{"a view", func(g G, x T) T {
			h := node(g, "add", x, 1)
			return node(g, "mul", h, must(h.View(2, []any{2}, 0)))
		}, 2, 1, []float32{8, 15, 16, 25}},
		{"a write to an operand", func(g G, x T) T {
			h := node(g, "add", x, 1)
			rig.Check(g.Copy(x, swap))
			return node(g, "mul", h, x)
		}, 3, 1, []float32{0, 3, 4, 0}},
		{"a write to a value", func(g G, x T) T {
			h := node(g, "add", x, 1)
			rig.Check(g.Copy(h, swap))
			return node(g, "mul", h, x)
		}, 3, 1, []float32{0, 2, 3, 0}},
		{"a write to what a run may bind twice", func(g G, x T) T {
			h := node(g, "add", x, 1)
			rig.Check(g.Copy(must(g.Output("same", runtime.F32, 2, 2)), swap))
			return node(g, "mul", h, x)
		}, 3, 1, []float32{0, 3, 4, 0}},
		{"bias and activation", func(g G, x T) T {
			for range 2 {
				x = node(g, "relu", node(g, "add", node(g, "matmul", x, swap), row))
			}
			return x
		}, 2, 1, []float32{10, 0, 10, 0}},
		{"two products", func(g G, x T) T {
			return node(g, "mul", node(g, "matmul", x, swap), node(g, "matmul", swap, x))
		}, inTandem, 1, []float32{6, 4, 4, 6}},
		{"a product that broadcasts", func(g G, x T) T { return node(g, "add", node(g, "matmul", row, swap), x) }, 2, 1, []float32{-19, 12, -17, 14}},
		{"a factor used again", func(g G, x T) T {
			h := node(g, "add", x, 1)
			return node(g, "add", node(g, "matmul", h, swap), h)
		}, 2, 1, []float32{5, 5, 9, 9}},
		{"a long chain", func(g G, x T) T {
			for range 256 {
				x = node(g, "add", x, 1)
			}
			return x
		}, 2, 1, []float32{257, 258, 259, 260}},
	}
}

func TestFusion(t *testing.T) {
	eachOpDevice(t, func(t *testing.T, d *runtime.Device) {
		for _, c := range fusionCases(d) {
			for _, noFuse := range []bool{false, true} {
				t.Run(fmt.Sprint(c.name, "/", noFuse), func(t *testing.T) {
					g, x := must(d.NewGraph("")), floats(d, []int{2, 2}, 1, 2, 3, 4)
					defer g.Free()
					must(g.MarkOutput("y", c.build(g, must(g.Input("x", runtime.F32, 2, 2)))))
					rig.Check(g.Compile(ctx, runtime.CompileOptions{NoFuse: noFuse}))
					named := map[string]any{"x": x}
					if c.name == "a write to what a run may bind twice" {
						named["same"] = x
					}
					if rig.Expect(t, must(runOnce(g, named))["y"], c.want...); !noFuse {
						expectNodes(t, g, c.nodes, c.temps)
					}
				})
			}
		}
	})
}

// The weights are buffers, and one changes between the runs. The rows reach each kind of kernel.
func TestSiblingsShareALaunch(t *testing.T) {
	eachOpDevice(t, func(t *testing.T, d *runtime.Device) {
		const depth = 128 // which is too little for spans
		rng := rand.New(rand.NewPCG(3, 4))
		random := func(shape ...int) *hostArray { return randomArray(rng, runtime.F16, shape, -1, 1) }
		for _, rows := range [][]int{{1}, {100}, {100, 0, 3, 33}} {
			g, length := must(d.NewGraph("")), any(rows[0])
			if len(rows) > 1 {
				length = must(g.Dim("n", rows[0]))
			}
			x, weights := must(g.Input("x", runtime.F16, length, depth)), []*runtime.Buffer{}
			bias := random(192).upload(d)
			for i, n := range []int{192, 176, 192} {
				weights = append(weights, random(depth, n).upload(d))
				y := node(g, "matmul", x, weights[i])
				if i == 2 {
					y = node(g, "relu", node(g, "add", y, bias))
				}
				must(g.MarkOutput(fmt.Sprint("y", i), y))
			}
			if rig.Check(g.Compile(ctx, runtime.CompileOptions{})); len(rows) == 1 {
				expectNodes(t, g, 1, 0)
			}
			for _, m := range append(rows, rows[0]) {
				rig.Check(must(d.Stream()).Copy(ctx, weights[1], random(depth, 176).upload(d)))
				in := random(m, depth).upload(d)
				out := must(runOnce(g, map[string]any{"x": in}))
				for i, w := range weights {
					want := must(eager(d, "matmul", in, w))[0]
					if i == 2 {
						want = must(eager(d, "relu", must(eager(d, "add", want, bias))[0]))[0]
					}
					agree(t, download(out[fmt.Sprint("y", i)]), download(want), 2e4)
				}
			}
		}
	})
}

// A gate that is flipped comes from other threads, so it takes a launch of its own.
func TestAGatedProductIsOneLaunch(t *testing.T) {
	eachOpDevice(t, func(t *testing.T, d *runtime.Device) {
		rng := rand.New(rand.NewPCG(5, 6))
		random := func(shape ...int) *runtime.Buffer { return randomArray(rng, runtime.F16, shape, -0.25, 0.25).upload(d) }
		for _, c := range []struct {
			rows, depth, lines int
			flipped            bool
		}{{1, 2048, 301, false}, {1, 1100, 301, false}, {3, 40, 7, false}, {1, 2048, 301, true}} {
			x, a, b := random(c.rows, c.depth), random(c.lines, c.depth), random(c.lines, c.depth)
			gated := func(op func(name string, args ...any) any) any {
				byRows := map[string]any{"transpose_b": true}
				gate := op("silu", op("matmul", x, a, byRows))
				if c.flipped {
					gate = op("flip", gate, 1)
				}
				return op("mul", gate, op("matmul", x, b, byRows))
			}
			g := must(d.NewGraph(""))
			must(g.MarkOutput("y", gated(func(name string, args ...any) any { return node(g, name, args...) }).(*runtime.Tensor)))
			rig.Check(g.Compile(ctx, runtime.CompileOptions{}))
			if nodes := must(g.Summary()).Nodes; d.Info().Backend != "cpu" && nodes == 1 == c.flipped {
				t.Errorf("%v: got %d nodes", c, nodes)
			}
			want := gated(func(name string, args ...any) any { return must(eager(d, name, args...))[0] })
			agree(t, download(must(runOnce(g, nil))["y"]), download(want.(*runtime.Buffer)), 2e4)
		}
	})
}

func TestEachKindOfKernelFuses(t *testing.T) {
	const side = 512
	eachOpDevice(t, func(t *testing.T, d *runtime.Device) {
		b := must(d.NewBuffer(ctx, runtime.F32, side))
		for _, build := range []func(g *runtime.Graph, x *runtime.Tensor) *runtime.Tensor{
			func(g *runtime.Graph, x *runtime.Tensor) *runtime.Tensor {
				return node(g, "sum", node(g, "mul", x, x), 1)
			},
			func(g *runtime.Graph, x *runtime.Tensor) *runtime.Tensor {
				return node(g, "add", node(g, "transpose", x), 1)
			},
			func(g *runtime.Graph, x *runtime.Tensor) *runtime.Tensor {
				return node(g, "softmax", node(g, "mul", x, 2))
			},
			func(g *runtime.Graph, x *runtime.Tensor) *runtime.Tensor {
				return node(g, "relu", node(g, "add", node(g, "matmul", x, x), b))
			},
			func(g *runtime.Graph, x *runtime.Tensor) *runtime.Tensor {
				return node(g, "reshape", node(g, "cumsum", x, 1), -1)
			},
		} {
			g := must(d.NewGraph(""))
			must(g.MarkOutput("y", build(g, must(g.Input("x", runtime.F32, side, side)))))
			rig.Check(g.Compile(ctx, runtime.CompileOptions{}))
			expectNodes(t, g, 1, 0)
		}
	})
}

func TestADynamicProductIsRightForEachClassOfRows(t *testing.T) {
	const side = 200
	rng := rand.New(rand.NewPCG(7, 7))
	w := randomArray(rng, runtime.F32, []int{side, side}, -1, 1)
	eachOpDevice(t, func(t *testing.T, d *runtime.Device) {
		g := must(d.NewGraph(""))
		x := must(g.Input("x", runtime.F32, must(g.Dim("rows", 1<<14)), side))
		must(g.MarkOutput("y", node(g, "neg", node(g, "matmul", x, w.upload(d)))))
		rig.Check(g.Compile(ctx, runtime.CompileOptions{}))
		for _, rows := range []int{4, 65, 0, 513, 5, 64, 1, 512} {
			a := randomArray(rng, runtime.F32, []int{rows, side}, -1, 1)
			before := must(must(d.Stream()).Stats()).Launches
			agree(t, download(must(runOnce(g, map[string]any{"x": a.upload(d)}))["y"]), reference("neg", []any{reference("matmul", []any{a, w})[0]})[0], side)
			if got := must(must(d.Stream()).Stats()).Launches - before; got != int64(min(rows, 1)) {
				t.Errorf("%d rows took %d launches", rows, got)
			}
		}
	})
}

// constantGraph has y = x + the running sums of a constant, from a view of it on.
func constantGraph(d *runtime.Device, length int) *runtime.Graph {
	g := must(d.NewGraph(""))
	ones := must(g.Const(runtime.F32, []int{length + 1}, tabulate(runtime.F32, []int{length + 1}, func([]int) float64 { return 1 }).encode()))
	sums := node(g, "cumsum", node(g, "cumsum", must(ones.View(1, []any{length}, 0))))
	must(g.MarkOutput("y", node(g, "add", node(g, "slice", sums, 0, 0, 3), must(g.Input("x", runtime.F32, 3)))))
	return g
}

func TestConstantsAreComputedOnce(t *testing.T) {
	eachOpDevice(t, func(t *testing.T, d *runtime.Device) {
		x, g := floats(d, []int{3}, 10, 20, 30), constantGraph(d, 1024)
		rig.Check(g.Compile(ctx, runtime.CompileOptions{}))
		// Only the last sums stay: neither the first, nor the constant that they come from.
		if expectNodes(t, g, 1, 0); must(g.Summary()).ConstSize != 4096 {
			t.Errorf("got %d bytes of constants, want 4096", must(g.Summary()).ConstSize)
		}
		before := used(d)
		rig.Expect[float32](t, must(runOnce(g, map[string]any{"x": x}))["y"], 11, 23, 36)
		launches := must(must(d.Stream()).Stats()).Launches
		rig.Expect[float32](t, must(runOnce(g, map[string]any{"x": x}))["y"], 11, 23, 36)
		if more := must(must(d.Stream()).Stats()).Launches - launches; more != 1 || used(d) > before+4096+24 {
			t.Errorf("the second run took %d launches, and the graph %d bytes", more, used(d)-before)
		}
	})
}

// A first run that is stopped may not leave later ones with constants that were never computed.
func TestConstantsOutliveAStoppedRun(t *testing.T) {
	eachOpDevice(t, func(t *testing.T, d *runtime.Device) {
		spin := must(runtime.NewKernel(runtime.KernelSpec{Signature: "i32[]", Lua: "function(x) while x[0] == 0 do x[1] = x[1] + 1 end end", Block: []int{1}}))
		x, g := floats(d, []int{3}, 10, 20, 30), constantGraph(d, 8)
		rig.Check(g.Compile(ctx, runtime.CompileOptions{}))
		rig.Check(must(d.Stream()).Launch(ctx, spin, runtime.Threads(1), must(d.NewBuffer(ctx, runtime.I32, 2))))
		brief, cancel := context.WithTimeout(ctx, 50*time.Millisecond)
		defer cancel()
		_, _ = must(d.Stream()).Run(brief, g, map[string]any{"x": x}) // which lavapipe, whose loops end, may finish
		d.Interrupt()
		_ = d.Sync(ctx)
		rig.Expect[float32](t, must(runOnce(g, map[string]any{"x": x}))["y"], 11, 23, 36)
	})
}

func TestFusionKeepsToTheDevicesBuffers(t *testing.T) {
	eachOpDevice(t, func(t *testing.T, d *runtime.Device) {
		const terms = 100
		g := must(d.NewGraph(""))
		sum := must(g.Input("x", runtime.F32, 1))
		for i := range terms {
			sum = node(g, "add", sum, floats(d, []int{1}, float64(i+1)))
		}
		must(g.MarkOutput("y", sum))
		rig.Check(g.Compile(ctx, runtime.CompileOptions{}))
		rig.Expect[float32](t, must(runOnce(g, map[string]any{"x": floats(d, []int{1}, 0)}))["y"], terms*(terms+1)/2)
		if nodes := must(g.Summary()).Nodes; nodes > terms/4 {
			t.Errorf("got %d nodes", nodes)
		}
	})
}

func TestAResultMayOverlapAnInput(t *testing.T) {
	const side = 140
	values := randomArray(rand.New(rand.NewPCG(2, 2)), runtime.F32, []int{side, side}, -1, 1)
	eachOpDevice(t, func(t *testing.T, d *runtime.Device) {
		for _, c := range []struct {
			name   string
			shift  int
			direct bool
		}{{"neg", 0, true}, {"neg", side + 1, false}, {"transpose", 0, false}} {
			g, memory := must(d.NewGraph("")), must(d.NewBuffer(ctx, runtime.F32, 2*side*side))
			must(g.MarkOutput("y", node(g, c.name, must(g.Input("x", runtime.F32, side, side)))))
			rig.Check(g.Compile(ctx, runtime.CompileOptions{}))
			x, y := must(memory.View(0, values.shape, 0)), must(memory.View(c.shift, values.shape, 0))
			rig.Check(x.WriteBytes(ctx, 0, values.encode()))
			before := must(d.Memory())
			if got := must(runOnce(g, map[string]any{"x": x, "y": y}))["y"]; got != y {
				t.Errorf("%v: the run returned another buffer than it was given", c)
			}
			if after := must(d.Memory()); after.Used > before.Used || c.direct && after.Peak > before.Peak {
				t.Errorf("%v: the memory went from %v to %v", c, before, after)
			}
			agree(t, download(y), reference(c.name, []any{values})[0], 0)
		}
	})
}

func TestALaterRunMayBindABufferThatTheGraphUses(t *testing.T) {
	const side = 140
	values := randomArray(rand.New(rand.NewPCG(2, 2)), runtime.F32, []int{side, side}, -1, 1)
	eachOpDevice(t, func(t *testing.T, d *runtime.Device) {
		g, used := must(d.NewGraph("")), must(d.NewBuffer(ctx, runtime.F32, side, side))
		rig.Check(used.WriteBytes(ctx, 0, values.encode()))
		must(g.MarkOutput("y", node(g, "transpose", used)))
		rig.Check(g.Compile(ctx, runtime.CompileOptions{}))
		for _, y := range []*runtime.Buffer{must(d.NewBuffer(ctx, runtime.F32, side, side)), used} {
			must(runOnce(g, map[string]any{"y": y}))
			agree(t, download(y), reference("transpose", []any{values})[0], 0)
		}
	})
}

func TestScalarsAndDimensionsStandForNumbers(t *testing.T) {
	eachOpDevice(t, func(t *testing.T, d *runtime.Device) {
		g := must(d.NewGraph(""))
		n, k := must(g.Dim("n", 9)), must(g.Dim("k", 3))
		x, gain, at := must(g.Input("x", runtime.F32, n)), must(g.Scalar("gain", runtime.F32)), must(g.Scalar("at", runtime.I32))
		rig.Refused(t, errorOf(g.Op(ctx, "gather", x, gain)), runtime.ErrInvalidArgument, `the f32 scalar "gain"`)
		rig.Refused(t, errorOf(g.Op(ctx, "sum", x, at)), runtime.ErrInvalidArgument, `axis: got the i32 scalar "at"`)
		rig.Refused(t, errorOf(g.Op(ctx, "add", x, floats(d, []int{9}, make([]float64, 9)...))), runtime.ErrInvalidArgument, "f32[n] and f32[9]")
		extra := floats(d, []int{1}, 100)
		must(g.MarkOutput("y", node(g, "add", node(g, "mul", x, gain), n)))
		must(g.MarkOutput("picked", node(g, "gather", x, at)))
		must(g.MarkOutput("joined", node(g, "sub", node(g, "concat", []any{x, extra}), node(g, "concat", []any{extra, x}))))
		must(g.MarkOutput("top", node(g, "topk", x, k)))
		must(g.MarkOutput("most", node(g, "max", x)))
		rig.Check(g.Compile(ctx, runtime.CompileOptions{}))
		run := func(k int, gain float64, values ...float64) (map[string]*runtime.Buffer, error) {
			return runOnce(g, map[string]any{"x": floats(d, []int{len(values)}, values...), "k": k, "gain": gain, "at": -1})
		}
		rig.Refused(t, errorOf(run(0, 1)), runtime.ErrInvalidArgument, "max: got f32[n] with no element")
		rig.Refused(t, errorOf(run(2, 1, 5)), runtime.ErrInvalidArgument, "topk: k: got 2, want at most the 1")
		rig.Expect[float32](t, must(run(1, 3, 5))["y"], 16)
		out := must(run(2, 2, 1, 7, 4))
		rig.Expect[float32](t, out["y"], 5, 17, 11)
		rig.Expect[float32](t, out["picked"], 4)
		rig.Expect[float32](t, out["joined"], -99, 6, -3, 96)
		rig.Expect[float32](t, out["top"], 7, 4)
	})
}

func TestAFailedOpOrCompileLeavesTheGraphAsItWas(t *testing.T) {
	d := cpuDevice(t)
	g, b := must(d.NewGraph("")), must(d.NewBuffer(ctx, runtime.U8, 1))
	x := must(g.Input("x", runtime.U8, 1))
	// The dimension's range is checked last, when the result is already there.
	rig.Refused(t, errorOf(g.Op(ctx, "add", b, must(g.Dim("n", 300)))), runtime.ErrInvalidArgument, "300")
	must(g.MarkOutput("y", node(g, "neg", node(g, "add", x, 1))))
	canceled, cancel := context.WithCancel(ctx)
	cancel()
	rig.Refused(t, g.Compile(canceled, runtime.CompileOptions{}), runtime.ErrCanceled)
	rig.Check(g.Compile(ctx, runtime.CompileOptions{NoFuse: true}))
	expectNodes(t, g, 2, 1)
	rig.Expect[uint8](t, must(runOnce(g, map[string]any{"x": b, "n": 1}))["y"], 255)
	if name := must(g.Summary()).Tensors[0].Name; name != "add 1" {
		t.Errorf("the first temp is called %q", name)
	}
}

// randomProgram applies seeded operators to x, of the shape [rows, 8], and returns three of the
// values. They stay moderate, and no step turns a rounding error into a large one.
func randomProgram(seed uint64, x any, op func(name string, args ...any) any, overwrite func(dst, src any), constant func(*hostArray) any) []any {
	rng := rand.New(rand.NewPCG(seed, 3))
	weights := func(shape ...int) any { return constant(randomArray(rng, runtime.F32, shape, -0.5, 0.5)) }
	values, row, square := []any{op("mul", x, 0.5)}, weights(8), weights(8, 8)
	pick := func() any { return values[max(len(values)-1-int(rng.ExpFloat64()*2), 0)] }
	one := func(names ...string) string { return names[rng.IntN(len(names))] }
	for len(values) < 24 {
		a, b := pick(), pick()
		switch rng.IntN(17) {
		case 0, 1, 2:
			a = op(one("tanh", "sigmoid", "relu", "neg", "gelu", "silu"), a)
		case 3, 4:
			a = op("mul", op(one("add", "sub", "maximum"), a, b), 0.5)
		case 5:
			a = op(one("add", "mul"), a, op("abs", row))
		case 6:
			a = op("relu", op("add", op("matmul", a, square), row))
		case 7:
			a = op("softmax", a, rng.IntN(2))
		case 8:
			a = op("sub", a, op("tanh", op("sum", op("mul", b, 0.1), 0)))
		case 9:
			a = op("tanh", op("matmul", a, op("mul", op("matmul", op("transpose", b), a), 0.05)))
		case 10:
			a = op("rms_norm", op("cumsum", a, 1), row, 1)
		case 11:
			a = op("flip", a, rng.IntN(2))
		case 12:
			a = op("concat", []any{op("slice", a, 1, 3), op("slice", b, 1, 0, 3)}, 1)
		case 13:
			a = op("reshape", op("transpose", op("reshape", a, []int{-1, 2, 4}), []int{0, 2, 1}), []int{-1, 8})
		case 14: // siblings, between which their input may change
			first := op("add", op("matmul", a, square), row)
			if rng.IntN(2) == 0 {
				overwrite(a, b)
			}
			a = op("tanh", op("sub", first, op("matmul", a, op("softmax", square))))
		default:
			overwrite(a, b)
		}
		values = append(values, a)
	}
	return []any{values[len(values)-1], pick(), values[rng.IntN(len(values))]}
}

func randomGraph(seed uint64, d *runtime.Device, rows int, dynamic bool, options runtime.CompileOptions) *runtime.Graph {
	g, axis := must(d.NewGraph("")), any(rows)
	if dynamic {
		axis = must(g.Dim("rows", rows))
	}
	op := func(name string, args ...any) any { return node(g, name, args...) }
	constant := func(a *hostArray) any {
		if seed%2 == 0 {
			return a.upload(d)
		}
		return must(g.Const(a.dtype, a.shape, a.encode()))
	}
	for i, y := range randomProgram(seed, must(g.Input("x", runtime.F32, axis, 8)), op, func(dst, src any) { rig.Check(g.Copy(dst, src)) }, constant) {
		must(g.MarkOutput(fmt.Sprint("y", i), y.(*runtime.Tensor)))
	}
	rig.Check(g.Compile(ctx, options))
	return g
}

func checkRandomGraph(t *testing.T, seed uint64, g *runtime.Graph, rows int) {
	d := g.Device()
	x := randomArray(rand.New(rand.NewPCG(seed, uint64(rows))), runtime.F32, []int{rows, 8}, -2, 2).upload(d)
	got := must(runOnce(g, map[string]any{"x": x}))
	op := func(name string, args ...any) any { return must(eager(d, name, args...))[0] }
	for i, want := range randomProgram(seed, x, op, func(dst, src any) {
		rig.Check(must(d.Stream()).Copy(ctx, dst.(*runtime.Buffer), src.(*runtime.Buffer)))
	}, func(a *hostArray) any { return a.upload(d) }) {
		agree(t, download(got[fmt.Sprint("y", i)]), download(want.(*runtime.Buffer)), 10)
	}
}

func TestRandomGraphsMatchEagerOps(t *testing.T) {
	const rows = 11
	eachOpTarget(t, func(t *testing.T, cfg config.Config) {
		for policy := range 5 {
			cfg.StaticMemoryPolicy = policy
			d, seeds := rig.Open(t, cfg).Devices()[0], 1
			if allOps || d.Info().Backend == "cpu" && !cfg.Sanitize {
				seeds = 4
			}
			t.Run(fmt.Sprint("policy ", policy), func(t *testing.T) {
				t.Parallel()
				for i := range seeds {
					seed := uint64(5*i + policy)
					var graphs []*runtime.Graph
					for v := range 8 {
						graphs = append(graphs, randomGraph(seed, d, rows, v >= 4, runtime.CompileOptions{NoFuse: v&1 != 0, NoReuse: v&2 != 0}))
					}
					if fused, plain := must(graphs[0].Summary()), must(graphs[1].Summary()); fused.Nodes >= plain.Nodes {
						t.Errorf("seed %d: got %d nodes with fusion, and %d without", seed, fused.Nodes, plain.Nodes)
					}
					for v, g := range graphs {
						if checkRandomGraph(t, seed, g, rows); v >= 4 {
							checkRandomGraph(t, seed, g, v-4)
						}
					}
				}
			})
		}
	})
}

func BenchmarkCompileOps(b *testing.B) {
	d := cpuDevice(b)
	row, square := floats(d, []int{8}, make([]float64, 8)...), floats(d, []int{8, 8}, make([]float64, 64)...)
	for _, nodes := range []int{1000, 10000} {
		b.Run(fmt.Sprint(nodes), func(b *testing.B) {
			for b.Loop() {
				b.StopTimer()
				g := must(d.NewGraph(""))
				x := must(g.Input("x", runtime.F32, 4, 8))
				for range nodes / 5 {
					x = node(g, "add", x, node(g, "softmax", node(g, "relu", node(g, "add", node(g, "matmul", x, square), row))))
				}
				must(g.MarkOutput("y", x))
				b.StartTimer()
				rig.Check(g.Compile(ctx, runtime.CompileOptions{}))
				g.Free()
			}
		})
	}
}

func BenchmarkEagerAdd(b *testing.B) {
	d := rig.Open(b, config.Config{}).Devices()[0]
	x := must(d.NewBuffer(ctx, runtime.F32, 1024))
	b.ReportAllocs()
	for b.Loop() {
		must(eager(d, "add", x, x))[0].Free()
	}
}
