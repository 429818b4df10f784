package lower

import (
	"math/bits"

	"github.com/gorun-gpu/gorun/internal/kernel"
)

// Vulkan counts bits and multiplies high only in 32 bits, so a target is given these
// primitives only in that width, and MulHigh only unsigned.

func init() {
	for op, f := range map[*kernel.Primitive]func(*builder, []*Value) *Value{
		kernel.PopCount: (*builder).popCount, kernel.LeadingZeros: (*builder).leadingZeros,
		kernel.MulHigh: (*builder).mulHigh, kernel.Dot4: (*builder).dot4,
	} {
		expansions[op] = func(l *lowering, call *Inst, _ *kernel.Intrinsic) []*Value { return []*Value{f(&l.builder, call.Args)} }
	}
}

// call emits a primitive that gives an I32.
func (b *builder) call(op *kernel.Primitive, args ...*Value) *Value {
	return b.result(kernel.I32, &Inst{Op: Call, Primitive: op, Args: args})
}

func (b *builder) words(x *Value) (low, high *Value) {
	return b.op(LowWord, kernel.U32, x), b.op(HighWord, kernel.U32, x)
}

func (b *builder) popCount(args []*Value) *Value {
	if !args[0].Type.Is64() {
		return b.call(kernel.PopCount, args[0])
	}
	low, high := b.words(args[0])
	return b.add(b.call(kernel.PopCount, low), b.call(kernel.PopCount, high))
}

func (b *builder) leadingZeros(args []*Value) *Value {
	if !args[0].Type.Is64() {
		return b.call(kernel.LeadingZeros, args[0])
	}
	low, high := b.words(args[0])
	small := b.eq(high, word(0))
	return b.add(b.call(kernel.LeadingZeros, b.pick(small, low, high)), b.pick(small, word(32), word(0)))
}

func (b *builder) mulHigh(args []*Value) *Value {
	x, y := args[0], args[1]
	t := unsigned(x.Type)
	var top *Value
	if t == kernel.U32 {
		top = b.op(MulHigh, t, x, y)
	} else {
		wide := func(v *Value) *Value { return b.op(JoinWords, t, v, word(0)) }
		product := func(p, q *Value) *Value { return b.op(JoinWords, t, b.mul(p, q), b.op(MulHigh, kernel.U32, p, q)) }
		x0, x1 := b.words(x)
		y0, y1 := b.words(y)
		firstLow, firstHigh := b.words(b.add(product(x1, y0), wide(b.op(MulHigh, kernel.U32, x0, y0))))
		_, secondHigh := b.words(b.add(product(x0, y1), wide(firstLow)))
		top = b.add(b.add(product(x1, y1), wide(firstHigh)), wide(secondHigh))
	}
	if x.Type.IsSigned() {
		// Read as unsigned, a negative factor is 2^width too large.
		top = b.sub(b.sub(top, b.and(b.sar(x, width(t)-1), y)), b.and(b.sar(y, width(t)-1), x))
	}
	return top
}

// longQuotient divides a U64 by one that is not 0, with products alone. NVIDIA's Vulkan driver 580
// calls a routine for its own division, and gives a later call the operands of an earlier one.
func (b *builder) longQuotient(x, y *Value) *Value {
	high := func(p, q *Value) *Value { return b.mulHigh([]*Value{p, q}) }
	if y.Const && y.Bits > 1 {
		// The reciprocal, rounded up, has 65 bits. The top one stands for x itself.
		length := bits.Len64(y.Bits - 1)
		reciprocal, _ := bits.Div64(1<<length-y.Bits, 0, y.Bits)
		part := high(x, constant(kernel.U64, reciprocal+1))
		return b.shr(b.add(part, b.shr(b.sub(x, part), 1)), uint32(length-1))
	}
	// The first guess at 2^64 / y is low by about 2^-19, and no rounding can lift it that far. Each Newton
	// step stays below, and squares the error. After two, the quotient lacks at most 2.
	radix := float(kernel.F32, 0x1p32)
	y0, y1 := b.words(y)
	guess := b.quotient(float(kernel.F32, 0x1p64-0x1p45), b.add(b.mul(b.cast(kernel.F32, y1), radix), b.cast(kernel.F32, y0)))
	top := b.cast(kernel.U32, b.mul(guess, float(kernel.F32, 0x1p-32)))
	reciprocal := b.op(JoinWords, kernel.U64, b.cast(kernel.U32, b.sub(guess, b.mul(b.cast(kernel.F32, top), radix))), top)
	for range 2 {
		reciprocal = b.add(reciprocal, high(reciprocal, b.neg(b.mul(reciprocal, y))))
	}
	q := high(x, reciprocal)
	rest := b.sub(x, b.mul(q, y))
	for range 2 {
		done := b.below(rest, y)
		q, rest = b.pick(done, q, b.add(q, integer(kernel.U64, 1))), b.pick(done, rest, b.sub(rest, y))
	}
	return q
}

func (b *builder) dot4(args []*Value) *Value {
	if b.Dot4 {
		return b.call(kernel.Dot4, args...)
	}
	sum := args[2]
	for above := uint32(0); above < 32; above += 8 {
		sum = b.add(sum, b.mul(b.sar(b.shl(args[0], above), 24), b.sar(b.shl(args[1], above), 24)))
	}
	return sum
}
