package schedule

import (
	"github.com/gorun-gpu/gorun/internal/base"
	"github.com/gorun-gpu/gorun/internal/tensor"
)

// leastLibraryWork returns the multiply-adds from which cuBLAS is worth loading, or if other work follows, a kernel for that.
func leastLibraryWork(t base.DType, followed bool) int {
	switch {
	case followed:
		return 1 << 28
	case t.Size() > 2:
		return 1 << 27 / t.Size()
	}
	return 1 << 27
}

// librarySpan is longSpan for the library.
func (p *product) librarySpan() int {
	if p.result == base.F64 {
		return 0
	}
	return p.longSpan()
}

func (s *scheduler) suitsLibrary(p *product, followed bool) bool {
	t := p.a.Type
	if !t.IsFloat() || t.Size() == 1 || p.b.Type != t || p.work() < leastLibraryWork(t, followed) {
		return false
	}
	if per := chunkBytes / t.Size(); t.Size() == 2 && (p.k.IsFixed() && !p.k.IsMultiple(per) || p.n.IsFixed() && !p.n.IsMultiple(per)) {
		return false // it has only slow kernels for halves whose rows start anywhere
	}
	if s.Room.Check(t, p.a.Shape) != nil || s.Room.Check(t, p.b.Shape) != nil {
		return false // a factor that broadcasts may have to be copied for the whole batch
	}
	usable, err := s.BLAS(t)
	must(err)
	return usable
}

// libraryFactor is dense matrices that lie stride apart.
type libraryFactor struct {
	arg    Arg
	stride tensor.Size
	turned bool
}

// asLibraryFactor finds how v lies in memory, if the library can take it so.
func (s *scheduler) asLibraryFactor(v *tensor.Value, batch, rows, columns tensor.Size) (f libraryFactor, ok bool) {
	b := s.newBuilder(dense(batch, rows, columns), false)
	read := b.element(v, b.at, nil).read
	if read == nil || read.guard != nil {
		return f, false
	}
	stride, rest := read.at.take(b.inputs[0])
	down, rest := rest.take(b.inputs[1])
	along, rest := rest.take(b.inputs[2])
	f = libraryFactor{readArg(read.array), stride, down.Is(1) && along.Equal(rows)}
	if !rest.offset.Is(0) {
		f.arg.Offset, f.arg.Axes = rest.offset.AtMost(read.array.Count()), tensor.Shape{{}}
		f.arg.Axes[0] = read.array.Count().Sub(f.arg.Offset)
	}
	return f, len(rest.terms) == 0 && stride.Min() >= 0 && (f.turned || down.Equal(columns) && along.Is(1))
}

// libraryProduct copies a factor that the library cannot take where it lies.
func (s *scheduler) libraryProduct(p *product, out sink) {
	a, ok := s.asLibraryFactor(p.a, p.batch, p.m, p.k)
	if !ok || a.turned {
		a, _ = s.asLibraryFactor(s.copyOf(p.a), p.batch, p.m, p.k)
	}
	b, ok := s.asLibraryFactor(p.b, p.batch, p.k, p.n)
	if !ok {
		b, _ = s.asLibraryFactor(s.copyOf(p.b), p.batch, p.k, p.n)
	}
	gemm := &Gemm{Type: p.a.Type, M: p.m, N: p.n, K: p.k, Batch: p.batch, StrideA: a.stride, StrideB: b.stride, TransposeB: b.turned, Part: p.librarySpan()}
	sums := p.result
	if gemm.Part == 0 && sums != gemm.Type {
		gemm.Part = p.k.Max()
	}
	if gemm.Part > 0 {
		sums = base.F32
	}
	s.byWayOf(sums, out, func(y *tensor.Value) {
		if p.k.Min() <= 0 { // the library is not asked about a run with no depth
			s.elementwise(sink{stores: []store{{zeros(y.Type, y.Shape), y}}})
			fill := &s.plan.Steps[len(s.plan.Steps)-1]
			fill.Groups, fill.Pointwise = fill.Groups.Mul(tensor.One.Sub(p.k.AtMost(tensor.One))), false
		}
		s.plan.Steps = append(s.plan.Steps, Step{Node: s.node, Gemm: gemm, Args: []Arg{writtenArg(y), a.arg, b.arg}})
	})
}

// crowds reports whether p had better not start early. Without tensor cores many of its groups fit a unit, so they
// would all go to those that have room first, and take up to twice as long. A short product gains more by the start.
func (d *Device) crowds(p *product) bool {
	const long = 1 << 27
	return !d.isVulkan() && !d.TensorCores(p.a.Type) && p.work() >= long
}

func (s *scheduler) tileProduct(p *product, out sink, t tileSize) {
	if len(out.stores) > 1 || t.isBare() && out.plain() == nil {
		s.byWayOf(p.result, out, func(y *tensor.Value) { s.tileProduct(p, into(y), t) })
		return
	} else if base.IsBlock(p.b.Type) {
		s.blockTiles(p, out, t)
		return
	}
	l := s.newLaunch("matmul_large", t.threads)
	l.patient = s.crowds(p)
	// What lies past the depth would be summed, unless no tile reaches there.
	ragged := !p.k.IsMultiple(t.depth)
	a := l.inBlocks(p, t.depth)
	if a == nil {
		a = l.operand(operand{p.a, p.batch, p.m, p.k, [2]bool{false, ragged}}, p.a.Type, p.n.Max() <= t.width || p.block > 0)
	}
	l.set(table{
		"ACC": tensor.Computed(p.a.Type), "HEIGHT": t.height, "WIDTH": t.width, "DEPTH": t.depth, "SPANNED": p.span > 0,
		"A":      a,
		"B":      l.operand(operand{p.b, p.batch, p.k, p.n, [2]bool{ragged, false}}, p.a.Type, p.m.Max() <= t.height),
		"FINISH": l.finish(out, p.batch, p.m, p.n),
	}).runSpans(p, p.tiles(t.height, t.width), writtenArg(out.stores[0].to).shaped(p.batch.Mul(p.spans), p.m, p.n), p.k)
}
