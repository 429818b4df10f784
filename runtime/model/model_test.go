package model_test

import (
	"context"
	"errors"
	"math"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/fstest"
	"time"

	"github.com/gorun-gpu/gorun/config"
	"github.com/gorun-gpu/gorun/internal/rig"
	"github.com/gorun-gpu/gorun/runtime"
	"github.com/gorun-gpu/gorun/runtime/model"
)

// layer has 256 x 256 weights, and a result in between that takes feature memory.
func layer() string {
	return file(21, input("x", f32, "rows", 256), weights("w", 256, 256), node("a = MatMul x w"), node("y = MatMul a w"), floatOutput("y"))
}

const layerBytes = 4 * 256 * 256

func rows(t *testing.T, d *runtime.Device, count int) buffers {
	return buffers{"x": upload(t, d, slices.Repeat([]float32{0x1p-8}, count*256), count, 256)}
}

func TestAllThatIsLackingIsListedBeforeAnythingIsAllocated(t *testing.T) {
	d := cpu(t)
	branch := []string{node("z = Det x"), output("z")}
	_, err := load(t, d, file(28, input("x", f32, 1), input("s", text, 1), weights("w", 256, 256),
		node("a = own.Magic x w"), node("b = Resize x", "mode", "lanczos"), node("c = Relu x", "slope", 2), node("e = Cast x", "to", complex64),
		node("y = If x", "then_branch", branch, "else_branch", branch), output("y")), 0)
	rig.Refused(t, err, runtime.ErrUnsupported, "cannot load m.onnx", "the operator own.Magic", "Resize with mode = lanczos", "Relu with the attribute slope",
		"the type complex64", "the type string", "the operator Det", "opset 28")
	const microsoft = "com.microsoft"
	_, err = load(t, d, proto(8, proto(1, microsoft, 2, 1))+file(6, input("x", f32, 1), node("a = PRelu x x"),
		proto(1, proto(4, "MatMulNBits", 7, microsoft, 1, "a", 1, "x", 1, "x", 1, "", 1, "x", 2, "b")),
		proto(1, proto(4, "SkipLayerNormalization", 7, microsoft, 1, "b", 1, "x", 1, "x", 2, "y", 2, "mean")), output("y")), 0)
	rig.Refused(t, err, runtime.ErrUnsupported, "PRelu before opset 7", "MatMulNBits with its input 5", "SkipLayerNormalization with its output 2")
	whole := layer()
	for _, cut := range []int{1, len(whole) / 2, len(whole) - 1} {
		_, err = load(t, d, whole[:cut], 0)
		rig.Refused(t, err, runtime.ErrInvalidArgument, "m.onnx")
	}
	outside := proto(5, proto(8, "w", 2, f32, 1, 8192, 14, 1, 13, proto(1, "location", 2, "../w.bin")))
	_, err = load(t, d, file(21, outside, output("w")), 0)
	rig.Refused(t, err, runtime.ErrInvalidArgument, "../w.bin")
	_, err = load(t, d, whole, runtime.I8)
	if rig.Refused(t, err, runtime.ErrInvalidArgument, "want f16, bf16, f32 or f64"); rig.Must(d.Memory()).Peak != 0 {
		t.Errorf("got a peak of %d bytes, want none", rig.Must(d.Memory()).Peak)
	}
}

func TestBadCalls(t *testing.T) {
	d := cpu(t)
	m, x := rig.Must(load(t, d, layer(), 0)), rows(t, d, 1)["x"]
	freed := rows(t, d, 1)["x"]
	freed.Free()
	for want, inputs := range map[string]buffers{
		`the input "x" is missing, want f32[rows, 256]`: {}, `did you mean "x"`: {"x": x, "X": x}, "nil": {"x": nil},
		"got f32[256], want f32[rows, 256]":    {"x": upload(t, d, make([]float32, 256), 256)},
		"got f32[1, 2], want f32[rows, 256]":   {"x": upload(t, d, make([]float32, 2), 1, 2)},
		"got i32[1, 256], want f32[rows, 256]": {"x": upload(t, d, make([]int32, 256), 1, 256)},
	} {
		_, err := m.Run(t.Context(), nil, inputs)
		rig.Refused(t, err, runtime.ErrInvalidArgument, want)
	}
	_, err := m.Run(t.Context(), nil, buffers{"x": freed})
	rig.Refused(t, err, runtime.ErrFailedPrecondition, "freed")
	for line, want := range map[string]string{
		"y = Add x w": "f32[1, 256] and f32[3]", "y = Conv x w": `Conv "y"`, "y = Gather x": "its input 2 is missing",
	} {
		odd := rig.Must(load(t, d, file(21, input("x", f32, "rows", 256), weights("w", 3), node(line), output("y")), 0))
		_, err = odd.Run(t.Context(), nil, buffers{"x": x})
		rig.Refused(t, err, runtime.ErrInvalidArgument, want)
	}
	m.Free()
	_, err = m.Run(t.Context(), nil, buffers{"x": x})
	rig.Refused(t, err, runtime.ErrFailedPrecondition, "freed")
}

func TestWhatHasNoAgreedMeaningIsRefused(t *testing.T) {
	d := cpu(t)
	attention := proto(4, "MultiHeadAttention", 7, "com.microsoft", 1, "few", 1, "many", 1, "many", 2, "y",
		5, proto(1, "num_heads", 20, 2, 3, 1), 5, proto(1, "unidirectional", 20, 2, 3, 1))
	for want, nodes := range map[string][]string{
		"shrinks 5 places to 2.5": {
			constant("none", f32, []float32{}, 0), constant("scales", f32, []float32{1, 0.5, 1}, 3),
			node("y = Resize many none scales", "coordinate_transformation_mode", "align_corners"),
		},
		"half of rotary_embedding_dim": {weights("angles", 1, 5, 4), node("y = RotaryEmbedding many angles angles", "num_heads", 1, "rotary_embedding_dim", 4)},
		"2 queries and 5 new keys":     {weights("few", 1, 2, 8), proto(1, attention)},
	} {
		data := proto(8, proto(1, "com.microsoft", 2, 1)) + file(23, append(nodes, weights("many", 1, 5, 8), output("y"))...)
		_, err := rig.Must(load(t, d, data, 0)).Run(t.Context(), nil, nil)
		rig.Refused(t, err, runtime.ErrUnsupported, want)
	}
}

func TestAnIndexOutOfRangeIsAFault(t *testing.T) {
	d := cpu(t)
	m := rig.Must(load(t, d, file(21, input("i", i64, 1, 2), weights("w", 3, 4), node("y = GatherND w i"), output("y")), 0))
	outputs, err := m.Run(t.Context(), nil, buffers{"i": upload(t, d, []int64{0, 5}, 1, 2)})
	if err == nil {
		_, err = runtime.Read[float32](t.Context(), outputs["y"])
	}
	rig.Refused(t, err, runtime.ErrKernelFault)
}

func TestShapesShareTheWeightsAndOneBlock(t *testing.T) {
	rig.EachDevice(t, func(t *testing.T, d *runtime.Device) {
		m := rig.Must(load(t, d, layer(), 0))
		if used := rig.Used(d); used != layerBytes {
			t.Errorf("got %d bytes once it is loaded, want %d", used, layerBytes)
		}
		var first []float32
		for count := 1; count <= 4; count++ {
			inputs := rows(t, d, count)
			y := rig.Must(m.Run(t.Context(), nil, inputs))["y"]
			values := rig.Must(runtime.Read[float32](t.Context(), y))
			if first = append(first, values[len(values)-1]); math.Abs(float64(first[count-1]/first[0]-1)) > 1e-5 {
				t.Errorf("got %v for equal rows", first)
			}
			y.Free()
			inputs["x"].Free()
		}
		if rig.Check(d.Sync(t.Context())); rig.Used(d) != layerBytes+4*4*256 {
			t.Errorf("got %d bytes, want the weights and one result of 4 rows", rig.Used(d))
		}
		m.Free()
		if rig.Check(d.Sync(t.Context())); rig.Used(d) != 0 {
			t.Errorf("got %d bytes once it is freed", rig.Used(d))
		}
	})
}

func TestALoadThatRunsOutOfMemoryLeavesNothing(t *testing.T) {
	d := rig.Limited(t, config.Config{Backend: "cpu"}, 3*layerBytes/2)[0]
	_, err := load(t, d, file(21, weights("a", 256, 256), weights("b", 256, 256), output("a"), output("b")), 0)
	if rig.Refused(t, err, runtime.ErrOutOfMemory, `the tensor "b"`); rig.Used(d) != 0 {
		t.Errorf("got %d bytes afterwards", rig.Used(d))
	}
}

func TestTenantsImportAModelAndCallItAtOnce(t *testing.T) {
	devices := rig.Limited(t, config.Config{Backend: "cpu"}, 8*layerBytes, layerBytes)
	own := rig.Must(load(t, devices[0], layer(), 0))
	want := rig.Must(runtime.Read[float32](t.Context(), rig.Must(own.Run(t.Context(), nil, rows(t, devices[0], 1)))["y"]))[0]
	imported := rig.Must(own.Import(devices[1]))
	own.Free()
	var calls sync.WaitGroup
	for count := range 40 {
		calls.Go(func() {
			stream, inputs := rig.NewStream(devices[1]), rows(t, devices[1], 1+count%2)
			y := rig.Must(imported.Run(t.Context(), stream, inputs))["y"]
			if got := rig.Must(runtime.Read[float32](t.Context(), y))[0]; math.Abs(float64(got/want-1)) > 1e-5 {
				t.Errorf("got %v, want %v", got, want)
			}
		})
	}
	calls.Wait()
}

func TestDataThatDecidesAShape(t *testing.T) {
	d := cpu(t)
	m := rig.Must(load(t, d, file(21, input("x", i64, 40), node("y = NonZero x"), output("y")), 0))
	for turn := range 80 { // more answers than it keeps graphs
		x, want := make([]int64, 40), []int64{}
		for i := turn % 40; i < 40; i++ {
			x[i], want = 1, append(want, int64(i))
		}
		rig.Expect(t, rig.Must(m.Run(t.Context(), nil, buffers{"x": upload(t, d, x, 40)}))["y"], want...)
	}
	g := rig.Must(d.NewGraph(""))
	_, err := m.Add(t.Context(), g, map[string]any{"x": rig.Must(g.Input("x", runtime.I64, 40))})
	rig.Refused(t, err, runtime.ErrUnsupported, `NonZero "y"`, "call the model on buffers")
}

func TestALoopWithNoEndIsRefusedOrCanceled(t *testing.T) {
	d := cpu(t)
	body := []string{input("turn", i64), input("going", boolean), input("v", f32, 1), output("going"), output("v")}
	m := rig.Must(load(t, d, file(21, input("x", f32, 1), constant("n", i64, int64(math.MaxInt64)), constant("true", boolean, true),
		node("y = Loop n true x", "body", body), output("y")), 0))
	inputs := buffers{"x": upload(t, d, []float32{1}, 1)}
	_, err := m.Run(t.Context(), nil, inputs)
	rig.Refused(t, err, runtime.ErrUnsupported, "loops and functions are written out")
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, err = m.Run(ctx, nil, inputs)
	rig.Refused(t, err, runtime.ErrCanceled)
}

func TestHalvesKeepAMaskFiniteAndASizeExact(t *testing.T) {
	d := cpu(t)
	m := rig.Must(load(t, d, file(21, input("x", f32, "n"), constant("least", f32, float32(-math.MaxFloat32)),
		node("masked = Mul x least"), node("y = Softmax masked"), node("shape = Shape x"), node("real = Cast shape", "to", f32),
		node("whole = Cast real", "to", i64), node("z = Reshape y whole"), floatOutput("z")), runtime.F16))
	const n = 2049 // which no f16 is
	z := rig.Must(m.Run(t.Context(), nil, buffers{"x": upload(t, d, slices.Repeat([]float32{1}, n), n)}))["z"]
	if got := rig.Must(runtime.Read[float32](t.Context(), z)); len(got) != n || !(math.Abs(float64(got[0])*n-1) < 1e-3) {
		t.Errorf("got %d values from %v, want %d of 1 / %[3]d", len(got), got[0], n)
	}
}

// summary is that of a model's graph, for an x of some shape.
func summary(t *testing.T, m *model.Model, shape ...any) runtime.Summary {
	g := rig.Must(m.Device().NewGraph(""))
	for name, y := range rig.Must(m.Add(t.Context(), g, map[string]any{"x": rig.Must(g.Input("x", runtime.F32, shape...))})) {
		rig.Must(g.MarkOutput(name, y))
	}
	rig.Check(g.Compile(t.Context(), runtime.CompileOptions{}))
	return rig.Must(g.Summary())
}

// The nodes are those that transformers exports for a mask of the keys.
func TestAMaskIsWidenedLast(t *testing.T) {
	d := cpu(t)
	for start, first := range map[int64]float32{0: 0, -1: -9} {
		m := rig.Must(load(t, d, file(21, input("x", f32, "n"), constant("start", i64, start), constant("zero", i64, int64(0)), constant("one", i64, int64(1)),
			constant("last", i64, []int64{1}, 1), constant("seen", f32, float32(0)), constant("hidden", f32, float32(-9)),
			node("n = Size x"), node("stop = Add n start"), node("places = Range start stop one"), node("column = Unsqueeze places last"),
			node("queries = GreaterOrEqual column zero"), node("keys = Cast x", "to", boolean), node("both = And queries keys"),
			node("bias = Where both seen hidden"), node("sums = ReduceSum bias last"), node("y = Add bias sums"), floatOutput("y")), 0))
		const n = 100
		x := slices.Repeat([]float32{1}, n)
		x[1] = 0
		y := rig.Must(runtime.Read[float32](t.Context(), rig.Must(m.Run(t.Context(), nil, buffers{"x": upload(t, d, x, n)}))["y"]))
		if want := []float32{first + min(-9, n*first), -9, -18, -9}; len(y) != n*n || !slices.Equal([]float32{y[0], y[n], y[n+1], y[n*n-1]}, want) {
			t.Errorf("from %d: got %v, %v and %v, want %v", start, y[0], y[n:n+2], y[len(y)-1], want)
		}
		for _, n := range []int{n, 5000} { // the host knows the places of the first
			if size := summary(t, m, n).FeatureSize; size < int64(n*n) != (start == 0) {
				t.Errorf("from %d: got %d bytes of feature memory for %d keys, want a matrix only if the queries differ", start, size, n)
			}
		}
	}
}

func TestSlicesAndPartsOfADimension(t *testing.T) {
	d := cpu(t)
	number := func(name string, n int64) string { return constant(name, i64, n, 1) }
	m := rig.Must(load(t, d, file(21, input("x", f32, "n"), number("axis", 0), number("back", -1), number("early", -5), number("least", math.MinInt64),
		node("n = Shape x"), node("before = Sub back n"), node("flipped = Slice x back before axis back"), node("first = Slice x early least axis back"),
		node("more fewer = Split x", "num_outputs", 2), output("flipped"), output("first"), output("more"), output("fewer")), 0))
	g := rig.Must(d.NewGraph(""))
	for name, y := range rig.Must(m.Add(t.Context(), g, map[string]any{"x": rig.Must(g.Input("x", runtime.F32, rig.Must(g.Dim("n", 8))))})) {
		rig.Must(g.MarkOutput(name, y))
	}
	rig.Check(g.Compile(t.Context(), runtime.CompileOptions{}))
	outputs := rig.Must(rig.Must(d.Stream()).Run(t.Context(), g, map[string]any{"x": upload(t, d, []float32{1, 2, 3}, 3)}))
	for name, want := range map[string][]float32{"flipped": {3, 2, 1}, "first": {1}, "more": {1, 2}, "fewer": {3}} {
		if got := rig.Must(runtime.Read[float32](t.Context(), outputs[name])); !slices.Equal(got, want) {
			t.Errorf("%s: got %v, want %v", name, got, want)
		}
	}
}

func TestABatchNormCostsNothingAfterAConvolution(t *testing.T) {
	d := cpu(t)
	conv := []string{input("x", f32, 1, 32, 8, 8), weights("w", 64, 32, 3, 3), weights("b", 64), node("c = Conv x w b"), output("y")}
	plain := summary(t, rig.Must(load(t, d, file(21, append(conv, node("y = Relu c"))...), 0)), 1, 32, 8, 8)
	d = cpu(t)
	m := rig.Must(load(t, d, file(21, append(conv, weights("v", 64), node("n = BatchNormalization c v b b v"), node("y = Relu n"))...), 0))
	if folded := summary(t, m, 1, 32, 8, 8); folded.Nodes != plain.Nodes || folded.ConstSize != plain.ConstSize || rig.Used(d) != 4*64*32*3*3 {
		t.Errorf("got %d nodes, %d bytes of constants and %d of weights, want %d, %d and one copy", folded.Nodes, folded.ConstSize, rig.Used(d), plain.Nodes, plain.ConstSize)
	}
}

func TestALayerNormThatIsWrittenOutIsOneKernel(t *testing.T) {
	last := []int{-1}
	m := rig.Must(load(t, cpu(t), file(11, input("x", f32, 8, 64), weights("w", 64), constant("two", f32, float32(2)), constant("eps", f32, float32(1e-12)),
		node("mean = ReduceMean x", "axes", last), node("d = Sub x mean"), node("square = Pow d two"), node("variance = ReduceMean square", "axes", last),
		node("more = Add variance eps"), node("root = Sqrt more"), node("n = Div d root"), node("s = Mul n w"), node("y = Add s w"), output("y")), 0))
	if nodes := summary(t, m, 8, 64).Nodes; nodes != 1 {
		t.Errorf("got %d nodes", nodes)
	}
}

// FuzzModels wants a result or an error of a known kind, whatever a file has.
func FuzzModels(f *testing.F) {
	x := input("x", f32, 1, 2, 4, 4) + output("y") + weights("w", 2, 2, 3, 3) + weights("v", 2) + constant("i", i64, []int64{1, -1}, 2) + constant("one", i64, int64(1))
	for _, nodes := range [][]string{
		{node("c = Conv x w v", "pads", []int{1, 0, 1, 1}, "strides", []int{1, 2}), node("y = BatchNormalization c v v v v")},
		{node("s = Shape x", "start", 2), node("p = Mul s i"), node("q = Slice x p s i"), node("y = Reshape q i")},
		{node("m y = MaxPool x", "kernel_shape", []int{2, 2}, "ceil_mode", 1)},
		{node("a b = Split x", "axis", 2), node("p = MatMul a w"), node("y = Resize b", "mode", "cubic")},
		{node("y = Attention x x x", "is_causal", 1)}, {node("y = Pad x i one", "mode", "edge")}, {node("y = OneHot i one v", "axis", 1)},
		{node("y = ConvTranspose x w", "output_shape", []int{7, 7})}, {node("k y = TopK x one", "axis", 1)}, {node("y = CumSum x one")},
		{node("y = Scan x", "num_scan_inputs", 1, "body", []string{input("r", f32), node("s = Relu r"), output("s")})},
	} {
		f.Add(file(21, x, strings.Join(nodes, "")))
	}
	d := rig.Open(f, config.Config{Backend: "cpu", VirtualDevices: []config.VirtualDevice{{MemoryLimit: 16 << 20}}}).Devices()[0]
	f.Fuzz(func(t *testing.T, data string) {
		ctx, cancel := context.WithTimeout(t.Context(), 2*time.Second)
		defer cancel()
		m, err := model.Load(ctx, d, fstest.MapFS{"m": {Data: []byte(data)}}, "m", model.Options{})
		if err == nil {
			defer m.Free()
			g := rig.Must(d.NewGraph(""))
			defer g.Free()
			if _, err = m.Add(ctx, g, map[string]any{"x": rig.Must(g.Input("x", runtime.F32, 1, 2, 4, 4))}); err == nil {
				return
			}
		}
		if !slices.ContainsFunc([]error{runtime.ErrInvalidArgument, runtime.ErrUnsupported, runtime.ErrOutOfMemory, runtime.ErrTimeout, runtime.ErrKernelFault},
			func(kind error) bool { return errors.Is(err, kind) }) {
			t.Error(err)
		}
	})
}

func TestNormalNumbersDifferInEachCallAndNode(t *testing.T) {
	const n = 1 << 16
	d := cpu(t)
	m := rig.Must(load(t, d, file(21, node("a = RandomNormal", "shape", []int{n}), node("b = RandomNormalLike a"), output("a"), output("b")), 0))
	var draws [][]float32
	for range 2 {
		for _, b := range rig.Must(m.Run(t.Context(), nil, nil)) {
			draws = append(draws, rig.Must(runtime.Read[float32](t.Context(), b)))
		}
	}
	near := func(what string, want, deviation float64, term func(i int) float32) {
		sum := 0.0
		for i := range n {
			sum += float64(term(i))
		}
		if !(math.Abs(sum/n-want) < 7*deviation/math.Sqrt(n)) {
			t.Errorf("%s: got %v, want %v", what, sum/n, want)
		}
	}
	for at, x := range draws {
		near("the mean", 0, 1, func(i int) float32 { return x[i] })
		near("the variance", 1, math.Sqrt2, func(i int) float32 { return x[i] * x[i] })
		near("the fourth moment", 3, 10, func(i int) float32 { return x[i] * x[i] * x[i] * x[i] })
		near("the product of neighbours", 0, 1, func(i int) float32 { return x[i] * x[(i+1)%n] })
		for _, other := range draws[:at] {
			near("the product with another draw", 0, 1, func(i int) float32 { return x[i] * other[i] })
		}
	}
}

func TestHalvesKeepTheDigitsOfPositions(t *testing.T) {
	d := cpu(t)
	m := rig.Must(load(t, d, file(21, input("x", f32, 1, 1), input("at", i64, 1, 1), constant("rate", f32, float32(0.7), 1, 1),
		node("real = Cast at", "to", f32), node("angle = MatMul rate real"), node("turn = Sin angle"), node("y = Add x turn"), floatOutput("y")), runtime.F16))
	y := rig.Must(m.Run(t.Context(), nil, buffers{"x": upload(t, d, []float32{0}, 1, 1), "at": upload(t, d, []int64{5001}, 1, 1)}))["y"]
	if got, want := rig.Must(runtime.Read[float32](t.Context(), y))[0], math.Sin(0.7*5001); !(math.Abs(float64(got)-want) < 2e-3) {
		t.Errorf("got %v, want %v", got, want)
	}
}
