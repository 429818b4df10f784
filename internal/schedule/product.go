package schedule

import (
	"github.com/gorun-gpu/gorun/internal/base"
	"github.com/gorun-gpu/gorun/internal/tensor"
)

// product is a batch of C[m, n] = A[m, k] x B[k, n].
type product struct {
	a, b           *tensor.Value
	result         base.DType
	batch, m, n, k tensor.Size
	// A launch takes spans of k side by side, each as long as span. With a span of 0 there is one.
	span  int
	spans tensor.Size
	// A shifted product has a block of so many columns of a for each of its taps. Any other has 0.
	block int
	taps  tensor.Shape
}

func productOf(v *tensor.Value) *product {
	a, last := v.Args[0], v.Rank()-1
	p := &product{a: a, b: v.Args[1], result: v.Type, batch: v.Shape[:last-1].Count(), m: v.Shape[last-1], n: v.Shape[last], k: a.Shape[last], spans: tensor.One}
	if v.Function == shifted {
		columns := a.Args[0].Shape[2:]
		p.taps, p.block = columns[:len(columns)-1], columns[len(columns)-1].Max()
	}
	return p
}

// The frames of the factors, as (product, line, depth).
func (p *product) aFrame() frame { return dense(p.batch, p.m, p.k) }
func (p *product) bFrame() frame { return dense(p.batch, p.k, p.n).in(0, 2, 1) }

func (p *product) count() int { return p.batch.Mul(p.m).Mul(p.n).Max() }

// work returns the number of multiplications.
func (p *product) work() int { return p.batch.Mul(p.m).Mul(p.n).Mul(p.k).Max() }

const (
	// thin is the most lines of a factor that a small product serves with one pass over the other.
	thin = 4
	// little is the work that is over in the time that a launch takes.
	little = 1 << 21
)

// rereads reports whether factor i is read so often that it had better be in memory.
func (p *product) rereads(i int) bool {
	const oneTile = 32
	return p.block > 0 || []tensor.Size{p.n, p.m}[i].Max() > oneTile && p.work() > little
}

// way is a kind of kernel for a product.
type way uint8

const (
	byTeams way = iota
	byLibrary
	byTiles
	byThreads
)

// choice is how a product is made.
type choice struct {
	way
	tile tileSize
	span int
	// rows is the most that it is for.
	rows int
}

// goesOn reports whether the kernel can take a formula for its result.
func (c choice) goesOn() bool { return c.way != byLibrary && (c.span > 0 || !c.tile.isBare()) }

// choose is the one place that picks a GPU's kernel, for a product of up to so many rows.
func (s *scheduler) choose(whole *product, rows int, followed bool) choice {
	if base.IsBlock(whole.b.Type) {
		return s.chooseForBlocks(whole, rows, followed)
	}
	p := *whole
	p.m = tensor.Fixed(rows)
	if s.suitsTeams(&p) {
		return choice{way: byTeams, rows: rows}
	}
	own, time := s.quickest(whole, rows, followed)
	if p.block == 0 && s.inLibrary(&p, followed) < time && s.suitsLibrary(&p, followed) {
		return choice{way: byLibrary, rows: rows}
	}
	return own
}

// suitsTeams reports whether p is small, or thin. But a large matrix in memory is read sooner as tiles, for several rows or by tensor cores across its own.
func (s *scheduler) suitsTeams(p *product) bool {
	const leastTile, leastWidth = 16, 64
	rows, n, large := p.m.Max(), p.n.Max(), 1<<18
	switch {
	case p.block > 0:
		return false
	case rows > thin:
		return n <= thin || rows*n < leastTile*leastTile || p.work() <= little
	case !s.TensorCores(p.a.Type):
		large *= 32
	case s.isVulkan():
		large *= 8
	}
	if !hasTiles(p.a.Type) || n < leastWidth || p.batch.Mul(p.n).Mul(p.k).Max() < large || p.b.Type != p.a.Type {
		return true
	}
	w, inMemory := s.lying(p.b, p.batch, p.k, p.n)
	if !inMemory || rows == 1 && (w.turned || !s.TensorCores(p.a.Type)) {
		return true
	}
	// Tiles need a copy of one that lies askew. Teams read it where it lies, but slowly if they take single halves for several rows.
	return w.isAskew() && (rows == 1 || w.turned && p.k.IsMultiple(lanes) || !w.turned && (rows == 2 || p.b.Type.Size() > 2))
}

// lying returns where the matrices of a factor will lie, unless it is a formula.
func (s *scheduler) lying(v *tensor.Value, batch, rows, columns tensor.Size) (w window, inMemory bool) {
	if v = s.asStored(v); v == nil {
		return w, false
	}
	b := s.newBuilder(dense(batch, rows, columns), false)
	return b.windowOf(b.element(v, b.at, nil).read, rows, columns)
}

// asStored returns v as the same views of an array, or nil if it is a formula. An anchor may not have its array yet.
func (s *scheduler) asStored(v *tensor.Value) *tensor.Value {
	switch {
	case s.held[v] != nil || v.Op == tensor.OpRead:
		return v
	case isAnchor(v):
		return tensor.Read(none, v.Type, v.Shape)
	case v.Op == tensor.OpView:
		if from := s.asStored(v.Args[0]); from != nil {
			return v.WithArgs([]*tensor.Value{from})
		}
	}
	return nil
}

// forClasses calls add for each class of rows that m allows. They are given by their most rows, from the largest down. A run takes the steps of one.
func (s *scheduler) forClasses(m tensor.Size, classes []int, add func(class int)) {
	for i, rows := range classes {
		before, slack := len(s.plan.Steps), tensor.Fixed(rows).Sub(m)
		if add(i); i+1 < len(classes) {
			slack = slack.AtMost(m.Plus(-1 - classes[i+1]))
		}
		for at := before; at < len(s.plan.Steps); at++ {
			s.plan.Steps[at].Slack = slack
			s.plan.Steps[at].Pointwise = s.plan.Steps[at].Pointwise && len(classes) == 1
		}
	}
}

// rowClasses are the counts of rows, the most first, for which a product that may have many more gets kernels of its own.
var rowClasses = []int{512, 64, thin}

func (s *scheduler) product(v *tensor.Value, out sink) {
	if base.IsBlock(v.Args[1].Type) {
		s.blockProduct(v, out)
		return
	}
	m, followed := productOf(v).m, out.plain() == nil
	choices, classes := []choice{s.choose(productOf(v), m.Max(), followed)}, []int{m.Max()}
	for _, rows := range rowClasses {
		if last := choices[len(choices)-1]; m.Min() <= rows && 4*rows <= last.rows && last.way != byTeams && v.Function != shifted {
			if c := s.choose(productOf(v), rows, followed); c.way != last.way || c.tile != last.tile || c.span != last.span {
				choices, classes = append(choices, c), append(classes, rows)
			}
		}
	}
	s.forClasses(m, classes, func(i int) {
		switch p, c := productOf(v), choices[i]; c.way {
		case byTeams:
			s.smallProduct(p, out, c.rows)
		case byLibrary:
			s.libraryProduct(p, out)
		default:
			s.productInSpans(p, out, c)
		}
	})
}

// exactSpan is how many terms a running sum of f32 may take. One of so many equal terms is off by at most 9e-5.
const exactSpan = 1 << 12

// longSpan returns how much of k one running sum takes, or 0 if that is all. Narrower floats lose more in their own rounding than in
// four times exactSpan, and at that length no type meets lavapipe's limit on loops.
func (p *product) longSpan() int {
	span := 4 * exactSpan
	if p.result == base.F32 {
		span = exactSpan
	}
	if p.k.Max() <= span {
		return 0
	}
	return span
}

// cutIntoSpans has them run side by side, as far as their sums, of count elements each, fit a modest scratch.
func (p *product) cutIntoSpans(span, count int) {
	const mostSums = 1 << 22
	if p.span = span; span > 0 {
		p.spans = p.k.Over(span).AtMost(tensor.Fixed(mostSums / max(count, 1))).AtLeast(tensor.One)
	}
}

// productInSpans adds the steps for kernels of our own. Further launches add the spans that the first has no room for.
func (s *scheduler) productInSpans(p *product, out sink, c choice) {
	p.cutIntoSpans(c.span, p.count())
	multiply := func(p *product, out sink) { s.tileProduct(p, out, c.tile) }
	if c.way == byThreads {
		multiply = func(p *product, out sink) { s.threadProduct(p, out, c.tile) }
	}
	if p.span == 0 {
		multiply(p, out)
		return
	}
	if p.spans.Max() == 1 {
		s.byWayOf(tensor.Computed(p.result), out, func(sums *tensor.Value) { multiply(p, into(sums)) })
		return
	}
	s.sumSpans(p, out, func(sums sink) { multiply(p, sums) })
}

// sumSpans adds up the results that multiply makes for each span.
func (s *scheduler) sumSpans(p *product, out sink, multiply func(sums sink)) {
	sums := s.scratch(tensor.Computed(p.result), p.batch, p.spans, p.m.Mul(p.n))
	multiply(into(sums))
	s.reduce(tensor.Reduce(tensor.Add, p.result, sums, 1), out)
}

// runSpans launches a kernel that takes the spans after these arguments, until all of k is summed.
func (l *launch) runSpans(p *product, groups tensor.Size, args ...any) {
	for from := 0; ; {
		l.run(groups, append(args, p.span, p.spans, from)...)
		if from += p.spans.Max() * p.span; p.span == 0 || from >= p.k.Max() {
			return
		}
		groups = groups.UnlessEmpty(p.k.Plus(-from).AtLeast(tensor.Size{}))
	}
}

// tiles returns how many tiles of a size cover the sums of one launch.
func (p *product) tiles(height, width int) tensor.Size {
	return p.batch.Mul(p.spans).Mul(p.m.Over(height)).Mul(p.n.Over(width))
}

func (s *scheduler) threadProduct(p *product, out sink, t tileSize) {
	side := t.depth
	per := t.height / side
	if s.block() < side*side {
		side /= 2
	}
	var sums *tensor.Value
	if p.span > 0 {
		sums = out.plain()
	}
	l := s.newLaunch("matmul_wide", side*side)
	l.set(table{
		"ACC": tensor.Computed(p.result), "SPANNED": p.span > 0, "SIDE": side, "PER": per, "FLOAT": p.result.IsFloat(),
		"A": l.source(p.a, p.aFrame(), false), "A_DEEP": s.pace(p.a, p.aFrame()) != 1,
		"B": l.source(p.b, p.bFrame(), false), "B_DEEP": s.pace(p.b, p.bFrame()) != 1,
		"SINK": l.sink(out, dense(p.batch.Mul(p.spans), p.m, p.n), false),
	}).runSpans(p, p.tiles(per*side, per*side), optional(sums, readArg), p.m, p.n, p.k)
}
