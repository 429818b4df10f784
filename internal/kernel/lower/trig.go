package lower

import (
	"math"

	"github.com/gorun-gpu/gorun/internal/kernel"
)

// piRest is what the float64 nearest to pi lacks.
const piRest = math.Pi - 0x1.921fb54442d18p+1

// reduce writes |x| as quadrant * pi/2 + r, where |r| is at most about pi/4 and
// only the quadrant's last two bits count. For an infinity r is NaN.
func (b *builder) reduce(x *Value) (r, quadrant *Value) {
	f, size := formatOf(x), b.abs(x)
	whole, n := b.nearest(size, 2/math.Pi)
	r = size
	for _, piece := range f.halfPi {
		r = b.fma(whole, like(x, -piece), r)
	}
	rest, turns := b.variable(r), b.variable(n)
	b.when(b.le(like(x, f.largeAngle), size), func() {
		r, n := b.reduceLarge(size)
		b.set(rest, b.pick(b.lt(size, infinity(x)), r, nan(x)))
		b.set(turns, n)
	})
	return b.get(rest), b.get(turns)
}

// reduceLarge is Payne and Hanek's reduction: it multiplies x's digits by just
// those bits of 2/pi that decide the quadrant and the place within it.
func (b *builder) reduceLarge(x *Value) (r, quadrant *Value) {
	f, top := formatOf(x), b.top(x)
	digits := []*Value{b.or(b.and(top, word(1<<f.topBits-1)), word(1<<f.topBits))}
	if x.Type == kernel.F64 {
		digits = []*Value{b.bottom(x), digits[0]}
	}
	// If the last digit is worth 2^e, bit e+32 of the table makes it worth 2.
	start := b.add(b.shr(top, f.topBits), integer(kernel.U32, 32-int(f.bias)-(f.precision-1)))
	product := b.multiplyWords(digits, b.tableBits(start, 3*len(digits), int(f.bias)))

	last := len(product) - 1
	quadrant = b.shr(b.add(product[last], word(1<<29)), 30)
	product[last] = b.sar(b.shl(product[last], 2), 2)
	sign := b.sar(product[last], 31)
	sum := like(x, 0)
	for i, w := range product {
		sum = b.fma(b.cast(x.Type, b.xor(w, sign)), like(x, math.Ldexp(1, 32*(i-last)-30)), sum)
	}
	halfPi := pairOf(x, math.Pi/2, piRest/2)
	return b.flip(b.fma(sum, halfPi.high, b.mul(sum, halfPi.low)), sign), quadrant
}

// tableBits returns count words of twoOverPi, the least significant first, from
// the bit start, which is at most limit + 16. It selects among constants because
// a table in memory would cost every thread, however small its angles.
func (b *builder) tableBits(start *Value, count, limit int) []*Value {
	var at func(i int, step uint32) *Value
	chosen := map[[2]int]*Value{}
	at = func(i int, step uint32) *Value {
		if int(step)*32 > limit+16 || step == 32 {
			return word(twoOverPi[i])
		}
		key := [2]int{i, int(step)}
		if chosen[key] == nil {
			chosen[key] = b.pick(b.hasBits(start, 32*step), at(i+int(step), 2*step), at(i, 2*step))
		}
		return chosen[key]
	}
	left := b.and(start, word(31))
	right := b.xor(left, word(31))
	words := make([]*Value, count)
	for i := range count {
		words[count-1-i] = b.or(b.op(kernel.Shl, kernel.U32, at(i, 1), left), b.op(kernel.Shr, kernel.U32, b.shr(at(i+1, 1), 1), right))
	}
	return words
}

// multiplyWords returns the low len(y) words of a product. The least significant
// word of each number comes first.
func (b *builder) multiplyWords(x, y []*Value) []*Value {
	product := make([]*Value, len(y))
	for i := range product {
		product[i] = word(0)
	}
	for i, digit := range x {
		carry := word(0)
		for j := range len(y) - i {
			low, high := b.mul(digit, y[j]), b.op(MulHigh, kernel.U32, digit, y[j])
			for _, term := range []*Value{carry, product[i+j]} {
				if !term.is(0) {
					low = b.add(low, term)
					high = b.add(high, b.pick(b.below(low, term), word(1), word(0)))
				}
			}
			product[i+j], carry = low, high
		}
	}
	return product
}

// sinCos is for |r| up to about pi/4.
func (b *builder) sinCos(r *Value) (sin, cos *Value) {
	f := formatOf(r)
	return b.oddSeries(r, f.sin), b.polynomial(b.mul(r, r), append([]float64{1}, f.cos...))
}

// sine returns sin(|x| + turn*pi/2).
func (b *builder) sine(x *Value, turn uint32) *Value {
	r, quadrant := b.reduce(x)
	quadrant = b.add(quadrant, word(turn))
	sin, cos := b.sinCos(r)
	return b.flip(b.pick(b.hasBits(quadrant, 1), cos, sin), b.shl(quadrant, 30))
}

func (b *builder) sin(x *Value) *Value { return b.flip(b.sine(x, 0), b.top(x)) }

func (b *builder) cos(x *Value) *Value { return b.sine(x, 1) }

func (b *builder) tan(x *Value) *Value {
	r, quadrant := b.reduce(x)
	sin, cos := b.sinCos(r)
	odd := b.hasBits(quadrant, 1)
	return b.flip(b.div(b.pick(odd, b.neg(cos), sin), b.pick(odd, sin, cos)), b.top(x))
}

// fromPi returns share*pi - x, for a share of 1 or 1/2.
func (b *builder) fromPi(share float64, x *Value) *Value {
	whole := pairOf(x, share*math.Pi, share*piRest)
	return b.add(b.sub(whole.high, x), whole.low)
}

// arc returns asin(|x|) where that is small, and else acos(|x|), which is twice
// asin(sqrt((1-|x|)/2)).
func (b *builder) arc(x *Value) (angle, large *Value) {
	size := b.abs(x)
	large = b.lt(like(x, 0.5), size)
	root := b.sqrt(b.fma(size, like(x, -0.5), like(x, 0.5)))
	angle = b.oddSeries(b.pick(large, root, size), formatOf(x).asin)
	return b.pick(large, b.add(angle, angle), angle), large
}

func (b *builder) asin(x *Value) *Value {
	angle, large := b.arc(x)
	return b.flip(b.pick(large, b.fromPi(0.5, angle), angle), b.top(x))
}

func (b *builder) acos(x *Value) *Value {
	angle, large := b.arc(x)
	return b.pick(large, b.pick(b.lt(x, like(x, 0)), b.fromPi(1, angle), angle), b.fromPi(0.5, b.flip(angle, b.top(x))))
}

// slopeAngle returns atan(t), or where steep atan(1/t), for t in [0, 1].
func (b *builder) slopeAngle(t, steep *Value) *Value {
	angle := b.oddSeries(t, formatOf(t).atan)
	return b.pick(steep, b.fromPi(0.5, angle), angle)
}

func (b *builder) atan(x *Value) *Value {
	size, one := b.abs(x), like(x, 1)
	steep := b.lt(one, size)
	inverse := b.quotient(one, b.clamp(size, 1, 0x1p64))
	return b.flip(b.slopeAngle(b.pick(steep, inverse, size), steep), b.top(x))
}

func (b *builder) atan2(y, x *Value) *Value {
	rise, run, zero := b.abs(y), b.abs(x), like(x, 0)
	// Equal sizes need no division, which fails for two zeros or two infinities.
	t := b.pick(b.eq(rise, run), b.pick(b.eq(run, zero), zero, like(x, 1)), b.div(b.min(rise, run), b.max(rise, run)))
	angle := b.slopeAngle(t, b.lt(run, rise))
	angle = b.flip(b.pick(b.hasBits(b.top(x), signBit), b.fromPi(1, angle), angle), b.top(y))
	return b.pick(b.or(b.isNaN(x), b.isNaN(y)), nan(x), angle)
}
