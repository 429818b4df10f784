package plan

import "math/bits"

// improve returns a plan that is no worse than first, and a size below which it
// has proved that there is none. It ends when a plan is within the capacity, or
// without one is proved the best, or when it has taken the steps.
func improve(whole *problem, first layout, bound, capacity, steps int64, work *budget) (best layout, proven int64) {
	pieces, best := whole.split()
	parts, tallest := make([]*part, len(pieces)), heap{}
	for k, piece := range pieces {
		parts[k] = newPart(whole, piece, max(bound, capacity), work)
		tallest.push(entry{-parts[k].top(), int32(k)})
	}
	work.limit = min(work.limit, work.steps+steps)
	proven = bound
	for len(tallest) > 0 && -tallest[0].key > max(proven, capacity) && (capacity == 0 || proven <= capacity) && !work.spent() {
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
	repack    method = iota // another greedy pass
	aimAtGoal               // a search for a plan that ends the work
	aimLower                // a search for a plan between that and the best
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
	// wasted has the steps that each method took since it last did any good.
	wasted [methods]int64
	runs   [methods]int
	halved int // aimLower aims at the best size less the gap, halved so many times
}

func newPart(whole *problem, piece piece, enough int64, work *budget) *part {
	p := &part{piece: piece, problem: whole.subset(piece.items), work: work}
	p.packer, p.best = greedy(p.problem, enough-piece.base, work)
	p.descent = p.problem.descentSteps()
	for _, it := range p.problem.items {
		p.grain = gcd(gcd(it.size, it.padded), p.grain)
	}
	return p
}

func gcd(a, b int64) int64 {
	for b != 0 {
		a, b = b, a%b
	}
	return a
}

func (p *part) top() int64 { return p.base + p.best.size }

// advance gives one turn to the method that has wasted least. The goal is at least
// the part's lower bound. Plans above it are worth a search if anyGain is set.
func (p *part) advance(goal int64, anyGain bool) {
	m := repack
	if p.descent > 0 && p.descent < p.work.left() {
		if p.wasted[aimAtGoal] <= 3*p.wasted[repack] {
			m = aimAtGoal
		}
		if anyGain && p.wasted[aimLower] < 2*p.wasted[aimAtGoal] && p.wasted[aimLower] <= 3*p.wasted[repack] {
			m = aimLower
		}
	}
	began, gap := p.work.steps, p.best.size-p.proven
	switch m {
	case repack:
		if l, ok := p.packer.retry(goal); ok && l.size < p.best.size {
			p.best = l
		}
	case aimAtGoal:
		p.aim(m, goal)
	default:
		if p.aim(m, p.best.size-max(1, (p.best.size-goal)>>(1+p.halved))) == undecided {
			p.halved = (p.halved + 1) % 4
		}
	}
	p.wasted[m] += p.work.steps - began
	if m != aimAtGoal && p.best.size-p.proven < gap {
		p.wasted[m] /= 2
	}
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
