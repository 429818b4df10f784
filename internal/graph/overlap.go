package graph

import (
	"cmp"
	"slices"
	"unsafe"

	"github.com/gorun-gpu/gorun/internal/device"
)

// root is memory that a run touches: a storage's, or else a part of the graph's own.
type root struct {
	device.Region
	storage *storage
	// marked picks out the roots that the caller asks about.
	marked bool
}

// externals has the external buffers that steps use, by their allocation. A model has hundreds, which never move.
type externals map[*device.Allocation]*neighbours

type neighbours struct {
	all    []*storage
	listed bool // during appendNear
}

func (e externals) add(st *storage) {
	alloc := st.tensor.now.Region().Alloc
	if e[alloc] == nil {
		e[alloc] = &neighbours{}
	}
	e[alloc].all = append(e[alloc].all, st)
}

// appendNear appends, unmarked, the externals that share an allocation with one of the roots. No other can overlap those.
func (e externals) appendNear(roots []root) []root {
	given := len(roots)
	for i := range given {
		if n := e[roots[i].Alloc]; n != nil && !n.listed {
			n.listed = true
			for _, st := range n.all {
				roots = append(roots, root{st.tensor.now.Region(), st, false})
			}
		}
	}
	for _, r := range roots[given:] {
		e[r.Alloc].listed = false
	}
	return roots
}

// eachOverlap visits the roots that share bytes with another, in groups that have the
// very same bytes. Crossed says that a root outside the group overlaps it. It reorders the list.
func eachOverlap(roots []root, visit func(same []root, crossed bool)) {
	roots = slices.DeleteFunc(roots, func(r root) bool { return r.Alloc == nil || r.Size == 0 })
	slices.SortFunc(roots, func(a, b root) int {
		return cmp.Or(cmp.Compare(uintptr(unsafe.Pointer(a.Alloc)), uintptr(unsafe.Pointer(b.Alloc))),
			cmp.Compare(a.Offset, b.Offset), cmp.Compare(a.Size, b.Size))
	})
	var furthest device.Region // of those before, in the same allocation
	for len(roots) > 0 {
		r, n := roots[0].Region, 1
		for n < len(roots) && roots[n].Region == r {
			n++
		}
		if crossed := r.Overlaps(furthest) || n < len(roots) && r.Overlaps(roots[n].Region); crossed || n > 1 {
			visit(roots[:n], crossed)
		}
		if r.Alloc != furthest.Alloc || r.Offset+r.Size > furthest.Offset+furthest.Size {
			furthest = r
		}
		roots = roots[n:]
	}
}
