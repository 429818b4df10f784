package plan

import "slices"

// mend lowers the plan to a capacity one window of time after another, each planned
// anew by a search of its own. A long problem has many hard places, and a search of
// the whole would have to get past them all in one run. mend gives up at the first
// that it cannot lower; the plan stays valid, with what was mended before.
func (p *part) mend(capacity int64) verdict {
	p.best.offsets = slices.Clone(p.best.offsets) // the packer may have the same
	result := fits
	for i := range p.problem.items {
		if result == fits && !p.mendItem(i, capacity) {
			result = undecided
		}
	}
	p.best.size = 0
	for i, offset := range p.best.offsets {
		p.best.put(p.problem, int32(i), offset)
	}
	p.work.add(2 * len(p.problem.items))
	return result
}

// mendItem tries ever wider windows until item i ends within the capacity.
func (p *part) mendItem(i int, capacity int64) bool {
	items := p.problem.items
	for width := 24; p.best.offsets[i]+items[i].size > capacity; width += width / 2 {
		if width > 300 || p.work.spent() {
			return false
		}
		first := i - width/4 - p.packer.below(width/2)
		start, stop := items[max(first, 0)].start, items[min(first+width, len(items)-1)].stop
		if !p.mendWindow(start, max(stop, items[i].stop), capacity) {
			return false
		}
	}
	return true
}

// mendWindow tries to fit the items that lie within [start, stop) around those that
// reach out of it, which stay where they are. It reports false if they are too many.
func (p *part) mendWindow(start, stop int32, capacity int64) bool {
	var blocks []Block
	var chosen []int
	inside := func(it item) bool { return it.start >= start && it.stop <= stop }
	for i, it := range p.problem.items {
		if it.start >= stop {
			break
		}
		if p.work.add(1); it.stop <= start {
			continue
		}
		b := Block{int64(max(it.start, start)), int64(min(it.stop, stop)), it.size}
		if !inside(it) {
			b.Size = max(0, min(b.Size, capacity-p.best.offsets[i]))
		}
		blocks, chosen = append(blocks, b), append(chosen, i)
	}
	p.work.add(200 * len(blocks))
	window := newProblem(blocks, p.problem.alignment)
	descent := window.descentSteps()
	if descent == 0 || descent > p.work.left()/16 {
		return false
	}
	s := newSearch(window, p.work)
	s.dice, s.runs = p.packer.dice, p.packer.below(60)
	for k, it := range window.items {
		if i := chosen[it.id]; !inside(p.problem.items[i]) {
			s.pin(k, p.best.offsets[i])
		}
	}
	l, v := s.run(capacity, 2*descent)
	if v == undecided {
		l, v = s.run(capacity, 4*descent)
	}
	if v == fits {
		for k, it := range window.items {
			p.best.offsets[chosen[it.id]] = l.offsets[k]
		}
	}
	return true
}
