package model

import (
	"math"

	"github.com/gorun-gpu/gorun/internal/base"
	"github.com/gorun-gpu/gorun/internal/onnx"
)

func init() {
	for own, name := range map[string]string{
		"Abs": "abs", "Neg": "neg", "Sign": "sign", "Floor": "floor", "Ceil": "ceil", "Round": "round", "Exp": "exp", "Log": "log", "Sqrt": "sqrt",
		"Sin": "sin", "Cos": "cos", "Tan": "tan", "Asin": "asin", "Acos": "acos", "Atan": "atan", "Tanh": "tanh", "Erf": "erf", "Sigmoid": "sigmoid",
		"Relu": "relu", "IsNaN": "isnan", "Not": "logical_not", "BitwiseNot": "bitwise_invert",
	} {
		operators[own] = operator{"", func(n *node) *array { return mapped(name, n.in(0)) }}
	}
	for own, name := range map[string]string{
		"Add": "add", "Sub": "sub", "Sum": "add", "Max": "maximum", "Min": "minimum", "Equal": "equal", "Less": "less", "LessOrEqual": "less_equal",
		"Greater": "greater", "GreaterOrEqual": "greater_equal", "And": "logical_and", "Or": "logical_or", "Xor": "logical_xor",
		"BitwiseAnd": "bitwise_and", "BitwiseOr": "bitwise_or", "BitwiseXor": "bitwise_xor",
	} {
		operators[own] = operator{"", func(n *node) *array { return n.combined(name) }}
	}
	for name, a := range activations {
		operators[name] = operator{a.attributes, func(n *node) *array {
			x := n.in(0)
			return a.apply(x.wide(), n.float("alpha", a.alpha), n.float(a.second, a.beta)).cast(x.dtype)
		}}
	}
	define(map[string]operator{
		"Mul":        {"", func(n *node) *array { return asNorm(asActivation(n.combined("mul"))) }},
		"Div":        {"", divide},
		"Mean":       {"", func(n *node) *array { return n.combined("add").div(len(n.inputs)) }},
		"Reciprocal": {"", func(n *node) *array { return op("div", 1, n.in(0)) }},
		"Pow":        {"", power},
		"Mod": {"fmod=0|1", func(n *node) *array {
			return n.combined([]string{"remainder", "fmod"}[n.int("fmod", 0)])
		}},
		"BitShift": {"direction=LEFT|RIGHT", func(n *node) *array {
			return n.combined(map[string]string{"LEFT": "bitwise_left_shift", "RIGHT": "bitwise_right_shift"}[n.text("direction", "LEFT")])
		}},
		"Where": {"", func(n *node) *array { return where(n.in(0), n.in(1), n.in(2)) }},
		"Clip": {"min max", func(n *node) *array {
			x := n.in(0)
			for i, name := range []string{"min", "max"} {
				if bound := n.either(1+i, name); bound != nil {
					x = binary([]string{"maximum", "minimum"}[i], x, bound)
				}
			}
			return x
		}},
		"IsInf": {"detect_negative detect_positive", func(n *node) *array {
			x, found := n.in(0).wide(), full(base.Bool, n.in(0).shape, 0)
			for i, name := range []string{"detect_positive", "detect_negative"} {
				if n.int(name, 1) != 0 {
					found = op("logical_or", found, op("equal", x, math.Inf(-i)))
				}
			}
			return found
		}},
		"PRelu": {"", func(n *node) *array { return belowZero(n.in(0), n.in(0).mul(n.in(1))) }},
		"Gelu": {"approximate=none|tanh", func(n *node) *array {
			if n.text("approximate", "none") == "tanh" {
				return tanhGelu(n.in(0))
			}
			return n.in(0).f("gelu")
		}},
		"Shrink": {"bias lambd", func(n *node) *array {
			x, bias, limit := n.in(0).wide(), n.float("bias", 0), n.float("lambd", 0.5)
			return where(op("less", x, -limit), x.add(bias), where(op("greater", x, limit), x.sub(bias), 0)).cast(n.in(0).dtype)
		}},
		"Cast": {"to=type saturate round_mode", func(n *node) *array {
			if n.int("to", 0) == 0 {
				invalid("it names no type")
			}
			return n.converted(n.in(0), n.stored(onnx.Element(n.int("to", 0)).DType()))
		}},
		"CastLike": {"saturate round_mode", func(n *node) *array { return n.converted(n.in(0), n.in(1).dtype) }},
		"BitCast": {"to=type", func(n *node) *array {
			x, t := n.in(0), onnx.Element(n.int("to", 0)).DType()
			if t == base.NoType || t.Size() != x.dtype.Size() || n.narrow != base.NoType {
				unsupported("got %s and the type %s, want one of the same size, in a model that keeps its own types", x, t)
			}
			return &array{dtype: t, shape: x.shape, source: x.source, call: &call{bitCast, []any{x}}}
		}},
	})
}

// activation is a formula of single floats, with the defaults of its two numbers.
type activation struct {
	attributes, second string
	alpha, beta        float64
	apply              func(x *array, alpha, beta float64) *array
}

func formula(f func(x *array) *array) activation {
	return activation{apply: func(x *array, _, _ float64) *array { return f(x) }}
}

var activations = map[string]activation{
	"Elu":       {"alpha", "", 1, 0, func(x *array, a, _ float64) *array { return belowZero(x, x.f("expm1").mul(a)) }},
	"Celu":      {"alpha", "", 1, 0, func(x *array, a, _ float64) *array { return belowZero(x, x.div(a).f("expm1").mul(a)) }},
	"LeakyRelu": {"alpha", "", 0.01, 0, func(x *array, a, _ float64) *array { return belowZero(x, x.mul(a)) }},
	"Selu": {"alpha gamma", "gamma", 1.67326319217681884765625, 1.05070102214813232421875, func(x *array, a, b float64) *array {
		return belowZero(x, x.f("expm1").mul(a)).mul(b)
	}},
	"HardSigmoid":     {"alpha beta", "beta", 0.2, 0.5, func(x *array, a, b float64) *array { return x.mul(a).add(b).clip(0, 1) }},
	"ThresholdedRelu": {"alpha", "", 1, 0, func(x *array, a, _ float64) *array { return where(op("greater", x, a), x, 0) }},
	"Swish":           {"alpha", "", 1, 0, func(x *array, a, _ float64) *array { return asActivation(x.mul(x.mul(a).f("sigmoid"))) }},

	"HardSwish": formula(func(x *array) *array { return x.mul(x.div(6).add(0.5).clip(0, 1)) }),
	"Softsign":  formula(func(x *array) *array { return x.div(x.f("abs").add(1)) }),
	"Softplus":  formula(softplus),
	"Mish":      formula(func(x *array) *array { return x.mul(softplus(x).f("tanh")) }),
	"Sinh":      formula(func(x *array) *array { return x.f("expm1").sub(x.f("neg").f("expm1")).mul(0.5) }),
	"Cosh":      formula(func(x *array) *array { return x.f("exp").add(x.f("neg").f("exp")).mul(0.5) }),
	"Atanh":     formula(func(x *array) *array { return x.f("log1p").sub(x.f("neg").f("log1p")).mul(0.5) }),
	"Acosh":     formula(func(x *array) *array { return x.sub(1).add(x.sub(1).f("sqrt").mul(x.add(1).f("sqrt"))).f("log1p") }),
	"Asinh": formula(func(x *array) *array { // in a form whose squares cannot overflow
		size := x.f("abs")
		inverse := op("div", 1, size)
		return size.add(size.div(inverse.add(inverse.square().add(1).f("sqrt")))).f("log1p").mul(x.f("sign"))
	}),
}

// belowZero returns x, with another value where it is negative.
func belowZero(x, other *array) *array { return where(op("less", x, 0), other, x) }

func softplus(x *array) *array { return x.f("relu").add(x.f("abs").f("neg").f("exp").f("log1p")) }

func tanhGelu(x *array) *array {
	v := x.wide()
	return v.mul(v.square().mul(0.044715).add(1).mul(v).mul(2 * math.Sqrt(2/math.Pi)).f("sigmoid")).cast(x.dtype)
}

// combined folds the inputs by an operator.
func (n *node) combined(name string) *array {
	x := n.in(0)
	for i := 1; i < len(n.inputs); i++ {
		x = binary(name, x, n.in(i))
	}
	return x
}

// divide rounds integers toward zero.
func divide(n *node) *array {
	a, b := n.in(0), n.in(1)
	if a.dtype.IsFloat() {
		return asNorm(asActivation(a.div(b)))
	}
	if rest := binary("fmod", a, b); a.dtype.IsSigned() && !isNatural(a, b) {
		a = a.sub(rest)
	}
	return binary("floor_divide", a, b)
}

// isNatural reports whether the host knows that no element is negative.
func isNatural(arrays ...*array) bool {
	for _, a := range arrays {
		if a.data == nil {
			return false
		}
		for _, v := range a.data {
			if size, ok := sizeOf(v); !ok || size.Min() < 0 {
				return false
			}
		}
	}
	return true
}

func power(n *node) *array {
	x, y := n.in(0), n.in(1)
	if len(y.data) == 1 && y.rank() <= x.rank() {
		switch y.data[0] {
		case 2.0, int64(2):
			return x.square()
		case 3.0, int64(3):
			return x.wide().square().mul(x.wide()).cast(x.dtype)
		}
	}
	t := x.wide().dtype
	switch {
	case x.dtype == y.dtype:
		t = x.dtype
	case y.dtype.IsFloat() && !x.dtype.IsFloat():
		t = base.F64
	}
	return binary("pow", x.cast(t), y.cast(t)).cast(x.dtype)
}

// converted is a cast, by ONNX's rules for 8-bit floats.
func (n *node) converted(x *array, t base.DType) *array {
	if n.hasHalves() && t == n.narrow && (!x.dtype.IsFloat() || x.dtype == base.F32) {
		t = base.F32
	}
	if !t.IsFloat() || t.Size() > 1 || x.dtype == t {
		return x.cast(t)
	}
	if !x.dtype.IsFloat() {
		x = x.cast(base.F32)
	}
	const pastE4M3 = 464
	switch most := greatest[t]; {
	case n.int("saturate", 1) != 0:
		x = x.wide().clip(-most, most)
	case t == base.F8E4M3:
		x = where(op("greater", x.f("abs"), pastE4M3), math.NaN(), x)
	}
	return x.cast(t)
}
