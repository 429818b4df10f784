package tensor

import "slices"

// Min returns a number that s is never below.
func (s Size) Min() int { low, _ := s.bounds(); return low }

// Max returns a number that s is never above. Kernels are chosen, and memory is planned, for it.
func (s Size) Max() int { _, high := s.bounds(); return high }

func (s Size) bounds() (low, high int) {
	low, high = s.constant, s.constant
	for _, t := range s.terms {
		least, most := t.times, t.times
		for _, a := range t.atoms {
			ends := [...]int{times(least, a.low), times(least, a.high), times(most, a.low), times(most, a.high)}
			least, most = slices.Min(ends[:]), slices.Max(ends[:])
		}
		low, high = plus(low, least), plus(high, most)
	}
	if len(s.terms) > 1 && len(s.terms[0].atoms) > 1 && low > -huge && high < huge {
		return s.atCorners(low, high)
	}
	return low, high
}

// boundsByCases tightens the bounds of a sum by trying either side of up to depth of its lessers.
// So n - max(0, n - 1), which is the lesser of n and 1, is at most 1.
func (s Size) boundsByCases(depth int) (low, high int) {
	low, high = s.bounds()
	at := slices.IndexFunc(s.terms, func(t term) bool { return len(t.atoms) == 1 && t.atoms[0].kind == lesser })
	if at < 0 || depth == 0 || len(s.terms) == 1 {
		return low, high
	}
	t, rest := s.terms[at], Size{s.constant, slices.Concat(s.terms[:at], s.terms[at+1:])}
	aLow, aHigh := rest.Add(t.atoms[0].a.Times(t.times)).boundsByCases(depth - 1)
	bLow, bHigh := rest.Add(t.atoms[0].b.Times(t.times)).boundsByCases(depth - 1)
	if t.times > 0 {
		return max(low, min(aLow, bLow)), min(high, aHigh, bHigh)
	}
	return max(low, aLow, bLow), min(high, max(aHigh, bHigh))
}

// atCorners tightens the bounds of terms that share factors, so that b*l - b has those of b times l - 1, and a reshape to it fits.
// With the second l of l*l taken for another factor, s is linear in each, so its extremes lie where all are at their ends.
func (s Size) atCorners(low, high int) (int, int) {
	const mostFactors = 8
	type factor struct {
		id     [16]byte
		repeat int
	}
	var factors []factor
	var places []int
	for _, t := range s.terms {
		var f factor
		for _, a := range t.atoms {
			if f.repeat++; f.id != a.id {
				f = factor{id: a.id}
			}
			if !slices.Contains(factors, f) {
				factors = append(factors, f)
			}
			places = append(places, slices.Index(factors, f))
		}
	}
	if len(factors) > mostFactors {
		return low, high
	}
	low, high = high, low
	for corner := range 1 << len(factors) {
		value, place := s.constant, places
		for _, t := range s.terms {
			product := t.times
			for _, a := range t.atoms {
				product, place = times(product, [2]int{a.low, a.high}[corner>>place[0]&1]), place[1:]
			}
			value = plus(value, product)
		}
		low, high = min(low, value), max(high, value)
	}
	return low, high
}
