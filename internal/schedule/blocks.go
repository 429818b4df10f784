package schedule

import (
	"math"
	"slices"

	"github.com/gorun-gpu/gorun/internal/base"
	"github.com/gorun-gpu/gorun/internal/driver"
	"github.com/gorun-gpu/gorun/internal/tensor"
)

// A value of a block type is a Read, or a few Views of one, so it is never stored. Any formula can decode its
// elements one by one. A product by such weights has kernels that decode many together: see kernels/blocks.lua.

// blocksArg returns an array of a block type as unsigned integers of up to so many bytes, and their size.
func blocksArg(array *tensor.Value, widest int) (arg Arg, unit int) {
	elements, bytes := array.Type.Block()
	unit = min(widest, base.AlignmentOf(array.Type))
	t := map[int]base.DType{1: base.U8, 2: base.U16, 4: base.U32, 8: base.U64}[unit]
	return Arg{Type: t, Array: array.Array, Axes: tensor.Shape{array.Count().Div(tensor.Fixed(elements)).Times(bytes / unit)}}, unit
}

// word is the widest integer that every device reads.
const word = 4

// decode returns element i of an array of a block type.
func (b *builder) decode(a *access, i index) *slot {
	arg, unit := blocksArg(a.array, word)
	from := []*slot{b.argument(arg), b.integer(i)}
	if a.guard != nil {
		from = append(from, a.guard)
	}
	return b.step("decode", 1, base.F32, table{"type": a.array.Type.String(), "unit": unit}, from...)[0]
}

// blockRows is weights whose blocks lie along the depth, one row for each column of the product.
type blockRows struct {
	array *tensor.Value
	// start is where each matrix of the batch starts, in terms of the builder's coordinate.
	*builder
	start index
	depth tensor.Size
}

// blockRowsOf returns nil unless a factor, in a frame of (matrix, line, depth), is such weights.
func (s *scheduler) blockRowsOf(v *tensor.Value, f frame) *blockRows {
	if !base.IsBlock(v.Type) {
		return nil
	}
	b, lines, depth := s.newBuilder(f, false), f.sizes[1], f.sizes[2]
	b.element(v, b.at, nil)
	pitch, rest := b.reads[0].at.take(b.inputs[1])
	along, rest := rest.take(b.inputs[2])
	if !along.Is(1) || !pitch.Equal(depth) && !lines.Is(1) || slices.ContainsFunc(rest.terms, func(t term) bool { return t.of.varies > 1 }) {
		return nil
	}
	return &blockRows{b.reads[0].array, b, rest, depth}
}

func (w *blockRows) starts(l *launch) table {
	return table{"one": l.encode(w.builder, []*slot{w.integer(w.start)}, nil)}
}

// lanes returns the width of a host's group, which for such weights keeps to one run and one stripe.
func (w *blockRows) lanes(otherwise int) int {
	switch {
	case w == nil:
		return otherwise
	case slices.Contains([]base.DType{base.Q8_0, base.Q4_K, base.Q5_K}, w.array.Type):
		return min(32, 2*w.Lanes)
	}
	return min(16, 2*w.Lanes)
}

// looksUp reports whether one vector of a host holds all the values that a run's elements can have.
func (w *blockRows) looksUp() bool {
	return w != nil && w.Lanes == 16 && slices.Contains([]base.DType{base.Q4_0, base.Q4_1, base.Q4_K, base.Q2_K}, w.array.Type)
}

// onHost describes the weights to host_blocks.lua. It is false for nil. They are guarded for a kernel that reads them only through `lines`.
func (w *blockRows) onHost(l *launch, guarded bool) any {
	if w == nil {
		return false
	}
	bytes, _ := blocksArg(w.array, 1)
	halves, _ := blocksArg(w.array, 2)
	words, unit := blocksArg(w.array, word)
	if halves.Type = base.F16; w.array.Type == base.Q8_0 {
		bytes.Type = base.I8
	}
	bytes.guarded, halves.guarded, words.guarded = guarded, guarded, guarded
	return table{
		"type": w.array.Type.String(), "start": w.starts(l), "depth": l.argument(sizeArg(w.depth)),
		"bytes": l.argument(bytes), "halves": l.argument(halves), "words": l.argument(words), "unit": unit,
		"looks_up": w.looksUp() && l.Block == w.Lanes,
	}
}

// bind gives a kernel the constants that describe the weights, and returns their argument.
func (w *blockRows) bind(l *launch, widest int) Arg {
	arg, unit := blocksArg(w.array, widest)
	l.set(table{"TYPE": w.array.Type, "UNIT": unit, "START": w.starts(l)})
	return arg
}

// thinBlocks is the most rows for which reading the weights once for every few beats a tile.
const thinBlocks = 8

func (s *scheduler) blockProduct(v *tensor.Value, out sink) {
	m := productOf(v).m
	classes := []int{m.Max()}
	for _, rows := range []int{64, thinBlocks, 1} {
		if m.Min() <= rows && rows < m.Max() {
			classes = append(classes, rows)
		}
	}
	s.forClasses(m, classes, func(i int) {
		p, rows := productOf(v), classes[i]
		switch c, w := s.chooseForBlocks(p, rows, out.plain() == nil), s.blockRowsOf(p.b, p.bFrame()); {
		case c.way == byTiles:
			s.productInSpans(p, out, c)
		case w == nil:
			s.smallProduct(p, out, rows)
		default:
			s.thinBlockProduct(p, w, out, rows)
		}
	})
}

// layers returns how many elements of a block type share a byte of its low plane.
func layers(t base.DType) int {
	switch t {
	case base.Q8_0:
		return 1
	case base.Q2_K, base.Q3_K:
		return 4
	}
	return 2
}

func (s *scheduler) thinBlockProduct(p *product, w *blockRows, out sink, rows int) {
	// A thread has registers for so many elements of A, and for the pieces of so many lines.
	const mostHeld, mostLines, mostThreads = 64, 8, 128
	t, width, lines := w.array.Type, 8, mostLines
	if base.AlignmentOf(t) == 16 && rows == 1 {
		width = 16
	}
	piece := width * layers(t)
	sharing := powerOfTwo(rows, 1, min(thin, mostHeld/piece))
	if sharing > 1 || t == base.Q5_K || s.Software || s.isVulkan() {
		lines /= 2
	}
	for lines > 2 && p.batch.Mul(p.n).Max() < 3*lines*s.units() {
		lines /= 2
	}
	l := s.newLaunch("blocks_thin", powerOfTwo(p.k.Max()/piece, warp, s.threads(mostThreads)))
	l.shared = 4 * (lines*sharing + 1) * (l.Block + 1)
	l.set(table{
		"WIDTH": width, "LINES": lines, "SHARING": sharing, "SUBNORMAL": p.a.Type == base.F16 && !s.isVulkan(),
		"A": l.source(p.a, p.aFrame(), true), "SINK": l.ownedSink(out, dense(p.batch, p.m, p.n), lines, sharing),
	}).run(p.batch.Mul(p.m.Over(sharing)).Mul(p.n.Over(lines)), w.bind(l, word), p.m, p.n, p.k)
}

// blockTileSizes lists those that suit the device, for so many rows. Decoding costs the same for any height, so tall ones pay.
func (s *scheduler) blockTileSizes(p *product, rows int) (sizes []tileSize) {
	// Only the groups of sm_90 hold the sums of the largest.
	const hopper = 90
	// A turn waits for its weights, decodes so many in a nanosecond, and then multiplies. These are estimates.
	const wait, decoded, edge = 300, 37, 2000
	heights, width, depth := []int{256, 128}, 128, 64
	deep := p.k.IsMultiple(2 * depth)
	switch {
	case s.Code == driver.IR: // the sanitizer, which is to check how a GPU decodes
		heights, width = []int{32}, 32
	case s.Software:
		heights, width, depth, deep = []int{32}, 32, 32, false
	case !s.TensorCores(p.a.Type):
		heights, width, depth, deep = []int{64}, 64, 32, false
	case s.isVulkan(): // which have no more sums, and decode less for each in a narrow tile
		width, deep = 64, false
	case s.Arch < hopper:
		heights, deep = []int{128}, false
	}
	if deep {
		depth *= 2
	}
	for _, tallest := range heights {
		height := powerOfTwo(rows, 16, tallest)
		turn := wait + float64(width*depth)*(1.0/decoded+float64(height)/s.machineFor(p.a.Type).products)
		sizes = append(sizes, tileSize{height: height, width: width, depth: depth, turn: turn, edge: edge})
	}
	return sizes
}

// takesLaunches reports whether later ones add to the sums of the first.
func (p *product) takesLaunches() bool { return p.span > 0 && p.spans.Max()*p.span < p.k.Max() }

// chooseForBlocks is choose for weights of a block type.
func (s *scheduler) chooseForBlocks(whole *product, rows int, followed bool) (best choice) {
	const leastSpan, mostParts, longestBlock = 512, 8, 256
	if rows <= thin || rows <= thinBlocks && s.blockRowsOf(whole.b, whole.bFrame()) != nil {
		return choice{way: byTeams, rows: rows}
	}
	least, k := math.Inf(1), whole.k.Max()
	for _, t := range s.blockTileSizes(whole, rows) {
		for parts := 1; parts == 1 || parts <= mostParts && k >= parts*leastSpan; parts *= 2 {
			p := *whole
			p.m, p.result = tensor.Fixed(rows), p.a.Type // whose rounding of the weights is what a long sum's error counts against
			span := p.longSpan()
			if shorter := base.AlignUp(over(k, parts), longestBlock); parts > 1 && (span == 0 || shorter < span) {
				span = shorter
			}
			p.cutIntoSpans(span, whole.count())
			if time := s.inTiles(&p, t, followed); time < least && (!p.takesLaunches() || parts == 1 && !t.isBare()) {
				least, best = time, choice{way: byTiles, tile: t, span: span, rows: rows}
			}
		}
	}
	return best
}

// blockTiles is tileProduct for weights of a block type.
func (s *scheduler) blockTiles(p *product, out sink, t tileSize) {
	w, a, widest := s.blockRowsOf(p.b, p.bFrame()), p.a, word
	shuffled := w != nil && !s.isVulkan() && a.Type != base.F32 && base.AlignmentOf(w.array.Type) >= word
	if shuffled {
		four, two := tensor.Fixed(4), tensor.Fixed(2)
		a = s.copyOf(a.Reshape(a.Count().Div(tensor.Fixed(32)), four, four, two).Permute(0, 2, 1, 3))
	}
	if shuffled || s.isVulkan() && s.Features[driver.FeatureI64] {
		widest = 2 * word
	}
	l, ragged, weights := s.newLaunch("blocks_large", 0), !p.k.IsMultiple(t.depth), any(unused)
	if l.set(table{"TYPE": p.b.Type, "W": false, "START": false}); w != nil {
		weights = w.bind(l, widest)
	} else {
		l.set(table{"W": table{"type": a.Type.String(), "formula": l.source(p.b, p.bFrame(), false)}})
	}
	l.set(table{
		"T": a.Type, "HEIGHT": t.height, "WIDTH": t.width, "DEPTH": t.depth, "SPANNED": p.span > 0, "ADDS": p.takesLaunches(), "SHUFFLED": shuffled, "RAGGED": ragged,
		"A":      l.operand(operand{a, p.batch, p.m, p.k, [2]bool{false, ragged}}, a.Type, false),
		"FINISH": l.finish(out, p.batch, p.m, p.n),
	}).runSpans(p, p.tiles(t.height, t.width), writtenArg(out.stores[0].to).shaped(p.batch.Mul(p.spans), p.m, p.n), weights, p.k)
}
