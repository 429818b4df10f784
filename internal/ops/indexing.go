package ops

import (
	"maps"
	"slices"

	"github.com/gorun-gpu/gorun/internal/base"
	"github.com/gorun-gpu/gorun/internal/tensor"
)

var sorting = []Param{{"x", Array, Required}, {"axis", Whole, Optional}, {"descending", Flag, Option}}

var indexing = []Operator{
	{
		Name: "gather", Params: []Param{{"x", Array, Required}, {"indices", Operand, Required}, {"axis", Whole, Optional}}, Types: All,
		Doc: "NumPy's `take`, along axis 0 by default. The indices may be one number. A [block type](ops.md#block-types) gives `f32`", define: gather, Decodes: "x",
	},
	{
		Name: "take_along_axis", Params: []Param{{"x", Array, Required}, {"indices", Array, Required}, {"axis", Whole, Optional}}, Types: All,
		Doc: "for each index, the element at that place along the axis, the last by default. The other axes broadcast", define: takeAlongAxis,
	},
	{
		Name:   "scatter",
		Params: []Param{{"x", Array, Required}, {"indices", Array, Required}, {"values", Operand, Required}, {"axis", Whole, Required}, {"reduce", Text, Option}},
		Types:  All, define: scatter,
		Doc: "`x` with the values where `take_along_axis` would take them. Of several for one place the last stays, or they and `x`'s are " +
			"combined by `\"add\"`, `\"mul\"`, `\"max\"` or `\"min\"`",
	},
	{Name: "sort", Params: sorting, Types: All, Doc: "in order along the last axis by default", define: sort},
	{Name: "argsort", Params: sorting, Types: All, Doc: "the `i32` indices that would `sort` it", define: sort},
	{
		Name: "topk", Params: []Param{{"x", Array, Required}, {"k", Extent, Required}}, Types: All, Form: Pair,
		Doc: "the `k` greatest along the last axis, largest first, and their `i32` indices, the lower first in a tie", define: topk,
	},
	{
		Name: "nonzero", Params: justX, Types: All, Form: Counted,
		Doc: "a list with, for each axis, the `i32` indices of the elements that are not 0. It waits for their count, so it takes only buffers", define: nonzero,
	},
}

// take returns, for each of a list of indices, the part of x at that place along an axis.
func take(x, indices *tensor.Value, axis int, trust string) *tensor.Value {
	outer, length, inner := x.Shape.Around(axis)
	each := indices.Reshape(indices.Count(), tensor.One).Expand(tensor.Shape{outer, indices.Count(), inner})
	return tensor.Gather(x.Reshape(outer, length, inner), each, 1, trust).Reshape(x.Shape.With(axis, indices.Shape...)...)
}

func gather(c *call) *tensor.Value {
	x := c.array("x")
	axis := c.axis(x, 0)
	if _, isNumber := c.args[1].(Number); isNumber {
		return take(x, c.filled("indices", base.I32, nil), axis, tensor.Checked)
	}
	return take(x, c.indices("indices", x), axis, tensor.Checked)
}

// aligned returns the shape that x and its indices broadcast to, but for an axis, along which it has the size 1.
func aligned(x, indices *tensor.Value, axis int) tensor.Shape {
	if x.Rank() == indices.Rank() {
		if shape, ok := x.Shape.With(axis, tensor.One).Broadcast(indices.Shape.With(axis, tensor.One)); ok {
			return shape
		}
	}
	refuse("x and indices: got %s and the indices %s, want as many axes in both, and all but axis %d to broadcast", x, indices, axis)
	return nil
}

func takeAlongAxis(c *call) *tensor.Value {
	x := c.array("x")
	axis, indices := c.axis(x, -1), c.indices("indices", x)
	shape := aligned(x, indices, axis)
	return tensor.Gather(x.Expand(shape.With(axis, x.Shape[axis])), indices.Expand(shape.With(axis, indices.Shape[axis])), axis, tensor.Checked)
}

// pick is a Gather along the last axis, with indices that are known to lie within it.
func pick(x, indices *tensor.Value) *tensor.Value {
	return tensor.Gather(x, indices, x.Rank()-1, tensor.Trusted)
}

func sort(c *call) *tensor.Value {
	x := c.array("x")
	axis, last, order := c.axis(x, -1), x.Rank()-1, tensor.Ascending
	if get(c, "descending", false) {
		order = tensor.Descending
	}
	if c.Name == "sort" && c.limits.Host && x.Type.Size() <= 4 {
		return tensor.Sorted(order, x.Move(axis, last)).Move(last, axis)
	}
	indices := tensor.Sort(order, x.Move(axis, last), x.Shape[axis]).Move(last, axis)
	if c.Name == "argsort" {
		return indices
	}
	return tensor.Gather(x, indices, axis, tensor.Trusted)
}

func topk(c *call) *tensor.Value {
	x, k := c.withAxes("x", 1), get(c, "k", zero)
	length := x.Shape[x.Rank()-1]
	c.need(k, "k: got %v, want 0 or more", k)
	c.need(length.Sub(k), "k: got %v, want at most the %v elements along the last axis of %s", k, length, x)
	indices := tensor.Sort(tensor.Greatest, x, k)
	c.also(indices)
	return pick(x, indices)
}

// after returns x with so many of a number in front, along its last axis.
func after(count tensor.Size, number int, x *tensor.Value) *tensor.Value {
	return padded(x, x.Rank()-1, count, zero, constant(x.Type, number))
}

// combiners has the words for scatter's reduce, PyTorch's among them.
var combiners = map[string]string{
	"add": "add", "sum": "add", "mul": "mul", "prod": "mul", "multiply": "mul", "max": "maximum", "amax": "maximum", "min": "minimum", "amin": "minimum",
}

// scatter never depends on the order of threads.
func scatter(c *call) *tensor.Value {
	x := c.array("x")
	axis, last, indices := c.axis(x, 0), x.Rank()-1, c.indices("indices", x)
	if !aligned(x, indices, axis).Equal(x.Shape.With(axis, tensor.One)) {
		c.want("indices", "sizes that are 1 or those of %s, along all but axis %d", x, axis)
	}
	length, acc := indices.Shape[axis], tensor.Computed(x.Type)
	shape, values := x.Shape.With(axis, length), get[*tensor.Value](c, "values", nil)
	if values == nil {
		values = c.filled("values", x.Type, nil)
	} else if sameType(x, values) != x.Type {
		c.want("values", "the type of %s", x)
	}
	c.admit(indices.Expand(shape))
	values, places := c.expanded("values", values, shape).Move(axis, last), x.Shape[axis]
	lines := x.Move(axis, last)
	keys := tensor.Gather(tensor.Count(places).Expand(lines.Shape), indices.Expand(shape).Move(axis, last), last, tensor.Checked)
	function := ""
	if c.has("reduce") {
		function = combiners[c.choice("reduce", slices.Sorted(maps.Keys(combiners))...)]
	}
	if c.limits.Host {
		return tensor.Scatter(function, x, keys, values, axis)
	}
	// Where many places get a value and only one of those counts, it is quicker for each place to choose than to sort the keys.
	const fewKeys, mostPlacesForEach = 1024, 8
	if function == tensor.Add || function == tensor.Multiply || length.Max() <= fewKeys || places.Max() > mostPlacesForEach*length.Max() {
		keys, values = sortedByKey(keys, values, places)
		return tensor.Scatter(function, x, keys, values, axis)
	}
	value, found := chosenByKey(function, keys, values, places)
	if function != "" {
		value = apply(function, acc, lines, value)
	}
	return apply("where", x.Type, found, value, lines).Move(last, axis)
}

// chosenByKey returns, for each place, the last, the greatest or the least of the values with that key, and whether there is one.
func chosenByKey(function string, keys, values *tensor.Value, places tensor.Size) (value, found *tensor.Value) {
	var rivals []*tensor.Value
	if function != "" {
		rivals = append(rivals, values)
	}
	winner := tensor.Claim(function, keys, places, rivals...)
	return pick(after(tensor.One, 0, values.Cast(tensor.Computed(values.Type))), apply("add", base.I32, winner, constant(base.I32, 1))),
		apply("greater_equal", base.Bool, winner, constant(base.I32, 0))
}

func sortedByKey(keys, values *tensor.Value, places tensor.Size) (_, _ *tensor.Value) {
	length := keys.Shape[keys.Rank()-1]
	if length.Max() <= 1 {
		return keys, values
	}
	if places.Max() <= 1<<16 {
		keys = keys.Cast(base.U16) // since narrow ones sort sooner
	}
	order := tensor.Sort(tensor.Ascending, keys, length)
	return pick(keys, order).Cast(base.I32), pick(values, order)
}

func nonzero(c *call) *tensor.Value {
	x := c.withAxes("x", 1)
	flags := x.Cast(base.Bool).Reshape(x.Count())
	c.Count = tensor.Reduce(tensor.Add, base.I32, flags, 0)
	c.Counted = func(count int) []*tensor.Value {
		rank := onIndices("where", flags, onIndices("sub", tensor.Scan(base.I32, flags, 0), constant(base.I32, 1)), constant(base.I32, -1))
		flat := tensor.Scatter(tensor.Distinct, constant(base.I32, 0).Expand(tensor.ShapeOf(count)), rank, tensor.Count(x.Count()), 0)
		if x.Rank() == 1 {
			return []*tensor.Value{flat}
		}
		lists := make([]*tensor.Value, x.Rank())
		for axis, stride := range x.Shape.Strides() {
			lists[axis] = onIndices("whole_remainder", onIndices("quotient", flat, constant(base.I32, stride)), constant(base.I32, x.Shape[axis]))
		}
		return lists
	}
	return nil
}
