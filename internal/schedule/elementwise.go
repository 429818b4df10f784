package schedule

import (
	"slices"

	"github.com/gorun-gpu/gorun/internal/base"
	"github.com/gorun-gpu/gorun/internal/tensor"
)

// wideFrom is the number of elements from which a thread takes several.
const wideFrom = 1 << 14

// elementwise adds the step for a sink that no other kernel feeds.
func (s *scheduler) elementwise(out sink) {
	if out.anchor == nil && s.transpose(out) {
		return
	}
	if s.isHost() {
		s.byRows(out)
		return
	}
	count, vectors := out.stores[0].value.Count(), 0
	switch most := count.Max(); {
	case most >= 8*s.fill():
		vectors = 2
	case most >= wideFrom:
		vectors = 1
	}
	l, run := s.newLaunch("elementwise", s.block()), lanes
	if lanes*out.stores[0].to.Type.Size() > chunkBytes { // each store of a warp would fill half of the sectors that it touches
		run, vectors = 1, min(vectors, 1)*lanes
	}
	l.set(table{"VECTORS": vectors, "LANES": run, "SINK": l.sink(out, dense(count), vectors > 0 && run > 1)})
	span := l.Block * max(run*vectors, 1)
	whole := count.Div(tensor.Fixed(span))
	l.runPointwise(out, whole.Add(count.Sub(whole.Times(span)).AtMost(tensor.Fixed(span)).Over(l.Block)), count)
}

// runPointwise is run for a kernel in which a thread does all of a sink for its element.
func (l *launch) runPointwise(out sink, groups tensor.Size, named ...any) {
	before := len(l.plan.Steps)
	for i := range l.rest {
		l.rest[i].InPlace = l.rest[i].IsArray() && l.rest[i].Axes == nil && !l.astray[l.rest[i].Array]
	}
	if l.run(groups, named...); len(l.plan.Steps) > before {
		l.plan.Steps[before].Pointwise = len(out.stores) == 1 && out.stores[0].to.Op == tensor.OpRead
	}
}

// copyOf returns a new array that holds v, which is made only once if it can be.
func (s *scheduler) copyOf(v *tensor.Value) *tensor.Value {
	array := s.scratch(v.Type, v.Shape...)
	fill := func() { s.elementwise(sink{stores: []store{{v, array}}}) }
	if constant, sourceBytes := s.isConstant(v); constant && bytesOf(v) <= sourceBytes+spareBytes {
		s.once(fill)
	} else {
		fill()
	}
	return array
}

// byWayOf is for a kernel that can only fill an array of a type with the anchor's elements. It adds a step for the rest of the sink.
func (s *scheduler) byWayOf(t base.DType, out sink, fill func(array *tensor.Value)) {
	at := slices.IndexFunc(out.stores, func(st store) bool { return st.value == out.anchor && st.to.Type == t })
	if at < 0 {
		out.instead = s.scratch(t, out.anchor.Shape...)
	} else {
		out.instead, out.stores = out.stores[at].to, slices.Delete(slices.Clone(out.stores), at, at+1)
	}
	if fill(out.instead); len(out.stores) > 0 {
		s.elementwise(out)
	}
}

// concat gives each part a kernel.
func (s *scheduler) concat(whole store) {
	v, start := whole.value, tensor.Size{}
	for _, part := range v.Args {
		length := part.Shape[v.Axis]
		s.elementwise(sink{stores: []store{{part, whole.to.Slice(v.Axis, start, length, 1)}}})
		start = start.Add(length)
	}
}

// leastSide is that of a matrix from which it pays to transpose it through shared memory.
const leastSide = 16

// across returns a view as [outer, rows, middle, columns], where its source is contiguous along the rows.
func across(view *tensor.Value) (f frame, ok bool) {
	runs := view.Runs()
	last := len(runs) - 1
	at := slices.IndexFunc(runs, func(r tensor.Run) bool { return r.Stride.Is(1) })
	if at < 0 || at == last || runs[last].Stride.Is(0) || min(runs[at].Size.Max(), runs[last].Size.Max()) < leastSide {
		return f, false
	}
	sizes := make(tensor.Shape, len(runs))
	for i, run := range runs {
		sizes[i] = run.Size
	}
	return dense(sizes[:at].Count(), sizes[at], sizes[at+1:last].Count(), sizes[last]), true
}

// transposing returns a view that v needs element by element, and that runs across its source.
func (s *scheduler) transposing(v *tensor.Value, seen map[*tensor.Value]bool) *tensor.Value {
	if seen[v] || s.held[v] != nil {
		return nil
	}
	if seen[v] = true; v.Op == tensor.OpView && !v.IsReshape() {
		if _, ok := across(v); ok {
			return v
		}
	} else if v.Op == tensor.OpView || v.Op == tensor.OpMap {
		for _, arg := range v.Args {
			if view := s.transposing(arg, seen); view != nil {
				return view
			}
		}
	}
	return nil
}

// transpose adds the step for a sink with such a view, as its anchor, and reports whether there is one.
func (s *scheduler) transpose(out sink) bool {
	view := s.transposing(out.stores[0].value, map[*tensor.Value]bool{})
	if view == nil {
		return false
	}
	f, _ := across(view)
	if columns := 3; s.pace(view, f) == columns {
		return false
	}
	outer, rows, middle, columns := f.sizes[0], f.sizes[1], f.sizes[2], f.sizes[3]
	tile, acc := 64, tensor.Computed(view.Type)
	if min(rows.Max(), columns.Max()) < tile || tile*(tile+1)*acc.Size() > s.Limits.StaticShared {
		tile = 32
	}
	out.anchor = view
	l := s.newLaunch("transpose", s.block())
	if s.isHost() {
		tile = s.widthFor(min(rows.Max(), columns.Max()), 4, acc)
		l = s.newHostLaunch("transpose", tile)
	}
	l.set(table{"ACC": acc, "TILE": tile, "SOURCE": l.source(view, f.in(0, 3, 2, 1), false), "SINK": l.sink(out, f.in(0, 3, 2, 1), false)})
	l.run(outer.Mul(middle).Mul(rows.Over(tile)).Mul(columns.Over(tile)), columns, rows, middle)
	return true
}
