package tile

import (
	"slices"

	"github.com/gorun-gpu/gorun/internal/kernel"
)

// This file moves the matrices of a whole group from and to buffers. They pass through the arena where
// they can, since the driver's own loads do not start early. Elsewhere a function moves each element.

// load gives the sums of a tile that is not staged their elements.
func (x *translator) load(op *kernel.TileOp) {
	t, w := op.Dst, x.evaluated(op.Window)
	out, pad := x.of(t), x.let(kernel.Stored(t.Elem, w.Pad))
	x.fenceLoad()
	x.either(hasElements(w), func() {
		x.each(out, nil, func(row, column expr, _ []expr) expr {
			e := placeIn(w, and(row, number(t.Rows-1)), and(column, number(t.Columns-1)))
			inside := x.let(e.inside)
			return pick(inside, x.read(w.Memory, pick(inside, e.at, w.Start), 1)[0], pad)
		})
	}, func() { x.each(out, nil, func(_, _ expr, _ []expr) expr { return pad }) })
	x.fenceLoad()
}

// stageFactors starts a load's way into the arena. The result takes its factors from there, once
// they have settled, and frees their place.
func (x *translator) stageFactors(op *kernel.TileOp) (take func()) {
	r, own := x.loadStaged(op)
	return func() {
		s := x.values[op.Dst].panels
		for _, f := range x.factorsFrom(op) {
			x.loaded[f] = factorMatrix(f.tile.Elem, f.tile, f.role)
			x.moveFragment(kernel.LoadFragment, x.loaded[f], s.start, s.pitch(), x.flipped[f.tile])
		}
		if own {
			x.release(r)
		}
	}
}

// factorsFrom lists the factors that a staged load gives.
func (x *translator) factorsFrom(load *kernel.TileOp) (list []factor) {
	for _, op := range x.ops {
		if op.Kind != kernel.TileDot {
			continue
		}
		for side, t := range op.Srcs[:2] {
			if f := (factor{t, kernel.Role(side)}); x.staged[t] && slices.Contains(makers(x.ops, t), load) && !slices.Contains(list, f) {
				list = append(list, f)
			}
		}
	}
	return list
}

func (x *translator) store(op *kernel.TileOp) {
	w, t := x.evaluated(op.Window), op.Srcs[0]
	elem, m := w.Memory.Elem, x.of(t)
	x.fence()
	isFactor := func(s kernel.MatrixShape) bool { return s.Elem == elem && s.Threads > 0 && x.grain%s.Depth == 0 }
	narrow := slices.ContainsFunc(x.Matrices, isFactor)
	if s := x.newPanels(elem, shapeOf(t)); min(t.Rows, t.Columns) > 1 && (narrow || elem == m.Elem) && s.words() <= x.widest() {
		if narrow { // only factors have such types
			m = x.narrowed(t, elem, kernel.LeftFactor)
		}
		r := x.takePanels(s, 1)
		x.moveFragment(kernel.StoreFragment, m, s.start, s.pitch(), false)
		x.storePanels(w, s)
		x.release(r)
	} else {
		unused := *m
		x.each(&unused, []*kernel.Matrix{m}, func(row, column expr, values []expr) expr {
			e := placeIn(w, row, column)
			x.when(all(e.inside, below(row, number(t.Rows)), below(column, number(t.Columns))), func() { x.write(w.Memory, e.at, values[0]) })
			return values[0]
		})
	}
	if op != x.last {
		x.fence()
	}
}
