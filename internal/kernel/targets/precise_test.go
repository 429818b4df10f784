package targets

import (
	"math"
	"math/big"
	"sync"
)

// Package math is off by many ulp in places, so the float64 functions are measured
// against these, which take finite arguments inside their domain.

const precision = 160

// wide is an immutable number of at least that precision.
type wide struct{ *big.Float }

func wideOf(v float64) wide { return wide{big.NewFloat(v).SetPrec(precision)} }

func (x wide) add(y wide) wide { return wide{new(big.Float).Add(x.Float, y.Float)} }
func (x wide) sub(y wide) wide { return wide{new(big.Float).Sub(x.Float, y.Float)} }
func (x wide) mul(y wide) wide { return wide{new(big.Float).Mul(x.Float, y.Float)} }
func (x wide) div(y wide) wide { return wide{new(big.Float).Quo(x.Float, y.Float)} }
func (x wide) neg() wide       { return wide{new(big.Float).Neg(x.Float)} }
func (x wide) sqrt() wide      { return wide{new(big.Float).Sqrt(x.Float)} }

func (x wide) times2(n int) wide { return wide{new(big.Float).SetMantExp(x.Float, n)} }

func (x wide) near() float64 {
	v, _ := x.Float64()
	return v
}

// series sums first and the terms that follow, the n-th being the one before times
// factor / divisor(n).
func series(first, factor wide, divisor func(n float64) float64) wide {
	sum := first
	for n, term := 1.0, first; term.Sign() != 0 && term.MantExp(nil) > sum.MantExp(nil)-int(factor.Prec()); n++ {
		term = term.mul(factor).div(wideOf(divisor(n)))
		sum = sum.add(term)
	}
	return sum
}

func (x wide) exp() wide {
	halvings := max(0, x.MantExp(nil)+8)
	e := series(wideOf(1), x.times2(-halvings), func(n float64) float64 { return n })
	for range halvings {
		e = e.mul(e)
	}
	return e
}

// log improves package math's guess by Newton's method.
func (x wide) log() wide {
	fraction, exponent := math.Frexp(x.near())
	y := wideOf(math.Log(fraction) + float64(exponent)*math.Ln2)
	if math.Abs(x.near()-1) < 0.5 {
		y = wideOf(math.Log1p(x.near() - 1))
	}
	return y.add(x.mul(y.neg().exp()).sub(wideOf(1)))
}

func (x wide) smallSin() wide {
	return series(x, x.mul(x).neg(), func(n float64) float64 { return 2 * n * (2*n + 1) })
}

// pi has bits enough to reduce any float64.
var pi = sync.OnceValue(func() wide {
	p := wide{big.NewFloat(math.Pi).SetPrec(1300)}
	for range 3 {
		p = p.add(p.smallSin())
	}
	return p
})

func (x wide) sin() wide {
	turns, _ := x.div(pi().times2(1)).Int(nil)
	r := x.sub(wide{new(big.Float).SetInt(turns)}.mul(pi().times2(1)))
	return wide{r.SetPrec(precision)}.smallSin()
}

func (x wide) cos() wide { return x.add(pi().times2(-1)).sin() }

func atan2(y, x wide) wide {
	a := wideOf(math.Copysign(math.Atan2(y.near(), x.near()), y.near()))
	sin, cos := a.sin(), a.cos()
	return a.add(y.mul(cos).sub(x.mul(sin)).div(x.mul(cos).add(y.mul(sin))))
}

// other returns the third side of a right triangle whose longest is 1.
func (x wide) other() wide { return wideOf(1).sub(x.mul(x)).sqrt() }

func (x wide) cosh() wide { return x.exp().add(x.neg().exp()).times2(-1) }

func (x wide) sinh() wide {
	if x.MantExp(nil) < 0 {
		return series(x, x.mul(x), func(n float64) float64 { return 2 * n * (2*n + 1) })
	}
	return x.exp().sub(x.neg().exp()).times2(-1)
}

func (x wide) erf() wide {
	square := x.mul(x)
	sum := series(x, square.times2(1), func(n float64) float64 { return 2*n + 1 })
	return sum.mul(square.neg().exp()).times2(1).div(wide{new(big.Float).SetPrec(precision).Set(pi().Float)}.sqrt())
}
