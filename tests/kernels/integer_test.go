package kernels

import (
	"cmp"
	"math"
	"math/big"
)

// value is a boolean or an integer in n, extended to 64 bits by its type's sign,
// or a float in f.
type value struct {
	n uint64
	f float64
	// slop is how far a correct back end may be from f. It is infinite where the
	// manual allows any value.
	slop float64
	// fused is the further slop if f, a rounded product, is fused into a sum.
	fused float64
}

func truth(b bool) value {
	if b {
		return value{n: 1}
	}
	return value{}
}

// wrap keeps the low bits of n.
func wrap(t typ, n uint64) value {
	spare := 64 - t.bits()
	if t.signed() {
		return value{n: uint64(int64(n<<spare) >> spare)}
	}
	return value{n: n << spare >> spare}
}

func whole(t typ, n int) value {
	if t.float() {
		return value{f: float64(n)}
	}
	return wrap(t, uint64(n))
}

// span returns the least and the greatest value of an integer type.
func span(t typ) (least, greatest value) {
	if t.signed() {
		return wrap(t, 1<<(t.bits()-1)), wrap(t, 1<<(t.bits()-1)-1)
	}
	return value{}, wrap(t, math.MaxUint64)
}

func (v value) big(t typ) *big.Int {
	if t.signed() {
		return big.NewInt(int64(v.n))
	}
	return new(big.Int).SetUint64(v.n)
}

func convert(v value, from, to typ) value {
	switch {
	case from.float() && to.float():
		return narrowed(to, v)
	case from.float():
		return saturate(to, v.certain())
	case to.float():
		f, _ := new(big.Float).SetPrec(uint(formats[to].digits)).SetInt(v.big(from)).Float64()
		return value{f: f}
	default:
		return wrap(to, v.n)
	}
}

func saturate(t typ, f float64) value {
	least, greatest := span(t)
	switch {
	case math.IsNaN(f):
		return value{}
	case f <= float64(int64(least.n)):
		return least
	case f >= float64(greatest.n):
		return greatest
	case f < 0:
		return value{n: uint64(int64(f))}
	default:
		return value{n: uint64(f)}
	}
}

func compare(op string, t typ, a, b value) bool {
	order := cmp.Compare(a.n, b.n)
	if t.signed() {
		order = cmp.Compare(int64(a.n), int64(b.n))
	} else if t.float() {
		if math.IsNaN(a.certain()) || math.IsNaN(b.certain()) {
			return op == "~="
		}
		order = cmp.Compare(a.f, b.f)
	}
	switch op {
	case "<":
		return order < 0
	case "<=":
		return order <= 0
	case ">":
		return order > 0
	case ">=":
		return order >= 0
	default:
		return (order == 0) == (op == "==")
	}
}

// arithmetic applies an operator or a function to operands of type t. Only a
// shift's count may have another.
func arithmetic(op string, t typ, x ...value) value {
	if t.float() {
		return floatArithmetic(op, t, x)
	}
	a, b := x[0], x[len(x)-1]
	switch op {
	case "+":
		return wrap(t, a.n+b.n)
	case "-":
		return wrap(t, a.n-b.n)
	case "*":
		return wrap(t, a.n*b.n)
	case "negate":
		return wrap(t, -a.n)
	case "math.abs":
		return either(compare("<", t, a, value{}), wrap(t, -a.n), a)
	case "math.floor", "math.ceil":
		return a
	case "math.min":
		return either(compare("<", t, a, b), a, b)
	case "math.max":
		return either(compare(">", t, a, b), a, b)
	case "idiv", "%", "math.fmod":
		return divide(op, t, a, b)
	default:
		return wrap(t, bitwise(op, t.bits(), a.n, b.n))
	}
}

func either[T any](first bool, a, b T) T {
	if first {
		return a
	}
	return b
}

func divide(op string, t typ, a, b value) value {
	if b.n == 0 {
		return either(op == "idiv", value{}, a)
	}
	quotient, rest := a.n/b.n, a.n%b.n
	if t.signed() {
		x, y := int64(a.n), int64(b.n)
		quotient, rest = uint64(x/y), uint64(x%y)
		if rest != 0 && x < 0 != (y < 0) && op != "math.fmod" {
			quotient, rest = quotient-1, rest+b.n
		}
	}
	return wrap(t, either(op == "idiv", quotient, rest))
}

// bitwise relies on Go's shifts, which shift every bit out for a large count. A
// negative count is a large one here.
func bitwise(op string, width int, a, b uint64) uint64 {
	spare := 64 - width
	switch op {
	case "bit.band":
		return a & b
	case "bit.bor":
		return a | b
	case "bit.bxor", "bxor":
		return a ^ b
	case "bit.bnot":
		return ^a
	case "bit.lshift":
		return a << b
	case "bit.rshift":
		return a << spare >> spare >> b
	case "bit.arshift":
		return uint64(int64(a<<spare) >> spare >> b)
	default:
		panic("the evaluator lacks " + op)
	}
}
