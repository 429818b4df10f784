package plan

import "math"

// search decides exactly whether a problem fits a capacity, given the steps.
//
// If any plan fits, then one fits in which no item can drop. So an item that
// nothing could go beneath either lies at its lowest offset, or rests on an item
// that is not placed yet; the search tries one and then the other. It turns back
// when some section cannot stack its remaining items under the capacity.
type search struct {
	*problem
	work     *budget
	capacity int64
	stopAt   int64 // the count of steps at which this run gives up
	stopped  bool
	depth    int
	found    layout

	state     []itemState
	open      int
	sections  []section
	slots     []int32 // where each item is in each of its sections' lists
	firstSlot []int32
	firstAt   []int32

	undo       []change
	neighbours []int32 // a stack of lists, one for each decision
	conflict   conflict
	saved      []entry // a stack of the conflicts of first alternatives
	scratch    []int32

	guide
}

type itemState struct {
	low    int64 // the least offset that it can have
	ground int64 // the top of the highest placed item beneath it
	placed bool
	pinned bool // it may lie nowhere but at its first low
	// waiting is set while it may only rest on an item that is not placed yet.
	waiting bool
}

type change struct {
	item int32
	old  itemState
}

type verdict uint8

const (
	undecided verdict = iota
	fits
	impossible
)

// These bound a search's memory.
const (
	mostSearchItems = 30_000
	mostSearchPairs = 1_500_000 // of items that are live together
)

// descentSteps estimates the steps of a search that never turns back. It returns
// zero for a problem that is too large to search.
func (p *problem) descentSteps() int64 {
	n, pairs, area := int64(len(p.items)), int64(0), int64(0)
	firstAt := p.firstItems()
	for i, it := range p.items {
		pairs += int64(firstAt[it.stop]) - int64(i) - 1
		area += int64(it.span())
	}
	if n > mostSearchItems || max(pairs, area) > mostSearchPairs {
		return 0
	}
	return n*(600+n/groupSize) + 20*pairs + 10*area
}

func newSearch(p *problem, work *budget) *search {
	n := len(p.items)
	s := &search{
		problem: p, work: work, state: make([]itemState, n), sections: make([]section, p.sections),
		firstSlot: make([]int32, n), firstAt: p.firstItems(), conflict: newConflict(n),
	}
	for i, it := range p.items {
		s.firstSlot[i] = int32(len(s.slots)) - it.start
		for k := it.start; k < it.stop; k++ {
			at := &s.sections[k]
			s.slots = append(s.slots, int32(len(at.live)))
			at.live = append(at.live, int32(i))
			at.count(&it, k, 1)
		}
	}
	for k, spare := range p.spares() {
		s.sections[k].spare = spare
	}
	s.guide = newGuide(p)
	work.add(4 * len(s.slots))
	return s
}

// pin fixes an item's offset, before the first run.
func (s *search) pin(i int, offset int64) {
	s.state[i] = itemState{low: offset, ground: offset, pinned: true}
}

// run searches for at most so many steps. The capacity is at least the lower bound.
func (s *search) run(capacity, steps int64) (layout, verdict) {
	s.capacity, s.stopAt, s.stopped, s.open = capacity, s.work.steps+steps, false, len(s.items)
	for k := range s.sections {
		at := &s.sections[k]
		at.ceiling = (capacity + at.spare) / s.alignment * s.alignment
	}
	s.restart()
	s.found = layout{}
	switch {
	case s.descend():
		return s.found, fits
	case s.stopped || s.rationed > 0:
		return layout{}, undecided
	default:
		return layout{}, impossible
	}
}

// descend reports whether the open items fit, and leaves the state as it was. When
// they do not, and the run has not stopped, s.conflict says why.
func (s *search) descend() bool {
	if s.open == 0 {
		s.found.offsets = make([]int64, len(s.items))
		for i, st := range s.state {
			s.found.put(s.problem, int32(i), st.low)
		}
		return true
	}
	if s.stopped = s.work.spent() || s.work.steps > s.stopAt || s.tooDeep(); s.stopped {
		return false
	}
	i := s.choose()
	s.ration(s.state[i].low)
	neighbours, saved := len(s.neighbours), len(s.saved)
	s.depth++
	ok := s.branch(i, s.pushNeighbours(i))
	s.depth--
	s.neighbours, s.saved = s.neighbours[:neighbours], s.saved[:saved]
	return ok
}

func (s *search) tooDeep() bool {
	return s.depth > 3*mostSearchItems || len(s.neighbours)+len(s.saved) > 4*mostSearchPairs
}

// pushNeighbours lists the open items that are live together with item i.
func (s *search) pushNeighbours(i int32) []int32 {
	it, first := s.items[i], len(s.neighbours)
	for _, j := range s.sections[it.start].live {
		if j != i {
			s.neighbours = append(s.neighbours, j)
		}
	}
	for j := s.firstAt[it.start+1]; j < s.firstAt[it.stop]; j++ {
		if !s.state[j].placed {
			s.neighbours = append(s.neighbours, j)
		}
	}
	s.work.add(20 + int(s.firstAt[it.stop]-s.firstAt[it.start]) + 4*(len(s.neighbours)-first))
	return s.neighbours[first:]
}

func (s *search) branch(i int32, neighbours []int32) bool {
	first := len(s.saved)
	if !s.state[i].waiting {
		if s.place(i, neighbours) {
			return true
		}
		if s.stopped || !s.blamePlacing(i, neighbours) {
			return false
		}
		s.saved = s.conflict.appendTo(s.saved)
	}
	ok, blamed := s.postpone(i, neighbours)
	if blamed {
		for _, e := range s.saved[first:] {
			s.conflict.require(e.value, e.key)
		}
		s.work.add(3 * (len(s.saved) - first))
	}
	return ok
}

// place searches on with item i at its lowest offset.
func (s *search) place(i int32, neighbours []int32) bool {
	it, mark := &s.items[i], len(s.undo)
	offset := s.state[i].low
	top := offset + it.padded
	s.set(i, itemState{low: offset, placed: true, pinned: s.state[i].pinned})
	s.take(i)
	start, stop, ok := it.start, it.stop, true
	for _, j := range neighbours {
		old := s.state[j]
		if top <= old.ground {
			continue
		}
		if old.pinned {
			s.conflict.clear()
			s.conflict.require(j, old.low+1)
			ok = false
			break
		}
		// Two items with one lifetime can swap, and the other was tried below.
		waiting := old.waiting && (top < old.low || old.ground == offset && s.alike(i, j))
		s.set(j, itemState{low: max(old.low, top), ground: top, waiting: waiting})
		if top > old.low {
			start, stop = min(start, s.items[j].start), max(stop, s.items[j].stop)
			ok = ok && s.under(j)
		}
	}
	ok = ok && s.stackable(start, stop, top) && s.descend()
	s.putBack(i)
	s.revert(mark)
	return ok
}

func (s *search) alike(i, j int32) bool {
	a, b := &s.items[i], &s.items[j]
	return a.start == b.start && a.stop == b.stop && a.padded-a.size == b.padded-b.size && !s.state[i].pinned && !s.state[j].pinned
}

// blamePlacing reports whether placing item i led to the conflict, and if so
// restates the conflict for the state before.
func (s *search) blamePlacing(i int32, neighbours []int32) (blamed bool) {
	offset := s.state[i].low
	for _, j := range neighbours {
		switch level, st := s.conflict.level[j], &s.state[j]; {
		case level == absent:
		case st.waiting && s.alike(i, j):
			s.conflict.level[j], blamed = st.low, true
		case level > st.low:
			// All that counts now is that it cannot go beneath.
			s.conflict.level[j], blamed = max(offset-s.items[j].padded+1, 0), true
		}
	}
	if blamed {
		s.conflict.require(i, offset)
	}
	return blamed
}

// postpone searches on with item i resting on one of its neighbours. Its twins
// wait too, as they could take its place.
func (s *search) postpone(i int32, neighbours []int32) (ok, blamed bool) {
	it, st, mark := &s.items[i], s.state[i], len(s.undo)
	if st.pinned {
		return false, false
	}
	lowest, rest := int64(math.MaxInt64), int64(math.MaxInt64)
	for _, j := range neighbours {
		low := s.state[j].low
		lowest, rest = min(lowest, low), min(rest, low+s.items[j].padded)
	}
	if top := st.ground + it.padded; lowest >= top {
		// It would leave a gap that it could drop into.
		s.conflict.clear()
		s.conflict.require(i, st.low)
		for _, j := range neighbours {
			s.conflict.require(j, top)
		}
		return false, true
	}
	s.set(i, itemState{low: rest, ground: st.ground, waiting: true})
	if !st.waiting {
		for _, j := range neighbours {
			if s.state[j] == st && s.items[j].size == it.size && s.alike(i, j) {
				s.set(j, s.state[i])
			}
		}
	}
	ok = s.under(i) && s.stackable(it.start, it.stop, rest) && s.descend()
	s.revert(mark)
	return ok, !ok && !s.stopped && s.blamePostponing(i, neighbours)
}

// blamePostponing is blamePlacing for the other alternative.
func (s *search) blamePostponing(i int32, neighbours []int32) bool {
	low, level := s.state[i].low, s.conflict.level[i]
	for _, j := range neighbours {
		if twin := s.conflict.level[j]; twin > s.state[j].low {
			level, s.conflict.level[j] = max(level, twin), low
		}
	}
	if level <= low {
		return false
	}
	s.conflict.require(i, low)
	s.conflict.level[i] = low
	for _, j := range neighbours {
		s.conflict.require(j, level-s.items[j].padded)
	}
	return true
}

func (s *search) set(i int32, st itemState) {
	s.undo = append(s.undo, change{i, s.state[i]})
	s.state[i], s.groupLow[i/groupSize] = st, stale
}

func (s *search) revert(mark int) {
	for k := len(s.undo) - 1; k >= mark; k-- {
		c := s.undo[k]
		s.state[c.item], s.groupLow[c.item/groupSize] = c.old, stale
	}
	s.undo = s.undo[:mark]
}
