package lower

import (
	"math"

	"github.com/gorun-gpu/gorun/internal/base"
	"github.com/gorun-gpu/gorun/internal/kernel"
)

var roundings = map[kernel.Op]base.DType{
	kernel.RoundF16: base.F16, kernel.RoundBF16: base.BF16, kernel.RoundE4M3: base.F8E4M3, kernel.RoundE5M2: base.F8E5M2,
}

// widen turns an element of t, as it is loaded, into its register type.
func (b *builder) widen(t base.DType, stored *Value) *Value {
	switch t {
	case base.Bool:
		return b.min(word(1), stored)
	case base.I8, base.I16:
		above := uint32(32 - 8*t.Size())
		return b.sar(b.shl(stored, above), above)
	case base.F8E4M3:
		// In a half's places, the fields mean the same but for a bias of 15, not 7.
		size := b.and(stored, word(0x7f))
		half := b.pick(b.eq(size, word(0x7f)), word(0x7e00), b.or(b.shl(size, 7), b.shl(b.xor(stored, size), 8)))
		return b.mul(b.widen(base.F16, half), float(kernel.F32, 0x1p8))
	case base.F8E5M2:
		return b.widen(base.F16, b.shl(stored, 8))
	case base.F16:
		return b.op(UnpackF16, kernel.F32, stored)
	case base.BF16:
		return b.as(kernel.F32, b.shl(stored, 16))
	default:
		return stored
	}
}

// round returns the F32 that x becomes in a narrow float type.
func (b *builder) round(t base.DType, x *Value) *Value {
	if x.packed != nil && x.format == t {
		return x
	}
	var packed, rounded *Value
	switch {
	case t == base.F16 && !b.PackF16:
		rounded, packed = b.nearestHalf(x), b.narrow(t, x)
	default:
		packed = b.narrow(t, x)
		rounded = b.widen(t, packed)
	}
	if !rounded.Const {
		rounded.packed, rounded.format = packed, t
	}
	return rounded
}

// nearestHalf rounds by adding a power of two whose last bit is worth that of the half.
func (b *builder) nearestHalf(x *Value) *Value {
	const exponentBits, leastNormal, spareBits, leastOverflow = 0x7f800000, (127 - 14) << 23, 13, 65520
	raw, size := b.as(kernel.U32, x), b.abs(x)
	shifter := b.as(kernel.F32, b.add(b.max(b.and(raw, word(exponentBits)), word(leastNormal)), word(spareBits<<23)))
	overflows := b.le(float(kernel.F32, leastOverflow), size)
	return b.flip(b.pick(overflows, float(kernel.F32, math.Inf(1)), b.sub(b.add(size, shifter), shifter)), raw)
}

// narrow is the reverse of widen. Vulkan's own instruction for halves may round
// toward zero.
func (b *builder) narrow(t base.DType, x *Value) *Value {
	switch {
	case x.packed != nil && x.format == t:
		return x.packed
	case t == base.Bool:
		return b.min(word(1), x)
	case t == base.F8E4M3:
		return b.pack(x, 4, 3, 0x7e, 0x7f)
	case t == base.F8E5M2:
		return b.pack(x, 5, 2, 0x7c, 0x7f)
	case t == base.F16 && b.PackF16 && !b.Strict:
		// NVIDIA's Vulkan driver drops the rounding if it sees the half become an F32 again.
		return b.hide(b.op(PackF16, kernel.U32, x))
	case t == base.F16 && b.PackF16:
		return b.op(PackF16, kernel.U32, x)
	case t == base.F16:
		return b.pack(x, 5, 10, 0x7c00, 0x7e00)
	case t == base.BF16 && b.PackBF16:
		return b.op(PackBF16, kernel.U32, x)
	case t == base.BF16:
		return b.pick(b.isNaN(x), word(0x7fc0), b.roundOff(b.as(kernel.U32, x), 16))
	default:
		return x
	}
}

func init() { expansions[kernel.PackHalves] = (*lowering).packHalves }

func (l *lowering) packHalves(call *Inst, _ *kernel.Intrinsic) []*Value {
	t := base.DType(call.Imm[0])
	if !l.PackPairs || t == base.F16 && !l.PackF16 || t == base.BF16 && !l.PackBF16 {
		return []*Value{l.or(l.narrow(t, call.Args[0]), l.shl(l.narrow(t, call.Args[1]), 16))}
	}
	pair := l.result(kernel.U32, call)
	if !l.Strict {
		pair = l.hide(pair) // as narrow does
	}
	return []*Value{pair}
}

// pack rounds an F32 to the bits of a float whose exponent and fraction are that
// wide. A size that is too large gives the bits overflow.
func (b *builder) pack(x *Value, exponent, fraction, overflow, nan uint32) *Value {
	bias := 1<<(exponent-1) - 1
	raw := b.as(kernel.U32, x)
	size := b.and(raw, word(math.MaxInt32))
	normal := b.min(b.roundOff(b.sub(size, word(uint32(127-bias)<<23)), 23-fraction), word(overflow))
	// The last bit of a number just above shifter is worth that of a subnormal result.
	leastNormal, shifter := float(kernel.F32, math.Ldexp(1, 1-bias)), float(kernel.F32, math.Ldexp(1, 24-bias-int(fraction)))
	tiny := b.sub(b.as(kernel.U32, b.add(b.abs(x), shifter)), b.as(kernel.U32, shifter))
	packed := b.pick(b.lt(size, b.as(kernel.U32, leastNormal)), tiny, normal)
	packed = b.pick(b.lt(word(0x7f800000), size), word(nan), packed)
	return b.or(packed, b.and(b.shr(raw, 31-exponent-fraction), word(1<<(exponent+fraction))))
}

// roundOff drops the low n bits of a U32, rounding to nearest even.
func (b *builder) roundOff(x *Value, n uint32) *Value {
	return b.shr(b.add(b.add(x, word(1<<(n-1)-1)), b.and(b.shr(x, n), word(1))), n)
}
