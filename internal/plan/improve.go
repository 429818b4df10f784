package plan

import (
	"math/bits"

	"github.com/gorun-gpu/gorun/internal/base"
)

// improve returns a plan that is no worse than first, and a size below which it
// has proved that there is none. It ends when a plan is within the capacity, or
// without one is proved the best, or when the effort is spent.
func improve(whole *problem, first layout, bound int64, o Options, work *budget) (best layout, proven int64) {
	capacity := o.Capacity
	pieces, best := whole.split()
	parts, tallest := make([]*part, len(pieces)), heap{}
	for k, piece := range pieces {
		parts[k] = newPart(whole, first, piece, work)
		tallest.push(entry{-parts[k].top(), int32(k)})
	}
	work.limit = work.steps + o.steps(len(whole.items))
	polishUntil := work.steps + o.steps(0)
	proven = bound
	for len(tallest) > 0 && -tallest[0].key > max(proven, capacity) && (capacity == 0 || proven <= capacity) && !work.spent() {
		// The last thousandth is worth only the effort of a small problem.
		if capacity == 0 && -tallest[0].key-proven <= proven/1000 && work.steps > polishUntil {
			break
		}
		k := tallest.pop().value
		p := parts[k]
		p.advance(max(proven, capacity)-p.base, capacity == 0)
		proven = max(proven, p.base+p.proven)
		if p.top() <= max(proven, capacity) {
			p.packer, p.search = nil, nil
		}
		tallest.push(entry{-p.top(), k})
	}
	for _, p := range parts {
		for i, it := range p.problem.items {
			best.put(whole, p.items[it.id], p.base+p.best.offsets[i])
		}
	}
	if first.size <= best.size {
		return first, proven
	}
	return best, proven
}

// method is a way to improve a part.
type method int

const (
	repack     method = iota // another greedy pass
	aimAtGoal                // a search for a plan that ends the work
	aimLower                 // a search for a plan between that and the best
	mendToGoal               // the same two, a window at a time
	mendLower
	methods
)

// part is a piece that is being planned. Its sizes count from the piece's base.
type part struct {
	piece
	problem *problem
	work    *budget
	best    layout
	proven  int64 // no plan is smaller
	grain   int64 // the best plan's size is a multiple of it

	packer *packer
	search *search // made on first use
	// descent is about the steps of a search that never turns back, or zero for a
	// part that is too large to search.
	descent int64
	// long says that few of its items are live together, so that windows serve.
	long bool
	// wasted has the steps that each method took, halved whenever it does some good.
	wasted [methods]int64
	runs   [methods]int
	// halved says how far below the best size a method aims: the gap to the goal,
	// halved once more than this.
	halved [methods]int
}

func newPart(whole *problem, first layout, piece piece, work *budget) *part {
	p := &part{piece: piece, problem: whole.subset(piece.items), work: work}
	if p.packer = newPacker(p.problem, work); piece.base > 0 {
		p.best, _ = p.packer.startLine() // only the context cuts it short, and then no plan is returned
	} else {
		p.best.offsets = make([]int64, len(piece.items))
		for i, it := range p.problem.items {
			p.best.put(p.problem, int32(i), first.offsets[piece.items[it.id]])
		}
	}
	p.descent = p.problem.descentSteps()
	area, n := int64(0), len(piece.items)
	for _, it := range p.problem.items {
		area, p.grain = area+int64(it.span()), base.GCD(base.GCD(it.size, it.padded), p.grain)
	}
	meanLive := area / int64(p.problem.sections)
	if p.long = n > 500 && int64(n) > 40*meanLive && meanLive < 100; p.long {
		// A turn of any other method costs as much as many windows.
		p.wasted[repack], p.wasted[aimAtGoal] = p.descent/4, p.descent
	}
	return p
}

func (p *part) top() int64 { return p.base + p.best.size }

// advance gives one turn to the method that is due. The goal is at least the
// part's lower bound. Plans above it are worth a search if anyGain is set.
func (p *part) advance(goal int64, anyGain bool) {
	m := p.nextMethod(anyGain)
	began, gap := p.work.steps, p.best.size-p.proven
	capacity, result := goal, undecided
	if m == aimLower || m == mendLower {
		capacity = p.best.size - max(1, (p.best.size-goal)>>(1+p.halved[m]))
	}
	switch m {
	case repack:
		if l, ok := p.packer.retry(goal); ok && l.size < p.best.size {
			p.best = l
		}
	case aimAtGoal, aimLower:
		result = p.aim(m, capacity)
	default:
		result = p.mend(capacity)
	}
	if result == undecided {
		p.halved[m] = (p.halved[m] + 1) % 5
	}
	p.wasted[m] += p.work.steps - began
	if m != aimAtGoal && p.best.size-p.proven < gap {
		p.wasted[m] /= 2
	}
}

// nextMethod returns the method that has wasted least, for its share.
func (p *part) nextMethod(anyGain bool) method {
	shares := [methods]int64{repack: 1, aimAtGoal: 3, aimLower: 3}
	if p.long {
		shares = [methods]int64{repack: 1, aimAtGoal: 1, mendToGoal: 4, mendLower: 4}
	}
	if p.descent == 0 || p.descent > p.work.left() {
		shares[aimAtGoal], shares[aimLower] = 0, 0
	}
	if !anyGain {
		shares[aimLower], shares[mendLower] = 0, 0
	}
	next := repack
	for m := range methods {
		if shares[m] > 0 && p.wasted[m]/shares[m] < p.wasted[next]/shares[next] {
			next = m
		}
	}
	return next
}

// aim runs the search once.
func (p *part) aim(m method, capacity int64) verdict {
	if p.search == nil {
		p.search = newSearch(p.problem, p.work)
	}
	p.runs[m]++
	l, v := p.search.run(capacity, 2*p.descent*luby(p.runs[m]))
	switch v {
	case fits:
		p.best = l
	case impossible:
		p.proven = (capacity/p.grain + 1) * p.grain
	}
	return v
}

// luby returns term n, from 1, of 1 1 2 1 1 2 4 1 1 2 1 1 2 4 8 ...: limits that
// give short runs and long ones about equal shares.
func luby(n int) int64 {
	for n&(n+1) != 0 {
		n -= 1<<(bits.Len(uint(n))-1) - 1
	}
	return int64(n+1) / 2
}
