package simt

import "math/bits"

// chunk is how many lanes the unrolled loops take at a time.
const chunk = 8

// mask has a bit for each lane. It is also a Bool register, whose bits mean
// nothing for the lanes that were not active when it was set.
type mask [MaxThreads / 64]uint64

// span is the lanes from lo up to hi.
type span struct{ lo, hi int }

// laneSet is the active lanes, in the forms that the loops want.
type laneSet struct {
	// count is 0 once all have left the list that is running. Then bits is stale.
	count int
	words int // of a mask that are in use
	bits  mask

	hasRuns, hasCover bool
	exact, rounded    []span
}

// set makes the lanes of to the active ones.
func (s *laneSet) set(to *mask) {
	count, changed := 0, uint64(0)
	for i, w := range to[:s.words] {
		changed |= s.bits[i] ^ w
		s.bits[i] = w
		count += bits.OnesCount64(w)
	}
	s.count = count
	if changed != 0 {
		s.hasRuns, s.hasCover = false, false
	}
}

// addTo adds the active lanes to dst.
func (s *laneSet) addTo(dst *mask) {
	if s.count > 0 {
		for i, w := range s.bits[:s.words] {
			dst[i] |= w
		}
	}
}

// test reports whether cond holds in some active lane, and fails in some.
func (s *laneSet) test(cond *mask) (holds, fails bool) {
	var yes, no uint64
	for i, w := range s.bits[:s.words] {
		yes |= w & cond[i]
		no |= w &^ cond[i]
	}
	return yes != 0, no != 0
}

// runs lists exactly the active lanes, in order.
func (s *laneSet) runs() []span {
	if !s.hasRuns {
		s.findRuns()
	}
	return s.exact
}

// cover lists the chunks that have an active lane. Cheap pure operations run
// over these, and compute values that nothing reads in the other lanes.
func (s *laneSet) cover() []span {
	if !s.hasCover {
		s.findCover()
	}
	return s.rounded
}

func (s *laneSet) findRuns() {
	s.exact, s.hasRuns = s.exact[:0], true
	for i, w := range s.bits[:s.words] {
		s.exact = appendRuns(s.exact, w, i*64)
	}
}

func (s *laneSet) findCover() {
	const lowSeven, highOne = 0x7f7f7f7f7f7f7f7f, 0x8080808080808080
	s.rounded, s.hasCover = s.rounded[:0], true
	for i, w := range s.bits[:s.words] {
		occupied := (w&lowSeven + lowSeven | w) & highOne >> 7 // 1 in each byte that is not 0
		s.rounded = appendRuns(s.rounded, occupied*0xff, i*64)
	}
}

// appendRuns adds the runs of ones in w, whose lowest bit is the lane first.
func appendRuns(runs []span, w uint64, first int) []span {
	for w != 0 {
		carried := w + w&-w // the lowest run becomes one bit just above it
		lo, hi := first+bits.TrailingZeros64(w), first+bits.TrailingZeros64(carried)
		w &= carried
		if last := len(runs) - 1; last >= 0 && runs[last].hi == lo {
			runs[last].hi = hi
		} else {
			runs = append(runs, span{lo, hi})
		}
	}
	return runs
}

// each visits the active lanes in order.
func (s *laneSet) each(yield func(lane int) bool) {
	for i, w := range s.bits[:s.words] {
		for ; w != 0; w &= w - 1 {
			if !yield(i*64 + bits.TrailingZeros64(w)) {
				return
			}
		}
	}
}

// blend copies the lanes whose bits are set in words.
func blend[T any](dst, src *[MaxThreads]T, words []uint64) {
	for i, w := range words {
		d, s := (*[64]T)(dst[i*64:]), (*[64]T)(src[i*64:])
		if w == ^uint64(0) {
			copy(d[:], s[:])
			continue
		}
		for ; w != 0; w &= w - 1 {
			lane := bits.TrailingZeros64(w) & 63
			d[lane] = s[lane]
		}
	}
}
