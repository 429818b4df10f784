package kernels

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	lua "github.com/yuin/gopher-lua"

	"github.com/gorun-gpu/gorun/internal/kernel/front"
	"github.com/gorun-gpu/gorun/internal/luavm"
	"github.com/gorun-gpu/gorun/internal/rig"
	"github.com/gorun-gpu/gorun/runtime"
)

// A kernel runs so many formulas, in so many threads.
const (
	formulasInAKernel = 8
	formulaThreads    = 64
)

// formulaInputs are the types of formulaParameters, but for the last.
var formulaInputs = []typ{i32, i32, u32, u32, i64, u8, f32, f64}

// trial is the formulas of one seed, with each thread's numbers.
type trial struct {
	formulas []*formula
	inputs   [formulaThreads][]float64
}

func newTrial(seed uint64) *trial {
	t, g := &trial{}, &generator{Rand: rand.New(rand.NewPCG(seed, 0))}
	for range formulasInAKernel {
		t.formulas = append(t.formulas, newFormula(g.Rand))
	}
	for i := range t.inputs {
		for _, in := range formulaInputs {
			v := float64(int64(g.number(in).n))
			switch {
			case in.float():
				v = formats[in].round(float64(g.between(-10, 40)) / 10)
			case in == i64:
				v = math.Mod(v, 1<<44)
			}
			t.inputs[i] = append(t.inputs[i], v)
		}
		// A quotient that is nearly whole shows whether it was rounded on its way.
		if in := t.inputs[i]; g.chance(25) {
			in[1] = float64(g.between(2, 9000))
			in[0] = in[1]*float64(g.between(-200000, 200000)) + float64(g.between(-1, 1))
		}
	}
	return t
}

// kernel reads the threads' numbers from one f64 buffer, and gives each formula a buffer.
func (t *trial) kernel() runtime.KernelSpec {
	source, names, signature := formulaHelpers, "x", "const f64[]"
	var arguments, stores []string
	for i, in := range formulaInputs {
		arguments = append(arguments, fmt.Sprintf("%s(x[%d * id + %d])", in, len(formulaInputs), i))
	}
	for i, f := range t.formulas {
		source += fmt.Sprintf("local f%d = %s\n", i, f.text.kernel)
		names, signature = fmt.Sprintf("%s, y%d", names, i), fmt.Sprintf("%s, %s[]", signature, f.result)
		stores = append(stores, fmt.Sprintf("y%d[id] = f%[1]d(%s)", i, formulaParameters))
	}
	source += fmt.Sprintf("return function(%s)\nlocal id = global_id()\nlocal %s = %s\n%s\nend",
		names, strings.TrimSuffix(formulaParameters, ", id"), strings.Join(arguments, ", "), strings.Join(stores, "\n"))
	return runtime.KernelSpec{Lua: source, Signature: signature, Name: "formulas", Block: []int{formulaThreads}}
}

// onHost returns f's result for each thread, or NaN where the manual leaves it open.
func (t *trial) onHost(L *lua.LState, f *formula) (results []float64) {
	L.Push(rig.Must(luavm.Load(L, "host", []byte(formulaHelpers+hostHelpers+"return "+f.text.host))))
	rig.Check(luavm.Call(L, 0, 1))
	fn := L.Get(-1)
	for id, inputs := range t.inputs {
		L.SetTop(0)
		L.Push(fn)
		for _, v := range with(inputs, float64(id)) {
			L.Push(lua.LNumber(v))
		}
		if err := luavm.Call(L, len(inputs)+1, 1); err != nil && strings.Contains(err.Error(), "open") {
			results = append(results, math.NaN())
		} else {
			rig.Check(err)
			results = append(results, float64(L.CheckNumber(-1)))
		}
	}
	return results
}

// onDevice returns each formula's results.
func (t *trial) onDevice(ctx context.Context, d *runtime.Device, L *lua.LState) (results [][]float64, err error) {
	spec := t.kernel()
	k, err := runtime.NewKernel(spec)
	if err != nil {
		return nil, err
	}
	defer k.Free()
	if err := rig.Must(front.FromSource(spec.Name, spec.Lua, spec.Signature, nil, front.Options{})).Verify(); err != nil {
		return nil, err
	}
	var inputs []float64
	for _, in := range t.inputs {
		inputs = append(inputs, in...)
	}
	args := []any{rig.Must(runtime.Upload(ctx, d, inputs))}
	for _, f := range t.formulas {
		args = append(args, rig.Must(d.NewBuffer(ctx, dtypes[f.result], formulaThreads)))
	}
	if err := rig.Must(d.Stream()).Launch(ctx, k, runtime.Threads(formulaThreads), args...); err != nil {
		return nil, err
	}
	// A loop's bound that is past i32 is a fault, after which the other results still hold.
	mayWrap := func(f *formula) bool {
		return strings.Contains(f.text.kernel, "for i =") && slices.ContainsFunc(t.onHost(L, f), math.IsNaN)
	}
	if err := d.Sync(ctx); err != nil && (!strings.Contains(err.Error(), "past the ends of i32") || !slices.ContainsFunc(t.formulas, mayWrap)) {
		return nil, err
	}
	for i, f := range t.formulas {
		read := map[typ]func(context.Context, *runtime.Buffer) []float64{
			i32: floatsOf[int32], i64: floatsOf[int64], f32: floatsOf[float32], f64: floatsOf[float64],
		}[f.result]
		results = append(results, read(ctx, args[i+1].(*runtime.Buffer)))
	}
	return results, nil
}

func floatsOf[T int32 | int64 | float32 | float64](ctx context.Context, b *runtime.Buffer) (floats []float64) {
	for _, v := range rig.Must(runtime.Read[T](ctx, b)) {
		floats = append(floats, float64(v))
	}
	return floats
}

func TestBackEndsAgreeWithHostLua(t *testing.T) {
	rig.EachDevice(t, func(t *testing.T, d *runtime.Device) {
		L := luavm.New(luavm.Options{})
		defer L.Close()
		count := kernelsToTry(either(d.Info().Backend == "cpu", 150, 12))
		var compared, failures int
		for seed := *firstSeed; seed < *firstSeed+uint64(count) && failures < mostFailures; seed++ {
			trial := newTrial(seed)
			results, err := trial.onDevice(t.Context(), d, L)
			if err != nil {
				failures++
				t.Errorf("-kernels 1 -seed %d: %v", seed, err)
			}
			for i, got := range results {
				f := trial.formulas[i]
				for id, want := range trial.onHost(L, f) {
					if math.IsNaN(want) {
						continue
					}
					if compared++; !(math.Abs(got[id]-want) <= f.slop*math.Abs(want)) {
						failures++
						t.Errorf("-kernels 1 -seed %d: got %v as an %s, want %v, for %s = %v %d in\n%s",
							seed, got[id], f.result, want, formulaParameters, trial.inputs[id], id, f.text.kernel)
						break
					}
				}
			}
		}
		all := count * formulasInAKernel * formulaThreads
		if t.Logf("compared %d of %d results", compared, all); compared < all/2 && !t.Failed() {
			t.Error("want the manual to fix at least half of them")
		}
	})
}
