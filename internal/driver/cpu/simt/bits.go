package simt

import "math/bits"

// setBits gives the bits [lo, hi) one value.
func setBits(words []uint64, lo, hi int, value bool) {
	for lo < hi {
		n := min(hi-lo, 64-lo&63)
		field := ^uint64(0) >> (uint(64-n) & 63) << (lo & 63)
		if value {
			words[lo>>6] |= field
		} else {
			words[lo>>6] &^= field
		}
		lo += n
	}
}

// findBit returns the first bit in [lo, hi) that has the value, or hi.
func findBit(words []uint64, lo, hi int, value bool) int {
	var flip uint64
	if !value {
		flip = ^flip
	}
	for ; lo < hi; lo = lo | 63 + 1 {
		if w := (words[lo>>6] ^ flip) >> (lo & 63); w != 0 {
			return min(hi, lo+bits.TrailingZeros64(w))
		}
	}
	return hi
}

func fill[T any](d []T, v T) {
	for len(d) >= 8 {
		d[0], d[1], d[2], d[3], d[4], d[5], d[6], d[7] = v, v, v, v, v, v, v, v
		d = d[8:]
	}
	for i := range d {
		d[i] = v
	}
}

func setWords(words []uint64, value bool) {
	w := -uint64(bit(value))
	for i := range words {
		words[i] = w
	}
}

// bit compiles without a branch.
func bit(b bool) uint8 {
	if b {
		return 1
	}
	return 0
}
