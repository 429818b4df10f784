// Package order finds which of a list of nodes must precede which, from the
// byte ranges that each reads and writes.
package order

import (
	"slices"
	"sort"
)

// Tracker takes nodes one by one; they are numbered from 0. K names a piece of
// memory. The zero value is ready to use.
type Tracker[K comparable] struct {
	spaces  map[K]*space
	touched []touch
	node    int
}

// space is one piece of memory, as sorted segments that do not overlap.
type space []segment

type segment struct {
	lo, hi  int64
	writer  int // -1: none yet
	readers []int
}

type touch struct {
	space  *space
	lo, hi int64
	write  bool
}

// Touch notes that the present node uses the bytes [lo, hi) of memory.
func (t *Tracker[K]) Touch(memory K, lo, hi int64, write bool) {
	if lo >= hi {
		return
	}
	if t.spaces == nil {
		t.spaces = map[K]*space{}
	}
	if t.spaces[memory] == nil {
		t.spaces[memory] = &space{{lo: -1 << 63, hi: 1<<63 - 1, writer: -1}}
	}
	t.touched = append(t.touched, touch{t.spaces[memory], lo, hi, write})
}

// Next ends the present node. It returns, sorted, earlier nodes such that
// following them and what they follow orders this one after all it conflicts with.
func (t *Tracker[K]) Next() (after []int) {
	for _, u := range t.touched {
		first, end := u.space.cut(u.lo), u.space.cut(u.hi)
		for i := first; i < end; i++ {
			s := &(*u.space)[i]
			if u.write {
				after = append(after, s.readers...)
			} else {
				s.readers = append(s.readers, t.node)
			}
			// Its readers already follow the writer.
			if s.writer >= 0 && (!u.write || len(s.readers) == 0) {
				after = append(after, s.writer)
			}
		}
		if u.write {
			*u.space = slices.Replace(*u.space, first, end, segment{lo: u.lo, hi: u.hi, writer: t.node})
		}
	}
	after = slices.DeleteFunc(after, func(node int) bool { return node == t.node })
	slices.Sort(after)
	t.node, t.touched = t.node+1, t.touched[:0]
	return slices.Compact(after)
}

// cut makes a segment start at the given byte, and returns its index.
func (s *space) cut(at int64) int {
	i := sort.Search(len(*s), func(i int) bool { return (*s)[i].hi > at })
	left := &(*s)[i]
	if left.lo == at {
		return i
	}
	right := segment{lo: at, hi: left.hi, writer: left.writer, readers: slices.Clip(left.readers)}
	left.hi, left.readers = at, right.readers
	*s = slices.Insert(*s, i+1, right)
	return i + 1
}
