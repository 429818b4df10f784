package ops

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/gorun-gpu/gorun/internal/base"
	"github.com/gorun-gpu/gorun/internal/tensor"
)

// call is what a definition works with. It takes arguments by their parameters' names. Its
// methods fail by panicking with a refusal.
type call struct {
	*Operator
	Call
	limits Limits
	// For each parameter: what the caller gave, and that as its Kind has it.
	given, args []any
}

type refusal struct{ error }

func refuse(format string, args ...any) { panic(refusal{base.Invalidf(format, args...)}) }

// clash is a refusal of two values, which Apply names if they are arguments.
type clash struct {
	x, y *tensor.Value
	want string
}

func (c *call) explain(k clash) error {
	err := base.Invalidf("got %s and %s, want %s", k.x, k.y, k.want)
	x := c.nameOf(k.x, "")
	if y := c.nameOf(k.y, x); x != "" && y != "" {
		return base.Prefix(err, "%s and %s", x, y)
	}
	return err
}

// nameOf returns that of an argument which v is, or is made from alone, unless it is taken.
func (c *call) nameOf(v *tensor.Value, taken string) string {
	for len(v.Args) == 1 {
		v = v.Args[0]
	}
	for i, given := range c.given {
		if items, _ := given.([]any); slices.Contains(items, any(v)) {
			return fmt.Sprintf("%s[%d]", c.Params[i].Name, 1+slices.Index(items, any(v)))
		} else if array, _ := given.(*tensor.Value); array == v && c.Params[i].Name != taken {
			return c.Params[i].Name
		}
	}
	return ""
}

func must(err error) {
	if err != nil {
		panic(refusal{err})
	}
}

func (c *call) place(name string) int {
	return slices.IndexFunc(c.Params, func(p Param) bool { return p.Name == name })
}

func (c *call) has(name string) bool { return c.args[c.place(name)] != nil }

// get returns an argument, or the fallback if it was left out.
func get[T any](c *call, name string, fallback T) T {
	if v, ok := c.args[c.place(name)].(T); ok {
		return v
	}
	return fallback
}

func (c *call) want(name, what string, args ...any) {
	refuse("%s: got %s, want %s", name, describe(c.given[c.place(name)]), fmt.Sprintf(what, args...))
}

// also adds a result after the first.
func (c *call) also(v *tensor.Value) { c.Values = append(c.Values, v) }

// need refuses the call, or each run, in which slack is negative. A size among the arguments stands for its value.
func (c *call) need(slack tensor.Size, format string, args ...any) {
	switch {
	case slack.Max() < 0:
		refuse(format, args...)
	case slack.Min() < 0:
		c.Rules = append(c.Rules, tensor.Rule{Slack: slack, Format: c.Name + ": " + format, Args: args})
	}
}

// admit refuses an array that no kernel of the device can take.
func (c *call) admit(v *tensor.Value) {
	if c.Form == Alias {
		return
	}
	must(c.limits.Check(v.Type, v.Shape))
	if slices.Contains(c.limits.Lacks, v.Type) {
		must(base.Errorf(base.Unsupported, "%s is of a type that %s lacks; cast it on another device, or make it narrower", v, c.limits.Device))
	}
}

// admitArgument is admit for the array that a parameter got.
func (c *call) admitArgument(p Param, v *tensor.Value) {
	if base.IsBlock(v.Type) && c.Form != Alias && p.Name != c.Decodes {
		must(base.Errorf(base.Unsupported, "%s: got %s, but only cast, gather, reshape and the weights b of matmul take a block type; cast it first", p.Name, v))
	}
	c.admit(v)
}

// array returns an argument that must be of one of the operator's types, or nil if it was left out.
func (c *call) array(name string) *tensor.Value {
	v := get[*tensor.Value](c, name, nil)
	if v != nil && !c.Types.Has(v.Type) {
		c.want(name, "%s type; cast it first", map[Types]string{Floats: "a float", Integers: "an integer"}[c.Types])
	}
	return v
}

// withAxes is array, for one that has at least so many axes.
func (c *call) withAxes(name string, least int) *tensor.Value {
	v := c.array(name)
	if v.Rank() < least {
		c.want(name, "at least %s", map[int]string{1: "one axis", 2: "two axes", 3: "three axes"}[least])
	}
	return v
}

// indices returns an argument that must be of an integer type.
func (c *call) indices(name string, x *tensor.Value) *tensor.Value {
	v := get[*tensor.Value](c, name, nil)
	if v.Type.IsFloat() || v.Type == base.Bool {
		refuse("%[2]s: got %[1]s and the %[2]s %[3]s, want %[2]s of an integer type", x, name, v)
	}
	return v
}

// resolve returns one of rank axes of x, which counts from the end if it is negative.
func (c *call) resolve(name string, axis, rank int, x *tensor.Value) int {
	switch {
	case rank == 0:
		refuse("%s: got %s, want at least one axis", cmp.Or(c.nameOf(x, ""), "x"), x)
	case axis < -rank || axis >= rank:
		c.want(name, "a whole number from %d to %d for %s", -rank, rank-1, x)
	}
	return (axis + rank) % rank
}

// axis returns the argument "axis" as one of x's.
func (c *call) axis(x *tensor.Value, fallback int) int {
	return c.resolve("axis", get(c, "axis", fallback), x.Rank(), x)
}

// axes returns a list of different axes of x, in order. By default it has them all.
func (c *call) axes(name string, x *tensor.Value) []int {
	axes := slices.Clone(get(c, name, count(x.Rank())))
	for i, axis := range axes {
		axes[i] = c.resolve(name, axis, x.Rank(), x)
	}
	if slices.Sort(axes); len(slices.Compact(slices.Clone(axes))) < len(axes) {
		c.want(name, "each axis of %s at most once", x)
	}
	return axes
}

// shape returns an argument whose sizes must not be negative.
func (c *call) shape(name string) tensor.Shape {
	shape := get[tensor.Shape](c, name, nil)
	for _, size := range shape {
		c.need(size, "%s: got the size %v, want 0 or more", name, size)
	}
	return shape
}

// choice returns an argument that must be one of some words, the first by default.
func (c *call) choice(name string, words ...string) string {
	word := get(c, name, words[0])
	if !slices.Contains(words, word) {
		must(base.Unknown(name, word, words))
	}
	return word
}

func count(n int) []int {
	list := make([]int, n)
	for i := range list {
		list[i] = i
	}
	return list
}

// fit returns a number as a kernel's argument of the type t.
func fit(n Number, t base.DType) (tensor.Number, error) {
	if n.truth && t != base.Bool {
		return tensor.Number{}, base.Invalidf("got %s, want a number (%s)", n.Text, t)
	}
	var element [8]byte
	var err error
	switch v := n.Value.(type) {
	case float64:
		err = base.PutFloat(t, element[:], v)
	case int64:
		err = base.PutInt(t, element[:], v)
	case uint64:
		err = base.PutUint(t, element[:], v)
	case tensor.Size:
		err = base.PutInt(t, element[:], int64(v.Max()))
	default:
		if n.Float && !t.IsFloat() {
			err = base.Invalidf("got %s, want a whole number (%s)", n.Text, t)
		}
	}
	return tensor.Number{Value: n.Value}, err
}

// number returns an argument as one that fits a type.
func (c *call) number(name string, t base.DType, fallback float64) tensor.Number {
	n, err := fit(get(c, name, Number{Value: fallback}), t)
	must(base.Prefix(err, "%s", name))
	return n
}

// filled returns an array of a type that has an argument in each element.
func (c *call) filled(name string, t base.DType, shape tensor.Shape) *tensor.Value {
	n := c.number(name, t, 0)
	return tensor.Fill(tensor.Computed(t), shape, n).Cast(t)
}

// constant returns a number of a definition's own, as a value with no axes.
func constant(t base.DType, value any) *tensor.Value {
	if n, ok := value.(int); ok {
		value = int64(n)
	}
	return tensor.Fill(t, nil, tensor.Number{Value: value})
}

// onIndices is apply with a result of i32.
func onIndices(function string, args ...*tensor.Value) *tensor.Value {
	return apply(function, base.I32, args...)
}

// apply maps a function of kernels/functions.lua over values that broadcast.
func apply(function string, t base.DType, args ...*tensor.Value) *tensor.Value {
	shape := broadcast(args...)
	expanded := make([]*tensor.Value, len(args))
	for i, arg := range args {
		expanded[i] = arg.Expand(shape)
	}
	return tensor.Map(function, t, expanded...)
}

func broadcast(values ...*tensor.Value) (shape tensor.Shape) {
	for i, v := range values {
		next, ok := shape.Broadcast(v.Shape)
		if !ok {
			other := slices.IndexFunc(values[:i], func(w *tensor.Value) bool { _, ok := w.Shape.Broadcast(v.Shape); return !ok })
			panic(clash{values[other], v, "shapes that broadcast: from the last axis on, sizes that are equal or 1"})
		}
		shape = next
	}
	return shape
}

// expanded returns an argument repeated to a shape, which it must broadcast to.
func (c *call) expanded(name string, v *tensor.Value, shape tensor.Shape) *tensor.Value {
	if both, ok := shape.Broadcast(v.Shape); !ok || !both.Equal(shape) {
		c.want(name, "a shape that broadcasts to %s", shape)
	}
	return v.Expand(shape)
}

// sameType returns the type of some operands. Beside a u8, a bool counts as one.
func sameType(values ...*tensor.Value) base.DType {
	t := values[0].Type
	for _, v := range values {
		if v.Type == base.U8 && t == base.Bool {
			t = base.U8
		} else if v.Type != t && (v.Type != base.Bool || t != base.U8) {
			panic(clash{values[0], v, "the same type; cast one of them"})
		}
	}
	return t
}

// widened returns the type of a sum or a product of x's elements: wide if they are narrow
// integers or bools, which would soon wrap.
func (c *call) widened(x *tensor.Value, wide base.DType) base.DType {
	if x.Type.IsFloat() || x.Type.Size() >= 4 {
		return x.Type
	}
	if slices.Contains(c.limits.Lacks, wide) {
		must(base.Errorf(base.Unsupported, "the result for %s is of the type %s, which %s lacks; cast it to i32 or f32 first", x, wide, c.limits.Device))
	}
	return wide
}
