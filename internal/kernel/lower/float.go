package lower

import (
	"math"

	"github.com/gorun-gpu/gorun/internal/kernel"
)

// The float functions serve F32 and F64 alike, and use no 64-bit integer. They
// stay accurate where Fma rounds twice, as Vulkan allows.

const signBit = 1 << 31

// like returns a constant of x's type.
func like(x *Value, v float64) *Value { return float(x.Type, v) }

func infinity(x *Value) *Value { return like(x, math.Inf(1)) }

func nan(x *Value) *Value { return like(x, math.NaN()) }

// top returns the word of x that holds its sign and exponent.
func (b *builder) top(x *Value) *Value {
	if x.Type == kernel.F32 {
		return b.as(kernel.U32, x)
	}
	return b.op(HighWord, kernel.U32, x)
}

// bottom returns the word of x that holds its last bit.
func (b *builder) bottom(x *Value) *Value {
	if x.Type == kernel.F32 {
		return b.as(kernel.U32, x)
	}
	return b.op(LowWord, kernel.U32, x)
}

// withTop replaces the top word of x.
func (b *builder) withTop(x, top *Value) *Value {
	if x.Type == kernel.F32 {
		return b.as(kernel.F32, top)
	}
	return b.op(JoinWords, kernel.F64, b.bottom(x), top)
}

// flip negates x where the top bit of the word sign is set.
func (b *builder) flip(x, sign *Value) *Value {
	return b.withTop(x, b.xor(b.top(x), b.and(sign, word(signBit))))
}

// scale multiplies x by 2^n, for an integer n within twice the exponent's range.
func (b *builder) scale(x, n *Value) *Value {
	f, half := formatOf(x), b.sar(n, 1)
	for _, part := range []*Value{half, b.sub(n, half)} {
		x = b.mul(x, b.withTop(like(x, 0), b.add(b.shl(part, f.topBits), word(f.bias<<f.topBits))))
	}
	return x
}

// nearest rounds x*factor, which is below 2^22 in size, to a whole number. It
// returns that as a float and as a word.
func (b *builder) nearest(x *Value, factor float64) (whole, n *Value) {
	shifter := like(x, math.Ldexp(1.5, formatOf(x).precision-1))
	shifted := b.fma(x, like(x, factor), shifter)
	return b.sub(shifted, shifter), b.sub(b.bottom(shifted), word(uint32(shifter.Bits)))
}

// clamp limits x to [low, high], and turns NaN into a number.
func (b *builder) clamp(x *Value, low, high float64) *Value {
	return b.min(b.max(x, like(x, low)), like(x, high))
}

// polynomial evaluates c[0] + c[1]*x + ...
func (b *builder) polynomial(x *Value, c []float64) *Value {
	sum := like(x, c[len(c)-1])
	for i := len(c) - 2; i >= 0; i-- {
		sum = b.fma(sum, x, like(x, c[i]))
	}
	return sum
}

// oddSeries evaluates x + x^3*polynomial(x^2).
func (b *builder) oddSeries(x *Value, c []float64) *Value {
	square := b.mul(x, x)
	return b.fma(b.mul(b.polynomial(square, c), square), x, x)
}

// pair is a number of twice the precision: high + low, where low is far smaller.
type pair struct{ high, low *Value }

// pairOf returns the constant v + rest in x's type.
func pairOf(x *Value, v, rest float64) pair {
	if x.Type == kernel.F32 {
		rest = v - float64(float32(v))
	}
	return pair{like(x, v), like(x, rest)}
}

// exactSum adds without loss, given that large is 0 or the larger in size.
func (b *builder) exactSum(large, small *Value) pair {
	sum := b.add(large, small)
	return pair{sum, b.sub(small, b.sub(sum, large))}
}

// exactProduct multiplies without loss.
func (b *builder) exactProduct(x, y *Value) pair {
	product := b.mul(x, y)
	if b.Strict {
		return pair{product, b.fma(x, y, b.neg(product))}
	}
	p, q := b.halves(x), b.halves(y)
	rest := b.fma(p.high, q.high, b.neg(product))
	return pair{product, b.fma(p.low, q.low, b.fma(p.low, q.high, b.fma(p.high, q.low, rest)))}
}

// halves cuts x into two numbers of half the precision, whose products are exact.
func (b *builder) halves(x *Value) pair {
	kept := b.and(b.bottom(x), word(math.MaxUint32<<((formatOf(x).precision+1)/2)))
	high := b.as(kernel.F32, kept)
	if x.Type == kernel.F64 {
		high = b.op(JoinWords, x.Type, kept, b.top(x))
	}
	return pair{high, b.sub(x, high)}
}

func (b *builder) pairProduct(x, y pair) pair {
	p := b.exactProduct(x.high, y.high)
	return pair{p.high, b.fma(x.high, y.low, b.fma(x.low, y.high, p.low))}
}

// pairSum is under exactSum's condition.
func (b *builder) pairSum(large, small pair) pair {
	s := b.exactSum(large.high, small.high)
	return pair{s.high, b.add(s.low, b.add(large.low, small.low))}
}

// refined prefers better, the outcome of a Newton step, to the F32 first. The step
// is no good where it gives 0 or NaN, nor on a device whose Fma rounds twice. A
// probe tells which kind this is; it depends on the launch's tag, which is never
// 0, so that the driver's compiler leaves it to the device.
func (b *builder) refined(first, better *Value) *Value {
	threshold := b.atEntry("fused", 0, func() *Value {
		x := b.pick(b.eq(b.input(Arg, kernel.U32, kernel.ArgTag), word(0)), like(first, 1), like(first, 1+0x1p-12))
		fused := b.ne(b.fma(x, x, like(x, -1-0x1p-11)), like(x, 0))
		return b.pick(fused, like(x, 0), infinity(x))
	})
	return b.pick(b.lt(threshold, b.abs(better)), better, first)
}

// div makes up for a division by reciprocal, under which 41/41 is below 1.
func (b *builder) div(x, y *Value) *Value {
	if b.Strict || x.Type == kernel.F64 {
		return b.op(kernel.Div, x.Type, x, y)
	}
	if size := math.Abs(float64(math.Float32frombits(uint32(y.Bits)))); !y.Const || size > 0x1p126 {
		shrink := b.pick(b.lt(like(y, 0x1p126), b.abs(y)), like(y, 0.25), like(y, 1))
		x, y = b.mul(x, shrink), b.mul(y, shrink)
	}
	q := b.quotient(x, y)
	return b.refined(q, b.fma(b.fma(b.neg(q), y, x), b.quotient(like(y, 1), y), q))
}

func (b *builder) sqrt(x *Value) *Value {
	root := b.op(kernel.Sqrt, x.Type, x)
	if b.Strict {
		return root
	}
	if x.Type == kernel.F32 {
		slope := b.mul(b.op(kernel.Rsqrt, x.Type, x), like(x, 0.5))
		root = b.refined(root, b.fma(b.fma(b.neg(root), root, x), slope, root))
	}
	return b.pick(b.lt(x, like(x, 0)), nan(x), root)
}

func (b *builder) rsqrt(x *Value) *Value {
	if x.Type == kernel.F64 {
		return b.div(like(x, 1), b.sqrt(x))
	}
	r := b.op(kernel.Rsqrt, x.Type, x)
	if b.Strict {
		return r
	}
	return b.pick(b.lt(like(x, 0), x), r, b.pick(b.eq(x, like(x, 0)), b.flip(infinity(x), b.top(x)), nan(x)))
}
