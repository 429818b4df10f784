package kernels

import (
	"errors"
	"math"
	"slices"
)

// errUnsettled says that the manual leaves a program's path or integers open.
var errUnsettled = errors.New("a float that back ends may round differently decides something")

var anyFloat = value{slop: math.Inf(1)}

// certain returns a float that is about to decide a branch or an integer.
func (v value) certain() float64 {
	if v.slop > 0 {
		panic(errUnsettled)
	}
	return v.f
}

// format is an IEEE format: its significant bits, and the exponent of its least
// normal number.
type format struct{ digits, least int }

var formats = [...]format{f16: {11, -14}, bf16: {8, -126}, f32: {24, -126}, f64: {53, -1022}}

func (f format) ulp(x float64) float64 {
	return math.Ldexp(1, max(math.Ilogb(x), f.least)-f.digits+1)
}

func (f format) greatest() float64 { return math.Ldexp(2-math.Ldexp(1, 1-f.digits), 1-f.least) }

func finite(x float64) bool { return !math.IsNaN(x) && !math.IsInf(x, 0) }

// round rounds to nearest even.
func (f format) round(x float64) float64 {
	if !finite(x) {
		return x
	}
	step := f.ulp(x)
	if x = math.RoundToEven(x/step) * step; math.Abs(x) > f.greatest() {
		return math.Copysign(math.Inf(1), x)
	}
	return x
}

// settle rounds x to t. A device may flush a subnormal number to zero, unless it
// is an f16, which is normal in the f32 that holds it.
func settle(t typ, x, slop float64) value {
	f := formats[t]
	v := value{f: f.round(x), slop: slop}
	if normal := math.Ldexp(1, f.least); t != f16 && (v.f != 0 || slop > 0) && math.Abs(v.f)-slop < normal {
		v.slop += normal
	}
	if v.slop > 0 && !(math.Abs(v.f)+v.slop < f.greatest()) {
		return anyFloat
	}
	return v
}

func narrowed(t typ, v value) value {
	if v.slop > 0 {
		v.slop += formats[t].ulp(math.Abs(v.f) + v.slop)
	}
	result := settle(t, v.f, v.slop)
	result.fused = v.fused
	return result
}

// function is a float operation, with the error in ulp that the manual allows it.
// With 0 it is rounded correctly.
type function struct {
	ulp float64
	of  func(x []float64) float64
}

func unary(ulp float64, f func(float64) float64) function {
	return function{ulp, func(x []float64) float64 { return f(x[0]) }}
}

func binary(ulp float64, f func(x, y float64) float64) function {
	return function{ulp, func(x []float64) float64 { return f(x[0], x[1]) }}
}

func ignoringNaN(f func(x, y float64) float64) function {
	return binary(0, func(x, y float64) float64 {
		return f(either(math.IsNaN(x), y, x), either(math.IsNaN(y), x, y))
	})
}

func modulo(x, y float64) float64 {
	r := math.Mod(x, y)
	return either(r != 0 && r < 0 != (y < 0), r+y, r)
}

var functions = map[string]function{
	"+": binary(0, func(x, y float64) float64 { return x + y }),
	"-": binary(0, func(x, y float64) float64 { return x - y }),
	"*": binary(0, func(x, y float64) float64 { return x * y }),
	"/": binary(2, func(x, y float64) float64 { return x / y }),
	"%": binary(0, modulo), "math.fmod": binary(0, math.Mod),
	"negate": unary(0, func(x float64) float64 { return -x }), "math.abs": unary(0, math.Abs),
	"math.floor": unary(0, math.Floor), "math.ceil": unary(0, math.Ceil),
	"math.min": ignoringNaN(math.Min), "math.max": ignoringNaN(math.Max),
	"math.sqrt": unary(1, math.Sqrt), "rsqrt": unary(2.5, func(x float64) float64 { return 1 / math.Sqrt(x) }),
	"math.exp": unary(4, math.Exp), "math.log": unary(2, math.Log), "math.log10": unary(1, math.Log10),
	"math.sin": unary(4, math.Sin), "math.cos": unary(4, math.Cos), "math.atan": unary(3, math.Atan),
	"math.sinh": unary(3, math.Sinh), "math.cosh": unary(3, math.Cosh), "math.tanh": unary(3, math.Tanh),
	"erf": unary(3, math.Erf), "math.atan2": binary(3, math.Atan2),
	"^": binary(3, math.Pow), // a small power is up to three products
}

func floatArithmetic(op string, t typ, x []value) value {
	switch op {
	case "fma": // a device without the instruction rounds twice
		return arithmetic("+", t, arithmetic("*", t, x[0], x[1]), x[2])
	case "+", "-":
		x = slices.Clone(x)
		for i := range x {
			x[i].slop, x[i].fused = x[i].slop+x[i].fused, 0
		}
	}
	f, inexact := functions[op], slices.ContainsFunc(x, func(v value) bool { return v.slop > 0 })
	var centre [2]float64
	for i := range x {
		centre[i] = x[i].f
	}
	exact := f.of(centre[:])
	if inexact || f.ulp > 0 {
		return f.bound(op, t, x, exact)
	}
	v := settle(t, exact, 0)
	switch {
	case op == "math.floor" || op == "math.ceil":
	case op == "*" && finite(x[0].f) && finite(x[1].f) && math.FMA(x[0].f, x[1].f, -v.f) != 0:
		v.fused = formats[t].ulp(v.f)
	default: // the operation may be no more than a copy
		v.fused = max(x[0].fused, x[len(x)-1].fused)
	}
	return v
}

// bound widens a result by how far it moves between the ends of its operands'
// ranges, and by the function's own error.
func (f function) bound(op string, t typ, x []value, centre float64) value {
	ulps := f.ulp + 1
	x = slices.Clone(x)
	for i := range x {
		if f.ulp > 0 && t == f64 { // Go's own functions err too
			x[i].slop += 2 * formats[f64].ulp(x[i].f)
			ulps += 2
		}
		// Only over a narrow range is each function near enough to monotonic. None
		// includes zero, whose sign is not followed.
		reach := math.Abs(x[i].f)
		if op == "math.sin" || op == "math.cos" {
			reach = either(reach < 1e4, min(reach, 1), 0)
		}
		if !finite(x[i].f+x[i].slop) || f.ulp > 0 && x[i].slop >= reach/16 {
			return anyFloat
		}
	}
	spread := 0.0
	for corner := range 1 << len(x) {
		var at [2]float64
		for i, v := range x {
			at[i] = v.f + either(corner>>i&1 == 0, v.slop, -v.slop)
		}
		spread = max(spread, math.Abs(f.of(at[:])-centre))
	}
	if !finite(spread) {
		return anyFloat
	}
	return settle(t, centre, 2*spread+ulps*formats[t].ulp(math.Abs(centre)+spread))
}

// admits reports whether a back end may give got for v. The sign of a zero is
// left open, since math.min does not fix it.
func (v value) admits(got value) bool {
	return v.n == got.n && (v.f == got.f || math.IsNaN(v.f) && math.IsNaN(got.f) ||
		math.Abs(v.f-got.f) <= v.slop || math.IsInf(v.slop, 1))
}

// encode returns the bits of an element.
func encode(t typ, v value) uint64 {
	switch t {
	case f64:
		return math.Float64bits(v.f)
	case f32, bf16:
		return uint64(math.Float32bits(float32(v.f)) >> (32 - t.bits()))
	case f16:
		sign, size := either[uint64](math.Signbit(v.f), 0x8000, 0), math.Abs(v.f)
		if !finite(size) {
			return sign | either[uint64](math.IsNaN(size), 0x7e00, 0x7c00)
		}
		return sign | (uint64(max(math.Ilogb(size), -14)+14)<<10 + uint64(size/formats[f16].ulp(size)))
	default:
		return v.n
	}
}

func decode(t typ, bits uint64) value {
	switch t {
	case f64:
		return value{f: math.Float64frombits(bits)}
	case f32, bf16:
		return value{f: float64(math.Float32frombits(uint32(bits) << (32 - t.bits())))}
	case f16:
		exponent, fraction := int(bits>>10&31), float64(bits&1023)
		size := math.Ldexp(either(exponent > 0, 1024+fraction, 2*fraction), exponent-25)
		if exponent == 31 {
			size = either(fraction == 0, math.Inf(1), math.NaN())
		}
		return value{f: either(bits&0x8000 != 0, -size, size)}
	default:
		return wrap(t, bits)
	}
}
