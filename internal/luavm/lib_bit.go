package luavm

import (
	"fmt"
	"math"
	"math/bits"
	"strings"
)

// bitFunctions is the bit library of LuaJIT: 32 bits wide, with signed results.
var bitFunctions = []entry{
	{"arshift", shift(func(x uint32, n int) uint32 { return uint32(int32(x) >> n) })},
	{"band", fold(func(x, y uint32) uint32 { return x & y })},
	{"bnot", func(c invocation) int { return c.bitsResult(^c.bits(1)) }},
	{"bor", fold(func(x, y uint32) uint32 { return x | y })},
	{"bswap", func(c invocation) int { return c.bitsResult(bits.ReverseBytes32(c.bits(1))) }},
	{"bxor", fold(func(x, y uint32) uint32 { return x ^ y })},
	{"lshift", shift(func(x uint32, n int) uint32 { return x << n })},
	{"rol", shift(bits.RotateLeft32)},
	{"ror", shift(func(x uint32, n int) uint32 { return bits.RotateLeft32(x, -n) })},
	{"rshift", shift(func(x uint32, n int) uint32 { return x >> n })},
	{"tobit", func(c invocation) int { return c.bitsResult(c.bits(1)) }},
	{"tohex", bitToHex},
}

// bits rounds an argument to an integer, and takes it modulo 2^32.
func (c invocation) bits(n int) uint32 {
	x := math.RoundToEven(c.number(n))
	if math.IsNaN(x) || math.IsInf(x, 0) {
		c.badArgument(n, "number has no integer representation: %s", FormatNumber(x))
	}
	if math.Abs(x) >= 1<<63 {
		x = math.Mod(x, 1<<32)
	}
	return uint32(int64(x))
}

func (c invocation) bitsResult(x uint32) int { return c.numberResult(float64(int32(x))) }

func fold(op func(x, y uint32) uint32) builtin {
	return func(c invocation) int {
		x := c.bits(1)
		for n := 2; n <= c.count(); n++ {
			x = op(x, c.bits(n))
		}
		return c.bitsResult(x)
	}
}

func shift(op func(x uint32, n int) uint32) builtin {
	return func(c invocation) int { return c.bitsResult(op(c.bits(1), int(c.bits(2)&31))) }
}

// bitToHex writes the last n digits, in capitals if n is negative.
func bitToHex(c invocation) int {
	digits, n := fmt.Sprintf("%08x", c.bits(1)), c.integerOr(2, 8)
	if n < 0 {
		digits, n = strings.ToUpper(digits), -n
	}
	return c.stringResult(digits[8-min(n, 8):])
}
