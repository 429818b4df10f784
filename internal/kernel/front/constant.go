package front

import (
	"math"
	"math/big"
	"strings"

	"github.com/gorun-gpu/gorun/internal/base"
	"github.com/gorun-gpu/gorun/internal/kernel"
	"github.com/gorun-gpu/gorun/internal/luavm"
)

// constant is a number that is known at compile time and has no type yet. It is
// never changed.
type constant struct {
	int   *big.Int // exact; nil unless the number is whole
	float float64
	// floaty marks a whole number that was written or computed as a float, such
	// as 2.0 or 2^8. It is a float except where an integer is needed.
	floaty bool
	// wrapsIn is, for the result of + - or *, the least integer type that holds
	// the operands. The result may wrap in that type or a wider one.
	wrapsIn kernel.Type
}

// maxExactBits bounds exact arithmetic; larger results are floats.
const maxExactBits = 1000

func exact(v *big.Int) *constant {
	f, _ := v.Float64()
	if v.BitLen() > maxExactBits {
		return &constant{float: f}
	}
	return &constant{int: v, float: f}
}

func whole(v int64) *constant          { return exact(big.NewInt(v)) }
func wholeUnsigned(v uint64) *constant { return exact(new(big.Int).SetUint64(v)) }

// captured returns a Lua number, which is an integer whenever it can be.
func captured(v float64) *constant {
	switch {
	case v != math.Trunc(v) || v < -0x1p63 || v >= 0x1p64 || v == 0 && math.Signbit(v):
		return &constant{float: v}
	case v < 0:
		return whole(int64(v))
	default:
		return wholeUnsigned(uint64(v))
	}
}

// floating returns the result of float arithmetic.
func floating(v float64) *constant {
	k := captured(v)
	k.floaty = k.int != nil
	return k
}

func (c *compiler) literal(text string) *constant {
	digits, radix := strings.ToLower(text), 10
	if hex, ok := strings.CutPrefix(digits, "0x"); ok {
		digits, radix = hex, 16
	}
	if len(digits) <= maxExactBits {
		if v, ok := new(big.Int).SetString(digits, radix); ok && v.IsUint64() {
			return exact(v)
		}
	}
	v, ok := luavm.ParseNumber(text)
	if !ok {
		c.failf("%s is not a number", base.Quote(text))
	}
	return floating(v)
}

func (k *constant) String() string {
	if k.int != nil && k.int.BitLen() <= 128 {
		return k.int.String()
	}
	return base.FormatNumber(k.float)
}

// integer reports whether k is whole and was not written as a float.
func (k *constant) integer() bool { return k.int != nil && !k.floaty }

// asInteger forgets that a whole number was written as a float.
func (k *constant) asInteger() *constant {
	if k.floaty {
		return exact(k.int)
	}
	return k
}

// within returns k if it is a whole number from lo to hi.
func (k *constant) within(lo, hi int64) (int64, bool) {
	if k.int == nil || !k.int.IsInt64() {
		return 0, false
	}
	v := k.int.Int64()
	return v, v >= lo && v <= hi
}

// fits reports whether an integer type holds k.
func (k *constant) fits(t base.DType) bool {
	lo, hi := base.IntRange(t)
	_, ok := k.within(lo, int64(min(hi, math.MaxInt64)))
	return ok || t == base.U64 && k.int != nil && k.int.IsUint64()
}

// least returns the first integer type that holds k, or Bool if none does.
func (k *constant) least() kernel.Type {
	for t := kernel.I32; t <= kernel.U64; t++ {
		if k.fits(elementOf(t)) {
			return t
		}
	}
	return kernel.Bool
}

// operandType is the least type in which k, as an operand, wraps.
func (k *constant) operandType() kernel.Type {
	if k.wrapsIn != kernel.Bool {
		return k.wrapsIn
	}
	return k.least()
}

// overflowsF32 reports whether k is finite, and infinite once rounded to f32.
func (k *constant) overflowsF32() bool {
	return math.IsInf(float64(float32(k.float)), 0) && !math.IsInf(k.float, 0)
}

var lowBits = new(big.Int).SetUint64(math.MaxUint64)

// cast returns k in type t: a float rounds, a whole number wraps.
func (k *constant) cast(t kernel.Type) *kernel.Expr {
	switch {
	case t == kernel.F32 && k.int != nil && k.int.BitLen() > 53:
		v, _ := new(big.Float).SetInt(k.int).Float32()
		return kernel.ConstFloat(t, float64(v))
	case t.IsFloat():
		return kernel.ConstFloat(t, k.float)
	default:
		return kernel.ConstBits(t, new(big.Int).And(k.int, lowBits).Uint64())
	}
}

// saturate truncates k as a cast from a float to the integer type t does.
func (k *constant) saturate(t base.DType) *constant {
	lo, hi := base.IntRange(t)
	switch v := math.Trunc(k.float); {
	case v != v || v == 0:
		return whole(0)
	case v <= float64(lo):
		return whole(lo)
	case v >= float64(hi):
		return wholeUnsigned(hi)
	default:
		return captured(v)
	}
}

func (k *constant) negate() *constant {
	if !k.integer() {
		return floating(-k.float)
	}
	return exact(new(big.Int).Neg(k.int))
}

// compare returns the sign of k - other, and false if either is NaN.
func (k *constant) compare(other *constant) (int, bool) {
	switch a, b := k.float, other.float; {
	case k.int != nil && other.int != nil:
		return k.int.Cmp(other.int), true
	case a < b:
		return -1, true
	case a > b:
		return 1, true
	default:
		return 0, a == b
	}
}

// foldArithmetic is exact for integers, and uses f64 otherwise.
func foldArithmetic(op kernel.Op, a, b *constant) *constant {
	if op == kernel.FloorDiv || op == kernel.FloorMod {
		a, b = a.asInteger(), b.asInteger()
	}
	if !a.integer() || !b.integer() || op == kernel.Div || op == kernel.Pow {
		return floating(foldFloats(op, a.float, b.float))
	}
	v := new(big.Int)
	switch op {
	case kernel.Add:
		v.Add(a.int, b.int)
	case kernel.Sub:
		v.Sub(a.int, b.int)
	case kernel.Mul:
		v.Mul(a.int, b.int)
	default:
		return foldDivision(op, a.int, b.int)
	}
	k := exact(v)
	k.wrapsIn = max(a.operandType(), b.operandType())
	return k
}

func foldDivision(op kernel.Op, a, b *big.Int) *constant {
	quotient, rest := new(big.Int), new(big.Int).Set(a)
	if b.Sign() != 0 {
		quotient.QuoRem(a, b, rest)
	}
	if rest.Sign()*b.Sign() < 0 {
		quotient.Sub(quotient, big.NewInt(1))
		rest.Add(rest, b)
	}
	if op == kernel.FloorMod {
		return exact(rest)
	}
	return exact(quotient)
}

func foldFloats(op kernel.Op, a, b float64) float64 {
	switch op {
	case kernel.Add:
		return a + b
	case kernel.Sub:
		return a - b
	case kernel.Mul:
		return a * b
	case kernel.Div:
		return a / b
	case kernel.Pow:
		return math.Pow(a, b)
	case kernel.FloorDiv:
		return math.Floor(a / b)
	default:
		r := math.Mod(a, b)
		if r != 0 && (r < 0) != (b < 0) {
			r += b
		}
		return r
	}
}

// elementOf returns the element type that is exactly the number type t.
func elementOf(t kernel.Type) base.DType {
	return [...]base.DType{base.NoType, base.I32, base.U32, base.I64, base.U64, base.F32, base.F64}[t]
}

// rounded applies Floor, Ceil or Trunc, and gives an integer where it can.
func (k *constant) rounded(op kernel.Op) *constant {
	switch {
	case k.int != nil:
		return k.asInteger()
	case op == kernel.Floor:
		return captured(math.Floor(k.float))
	case op == kernel.Ceil:
		return captured(math.Ceil(k.float) + 0)
	default:
		return captured(math.Trunc(k.float) + 0)
	}
}
