package tile

import (
	"math/bits"
	"slices"

	"github.com/gorun-gpu/gorun/internal/kernel"
)

const warpSize, laneBits = 32, 5

// point is an element's place in a tile, a set of bits of one, or a shape.
type point struct{ row, column int }

func shapeOf(t *kernel.Tile) point { return point{t.Rows, t.Columns} }

func (p point) size() int          { return p.row * p.column }
func (p point) transposed() point  { return point{p.column, p.row} }
func (p point) plus(q point) point { return point{p.row + q.row, p.column + q.column} }

// within keeps the bits that a place in a tile of that shape can have.
func (p point) within(shape point) point {
	return point{p.row & (shape.row - 1), p.column & (shape.column - 1)}
}

// layout says which thread holds which elements. Item i is the one bit of the row or of
// the column that bit i of a thread's number stands for. Where it is zero, threads that
// differ in that bit hold the same elements. The bits that no item has choose among a
// thread's registers.
type layout []point

// owned returns all the bits that threads stand for.
func (l layout) owned() (mask point) {
	for _, p := range l {
		mask = mask.plus(p)
	}
	return mask
}

// count returns how many elements a thread holds.
func (l layout) count(shape point) int {
	mask := l.owned()
	return shape.size() >> (bits.OnesCount(uint(mask.row)) + bits.OnesCount(uint(mask.column)))
}

// lines returns the rows and the columns of the first thread's elements.
func (l layout) lines(shape point) (rows, columns []int) {
	mask := l.owned()
	return subsets((shape.row - 1) &^ mask.row), subsets((shape.column - 1) &^ mask.column)
}

// places returns those of the first thread's elements, row by row. They name the
// registers of every thread.
func (l layout) places(shape point) (all []point) {
	rows, columns := l.lines(shape)
	for _, row := range rows {
		for _, column := range columns {
			all = append(all, point{row, column})
		}
	}
	return all
}

// subsets lists the numbers whose bits are all in mask, from the least.
func subsets(mask int) []int {
	list := []int{0}
	for n := -mask & mask; n != 0; n = (n - mask) & mask {
		list = append(list, n)
	}
	return list
}

func (l layout) mapped(f func(point) point) layout {
	out := make(layout, len(l))
	for i, p := range l {
		out[i] = f(p)
	}
	return out
}

func (l layout) transposed() layout { return l.mapped(point.transposed) }

// within returns the layout of a smaller tile that broadcasts to one in l, with no traffic.
func (l layout) within(shape point) layout {
	return l.mapped(func(p point) point { return p.within(shape) })
}

// bitsWhere returns the bits of a thread's number whose items satisfy is.
func (l layout) bitsWhere(is func(point) bool) (mask int) {
	for i, p := range l {
		if is(p) {
			mask |= 1 << i
		}
	}
	return mask
}

// spare returns the bits of a thread's number that stand for nothing.
func (l layout) spare() int { return l.bitsWhere(func(p point) bool { return p == point{} }) }

// rowBits and columnBits list the bits from one value up to, but without, another.
func rowBits(from, to int) (l layout) {
	for ; from < to; from *= 2 {
		l = append(l, point{from, 0})
	}
	return l
}

func columnBits(from, to int) layout { return rowBits(from, to).transposed() }

// sized cuts l to n bits, or fills it up with bits that stand for nothing.
func (l layout) sized(n int) layout { return slices.Concat(l, make(layout, n))[:n] }

// striped gives each thread runs of adjacent elements, and a warp adjacent runs, which
// suits buffers.
func striped(shape point, run, threadBits int) layout {
	across := run * warpSize
	return slices.Concat(columnBits(run, min(across, shape.column)), rowBits(1, shape.row), columnBits(across, shape.column)).sized(threadBits)
}

// blocked gives each thread about as many rows as columns, in runs of those lengths, and a
// warp likewise. A plain product then reads little for each sum. Four neighbours make a square, since NVIDIA's
// shared memory serves a wide read in half the time if they want only two places.
func blocked(shape, runs point, threadBits int) layout {
	const warpColumnBits = 3
	rows := slices.Concat(rowBits(runs.row, shape.row), rowBits(1, min(runs.row, shape.row)))
	columns := slices.Concat(columnBits(runs.column, shape.column), columnBits(1, min(runs.column, shape.column)))
	down, across := 0, 0
	for down+across < min(threadBits, len(rows)+len(columns)) {
		if len(rows)-down >= len(columns)-across {
			down++
		} else {
			across++
		}
	}
	near := min(across, warpColumnBits)
	right, below := min(near, 1), min(down, 1)
	return slices.Concat(columns[:right], rows[:below], columns[right:near], rows[below:down], columns[near:across]).sized(threadBits)
}

// fragmentSide is the side of the square of sums that a warp's matrix instructions make.
const fragmentSide = 16

// fragmentLanes is how a warp holds sums, and a left factor of 16-bit floats: four lanes
// share a row, two elements at a time.
var fragmentLanes = layout{{0, 2}, {0, 4}, {1, 0}, {2, 0}, {4, 0}}

// fragments returns the layout of sums on tensor cores, given a warp's within one fragment. If
// tall, warps lie below each other as far as there are rows, so that each has whole ones. Otherwise
// each warp's part is as square as it can be, which needs the least of the factors.
func fragments(shape, fragment point, lanes layout, threadBits int, tall bool) layout {
	l, rows, columns := slices.Clone(lanes), rowBits(fragment.row, shape.row), columnBits(fragment.column, shape.column)
	for len(rows)+len(columns) > 0 {
		if len(rows) > 0 && (tall || len(rows) >= len(columns)) {
			l, rows = append(l, rows[0]), rows[1:]
		} else {
			l, columns = append(l, columns[0]), columns[1:]
		}
	}
	return l.sized(threadBits)
}

// leftOf returns the layout in which a product's warps take its left factor, given that of
// its sums.
func leftOf(sums layout) layout {
	return slices.Concat(fragmentLanes, sums[laneBits:].rows())
}

// corners returns the rows and the columns at which a warp's fragments of sums start.
func (l layout) corners(shape, fragment point) (rows, columns []int) {
	rows, columns = l.lines(shape)
	return slices.DeleteFunc(rows, func(n int) bool { return n%fragment.row != 0 }),
		slices.DeleteFunc(columns, func(n int) bool { return n%fragment.column != 0 })
}

func (l layout) rows() layout    { return l.mapped(func(p point) point { return point{p.row, 0} }) }
func (l layout) columns() layout { return l.mapped(func(p point) point { return point{0, p.column} }) }
