package runtime_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/gorun-gpu/gorun/config"
	"github.com/gorun-gpu/gorun/runtime"
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// openDevice opens the cpu back end. With config.Default() it would be the best
// that the machine has.
func openDevice() (*runtime.Runtime, *runtime.Device) {
	rt, err := runtime.Open(config.Config{Backend: "cpu"})
	check(err)
	return rt, rt.Devices()[0]
}

func ExampleOpen() {
	cfg := config.Default()
	cfg.Backend = "cpu"
	cfg.VirtualDevices = []config.VirtualDevice{{MemoryLimit: 1 << 20}, {MemoryLimit: 64 << 20}}
	rt, err := runtime.Open(cfg)
	check(err)
	defer rt.Close()

	for _, dev := range rt.Devices() {
		_, err := dev.Alloc(context.Background(), 2<<20, runtime.MemoryDefault)
		fmt.Println(dev.Info().Name, "is full:", errors.Is(err, runtime.ErrOutOfMemory))
	}
	// Output:
	// /device:GPU:0 is full: true
	// /device:GPU:1 is full: false
}

func ExampleUpload() {
	ctx := context.Background()
	rt, dev := openDevice()
	defer rt.Close()

	matrix, err := runtime.Upload(ctx, dev, []float32{1, 2, 3, 4, 5, 6}, 2, 3)
	check(err)
	row, err := matrix.View(3, []int{3}, runtime.F32)
	check(err)
	check(runtime.Write(ctx, row, 1, []float32{50}))
	values, err := runtime.Read[float32](ctx, matrix)
	check(err)
	fmt.Println(values)
	// Output: [1 2 3 4 50 6]
}

func ExampleNewKernel() {
	ctx := context.Background()
	rt, dev := openDevice()
	defer rt.Close()

	scale, err := runtime.NewKernel(runtime.KernelSpec{
		Signature: "f32[]",
		Constants: map[string]any{"FACTOR": 10},
		Lua: `function(x)
			local i = global_id()
			if i < #x then x[i] = x[i] * FACTOR end
		end`,
	})
	check(err)
	x, err := runtime.Upload(ctx, dev, []float32{1, 2, 3})
	check(err)
	stream, err := dev.Stream()
	check(err)
	err = stream.Launch(ctx, scale, runtime.Threads(x.Len()), x)
	check(err)
	values, err := runtime.Read[float32](ctx, x)
	check(err)
	fmt.Println(values)
	// Output: [10 20 30]
}

// Two streams use one buffer. The runtime orders them, with no event.
func ExampleStream() {
	ctx := context.Background()
	rt, dev := openDevice()
	defer rt.Close()

	appendDigit, err := runtime.NewKernel(runtime.KernelSpec{Signature: "i32[], i32", Lua: `function(x, d) x[0] = x[0] * 10 + d end`})
	check(err)
	x, err := dev.NewBuffer(ctx, runtime.I32, 1)
	check(err)
	for digit := 1; digit <= 2; digit++ {
		stream, err := dev.NewStream(runtime.StreamOptions{})
		check(err)
		check(stream.Launch(ctx, appendDigit, runtime.Grid(1).Block(1), x, digit))
		stream.Free()
	}
	values, err := runtime.Read[int32](ctx, x)
	check(err)
	fmt.Println(values)
	// Output: [12]
}

// A fixed tensor keeps a running total in memory that the program supplies.
func ExampleGraph() {
	ctx := context.Background()
	rt, dev := openDevice()
	defer rt.Close()

	accumulate, err := runtime.NewKernel(runtime.KernelSpec{Signature: "f32[], f32", Block: []int{1}, Lua: `function(total, v) total[0] = total[0] + v end`})
	check(err)
	g, err := dev.NewGraph("total")
	check(err)
	total, err := g.Temp(runtime.TempOptions{Fixed: true}, runtime.F32, 1)
	check(err)
	step, err := g.Scalar("step", runtime.F32)
	check(err)
	check(g.Launch(ctx, accumulate, runtime.Threads(1), total, step))
	_, err = g.MarkOutput("total", total)
	check(err)
	check(g.Compile(ctx, runtime.CompileOptions{}))

	summary, err := g.Summary()
	check(err)
	memory, err := dev.Alloc(ctx, summary.FixedSize, runtime.MemoryDefault)
	check(err)
	check(g.SetFixedFeatureMemoryBase(memory, memory.Size()))

	stream, err := dev.Stream()
	check(err)
	for _, v := range []float64{1, 2.5} {
		outputs, err := stream.Run(ctx, g, map[string]any{"step": v})
		check(err)
		values, err := runtime.Read[float32](ctx, outputs["total"])
		check(err)
		fmt.Println(values)
	}
	// Output:
	// [1]
	// [3.5]
}

func ExampleStream_Op() {
	ctx := context.Background()
	rt, dev := openDevice()
	defer rt.Close()

	stream, err := dev.Stream()
	check(err)
	scores, err := runtime.Upload(ctx, dev, []uint8{1, 9, 4, 7, 2, 8}, 2, 3)
	check(err)
	top, err := stream.Op(ctx, "topk", scores, 2)
	check(err)
	fmt.Println(runtime.Read[uint8](ctx, top[0]))
	fmt.Println(runtime.Read[int32](ctx, top[1]))
	// Output:
	// [9 4 8 7] <nil>
	// [1 2 2 0] <nil>
}
