package schedule

import (
	"slices"

	"github.com/gorun-gpu/gorun/internal/base"
	"github.com/gorun-gpu/gorun/internal/tensor"
)

// operand is a list of matrices that a kernel takes as tiles. See kernels/tiles.lua.
type operand struct {
	value                *tensor.Value
	count, rows, columns tensor.Size
	// padded says that a tile needs zeros past the last row, and past the last column.
	padded [2]bool
}

// window is where the matrices of an operand lie in an array that is itself a list of matrices.
type window struct {
	arg    Arg
	turned bool
	// Each starts at this row and column of this part.
	part, top, left index
	// exact says that the array's matrices end where the operand's do: after the last row, and after the last column.
	exact [2]bool
}

// windowOf returns the window for a read that a builder of (matrix, row, column) has made, if there is one.
func (b *builder) windowOf(read *access, rows, columns tensor.Size) (w window, ok bool) {
	if read == nil || read.guard != nil {
		return w, false
	}
	pitch, rest := read.at.take(b.inputs[1])
	along, rest := rest.take(b.inputs[2])
	if w.turned = !along.Is(1) && !columns.Is(1); w.turned {
		pitch, along, rows, columns = along, pitch, columns, rows
	}
	pitches, total := []tensor.Size{pitch}, read.array.Count()
	if rows.Is(1) {
		pitches = []tensor.Size{columns, total}
	}
	if !along.Is(1) && !columns.Is(1) || slices.ContainsFunc(rest.terms, func(t term) bool { return t.of.varies > 1 || t.of.late }) {
		return w, false
	}
	for _, pitch := range pitches {
		lines, whole := total.Exact(pitch)
		line, left := rest.partition(pitch)
		if !whole || pitch.Min() < 0 || !left.isBelow(pitch.Sub(columns).Plus(1)) {
			continue
		}
		w.arg, w.top, w.left = readArg(read.array).shaped(tensor.One, lines, pitch), line, left
		if count, whole := lines.Exact(rows); whole {
			if part, top := line.partition(rows); top.isZero() {
				w.arg.Axes, w.part, w.top, w.exact[0] = tensor.Shape{count, rows, pitch}, part, top, true
			}
		}
		if w.exact[1] = pitch.Equal(columns); w.turned {
			slices.Reverse(w.exact[:])
		}
		return w, true
	}
	return w, false
}

func (l *launch) describe(b *builder, w window) table {
	place := []*slot{b.integer(w.part), b.integer(w.top), b.integer(w.left)}
	return table{"buffer": l.argument(w.arg), "turned": w.turned, "formula": table{"one": l.encode(b, place, nil)}}
}

// chunkBytes is what a thread moves at once, from rows that start on multiples of it.
const chunkBytes = 16

// isAskew reports whether the window's rows are known to start elsewhere.
func (w window) isAskew() bool {
	pitch := w.arg.Axes[2]
	return pitch.IsFixed() && w.arg.Axes[1].Max() > 1 && !pitch.Times(w.arg.Type.Size()).IsMultiple(chunkBytes)
}

// operand describes an operand whose tiles have a type. One that does not lie in memory as matrices is
// copied first, unless each of its tiles is loaded only once, or the copy would be very large. So is a large one that lies askew.
func (l *launch) operand(o operand, t base.DType, once bool) table {
	const largestCopy = 1 << 27
	f, count := dense(o.count, o.rows, o.columns), o.value.Count().Max()
	b := l.newBuilder(f, false)
	read := b.element(o.value, b.at, nil).read
	w, ok := b.windowOf(read, o.rows, o.columns)
	ok = ok && (w.exact[0] || !o.padded[0]) && (w.exact[1] || !o.padded[1])
	shared := ok && len(w.part.plus(w.top).plus(w.left).terms) == 0
	if shared {
		count = o.rows.Mul(o.columns).Max()
	}
	switch {
	case ok && (l.isHost() || !w.isAskew() || count > min(largestCopy, read.array.Count().Max()) || !l.gainsByAligning(w, count, once)):
		described := l.describe(b, w)
		if o.value.Type != t {
			described["type"] = t.String()
		}
		return described
	case !ok && (once || count > largestCopy || o.value.Op == tensor.OpRead):
		return table{"type": t.String(), "formula": l.source(o.value, f, false)}
	}
	v := o.value.Reshape(f.sizes...)
	if shared {
		v = v.Slice(0, tensor.Size{}, tensor.One, 1)
	}
	if inner := l.beneathBroadcast(o.value); inner != nil && !ok {
		l.held[inner] = l.copyOf(inner)
		defer delete(l.held, inner) // since a run may leave these steps out
	} else if ok && w.turned {
		o.value, o.padded[0] = l.alignedCopyOf(v.Transposed()).Transposed().Expand(f.sizes), false
	} else {
		o.value, o.padded[1] = l.alignedCopyOf(v).Expand(f.sizes), false
	}
	return l.operand(o, t, false)
}

// gainsByAligning weighs a copy of so many elements against slower loads. Under CUDA, rows that start on words lose little.
func (d *Device) gainsByAligning(w window, count int, once bool) bool {
	const few = 1 << 12
	inWords := !d.isVulkan() && w.arg.Axes[2].Times(w.arg.Type.Size()).IsMultiple(word)
	return count > few && (!once || count > quick && !inWords)
}

// alignedCopyOf returns v from a copy whose rows are filled up with zeros to whole chunks.
func (s *scheduler) alignedCopyOf(v *tensor.Value) *tensor.Value {
	per, columns := chunkBytes/v.Type.Size(), v.Shape[2]
	whole := columns.Over(per).Times(per)
	if s.isHost() || !columns.IsFixed() || whole.Equal(columns) {
		return s.copyOf(v)
	}
	filled := tensor.Concat([]*tensor.Value{v, zeros(v.Type, v.Shape.With(2, whole.Sub(columns)))}, 2)
	return s.copyOf(filled).Slice(2, tensor.Size{}, columns, 1)
}

// inBlocks describes the first factor of a shifted product, of which tiles take so many columns, or returns nil.
func (l *launch) inBlocks(p *product, depth int) table {
	if p.block == 0 {
		return nil
	}
	block, columns := tensor.Fixed(p.block), tensor.Fixed(depth)
	// The coordinates are the matrix, the row, the column within a tile, and the number of that tile.
	b, tiles := l.newBuilder(dense(p.batch, p.m, p.k.Div(columns), columns).in(0, 1, 3, 2), false), append(slices.Clone(p.taps), block.Div(columns))
	_, at := b.at.take(b.inputs[3])
	tile := b.combine(b.coordinates(variable(b.inputs[3], tiles.Count(), false), tiles...), tiles.Strides()...)
	read := b.element(p.a, at.plus(b.times(tile, columns)), nil).read
	if read == nil || read.guard != nil {
		return nil
	}
	pitch, rest := read.at.take(b.inputs[1])
	along, rest := rest.take(b.inputs[2])
	lines, whole := read.array.Count().Exact(block)
	top, left := rest.partition(block)
	if !whole || !pitch.Equal(block) || !along.Is(1) || !left.isBelow(block.Plus(1-depth)) ||
		slices.ContainsFunc(rest.terms, func(t term) bool { return t.of.varies&(b.inputs[1].varies|b.inputs[2].varies) != 0 }) {
		return nil
	}
	place := []*slot{b.integer(top), b.integer(left)}
	return table{"buffer": l.argument(readArg(read.array).shaped(lines, block)), "blocks": true, "formula": table{"one": l.encode(b, place, nil)}}
}

// beneathBroadcast returns the value that v only repeats, if that is not in memory.
func (s *scheduler) beneathBroadcast(v *tensor.Value) *tensor.Value {
	for v.IsReshape() && s.held[v] == nil {
		v = v.Args[0]
	}
	if v.Op != tensor.OpView || s.held[v] != nil || !slices.ContainsFunc(v.Runs(), func(r tensor.Run) bool { return r.Stride.Is(0) }) {
		return nil
	}
	for v = v.Args[0]; v.IsReshape() && s.held[v] == nil; {
		v = v.Args[0]
	}
	if v.Op == tensor.OpRead || s.held[v] != nil {
		return nil
	}
	return v
}

// finish describes how a tile of the anchor becomes one of a sink's only store. It is false if there is nothing to do.
func (l *launch) finish(out sink, count, rows, columns tensor.Size) any {
	if out.plain() != nil {
		return false
	}
	return l.tileMap(out.stores[0].value, out.anchor, count, rows, columns)
}

// tileMap describes how a tile of the anchor becomes one of v. What v reads as a matrix, a row or a column is loaded as tiles.
func (l *launch) tileMap(v, anchor *tensor.Value, count, rows, columns tensor.Size) table {
	const mostOperands = 4
	b := l.newBuilder(dense(count, rows, columns), false)
	b.anchor, b.given = anchor, b.newGiven()
	var operands []any
	b.load = func(read *access) *slot {
		sides := []tensor.Size{rows, columns}
		for axis := range sides {
			if stride, _ := read.at.take(b.inputs[1+axis]); stride.Is(0) {
				sides[axis] = tensor.One
			}
		}
		w, ok := b.windowOf(read, sides[0], sides[1])
		if !ok || w.turned || w.exact != [2]bool{true, true} || len(operands) == mostOperands || sides[0].Is(1) && sides[1].Is(1) {
			return nil
		}
		described := l.describe(b, w)
		described["row"], described["column"] = sides[0].Is(1), sides[1].Is(1)
		operands = append(operands, described)
		return b.newGiven()
	}
	result := b.element(v, b.at, nil)
	return table{"formula": table{"one": l.encode(b, []*slot{result}, nil)}, "operands": operands}
}
