package tile

import (
	"github.com/gorun-gpu/gorun/internal/kernel"
)

// evaluated returns w with operands that are cheap to repeat.
func (b *builder) evaluated(w *kernel.Window) *kernel.Window {
	own := *w
	for _, e := range own.Operands() {
		*e = b.let(*e)
	}
	return &own
}

// element returns the index of an element of w's matrix.
func element(w *kernel.Window, row, column expr) expr {
	return add(add(w.Start, mul(row, w.Columns)), column)
}

// overlaps reports whether any of size lines from first is one of a matrix's count.
func overlaps(first expr, size int, count expr) expr {
	return all(kernel.Apply(kernel.Lt, number(-size), first), kernel.Apply(kernel.Lt, first, count), kernel.Apply(kernel.Lt, number(0), count))
}

// covers reports whether w's matrix has all the elements of a tile of that shape.
func covers(w *kernel.Window, shape point) expr {
	along := func(first expr, size int, count expr) expr {
		return and(kernel.Apply(kernel.Le, number(0), first), kernel.Apply(kernel.Le, first, sub(count, number(size))))
	}
	return and(along(w.Row, shape.row, w.Rows), along(w.Column, shape.column, w.Columns))
}

// line is a row or a column of a matrix, or one that lies outside it.
type line struct{ at, inside expr }

// placeIn returns the element of w's memory that stands at a place of the window.
func placeIn(w *kernel.Window, row, column expr) line {
	row, column = add(w.Row, row), add(w.Column, column)
	return line{element(w, row, column), and(below(row, w.Rows), below(column, w.Columns))}
}

// linesOf returns the rows and the columns of w's matrix at which a thread has elements of
// v, by the places of its registers. One past the end of I32 wraps, and is still outside.
func (x *expander) linesOf(w *kernel.Window, v *value) (rows, columns map[int]line) {
	along := func(first, count expr, offsets []int) map[int]line {
		lines := map[int]line{}
		for _, n := range offsets {
			at := x.let(add(first, number(n)))
			lines[n] = line{at, x.let(below(at, count))}
		}
		return lines
	}
	row, column := x.origin(v.layout)
	down, across := v.layout.lines(v.shape)
	return along(x.let(add(w.Row, row)), w.Rows, down), along(x.let(add(w.Column, column)), w.Columns, across)
}

// inRuns reports whether w's rows start at multiples of so many elements, in memory and in the
// tile. Such a run is then wholly inside the matrix, or wholly outside.
func inRuns(w *kernel.Window, elements int) expr {
	offsets := kernel.Apply(kernel.Or, add(w.Memory.Skew(), w.Start), kernel.Apply(kernel.Or, w.Columns, w.Column))
	return equal(and(offsets, number(elements-1)), number(0))
}

func hasElements(w *kernel.Window) expr {
	return and(kernel.Apply(kernel.Lt, number(0), w.Rows), kernel.Apply(kernel.Lt, number(0), w.Columns))
}

// chunk is a run of 16 bytes of a window.
type chunk struct {
	place         point // of its first register
	index, inside expr
}

func (c chunk) in(w *kernel.Window) []kernel.Ref {
	return []kernel.Ref{{Memory: w.Memory, Index: c.index}}
}

// chunks lists those that a thread has of a tile in the layout l, which must not divide them.
func (x *expander) chunks(w *kernel.Window, l layout, shape point) (list []chunk) {
	row, column := x.origin(l)
	row, column = x.let(add(w.Row, row)), x.let(add(w.Column, column))
	first := x.let(element(w, row, column))
	for _, p := range l.places(shape) {
		if p.column%perChunk(w.Memory.Elem) == 0 {
			list = append(list, chunk{
				p, add(add(first, mul(w.Columns, number(p.row))), number(p.column)),
				and(below(add(row, number(p.row)), w.Rows), below(add(column, number(p.column)), w.Columns)),
			})
		}
	}
	return list
}

// byChunks runs whole where the threads can move v's elements by chunks, and otherwise apart.
func (x *expander) byChunks(w *kernel.Window, v *value, whole func(chunk), apart func()) {
	if elem := w.Memory.Elem; !x.hasChunks(elem) || v.run() < perChunk(elem) {
		apart()
		return
	}
	x.either(inRuns(w, perChunk(w.Memory.Elem)), func() {
		for _, c := range x.chunks(w, v.layout, v.shape) {
			whole(c)
		}
	}, apart)
}

// load reads a tile into registers. In place of an element outside the matrix it reads
// one that is inside both the matrix and the tile, so no branch parts the reads.
func (x *expander) load(op *kernel.TileOp) *value {
	w, v := x.evaluated(op.Window), newValue(shapeOf(op.Dst), op.Dst.Elem, x.layouts[op.Dst])
	if x.loops == 0 && x.copiesAhead() && x.movesStaged(v, v.elem) {
		return x.loadByPanels(w, v)
	}
	pad := x.let(kernel.Stored(v.elem, w.Pad))
	for _, p := range v.places() {
		v.registers[p] = x.variable(pad).Read()
	}
	x.fenceLoad()
	x.when(all(overlaps(w.Row, v.shape.row, w.Rows), overlaps(w.Column, v.shape.column, w.Columns)), func() {
		x.byChunks(w, v, func(c chunk) {
			words := x.call(kernel.Intrinsic{Op: kernel.LoadChunk, Refs: c.in(w), Args: []expr{c.inside}}, kernel.U32, chunkWords)
			for i, got := range unpack(v.elem, words...) {
				x.set(v.registers[c.place.plus(point{0, i})].Var, pick(c.inside, got, pad))
			}
		}, func() {
			rows, columns := x.linesOf(w, v)
			safe := func(l line, first expr) expr { return pick(l.inside, l.at, kernel.Apply(kernel.Max, first, number(0))) }
			for _, p := range v.places() {
				row, column := rows[p.row], columns[p.column]
				got := x.read(w.Memory, element(w, safe(row, w.Row), safe(column, w.Column)), 1)[0]
				x.set(v.registers[p].Var, pick(and(row.inside, column.inside), got, pad))
			}
		})
	})
	x.fenceLoad()
	return v
}

// fenceLoad orders a load with what single threads write before or after it.
func (x *expander) fenceLoad() {
	if x.scalarWrites {
		x.settle()
		x.barrier()
	}
}

func (x *expander) store(op *kernel.TileOp) {
	w, v := x.evaluated(op.Window), x.values[op.Srcs[0]]
	x.settle()
	x.fence()
	staged := func() { x.storeStaged(w, v) }
	elem := w.Memory.Elem
	fitsOnce := func(room int) bool {
		return x.loops == 0 && x.hasChunks(elem) && x.newPanels(elem, v.shape).words() <= room
	}
	switch {
	case x.movesStaged(v, elem) && v.shape.row > 1:
		staged()
	case fitsOnce(x.widest()) && x.Path.isCUDA() && perWord(elem) == 1 && v.run() == 2 && v.shape.row > 1:
		staged() // as for halves: the sums of tensor cores come in pairs
	case fitsOnce(x.scratch()) && v.run() >= perChunk(elem):
		// Single elements of each thread's own chunks would fill few of the sectors that a warp touches.
		x.either(inRuns(w, perChunk(elem)), func() {
			x.when(x.first(v.spare), func() {
				for _, c := range x.chunks(w, v.layout, v.shape) {
					x.storeChunk(w, v, c)
				}
			})
		}, staged)
	default:
		x.when(x.first(v.spare), func() { x.storeHeld(w, v) })
	}
	if op != x.last {
		x.fence()
	}
}

func (x *expander) storeChunk(w *kernel.Window, v *value, c chunk) {
	x.do(kernel.Intrinsic{Op: kernel.StoreChunk, Refs: c.in(w), Args: append(x.words(v, c.place, w.Memory.Elem, chunkWords), c.inside)})
}

func (x *expander) storeHeld(w *kernel.Window, v *value) {
	x.byChunks(w, v, func(c chunk) { x.storeChunk(w, v, c) }, func() {
		rows, columns := x.linesOf(w, v)
		for _, p := range v.places() {
			row, column := rows[p.row], columns[p.column]
			x.when(and(row.inside, column.inside), func() { x.write(w.Memory, element(w, row.at, column.at), v.at(p)) })
		}
	})
}
