package schedule

import (
	"cmp"

	"github.com/gorun-gpu/gorun/internal/base"
	"github.com/gorun-gpu/gorun/internal/tensor"
)

// attention is the operands of one, as lists of matrices.
type attention struct {
	q, k, v *tensor.Value
	mask    []*tensor.Value
	// Rows are a whole number of periods, each of which has every query of one head.
	count, rows, period, keys, size, width tensor.Size
}

// attentionOf makes one matrix of the heads that share their keys, if they are stacked, and otherwise repeats the keys.
func attentionOf(v *tensor.Value, stacked bool) attention {
	q, k := v.Args[0], v.Args[1]
	a := attention{count: k.Shape[:2].Count(), rows: q.Shape[2], period: q.Shape[2], keys: k.Shape[2], size: q.Shape[3], width: v.Shape[3]}
	sharing, _ := q.Shape[1].Exact(k.Shape[1])
	repeated := func(x *tensor.Value) *tensor.Value {
		if last := x.Shape[3]; !stacked {
			x = x.Reshape(a.count, tensor.One, a.keys, last).Expand(tensor.Shape{a.count, sharing, a.keys, last})
			return x.Reshape(a.count.Mul(sharing), a.keys, last)
		}
		return x.Reshape(a.count, a.keys, x.Shape[3])
	}
	if a.k, a.v = repeated(k), repeated(v.Args[2]); stacked {
		a.rows = a.rows.Mul(sharing)
	} else {
		a.count = a.count.Mul(sharing)
	}
	a.q = q.Reshape(a.count, a.rows, a.size)
	for _, mask := range v.Args[3:] {
		a.mask = append(a.mask, mask.Reshape(a.count, a.rows, a.keys))
	}
	return a
}

func (a *attention) masked(scores *tensor.Value) *tensor.Value {
	switch len(a.mask) {
	case 1:
		return tensor.Map("add", scores.Type, scores, a.mask[0])
	case 2:
		return tensor.Map("where", scores.Type, a.mask[1], scores, a.mask[0])
	}
	return scores
}

// fewQueries is how many of one head are too few for a tile.
const fewQueries = 16

// flashes reports whether attention.lua serves.
func (s *scheduler) flashes(v *tensor.Value) bool {
	const mostBytes = 512
	t, side := v.Type, max(v.Args[0].Shape[3].Max(), v.Shape[3].Max())
	if s.isHost() {
		return flashesOnHost(v)
	}
	return tensor.Computed(t) == base.F32 && t.Size() > 1 && side*t.Size() <= mostBytes && v.Args[0].Shape[3].Min() > 0 && v.Args[1].Shape[2].Max() > 0
}

// piecesOf returns the sides of one or two tiles that cover a head, as 64 and 32 do one of 96, and their sum.
// Vulkan's matrices of a whole group are no narrower than 32.
func piecesOf(head tensor.Size) (pieces []int, sum int) {
	const least, most = 16, 256
	whole := powerOfTwo(head.Max(), least, most)
	if rest := powerOfTwo(head.Max()-whole/2, 2*least, most); rest < whole/2 {
		return []int{whole / 2, rest}, whole/2 + rest
	}
	return []int{whole}, whole
}

// attentionTiles returns how many queries a group takes, how many keys at a time, and its threads, or 0 for the compiler's choice.
// Left to itself, that gives a low tile one subgroup, which has too few registers for the keys of wide heads.
func (d *Device) attentionTiles(a *attention, t base.DType, side int) (height, step, threads int) {
	const warpgroup = 128
	rows := func(most int) int { return powerOfTwo(a.rows.Max(), fewQueries, most) }
	switch cores, few := d.TensorCores(t), a.rows.Max() <= fewQueries; {
	case d.isHost():
		return rows(tileSideFor(a.rows.Max())), tileSideFor(a.keys.Max()), 0
	case d.Software:
		return rows(32), 32, 0
	case !cores && d.isVulkan(), side > 128 && d.isVulkan():
		return rows(min(64, 8192/powerOfTwo(side, 16, 256))), 32, warpgroup
	case !cores && few:
		return fewQueries, 32, warpgroup
	case !cores && side > 64:
		return rows(64), 64, 0
	case few && d.isVulkan() && side <= 64:
		return fewQueries, 64, warp
	case few && !d.isVulkan() && side <= 128:
		return fewQueries, 128, warpgroup
	case d.isVulkan() && side <= 64 && a.count.Mul(a.rows.Over(128)).Max() >= 2*d.units():
		return rows(128), 64, warpgroup
	}
	return rows(64), 64, warpgroup
}

// joinsHeads reports whether a view of an attention is [batch, queries, heads, width], as models take it, with tiles as wide as a head.
func joinsHeads(view, v *tensor.Value) bool {
	s := view.Shape
	_, width := piecesOf(v.Shape[3])
	if len(s) != 4 || !s[1].Equal(v.Shape[2]) || s[1].Max() <= fewQueries || !s[2].IsFixed() || !s[3].Equal(v.Shape[3]) || !s[3].Is(width) {
		return false
	}
	return s.Count().Equal(v.Count()) && view.Offset.Is(0) && tensor.Shape(view.Strides).Equal(v.Reshape(s[0], s[2], s[1], s[3]).Permute(0, 2, 1, 3).Strides)
}

// byQueries puts such a view in a new array, so that it costs nothing, and returns the attention as a view of that.
func (s *scheduler) byQueries(joined *tensor.Value) *tensor.Value {
	s.held[joined] = s.scratch(joined.Type, joined.Shape...)
	return s.held[joined].Permute(0, 2, 1, 3)
}

// chunks is where an attention puts its results: with few groups, each takes a part of the keys.
type chunks struct {
	*attention
	parts tensor.Size
	to    sink
	// logarithms has those of the parts' weights, or is nil if the keys stay whole.
	logarithms *tensor.Value
}

// inChunks cuts the keys into those of a length, unless that is 0.
func (s *scheduler) inChunks(a *attention, length int, out sink) chunks {
	if length == 0 {
		return chunks{a, tensor.One, out, nil}
	}
	parts := a.keys.Over(length).AtLeast(tensor.One)
	matrices := a.count.Mul(parts)
	return chunks{a, parts, into(s.scratch(base.F32, matrices, a.rows, a.width)), s.scratch(base.F32, matrices, a.rows, tensor.One)}
}

func (c chunks) shares() any {
	return optional(c.logarithms, func(v *tensor.Value) Arg { return writtenArg(v).shaped(v.Shape...) })
}

// join adds the step that weighs the parts' results together, if there are parts.
func (s *scheduler) join(c chunks, out sink) {
	if c.logarithms == nil {
		return
	}
	results, f := c.to.plain(), dense(c.count, c.rows, c.width)
	count, t := c.count.Mul(c.rows).Mul(c.width), s.alone(true)
	if !s.isHost() {
		t = s.teamsFor(count.Max(), c.parts.Max(), c.width.Max(), true)
	}
	l, _ := t.launch(s, "attention_join", lines{}, tensor.One)
	l.set(table{"SINK": l.sink(out, f, false)}).
		run(t.groups(count), readArg(results).shaped(results.Shape...), readArg(c.logarithms).shaped(c.logarithms.Shape...), count, c.parts)
}

func (s *scheduler) attention(v *tensor.Value, out sink) {
	if len(out.stores) > 1 {
		s.byWayOf(v.Type, out, func(y *tensor.Value) { s.attention(v, into(y)) })
		return
	}
	a := attentionOf(v, v.Shape[2].Max() <= fewQueries)
	sizes, size := piecesOf(a.size)
	widths, width := piecesOf(a.width)
	height, step, threads := s.attentionTiles(&a, v.Type, max(size, width))

	groups, chunk := a.count.Mul(a.rows.Over(height)), 0
	few, wanted, leastChunk := s.units()/2, 2*s.units(), 256
	if height == fewQueries && !s.isHost() {
		few, leastChunk = s.units(), 128
	}
	leastKeys := 1024
	if height == fewQueries && s.isVulkan() && max(size, width) > 128 { // whose turns are short, and slow
		leastKeys = 256
	}
	if threads == warp {
		wanted *= 2
	}
	if most := a.keys.Max(); groups.Max() <= few && most >= leastKeys && v.Function != tensor.AsSoftmax {
		chunk = max(base.AlignUp(over(most, wanted/max(groups.Max(), 1)), step), leastChunk)
	}
	c := s.inChunks(&a, chunk, out)
	to, parts := c.to, c.parts

	l, ragged, once := s.newLaunch("attention", threads), !a.size.Is(size), a.rows.Max() <= height
	l.fastMath = v.Type != base.F32
	scale, known := v.Number.Float()
	l.set(table{
		"T": v.Type, "HEIGHT": height, "STEP": step, "SIZES": sizes, "WIDTHS": widths, "CAUSAL": v.Function == tensor.Causal, "PARTED": chunk > 0,
		"LONG":       v.Type == base.F32 && cmp.Or(chunk, a.keys.Max()) > exactSpan,
		"AS_SOFTMAX": v.Function == tensor.AsSoftmax, "RISING": known && scale >= 0x1p-60 && scale <= 0x1p60,
		"Q":      l.operand(operand{a.q, a.count, a.rows, a.size, [2]bool{false, ragged}}, v.Type, true),
		"K":      l.operand(operand{a.k.Transposed(), a.count, a.size, a.keys, [2]bool{ragged, false}}, v.Type, once),
		"V":      l.operand(operand{a.v, a.count, a.keys, a.width, [2]bool{}}, v.Type, once),
		"FINISH": l.finish(to, a.count, a.rows, a.width), "MASK": false,
	})
	if a.mask != nil {
		scores := tensor.Read(none, base.F32, a.mask[0].Shape)
		l.set(table{"MASK": l.tileMap(a.masked(scores), scores, a.count, a.rows, a.keys)})
	}
	array, heads := to.stores[0].to, tensor.One
	result := writtenArg(array).shaped(a.count.Mul(parts), a.rows, a.width)
	if array.Op == tensor.OpView {
		heads, result = array.Shape[1], writtenArg(array.Args[0]).shaped(array.Shape[0], a.rows, array.Shape[1].Mul(a.width))
	}
	l.set(table{"HEADS": heads.Max()}).run(groups.Mul(parts), result, c.shares(),
		a.keys, a.size, a.width, a.period, parts, chunk, Arg{Type: base.F32, Number: v.Number})
	s.join(c, out)
}
