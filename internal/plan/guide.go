package plan

import "math"

// guide makes the search's choices. They bear on its speed alone.
type guide struct {
	dice
	runs   int
	weight []float64
	// heat counts the dead ends in each section, and fades from run to run.
	heat []float64
	// focus is the section of the latest dead end.
	focus int32
	// bySection makes this run decide the most constrained section first, and snug
	// makes it favour items that line up with what is placed.
	bySection, snug bool
	// A run may hold back some of the room above the lower bound while it is still
	// low down, so as not to waste it all there. It then proves nothing by failing.
	bound, rationed, reserve int64

	// groupLow is the least low among the open items of each group, or stale.
	groupLow []int64
	lowest   []int32
	starts   []int32 // scratch, all zeros between uses
}

const (
	groupSize = 16
	stale     = -1
)

func newGuide(p *problem) guide {
	return guide{
		bound:  p.lowerBound(),
		weight: make([]float64, len(p.items)), heat: make([]float64, p.sections),
		groupLow: make([]int64, (len(p.items)+groupSize-1)/groupSize), starts: make([]int32, p.sections+1),
	}
}

// restart gives the next run its own way through.
func (s *search) restart() {
	orderings := [...]ordering{byLife, byArea, byLifeThenArea, byLife, bySize}
	by := orderings[s.runs%len(orderings)]
	s.bySection, s.snug = s.runs%4 != 3, s.runs%3 != 2
	if s.runs, s.rationed = s.runs+1, 0; s.below(3) > 0 {
		s.rationed = (s.capacity - s.bound) / 2
	}
	for i, it := range s.items {
		s.weight[i] = by(it) * s.between(1, 1.25)
		s.groupLow[i/groupSize] = stale
	}
	for k := range s.heat {
		s.heat[k] *= 0.9
	}
	s.work.add(6 * len(s.items))
}

// ration sets the room that is held back while items are placed at an offset.
func (s *search) ration(offset int64) {
	s.reserve = int64(float64(s.rationed) * max(0, 1-float64(offset)/(0.9*float64(s.capacity))))
}

// component returns the range of items around the focus whose open ones are joined
// by their lifetimes. It is finished before any other is begun, so that turning back
// within it undoes no work elsewhere.
func (s *search) component() (first, end int) {
	for len(s.sections[s.focus].live) == 0 {
		s.focus = (s.focus + 1) % int32(len(s.sections))
		s.work.add(1)
	}
	start, last := s.focus, s.focus
	for start > 0 && s.sections[start-1].onward > 0 {
		start--
	}
	for s.sections[last].onward > 0 {
		last++
	}
	s.work.add(int(last-start) / 2)
	return int(s.firstAt[start]), int(s.firstAt[last+1])
}

// choose returns an open item with the least low in its component, so that nothing
// could go beneath it. It returns one that waits only when they all do.
func (s *search) choose() int32 {
	lowest := s.findLowest(s.component())
	if s.state[lowest[0]].waiting {
		return lowest[0]
	}
	section := s.items[lowest[0]].start
	if s.bySection && len(lowest) > 1 {
		section = s.tightest(lowest)
	}
	best, heaviest := lowest[0], 0.0
	for _, i := range lowest {
		it, weight := &s.items[i], s.weight[i]
		if s.bySection && (it.start > section || it.stop <= section) {
			continue
		}
		const snuggest = 16
		if s.snug && len(lowest) > 1 && weight*snuggest > heaviest {
			weight *= s.snugness(i, it.start-1) * s.snugness(i, it.stop)
		}
		if weight > heaviest {
			best, heaviest = i, weight
		}
	}
	return best
}

// findLowest lists, in order, the open items of a range with the least low that do
// not wait, or else one that does.
func (s *search) findLowest(first, end int) []int32 {
	least, lowest, waiting := int64(math.MaxInt64), s.lowest[:0], int32(0)
	for from := first; from < end; from = nextGroup(from) {
		least = min(least, s.leastLow(from, min(nextGroup(from), end)))
	}
	const most = 400 // in a large problem, the choice is among the earliest
	for from := first; from < end && len(lowest) < most; from = nextGroup(from) {
		to := min(nextGroup(from), end)
		if to-from == groupSize && s.groupLow[from/groupSize] != least {
			continue
		}
		for k, st := range s.state[from:to] {
			switch {
			case st.placed || st.low != least:
			case st.waiting:
				waiting = int32(from + k)
			default:
				lowest = append(lowest, int32(from+k))
			}
		}
		s.work.add(to - from)
	}
	if len(lowest) == 0 {
		lowest = append(lowest, waiting)
	}
	s.lowest = lowest
	s.work.add(2*(end-first)/groupSize + 3*len(lowest))
	return lowest
}

func nextGroup(i int) int { return (i/groupSize + 1) * groupSize }

// leastLow returns the least low among the open items of a group, or of part of one.
func (s *search) leastLow(from, to int) int64 {
	known, whole := &s.groupLow[from/groupSize], to-from == groupSize
	if whole && *known != stale {
		return *known
	}
	low := int64(math.MaxInt64)
	for _, st := range s.state[from:to] {
		if !st.placed {
			low = min(low, st.low)
		}
	}
	if s.work.add(to - from); whole {
		*known = low
	}
	return low
}

// tightest returns the section, of those that the items cover, with the fewest
// choices, the least room to waste and the most dead ends.
func (s *search) tightest(items []int32) (tightest int32) {
	low, least := s.state[items[0]].low, math.Inf(1)
	for len(items) > 0 {
		start, stop := s.items[items[0]].start, s.items[items[0]].stop
		for ; len(items) > 0 && s.items[items[0]].start < stop; items = items[1:] {
			it := &s.items[items[0]]
			s.starts[it.start]++
			s.starts[it.stop]--
			stop = max(stop, it.stop)
		}
		choices := int32(0)
		for k := start; k < stop; k++ {
			choices, s.starts[k] = choices+s.starts[k], 0
			score := float64(choices)
			if slack := s.sections[k].ceiling - s.sections[k].load - low; slack > 0 {
				score += 1 + float64(10*slack)/float64(s.capacity)
			}
			if score /= 1 + s.heat[k]; score < least {
				tightest, least = k, score
			}
		}
		s.starts[stop] = 0
		s.work.add(2 * int(stop-start))
	}
	return tightest
}

// snugness is 2 if item i would touch a wall in the section beside it, 4 if it
// would also be level with the wall's top, and otherwise 1.
func (s *search) snugness(i, beside int32) float64 {
	low, wall := s.state[i].low, int64(math.MaxInt64)
	if beside >= 0 && int(beside) < len(s.sections) {
		for _, j := range s.sections[beside].live {
			if s.work.add(1); s.state[j].ground <= low {
				return 1
			}
			wall = min(wall, s.state[j].ground)
		}
	}
	if wall == low+s.items[i].padded {
		return 4
	}
	return 2
}
