package plan

import "math"

// guide makes the search's choices. They bear on its speed alone.
type guide struct {
	dice
	runs   int
	weight []float64
	// heat counts the dead ends in each section, and fades from run to run.
	heat []float64
	// bySection makes this run decide the most constrained section first, and snug
	// makes it favour items that line up with what is placed.
	bySection, snug bool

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
		weight: make([]float64, len(p.items)), heat: make([]float64, p.sections),
		groupLow: make([]int64, (len(p.items)+groupSize-1)/groupSize), starts: make([]int32, p.sections+1),
	}
}

// restart gives the next run its own way through.
func (s *search) restart() {
	orderings := [...]ordering{byLife, byArea, byLifeThenArea, byLife, bySize}
	by := orderings[s.runs%len(orderings)]
	s.bySection, s.snug = s.runs%4 != 3, s.runs%3 != 2
	s.runs++
	for i, it := range s.items {
		s.weight[i] = by(it) * s.between(1, 1.25)
		s.groupLow[i/groupSize] = stale
	}
	for k := range s.heat {
		s.heat[k] *= 0.9
	}
	s.work.add(6 * len(s.items))
}

// choose returns one of the open items with the least low, so that nothing could
// go beneath it. It returns one that waits only when they all do.
func (s *search) choose() int32 {
	lowest := s.findLowest()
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

// findLowest lists, in order, the open items with the least low that do not wait,
// or else one that does.
func (s *search) findLowest() []int32 {
	group := func(g int) []itemState { return s.state[g*groupSize : min((g+1)*groupSize, len(s.state))] }
	least := int64(math.MaxInt64)
	for g, low := range s.groupLow {
		if low == stale {
			low = math.MaxInt64
			for _, st := range group(g) {
				if !st.placed {
					low = min(low, st.low)
				}
			}
			s.groupLow[g] = low
			s.work.add(groupSize)
		}
		least = min(least, low)
	}
	lowest, waiting := s.lowest[:0], int32(0)
	for g, low := range s.groupLow {
		if low != least {
			continue
		}
		for k, st := range group(g) {
			switch i := int32(g*groupSize + k); {
			case st.placed || st.low != least:
			case st.waiting:
				waiting = i
			default:
				lowest = append(lowest, i)
			}
		}
		s.work.add(groupSize)
		// In a large problem, the choice is among the earliest.
		if len(lowest) >= 400 {
			break
		}
	}
	if len(lowest) == 0 {
		lowest = append(lowest, waiting)
	}
	s.lowest = lowest
	s.work.add(len(s.groupLow) + 3*len(lowest))
	return lowest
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
