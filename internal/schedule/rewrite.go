package schedule

import (
	"math"
	"slices"

	"github.com/gorun-gpu/gorun/internal/base"
	"github.com/gorun-gpu/gorun/internal/tensor"
)

// rewrite returns v, or other primitives with the same meaning that suit the device and the sizes better.
func (l *linker) rewrite(v *tensor.Value) *tensor.Value {
	switch v.Op {
	case tensor.OpNormalize:
		if x := along(v.Args[0], v.Axis); l.areFewAndLong(x.count().Max(), x.length) && !l.suitsParts(v) {
			return normalizeByReductions(v)
		}
	case tensor.OpProduct:
		if attention := l.recognise(v); attention != nil {
			return attention
		}
		return l.spread(v)
	case tensor.OpReduce:
		if v.Args[0].Shape[v.Axis].Is(1) && (v.Function == tensor.ArgMax || v.Function == tensor.ArgMin) {
			return zeros(v.Type, v.Shape)
		}
		return l.byTerms(v)
	case tensor.OpConvolution:
		return l.convolve(v)
	case tensor.OpSort:
		return l.selection(v)
	case tensor.OpAttention:
		if !l.flashes(v) {
			return attentionByProducts(v)
		}
	}
	return v
}

// longLine is the least length that no group holds in its registers.
const longLine = 1<<15 + 1

// areFewAndLong reports whether lines had better be reduced, which spreads them over the device. One group
// takes a line of a Normalize, or of a host's thin product.
func (d *Device) areFewAndLong(lines int, length tensor.Size) bool {
	return length.Max() >= longLine && 4*lines <= d.units()
}

// spread returns a Product, or what replaces one with no depth, or on a host a very great one. A GPU's kernels cut that into spans.
func (d *Device) spread(v *tensor.Value) *tensor.Value {
	switch p := productOf(v); {
	case p.k.Max() == 0:
		return zeros(v.Type, v.Shape)
	case d.isHost() && d.areFewAndLong(p.count(), p.k):
		return productByReduction(v, p)
	}
	return v
}

// byTerms returns a Reduce over a few elements of a view, such as a pool's windows, as a sum of terms. They share the work on their addresses.
func (d *Device) byTerms(v *tensor.Value) *tensor.Value {
	mostTerms := 9
	if d.isHost() {
		mostTerms = 27
	}
	x, length := v.Args[0], v.Args[0].Shape[v.Axis]
	view := x
	for view.IsReshape() {
		view = view.Args[0]
	}
	if view.Op != tensor.OpView || !length.IsFixed() || length.Max() < 2 || length.Max() > mostTerms || v.Function != tensor.Add && v.Function != tensor.Maximum {
		return v
	}
	t := arithmetic(tensor.Computed(v.Type))
	term := func(i int) *tensor.Value { return t.cast(x.Slice(v.Axis, tensor.Fixed(i), tensor.One, 1)) }
	total := term(0)
	for i := 1; i < length.Max(); i++ {
		total = t.apply(v.Function, total, term(i))
	}
	return total.Cast(v.Type)
}

func number(t base.DType, shape tensor.Shape, value any) *tensor.Value {
	return tensor.Fill(t, shape, tensor.Number{Value: value})
}

func zeros(t base.DType, shape tensor.Shape) *tensor.Value {
	return number(tensor.Computed(t), shape, int64(0)).Cast(t)
}

// arithmetic makes values of one type. A second operand broadcasts to the first.
type arithmetic base.DType

func (t arithmetic) apply(function string, x *tensor.Value, others ...*tensor.Value) *tensor.Value {
	args := []*tensor.Value{x}
	for _, y := range others {
		args = append(args, y.Expand(x.Shape))
	}
	return tensor.Map(function, base.DType(t), args...)
}

func (t arithmetic) cast(x *tensor.Value) *tensor.Value { return x.Cast(base.DType(t)) }

func (t arithmetic) number(value any) *tensor.Value { return number(base.DType(t), nil, value) }

func (t arithmetic) reduce(function string, x *tensor.Value, axis int) *tensor.Value {
	return tensor.Reduce(function, base.DType(t), x, axis)
}

// normalizeByReductions makes each formula anew for each use, so that none is stored.
func normalizeByReductions(v *tensor.Value) *tensor.Value {
	x, axis := v.Args[0], v.Axis
	t := arithmetic(tensor.Computed(x.Type))
	mean := func(y *tensor.Value) *tensor.Value {
		return t.apply("div", t.reduce(tensor.Add, y, axis), t.number(x.Shape[axis]))
	}
	if v.Function == tensor.Softmax || v.Function == tensor.LogSoftmax {
		top := t.reduce(tensor.Maximum, x, axis)
		total := t.reduce(tensor.Add, t.apply("exp", t.apply("sub", x, top)), axis)
		if v.Function == tensor.LogSoftmax {
			return t.apply("sub", t.apply("sub", x, top), t.apply("log", total)).Cast(v.Type)
		}
		return t.apply("div", t.apply("exp", t.apply("sub", x, top)), total).Cast(v.Type)
	}
	centred := func() *tensor.Value { return x }
	if v.Function == tensor.Standard { // as normalize.lua does
		first := t.reduce(tensor.Maximum, x.Slice(axis, tensor.Size{}, x.Shape[axis].AtMost(tensor.One), 1), axis)
		origin := t.apply("add", mean(t.apply("sub", x, first)), first)
		rest := mean(t.apply("sub", x, origin))
		centred = func() *tensor.Value { return t.apply("sub", t.apply("sub", x, origin), rest) }
	}
	deviation := t.apply("sqrt", t.apply("add", mean(t.apply("square", centred())), t.number(v.Number.Value)))
	return t.apply("div", centred(), deviation).Cast(v.Type)
}

func productByReduction(v *tensor.Value, p *product) *tensor.Value {
	t, shape := arithmetic(tensor.Computed(v.Type)), tensor.Shape{p.batch, p.m, p.k, p.n}
	a, b := p.a.Reshape(p.batch, p.m, p.k, tensor.One).Expand(shape), p.b.Reshape(p.batch, tensor.One, p.k, p.n)
	return tensor.Reduce(tensor.Add, v.Type, t.apply("mul", t.cast(a), b), 2).Reshape(v.Shape...)
}

// attentionByProducts stores the scores.
func attentionByProducts(v *tensor.Value) *tensor.Value {
	a, acc := attentionOf(v, true), tensor.Computed(v.Type)
	if a.keys.Max() == 0 {
		return zeros(v.Type, v.Shape)
	}
	t := arithmetic(acc)
	scores := a.masked(t.apply("mul", tensor.Product(acc, a.q, a.k.Transposed()), t.number(v.Number.Value)))
	if v.Function == tensor.Causal {
		periods, _ := a.rows.Exact(a.period)
		query := tensor.Count(a.period).Expand(tensor.Shape{periods, a.period}).Reshape(a.rows, tensor.One)
		seen := arithmetic(base.Bool).apply("less_equal", tensor.Count(a.keys).Expand(scores.Shape), query)
		scores = t.apply("where", seen, scores, t.number(math.Inf(-1)))
	}
	// A query that sees no key has a finite greatest score all the same, and its weights are 0.
	floor := -math.MaxFloat64
	if acc == base.F32 {
		floor = -math.MaxFloat32
	}
	top := t.apply("maximum", t.reduce(tensor.Maximum, scores, 2), t.number(floor))
	weights := t.apply("exp", t.apply("sub", scores, top))
	total := t.apply("maximum", t.reduce(tensor.Add, weights, 2), t.number(1.0))
	return t.apply("div", tensor.Product(acc, weights, a.v), total).Cast(v.Type).Reshape(v.Shape...)
}

// recognise returns the attention that a product ends, if its first factor is softmax(mask(scale(q x k'))) with
// enough queries to fill tiles. The mask and the scale may be missing. Otherwise it returns nil.
func (l *linker) recognise(v *tensor.Value) *tensor.Value {
	var chain []*node
	// step goes on from a value if it is one of these functions, and nothing else needs it so far.
	step := func(v *tensor.Value, op tensor.Op, functions ...string) *node {
		n := l.of[v]
		if n.Op != op || !slices.Contains(functions, n.Function) || n.kept || n.users > min(len(chain), 1) || n.deadline < l.node || n.Type != v.Type {
			return nil
		}
		chain = append(chain, n)
		return n
	}
	p := productOf(v)
	softmax := step(p.a, tensor.OpNormalize, tensor.Softmax)
	if softmax == nil || p.k.Max() == 0 || p.m.Max() <= fewQueries || softmax.Axis != softmax.Rank()-1 || !softmax.Shape[softmax.Axis].Equal(p.k) {
		return nil
	}
	scores, shape := softmax.Args[0], tensor.Shape{p.batch, tensor.One, p.m, p.k}
	var mask []*tensor.Value
	if n := step(scores, tensor.OpMap, "where"); n != nil {
		scores, mask = n.Args[1], []*tensor.Value{n.Args[2].Reshape(shape...), n.Args[0].Reshape(shape...)}
	} else if n := step(scores, tensor.OpMap, "add"); n != nil {
		at := 0
		if op := n.args[0].Op; op != tensor.OpMap && op != tensor.OpProduct {
			at = 1
		}
		scores, mask = n.Args[at], []*tensor.Value{n.Args[1-at].Reshape(shape...)}
	}
	scale := tensor.Number{Value: 1.0}
	if n := step(scores, tensor.OpMap, "mul", "div"); n != nil {
		at := slices.IndexFunc(n.args, func(arg *node) bool { return arg.Op == tensor.OpFill && arg.array == none })
		if at < 0 || n.Function == "div" && at == 0 {
			return nil
		}
		if scores, scale = n.Args[1-at], n.args[at].Number; n.Function == "div" {
			by, ok := scale.Float()
			if scale.Value = 1 / by; !ok || !(math.Abs(by) >= 0x1p-100) {
				return nil
			}
		}
	}
	first := step(scores, tensor.OpProduct, "")
	if first == nil {
		return nil
	}
	qk := productOf(first.Value)
	if !qk.batch.Equal(p.batch) || !qk.m.Equal(p.m) || !qk.n.Equal(p.k) ||
		slices.ContainsFunc([]base.DType{qk.a.Type, qk.b.Type, p.a.Type, p.b.Type}, func(t base.DType) bool { return t != v.Type }) {
		return nil
	}
	as := func(x *tensor.Value, rows, columns tensor.Size) *tensor.Value {
		return x.Reshape(p.batch, tensor.One, rows, columns)
	}
	a := tensor.Attention(tensor.AsSoftmax, as(qk.a, p.m, qk.k), as(qk.b, qk.k, p.k).Transposed(), as(p.b, p.k, p.n), scale, mask...)
	if !l.flashes(a) {
		return nil
	}
	for _, n := range chain {
		n.optional, l.deadline = true, min(l.deadline, n.deadline)
	}
	return a.Reshape(v.Shape...)
}
