package front

import (
	"fmt"
	"slices"
	"strings"

	"github.com/gorun-gpu/gorun/internal/base"
	"github.com/gorun-gpu/gorun/internal/kernel"
)

func init() {
	for name, b := range map[string]struct {
		params string
		lower  func(*compiler, call) *tileValue
	}{
		"full":      {"type, rows, columns, value", fullTile},
		"load":      {"x, row, column, rows, columns, [pad]", loadTile},
		"store":     {"x, row, column, t", storeTile},
		"dot":       {"a, b, [sum]", dot},
		"transpose": {"t", transpose},
		"cast":      {"t, type", func(c *compiler, call call) *tileValue { return c.castTile(call.args[0], call.args[1].typeName()) }},
		"sum":       {"t, axis", reduction(kernel.CombineAdd, "a + b")},
		"max":       {"t, axis", reduction(kernel.CombineMax, "math.max(a, b)")},
		"min":       {"t, axis", reduction(kernel.CombineMin, "math.min(a, b)")},
		"map":       {"t, ..., fn", mapTile},
	} {
		define("tile."+name, b.params, func(c *compiler, call call) []value {
			if t := b.lower(c, call); t.Tile != nil {
				return []value{t}
			}
			return nil
		}).onNumbers = false
	}
	builtins["tile.map"].least, builtins["tile.map"].most = 2, anyNumber
}

// missingTileCall says what to write for a name that tile lacks.
func missingTileCall(name string) string {
	if builtins["math."+name] != nil {
		return fmt.Sprintf("tile has no field %q; math.%[1]s takes a tile", name)
	}
	names := builtinNames("tile")
	slices.Sort(names)
	return fmt.Sprintf("tile has no field %s; it has %s", base.Quote(name), strings.Join(names, ", "))
}

// onElements lowers a call of a built-in of numbers that has tiles among its arguments.
func (b *builtin) onElements(c *compiler, whole call) []value {
	if m, ok := whole.args[0].value.(*memory); ok && strings.HasPrefix(whole.name, "atomic_") {
		c.failf("%s takes no tile; let each group tile.store into its own part of '%s', and combine the parts afterwards", whole.name, m.Name)
	}
	return []value{c.elementwise(whole.args, func(elements []operand) value {
		results := b.lower(c, call{whole.name, elements})
		if len(results) == 0 {
			c.failf("%s takes no tile; tile.store writes one", whole.name)
		}
		return results[0]
	})}
}

// side returns o as the rows or the columns of a tile.
func (o operand) side(what string) int {
	n := o.integral().wholeConstant("a tile's count of "+what, 1, maxTileElements)
	if n > 1 && (n < leastTileSide || n&(n-1) != 0) {
		next := leastTileSide
		for next < n {
			next *= 2
		}
		o.place.failf("a tile has %d %s, want a power of two from %d, or 1; use %d, since a load pads what lies outside and a store drops it",
			n, what, leastTileSide, next)
	}
	return n
}

func fullTile(c *compiler, call call) *tileValue {
	elem, rows, columns, v := call.args[0].typeName(), call.args[1].side("rows"), call.args[2].side("columns"), call.args[3]
	if isTile(v) {
		v.place.failf("want a number to fill the tile with, got %s; adding that to a tile of zeros broadcasts it", describe(v.value))
	}
	return c.mapTiles(elem, rows, columns, []operand{v}, func(v []operand, _, _ *node) value { return v[0].value })
}

func mapTile(c *compiler, call call) *tileValue {
	last := len(call.args) - 1
	sources, fn := call.args[:last], call.args[last]
	if isTile(fn) {
		fn.place.failf("want a function as the last argument, got %s; write tile.map(t, function(value, row, column) ... end)", describe(fn.value))
	}
	for _, o := range sources {
		o.tile()
	}
	rows, columns := c.broadcast(sources)
	return c.mapTiles(0, rows, columns, sources, func(args []operand, row, column *node) value {
		var results []value
		switch f := fn.value.(type) {
		case *function:
			results = c.inline(f, "the function of tile.map", append(args, operand{row, fn.place}, operand{column, fn.place}))
		case *builtin:
			call.name, call.args = "the function of tile.map", args
			results = f.apply(c, call)
		default:
			fn.refuse("a function of (value, row, column)")
		}
		if len(results) == 0 {
			fn.place.failf("the function of tile.map returns nothing on some path; return a number on every path")
		}
		return results[0]
	})
}

// matrix returns o, which must be a buffer or a part with two axes.
func (o operand) matrix() *memory {
	m, ok := o.value.(*memory)
	switch {
	case !ok:
		o.refuse("a buffer with two axes")
	case m.axesLeft() > 2:
		o.place.failf("want two axes, but %s has %d; pick a part of it, as in %s", m.spelt(0), m.axesLeft(), m.spelt(m.axesLeft()-2))
	case m.Space != kernel.Global:
		o.place.failf("want a buffer with two axes, got %s; tile.map can read its elements", describe(m))
	case m.axesLeft() < 2 && len(m.indices) > 0:
		o.place.failf("want two axes, but %s has one; leave out its last index, and give that as the row of a tile with 1 row", m.spelt(0))
	case m.axesLeft() < 2:
		o.place.failf(`want two axes, but %s has one; write "%s[][]" in the signature, and pass a vector as buffer:view(0, {1, #buffer})`, m.spelt(0), m.Elem)
	}
	return m
}

// window returns a function that gives an operation the place of its tile in the call's matrix.
func (c *compiler) window(call call, stores bool) func(*kernel.TileOp) {
	m, at := call.args[0].matrix(), c.here()
	row, column := c.indexOf(call.args[1]), c.indexOf(call.args[2])
	row.needs |= needsValue
	column.needs |= needsValue
	return func(op *kernel.TileOp) {
		first, axis := c.emitPart(m, at), len(m.indices)
		w := &kernel.Window{
			Memory: m.Memory, Start: c.share(first.Index), Rows: m.Extent(axis), Columns: m.Extent(axis + 1),
			Row: c.share(saturate(c.emit(row), base.I32)), Column: c.share(saturate(c.emit(column), base.I32)),
		}
		if op.Window, op.Site = w, first.Site; !first.Checked {
			return
		}
		// A part that the buffer lacks has no rows, and an access to it reports the fault.
		inside := kernel.ConstBool(true)
		for _, b := range first.Bounds {
			t := max(kernel.U32, b.Index.Type)
			if t.Is64() {
				t = kernel.U64
			}
			inside = apply(kernel.And, inside, apply(kernel.Lt, b.Index.To(t), m.Extent(b.Axis).To(t)))
		}
		inside, first.Index = c.share(inside), w.Start
		var fault kernel.Stmt = &kernel.Store{Access: first, Values: []*kernel.Expr{zero(kernel.Register(m.Elem))}, Outside: true}
		if !stores {
			fault = &kernel.Load{Access: first, Dst: []*kernel.Var{c.k.NewVar("t", kernel.Register(m.Elem))}}
		}
		c.put(&kernel.If{Cond: apply(kernel.Not, inside), Then: []kernel.Stmt{fault}})
		w.Rows = apply(kernel.Select, inside, w.Rows, zero(kernel.I32))
	}
}

func loadTile(c *compiler, call call) *tileValue {
	window, elem := c.window(call, false), call.args[0].matrix().Elem
	dst, given := c.newTile(elem, call.args[3].side("rows"), call.args[4].side("columns")), operand{whole(0), c.here()}
	if len(call.args) > 5 && !isNil(call.args[5].value) {
		given = call.args[5]
	}
	pad, t := c.number(c.storable(given, elem)), kernel.Register(elem)
	pad.demand |= endsIn(t)
	pad.endsIn(t)
	return c.tileOp(kernel.TileOp{Kind: kernel.TileLoad, Dst: dst}, func(op *kernel.TileOp) {
		c.checkFits(pad, elem, "the padding of a tile of "+dst.Shape(), given.place)
		window(op)
		op.Window.Pad = c.emitAs(pad, t)
	})
}

func storeTile(c *compiler, call call) *tileValue {
	window, m, v := c.window(call, true), call.args[0].matrix(), call.args[3]
	t := v.tile()
	c.written(access{memory: m, place: c.here()}, nil)
	if !m.Elem.IsFloat() && !holdsAll(m.Elem, t.Elem) {
		v.place.failf("this tile of %s would be narrowed to %s in %s; nothing is narrowed silently, so write tile.cast(..., %q) around it",
			t.Shape(), m.Elem, describe(m), m.Elem)
	}
	if kernel.Register(t.Elem) != kernel.Register(m.Elem) {
		t = c.castTile(v, m.Elem).Tile
	}
	return c.tileOp(kernel.TileOp{Kind: kernel.TileStore, Srcs: []*kernel.Tile{t}}, window)
}

func isFactor(t base.DType) bool { return t == base.I8 || kernel.Register(t) == kernel.F32 }

func dot(c *compiler, call call) *tileValue {
	a, b := call.args[0].tile(), call.args[1].tile()
	sums := kernel.Register(a.Elem)
	switch {
	case a.Columns != b.Rows:
		cure := "load them with one depth"
		if slices.Contains([]int{a.Rows, a.Columns}, b.Columns) || a.Rows == b.Rows {
			cure += ", or turn one with tile.transpose"
		}
		c.failf("tile.dot got %s and %s, want as many columns in the first as rows in the second; %s", a.Shape(), b.Shape(), cure)
	case !isFactor(a.Elem) && !isFactor(b.Elem):
		c.failf(`tile.dot got %s and %s, want i8, f32 or a narrower float; convert them, as in tile.cast(t, "f32")`, a.Shape(), b.Shape())
	case a.Elem != b.Elem:
		// Never i8, which would lose the values of the other.
		common := base.F32
		for _, t := range []base.DType{a.Elem, b.Elem} {
			if t.IsFloat() && t.Size() == 2 {
				common = t
			}
		}
		c.failf("tile.dot got %s and %s, want one type; convert to one, as in tile.cast(t, %q)", a.Shape(), b.Shape(), common)
	}
	op := kernel.TileOp{Kind: kernel.TileDot, Dst: c.newTile(elementOf(sums), a.Rows, b.Columns), Srcs: []*kernel.Tile{a, b}}
	if len(call.args) > 2 && !isNil(call.args[2].value) {
		sum := call.args[2].tile()
		if op.Srcs = append(op.Srcs, sum); sum.Shape() != op.Dst.Shape() {
			call.args[2].place.failf("the product of %s and %s is %s, but the sum to add it to is %s; start the sum as tile.full(%q, %d, %d, 0)",
				a.Shape(), b.Shape(), op.Dst.Shape(), sum.Shape(), op.Dst.Elem, a.Rows, b.Columns)
		}
	}
	return c.tileOp(op, nil)
}

func transpose(c *compiler, call call) *tileValue {
	t := call.args[0].tile()
	return c.tileOp(kernel.TileOp{Kind: kernel.TileTranspose, Dst: c.newTile(t.Elem, t.Columns, t.Rows), Srcs: []*kernel.Tile{t}}, nil)
}

func reduction(op kernel.Combine, ofTwo string) func(*compiler, call) *tileValue {
	return func(c *compiler, call call) *tileValue {
		t := call.args[0].tile()
		if axis := call.args[1]; isTile(axis) {
			axis.place.failf("want the axis 0 or 1, got %s; for the elements of two tiles write %s", describe(axis.value), ofTwo)
		}
		sides := [2]int{t.Rows, t.Columns}
		sides[call.args[1].wholeConstant("the axis", 0, 1)] = 1
		dst := c.newTile(elementOf(kernel.Register(t.Elem)), sides[0], sides[1])
		return c.tileOp(kernel.TileOp{Kind: kernel.TileReduce, Dst: dst, Srcs: []*kernel.Tile{t}, Combine: op}, nil)
	}
}
