package plan

import (
	"cmp"
	"math"
	"slices"
)

// ledge is a run of sections that are filled to one height. It is stored at its
// first section, and the next ledge at its stop.
type ledge struct {
	previous, stop int32 // stop is 0 once the ledge has joined another
	height         int64
}

// skyline is the upper edge of a plan that grows from the bottom.
type skyline struct {
	ledges []ledge
	lowest heap // may hold ledges that have since changed
}

// fillUp plans from the bottom: the lowest ledge takes the first item in order
// that lies within it, and is given up when there is none. It reports false if
// the budget ran out.
func fillUp(p *problem, waiting *lifetimeTree, order []int32, work *budget) (layout, bool) {
	l := layout{offsets: make([]int64, len(p.items))}
	waiting.fill(order)
	sky := skyline{ledges: make([]ledge, p.sections+1)}
	sky.set(0, int32(p.sections), 0)
	sky.ledges[0].previous, sky.ledges[p.sections].height = -1, math.MaxInt64
	for left := len(order); left > 0; {
		if work.add(40); work.spent() {
			return l, false
		}
		e := sky.lowest.pop()
		start, at := e.value, sky.ledges[e.value]
		if at.stop == 0 || at.height != e.key {
			continue
		}
		rank := waiting.first(start, at.stop, work)
		if rank == noRank {
			sky.abandon(start)
			continue
		}
		i := order[rank]
		waiting.remove(i)
		l.put(p, i, at.height)
		sky.cover(start, p.items[i])
		left--
	}
	return l, true
}

func (s *skyline) set(start, stop int32, height int64) {
	if start < stop {
		s.ledges[start].stop, s.ledges[start].height, s.ledges[stop].previous = stop, height, start
		s.lowest.push(entry{height, start})
	}
}

// cover puts an item on the ledge at start.
func (s *skyline) cover(start int32, it item) {
	old := s.ledges[start]
	s.set(start, it.start, old.height)
	s.set(it.stop, old.stop, old.height)
	s.raise(it.start, it.stop, old.height+it.padded)
}

// abandon raises the ledge at start to the lower of those beside it.
func (s *skyline) abandon(start int32) {
	at := s.ledges[start]
	height := s.ledges[at.stop].height
	if at.previous >= 0 {
		height = min(height, s.ledges[at.previous].height)
	}
	s.raise(start, at.stop, height)
}

// raise makes a ledge, which joins those beside it that are as high.
func (s *skyline) raise(start, stop int32, height int64) {
	if next := &s.ledges[stop]; next.height == height {
		stop, next.stop = next.stop, 0
	}
	if previous := s.ledges[start].previous; previous >= 0 && s.ledges[previous].height == height {
		s.ledges[start].stop, start = 0, previous
	}
	s.set(start, stop, height)
}

const noRank = math.MaxInt32

// lifetimeTree finds the item of least rank among those within a run of sections.
// It is a k-d tree over start and stop: node k has the children 2k and 2k+1.
type lifetimeTree struct {
	items []item
	nodes []lifetimeNode
	leaf  []int32 // each item's node
}

// lifetimeNode describes the items below it that are not yet removed.
type lifetimeNode struct {
	rank                 int32 // the least
	start, stop          int32 // of the item with that rank
	lastStart, firstStop int32
}

var emptyNode = lifetimeNode{rank: noRank, lastStart: -1, firstStop: math.MaxInt32}

func newLifetimeTree(p *problem) *lifetimeTree {
	n, width := len(p.items), 1
	for width < n {
		width *= 2
	}
	t := &lifetimeTree{items: p.items, nodes: make([]lifetimeNode, 2*width), leaf: make([]int32, n)}
	byStart, byStop := indices(n), indices(n)
	slices.SortFunc(byStop, func(a, b int32) int { return cmp.Or(cmp.Compare(p.items[a].stop, p.items[b].stop), cmp.Compare(a, b)) })
	spare := make([]int32, 0, n)

	// Both lists hold the same items. The first is halved, and they swap roles.
	var build func(node int32, halved, other []int32)
	build = func(node int32, halved, other []int32) {
		for _, i := range halved {
			t.leaf[i] = node
		}
		if int(node) >= width {
			return
		}
		half := len(halved) / 2
		for _, i := range halved[:half] {
			t.leaf[i] = 2 * node
		}
		low, high := other[:0], spare
		for _, i := range other {
			if t.leaf[i] == node {
				high = append(high, i)
			} else {
				low = append(low, i)
			}
		}
		copy(other[half:], high)
		build(2*node, low, halved[:half])
		build(2*node+1, other[half:], halved[half:])
	}
	build(1, byStart, byStop)
	return t
}

// fill puts all the items in, ranked by their places in order.
func (t *lifetimeTree) fill(order []int32) {
	width := int32(len(t.nodes) / 2)
	for k := width; k < 2*width; k++ {
		t.nodes[k] = emptyNode
	}
	for rank, i := range order {
		it := t.items[i]
		t.nodes[t.leaf[i]] = lifetimeNode{int32(rank), it.start, it.stop, it.start, it.stop}
	}
	for k := width - 1; k > 0; k-- {
		t.nodes[k] = t.join(k)
	}
}

func (t *lifetimeTree) join(k int32) lifetimeNode {
	a, b := t.nodes[2*k], t.nodes[2*k+1]
	if b.rank < a.rank {
		a, b = b, a
	}
	a.lastStart, a.firstStop = max(a.lastStart, b.lastStart), min(a.firstStop, b.firstStop)
	return a
}

func (t *lifetimeTree) remove(i int32) {
	k, node := t.leaf[i], emptyNode
	for t.nodes[k] != node {
		t.nodes[k] = node
		if k /= 2; k == 0 {
			break
		}
		node = t.join(k)
	}
}

// first returns the least rank within [start, stop), or noRank.
func (t *lifetimeTree) first(start, stop int32, work *budget) int32 {
	var stack [32]int32
	best, depth := int32(noRank), 1
	for stack[0] = 1; depth > 0; work.add(3) {
		depth--
		k := stack[depth]
		switch node := &t.nodes[k]; {
		case node.rank >= best || node.lastStart < start || node.firstStop > stop:
		case node.start >= start && node.stop <= stop:
			best = node.rank
		default:
			sooner := 2 * k
			if t.nodes[sooner+1].rank < t.nodes[sooner].rank {
				sooner++
			}
			stack[depth], stack[depth+1] = sooner^1, sooner
			depth += 2
		}
	}
	return best
}
