package tile

import (
	"github.com/gorun-gpu/gorun/internal/base"
	"github.com/gorun-gpu/gorun/internal/kernel"
)

// sums returns new variables for the result of a TileDot, which start as its third operand.
func (x *expander) sums(op *kernel.TileOp, l layout) *value {
	out := newValue(shapeOf(op.Dst), op.Dst.Elem, l)
	first := func(point) expr { return kernel.ConstBits(kernel.Register(out.elem), 0) }
	if len(op.Srcs) > 2 {
		first = x.arranged(x.values[op.Srcs[2]], l).at
	}
	for _, p := range out.places() {
		out.registers[p] = x.variable(first(p)).Read()
	}
	return out
}

// plainRun is how many elements of a factor a thread reads at once.
const plainRun = 4

// mostStraight returns how many products a thread makes with no loop. Within those a GPU starts each read while the
// products before it run, but longer code outgrows its cache.
func (t Target) mostStraight() int {
	switch {
	case t.Arch > 0:
		return 1024
	case t.Chunks && !t.Software:
		return 512
	}
	return 0
}

// plainFactor is a factor in shared memory. Its lines are the rows of a left one, or the columns of a right one.
type plainFactor struct {
	start expr
	elem  base.DType
	pitch int
	// along says that what is stored in a row is a line, and not a step of the depth.
	along bool
}

// plainDot multiplies with the arithmetic of single numbers. Factors that are in registers pass
// through shared memory in slices of the depth, and the sums may have any layout.
func (x *expander) plainDot(op *kernel.TileOp) *value {
	out, values := x.sums(op, x.layouts[op.Dst]), [2]*value{x.values[op.Srcs[0]], x.values[op.Srcs[1]]}
	t, whole := kernel.Register(out.elem), values[0].shape.column
	var slabs [2]slab
	depth := 2 * whole
	for fits := false; !fits; {
		depth /= 2
		for i, shape := range []point{{out.shape.row, depth}, {depth, out.shape.column}} {
			if values[i].panels == nil {
				slabs[i] = newSlab(shape, t, min(shape.column, plainRun))
			}
		}
		fits = slabs[0].words()+slabs[1].words() <= x.scratch() || depth == 1 || depth == plainRun && min(slabs[0].words(), slabs[1].words()) == 0
	}
	r := x.take(slabs[0].words() + slabs[1].words())
	defer x.release(r)
	slabs[0].start, slabs[1].start = r.start, r.start+slabs[0].words()
	for k := 0; k < whole; k += depth {
		var factors [2]plainFactor
		for i, corner := range []point{{0, k}, {k, 0}} {
			if s := values[i].panels; s != nil {
				factors[i] = plainFactor{add(s.start, number(s.word(s.stored(corner)))), s.elem, s.pitch(), s.flipped == (i == 1)}
				continue
			}
			if i == 0 || values[0].panels != nil {
				x.barrier()
			}
			x.spill(values[i], slabs[i], corner)
			factors[i] = plainFactor{number(slabs[i].start), out.elem, slabs[i].pitch, i == 0}
		}
		if r.words > 0 {
			x.barrier()
		}
		x.addProducts(out, factors[0], factors[1], depth)
	}
	return out
}

// addProducts adds the product of two factors to sums.
func (x *expander) addProducts(sums *value, left, right plainFactor, depth int) {
	rows, columns := sums.layout.lines(sums.shape)
	row, column := x.origin(sums.layout)
	step := min(depth, plainRun)
	straight := min(max(x.mostStraight()/(len(rows)*len(columns)), step), depth)
	turn := func(k expr) {
		for from := 0; from < straight; from += step {
			us, vs := x.linesAt(left, row, rows, k, from, step), x.linesAt(right, column, columns, k, from, step)
			for d := range step {
				u, v := us(d), vs(d)
				for j, c := range columns {
					for i, r := range rows {
						sum := sums.registers[point{r, c}]
						x.set(sum.Var, add(sum, mul(u[i], v[j])))
					}
				}
			}
		}
	}
	if straight == depth {
		turn(number(0))
	} else {
		x.count(number(0), depth, straight, turn)
	}
}

// linesAt returns a function from one of some steps of the depth, from k + from on, to the element there of each
// of the thread's lines, which lie at offsets from first.
func (x *expander) linesAt(f plainFactor, first expr, offsets []int, k expr, from, steps int) func(step int) []expr {
	per := perWord(f.elem)
	// elements reads count of them, from a stored row and column whose parts are known now and later.
	elements := func(row, column expr, more point, count int) (values []expr) {
		words := max(count/per, 1)
		at := x.let(add(f.start, multiple(add(mul(row, number(f.pitch)), shiftRight(column, log2(per))), words)))
		got := x.read(x.memory, add(at, number(more.row*f.pitch+more.column/per)), words)
		if count < per {
			got[0] = kernel.Apply(kernel.Shr, got[0], mul(and(add(column, number(more.column)), number(per-1)), number(8*f.elem.Size())).As(kernel.U32))
		}
		for _, v := range unpack(f.elem, got...)[:count] {
			values = append(values, x.let(v))
		}
		return values
	}
	if f.along {
		byStep := make([][]expr, steps)
		for _, offset := range offsets {
			for d, v := range elements(first, k, point{offset, from}, steps) {
				byStep[d] = append(byStep[d], v)
			}
		}
		return func(step int) []expr { return byStep[step] }
	}
	run := 1
	for run < plainRun && run < len(offsets) && offsets[run] == run {
		run *= 2
	}
	return func(step int) (values []expr) {
		for j := 0; j < len(offsets); j += run {
			values = append(values, elements(k, first, point{from + step, offsets[j]}, run)...)
		}
		return values
	}
}
