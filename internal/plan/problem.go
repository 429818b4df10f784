package plan

import (
	"cmp"
	"slices"

	"github.com/gorun-gpu/gorun/internal/base"
)

// item is a block that needs bytes. It is live on the sections [start, stop).
type item struct {
	start, stop int32
	id          int32 // its index in the list that the problem was made from
	size        int64
	padded      int64 // size rounded up to the alignment: the room that it takes below another
}

func (it item) span() int { return int(it.stop - it.start) }

// problem is a set of items in order of start. Its time is cut into sections, one
// for each largest set of items that are live together.
type problem struct {
	items     []item
	sections  int
	alignment int64
}

// layout is a plan for a problem, with an offset for each item.
type layout struct {
	offsets []int64
	size    int64
}

func (l *layout) put(p *problem, i int32, offset int64) {
	l.offsets[i], l.size = offset, max(l.size, offset+p.items[i].size)
}

func newProblem(blocks []Block, alignment int64) *problem {
	type event struct {
		time int64
		id   int32
	}
	starts, stops := make([]event, 0, len(blocks)), make([]event, 0, len(blocks))
	for i, b := range blocks {
		if b.Size > 0 && b.Stop > b.Start {
			starts, stops = append(starts, event{b.Start, int32(i)}), append(stops, event{b.Stop, int32(i)})
		}
	}
	byTime := func(a, b event) int { return cmp.Or(cmp.Compare(a.time, b.time), cmp.Compare(a.id, b.id)) }
	slices.SortFunc(starts, byTime)
	slices.SortFunc(stops, byTime)

	p := &problem{items: make([]item, 0, len(starts)), alignment: alignment}
	index := make([]int32, len(blocks))
	for _, stop := range stops {
		// A section ends at the first stop after a start.
		before := len(p.items)
		for len(p.items) < len(starts) && starts[len(p.items)].time < stop.time {
			id := starts[len(p.items)].id
			index[id] = int32(len(p.items))
			size := blocks[id].Size
			p.items = append(p.items, item{start: int32(p.sections), id: id, size: size, padded: base.AlignUp(size, alignment)})
		}
		if len(p.items) > before {
			p.sections++
		}
		p.items[index[stop.id]].stop = int32(p.sections)
	}
	return p
}

// sum adds up, for each section, an amount for each of its items.
func (p *problem) sum(amount func(item int) int64) []int64 {
	sums := make([]int64, p.sections+1)
	for i, it := range p.items {
		n := amount(i)
		sums[it.start] += n
		sums[it.stop] -= n
	}
	for s := range p.sections {
		sums[s+1] += sums[s]
	}
	return sums[:p.sections]
}

// spares returns the largest padding in each section. That much may be saved, as
// the item on top needs none.
func (p *problem) spares() []int64 {
	spares := make([]int64, p.sections)
	var live heap
	next := 0
	for s := range spares {
		for ; next < len(p.items) && int(p.items[next].start) == s; next++ {
			if it := p.items[next]; it.padded > it.size {
				live.push(entry{it.size - it.padded, it.stop})
			}
		}
		for len(live) > 0 && int(live[0].value) <= s {
			live.pop()
		}
		if len(live) > 0 {
			spares[s] = -live[0].key
		}
	}
	return spares
}

// lowerBound returns what the fullest section needs.
func (p *problem) lowerBound() (bound int64) {
	spares := p.spares()
	for s, load := range p.sum(func(i int) int64 { return p.items[i].padded }) {
		bound = max(bound, load-spares[s])
	}
	return bound
}

// firstItems returns the first item that starts in each section, and then their count.
func (p *problem) firstItems() []int32 {
	first := make([]int32, p.sections+1)
	for i, it := range p.items {
		first[it.start+1] = int32(i + 1)
	}
	return first
}

// subset returns the problem of some items. Their ids are their places in chosen.
func (p *problem) subset(chosen []int32) *problem {
	blocks := make([]Block, len(chosen))
	for k, i := range chosen {
		it := p.items[i]
		blocks[k] = Block{int64(it.start), int64(it.stop), it.size}
	}
	return newProblem(blocks, p.alignment)
}

// piece is a set of items that can be planned alone, above an offset.
type piece struct {
	items []int32
	base  int64
}

// split cuts the problem wherever no item is live across. An item that lasts as
// long as its piece, and has no padding, loses nothing at the bottom of it: split
// puts it there in the layout that it returns, and cuts what remains again.
func (p *problem) split() (pieces []piece, bottom layout) {
	const mostLevels = 16 // each is a pass over the items
	bottom.offsets = make([]int64, len(p.items))
	var cut func(items []int32, base int64, level int)
	cut = func(items []int32, base int64, level int) {
		for len(items) > 0 {
			start, stop, n := p.items[items[0]].start, p.items[items[0]].stop, 1
			for ; n < len(items) && p.items[items[n]].start < stop; n++ {
				stop = max(stop, p.items[items[n]].stop)
			}
			top := base
			rest := slices.DeleteFunc(items[:n], func(i int32) bool {
				it := p.items[i]
				if it.start > start || it.stop < stop || it.padded > it.size {
					return false
				}
				bottom.put(p, i, top)
				top += it.size
				return true
			})
			if len(rest) < n && level < mostLevels {
				cut(rest, top, level+1)
			} else if len(rest) > 0 {
				pieces = append(pieces, piece{rest, top})
			}
			items = items[n:]
		}
	}
	cut(indices(len(p.items)), 0, 0)
	return pieces, bottom
}

func indices(n int) []int32 {
	list := make([]int32, n)
	for i := range list {
		list[i] = int32(i)
	}
	return list
}
