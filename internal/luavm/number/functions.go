package number

import "math"

// These functions stand in for those of package math that are off by more than
// rounding in some part of their range.

const (
	smallestNormal = 0x1p-1022
	subnormalScale = 0x1p54 // makes any subnormal number normal
	nearOverflow   = 709    // where e^x comes near the largest float
)

// Log is right for subnormal numbers too.
func Log(x float64) float64 {
	if x < smallestNormal {
		return math.Log(x*subnormalScale) - math.Log(subnormalScale)
	}
	return math.Log(x)
}

// Log10 is exact at the powers of ten, and unlike math.Log10 keeps its digits near 1.
func Log10(x float64) float64 {
	log := Log(x) / math.Ln10
	if whole := math.Round(log); math.Abs(log-whole) < 1e-12 {
		if power, _ := Parse("1e" + Format(whole)); power == x {
			return whole
		}
	}
	return log
}

// Asin keeps the digits that math.Asin loses near 1.
func Asin(x float64) float64 { return math.Atan2(x, math.Sqrt((1-x)*(1+x))) }

// Acos keeps the digits that math.Acos loses near 1.
func Acos(x float64) float64 { return math.Atan2(math.Sqrt((1-x)*(1+x)), x) }

// Exp does not overflow early.
func Exp(x float64) float64 {
	if x > nearOverflow {
		return math.Exp(x-1) * math.E
	}
	return math.Exp(x)
}

// Cosh does not overflow early.
func Cosh(x float64) float64 {
	if size := math.Abs(x); size > nearOverflow {
		return Exp(size-1) * (math.E / 2)
	}
	return math.Cosh(x)
}

// Sinh does not overflow early.
func Sinh(x float64) float64 {
	if math.Abs(x) > nearOverflow {
		return math.Copysign(Cosh(x), x)
	}
	return math.Sinh(x)
}
