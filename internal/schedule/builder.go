package schedule

import (
	"fmt"
	"slices"

	"github.com/gorun-gpu/gorun/internal/base"
	"github.com/gorun-gpu/gorun/internal/tensor"
)

// lanes is how many elements a wide access moves.
const lanes = 4

// slot is a number, a condition or a buffer of a formula: a kernel's argument, an input, or a step's result.
type slot struct {
	id  int
	arg *Arg
	by  *step
	// late is set if it depends on what the kernel computes. Varies has a bit for each coordinate that it depends on.
	late   bool
	varies uint8
	// pace is the coordinate with which an integer rises by 1.
	pace *slot
	// read is set for an element as it is in memory.
	read *access
}

// step is one operation of kernels/formula.lua.
type step struct {
	kind     string
	typ      base.DType
	constant any
	from, to []*slot
}

// access is up to four neighbouring elements of an array, from an index on, which are read where a condition holds.
type access struct {
	array *tensor.Value
	at    index
	guard *slot
	lanes [lanes]*slot
}

// frame is how a kernel names the elements of a value: by coordinates of these sizes, and with these strides.
type frame struct{ sizes, strides []tensor.Size }

func dense(sizes ...tensor.Size) frame { return frame{sizes, tensor.Shape(sizes).Strides()} }

// in returns the frame with its coordinates in another order.
func (f frame) in(order ...int) (g frame) {
	for _, axis := range order {
		g.sizes, g.strides = append(g.sizes, f.sizes[axis]), append(g.strides, f.strides[axis])
	}
	return g
}

// builder turns values into the steps that compute single elements. Equal steps are made once, so
// what the four lanes of a wide formula share falls out by itself.
type builder struct {
	*scheduler
	slots int
	known map[string][]*slot
	// inputs are the coordinates, at is the element that they name, and givens are what the kernel computes.
	inputs, givens []*slot
	at             index
	elements       map[element]*slot
	accesses       map[element]*access
	reads          []*access

	// The anchor's element here is given, unless it is instead that of another value.
	anchor, instead *tensor.Value
	here            index
	given           *slot
	// load, if set, may supply what would be read.
	load func(*access) *slot
	// checked is set if a step may fault. Those in checks stay even if nothing needs their results.
	checked bool
	checks  []*step
}

type element struct {
	of    *tensor.Value
	at    string
	guard *slot
}

// newBuilder starts a formula. If it is wide, the last coordinate is a multiple of 4, and three more follow it.
func (s *scheduler) newBuilder(f frame, wide bool) *builder {
	b := &builder{scheduler: s, known: map[string][]*slot{}, elements: map[element]*slot{}, accesses: map[element]*access{}}
	coordinates := make([]index, len(f.sizes))
	for axis, size := range f.sizes {
		in := b.newSlot()
		in.pace, in.varies, b.inputs = in, 1<<axis, append(b.inputs, in)
		coordinates[axis] = variable(in, size, wide && axis == len(f.sizes)-1)
	}
	b.at = b.combine(coordinates, f.strides...)
	return b
}

func (b *builder) newSlot() *slot {
	b.slots++
	return &slot{id: b.slots}
}

func (b *builder) newGiven() *slot {
	s := b.newSlot()
	s.late, b.givens = true, append(b.givens, s)
	return s
}

func (b *builder) step(kind string, results int, t base.DType, constant any, from ...*slot) []*slot {
	key := fmt.Append(nil, kind, t, constant)
	for _, s := range from {
		key = append(key, 0, byte(s.id), byte(s.id>>8), byte(s.id>>16))
	}
	if to := b.known[string(key)]; to != nil {
		return to
	}
	st := &step{kind: kind, typ: t, constant: constant, from: from}
	for range results {
		to := b.newSlot()
		for _, s := range from {
			to.late, to.varies = to.late || s.late, to.varies|s.varies
		}
		to.by, st.to = st, append(st.to, to)
	}
	b.known[string(key)] = st.to
	return st.to
}

func (b *builder) apply(kind string, from ...*slot) *slot {
	return b.step(kind, 1, base.NoType, nil, from...)[0]
}

func (b *builder) literal(n int) *slot { return b.step("literal", 1, base.NoType, n)[0] }

// argument returns the slot of a kernel's argument.
func (b *builder) argument(arg Arg) *slot {
	key := arg.key()
	if b.known[key] == nil {
		s := b.newSlot()
		s.arg, b.known[key] = &arg, []*slot{s}
	}
	return b.known[key][0]
}

func (b *builder) size(s tensor.Size) *slot { return b.argument(sizeArg(s)) }

// both returns the conjunction of two conditions, where nil is true.
func (b *builder) both(c, d *slot) *slot {
	switch {
	case c == nil:
		return d
	case d == nil:
		return c
	}
	return b.apply("both", c, d)
}

// element returns element i of v. Where the guard fails, nothing is read and the result means nothing.
func (b *builder) element(v *tensor.Value, i index, guard *slot) *slot {
	key := element{v, i.key(), guard}
	if b.elements[key] == nil {
		b.elements[key] = b.compute(v, i, guard)
	}
	return b.elements[key]
}

func (b *builder) compute(v *tensor.Value, i index, guard *slot) *slot {
	switch {
	case b.held[v] != nil:
		return b.element(b.held[v], i, guard)
	case v == b.anchor && b.instead != nil:
		return b.step("map", 1, v.Type, "same", b.element(b.instead, i, guard))[0]
	case v == b.anchor && (v.Op != tensor.OpView || i.key() == b.here.key()): // a view may be needed elsewhere too
		return b.rounded(v, b.step("map", 1, v.Type, "same", b.given)[0])
	}
	switch v.Op {
	case tensor.OpRead:
		return b.read(v, i, guard)
	case tensor.OpFill:
		return b.argument(Arg{Type: v.Type, Number: v.Number})
	case tensor.OpCount:
		return b.step("map", 1, v.Type, "same", b.integer(i))[0]
	case tensor.OpView:
		return b.element(v.Args[0], b.through(v, i), guard)
	case tensor.OpConcat:
		return b.choose(v, i, guard)
	case tensor.OpGather:
		return b.gather(v, i, guard)
	}
	args := make([]*slot, len(v.Args))
	for at, arg := range v.Args {
		args[at] = b.element(arg, i, guard)
	}
	if v.Own == nil {
		return b.rounded(v, b.step("map", 1, v.Type, v.Function, args...)[0])
	}
	result := b.step("own", 1, v.Type, v.Own, args...)[0]
	if b.checked = b.checked || v.NeedsChecks(); guard != nil && v.NeedsChecks() {
		result = b.step("own_if", 1, v.Type, v.Own, append([]*slot{guard}, args...)...)[0]
	}
	return b.rounded(v, result)
}

// rounded returns v's element, so that all its readers see one number. If it ends in a product, a sum would else take that unrounded,
// and s - floor(s) could be negative. A narrow float is rounded by its cast.
func (b *builder) rounded(v *tensor.Value, element *slot) *slot {
	product := v.Own != nil || v.Op == tensor.OpNormalize || v.Op == tensor.OpAttention ||
		v.Op == tensor.OpMap && slices.Contains([]string{"mul", "square", "gelu_f64"}, v.Function)
	if !product || v.Type != base.F32 && v.Type != base.F64 {
		return element
	}
	return b.step("map", 1, v.Type, "rounded", element)[0]
}

// through returns which element of its source a view has as element i.
func (b *builder) through(view *tensor.Value, i index) index {
	var sizes, strides []tensor.Size
	for _, run := range view.Runs() {
		sizes, strides = append(sizes, run.Size), append(strides, run.Stride)
	}
	return b.combine(b.coordinates(i, sizes...), strides...).shifted(view.Offset)
}

func (b *builder) read(array *tensor.Value, i index, guard *slot) *slot {
	key := element{array, i.inLane(0).key(), guard}
	a := b.accesses[key]
	if a == nil {
		a = &access{array: array, at: i.inLane(0), guard: guard}
		b.accesses[key], b.reads = a, append(b.reads, a)
	}
	if a.lanes[i.lane] != nil {
		return a.lanes[i.lane]
	}
	if base.IsBlock(array.Type) {
		a.lanes[i.lane] = b.decode(a, i)
		return a.lanes[i.lane]
	}
	if b.load != nil {
		if a.lanes[i.lane] = b.load(a); a.lanes[i.lane] != nil {
			return a.lanes[i.lane]
		}
	}
	read := func(kind string, results int, i index) []*slot {
		from := []*slot{b.argument(readArg(array)), b.integer(i)}
		if guard != nil {
			kind, from = kind+"_if", append(from, guard)
		}
		return b.step(kind, results, tensor.Computed(array.Type), nil, from...)
	}
	s := read("read", 1, i)[0]
	if s.read, a.lanes[i.lane] = a, s; !slices.Contains(a.lanes[:], nil) {
		wide := read("read4", lanes, a.at)[0].by
		wide.to = a.lanes[:]
		for _, lane := range a.lanes {
			lane.by = wide
		}
	}
	return s
}

// choose returns an element of a Concat. Each part is read only where it is the one.
func (b *builder) choose(v *tensor.Value, i index, guard *slot) (chosen *slot) {
	outer, end, inner := v.Shape.Around(v.Axis)
	c := b.coordinates(i, outer, end, inner)
	for _, part := range slices.Backward(v.Args) {
		length := part.Shape[v.Axis]
		end = end.Sub(length)
		along := c[1].shifted(end.Times(-1))
		low, high, known := along.bounds()
		if length.Is(0) || known && (high.Max() < 0 || low.Sub(length).Min() >= 0) {
			continue
		}
		along, inside := b.restrict(along, length)
		s := b.element(part, b.combine([]index{c[0], along, c[2]}, length.Mul(inner), inner, tensor.One), b.both(guard, inside))
		if chosen != nil && inside != nil {
			s = b.apply("choose", inside, s, chosen)
		}
		chosen = s
	}
	if chosen == nil { // no element is ever asked for
		return b.step("map", 1, v.Type, "same", b.literal(0))[0]
	}
	return chosen
}

func (b *builder) gather(v *tensor.Value, i index, guard *slot) *slot {
	x, indices := v.Args[0], v.Args[1]
	outer, count, inner := v.Shape.Around(v.Axis)
	c, length, place := b.coordinates(i, outer, count, inner), x.Shape[v.Axis], b.element(indices, i, guard)
	if v.Function == tensor.Checked {
		from := []*slot{place, b.argument(Arg{Type: base.U8, Array: anyArray, Axes: tensor.Shape{length, {}}})}
		if guard != nil {
			from = append(from, guard)
		}
		checked := b.step("place", 2, tensor.Computed(indices.Type), indices.Type.IsSigned(), from...)
		place, guard, b.checked, b.checks = checked[0], b.both(guard, checked[1]), true, append(b.checks, checked[0].by)
	} else {
		place = b.apply("confine", place, b.size(length))
	}
	c[1] = variable(place, length, false)
	return b.element(x, b.combine(c, length.Mul(inner), inner, tensor.One), guard)
}
