package ops

import (
	"math"
	"slices"
	"strconv"

	"github.com/gorun-gpu/gorun/internal/base"
	"github.com/gorun-gpu/gorun/internal/tensor"
)

var (
	toShape  = []Param{{"x", Array, Required}, {"shape", Extents, Required}}
	joining  = []Param{{"list", Arrays, Required}, {"axis", Whole, Optional}}
	someAxes = []Param{{"x", Array, Required}, {"axis", Wholes, Optional}}
	diagonal = []Param{{"x", Array, Required}, {"k", Extent, Optional}}
)

var movements = []Operator{
	{Name: "reshape", Params: toShape, Types: All, Form: Alias, Doc: "the same memory in a shape of the same count, of which one size may be -1", define: reshape},
	{
		Name: "transpose", Params: []Param{{"x", Array, Required}, {"axes", Wholes, Optional}}, Types: All,
		Doc: "the axes in the listed order; reversed by default", define: transpose,
	},
	{
		Name:   "slice",
		Params: []Param{{"x", Array, Required}, {"axis", Whole, Required}, {"start", Extent, Optional}, {"stop", Extent, Optional}, {"step", Whole, Optional}},
		Types:  All, Doc: "Python's `start:stop:step` along the axis", define: slice,
	},
	{
		Name: "split", Params: []Param{{"x", Array, Required}, {"sizes", Extents, Required}, {"axis", Whole, Optional}}, Types: All, Form: List,
		Doc: "a list of parts along axis 0 by default. One number is the size of each but the last", define: split,
	},
	{Name: "concat", Params: joining, Types: All, Doc: "joined along axis 0 by default", define: concat},
	{Name: "stack", Params: joining, Types: All, Doc: "joined along a new axis, 0 by default", define: stack},
	{Name: "squeeze", Params: someAxes, Types: All, Doc: "without those axes of size 1; by default all of them", define: squeeze},
	{Name: "expand_dims", Params: alongAxis, Types: All, Doc: "with a new axis of size 1, 0 by default", define: expandDims},
	{
		Name: "broadcast_to", Params: toShape, Types: All, Doc: "repeated to the shape",
		define: func(c *call) *tensor.Value { return c.expanded("x", c.array("x"), c.shape("shape")) },
	},
	{
		Name: "tile", Params: []Param{{"x", Array, Required}, {"repetitions", Extents, Required}}, Types: All,
		Doc: "repeated so many times along each of the last axes", define: tile,
	},
	{Name: "flip", Params: someAxes, Types: All, Doc: "reversed along those axes; by default all", define: flip},
	{
		Name: "pad", Params: []Param{{"x", Array, Required}, {"pads", Extents, Required}, {"mode", Text, Option}, {"value", Real, Option}}, Types: All,
		Doc: "as in PyTorch, with so many elements before and after the last axis, then the one before it, and so on; a negative count cuts. " +
			"The mode is `\"constant\"`, with a value of 0 by default, `\"reflect\"`, `\"replicate\"` or `\"circular\"`", define: pad,
	},
	{Name: "tril", Params: diagonal, Types: All, Doc: "each matrix with zeros above its diagonal `k`, 0 by default", define: triangle("less_equal")},
	{Name: "triu", Params: diagonal, Types: All, Doc: "each matrix with zeros below its diagonal `k`, 0 by default", define: triangle("greater_equal")},
}

var makers = []Operator{
	{
		Name: "full", Params: []Param{{"type", Type, Required}, {"shape", Extents, Required}, {"value", Real, Required}}, Types: All, Form: Maker,
		Doc:    "the value in each element",
		define: func(c *call) *tensor.Value { return c.filled("value", get(c, "type", base.NoType), c.shape("shape")) },
	},
	{
		Name: "arange", Params: []Param{{"type", Type, Required}, {"start", Real, Required}, {"stop", Real, Required}, {"step", Real, Optional}}, Types: All, Form: Maker,
		Doc: "the numbers from `start` to before `stop`, 1 apart by default", define: arange,
	},
}

var zero tensor.Size

func reshape(c *call) *tensor.Value {
	x, shape := c.array("x"), slices.Clone(get[tensor.Shape](c, "shape", nil))
	free := slices.IndexFunc(shape, func(s tensor.Size) bool { return s.Is(-1) })
	if free >= 0 {
		shape[free] = tensor.One
	}
	for _, size := range shape {
		c.need(size, "shape: got the size %v, want 0 or more, or -1 for one axis", size)
	}
	fits := shape.Count().Equal(x.Count())
	if free >= 0 {
		shape[free], fits = x.Count().Exact(shape.Count())
	}
	if !fits {
		c.want("shape", "one that holds the %s elements of %s", x.Count(), x)
	}
	_, err := base.Elements(x.Type, shape.Max())
	must(err)
	return x.Reshape(shape...)
}

func transpose(c *call) *tensor.Value {
	x := c.array("x")
	order := count(x.Rank())
	slices.Reverse(order)
	order = slices.Clone(get(c, "axes", order))
	for i, axis := range order {
		if axis < 0 {
			order[i] += x.Rank()
		}
	}
	if !slices.Equal(slices.Sorted(slices.Values(order)), count(x.Rank())) {
		c.want("axes", "a list with each of the %d axes of %s once, counted from 0", x.Rank(), x)
	}
	return x.Permute(order...)
}

func slice(c *call) *tensor.Value {
	x := c.array("x")
	axis, step := c.axis(x, 0), get(c, "step", 1)
	if step == 0 || max(step, -step) > math.MaxInt32 {
		c.want("step", "a whole number other than 0 that fits an i32")
	}
	// Both ends lie from least to most, which are one lower for a slice that goes backwards.
	length := x.Shape[axis]
	least, most := zero, length
	if step < 0 {
		least, most = tensor.Fixed(-1), length.Plus(-1)
	}
	end := func(name string, fallback tensor.Size) tensor.Size {
		if !c.has(name) {
			return fallback
		}
		at := get(c, name, zero)
		if at.IsFixed() && at.Max() < 0 {
			return at.Add(length).AtLeast(least)
		}
		c.need(at, "%s: got %v, want 0 or more from a dimension, which never counts from the end", name, at)
		return at.AtMost(most)
	}
	if step < 0 {
		start := end("start", most)
		return sliced(x, axis, start, start.Sub(end("stop", least)).AtLeast(zero).Over(-step), step)
	}
	start := end("start", least)
	return sliced(x, axis, start, end("stop", most).Sub(start).AtLeast(zero).Over(step), step)
}

// sliced is Slice, with no stride that a lone element would not need.
func sliced(x *tensor.Value, axis int, start, count tensor.Size, step int) *tensor.Value {
	if count.Max() <= 1 {
		step = 1
	}
	return x.Slice(axis, start, count, step)
}

func split(c *call) *tensor.Value {
	const mostParts = 1 << 16
	x := c.array("x")
	axis, sizes := c.axis(x, 0), c.shape("sizes")
	length := x.Shape[axis]
	if _, isList := c.given[1].([]any); !isList {
		each := sizes[0].Max()
		if !length.IsFixed() || !sizes[0].IsFixed() || each < 1 || length.Over(each).Max() > mostParts {
			c.want("sizes", "a list of sizes, or for an axis that is fixed one size that makes 1 to %d parts of %s", mostParts, x)
		}
		for sizes = nil; len(sizes) == 0 || len(sizes)*each < length.Max(); {
			sizes = append(sizes, tensor.Fixed(min(each, length.Max()-len(sizes)*each)))
		}
	}
	if !tensor.Sum(sizes...).Equal(length) || len(sizes) == 0 {
		c.want("sizes", "sizes that add up to the %s along axis %d of %s", length, axis, x)
	}
	start := zero
	for _, size := range sizes {
		c.also(x.Slice(axis, start, size, 1))
		start = start.Add(size)
	}
	return nil
}

// joined concatenates parts of one type that differ only along an axis.
func joined(parts []*tensor.Value, axis int) *tensor.Value {
	t, cast := sameType(parts...), make([]*tensor.Value, len(parts))
	for i, part := range parts {
		cast[i] = part.Cast(t)
	}
	return tensor.Concat(cast, axis)
}

func concat(c *call) *tensor.Value {
	list := get[[]*tensor.Value](c, "list", nil)
	first := list[0]
	axis := c.axis(first, 0)
	for _, x := range list {
		if sameType(first, x); x.Rank() != first.Rank() || !x.Shape.With(axis).Equal(first.Shape.With(axis)) {
			panic(clash{first, x, "shapes that differ only along axis " + strconv.Itoa(axis)})
		}
	}
	return joined(list, axis)
}

func withAxis(x *tensor.Value, axis int) *tensor.Value {
	return x.Reshape(slices.Insert(slices.Clone(x.Shape), axis, tensor.One)...)
}

func stack(c *call) *tensor.Value {
	list := slices.Clone(get[[]*tensor.Value](c, "list", nil))
	first := list[0]
	axis := c.resolve("axis", get(c, "axis", 0), first.Rank()+1, first)
	for i, x := range list {
		if sameType(first, x); !x.Shape.Equal(first.Shape) {
			panic(clash{first, x, "one shape"})
		}
		list[i] = withAxis(x, axis)
	}
	return joined(list, axis)
}

func squeeze(c *call) *tensor.Value {
	x := c.array("x")
	shape := x.Shape
	for _, axis := range slices.Backward(c.axes("axis", x)) {
		if shape[axis].Is(1) {
			shape = shape.With(axis)
		} else if c.has("axis") {
			c.want("axis", "axes of %s that have the size 1", x)
		}
	}
	return x.Reshape(shape...)
}

func expandDims(c *call) *tensor.Value {
	x := c.array("x")
	return withAxis(x, c.resolve("axis", get(c, "axis", 0), x.Rank()+1, x))
}

func tile(c *call) *tensor.Value {
	x, repetitions := c.array("x"), c.shape("repetitions")
	if len(repetitions) > base.MaxRank {
		c.want("repetitions", "at most %d", base.MaxRank)
	}
	rank := max(x.Rank(), len(repetitions))
	padded := func(s tensor.Shape) tensor.Shape {
		return slices.Concat(slices.Repeat(tensor.Shape{tensor.One}, rank-len(s)), s)
	}
	var spaced, repeated, shape tensor.Shape
	for axis, size := range padded(x.Shape) {
		times := padded(repetitions)[axis]
		spaced, repeated, shape = append(spaced, tensor.One, size), append(repeated, times, size), append(shape, times.Mul(size))
	}
	return x.Reshape(spaced...).Expand(repeated).Reshape(shape...)
}

func flipped(x *tensor.Value, axes ...int) *tensor.Value {
	strides, offset := x.Shape.Strides(), zero
	for _, axis := range axes {
		offset, strides[axis] = offset.Add(strides[axis].Mul(x.Shape[axis].Plus(-1))), strides[axis].Times(-1)
	}
	return x.View(x.Shape, strides, offset)
}

func flip(c *call) *tensor.Value {
	x := c.array("x")
	return flipped(x, c.axes("axis", x)...)
}

// padded returns x with a value, which has no axes, before and after one axis.
func padded(x *tensor.Value, axis int, before, after tensor.Size, value *tensor.Value) *tensor.Value {
	parts := []*tensor.Value{value.Expand(x.Shape.With(axis, before)), x, value.Expand(x.Shape.With(axis, after))}
	if parts = slices.DeleteFunc(parts, func(v *tensor.Value) bool { return v != x && v.Shape[axis].Is(0) }); len(parts) == 1 {
		return x
	}
	return tensor.Concat(parts, axis)
}

func pad(c *call) *tensor.Value {
	x, pads := c.array("x"), get[tensor.Shape](c, "pads", nil)
	mode := c.choice("mode", "constant", "reflect", "replicate", "circular")
	if len(pads)%2 != 0 || len(pads) > 2*x.Rank() {
		c.want("pads", "two counts for each of up to %d axes of %s, from the last on", x.Rank(), x)
	}
	if mode != "constant" && c.has("value") {
		c.want("value", "none in the mode %q", mode)
	}
	value := c.filled("value", x.Type, nil)
	for i := 0; i < len(pads); i += 2 {
		axis := x.Rank() - 1 - i/2
		before, after := pads[i].AtLeast(zero), pads[i+1].AtLeast(zero)
		cut := before.Sub(pads[i])
		length := x.Shape[axis].Sub(cut).Sub(after.Sub(pads[i+1]))
		c.need(length, "pads: got %v and %v for an axis of %v, want to cut no more than it has", pads[i], pads[i+1], x.Shape[axis])
		x = x.Slice(axis, cut, length, 1)
		most, last := before.AtLeast(after), length.Plus(-1)
		place, end := onIndices("sub", tensor.Count(length.Add(before).Add(after)), constant(base.I32, before)), constant(base.I32, last)
		switch {
		case most.Is(0):
		case mode == "constant":
			x = padded(x, axis, before, after, value)
		case mode == "reflect":
			c.need(last.Sub(most), "pads: got %v for an axis of %v, want less than that to reflect", most, length)
			x = take(x, onIndices("sub", end, onIndices("abs", onIndices("sub", end, onIndices("abs", place)))), axis, tensor.Trusted)
		case mode == "replicate":
			c.need(last, "got an empty axis, want an element to replicate")
			x = take(x, onIndices("minimum", onIndices("maximum", place, constant(base.I32, 0)), end), axis, tensor.Trusted)
		default:
			c.need(length.Sub(most), "pads: got %v for an axis of %v, want at most that to go round", most, length)
			x = take(x, onIndices("whole_remainder", place, constant(base.I32, length)), axis, tensor.Trusted)
		}
	}
	return x
}

func triangle(keeps string) func(*call) *tensor.Value {
	return func(c *call) *tensor.Value {
		x := c.withAxes("x", 2)
		rows, columns := x.Shape[x.Rank()-2], x.Shape[x.Rank()-1]
		k := get(c, "k", zero).AtMost(tensor.Fixed(math.MaxInt32)).AtLeast(tensor.Fixed(math.MinInt32))
		above := apply("sub", base.I32, tensor.Count(columns), tensor.Count(rows).Reshape(rows, tensor.One))
		return apply("where", x.Type, apply(keeps, base.Bool, above, constant(base.I32, k)), x, constant(tensor.Computed(x.Type), 0))
	}
}

func arange(c *call) *tensor.Value {
	t, given := get(c, "type", base.NoType), get(c, "step", Number{Value: 1.0})
	step, known := literal(given)
	if !known || step == 0 || math.IsNaN(step) || math.IsInf(step, 0) || !t.IsFloat() && step != math.Trunc(step) {
		c.want("step", "a number other than 0, and for integers a whole one")
	}
	var length tensor.Size
	from, fixedStart := literal(c.given[1])
	to, fixedStop := literal(c.given[2])
	start, wholeStart := readExtent(c.given[1])
	stop, wholeStop := readExtent(c.given[2])
	whole, wholeStep := readWhole(given)
	switch n := math.Ceil((to - from) / step); {
	case fixedStart && fixedStop && math.Abs(n) <= base.MaxSize:
		length = tensor.Fixed(max(int(n), 0))
	case wholeStart && wholeStop && wholeStep && whole > 0:
		length = stop.Sub(start).AtLeast(zero).Over(whole)
	case wholeStart && wholeStop && wholeStep:
		length = start.Sub(stop).AtLeast(zero).Over(-whole)
	default:
		refuse("got %s to %s by %s, want finite numbers, or whole numbers and dimensions", describe(c.given[1]), describe(c.given[2]), describe(given))
	}
	acc, function := tensor.Computed(t), "add"
	first := tensor.Fill(acc, nil, c.number("start", t, 0))
	if length.Max() > 1 {
		last := Number{Value: from + float64(length.Max()-1)*step}
		if !length.IsFixed() {
			last.Value = stop.Plus(-1).AtLeast(zero)
		}
		_, err := fit(last, t)
		must(base.Prefix(err, "the last number"))
	} else {
		step = 0
	}
	if step < 0 {
		function, step = "sub", -step
	}
	by, err := fit(Number{Value: step}, acc)
	must(base.Prefix(err, "step"))
	return apply(function, t, first, apply("mul", acc, tensor.Count(length).Cast(acc), tensor.Fill(acc, nil, by)))
}
