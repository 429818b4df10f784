package schedule

import (
	"github.com/gorun-gpu/gorun/internal/base"
	"github.com/gorun-gpu/gorun/internal/tensor"
)

// keyType returns the type as which kernels/order.lua takes elements of t.
func keyType(t base.DType) base.DType {
	if t.IsFloat() && t.Size() == 1 {
		return base.BF16
	}
	return t
}

// sortPer is how many items a thread sorts in its registers. Lavapipe takes seconds to compile a network for many.
func (d *Device) sortPer() int {
	if d.Software && d.isVulkan() {
		return 4
	}
	return mostPer
}

// slotsFor returns how many items of so many words a group sorts in shared memory.
func (d *Device) slotsFor(words int) int {
	const forTheRest = 4 << 10
	slots := d.sortPer() * d.block()
	for (slots+slots/d.sortPer())*words*4 > max(d.Limits.Shared, d.Limits.StaticShared)-forTheRest {
		slots /= 2
	}
	return slots
}

// sortSlots returns the longest line of a type that one group sorts.
func (d *Device) sortSlots(t base.DType) int { return d.slotsFor(t.Size()/4 + 1) }

// newSort starts a kernel whose groups sort so many slots, in spans.
func (s *scheduler) newSort(file string, v *tensor.Value, slots, span int) *launch {
	t, per := keyType(v.Args[0].Type), min(span, s.sortPer())
	return s.newLaunch(file, slots/per).set(table{"T": t, "BITS": 8 * t.Size(), "ORDER": v.Function, "PER": per, "SPAN": span})
}

func (s *scheduler) sort(v *tensor.Value, out sink) {
	const leastBlock = 128
	l, k := along(v.Args[0], v.Rank()-1), v.Shape[v.Rank()-1]
	rows := dense(l.outer, l.length)
	if l.x.Count().Max() > quick && s.pace(l.x, rows) == 0 {
		l.x = s.copyOf(l.x)
	}
	most := s.sortSlots(l.x.Type)
	if l.length.Max() > most {
		s.radixSort(v, l, out)
		return
	}
	span := powerOfTwo(l.length.Max(), 1, most)
	slots := min(max(span, min(span, s.sortPer())*leastBlock), most)
	pass := s.newSort("sort", v, slots, span)
	pass.set(table{"SOURCE": pass.source(l.x, rows, false), "SINK": pass.sink(out, dense(l.outer, k), false)})
	pass.run(l.outer.Over(slots/span).UnlessEmpty(k), l.outer, l.length, k)
}

// radixSort adds three steps for each byte of the keys; see radix.lua.
func (s *scheduler) radixSort(v *tensor.Value, l lines, out sink) {
	const digits, wordBytes = 256, 4
	span, k, bytes := s.slotsFor(1), v.Shape[v.Rank()-1], keyType(l.x.Type).Size()
	tiles, count := l.length.Over(span), l.x.Count()
	// planes counts the words that an element needs from a pass on.
	planes := func(pass int) int { return (bytes+wordBytes-1)/wordBytes - pass/wordBytes + 1 }
	as := func(arg func(*tensor.Value) Arg, array *tensor.Value) any {
		if array == nil {
			return unused
		}
		return arg(array).shaped(array.Shape...)
	}
	counts, sums := s.scratch(base.I32, l.outer.Times(digits), tiles), s.scratch(base.I32, l.outer.Times(digits), tiles)
	var earlier, spare *tensor.Value
	for pass := range bytes {
		later, kept := spare, planes(pass+1)
		if pass == bytes-1 {
			later, kept = nil, 0
		} else if later == nil {
			later = s.scratch(base.U32, tensor.Fixed(planes(0)), count)
		}
		step := func(counting bool, entries Arg, later *tensor.Value) {
			launch := s.newSort("radix", v, span, span).set(table{"COUNTING": counting, "HELD": planes(pass), "KEPT": 0, "SOURCE": false, "SINK": false})
			if earlier == nil {
				launch.set(table{"SOURCE": launch.source(l.x, dense(l.outer, l.length), false)})
			}
			if later != nil {
				launch.set(table{"KEPT": kept})
			} else if !counting {
				launch.set(table{"SINK": launch.sink(out, dense(l.outer, k), false)})
			}
			launch.run(l.outer.Mul(tiles).UnlessEmpty(k), entries, as(writtenArg, later), as(readArg, earlier), l.length, k, 8*(pass%wordBytes))
		}
		step(true, writtenArg(counts), nil)
		s.scan(tensor.Scan(base.I32, counts, 1), into(sums))
		step(false, readArg(sums), later)
		earlier, spare = later, earlier
	}
}
