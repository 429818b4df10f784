package front

import (
	"slices"

	lua "github.com/yuin/gopher-lua"
	"github.com/yuin/gopher-lua/ast"

	"github.com/gorun-gpu/gorun/internal/kernel"
)

// maxTableDepth bounds the tables within each other that a slot holds.
const maxTableDepth = 32

// slot is a place whose value differs from path to path: a local, a field, a helper's
// result or that of "c and a or b". It has a variable for each number in the value.
// The first value that it gets decides its form.
type slot struct {
	name   string // as messages have it
	lesson lesson
	born   int
	depth  int
	// optional says that on some path it may have no value, and then holds zeros.
	optional bool
	// cleared has the steps that set its variables, and those of its fields, at first.
	cleared *[]step

	// One of these is set. A fixed value has been the same on every path so far.
	fixed  value
	number *node
	part   *memory // whose indices are variables
	tile   *kernel.Tile
	fields map[lua.LValue]*slot

	keys []lua.LValue
	meta *lua.LTable
	// current is the table that it has held since then, unless paths have joined.
	current *table
	since   moment
	// copies lists the tables that went in, and tables those that were made from it.
	copies []*copying
	tables []*table
}

func (c *compiler) newSlot(name string, l lesson, cleared *[]step) *slot {
	return &slot{name: name, lesson: l, born: c.now().time, cleared: cleared}
}

// declareSlot returns a slot that later statements may fill.
func (c *compiler) declareSlot(name string, l lesson) *slot {
	s := c.newSlot(name, l, new([]step))
	c.then(func() {
		for _, clear := range *s.cleared {
			clear()
		}
	})
	return s
}

// isCompound reports whether v is a table, a tile or a part of a buffer.
func isCompound(v value) bool {
	m, ok := v.(*memory)
	return isTable(v) || isTile(operand{value: v}) || ok && len(m.indices) > 0
}

func (s *slot) empty() bool {
	return s.fixed == nil && s.number == nil && s.part == nil && s.tile == nil && s.fields == nil
}

// mayFix reports whether v can stay as it is in s, for as long as nothing else comes.
func (c *compiler) mayFix(s *slot, v value) bool {
	switch v := v.(type) {
	case *node, *choice, *tileValue:
		return false
	case *memory:
		return len(v.indices) == 0
	case *table:
		return v.born.time < s.born && !s.optional && !c.lessons[s.lesson]
	case *constant, bool, *lua.LTable:
		return !s.optional && !c.lessons[s.lesson]
	}
	return true
}

func identical(a, b value) bool {
	x, xConstant := a.(*constant)
	y, yConstant := b.(*constant)
	return a == b || xConstant && yConstant && x.floaty == y.floaty && x.String() == y.String()
}

// fill appends the statements that put v in s.
func (c *compiler) fill(s *slot, v operand) {
	c.spend(1)
	switch v.value.(type) {
	case nothing, *maybe, *maybeCompound, *optional:
		v.refuse("a value on every path for " + s.name)
	}
	if s.empty() {
		c.form(s, v)
	}
	m, _ := v.value.(*memory)
	switch {
	case s.fixed != nil && identical(s.fixed, v.value):
	case s.fixed != nil && (isScalar(s.fixed) && isScalar(v.value) || isTable(s.fixed) && isTable(v.value)):
		c.learn(s.lesson)
	case s.number != nil && isScalar(v.value) && (len(s.number.inputs) == 0 || s.number.boolean == isBoolean(v.value)):
		c.assign(s.number, c.node(v.value), v.place)
	case s.part != nil && m != nil && m.Memory == s.part.Memory && len(m.indices) == len(s.part.indices):
		for i, index := range m.indices {
			c.assign(s.part.indices[i], index, v.place)
		}
	case s.tile != nil && isTile(v):
		c.fillTile(s, v)
	case s.fields != nil && isTable(v.value):
		c.fillTable(s, v)
	default:
		v.place.failf("%s is %s here and %s on another path, but only numbers, booleans, tiles, the indices of a part and tables of them "+
			"can vary at run time", s.name, describe(v.value), describe(s.sample()))
	}
}

// sample returns a value of the kind that s holds.
func (s *slot) sample() value {
	switch {
	case s.number != nil:
		return s.number
	case s.part != nil:
		return s.part
	case s.tile != nil:
		return &tileValue{Tile: s.tile}
	case s.fields != nil:
		return &table{}
	}
	return s.fixed
}

// form makes an empty slot fit v.
func (c *compiler) form(s *slot, v operand) {
	variable := func() *node {
		n := c.newVariable("field")
		*s.cleared = append(*s.cleared, c.clear(n))
		return n
	}
	switch {
	case c.mayFix(s, v.value):
		if f, ok := v.value.(*function); ok && s.optional && f.scope != nil {
			v.place.failf("%s is a function of the kernel's on only some paths; give the local a first value", s.name)
		}
		s.fixed = v.value
	case isScalar(v.value):
		s.number = variable()
	case isTile(v):
		c.formTile(s, v.tile())
	case isTable(v.value):
		if s.depth == maxTableDepth {
			v.place.failf("a table that varies at run time may not hold itself, or tables more than %d deep", maxTableDepth)
		}
		s.keys, s.meta, s.fields = slices.Clone(c.rawKeys(v.value)), metatable(v.value), map[lua.LValue]*slot{}
		for _, key := range s.keys {
			s.fields[key] = &slot{
				name: "the field " + keyName(key), lesson: s.lesson.within(keyName(key)),
				born: s.born, depth: s.depth + 1, optional: s.optional, cleared: s.cleared,
			}
		}
	default:
		part := *v.value.(*memory)
		part.indices = slices.Clone(part.indices)
		for i := range part.indices {
			part.indices[i] = variable()
		}
		s.part = &part
	}
}

func (c *compiler) fillTable(s *slot, v operand) {
	const cure = "so it cannot vary at run time; give both the same keys and metatable"
	keys := c.rawKeys(v.value)
	for _, key := range slices.Concat(keys, s.keys) {
		if s.fields[key] == nil || len(keys) != len(s.keys) && !slices.Contains(keys, key) {
			v.place.failf("%s has the field %s on only some paths, %s", s.name, keyName(key), cure)
		}
	}
	if metatable(v.value) != s.meta {
		v.place.failf("%s has another metatable here than on another path, %s", s.name, cure)
	}
	for _, key := range s.keys {
		c.fill(s.fields[key], operand{c.rawField(v.value, key), v.place})
	}
	t, own := v.value.(*table)
	if s.current = nil; own {
		c.holdIn(s, t)
	} else {
		t = &table{captured: true}
	}
	copied := &copying{t, s, c.now()}
	t.copies, s.copies = append(t.copies, copied), append(s.copies, copied)
}

func (c *compiler) holdIn(s *slot, t *table) {
	if s.current, s.since = t, c.now(); !slices.Contains(t.holders, s) {
		t.holders = append(t.holders, s)
	}
}

// contents returns what s holds at the present statement.
func (c *compiler) contents(s *slot) value {
	c.spend(1)
	switch {
	case s.fixed != nil:
		return s.fixed
	case s.number != nil:
		return c.hold("t", s.number)
	case s.tile != nil:
		return c.copyTile(s.tile)
	case s.part != nil:
		part := *s.part
		part.indices = slices.Clone(part.indices)
		for i, index := range part.indices {
			part.indices[i] = c.hold("t", index)
		}
		return &part
	case s.current != nil && s.since.precedes() && s.since.cycle == c.cycle:
		return s.current
	}
	values := make([]value, len(s.keys))
	for i, key := range s.keys {
		values[i] = c.contents(s.fields[key])
	}
	t := c.newTable(s.lesson.within("contents"))
	t.meta, t.from, s.tables = s.meta, s, append(s.tables, t)
	for i, key := range s.keys {
		c.addField(t, key, operand{values[i], c.here()})
	}
	c.holdIn(s, t)
	return t
}

// postpone makes all that went into s count as going in now, as a helper's results do.
func (c *compiler) postpone(s *slot) {
	for _, copied := range s.copies {
		copied.when = c.now()
	}
	for _, f := range s.fields {
		c.postpone(f)
	}
}

// maybeCompound is "c and t", for a table or a part t: the contents of a slot where
// ok holds, else false.
type maybeCompound struct {
	ok   *node
	slot *slot
}

func mayBeCompound(v value) bool {
	_, partial := v.(*maybeCompound)
	return partial || isCompound(v)
}

// andCompound lowers "cond and right", where effects has computed right since the time began.
func (c *compiler) andCompound(cond *node, right operand, effects *region, syntax ast.Expr, began int) value {
	m := &maybeCompound{c.hold("c", cond), c.declareSlot("this 'and'", lesson{syntax, "and"})}
	m.slot.born = began // since what effects makes is not there on every path
	ok := c.fillWithin(effects, m.slot, right)
	m.ok = c.hold("c", c.logic(kernel.And, c.guarded(m.ok, effects, &ok), ok))
	return m
}

// orCompound lowers "c and t or rhs".
func (c *compiler) orCompound(m *maybeCompound, rhs ast.Expr) value {
	s := c.declareSlot("this 'or'", lesson{rhs, "or"})
	c.branch(m.ok, c.nested(func() { c.fill(s, operand{c.contents(m.slot), c.here()}) }), nil)
	var right operand
	effects := c.nested(func() { right = c.operand(rhs) })
	if isMissing(right.value) {
		return c.orMissing(c.unless(m.ok, effects), c.contents(s), rhs)
	}
	ok := c.fillWithin(effects, s, right)
	cond := c.unless(m.ok, effects, &ok)
	if _, partial := right.value.(*maybeCompound); partial {
		return &maybeCompound{c.hold("c", c.logic(kernel.Or, cond, ok)), s}
	}
	return c.contents(s)
}

// fillWithin fills s at the end of a region. It returns whether v is there.
func (c *compiler) fillWithin(r *region, s *slot, v operand) (ok *node) {
	outer := c.region
	c.region, ok = r, c.node(true)
	if m, partial := v.value.(*maybeCompound); partial {
		ok, v.value = m.ok, c.contents(m.slot)
	}
	c.fill(s, v)
	c.region = outer
	return ok
}
