package schedule

import (
	"cmp"
	"encoding/binary"
	"math"
	"slices"

	"github.com/gorun-gpu/gorun/internal/base"
	"github.com/gorun-gpu/gorun/internal/driver"
	"github.com/gorun-gpu/gorun/internal/tensor"
)

// index is the number of an element, as a sum of multiples of a kernel's integers. Since their ranges
// are known, most divisions that views ask for are done here, and never in the kernel.
type index struct {
	offset tensor.Size
	terms  []term
	// lane, from 0 to 3, is also added. It tells the elements of a wide access apart.
	lane int
}

// term is stride times an integer from 0 to most. One that is aligned is a multiple of 4.
type term struct {
	stride, most tensor.Size
	of           *slot
	aligned      bool
	// wasLane is set for the constant that a lane becomes when it is multiplied.
	wasLane bool
}

// variable returns an integer below size as an index. If that is aligned, so is size.
func variable(of *slot, size tensor.Size, aligned bool) index {
	switch {
	case size.Is(1):
		return index{}
	case aligned:
		return index{terms: []term{{tensor.One, size.Plus(-lanes), of, true, false}}}
	}
	return index{terms: []term{{tensor.One, size.Plus(-1), of, false, false}}}
}

func (i index) isZero() bool { return len(i.terms) == 0 && i.lane == 0 && i.offset.Is(0) }

func (i index) plus(j index) index {
	terms := slices.Concat(i.terms, j.terms)
	slices.SortStableFunc(terms, func(a, b term) int { return cmp.Compare(a.of.id, b.of.id) })
	return index{i.offset.Add(j.offset), terms, i.lane + j.lane}
}

func (i index) shifted(by tensor.Size) index { return index{i.offset.Add(by), i.terms, i.lane} }

func (i index) inLane(lane int) index { return index{i.offset, i.terms, lane} }

func (i index) key() string {
	key := i.offset.AppendKey([]byte{byte(i.lane)})
	for _, t := range i.terms {
		key = t.stride.AppendKey(binary.AppendUvarint(key, uint64(t.of.id)))
	}
	return string(key)
}

// isAligned reports whether i, without its lane, and all these sizes are multiples of 4.
func (i index) isAligned(sizes ...tensor.Size) bool {
	return i.offset.IsMultiple(lanes) && i.lane < lanes &&
		!slices.ContainsFunc(i.terms, func(t term) bool { return !t.aligned && !t.stride.IsMultiple(lanes) }) &&
		!slices.ContainsFunc(sizes, func(s tensor.Size) bool { return !s.IsMultiple(lanes) })
}

// bounds returns the least and the greatest value, if each stride has a known sign.
func (i index) bounds() (low, high tensor.Size, ok bool) {
	low, high = i.offset.Plus(i.lane), i.offset.Plus(i.lane)
	for _, t := range i.terms {
		switch reach := t.stride.Mul(t.most); {
		case t.stride.Min() >= 0:
			high = high.Add(reach)
		case t.stride.Max() <= 0:
			low = low.Add(reach)
		default:
			return low, high, false
		}
	}
	return low, high, true
}

// isBelow reports whether i is known to be from 0 to size - 1.
func (i index) isBelow(size tensor.Size) bool {
	low, high, ok := i.bounds()
	return ok && low.Min() >= 0 && size.Sub(high).Min() >= 1
}

// partition returns q and r with i = q*d + r, where q has the terms that are multiples of d.
func (i index) partition(d tensor.Size) (q, r index) {
	q.offset, r.offset = i.offset.Split(d)
	r.lane = i.lane
	for _, t := range i.terms {
		if stride, ok := t.stride.Exact(d); ok && t.wasLane && stride.Is(1) {
			q.lane = t.most.Max()
		} else if ok {
			t.stride = stride
			q.terms = append(q.terms, t)
		} else {
			r.terms = append(r.terms, t)
		}
	}
	return q, r
}

// take returns the stride of one integer in i, which is 0 if i lacks it, and i without it.
func (i index) take(of *slot) (stride tensor.Size, rest index) {
	rest = index{offset: i.offset, lane: i.lane}
	for _, t := range i.terms {
		if t.of == of {
			stride = stride.Add(t.stride)
		} else {
			rest.terms = append(rest.terms, t)
		}
	}
	return stride, rest
}

// pace returns the coordinate with which i rises by 1, for a while at least, or nil.
func (i index) pace() *slot {
	for _, t := range slices.Backward(i.terms) {
		if t.stride.Is(1) && t.of.pace != nil {
			return t.of.pace
		}
	}
	return nil
}

func (b *builder) times(i index, by tensor.Size) index {
	if by.Is(1) {
		return i
	} else if by.Is(0) {
		return index{}
	}
	product := index{offset: i.offset.Mul(by), terms: slices.Clone(i.terms)}
	for at := range product.terms {
		product.terms[at].stride = product.terms[at].stride.Mul(by)
	}
	if i.lane == 0 {
		return product
	}
	return product.plus(index{terms: []term{{stride: by, most: tensor.Fixed(i.lane), of: b.literal(i.lane), wasLane: true}}})
}

// combine returns the sum of each coordinate times its stride.
func (b *builder) combine(coordinates []index, strides ...tensor.Size) (sum index) {
	for axis, c := range coordinates {
		sum = sum.plus(b.times(c, strides[axis]))
	}
	return sum
}

// coordinates returns where an array of these sizes has its element i.
func (b *builder) coordinates(i index, sizes ...tensor.Size) []index {
	coordinates := make([]index, len(sizes))
	for axis, size := range slices.Backward(sizes) {
		outer := tensor.Shape(sizes[:axis]).Count()
		if outer.Is(1) {
			coordinates[axis] = i
			break
		}
		i, coordinates[axis] = b.divide(i, size, outer)
	}
	return coordinates
}

// divide returns the quotient of i by d, which is below count, and the remainder.
func (b *builder) divide(i index, d, count tensor.Size) (q, r index) {
	if d.Is(1) {
		return i, index{}
	}
	if q, r = i.partition(d); r.isBelow(d) {
		return q, r
	}
	if q, r, ok := b.divideRows(i, d, count); ok {
		return q, r
	}
	aligned, width := r.isAligned(d), 1
	if aligned {
		width = lanes
	}
	low, high, ok := r.inLane(0).bounds()
	if !aligned {
		high = high.Plus(r.lane)
	}
	if !ok || low.Min() < 0 {
		q, r, aligned, high = index{}, i, i.isAligned(d), count.Mul(d).Plus(-1)
	} else if exact, ok := high.Plus(width).Exact(d); ok {
		count = exact
	} else if fewer := high.Div(d).Plus(1); fewer.Max() <= count.Max() { // which a divisor that may be small prevents
		count = fewer
	}
	if high.Max() > math.MaxInt32 {
		must(base.Errorf(base.Unsupported, "a step on the way has %d elements, but an operator works on at most %d; work on views", high.Max()+1, math.MaxInt32))
	}
	lane := 0
	if aligned {
		lane, r = r.lane, r.inLane(0)
	}
	from := []*slot{b.integer(r), b.size(d)}
	if d.IsFixed() && d.Max() > 1 && (!b.isVulkan() || b.Features[driver.FeatureI64]) {
		reciprocal, shift := reciprocalArgs(d.Max())
		from = append(from, b.argument(reciprocal), b.argument(shift))
	}
	parts := b.step("split", 2, base.NoType, nil, from...)
	parts[1].pace = r.pace()
	return q.plus(variable(parts[0], count, false)), variable(parts[1], d, aligned).inLane(lane)
}

// divideRows is divide where i is a place within a row and d is whole rows. Only the row's number is then divided.
func (b *builder) divideRows(i index, d, count tensor.Size) (q, r index, ok bool) {
	for _, t := range i.terms {
		rows, whole := d.Exact(t.stride)
		if !whole || t.stride.Min() < 0 || t.stride.Max() <= 1 || rows.Is(1) {
			continue
		}
		if row, place := i.partition(t.stride); place.isBelow(t.stride) {
			q, r = b.divide(row, rows, count)
			return q, b.times(r, t.stride).plus(place), true
		}
	}
	return q, r, false
}

// restrict returns i as an index below size, and the condition under which it is one: nil for always.
func (b *builder) restrict(i index, size tensor.Size) (index, *slot) {
	if i.isBelow(size) {
		return i, nil
	}
	aligned, lane := i.isAligned(size), 0
	if aligned {
		lane, i = i.lane, i.inLane(0)
	}
	of := b.integer(i)
	if of.pace == nil {
		of.pace = i.pace()
	}
	return variable(of, size, aligned).inLane(lane), b.apply("within", of, b.size(size))
}

// integer returns the slot in which the kernel has i.
func (b *builder) integer(i index) *slot {
	var sum *slot
	add := func(s *slot) {
		if sum != nil {
			s = b.apply("plus", sum, s)
		}
		sum = s
	}
	if !i.offset.Is(0) {
		add(b.size(i.offset))
	}
	for _, t := range i.terms {
		switch {
		case t.stride.Is(1):
			add(t.of)
		case t.stride.Is(-1) && sum != nil:
			sum = b.apply("minus", sum, t.of)
		default:
			add(b.apply("times", t.of, b.stride(t.stride)))
		}
	}
	if i.lane != 0 || sum == nil {
		add(b.literal(i.lane))
	}
	return sum
}
