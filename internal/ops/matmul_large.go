package ops

import (
	"math"

	"github.com/gorun-gpu/gorun/internal/base"
	"github.com/gorun-gpu/gorun/internal/driver"
)

// largeMatmul adds the steps for y = f and reports true, if it has a faster way than tiledMatmul.
// The choice follows from the device and the largest sizes alone, so a call always rounds alike.
func (p *planner) largeMatmul(y *Array, f *factor) bool {
	return y.Type.IsFloat() && (p.libraryMatmul(y, f) || p.cooperativeMatmul(y, f) || p.registerMatmul(y, f))
}

// tiles returns how many tiles of a size cover the result.
func (f *factor) tiles(height, width int) Size {
	return f.batch().times(f.m.over(height)).times(f.n.over(width))
}

// suits reports whether tiles of a size waste less than half of their work along each axis, and
// whether each of the device's units gets perUnit of them.
func (p *planner) suits(f *factor, height, width, perUnit int) bool {
	return 2*f.m.Max > height && 2*f.n.Max > width && f.tiles(height, width).Max >= perUnit*p.units()
}

// leastLibraryWork returns the multiply-adds from which cuBLAS gains enough to be worth loading.
// For types other than f32 it has the tensor cores, which our kernels lack under CUDA.
func leastLibraryWork(t base.DType) int {
	if t == base.F32 {
		return 1 << 29
	}
	return 1 << 27
}

func (p *planner) libraryMatmul(y *Array, f *factor) bool {
	const firstArchWithBF16 = 80
	twoAxes := !f.outer.size.isOne()
	if p.Backend != base.CUDA || y.count().Max*f.k.Max < leastLibraryWork(y.Type) || y.Type == base.BF16 && p.Arch < firstArchWithBF16 ||
		twoAxes && f.batch().Max*f.k.Max*max(f.m.Max, f.n.Max) > math.MaxInt32 {
		return false
	}
	usable, err := p.BLAS()
	if must(err); !usable {
		return false
	}
	if twoAxes {
		f = p.flattenBatch(f)
	}
	if f.k.Now != nil {
		p.zeroWithoutDepth(y, f)
	}
	p.plan.Steps = append(p.plan.Steps, Step{Args: []any{Written{y}, f.a, f.b}, Gemm: func() driver.Gemm {
		return driver.Gemm{
			Type: y.Type, M: f.m.Value(), N: f.n.Value(), K: f.k.Value(), Batch: f.inner.size.Value(), TransposeB: f.transposed,
			StrideA: int64(f.inner.a.Value()), StrideB: int64(f.inner.b.Value()),
		}
	}})
	return true
}

// flattenBatch returns f with a batch of one axis, for which it copies each factor that broadcasts.
func (p *planner) flattenBatch(f *factor) *factor {
	expand := func(x *Array, size Size, strides ...Size) *Array {
		var axes []int
		for axis, stride := range strides {
			if stride.Max > 0 {
				axes = append(axes, axis)
			}
		}
		return p.expand(x, []Size{f.outer.size, f.inner.size}, axes, size)
	}
	flat := *f
	flat.outer, flat.inner = batchAxis{size: fixed(1)}, batchAxis{f.batch(), f.m.times(f.k), f.k.times(f.n)}
	flat.a, flat.b = expand(f.a, flat.inner.a, f.outer.a, f.inner.a), expand(f.b, flat.inner.b, f.outer.b, f.inner.b)
	return &flat
}

// zeroWithoutDepth adds a step for the runs in which k is 0, which the library is not asked about.
func (p *planner) zeroWithoutDepth(y *Array, f *factor) {
	p.tiledMatmul(y, f)
	groups := &p.plan.Steps[len(p.plan.Steps)-1].Groups
	all := *groups
	groups.Now = func() int {
		if f.k.Value() > 0 {
			return 0
		}
		return all.Value()
	}
}

// registerTile has the constants of matmul_large.lua, and how many tiles each unit needs for them to pay.
type registerTile struct{ height, width, depth, rows, columns, perUnit int }

// registerTiles has the largest first.
var registerTiles = []registerTile{{128, 128, 8, 8, 8, 2}, {64, 64, 16, 8, 4, 1}, {32, 32, 16, 4, 4, 0}}

func (t registerTile) block() int { return t.height / t.rows * t.width / t.columns }

func (t registerTile) sharedBytes() int {
	const halves, padding = 2, 4
	return halves * t.depth * (t.height + t.width + 2*padding) * base.F32.Size()
}

func (p *planner) holds(block, sharedBytes int) bool {
	return block <= min(p.Limits.Threads, p.Limits.Block[0]) && sharedBytes <= p.Limits.StaticShared
}

func (p *planner) registerMatmul(y *Array, f *factor) bool {
	if y.Type == base.F64 || p.Interpreted {
		return false
	}
	for _, t := range registerTiles {
		if p.holds(t.block(), t.sharedBytes()) && p.suits(f, t.height, t.width, t.perUnit) {
			k := source("matmul_large", t.block(), "T", y.Type, "HEIGHT", t.height, "WIDTH", t.width, "DEPTH", t.depth,
				"ROWS", t.rows, "COLUMNS", t.columns, "TRANSPOSED", f.transposed)
			p.launch(k, f.tiles(t.height, t.width), append(f.appendBatch(Written{y}, f.a, f.b, f.m, f.n, f.k), Aligned{y, f.a, f.b})...)
			return true
		}
	}
	return false
}
