package base

import (
	"math"
	"testing"
)

// Every finite value is checked against the definition of its format, and so
// is the rounding at, just below and just above the tie with its neighbour.
func TestEveryHalf(t *testing.T) {
	for _, f := range []struct {
		name           string
		fracBits, bias int
		infinity       uint16
		bits           func(float64) uint16
		value          func(uint16) float32
	}{
		{"f16", 10, 15, 0x7c00, F16Bits, F16Value},
		{"bf16", 7, 127, 0x7f80, BF16Bits, BF16Value},
	} {
		defined := func(h uint16) float64 {
			exp, frac := int(h)>>f.fracBits, int(h)&(1<<f.fracBits-1)
			if exp > 0 {
				frac += 1 << f.fracBits
			}
			return math.Ldexp(float64(frac), max(exp, 1)-f.bias-f.fracBits)
		}
		wantBits := func(v float64, want uint16) {
			if f.bits(v) != want || f.bits(-v) != want|0x8000 {
				t.Fatalf("%s of ±%g: got %#x and %#x, want %#x", f.name, v, f.bits(v), f.bits(-v), want)
			}
		}
		for h := range f.infinity {
			v := defined(h)
			if float64(f.value(h)) != v || math.Float32bits(f.value(h|0x8000)) != math.Float32bits(float32(v))|1<<31 {
				t.Fatalf("%s %#x: got %g and %g, want ±%g", f.name, h, f.value(h), f.value(h|0x8000), v)
			}
			tie := (v + defined(h+1)) / 2
			wantBits(v, h)
			wantBits(math.Nextafter(tie, 0), h)
			wantBits(tie, h+h&1)
			wantBits(math.Nextafter(tie, math.Inf(1)), h+1)
		}
		wantBits(math.SmallestNonzeroFloat64, 0)
		wantBits(math.MaxFloat64, f.infinity)
		wantBits(math.Inf(1), f.infinity)
		if !math.IsInf(float64(f.value(f.infinity)), 1) || !math.IsNaN(float64(f.value(f.bits(math.NaN())))) {
			t.Errorf("%s loses infinity or NaN", f.name)
		}
	}
}
