package schedule

import "github.com/gorun-gpu/gorun/internal/tensor"

func (s *scheduler) normalize(v *tensor.Value, out sink) {
	l := along(v.Args[0], v.Axis)
	if s.suitsParts(v) {
		s.softmaxInParts(v.Function, l, out)
		return
	}
	count, length, acc := l.count(), l.length.Max(), tensor.Computed(l.x.Type)
	t := s.teamsFor(count.Max(), length, l.inner.Max(), l.strided())
	// A larger group is worth having to hold a row, or to share one of a few long ones.
	most := s.threads(4 * usualBlock)
	if !t.strided && length > t.team*t.per {
		t.team = powerOfTwo(length, mostPer*s.block(), mostPer*most) / mostPer
		t.block = t.team
		if t = t.holding(length); length > t.team*t.per && length <= 2*t.team*t.per && acc.Size() == 4 {
			t.per *= 2
		}
	}
	// A few rows only wait for memory, so each thread takes the least, and reads what its sink needs along with that.
	few := !t.strided && length > warp && count.Max() <= s.units() && length <= lanes*most && l.length.IsMultiple(lanes)
	if few {
		t.team = powerOfTwo(length, lanes*warp, lanes*most) / lanes
		t.block, t.per = t.team, lanes
	}
	var eps any = unused
	if v.Number.Value != nil {
		eps = Arg{Type: acc, Number: v.Number}
	}
	k, wide := t.launch(s, "normalize", l, tensor.One)
	k.set(table{
		"OP": v.Function, "ACC": acc, "HELD": length <= t.team*t.per, "FEW": few,
		"SOURCE": k.source(l.x, l.frame(), wide), "SINK": k.sink(out, l.frame(), wide),
	})
	k.run(t.groups(count).UnlessEmpty(l.length), count, l.length, l.inner, eps)
}

// suitsParts reports whether v is a softmax of lines that no group can hold. In parts they are read twice, not three times, and few fill the card.
func (d *Device) suitsParts(v *tensor.Value) bool {
	l := along(v.Args[0], v.Axis)
	if d.isHost() || l.strided() || v.Function != tensor.Softmax && v.Function != tensor.LogSoftmax {
		return false
	}
	return l.length.Max() >= longLine && l.parts(mostPer*d.block()).Max() <= d.block()
}

func (s *scheduler) softmaxInParts(function string, l lines, out sink) {
	t, acc := teams{block: s.block(), team: s.block(), per: mostPer}, tensor.Computed(l.x.Type)
	parts := l.parts(t.team * t.per)
	tiles := l.count().Mul(parts)
	summaries := s.scratch(acc, tiles.Times(2))
	for _, second := range []bool{false, true} {
		k, wide := t.launch(s, "softmax_parts", l, parts)
		k.set(table{"OP": function, "ACC": acc, "SOURCE": k.source(l.x, l.frame(), wide), "SINK": false})
		array := writtenArg(summaries)
		if second {
			array = readArg(summaries)
			k.set(table{"SINK": k.sink(out, l.frame(), wide)})
		}
		k.run(tiles.UnlessEmpty(l.length), array, l.length, parts)
	}
}
