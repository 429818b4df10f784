package base

import "math"

// F16Bits rounds v to the nearest IEEE half, ties to even.
func F16Bits(v float64) uint16 { return narrow(v, 5, 10) }

// BF16Bits rounds v to the nearest bfloat16, ties to even.
func BF16Bits(v float64) uint16 { return narrow(v, 8, 7) }

// F16Value widens an IEEE half exactly.
func F16Value(h uint16) float32 {
	sign, exp, frac := uint32(h&0x8000)<<16, uint32(h>>10&0x1f), uint32(h&0x3ff)
	switch exp {
	case 0:
		return math.Float32frombits(sign | math.Float32bits(float32(frac)*0x1p-24))
	case 0x1f:
		return math.Float32frombits(sign | 0xff<<23 | frac<<13)
	default:
		return math.Float32frombits(sign | (exp+112)<<23 | frac<<13)
	}
}

// BF16Value widens a bfloat16 exactly.
func BF16Value(h uint16) float32 { return math.Float32frombits(uint32(h) << 16) }

// narrow rounds once, straight from float64: going through float32 would
// round twice.
func narrow(v float64, expBits, fracBits int) uint16 {
	bits := math.Float64bits(v)
	sign := uint16(bits>>48) & 0x8000
	infinity := uint64(1<<expBits-1) << fracBits
	if v != v {
		return sign | uint16(infinity) | 1<<(fracBits-1)
	}
	exp := int(bits>>52&0x7ff) - 1023 + (1<<(expBits-1) - 1)
	shift := 52 - fracBits
	if exp < 1 {
		shift += 1 - exp
		exp = 1
	}
	if shift > 54 {
		return sign
	}
	frac := bits&(1<<52-1) | 1<<52
	frac = (frac + (1<<(shift-1) - 1) + frac>>shift&1) >> shift
	// The leading one of frac, and a carry out of it, add to the exponent.
	return sign | uint16(min(uint64(exp-1)<<fracBits+frac, infinity))
}
