package plan

import (
	"cmp"
	"math"
	"math/bits"
	"math/rand/v2"
	"slices"
)

// An ordering gives each item a weight, and the heaviest goes first. Weights use
// only products, quotients and roots, which every machine rounds alike.
type ordering func(it item) float64

func byLife(it item) float64 { return float64(it.span()) }

func bySize(it item) float64 { return float64(it.padded) }

func byArea(it item) float64 { return byLife(it) * bySize(it) }

func byLifeThenArea(it item) float64 { return byLife(it) * math.Sqrt(bySize(it)) }

// dice is a source of numbers that starts alike every time.
type dice struct{ source rand.PCG }

func (d *dice) below(n int) int { return int(d.source.Uint64() >> 33 % uint64(n)) }

// between returns a number from low up to high.
func (d *dice) between(low, high float64) float64 {
	// The conversion keeps the product and the sum from being fused.
	return low + float64((high-low)*float64(d.source.Uint64()>>11)*0x1p-53)
}

// packer makes greedy plans. After the first few it learns from each: the items
// that are live where a plan is highest go earlier in the next.
type packer struct {
	*problem
	dice
	work    *budget
	tree    *lifetimeTree
	lines   []line
	retries int
}

// line is a series of plans, each made from the weights of the last.
type line struct {
	weights []float64
	layout
	least  int64 // the size of its best plan
	misses int   // retries since then
}

// firstOrderings start the lines.
var firstOrderings = [...]ordering{byLife, byArea, bySize}

func newPacker(p *problem, work *budget) *packer { return &packer{problem: p, work: work} }

// startLine plans with the next of firstOrderings. It reports false if the budget
// ran out.
func (k *packer) startLine() (layout, bool) {
	if k.tree == nil {
		k.tree = newLifetimeTree(k.problem)
	}
	weights := k.weights(firstOrderings[len(k.lines)])
	l, ok := k.pack(weights)
	if ok {
		k.lines = append(k.lines, line{weights: weights, layout: l, least: l.size})
	}
	return l, ok
}

func (k *packer) started() bool { return len(k.lines) == len(firstOrderings) }

func (p *problem) weights(by ordering) []float64 {
	weights := make([]float64, len(p.items))
	for i, it := range p.items {
		weights[i] = by(it)
	}
	return weights
}

// pack plans the items, heaviest first, then largest, then longest.
func (k *packer) pack(weights []float64) (layout, bool) {
	order := indices(len(k.items))
	slices.SortFunc(order, func(a, b int32) int {
		if weights[a] != weights[b] {
			return cmp.Compare(weights[b], weights[a])
		}
		x, y := &k.items[a], &k.items[b]
		return cmp.Or(cmp.Compare(y.padded, x.padded), y.span()-x.span(), int(a-b))
	})
	k.work.add(5 * len(order) * bits.Len(uint(len(order))))
	return fillUp(k.problem, k.tree, order, k.work)
}

// retry makes one more plan, aiming at goal. It reports false if the budget ran out.
func (k *packer) retry(goal int64) (layout, bool) {
	if !k.started() {
		return k.startLine()
	}
	from := k.nextLine()
	weights := slices.Clone(from.weights)
	k.promote(weights, from.layout, goal)
	next, ok := k.pack(weights)
	if !ok {
		return next, false
	}
	if from.misses++; next.size < from.least {
		from.least, from.misses = next.size, 0
	}
	// A plan that is somewhat worse is still followed: it may lead round an obstacle.
	if next.size-from.least <= 2*(from.least-goal) {
		from.weights, from.layout = weights, next
	}
	return next, true
}

// nextLine takes the lines in turn, and the one with the best plan in between.
func (k *packer) nextLine() *line {
	k.retries++
	if k.retries%2 == 1 {
		return &k.lines[k.retries/2%len(k.lines)]
	}
	best := &k.lines[0]
	for n := range k.lines {
		if l := &k.lines[n]; l.least < best.least || l.least == best.least && l.misses < best.misses {
			best = l
		}
	}
	return best
}

// promote changes the weights of the items that are live where l passes the goal most.
func (k *packer) promote(weights []float64, l layout, goal int64) {
	hotBefore := k.hotSections(l, goal, k.between(0.4, 1))
	largest := 0.0
	for _, it := range k.items {
		largest = max(largest, bySize(it))
	}
	way := k.below(3)
	for i, it := range k.items {
		hot := float64(hotBefore[it.stop]-hotBefore[it.start]) / float64(hotBefore[k.sections])
		switch {
		case hot == 0:
			continue
		case way == 0:
			weights[i] *= k.between(1, 5)
		case way == 1:
			weights[i] *= 1 + float64(3*hot)
		default:
			// Large items move far, and either way.
			factor := k.between(1, 1+float64(3*math.Sqrt(bySize(it)/largest)))
			if factor *= factor * factor; k.below(3) == 0 {
				factor = 1 / factor
			}
			weights[i] *= factor
		}
	}
	// Scaling keeps a long line's weights finite.
	if most := slices.Max(weights); most > 0x1p500 {
		for i := range weights {
			weights[i] = max(weights[i]*0x1p-400, 0x1p-500)
		}
	}
	k.work.add(8 * len(k.items))
}

// hotSections returns, for each section and the end, how many before it are hot:
// they hold at least a share of the most bytes that any holds above the goal.
func (p *problem) hotSections(l layout, goal int64, share float64) []int32 {
	excess := p.sum(func(i int) int64 {
		return min(p.items[i].size, max(0, l.offsets[i]+p.items[i].size-goal))
	})
	hot, before := int64(share*float64(slices.Max(excess))), make([]int32, p.sections+1)
	for s, bytes := range excess {
		if before[s+1] = before[s]; bytes >= hot {
			before[s+1]++
		}
	}
	return before
}
