package schedule

import "github.com/gorun-gpu/gorun/internal/tensor"

// thinFirst returns the factors, their frames and their most lines, with the thin one first. The result's frame has them in that order too.
func (p *product) thinFirst(rows int) (factors []*tensor.Value, frames []frame, most []int, result frame) {
	result = dense(p.batch, p.m, p.n)
	if n := p.n.Max(); n <= thin && n < rows {
		return []*tensor.Value{p.b, p.a}, []frame{p.bFrame(), p.aFrame()}, []int{n, rows}, result.in(0, 2, 1)
	}
	return []*tensor.Value{p.a, p.b}, []frame{p.aFrame(), p.bFrame()}, []int{rows, p.n.Max()}, result
}

func (s *scheduler) smallProduct(p *product, out sink, rows int) {
	const longDepth = 1024
	factors, frames, most, result := p.thinFirst(rows)
	few, many, sharing := result.sizes[1], result.sizes[2], 1
	if p.batch.Times(most[1]).Mul(p.k).Max() >= quick {
		sharing = min(most[0], thin)
	}
	count := p.batch.Mul(few.Over(sharing)).Mul(many)
	jobs, strided := p.batch.Max()*over(most[0], sharing)*most[1], s.pace(factors[1], frames[1]) == 1
	if sharing > 1 && !strided {
		factors[0] = s.alongDepth(p, factors[0], frames[0], most[1])
	}
	t := s.teamsFor(jobs, p.k.Max(), most[1], strided)
	switch {
	case !strided && jobs >= 2*s.units() && p.k.Max() >= longDepth:
		t = s.streaming(p.k.Max(), factors[1].Type, sharing)
	case strided && t.team*warp > t.block && s.suitsBroadTeams(jobs, p.k.Max(), most[1]):
		t = s.broad(p.k.Max())
	}
	multiply := func(out sink, span, spans any) {
		all := count.Mul(p.spans)
		result.sizes[0] = p.batch.Mul(p.spans)
		l, wide := t.launch(s, "matmul_small", lines{outer: count, length: p.k, inner: tensor.One}, p.spans)
		l.shared *= sharing
		l.set(table{
			"ACC": tensor.Computed(p.result), "SHARING": sharing, "WHOLE": p.k.IsMultiple(t.team * t.per), "FOLLOWS": false,
			"THIN_FACTOR": l.source(factors[0], frames[0], wide), "WIDE_FACTOR": l.source(factors[1], frames[1], wide), "SINK": l.ownedSink(out, result, t, sharing),
		}).run(t.groups(all), all, few, many, p.k, span, spans)
	}
	span := s.spanOfTeams(t, jobs, p.k.Max())
	if span == 0 {
		multiply(out, unused, unused)
		return
	}
	p.spans = p.k.Over(span).AtLeast(tensor.One)
	s.sumSpans(p, out, func(sums sink) { multiply(sums, span, p.spans) })
}

// suitsBroadTeams reports whether so many lines, of which side lie side by side, are read sooner by those, though they then need spans.
func (d *Device) suitsBroadTeams(lines, depth, side int) bool {
	const leastSide, mostDepth = 4 * warp, 1 << 18 // lavapipe would cut longer loops short
	least := 1 << 21
	if d.isVulkan() {
		least *= 4 // for its barrier
	}
	return side >= leastSide && depth <= mostDepth && lines*depth >= least
}

// spanOfTeams returns how much of a depth each team had better take, so that a few lines still fill the card. For all of it that is 0.
func (d *Device) spanOfTeams(t teams, lines, depth int) int {
	// Each turn waits for memory, and a step that adds the spans takes as long as so many.
	const turnsOfAStep = 7
	tile, groups := t.team*t.per, max(over(lines, t.block/t.team), 1)
	turns, threads := over(depth, tile), d.fill()
	if t.isBroad() {
		threads *= 2
	} else if groups >= d.units() {
		return 0
	}
	each := over(turns, max(threads/(groups*t.block), 1))
	if turns-each < turnsOfAStep {
		return 0
	}
	return each * tile
}

// alongDepth returns a thin factor that so many teams read, from a copy if its lines lie side by side. Each read of a warp would else take many lines of the cache.
func (s *scheduler) alongDepth(p *product, factor *tensor.Value, f frame, readers int) *tensor.Value {
	const fewReaders, largestCopy = 64, 1 << 22
	switch {
	case readers < fewReaders || factor.Count().Max() > largestCopy || s.pace(factor, f) != 1:
		return factor
	case factor == p.a:
		return s.copyOf(factor)
	}
	return s.copyOf(factor.Transposed()).Transposed()
}
