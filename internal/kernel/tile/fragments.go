package tile

import (
	"slices"

	"github.com/gorun-gpu/gorun/internal/kernel"
)

// Vulkan does not say which thread has which element of a cooperative matrix. So the factors come
// from shared memory, and the sums return through a patch of it that each subgroup has.

// fragmentSums has a subgroup's matrices of the sums of a TileDot, by their corners.
type fragmentSums map[point]*kernel.Matrix

// patchLanes is how a subgroup's threads share a matrix of sums when it has returned.
func (t Target) patchLanes(m kernel.MatrixShape) layout {
	run := min(m.Rows*m.Columns/t.Subgroup, m.Columns)
	return slices.Concat(columnBits(run, m.Columns), rowBits(1, m.Rows)).sized(log2(t.Subgroup))
}

func (x *expander) onMatrices(op *kernel.Primitive, matrices ...*kernel.Matrix) {
	x.do(kernel.Intrinsic{Op: op, Matrices: matrices})
}

// moveFragment loads or stores m from a word of the arena on. Its rows, or if flipped its columns, are pitch words apart.
func (x *expander) moveFragment(op *kernel.Primitive, m *kernel.Matrix, word expr, pitch int, flipped bool) {
	x.do(kernel.Intrinsic{
		Op: op, Matrices: []*kernel.Matrix{m}, Imm: []int{pitch, int(kernel.ConstBool(flipped).Bits)},
		Refs: []kernel.Ref{{Memory: x.memory, Index: word}},
	})
}

// fragmentCorners returns the rows and the columns at which a subgroup's sums of op start.
func (x *expander) fragmentCorners(op *kernel.TileOp) (rows, columns []int) {
	m := x.fragmentOf(op)
	return x.sumsLayout(op).corners(shapeOf(op.Dst), point{m.Rows, m.Columns})
}

// newSums returns zeros.
func (x *expander) newSums(op *kernel.TileOp) fragmentSums {
	m, sums := x.fragmentOf(op), fragmentSums{}
	rows, columns := x.fragmentCorners(op)
	for _, row := range rows {
		for _, column := range columns {
			own := &kernel.Matrix{Elem: op.Dst.Elem, Rows: m.Rows, Columns: m.Columns, Role: kernel.Sums, Scope: kernel.WholeSubgroup}
			x.onMatrices(kernel.ClearFragment, own)
			sums[point{row, column}] = own
		}
	}
	return sums
}

// keptBy lists the products of a loop that add to sums of which it makes no other use.
func (c census) keptBy(loop *kernel.For) []*kernel.TileOp {
	inside := takeCensus(loop.Body)
	return slices.DeleteFunc(tileOps(loop.Body), func(op *kernel.TileOp) bool {
		return op.Kind != kernel.TileDot || !c.addsInPlace(op) || inside.definitions[op.Dst] != 1 || inside.uses[op.Dst] != 1
	})
}

// keepsAll reports whether a loop keeps the sums of each of body's products.
func keepsAll(body []kernel.Stmt) bool {
	c, left := takeCensus(body), slices.DeleteFunc(tileOps(body), func(op *kernel.TileOp) bool { return op.Kind != kernel.TileDot })
	kernel.Walk(body, func(s kernel.Stmt) {
		if loop, ok := s.(*kernel.For); ok {
			kept := c.keptBy(loop)
			left = slices.DeleteFunc(left, func(op *kernel.TileOp) bool { return slices.Contains(kept, op) })
		}
	})
	return len(left) == 0
}

// keeping spells out a loop. The sums that it keeps return once, after it.
func (x *expander) keeping(loop *kernel.For, spell func()) {
	kept := slices.DeleteFunc(x.keptBy(loop), func(op *kernel.TileOp) bool { return x.paths[op] != Fragments || x.kept[op] != nil })
	for _, op := range kept {
		x.kept[op] = x.newSums(op)
	}
	spell()
	for _, op := range kept {
		x.op, x.site = op, op.Site
		x.define(op.Dst, x.collect(op, x.kept[op]))
	}
}

// fragmentDot takes factors that are in registers in as many slices of the depth as the arena needs.
func (x *expander) fragmentDot(op *kernel.TileOp) {
	sums, m := x.kept[op], x.fragmentOf(op)
	if sums == nil {
		sums = x.newSums(op)
	}
	factors := [2]*value{x.packable(x.values[op.Srcs[0]]), x.packable(x.values[op.Srcs[1]])}
	shapes := func(depth int) [2]point { return [2]point{{op.Dst.Rows, depth}, {depth, op.Dst.Columns}} }
	room := func(depth int) (words int) {
		for i, shape := range shapes(depth) {
			if factors[i].panels == nil {
				words += max(x.newPanels(m.Elem, shape).words(), x.newPanels(m.Elem, shape.transposed()).words()) + regionAlign
			}
		}
		return words
	}
	whole := factors[0].shape.column
	depth := whole
	for depth > max(m.Depth, fragmentSide) && room(depth) > x.widest() {
		depth /= 2
	}
	for k := 0; k < whole; k += depth {
		parts := factors
		for i, corner := range []point{{0, k}, {k, 0}} {
			if s := factors[i].panels; s != nil {
				further := *s
				further.start = add(s.start, number(s.word(s.stored(corner))))
				parts[i] = &value{panels: &further}
			} else {
				parts[i] = x.part(factors[i], corner, shapes(depth)[i])
			}
		}
		a, b, release := x.inPanels(parts[0], parts[1])
		x.addFragments(op, sums, a, b, depth)
		release()
	}
	if x.kept[op] == nil {
		x.define(op.Dst, x.collect(op, sums))
	}
}

func (x *expander) addFragments(op *kernel.TileOp, sums fragmentSums, a, b *panels, depth int) {
	m, lanes := x.fragmentOf(op), log2(x.Subgroup)
	subgroups := slices.Concat(make(layout, lanes), x.sumsLayout(op)[lanes:])
	load := func(s *panels, l layout, corner point, own kernel.Matrix) *kernel.Matrix {
		own.Elem, own.Scope = m.Elem, kernel.WholeSubgroup
		x.moveFragment(kernel.LoadFragment, &own, x.address(s, l.mapped(s.stored))(s.stored(corner)), s.pitch(), s.flipped)
		return &own
	}
	rows, columns := x.fragmentCorners(op)
	for k := 0; k < depth; k += m.Depth {
		us := make([]*kernel.Matrix, len(rows))
		for i, row := range rows {
			us[i] = load(a, subgroups.rows(), point{row, k}, kernel.Matrix{Rows: m.Rows, Columns: m.Depth, Role: kernel.LeftFactor})
		}
		for _, column := range columns {
			v := load(b, subgroups.columns(), point{k, column}, kernel.Matrix{Rows: m.Depth, Columns: m.Columns, Role: kernel.RightFactor})
			for i, row := range rows {
				sum := sums[point{row, column}]
				x.onMatrices(kernel.FragmentProduct, sum, us[i], v, sum)
			}
		}
	}
}

// collect returns the result of op, from the sums of its products.
func (x *expander) collect(op *kernel.TileOp, sums fragmentSums) *value {
	m, out := x.fragmentOf(op), x.sums(op, x.sumsLayout(op))
	lanes, subgroups := x.patchLanes(m), x.threads/x.Subgroup
	patch := x.newPanels(out.elem, point{m.Rows, m.Columns})
	var corners []point
	for _, p := range out.places() {
		if sums[p] != nil {
			corners = append(corners, p)
		}
	}
	most := min(max(x.scratch()/(subgroups*patch.words()), 1), len(corners))
	r := x.take(most * subgroups * patch.words())
	defer x.release(r)
	patch.start = x.atEntry("patch", add(number(r.start), mul(shiftRight(x.thread, len(lanes)), number(most*patch.words()))))
	address, run := x.address(patch, lanes), min(out.run(), m.Columns, chunkWords)
	for batch := range slices.Chunk(corners, most) {
		x.barrier()
		for i, corner := range batch {
			x.moveFragment(kernel.StoreFragment, sums[corner], add(patch.start, number(i*patch.words())), patch.pitch(), false)
		}
		x.barrier()
		for i, corner := range batch {
			for places := range slices.Chunk(lanes.places(patch.shape), run) {
				for j, v := range unpack(out.elem, x.read(x.memory, add(address(places[0]), number(i*patch.words())), run)...) {
					sum := out.registers[corner.plus(places[j])]
					if len(op.Srcs) > 2 {
						v = add(sum, v)
					}
					x.set(sum.Var, v)
				}
			}
		}
	}
	return out
}
