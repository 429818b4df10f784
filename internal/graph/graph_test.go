package graph_test

import (
	"fmt"
	goruntime "runtime"
	"slices"
	"strconv"
	"sync"
	"testing"

	"github.com/gorun-gpu/gorun/config"
	"github.com/gorun-gpu/gorun/internal/rig"
	"github.com/gorun-gpu/gorun/runtime"
)

func TestGraphsThatShareABlockSeeNothingOfEachOther(t *testing.T) {
	rig.Each(t, func(t *testing.T, cfg config.Config) {
		cfg.StaticMemoryPolicy = 2
		d := rig.Open(t, cfg).Devices()[0]
		var tenants sync.WaitGroup
		for tenant := range uint32(4) {
			// Each writes the first half of a temp, and reads all of it.
			half, mine := 20000+1000*int(tenant), tenant+1
			g, s := must(d.NewGraph("")), newStream(d)
			temp := must(g.Temp(runtime.TempOptions{}, runtime.U32, 2*half))
			rig.Check(g.Launch(ctx, add, runtime.Threads(half), must(temp.View(0, []any{half}, 0)), must(d.NewBuffer(ctx, runtime.U32, half)), mine))
			rig.Check(g.Copy(must(g.Output("y", runtime.U32, 2*half)), temp))
			rig.Check(g.Compile(ctx, runtime.CompileOptions{}))
			tenants.Go(func() {
				for range 10 {
					y := must(runtime.Read[uint32](ctx, must(s.Run(ctx, g, nil))["y"]))
					if y[0] != mine || slices.Max(y[half:]) != 0 {
						t.Errorf("tenant %d got %d, and %d where it wrote nothing", mine, y[0], slices.Max(y[half:]))
					}
				}
			})
		}
		tenants.Wait()
	})
}

func TestResultsThatShareABufferTakeEffectInOrder(t *testing.T) {
	rig.EachDevice(t, func(t *testing.T, d *runtime.Device) {
		g := must(d.NewGraph(""))
		x := must(g.Input("x", runtime.U32, 2))
		must(g.MarkOutput("first", must(g.Op(ctx, "add", x, 10))[0]))
		must(g.MarkOutput("second", must(g.Op(ctx, "mul", x, 2))[0]))
		rig.Check(g.Compile(ctx, runtime.CompileOptions{}))
		b := must(runtime.Upload(ctx, d, []uint32{1, 2, 3}))
		low, high := must(b.View(0, []int{2}, 0)), must(b.View(1, []int{2}, 0))
		must(newStream(d).Run(ctx, g, map[string]any{"x": low, "first": low, "second": low}))
		rig.Expect[uint32](t, b, 2, 4, 3)
		must(newStream(d).Run(ctx, g, map[string]any{"x": low, "first": high, "second": low}))
		rig.Expect[uint32](t, b, 4, 8, 14)
	})
}

func TestABoolBufferFitsAnInputOfU8(t *testing.T) {
	d := rig.Open(t, config.Config{Backend: "cpu"}).Devices()[0]
	g := must(d.NewGraph(""))
	must(g.MarkOutput("y", must(g.Input("x", runtime.U8, 2))))
	rig.Check(g.Compile(ctx, runtime.CompileOptions{}))
	mask := must(d.NewBufferFrom(ctx, runtime.Bool, []int{2}, []byte{1, 0}))
	rig.Expect[uint8](t, must(newStream(d).Run(ctx, g, map[string]any{"x": mask}))["y"], 1, 0)
	rig.Refused(t, errorOf(newStream(d).Run(ctx, g, map[string]any{"x": mask, "y": mask})), runtime.ErrInvalidArgument, "bool[2]")
}

func TestAFreedGraphLetsGoOfItsConstants(t *testing.T) {
	d, data := limited(t, config.Config{Backend: "cpu"}, 8<<20)[0], make([]byte, 8<<20)
	heap := func() int64 {
		var stats goruntime.MemStats
		goruntime.GC()
		goruntime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	before, tensors := heap(), []*runtime.Tensor{}
	for range 16 {
		g := must(d.NewGraph(""))
		tensors = append(tensors, must(g.Const(runtime.U8, []int{len(data)}, data)))
		g.Free()
	}
	if grown := heap() - before; grown > 32<<20 {
		t.Fatalf("%d freed graphs hold %d bytes", len(tensors), grown)
	}
	goruntime.KeepAlive(tensors)
}

func TestOutOfMemoryNamesTheCallers(t *testing.T) {
	d := limited(t, config.Config{Backend: "cpu"}, 4<<20)[0]
	here := func() string {
		_, file, line, _ := goruntime.Caller(1)
		return fmt.Sprintf(", made at %s:%d", file, line)
	}
	large, uploaded := must(runtime.Upload(ctx, d, make([]byte, 1<<20))), here()
	sum, computed := must(newStream(d).Op(ctx, "add", large, 1)), here()
	g, declared := must(d.NewGraph("cache")), here()
	must(g.Temp(runtime.TempOptions{Fixed: true}, runtime.U8, 1<<19))
	rig.Check(g.Compile(ctx, runtime.CompileOptions{}))
	must(newStream(d).Run(ctx, g, nil))
	var small []*runtime.Buffer
	var leaked string
	for range 192 {
		small, leaked = append(small, must(d.Alloc(ctx, 8<<10, ""))), here()
	}
	rig.Refused(t, errorOf(d.Alloc(ctx, 1, "")), runtime.ErrOutOfMemory, "holders:\n  1.5 MiB: buffer u8[8192], 192 times"+leaked,
		"u8[1048576]"+uploaded, "u8[1048576]"+computed, `graph "cache"`+declared)
	goruntime.KeepAlive([]any{large, sum, g, small})
}

// BenchmarkWideGraph reports a cost for each output, which is not to rise with their number.
func BenchmarkWideGraph(b *testing.B) {
	for _, n := range []int{1, 100, 1000, 10000} {
		d := rig.Open(b, config.Config{Backend: "cpu"}).Devices()[0]
		s := newStream(d)
		build := func() *runtime.Graph {
			g := must(d.NewGraph(""))
			for i := range n {
				id := strconv.Itoa(i)
				x := must(g.Input("x"+id, runtime.F32, must(g.Dim("n"+id, 4))))
				must(g.MarkOutput("y"+id, must(g.Op(ctx, "add", x, 1))[0]))
			}
			rig.Check(g.Compile(ctx, runtime.CompileOptions{}))
			return g
		}
		bind := func(prefixes ...string) map[string]any {
			named := map[string]any{}
			for i := range n {
				for _, prefix := range prefixes {
					named[prefix+strconv.Itoa(i)] = must(d.NewBuffer(ctx, runtime.F32, 4))
				}
			}
			return named
		}
		g, one, other, inputs := build(), bind("x", "y"), bind("x", "y"), bind("x")
		run := func(named map[string]any) {
			must(s.Run(ctx, g, named))
			rig.Check(s.Sync(ctx))
		}
		for _, c := range []struct {
			name string
			once func()
		}{
			{"build", func() { build().Free() }},
			{"same", func() { run(one) }},
			{"moved", func() { one, other = other, one; run(one) }},
			{"allocated", func() { run(inputs) }},
		} {
			b.Run(fmt.Sprintf("%s/%d", c.name, n), func(b *testing.B) {
				for c.once(); b.Loop(); {
					c.once()
				}
				b.ReportMetric(float64(b.Elapsed())/float64(b.N*n), "ns/output")
			})
		}
	}
}
