package runtime_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/gorun-gpu/gorun/config"
	"github.com/gorun-gpu/gorun/internal/base"
	"github.com/gorun-gpu/gorun/internal/rig"
	"github.com/gorun-gpu/gorun/runtime"
)

// These stand, in a case, for arguments that depend on the type.
type (
	data     []int // an array of that shape
	positive []int // one with values from 1 to 4
	// picks is an array of indices, of some integer type, into an axis.
	picks struct {
		shape  []int
		length int
	}
)

type opCase struct {
	name string
	args []any
}

func opCases() (cases []opCase) {
	each := func(names string, lists ...[]any) {
		for name := range strings.FieldsSeq(names) {
			for _, args := range lists {
				cases = append(cases, opCase{name, args})
			}
		}
	}
	type a = []any
	transposed := runtime.MatmulOptions{TransposeB: true}
	each("add sub mul div maximum minimum", a{data{3, 7}, data{7}}, a{3, data{5}})
	each("pow", a{positive{3, 7}, positive{3, 1}}, a{data{9}, 2}, a{2, positive{9}})
	each("neg abs exp log sqrt tanh sigmoid relu gelu silu", a{data{37}})
	each("sub", a{data{}, data{}}, a{data{0, 3}, data{3}}, a{data{2, 1, 3, 1}, data{5, 1, 4}}, a{data{17001}, data{17001}},
		a{data{130, 132}, data{132}}, a{data{130, 1}, data{132}}, a{data{131, 129}, data{129}}, a{data{17001}, data{}})
	for _, to := range base.DTypes() {
		each("cast", a{data{41}, to})
	}
	each("cast", a{data{17001}, runtime.F16})
	each("sum mean max min argmax", a{data{5, 7}, 1}, a{data{3, 50, 6}, -2}, a{data{3, 17003}})
	each("sum argmax", a{data{}}, a{data{0, 4}, 1}, a{data{70, 1}, 1}, a{data{300, 100}, -1}, a{data{2, 20000}, 1}, a{data{2, 1100, 3}, 1})
	each("sum mean", a{data{0}}, a{data{3, 0, 2}, 1})
	each("cumsum softmax", a{data{5, 7}, 1}, a{data{3, 50, 6}, 1}, a{data{0, 3}, 0}, a{data{3, 0}, 0}, a{data{9, 260}, -1},
		a{data{2, 5001}, 1}, a{data{2, 17004}, 1}, a{data{2, 1100, 3}, 1}, a{data{1}, 0})
	for _, shape := range []data{{5, 7}, {2, 3, 64}, {3, 1001}, {2, 4096}, {17004}, {0, 4}, {4, 0}} {
		row := shape[len(shape)-1:]
		each("layer_norm", a{shape, row, row})
		each("rms_norm", a{shape, row, 0.25})
	}
	each("matmul", a{data{7}, data{7}}, a{data{3, 7}, data{7}}, a{data{7}, data{2, 7, 5}}, a{data{1, 256}, data{256, 256}},
		a{data{2, 1028}, data{9, 1028}, transposed}, a{data{2, 1, 3, 4}, data{5, 4, 6}}, a{data{2, 1, 3, 2, 4}, data{5, 1, 4, 6}},
		a{data{3, 0}, data{0, 2}}, a{data{0, 3}, data{3, 2}}, a{data{4, 3, 5}, data{5, 2}},
		a{data{130, 131}, data{131, 129}}, a{data{2, 1, 33, 250}, data{3, 47, 250}, transposed})
	each("transpose", a{data{}}, a{data{5}}, a{data{3, 0}}, a{data{3, 7}}, a{data{70, 131}}, a{data{2, 33, 3, 17}, []int{2, -1, 0, 1}},
		a{data{3, 17, 1, 19}, []int{0, 3, 2, 1}}, a{data{9, 30, 64}, []int{1, 0, 2}}, a{data{6000, 3}}, a{data{2, 3, 4, 5, 6}})
	each("gather", a{data{9, 5}, picks{[]int{2, 3}, 9}}, a{data{3, 50, 7}, picks{[]int{61}, 50}, -2}, a{data{4, 6}, -2, 1},
		a{data{4, 6}, picks{[]int{0}, 4}}, a{data{4, 0}, picks{[]int{}, 4}})
	each("concat", a{a{data{3, 4}}, 0}, a{a{data{2, 3, 5}, data{2, 0, 5}, data{2, 300, 5}}, 1}, a{a{data{4, 1}, data{4, 6}}, -1})
	each("topk", a{data{1}, 1}, a{data{70, 7}, 3}, a{data{3, 300}, 300}, a{data{2, 2600}, 5}, a{data{1100}, 900}, a{data{3, 4}, 0}, a{data{0, 4}, 2})
	return cases
}

func (c opCase) takes(dtype runtime.DType) bool {
	const floatsOnly = " div exp log sqrt tanh sigmoid gelu silu mean softmax layer_norm rms_norm "
	return dtype.IsFloat() || !strings.Contains(floatsOnly, " "+c.name+" ")
}

// arguments fills the arrays in. It also returns how large an error their sums may gather.
func (c opCase) arguments(rng *rand.Rand, dtype runtime.DType) (args []any, scale float64) {
	bound := 120.0
	if dtype.IsFloat() {
		bound = 4
	}
	args = mapArrays(c.args, func(shape data) any { return randomArray(rng, dtype, shape, -bound, bound) })
	args = mapArrays(args, func(shape positive) any { return randomArray(rng, dtype, shape, 1, 5) })
	args = mapArrays(args, func(p picks) any {
		return randomArray(rng, base.DTypes()[int(dtype)%8], p.shape, -float64(p.length), float64(p.length))
	})
	switch x, _ := args[0].(*hostArray); c.name {
	case "sum", "cumsum":
		return args, 4 * math.Sqrt(float64(len(x.values)))
	case "matmul":
		return args, 8 * math.Sqrt(float64(x.shape[len(x.shape)-1]))
	case "softmax":
		return args, 0
	}
	return args, 2
}

// runsOn says whether a device runs a case with the type that is number turn among those it takes.
// The cpu back end runs all on the small cases, and each device at least one type of every case.
func (c opCase) runsOn(d *runtime.Device, cfg config.Config, index, turn, types int) bool {
	first, _ := c.args[0].(data)
	return allOps || d.Info().Backend == "cpu" && !cfg.Sanitize && elementsOf(first) < 5000 || (index+turn)%types == 0
}

func TestOpsMatchTheReference(t *testing.T) {
	eachOpTarget(t, func(t *testing.T, cfg config.Config) {
		d := rig.Open(t, cfg).Devices()[0]
		for index, c := range opCases() {
			types := slices.DeleteFunc(base.DTypes(), func(dtype runtime.DType) bool { return !c.takes(dtype) })
			for turn, dtype := range types {
				if !c.runsOn(d, cfg, index, turn, len(types)) {
					continue
				}
				modes := []opMode{opMode((index/len(types) + turn) % 3)}
				if cfg.Sanitize || allOps && d.Info().Backend == "cpu" {
					modes = []opMode{eagerly, inGraph, inDynamicGraph}
				}
				for _, mode := range modes {
					t.Run(fmt.Sprint(dtype, "/", c.name, c.args, mode), func(t *testing.T) {
						t.Parallel()
						args, scale := c.arguments(rand.New(rand.NewPCG(uint64(index), uint64(dtype))), dtype)
						checkOp(t, d.Session(nil), mode, scale, c.name, args...)
					})
				}
			}
		}
	})
}

// These shapes fill a device, or pass a limit on its grid, so they take other kernels.
func TestOpsOnLargeShapes(t *testing.T) {
	type a = []any
	cases := []opCase{
		{"add", a{data{1100, 1028}, data{1028}}}, {"sum", a{data{1<<20 + 3}}}, {"cumsum", a{data{1<<20 + 3}, 0}},
		{"softmax", a{data{600, 1024}}}, {"softmax", a{data{4300, 100}}}, {"max", a{data{66000, 33}, 1}}, {"argmax", a{data{300000, 2}, 0}},
	}
	if allOps {
		cases = append(cases, opCase{"matmul", a{data{16, 1100000}, data{16, 1100000}, runtime.MatmulOptions{TransposeB: true}}},
			opCase{"layer_norm", a{data{600, 4096}, data{4096}, data{4096}}}, opCase{"cumsum", a{data{600, 5000}, 1}},
			opCase{"cumsum", a{data{300000, 3}, 0}}, opCase{"topk", a{data{2, 300000}, 2000}}, opCase{"transpose", a{data{66000, 16, 17}, []int{0, 2, 1}}})
	}
	eachOpTarget(t, func(t *testing.T, cfg config.Config) {
		d := rig.Open(t, cfg).Devices()[0]
		for index, c := range cases {
			if allOps || !cfg.Sanitize || index < 3 {
				t.Run(fmt.Sprint(c.name, c.args), func(t *testing.T) {
					t.Parallel()
					args, scale := c.arguments(rand.New(rand.NewPCG(uint64(index), 0)), runtime.F32)
					checkOp(t, d.Session(nil), eagerly, scale, c.name, args...)
				})
			}
		}
	})
}

func TestOpsTreatNaNAndInfinityAsNumPyDoes(t *testing.T) {
	nan, inf := math.NaN(), math.Inf(1)
	x := &hostArray{runtime.F32, []int{5, 4}, []float64{1, nan, 3, nan, -inf, 2, -inf, 2, -inf, -inf, -inf, -inf, 0, inf, -inf, inf, 800, 801, -800, 0}}
	row := &hostArray{runtime.F32, []int{4}, []float64{nan, 1, -1, 0}}
	long := randomArray(rand.New(rand.NewPCG(1, 1)), runtime.F32, []int{3, 17003}, -1, 1)
	long.values[16999], long.values[17001], long.values[20000] = nan, nan, inf
	// Lines of several tiles: masked but for the last two elements, masked as a whole, with a NaN among masked ones, and with an infinity.
	const width = 33001
	logits := func(fill, last float64) *hostArray {
		return &hostArray{runtime.F32, []int{1, width}, append(slices.Repeat([]float64{fill}, width-2), fill+1, last)}
	}
	masked := logits(-inf, 801)
	masked.values[width-2] = 800
	type a = []any
	eachOpDevice(t, func(t *testing.T, d *runtime.Device) {
		for _, c := range []opCase{
			{"softmax", a{masked}}, {"softmax", a{logits(-inf, -inf)}}, {"softmax", a{logits(-inf, nan)}}, {"softmax", a{logits(0, nan)}}, {"softmax", a{logits(0, inf)}},
			{"maximum", a{x, row}}, {"minimum", a{row, x}}, {"relu", a{x}}, {"sigmoid", a{x}}, {"tanh", a{x}}, {"exp", a{x}},
			{"max", a{x, 1}}, {"min", a{x, 1}}, {"argmax", a{x, 1}}, {"sum", a{x, 1}}, {"cumsum", a{x, 1}}, {"softmax", a{x}}, {"topk", a{x, 4}},
			{"max", a{long, 1}}, {"argmax", a{long, 1}}, {"cumsum", a{long, 1}},
		} {
			t.Run(c.name, func(t *testing.T) {
				checkOp(t, d, eagerly, map[bool]float64{true: 200, false: 1}[c.name == "cumsum"], c.name, c.args...)
			})
		}
	})
}

func TestOpsKeepAllBitsOfWideIntegers(t *testing.T) {
	eachOpDevice(t, func(t *testing.T, d *runtime.Device) {
		first := func(name string, args ...any) *runtime.Buffer { return must(eager(d, name, args...))[0] }
		signed, unsigned := must(d.NewBuffer(ctx, runtime.I64, 3)), must(d.NewBuffer(ctx, runtime.U64, 3))
		rig.Check(runtime.Write(ctx, signed, 0, []int64{math.MinInt64, math.MaxInt64 - 1, math.MaxInt64}))
		rig.Check(runtime.Write(ctx, unsigned, 0, []uint64{math.MaxUint64 - 1, math.MaxUint64, 3}))
		rig.Expect[int64](t, first("add", signed, 1), math.MinInt64+1, math.MaxInt64, math.MinInt64)
		rig.Expect[int32](t, first("argmax", signed), 2)
		rig.Expect[int64](t, first("max", must(signed.View(0, []int{1}, 0))), math.MinInt64)
		rig.Expect[uint64](t, first("min", must(unsigned.View(1, []int{1}, 0))), math.MaxUint64)
		rig.Expect[uint64](t, first("minimum", unsigned, uint64(math.MaxUint64-1)), math.MaxUint64-1, math.MaxUint64-1, 3)
		rig.Expect[uint64](t, first("pow", unsigned, 39), 1<<64-1<<39, math.MaxUint64, 4052555153018976267)
		bases := (&hostArray{runtime.I32, []int{5}, []float64{1, -1, -1, 2, 0}}).upload(d)
		rig.Expect[int32](t, first("pow", bases, (&hostArray{runtime.I32, []int{5}, []float64{-5, -3, -2, -1, 0}}).upload(d)), 1, -1, 1, 0, 1)
	})
}

func TestHalfTypesAccumulateInF32(t *testing.T) {
	eachOpDevice(t, func(t *testing.T, d *runtime.Device) {
		// Summed in bf16, ones would stop at 256.
		ones := tabulate(runtime.BF16, []int{2, 20480}, func([]int) float64 { return 1 })
		checkOp(t, d, eagerly, 0, "sum", ones, 1)
		checkOp(t, d, eagerly, 0, "cumsum", ones, 1)
		checkOp(t, d, eagerly, 0, "matmul", ones, ones, runtime.MatmulOptions{TransposeB: true})
	})
}

func TestGatherFaultsOnABadIndex(t *testing.T) {
	eachOpDevice(t, func(t *testing.T, d *runtime.Device) {
		for _, c := range []struct {
			dtype       runtime.DType
			index, rows int
		}{{runtime.I32, 3, 3}, {runtime.I32, -4, 3}, {runtime.I32, 0, 0}, {runtime.I64, 1 << 32, 3}, {runtime.U32, 1<<32 - 1, 3}} {
			x, indices := must(d.NewBuffer(ctx, runtime.F32, c.rows, 5)), &hostArray{c.dtype, []int{1}, []float64{float64(c.index)}}
			must(eager(d, "gather", x, indices.upload(d)))
			rig.Refused(t, d.Sync(ctx), runtime.ErrKernelFault, "kernel fault in gather:", fmt.Sprintf("index %d is out of bounds for the axis, which has %d elements", c.index, c.rows))
		}
		rig.Expect[float32](t, must(eager(d, "gather", floats(d, []int{2}, 5, 6), -1))[0], 6)
	})
}

func TestOpsRefuseBadArguments(t *testing.T) {
	d := cpuDevice(t)
	of := func(dtype runtime.DType, shape ...int) *runtime.Buffer {
		return must(d.NewBuffer(ctx, dtype, shape...))
	}
	x, row, ints, one, none := of(runtime.F32, 2, 3), of(runtime.F32, 2), of(runtime.U8, 2, 3), of(runtime.F32), of(runtime.F32, 2, 0)
	mask := of(runtime.Bool, 2)
	type a = []any
	for _, c := range []struct {
		name string
		args a
		want string
	}{
		{"sofmax", a{x}, `did you mean "softmax"`}, {"add", a{x, row}, "add: a and b: got f32[2, 3] and f32[2], want shapes that broadcast"},
		{"div", a{x, ints}, "got f32[2, 3] and u8[2, 3], want the same type"}, {"add", a{x}, "b: got nil"}, {"add", a{1, 2}, "got 1 and 2"},
		{"add", a{x, "1"}, `b: got "1", want a buffer`}, {"add", a{ints, 256}, "got 256, want a whole number from 0 to 255"}, {"mul", a{0.5, ints}, "got 0.5"},
		{"neg", a{x, x}, "after the last argument"}, {"neg", a{(*runtime.Buffer)(nil)}, "got nil"}, {"div", a{ints, ints}, "want a float type"},
		{"mean", a{ints}, "got u8[2, 3], want a float type"}, {"pow", a{of(runtime.I32), -1}, "0 or more"}, {"cast", a{x, runtime.DType(99)}, "want a type"},
		{"sum", a{x, 2}, "axis: got 2, want a whole number from -2 to 1 for f32[2, 3]"}, {"sum", a{x, 0.5}, "got 0.5"}, {"softmax", a{one}, "at least one axis"},
		{"max", a{none, 1}, "f32[2, 0] with no element"}, {"argmax", a{none}, "no element"}, {"cumsum", a{x}, "the axis to sum along"},
		{"rms_norm", a{x, row}, "got f32[2, 3] and f32[2], want w to have the shape [3]"}, {"layer_norm", a{row, row, ints}, "u8[2, 3]"},
		{"rms_norm", a{row, row, -1}, "eps: got -1"}, {"matmul", a{x, x}, "got f32[2, 3] and f32[2, 3]"}, {"matmul", a{x, one}, "at least one axis"},
		{"matmul", a{of(runtime.F32, 2, 1, 1), of(runtime.F32, 3, 1, 1)}, "to broadcast"}, {"matmul", a{row, x, true}, "options"},
		{"transpose", a{x, []int{0, 0}}, "got {0, 0}"}, {"transpose", a{x, []int{1}}, "each of the 2 axes"}, {"gather", a{x, row}, "integer type"},
		{"gather", a{x, 0.5}, "got 0.5"}, {"concat", a{a{}, 0}, "at least one"}, {"concat", a{a{x, 1}, 0}, "list[2]: got 1"},
		{"concat", a{a{x, none}, 0}, "got f32[2, 3] and f32[2, 0]"}, {"concat", a{a{x, ints}, 0}, "the same type"},
		{"mul", a{mask, 0.5}, "beside bool[2]: got 0.5"}, {"mean", a{mask}, "want a float type"},
		{"gather", a{x, mask}, "integer type"}, {"mul", a{of(runtime.F16), 1e39}, "want an f32"},
		{"topk", a{x, 4}, "got 4, want at most the 3"}, {"topk", a{x, -1}, "got -1"}, {"add", a{x, must(cpuDevice(t).NewBuffer(ctx, runtime.F32))}, "cross over"},
	} {
		g, before := must(d.NewGraph("")), used(d)
		rig.Refused(t, errorOf(eager(d, c.name, c.args...)), runtime.ErrInvalidArgument, c.want)
		rig.Refused(t, errorOf(g.Op(ctx, c.name, c.args...)), runtime.ErrInvalidArgument, c.want)
		rig.Check(g.Compile(ctx, runtime.CompileOptions{}))
		if s := must(g.Summary()); s.Nodes != 0 || used(d) > before {
			t.Errorf("%s left %d nodes and %d bytes behind", c.name, s.Nodes, used(d)-before)
		}
	}
	rig.Refused(t, errorOf(eager(d, "add", of(runtime.U8, 1<<16, 1), of(runtime.U8, 1<<16))), runtime.ErrUnsupported, "u8[65536, 65536]", "2147483647")
	none.Free()
	rig.Refused(t, errorOf(eager(d, "neg", none)), runtime.ErrFailedPrecondition, "freed")
}

// A device keeps its plans, and must tell apart calls that differ in any way.
func TestOpsDoNotMistakeOneCallForAnother(t *testing.T) {
	d := cpuDevice(t)
	x, y, zero := floats(d, []int{2, 2}, 1, 2, 3, 4), floats(d, []int{2, 2}, 0, 1, 0, 0), 0.0
	type a = []any
	for range 2 {
		for _, c := range []struct {
			name string
			args a
			want []float32
		}{
			{"add", a{x, x}, []float32{2, 4, 6, 8}}, {"add", a{x, y}, []float32{1, 3, 3, 4}}, {"add", a{y, y}, []float32{0, 2, 0, 0}},
			{"sub", a{x, 1}, []float32{0, 1, 2, 3}}, {"sub", a{x, 2}, []float32{-1, 0, 1, 2}}, {"sub", a{2, x}, []float32{1, 0, -1, -2}},
			{"sum", a{x}, []float32{10}}, {"sum", a{x, zero}, []float32{4, 6}}, {"sum", a{x, 1.0}, []float32{3, 7}},
			{"matmul", a{x, y, runtime.MatmulOptions{}}, []float32{0, 1, 0, 3}},
			{"matmul", a{x, y, runtime.MatmulOptions{TransposeB: true}}, []float32{2, 0, 4, 0}},
			{"concat", a{a{x, y, y}}, []float32{1, 2, 3, 4, 0, 1, 0, 0, 0, 1, 0, 0}},
			{"concat", a{a{y, x, must(y.View(0, []int{2, 2}, 0))}}, []float32{0, 1, 0, 0, 1, 2, 3, 4, 0, 1, 0, 0}},
		} {
			rig.Expect(t, must(eager(d, c.name, c.args...))[0], c.want...)
		}
	}
}

func TestOpScratchCountsAndIsFreed(t *testing.T) {
	const count, scratch = 1 << 16, 4 * 4
	for _, room := range []int64{4 + scratch, 4 + scratch - 1} {
		cfg := config.Config{Backend: "cpu", VirtualDevices: []config.VirtualDevice{{MemoryLimit: 4*count + room}}}
		d := rig.Open(t, cfg).Devices()[0]
		x := must(d.NewBuffer(ctx, runtime.F32, count))
		sums, err := eager(d, "sum", x)
		if room < 4+scratch {
			rig.Refused(t, err, runtime.ErrOutOfMemory, "sum")
		} else {
			rig.Expect[float32](t, must(sums, err)[0], 0)
		}
		if got, want := used(d), x.Size()+4*int64(len(sums)); got != want {
			t.Errorf("got %d bytes in use, want %d", got, want)
		}
	}
}
