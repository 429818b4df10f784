package front

import (
	"fmt"
	"slices"

	"github.com/gorun-gpu/gorun/internal/base"
	"github.com/gorun-gpu/gorun/internal/kernel"
	"github.com/gorun-gpu/gorun/internal/kernel/tile"
)

// The limits of tiles that the manual states.
const (
	leastTileSide   = 16
	maxTileElements = 1 << 16
	maxTileOps      = 2048
)

// tileValue is a tile that no later statement changes. Its operations become steps at once, each with a new tile for its
// result, whose type is settled there and then.
type tileValue struct {
	*kernel.Tile
	op *kernel.TileOp // that makes it
}

// tiles is the part of a compiler that deals with tiles.
type tiles struct {
	tilePlaces map[*kernel.TileOp]place
	inFormula  bool
}

func isTile(o operand) bool {
	_, ok := o.value.(*tileValue)
	return ok
}

func (o operand) tile() *kernel.Tile {
	t, ok := o.value.(*tileValue)
	if !ok {
		if isNumber(o.value) {
			o.place.failf(`want a tile, got a number; tile.full("f32", rows, columns, x) makes a tile of one`)
		}
		o.refuse("a tile")
	}
	return t.Tile
}

// usage says what can be done with t.
func (t *tileValue) usage() string {
	if t.Rows*t.Columns == 1 {
		return "a tile of one element is no number: it broadcasts in arithmetic, tile.store(x, row, column, t) writes it, and tile.map gives it to a function"
	}
	return "a tile takes + - * / and math functions as a whole; for anything else write tile.map(t, function(value, row, column) ... end)"
}

func (c *compiler) newTile(elem base.DType, rows, columns int) *kernel.Tile {
	if rows*columns > maxTileElements {
		c.failf("a tile of %s[%d, %d] has %d elements, want at most %d; use smaller tiles, in a loop or in more groups",
			elem, rows, columns, rows*columns, maxTileElements)
	}
	return c.k.NewTile("t", elem, rows, columns)
}

// tileOp appends op, which finish completes once the types are known, and returns its result.
func (c *compiler) tileOp(op kernel.TileOp, finish func(*kernel.TileOp)) *tileValue {
	at := c.here()
	if c.inFormula {
		c.failf("a function of tile.map sees single elements, so it cannot work on tiles; do that before the call, or give tile.map both tiles")
	}
	if c.tilePlaces == nil {
		c.tilePlaces = map[*kernel.TileOp]place{}
	}
	if c.tilePlaces[&op] = at; len(c.tilePlaces) > maxTileOps {
		c.failf("the kernel has more than %d operations on tiles once its helpers are inlined; use a loop in place of repeated calls", maxTileOps)
	}
	c.then(func() {
		if op.Site = c.site(at, "", 0, kernel.Bool); finish != nil {
			finish(&op)
		}
		c.put(&op)
	})
	return &tileValue{op.Dst, &op}
}

// checkTiles refuses an operation on tiles that is not the same for the whole group.
func (c *compiler) checkTiles() {
	if op, why := tile.Check(c.k); op != nil {
		c.tilePlaces[op].failf("%s", why)
	}
}

// copyTile returns a new tile with t's present elements.
func (c *compiler) copyTile(t *kernel.Tile) *tileValue {
	return c.tileOp(kernel.TileOp{Kind: kernel.TileCopy, Dst: c.newTile(t.Elem, t.Rows, t.Columns), Srcs: []*kernel.Tile{t}}, nil)
}

// formTile gives an empty slot a tile like t, which starts as zeros.
func (c *compiler) formTile(s *slot, t *kernel.Tile) {
	s.tile = c.newTile(t.Elem, t.Rows, t.Columns)
	*s.cleared = append(*s.cleared, c.nested(func() {
		c.mapTiles(t.Elem, t.Rows, t.Columns, nil, func([]operand, *node, *node) value { return whole(0) }).op.Dst = s.tile
	}).steps...)
}

// fillTile is fill for a slot that has a tile.
func (c *compiler) fillTile(s *slot, v operand) {
	switch t, to := v.tile(), s.tile; {
	case t.Rows != to.Rows || t.Columns != to.Columns:
		v.place.failf("%s is a tile of %s here and of %s on another path, but a shape cannot vary at run time; start it with this shape, or use another local",
			s.name, t.Shape(), to.Shape())
	case !holdsAll(to.Elem, t.Elem):
		v.place.failf("%s is a tile of %s here and of %s on another path, and nothing is narrowed silently; start it with this type, or write tile.cast(..., %q)",
			s.name, t.Shape(), to.Shape(), to.Elem)
	}
	c.tileOp(kernel.TileOp{Kind: kernel.TileCopy, Dst: s.tile, Srcs: []*kernel.Tile{c.castTile(v, s.tile.Elem).Tile}}, nil)
}

// retypes reports whether v gives a local a tile of another type or shape on every path, as
// "sum = tile.cast(sum, ...)" does after a loop.
func (c *compiler) retypes(s *scope, v operand) bool {
	return s.slot != nil && s.slot.tile != nil && isTile(v) && v.tile().Shape() != s.slot.tile.Shape() && s.region == c.region && s.frame == c.frame
}

// holdsAll reports whether an element of the type from converts to the type to by itself.
func holdsAll(to, from base.DType) bool {
	if to.Size() >= 4 {
		return kernel.Register(from) <= kernel.Register(to)
	}
	return to == from || !to.IsFloat() && !from.IsFloat() && (&node{elem: from}).fitsIn(to)
}

// broadcast returns the shape that an elementwise operation on these operands has.
func (c *compiler) broadcast(operands []operand) (rows, columns int) {
	var seen []*kernel.Tile
	for _, o := range operands {
		if !isTile(o) {
			continue
		}
		t := o.tile()
		for _, other := range seen {
			if t.Rows != other.Rows && min(t.Rows, other.Rows) > 1 || t.Columns != other.Columns && min(t.Columns, other.Columns) > 1 {
				c.failf("got tiles of %s and %s, want each side to be the same in both, or 1 in one of them; "+
					"give them one shape, or see whether one needs tile.transpose", other.Shape(), t.Shape())
			}
		}
		seen, rows, columns = append(seen, t), max(rows, t.Rows), max(columns, t.Columns)
	}
	return rows, columns
}

// formula computes one element from the operands, in which each tile has become one of its own.
type formula func(operands []operand, row, column *node) value

// elementwise lowers an operation on numbers, some of whose operands are tiles.
func (c *compiler) elementwise(operands []operand, f func([]operand) value) value {
	rows, columns := c.broadcast(operands)
	return c.mapTiles(0, rows, columns, operands, func(elements []operand, _, _ *node) value { return f(elements) })
}

// mapTiles appends a TileMap. Its type is elem, or without one that of what f returns.
func (c *compiler) mapTiles(elem base.DType, rows, columns int, operands []operand, f formula) *tileValue {
	op, at, first := kernel.TileOp{Kind: kernel.TileMap}, c.here(), len(c.nodes)
	row, column := c.result(base.I32), c.result(base.I32)
	row.natural, column.natural = true, true
	var values []*node
	operands = slices.Clone(operands)
	for i, o := range operands {
		if !isTile(o) {
			operands[i].value = c.keep("t", o.value)
			continue
		}
		op.Srcs, values = append(op.Srcs, o.tile()), append(values, c.result(o.tile().Elem))
		operands[i].value = values[len(values)-1]
	}
	var result *node
	outer := c.inFormula
	c.inFormula = true
	body := c.nested(func() {
		n := c.number(c.storable(operand{f(operands, row, column), at}, elem))
		if !elem.Valid() {
			elem = c.elementType(n, c.nodes[first:])
		}
		t := kernel.Register(elem)
		n.demand |= endsIn(t)
		n.endsIn(t)
		result = c.result(elem)
		c.then(func() {
			c.checkFits(n, elem, fmt.Sprintf("a tile of %s", elem), at)
			c.put(&kernel.Assign{Dst: c.variable(result), Value: c.emitAs(n, t)})
		})
	})
	c.inFormula, op.Dst = outer, c.newTile(elem, rows, columns)
	return c.tileOp(op, func(op *kernel.TileOp) {
		op.Each = &kernel.Formula{Row: c.variable(row), Column: c.variable(column), Body: c.emitRegion(body), Result: c.variable(result)}
		for _, v := range values {
			op.Each.Values = append(op.Each.Values, c.variable(v))
		}
	})
}

// elementType returns the type of a tile of n, from the nodes that led to it.
func (c *compiler) elementType(n *node, nodes []*node) base.DType {
	link(nodes)
	spread(nodes, usersOf, func(from, to *node) bool { return to.gather(from) })
	if t := narrowType(n); t.Valid() {
		return t
	}
	return elementOf(max(n.choose(), kernel.I32))
}

// narrowType returns the narrow type that n has, if it only chooses among values of one such
// type and constants that it holds. So a masked tile of f16 stays one.
func narrowType(n *node) (t base.DType) {
	var constants []*constant
	seen := map[*node]bool{n: true}
	for work := []*node{n}; len(work) > 0; work = work[1:] {
		switch n := work[0]; {
		case n.constant != nil:
			constants = append(constants, n.constant)
		case n.selects:
			for _, in := range n.inputs {
				if !seen[in] {
					seen[in], work = true, append(work, in)
				}
			}
		case !n.elem.Valid() || n.elem.Size() >= 4 || t.Valid() && t != n.elem:
			return 0
		default:
			t = n.elem
		}
	}
	for _, k := range constants {
		if t.Valid() && (t.IsFloat() && castConstant(k, t).Float() != k.float || !t.IsFloat() && !k.fits(t)) {
			return 0
		}
	}
	return t
}

func (c *compiler) castTile(o operand, to base.DType) *tileValue {
	t := o.tile()
	if t.Elem == to {
		return o.value.(*tileValue)
	}
	return c.mapTiles(to, t.Rows, t.Columns, []operand{o}, func(elements []operand, _, _ *node) value {
		if to.IsFloat() && kernel.Register(t.Elem) == kernel.F32 {
			return elements[0].value // which the tile's own type rounds
		}
		return c.cast(to, elements[0])
	})
}
