package opt

import (
	"math"
	"math/bits"

	"github.com/gorun-gpu/gorun/internal/kernel"
)

// span bounds an integer or a boolean, both ends included. A hi of unbounded is
// no bound at all, since a U64 may be greater.
type span struct{ lo, hi int64 }

const unbounded = math.MaxInt64

func fullSpan(t kernel.Type) span {
	switch t {
	case kernel.Bool:
		return span{0, 1}
	case kernel.I32:
		return span{math.MinInt32, math.MaxInt32}
	case kernel.U32:
		return span{0, math.MaxUint32}
	case kernel.U64:
		return span{0, unbounded}
	default:
		return span{math.MinInt64, unbounded}
	}
}

func constSpan(e *kernel.Expr) span {
	switch v := e.Int(); {
	case e.Type.IsFloat():
		return fullSpan(e.Type)
	case e.Type == kernel.U64 && v < 0:
		return span{unbounded, unbounded}
	default:
		return span{v, v}
	}
}

func (s span) single() bool      { return s.lo == s.hi && s.hi != unbounded }
func (s span) hull(o span) span  { return span{min(s.lo, o.lo), max(s.hi, o.hi)} }
func (s span) holds(o span) bool { return s.lo <= o.lo && o.hi <= s.hi }

// fits reports whether every number in s is surely a value of t.
func (s span) fits(t kernel.Type) bool { return s.hi != unbounded && fullSpan(t).holds(s) }

// meet intersects two spans. They are apart only in code that never runs.
func (s span) meet(o span) span {
	if both := (span{max(s.lo, o.lo), min(s.hi, o.hi)}); both.lo <= both.hi {
		return both
	}
	return s
}

// moderate reports whether sums of a few such numbers cannot overflow an int64.
func (s span) moderate() bool { return s.lo > -1<<58 && s.hi < 1<<58 }

// exactSpan returns the span of Add, Sub, Mul or Neg, and whether the operation
// surely does not wrap in t.
func exactSpan(op kernel.Op, t kernel.Type, a, b span) (span, bool) {
	if !a.moderate() || !b.moderate() {
		return span{}, false
	}
	var s span
	switch op {
	case kernel.Add:
		s = span{a.lo + b.lo, a.hi + b.hi}
	case kernel.Sub:
		s = span{a.lo - b.hi, a.hi - b.lo}
	case kernel.Neg:
		s = span{-a.hi, -a.lo}
	default:
		if bits.Len64(uint64(max(-a.lo, a.hi)))+bits.Len64(uint64(max(-b.lo, b.hi))) > 63 {
			return span{}, false
		}
		w, x, y, z := a.lo*b.lo, a.lo*b.hi, a.hi*b.lo, a.hi*b.hi
		s = span{min(w, x, y, z), max(w, x, y, z)}
	}
	return s, s.fits(t)
}

// opSpan bounds the integer or boolean v, given the spans of its operands.
func opSpan(v *value, a, b, c span) span {
	full := fullSpan(v.typ)
	switch v.op {
	case kernel.Select:
		return b.hull(c)
	case kernel.Add, kernel.Sub, kernel.Mul, kernel.Neg:
		if s, ok := exactSpan(v.op, v.typ, a, b); ok {
			return s
		}
	case kernel.Abs:
		if a.lo > full.lo && a.hi != unbounded {
			return span{max(0, a.lo, -a.hi), max(-a.lo, a.hi)}
		}
	case kernel.Min:
		return span{min(a.lo, b.lo), min(a.hi, b.hi)}
	case kernel.Max:
		return span{max(a.lo, b.lo), max(a.hi, b.hi)}
	case kernel.FloorDiv, kernel.TruncDiv, kernel.FloorMod, kernel.TruncMod:
		return divisionSpan(v.op, full, a, b)
	case kernel.And, kernel.Or, kernel.Xor, kernel.Not:
		return bitsSpan(v, a, b)
	case kernel.Shl, kernel.Shr, kernel.Sar:
		return shiftSpan(v, a, b)
	case kernel.Convert, kernel.Bitcast:
		if v.args[0].typ.IsInteger() && a.fits(v.typ) {
			return a
		}
	case kernel.Eq, kernel.Ne, kernel.Lt, kernel.Le:
		if !v.args[0].typ.IsFloat() {
			return comparisonSpan(v.op, a, b)
		}
	}
	return full
}

func divisionSpan(op kernel.Op, full, a, b span) span {
	remainder := op == kernel.FloorMod || op == kernel.TruncMod
	switch {
	case remainder && b.lo > 0 && b.hi != unbounded && a.lo >= 0:
		return span{0, min(a.hi, b.hi-1)}
	case remainder && b.lo > 0 && b.hi != unbounded:
		return span{0, b.hi - 1}
	case !remainder && b.lo > 0 && a.hi != unbounded && b.hi != unbounded:
		return span{min(divideDown(a.lo, b.lo), divideDown(a.lo, b.hi)), max(divideDown(a.hi, b.lo), divideDown(a.hi, b.hi))}
	case a.lo >= 0 && b.lo >= 0:
		return span{0, a.hi}
	default:
		return full
	}
}

func bitsSpan(v *value, a, b span) span {
	switch boolean := v.typ == kernel.Bool; {
	case boolean && v.op == kernel.Not:
		return span{1 - a.hi, 1 - a.lo}
	case boolean && v.op == kernel.And:
		return span{a.lo & b.lo, a.hi & b.hi}
	case v.op == kernel.Not:
	case v.op == kernel.And && a.lo >= 0 && (b.lo < 0 || a.hi <= b.hi):
		return span{0, a.hi}
	case v.op == kernel.And && b.lo >= 0:
		return span{0, b.hi}
	case a.lo >= 0 && b.lo >= 0:
		s := span{0, int64(uint64(1)<<bits.Len64(uint64(a.hi|b.hi)) - 1)}
		if v.op == kernel.Or {
			s.lo = max(a.lo, b.lo)
		}
		return s
	}
	return fullSpan(v.typ)
}

func shiftSpan(v *value, a, count span) span {
	width := int64(v.typ.Width())
	topClear := a.lo >= 0 && a.hi != unbounded && a.hi>>(width-1) == 0
	switch {
	case v.op == kernel.Shl:
		if count.hi < width-1 {
			if s, ok := exactSpan(kernel.Mul, v.typ, a, span{1 << count.lo, 1 << count.hi}); ok {
				return s
			}
		}
	case topClear, v.op == kernel.Sar && v.typ.IsSigned(), v.op == kernel.Shr && v.typ == kernel.U32:
		return span{min(a.lo>>count.lo, a.lo>>count.hi), max(a.hi>>count.lo, a.hi>>count.hi)}
	case v.op == kernel.Shr && count.lo > 0:
		return span{0, int64(uint64(math.MaxUint64) >> (64 - width) >> count.lo)}
	}
	return fullSpan(v.typ)
}

func comparisonSpan(op kernel.Op, a, b span) span {
	atMost := func(x, y span) bool { return x.hi <= y.lo && x.hi != unbounded }
	apart, same := a.hi < b.lo || b.hi < a.lo, a.single() && a == b
	var holds, fails bool
	switch op {
	case kernel.Eq:
		holds, fails = same, apart
	case kernel.Ne:
		holds, fails = apart, same
	case kernel.Lt:
		holds, fails = a.hi < b.lo, atMost(b, a)
	default:
		holds, fails = atMost(a, b), b.hi < a.lo
	}
	switch {
	case holds:
		return span{1, 1}
	case fails:
		return span{0, 0}
	default:
		return span{0, 1}
	}
}
