package model

import (
	"maps"
	"slices"

	"github.com/gorun-gpu/gorun/internal/base"
	"github.com/gorun-gpu/gorun/internal/onnx"
	"github.com/gorun-gpu/gorun/internal/ops"
	"github.com/gorun-gpu/gorun/internal/prepare"
	"github.com/gorun-gpu/gorun/internal/tensor"
)

// A translation does nothing on a device. It makes arrays, which say what they are in terms of gorun's
// operators. Only those that an output needs reach a graph, so a pattern is replaced by passing it over.

// array is a value of a model. It never changes once the model is loaded.
type array struct {
	dtype base.DType
	shape tensor.Shape

	// It is one of these: the result of a call, elements that the host knows, a tensor of the file, one of the
	// buffers that the model holds, an input by its name, or a sequence.
	call  *call
	data  []any // each a float64, an int64, a uint64 or a tensor.Size that is not fixed
	file  *onnx.Tensor
	held  *weight
	input string
	items []*array

	result int // which of the call's
	// source is about how many bytes of the file's large tensors it comes from.
	source int64
	// sums has those of the columns, for a weight of a quantised product.
	sums *array
	// nibbles is set for integers that the model takes to have 4 bits.
	nibbles bool
	strips  strips
}

// call is one of an operator, whose arguments are as prepare.Args takes them.
type call struct {
	name string
	args []any
}

type options = map[string]any

// IsSymbol makes it a device.Symbol.
func (*array) IsSymbol() {}

func (a *array) String() string { return a.dtype.String() + a.shape.String() }

// A translation fails by panicking with a refusal.
type refusal struct{ error }

func must(err error) {
	if err != nil {
		panic(refusal{err})
	}
}

func invalid(format string, args ...any) { must(base.Invalidf(format, args...)) }

func unsupported(format string, args ...any) { must(base.Errorf(base.Unsupported, format, args...)) }

func each[From, To any](list []From, convert func(From) To) []To {
	converted := make([]To, len(list))
	for i, item := range list {
		converted[i] = convert(item)
	}
	return converted
}

// upTo returns the numbers from 0 to n - 1.
func upTo(n int) []int {
	list := make([]int, n)
	for i := range list {
		list[i] = i
	}
	return list
}

// plain returns an argument with each list as a []any, and each number as an ops.Number.
func plain(arg any) any {
	switch v := arg.(type) {
	case int:
		return ops.Number{Value: int64(v)}
	case tensor.Size:
		return ops.Number{Value: element(v), Text: v.String()}
	case float64, int64, uint64:
		return ops.Number{Value: v}
	case []int:
		return each(v, func(n int) any { return plain(n) })
	case tensor.Shape:
		return each(v, func(s tensor.Size) any { return plain(s) })
	case []*array:
		return each(v, func(a *array) any { return a })
	case options:
		own := maps.Clone(v)
		for name, item := range v {
			if own[name] = plain(item); own[name] == nil {
				delete(own, name)
			}
		}
		return own
	case *array:
		if v == nil {
			return nil
		}
	}
	return arg
}

// substitute returns the call's arguments with something else for each array.
func (c *call) substitute(other func(*array) any) []any {
	var convert func(arg any) any
	convert = func(arg any) any {
		switch v := arg.(type) {
		case *array:
			return other(v)
		case []any:
			return each(v, convert)
		case options:
			own := options{}
			for _, name := range slices.Sorted(maps.Keys(v)) {
				own[name] = convert(v[name])
			}
			return own
		}
		return arg
	}
	return each(c.args, convert)
}

func (c *call) operands() (list []*array) {
	c.substitute(func(a *array) any { list = append(list, a); return nil })
	return list
}

// results calls an operator. A small result of what the host knows is worked out now.
func results(name string, args ...any) []*array {
	c := &call{name, each(args, plain)}
	var operands []*array
	converted, err := prepare.Args(c.args, func(arg any) (any, error) {
		a := arg.(*array)
		if operands = append(operands, a); a.items != nil {
			return nil, base.Invalidf("got a sequence, want a tensor")
		}
		return tensor.Read(len(operands)-1, a.dtype, a.shape), nil
	})
	must(err)
	operator, err := ops.Find(name)
	must(err)
	meaning, err := operator.Apply(ops.Limits{}, converted)
	must(err)
	var source int64
	for i, a := range operands {
		if i == 0 || a != operands[i-1] {
			source = min(source+a.source, base.MaxSize)
		}
	}
	list := make([]*array, len(meaning.Values))
	for i, v := range meaning.Values {
		list[i] = &array{dtype: v.Type, shape: v.Shape, result: i, source: source}
		if list[i].data = fold(v, operands); list[i].data == nil {
			list[i].call = c
		}
	}
	return list
}

func op(name string, args ...any) *array { return results(name, args...)[0] }

// element returns a size as one.
func element(s tensor.Size) any {
	if s.IsFixed() {
		return int64(s.Max())
	}
	return s
}

func known(t base.DType, shape tensor.Shape, data []any) *array {
	return &array{dtype: t, shape: shape, data: append([]any{}, data...)}
}

func vector[T int | float64](t base.DType, numbers []T) *array {
	return known(t, tensor.ShapeOf(len(numbers)), each(numbers, func(n T) any {
		if t.IsFloat() {
			return float64(n)
		}
		return int64(n)
	}))
}

func full(t base.DType, shape tensor.Shape, value any) *array { return op("full", t, shape, value) }

// count returns the i32 numbers from 0 to n - 1.
func count(n tensor.Size) *array { return op("arange", base.I32, 0, n) }

func ones(rank int) tensor.Shape { return slices.Repeat(tensor.Shape{tensor.One}, rank) }

// sizes makes a shape of ints, sizes and shapes.
func sizes(parts ...any) (shape tensor.Shape) {
	for _, part := range parts {
		switch v := part.(type) {
		case int:
			shape = append(shape, tensor.Fixed(v))
		case tensor.Size:
			shape = append(shape, v)
		case tensor.Shape:
			shape = append(shape, v...)
		}
	}
	return shape
}

func (a *array) rank() int { return len(a.shape) }

func (a *array) last() tensor.Size { return a.shape[a.rank()-1] }

func (a *array) bytes() int64 { return base.BytesOf(a.dtype, a.shape.Count().Max()) }

// axis resolves one that may count from the end.
func (a *array) axis(axis int) int { return within(axis, a.rank()) }

func within(axis, rank int) int {
	if axis < -rank || axis >= rank {
		invalid("got the axis %d, want one of %d", axis, rank)
	}
	return (axis + rank) % rank
}

// fixed returns a size that may not follow a dimension.
func fixed(s tensor.Size) int {
	if !s.IsFixed() {
		unsupported("got the dimension %s where it needs a fixed size", s)
	}
	return s.Max()
}

func (a *array) cast(t base.DType) *array {
	if a == nil || a.dtype == t {
		return a
	}
	return mapped("cast", a, t)
}

// wide returns a narrow float as an f32, for a formula of several steps.
func (a *array) wide() *array {
	if a == nil || !a.dtype.IsFloat() {
		return a
	}
	return a.cast(tensor.Computed(a.dtype))
}

func (a *array) reshape(parts ...any) *array {
	shape := sizes(parts...)
	if a.is("reshape") {
		a = a.arg(0)
	}
	if a.shape.Equal(shape) {
		return a
	}
	return op("reshape", a, shape)
}

func (a *array) flat() *array { return a.reshape(a.shape.Count()) }

// along returns a's elements along one of so many axes, in a shape that broadcasts.
func (a *array) along(axis, rank int) *array {
	if a == nil {
		return nil
	}
	return a.reshape(a.shape.Count(), ones(rank-1-axis))
}

func (a *array) withAxis(axis int) *array { return a.reshape(a.shape[:axis], 1, a.shape[axis:]) }

func (a *array) expand(shape tensor.Shape) *array {
	if a.shape.Equal(shape) {
		return a
	}
	return op("broadcast_to", a, shape)
}

func (a *array) permute(order ...int) *array {
	if slices.Equal(order, upTo(a.rank())) {
		return a
	}
	return op("transpose", a, order)
}

func (a *array) move(from, to int) *array {
	return a.permute(slices.Insert(slices.Delete(upTo(a.rank()), from, from+1), to, from)...)
}

func (a *array) transposed() *array { return a.move(a.rank()-1, a.rank()-2) }

// slice takes ints or sizes.
func (a *array) slice(axis int, start, stop any) *array {
	if part := op("slice", a, axis, start, stop); !part.shape.Equal(a.shape) {
		return part
	}
	return a
}

// at returns one place along an axis, which goes.
func (a *array) at(axis, place int) *array {
	return a.slice(axis, place, place+1).reshape(a.shape.With(axis))
}

// padded adds a number before and after one axis. A negative count cuts.
func (a *array) padded(axis int, before, after, value any) *array {
	pads := sizes(make(tensor.Shape, 2*(a.rank()-1-axis)), before, after)
	if !slices.ContainsFunc(pads, func(s tensor.Size) bool { return !s.Is(0) }) {
		return a
	}
	return op("pad", a, pads, options{"value": value})
}

// concat passes over the parts that are nil or empty.
func concat(axis int, parts ...*array) *array {
	parts = slices.DeleteFunc(slices.Clone(parts), func(a *array) bool { return a == nil })
	filled := slices.DeleteFunc(slices.Clone(parts), func(a *array) bool { return a.shape[a.axis(axis)].Is(0) })
	switch len(filled) {
	case 0:
		return parts[0]
	case 1:
		return filled[0]
	}
	return op("concat", filled, axis)
}

// reduce keeps the axes.
func (a *array) reduce(name string, axes ...int) *array {
	return op(name, a, axes, options{"keepdims": true})
}

// numberFor returns an operand as a plain number, if it is one that may stand beside other.
func numberFor(operand any, other *array) (any, bool) {
	a, ok := operand.(*array)
	if !ok || other == nil || len(a.data) != 1 || a.dtype != other.dtype || a.dtype == base.Bool || a.rank() > other.rank() {
		return operand, false
	}
	return a.data[0], true
}

// binary applies an operator to two arrays, or to one and a number. A number comes second if it may.
func binary(name string, a, b any) *array {
	x, _ := a.(*array)
	y, _ := b.(*array)
	b, isNumber := numberFor(b, x)
	if !isNumber {
		if a, isNumber = numberFor(a, y); isNumber && (name == "add" || name == "mul") {
			a, b = b, a
		}
	}
	return mapped(name, a, b)
}

// neutral reports whether an operand is missing, or a number that changes nothing.
func neutral(b any, number float64) bool { return b == any((*array)(nil)) || b == number }

func (a *array) add(b any) *array { return a.unless(neutral(b, 0), "add", b) }

func (a *array) sub(b any) *array { return a.unless(neutral(b, 0), "sub", b) }

func (a *array) mul(b any) *array { return a.unless(neutral(b, 1), "mul", b) }

func (a *array) div(b any) *array { return a.unless(neutral(b, 1), "div", b) }

func (a *array) unless(needless bool, name string, b any) *array {
	if needless {
		return a
	}
	return binary(name, a, b)
}

func (a *array) square() *array { return op("pow", a, 2) }

// f applies an operator that takes nothing else.
func (a *array) f(name string) *array { return op(name, a) }

func (a *array) clip(low, high any) *array { return binary("minimum", binary("maximum", a, low), high) }

func where(condition *array, a, b any) *array { return mapped("where", condition, a, b) }

// take is gather. Places that the host knows are checked now, and need no i64 on the device.
func (a *array) take(indices *array, axis int) *array {
	length := a.shape[axis]
	if len(indices.data) == 1 {
		if place, ok := sizeOf(indices.data[0]); ok && place.IsFixed() {
			if place.Max() < 0 {
				place = place.Add(length)
			}
			if place.Max() < 0 || length.Sub(place).Max() < 1 {
				invalid("got the index %v for axis %d of %s", indices.data[0], axis, a)
			} else if length.IsFixed() {
				return a.slice(axis, place, place.Plus(1)).reshape(a.shape.With(axis, indices.shape...))
			}
		}
	}
	return op("gather", a, indices.narrowed(), axis)
}

// narrowed returns known indices as i32, if they fit.
func (a *array) narrowed() *array {
	if a.data == nil || a.dtype != base.I64 || slices.ContainsFunc(a.data, func(v any) bool { n, ok := v.(int64); return !ok || n != int64(int32(n)) }) {
		return a
	}
	return &array{dtype: base.I32, shape: a.shape, data: a.data}
}

// is reports whether a is the result of an operator. It may be nil.
func (a *array) is(name string) bool { return a != nil && a.call != nil && a.call.name == name }

// arg returns an argument of a's call, or nil if that is no array.
func (a *array) arg(i int) *array {
	x, _ := a.call.args[i].(*array)
	return x
}

// number returns an argument of a's call, if that is a number.
func (a *array) number(i int) (float64, bool) {
	n, _ := a.call.args[i].(ops.Number)
	return tensor.Number{Value: n.Value}.Float()
}
