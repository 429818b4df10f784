package schedule

import (
	"fmt"
	"slices"
)

// In silu(x w1) * (x w2), the second product needs the first one's result only for its own last step. Where the same thread
// makes the same element of both, it does one after the other, and they are one launch. See kernels/abreast.lua.

// ownedSink is sink, for a kernel whose layout decides which one thread makes each element of a frame. It comes after the sources.
func (l *launch) ownedSink(out sink, f frame, layout ...any) table {
	before := len(l.rest)
	described := l.sink(out, f, false)
	for i := before; i < len(l.rest); i++ {
		l.rest[i].owned = l.rest[i].IsArray() && !l.astray[l.rest[i].Array]
	}
	key := fmt.Append(nil, l.file, l.Block, layout)
	for _, size := range slices.Concat(f.sizes, f.strides) {
		key = size.AppendKey(key)
	}
	l.owners = string(key)
	return described
}

// canFollow reports whether a step can run in the threads of a party's, straight after it.
func (s *scheduler) canFollow(p *party, step Step) bool {
	first := p.members[0]
	a, b := first.Kernel, step.Kernel
	if len(p.members) > 1 || a == nil || b == nil || a.owners == "" || a.owners != b.owners || a.checked || b.checked || !first.Slack.Equal(step.Slack) {
		return false
	}
	for _, early := range first.Args {
		for _, late := range step.Args {
			meet := early.IsArray() && late.IsArray() && (early.Written || late.Written) && s.whole(early.Array) == s.whole(late.Array)
			if meet && (late.Written || !late.owned || late.Array != early.Array) {
				return false
			}
		}
	}
	return s.hasRoom(p, step)
}
