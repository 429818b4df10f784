package plan

// section is the search's account of one section.
type section struct {
	live    []int32 // its items that are not placed; the others follow, past its length
	load    int64   // their padded sizes
	onward  int32   // how many of them are live in the next section too
	spare   int64
	ceiling int64 // the capacity, for padded sizes
}

// count adds an item to the sums of section k, or with a sign of -1 takes it away.
func (at *section) count(it *item, k, sign int32) {
	at.load += int64(sign) * it.padded
	if k+1 < it.stop {
		at.onward += sign
	}
}

// under reports whether item i can still end under the capacity.
func (s *search) under(i int32) bool {
	most := s.capacity - s.items[i].size
	if s.state[i].low <= most {
		return true
	}
	s.conflict.clear()
	s.conflict.require(i, most+1)
	return false
}

// stackable checks each of the sections [start, stop) alone, after some of their
// items were raised to a level.
func (s *search) stackable(start, stop int32, raised int64) bool {
	s.work.add(int(stop - start))
	for k := start; k < stop; k++ {
		// An item that can start below the room that the rest need may go first.
		at := &s.sections[k]
		rest, room := at.live, at.ceiling-at.load-s.reserve
		for room < raised && len(rest) > 0 {
			high := s.scratch[:0]
			for n, j := range rest {
				if s.state[j].low > room {
					high = append(high, j)
				} else if room += s.items[j].padded; room >= raised {
					s.work.add(n + 1 - len(rest))
					break
				}
			}
			s.work.add(2 + len(rest))
			if s.scratch = high; len(high) == len(rest) {
				s.conflict.clear()
				for _, j := range high {
					s.conflict.require(j, room+1)
				}
				s.heat[k], s.focus = s.heat[k]+1, k
				return false
			}
			rest = high
		}
	}
	return true
}

// take moves item i just past the end of each of its sections' lists.
func (s *search) take(i int32) {
	it := &s.items[i]
	for k := it.start; k < it.stop; k++ {
		at := &s.sections[k]
		last := int32(len(at.live) - 1)
		other, slot := at.live[last], s.slots[s.firstSlot[i]+k]
		at.live[slot], s.slots[s.firstSlot[other]+k] = other, slot
		at.live[last], s.slots[s.firstSlot[i]+k] = i, last
		at.live = at.live[:last]
		at.count(it, k, -1)
	}
	s.open--
	s.work.add(4 * it.span())
}

// putBack undoes the latest take.
func (s *search) putBack(i int32) {
	it := &s.items[i]
	for k := it.start; k < it.stop; k++ {
		at := &s.sections[k]
		at.live = at.live[:len(at.live)+1]
		at.count(it, k, 1)
	}
	s.open++
}
