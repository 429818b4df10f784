package tensor

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"math/bits"
	"slices"
)

// Size is a whole number that is fixed, or follows a graph's dimensions. It is a polynomial in
// a canonical form, so sizes that algebra makes equal are Equal. The zero value is 0.
type Size struct {
	constant int
	terms    []term // the highest first; never changed
}

// term is a product of atoms, which are in order.
type term struct {
	times int
	atoms []*atom
}

// atom is a factor that algebra does not look into.
type atom struct {
	kind      atomKind
	dim       int
	name      string
	a, b      Size
	low, high int
	id        [16]byte // equal for equal atoms
}

type atomKind uint8

const (
	dimension atomKind = iota
	bracket            // a
	quotient           // a / b
	lesser             // of a and b
)

const (
	// mostTerms bounds the work of one operation. A longer sum goes in brackets.
	mostTerms = 32
	// huge is where arithmetic saturates, far past any array.
	huge = 1 << 61
)

// Fixed returns n as a size.
func Fixed(n int) Size { return Size{constant: n} }

// One is the size 1.
var One = Fixed(1)

// Dimension returns a size from least to most, whose value a Binding has under that number.
func Dimension(number int, name string, least, most int) Size {
	return (&atom{kind: dimension, dim: number, name: name, low: least, high: most}).size()
}

func (a *atom) size() Size {
	key := binary.AppendVarint([]byte{byte(a.kind)}, int64(a.dim))
	digest := sha256.Sum256(a.b.AppendKey(a.a.AppendKey(key)))
	copy(a.id[:], digest[:])
	return Size{terms: []term{{1, []*atom{a}}}}
}

// AppendKey appends bytes that only Equal sizes share.
func (s Size) AppendKey(key []byte) []byte {
	key = binary.AppendVarint(append(key, byte(len(s.terms))), int64(s.constant))
	for _, t := range s.terms {
		key = binary.AppendVarint(binary.AppendUvarint(key, uint64(len(t.atoms))), int64(t.times))
		for _, a := range t.atoms {
			key = append(key, a.id[:]...)
		}
	}
	return key
}

func compareAtoms(a, b *atom) int {
	return cmp.Or(cmp.Compare(a.kind, b.kind), cmp.Compare(a.dim, b.dim), bytes.Compare(a.id[:], b.id[:]))
}

// compareTerms keeps its order when both terms are multiplied by a third, which division needs.
func compareTerms(s, t term) int {
	return cmp.Or(cmp.Compare(len(t.atoms), len(s.atoms)), slices.CompareFunc(s.atoms, t.atoms, compareAtoms))
}

func plus(a, b int) int { return min(max(a+b, -huge), huge) }

func times(a, b int) int {
	if high, low := bits.Mul64(uint64(max(a, -a)), uint64(max(b, -b))); high == 0 && low < huge {
		return a * b
	}
	return cmp.Compare(a, 0) * cmp.Compare(b, 0) * huge
}

// collect returns the sum of a constant and terms, which it takes over.
func collect(constant int, terms []term) Size {
	slices.SortFunc(terms, compareTerms)
	s := Size{constant: constant}
	for _, t := range terms {
		switch last := len(s.terms) - 1; {
		case len(t.atoms) == 0:
			s.constant = plus(s.constant, t.times)
		case last >= 0 && compareTerms(s.terms[last], t) == 0:
			s.terms[last].times = plus(s.terms[last].times, t.times)
		default:
			s.terms = append(s.terms, t)
		}
	}
	if s.terms = slices.DeleteFunc(s.terms, func(t term) bool { return t.times == 0 }); len(s.terms) > mostTerms {
		return (&atom{kind: bracket, a: s, low: s.Min(), high: s.Max()}).size()
	}
	return s
}

// Sum adds sizes up.
func Sum(sizes ...Size) Size {
	var constant int
	var terms []term
	for _, s := range sizes {
		constant, terms = plus(constant, s.constant), append(terms, s.terms...)
	}
	return collect(constant, terms)
}

// Add returns s + t.
func (s Size) Add(t Size) Size { return Sum(s, t) }

// Sub returns s - t.
func (s Size) Sub(t Size) Size { return Sum(s, t.Times(-1)) }

// Plus returns s + n.
func (s Size) Plus(n int) Size { return Size{plus(s.constant, n), s.terms} }

// Times returns s * n.
func (s Size) Times(n int) Size { return s.Mul(Fixed(n)) }

// all returns the terms, with a constant as the last.
func (s Size) all() []term {
	if s.constant == 0 {
		return s.terms
	}
	return append(slices.Clip(s.terms), term{times: s.constant})
}

// Mul returns s * t.
func (s Size) Mul(t Size) Size {
	switch {
	case s.IsFixed() && t.IsFixed():
		return Fixed(times(s.constant, t.constant))
	case t.Is(1):
		return s
	case s.Is(1):
		return t
	}
	var terms []term
	for _, a := range s.all() {
		for _, b := range t.all() {
			atoms := slices.Concat(a.atoms, b.atoms)
			slices.SortFunc(atoms, compareAtoms)
			terms = append(terms, term{times(a.times, b.times), atoms})
		}
	}
	return collect(0, terms)
}

// over returns t / by, if that is a term.
func (t term) over(by term) (term, bool) {
	atoms := slices.Clone(t.atoms)
	for _, a := range by.atoms {
		at, found := slices.BinarySearchFunc(atoms, a, compareAtoms)
		if !found {
			return term{}, false
		}
		atoms = slices.Delete(atoms, at, at+1)
	}
	return term{t.times / by.times, atoms}, t.times%by.times == 0
}

// Split returns q and r with s = q*d + r, and as much in q as algebra allows. For fixed sizes
// and a d above 0 they are the quotient and the remainder.
func (s Size) Split(d Size) (q, r Size) {
	if d.Is(0) {
		return q, s
	}
	r = s
	if d.IsFixed() {
		q = Fixed(floorDiv(s.constant, d.constant))
		r = s.Plus(-q.constant * d.constant)
	}
	for turn, at := 0, 0; at < len(r.terms) && turn < 2*mostTerms; turn++ {
		if part, ok := r.terms[at].over(d.all()[0]); ok {
			step := collect(0, []term{part})
			q, r = q.Add(step), r.Sub(step.Mul(d))
		} else {
			at++
		}
	}
	return q, r
}

// Exact returns s / d, if d divides s whatever the dimensions are.
func (s Size) Exact(d Size) (Size, bool) {
	q, r := s.Split(d)
	return q, r.Is(0) && !d.Is(0)
}

// IsMultiple reports whether n divides s whatever the dimensions are.
func (s Size) IsMultiple(n int) bool {
	return s.constant%n == 0 && !slices.ContainsFunc(s.terms, func(t term) bool { return t.times%n != 0 })
}

func floorDiv(a, b int) int {
	if b == 0 {
		return 0
	}
	if q := a / b; a%b == 0 || (a < 0) == (b < 0) {
		return q
	}
	return a/b - 1
}

// Div returns s / d, rounded down, for a d that is not negative. While d is 0 it may be anything.
func (s Size) Div(d Size) Size {
	if q, r := s.Split(d); r.Is(0) || d.IsFixed() && (d.Is(0) || r.Min() >= 0 && r.Max() < d.constant) {
		return q
	}
	// A chain of strided convolutions has one length, however its divisions are grouped.
	if n := d.constant; d.IsFixed() {
		if whole := floorDiv(s.constant, n); whole != 0 {
			return s.Plus(-whole * n).Div(d).Plus(whole)
		}
		if len(s.terms) == 1 && s.terms[0].times == 1 && len(s.terms[0].atoms) == 1 {
			if inner := s.terms[0].atoms[0]; inner.kind == quotient && inner.b.IsFixed() && times(inner.b.constant, n) < huge {
				return inner.a.Add(inner.b.Times(s.constant)).Div(inner.b.Mul(d))
			}
		}
	}
	least, most := max(d.Min(), 1), max(d.Max(), 1)
	a := &atom{kind: quotient, a: s, b: d}
	a.low, a.high = min(floorDiv(s.Min(), least), floorDiv(s.Min(), most)), max(floorDiv(s.Max(), least), floorDiv(s.Max(), most))
	if d.Min() < 1 {
		a.low, a.high = min(a.low, 0), max(a.high, 0)
	}
	return a.size()
}

// Over returns s / n, rounded up.
func (s Size) Over(n int) Size { return s.Plus(n - 1).Div(Fixed(n)) }

// AtMost returns the lesser of s and t.
func (s Size) AtMost(t Size) Size {
	switch gap := t.Sub(s); {
	case gap.Min() >= 0:
		return s
	case gap.Max() <= 0:
		return t
	case bytes.Compare(s.AppendKey(nil), t.AppendKey(nil)) > 0:
		s, t = t, s
	}
	const mostCases = 4
	sLow, sHigh := s.boundsByCases(mostCases)
	tLow, tHigh := t.boundsByCases(mostCases)
	return (&atom{kind: lesser, a: s, b: t, low: min(sLow, tLow), high: min(sHigh, tHigh)}).size()
}

// AtLeast returns the greater of s and t.
func (s Size) AtLeast(t Size) Size { return s.Times(-1).AtMost(t.Times(-1)).Times(-1) }

// UnlessEmpty returns s, or 0 whenever t is.
func (s Size) UnlessEmpty(t Size) Size { return s.Mul(t.AtMost(One)) }

// IsFixed reports whether s follows no dimension.
func (s Size) IsFixed() bool { return len(s.terms) == 0 }

// Is reports whether s is always n.
func (s Size) Is(n int) bool { return s.IsFixed() && s.constant == n }

// Equal reports whether s and t are the same whatever the dimensions are.
func (s Size) Equal(t Size) bool {
	return s.constant == t.constant && slices.EqualFunc(s.terms, t.terms, func(a, b term) bool { return a.times == b.times && compareTerms(a, b) == 0 })
}
