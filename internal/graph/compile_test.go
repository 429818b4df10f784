package graph_test

import (
	"fmt"
	"io"
	goruntime "runtime"
	"testing"

	"github.com/gorun-gpu/gorun/config"
	"github.com/gorun-gpu/gorun/internal/rig"
	"github.com/gorun-gpu/gorun/runtime"
)

// graphOfNodes makes a temp at each node, which is read again by the next, and by
// the node that last gives.
func graphOfNodes(t testing.TB, nodes int, last func(node int) int) *runtime.Graph {
	cfg := config.Default()
	cfg.Backend = "cpu"
	g := must(rig.Open(t, cfg).Devices()[0].NewGraph(""))
	k := luaKernel("u32[], const u32[], const u32[]", "function(y, a, b) y[0] = a[0] + b[0] end")
	previous, waiting := must(g.Input("x", runtime.U32, 1)), map[int]*runtime.Tensor{}
	for n := range nodes {
		y, earlier := must(g.Temp(runtime.TempOptions{}, runtime.U32, 64*(1+n*n%61))), waiting[n]
		if earlier == nil {
			earlier = previous
		}
		rig.Check(g.Launch(ctx, k, runtime.Threads(1), y, previous, earlier))
		previous, waiting[last(n)] = y, y
	}
	return g
}

func TestReportSaysWhyItFailed(t *testing.T) {
	g := graphOfNodes(t, 3, func(n int) int { return n + 2 })
	rig.Refused(t, g.Report(io.Discard), runtime.ErrFailedPrecondition, "not compiled")
	rig.Check(g.Compile(ctx, runtime.CompileOptions{}))
	rig.Check(g.Report(io.Discard))
	rig.Refused(t, g.Report(nil), runtime.ErrInvalidArgument, "writer")
	r, w := io.Pipe()
	r.Close()
	rig.Refused(t, g.Report(w), runtime.ErrUnavailable, "cannot write", "closed pipe")
	g.Free()
	rig.Refused(t, g.Report(io.Discard), runtime.ErrFailedPrecondition, "freed")
}

func BenchmarkCompileNodes(b *testing.B) {
	for _, shape := range []struct {
		name string
		last func(node, nodes int) int
	}{
		{"chain", func(n, _ int) int { return n + 5 }},
		{"nested", func(n, nodes int) int { return nodes - n }},
		{"sliding", func(n, nodes int) int { return n + nodes/3 }},
		{"scattered", func(n, nodes int) int { return n + 1 + n*7919%(nodes/2) }},
	} {
		for _, nodes := range []int{1000, 10_000} {
			b.Run(fmt.Sprint(shape.name, "/", nodes), func(b *testing.B) {
				for range b.N {
					b.StopTimer()
					g := graphOfNodes(b, nodes, func(n int) int { return shape.last(n, nodes) })
					goruntime.GC()
					b.StartTimer()
					rig.Check(g.Compile(ctx, runtime.CompileOptions{}))
				}
			})
		}
	}
}
