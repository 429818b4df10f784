package number

import "math"

// Compute applies one of the operators + - * / % ^.
func Compute(operator byte, x, y float64) float64 {
	switch operator {
	case '+':
		return x + y
	case '-':
		return x - y
	case '*':
		return x * y
	case '/':
		return x / y
	case '%':
		return Mod(x, y)
	}
	return Pow(x, y)
}

// Mod is the % operator. The conversion keeps the product from being fused
// with the subtraction, which would change the result on some processors.
func Mod(a, b float64) float64 { return a - float64(math.Floor(a/b)*b) }

// Pow is the ^ operator, rounded once. math.Pow rounds at each of its many
// multiplications, so that 10^308 is not 1e308.
func Pow(x, y float64) float64 {
	if y == 2 {
		return x * x
	}
	if 0 < x && x < smallestNormal && math.Abs(y) < 2 && y != 1 {
		return Pow(x*subnormalScale, y) * Pow(1/subnormalScale, y)
	}
	rough := math.Pow(x, y)
	size := math.Abs(x)
	fraction, _ := math.Frexp(size)
	exact := fraction == 0.5 && y == math.Trunc(y) || y == 0 || y == 1 || size == 1
	if exact || !isModerate(size) || !isModerate(math.Abs(rough)) {
		return rough
	}
	// One step of Newton's method doubles the digits of the logarithm.
	guess := math.Log(size)
	inverse, scale := exp(wide{-guess, 0})
	log := inverse.times(wide{math.Ldexp(size, scale), 0}).plus(wide{-1, 0}).plus(wide{guess, 0})
	power, scale := exp(log.times(wide{y, 0}))
	return math.Copysign(math.Ldexp(power.high, scale), rough)
}

// isModerate reports whether x is a positive, normal, finite number.
func isModerate(x float64) bool { return smallestNormal <= x && x <= math.MaxFloat64 }

// wide is a number of about 106 bits: the sum of two floats.
type wide struct{ high, low float64 }

func normalize(high, low float64) wide {
	sum := high + low
	return wide{sum, low - (sum - high)}
}

func (a wide) plus(b wide) wide {
	sum := a.high + b.high
	fromB := sum - a.high
	return normalize(sum, (a.high-(sum-fromB))+(b.high-fromB)+a.low+b.low)
}

func (a wide) times(b wide) wide {
	product := float64(a.high * b.high)
	return normalize(product, math.FMA(a.high, b.high, -product)+a.high*b.low+a.low*b.high)
}

// exp returns e^z as a number near 1 and a power of two.
func exp(z wide) (wide, int) {
	const halvings = 8
	ln2 := wide{0x1.62e42fefa39efp-1, math.Ln2 - 0x1.62e42fefa39efp-1}
	scale := math.Round(z.high / math.Ln2)
	r := z.plus(ln2.times(wide{-scale, 0})).times(wide{1.0 / (1 << halvings), 0})
	x := r.high
	tail := x * (1.0/6 + x*(1.0/24+x*(1.0/120+x*(1.0/720+x/5040))))
	result := r.times(r).times(normalize(0.5, tail)).plus(r).plus(wide{1, 0})
	for range halvings {
		result = result.times(result)
	}
	return result, int(scale)
}
