package schedule

import (
	"github.com/gorun-gpu/gorun/internal/base"
	"github.com/gorun-gpu/gorun/internal/tensor"
)

// lines is a value seen as [outer, length, inner], for work along the middle axis.
type lines struct {
	x                    *tensor.Value
	outer, length, inner tensor.Size
}

func along(x *tensor.Value, axis int) (l lines) {
	l.x = x
	l.outer, l.length, l.inner = x.Shape.Around(axis)
	return l
}

func (l lines) count() tensor.Size { return l.outer.Mul(l.inner) }

func (l lines) strided() bool { return !l.inner.Is(1) }

// frame has the coordinates that team.lua gives: outer, inner, and the place along the line.
func (l lines) frame() frame { return dense(l.outer, l.length, l.inner).in(0, 2, 1) }

// parts returns how many chunks a line has, which is at least one.
func (l lines) parts(chunk int) tensor.Size {
	if l.length.Max() <= chunk {
		return tensor.One
	}
	return l.length.Over(chunk).AtLeast(tensor.One)
}

// partials returns a new array with an element for each chunk.
func (s *scheduler) partials(t base.DType, l lines, chunk int) lines {
	return along(s.scratch(t, l.outer, l.parts(chunk), l.inner), 1)
}

// The longest parts that one team reduces. Longer lines take further passes, which
// spreads them over the device and keeps rounding errors small. A part's sum of 16-bit
// integers fits an i32.
const (
	rowChunk     = 4 * mostPer * usualBlock
	stridedChunk = 512
)

// asInMemory returns the same lines in the same order, so that they are strided if that is how they lie.
func (s *scheduler) asInMemory(l lines) lines {
	x := l.x.Reshape(l.outer, l.length, l.inner)
	switch pace := s.pace(x, l.frame()); {
	case pace == 2 && l.strided() && l.length.Max() >= warp:
		return along(x.Permute(0, 2, 1), 2)
	case pace == 0 && !l.strided():
		return along(x.Permute(2, 1, 0), 1)
	}
	return l
}

func (s *scheduler) reduce(v *tensor.Value, out sink) {
	l, chunk := s.asInMemory(along(v.Args[0], v.Axis)), rowChunk
	if s.isHost() && v.Function != tensor.ArgMax && v.Function != tensor.ArgMin {
		l = s.reduceRows(v, l)
	}
	if l.strided() {
		chunk = stridedChunk
	} else if s.isHost() && (v.Function == tensor.Any || v.Function == tensor.All) {
		chunk = max(l.length.Max(), 1) // so that the first element that decides it ends the work
	}
	var earlier *tensor.Value
	for l.length.Max() > chunk {
		if v.Function == tensor.ArgMax || v.Function == tensor.ArgMin {
			best, found := s.partials(tensor.Computed(l.x.Type), l, chunk), s.partials(base.I32, l, chunk)
			s.reducePass(v.Function, l, chunk, into(found.x), best.x, earlier)
			l, earlier = best, found.x
		} else {
			next := s.partials(tensor.Computed(v.Type), l, chunk)
			s.reducePass(v.Function, l, chunk, into(next.x), nil, nil)
			l = next
		}
	}
	s.reducePass(v.Function, l, chunk, out, nil, earlier)
}

// reducePass is one launch of reduce.lua. An array that is nil is not needed.
func (s *scheduler) reducePass(function string, l lines, chunk int, out sink, best, earlier *tensor.Value) {
	if s.isHost() {
		s.hostReducePass(function, l, chunk, out, best, earlier)
		return
	}
	parts := l.parts(chunk)
	columns, f := 1, l.frame()
	if s.suitsColumns(l) {
		columns, f = lanes, dense(l.outer, l.length, l.inner)
	}
	inner := l.inner.Div(tensor.Fixed(columns))
	count := l.outer.Mul(parts).Mul(inner)
	t := s.teamsFor(count.Max(), min(l.length.Max(), chunk), inner.Max(), l.strided())
	k, wide := t.launch(s, "reduce", l, parts)
	k.shared *= columns
	k.set(table{
		"OP": function, "ACC": tensor.Computed(l.x.Type), "COLUMNS": columns, "FIRST": earlier == nil, "LAST": best == nil,
		"SOURCE": k.source(l.x, f, wide || columns > 1), "SINK": k.sink(out, dense(l.count().Mul(parts)), false),
	}).run(t.groups(count), optional(best, writtenArg), optional(earlier, readArg), count, l.length, inner, parts, chunk)
}

// suitsColumns reports whether a thread had better read four neighbouring lines at once. In a large array, single narrow elements keep too few bytes in flight.
func (s *scheduler) suitsColumns(l lines) bool {
	const manyTurns = 64
	return l.inner.IsMultiple(lanes) && l.inner.Max() >= warp && l.x.Type.Size() <= 2 && l.x.Count().Max() >= manyTurns*s.fill()
}

// scan sums along each line. When lines are very long, or long and too few to fill the device, it
// cuts them into parts, sums each, scans those sums, and starts each part from its own.
func (s *scheduler) scan(v *tensor.Value, out sink) {
	l := along(v.Args[0], v.Axis)
	acc, length := tensor.Computed(v.Type), l.length.Max()
	serial := l.strided() || length <= warp || length <= 4*warp && l.count().Max() >= s.fill()/8
	chunk, threads := mostPer*s.block(), s.block()
	if serial {
		chunk, threads = 4*mostPer, 1
	}
	var carries *tensor.Value
	if length > mostTiles*mostPer*threads || length > 4*chunk && l.count().Max()*threads < s.fill()/2 {
		sums := s.partials(acc, l, chunk).x
		carries = s.partials(acc, l, chunk).x
		s.reducePass(tensor.Add, l, chunk, into(sums), nil, nil)
		s.scan(tensor.Scan(acc, sums, 1), into(carries))
	} else {
		chunk = length
	}
	parts := l.parts(chunk)
	count := l.count().Mul(parts)
	t := s.alone(l.strided()).holding(chunk)
	if !serial {
		t = s.groupFor(count.Max(), chunk)
	}
	k, wide := t.launch(s, "scan", l, parts)
	k.set(table{"ACC": acc, "CARRIED": carries != nil, "SOURCE": k.source(l.x, l.frame(), wide), "SINK": k.sink(out, l.frame(), wide)})
	k.run(t.groups(count).UnlessEmpty(l.length), optional(carries, readArg), count, l.length, l.inner, parts, chunk)
}
