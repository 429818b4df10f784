package simt

import (
	"math"
	"math/big"
	"sync"
)

// Go's pow, log10, sin, cos and tan have bits to spare for an F32, but not for an
// F64. These carry more bits through the steps that lose them.

// pair is a number of twice the precision: high + low, where low is far smaller.
type pair struct{ high, low float64 }

// exactSum adds without loss, given that large is 0 or the larger in size.
func exactSum(large, small float64) pair {
	sum := large + small
	return pair{sum, small - (sum - large)}
}

// plus is under exactSum's condition.
func (x pair) plus(y pair) pair {
	s := exactSum(x.high, y.high)
	return exactSum(s.high, s.low+(x.low+y.low))
}

func (x pair) times(y pair) pair {
	product := float64(x.high * y.high) // the conversion keeps it from being fused into a sum
	return pair{product, math.FMA(x.high, y.high, -product) + (x.high*y.low + x.low*y.high)}
}

func (x pair) over(y pair) pair {
	q := x.high / y.high
	return pair{q, (math.FMA(-q, y.high, x.high) + (x.low - q*y.low)) / y.high}
}

var (
	ln2    = pair{math.Ln2, math.Ln2 - 0x1.62e42fefa39efp-1}
	log10E = pair{math.Log10E, math.Log10E - 0x1.bcb7b1526e50ep-2}
	halfPi = pair{math.Pi / 2, math.Pi/2 - 0x1.921fb54442d18p+0}
	third  = pair{1, 0}.over(pair{3, 0})
	fifth  = pair{1, 0}.over(pair{5, 0})
)

// longLog is the logarithm of a positive finite x, to about 70 bits. It uses
// log(m) = 2(s + s^3/3 + s^5/5 + ...), where s = (m-1)/(m+1).
func longLog(x float64) pair {
	m, n := math.Frexp(x)
	if m < math.Sqrt2/2 {
		m, n = 2*m, n-1
	}
	s := pair{m - 1, 0}.over(exactSum(2, m-1))
	square, rest := s.times(s), 0.0
	for k := 29.0; k > 5; k -= 2 {
		rest = (rest + 1/k) * square.high
	}
	sum := third.plus(square.times(fifth.plus(pair{rest, 0})))
	sum = pair{2 * s.high, 2 * s.low}.times(pair{1, 0}.plus(square.times(sum)))
	return ln2.times(pair{float64(n), 0}).plus(sum)
}

// longExp is e^x to little more than half an ulp, so that a power which an F64
// can hold comes out exactly.
func longExp(x pair) float64 {
	const outOfRange = 750
	if math.Abs(x.high) > outOfRange {
		return math.Exp(x.high)
	}
	n := math.Round(x.high * math.Log2E)
	r := exactSum(math.FMA(n, -ln2.high, x.high), math.FMA(n, -ln2.low, x.low))
	series := 1.0
	for k := 15.0; k > 2; k-- {
		series = 1 + series*(r.high/k)
	}
	head := exactSum(1, r.high)
	return math.Ldexp(head.high+(r.high*r.high/2*series+(r.low*head.high+head.low)), int(n))
}

func positiveFinite(x float64) bool { return 0 < x && x <= math.MaxFloat64 }

func longLog10(x float64) float64 {
	if !positiveFinite(x) {
		return math.Log(x)
	}
	y := longLog(x).times(log10E)
	return y.high + y.low
}

func longPow(x, y float64) float64 {
	size := math.Abs(x)
	switch {
	case y == 2:
		return x * x
	case !positiveFinite(size) || !positiveFinite(math.Abs(y)) || x < 0 && y != math.Trunc(y):
		return math.Pow(x, y)
	}
	result := longExp(longLog(size).times(pair{y, 0}))
	if x < 0 && y/2 != math.Trunc(y/2) {
		return -result
	}
	return result
}

// reduce writes x as quadrant * pi/2 + r, where |r| is at most about pi/4 and only
// the quadrant's last two bits count. For an infinity r is NaN.
func reduce(x float64) (r float64, quadrant int64) {
	const halfPiRest = -0x1.f1976b7ed8fbcp-110 // what halfPi lacks
	switch size := math.Abs(x); {
	case size <= math.Pi/4:
		return x, 0
	case size < 0x1p40:
		n := math.Round(x * (2 / math.Pi))
		return math.FMA(n, -halfPiRest, math.FMA(n, -halfPi.low, math.FMA(n, -halfPi.high, x))), int64(n)
	case size <= math.MaxFloat64:
		return reduceLarge(x)
	default:
		return math.NaN(), 0
	}
}

// angleBits is enough for the whole part of any F64, and a fraction that keeps
// its precision where it is nearest to 0.
const angleBits = 1200

// twoOverPi comes from Gauss and Legendre's iteration, which doubles the good bits
// at each step. It is only read.
var twoOverPi = sync.OnceValue(func() *big.Float {
	number := func(v float64) *big.Float { return big.NewFloat(v).SetPrec(angleBits) }
	a, b, t := number(1), number(0).Sqrt(number(0.5)), number(0.25)
	for step := range 10 {
		gap := number(0).Sub(a, b)
		mean := number(0).Add(a, b)
		b.Sqrt(b.Mul(a, b))
		a.SetMantExp(mean, -1)
		t.Sub(t, gap.SetMantExp(gap.Mul(gap, gap), step-2))
	}
	return t.Quo(t.Add(t, t), a.Mul(a, a))
})

func reduceLarge(x float64) (r float64, quadrant int64) {
	turns := new(big.Float).Mul(twoOverPi(), big.NewFloat(x))
	whole, _ := new(big.Float).Add(turns, big.NewFloat(math.Copysign(0.5, x))).Int(nil)
	fraction, _ := turns.Sub(turns, new(big.Float).SetInt(whole)).Float64()
	return math.FMA(fraction, halfPi.high, fraction*halfPi.low), whole.And(whole, big.NewInt(3)).Int64()
}

// sine returns sin(r + quadrant*pi/2).
func sine(r float64, quadrant int64) float64 {
	sign := float64(1 - quadrant&2)
	if quadrant&1 != 0 {
		return sign * math.Cos(r)
	}
	return sign * math.Sin(r)
}

func longSin(x float64) float64 { return sine(reduce(x)) }

func longCos(x float64) float64 {
	r, quadrant := reduce(x)
	return sine(r, quadrant+1)
}

func longTan(x float64) float64 {
	r, quadrant := reduce(x)
	return sine(r, quadrant) / sine(r, quadrant+1)
}
