package tile

import (
	"slices"

	"github.com/gorun-gpu/gorun/internal/base"
	"github.com/gorun-gpu/gorun/internal/kernel"
)

// This file moves tiles between buffers and panels.

// chunkLayout shares the chunks of s among the threads, a warp's side by side.
func (x *expander) chunkLayout(s *panels) layout {
	return slices.Concat(columnBits(perChunk(s.elem), s.width()), rowBits(1, s.shape.row), columnBits(s.width(), s.shape.column)).sized(x.threadBits)
}

// eachChunk passes visit the thread's chunks of s, and the word in the arena of each.
func (x *expander) eachChunk(s *panels, w *kernel.Window, visit func(i int, c chunk, word expr)) {
	l := x.chunkLayout(s)
	address := x.address(s, l)
	x.when(x.first(l.spare()), func() {
		for i, c := range x.chunks(w, l, s.shape) {
			visit(i, c, address(c.place))
		}
	})
}

// copyAhead starts to copy a window to s. The copies have arrived after commit and await.
func (x *expander) copyAhead(s *panels, w *kernel.Window) {
	w = x.evaluated(w)
	start := func(word, index, inside expr, words int) {
		refs := []kernel.Ref{{Memory: x.memory, Index: word}, {Memory: w.Memory, Index: index}}
		x.do(kernel.Intrinsic{Op: kernel.CopyAhead, Refs: refs, Args: []expr{inside}, Imm: []int{words * wordBytes}})
	}
	zeros := equal(w.Pad.As(kernel.I32), number(0))
	x.either(and(zeros, inRuns(w, perChunk(s.elem))), func() {
		x.eachChunk(s, w, func(_ int, c chunk, word expr) { start(word, c.index, c.inside, chunkWords) })
	}, func() {
		if x.loops == 0 { // where it happens once, short code matters more
			x.copyShifted(s, w)
			return
		}
		x.either(and(zeros, inRuns(w, perWord(s.elem))), func() {
			x.eachRun(s, perWord(s.elem), x.inFlight(), func(runs []run) {
				for _, r := range runs {
					e := placeIn(w, r.row, r.column)
					start(r.word, e.at, e.inside, 1)
				}
			})
		}, func() { x.copyShifted(s, w) })
	})
}

// fetch reads a window into registers, for a device without CopyAhead, unless wanted is false. The result
// writes it to panels of the shape s. Neither step is in a branch, into which a driver would move the reads.
// So what the matrix lacks, or has unaligned, is mended afterwards.
func (x *expander) fetch(s *panels, w *kernel.Window, wanted expr) (stash func(*panels)) {
	w = x.evaluated(w)
	per, relative := perChunk(s.elem), *w
	relative.Start = number(0)
	aligned := x.let(and(inRuns(w, per), hasElements(w)))
	reads := x.let(all(wanted, aligned))
	// In place of a chunk outside the matrix any inside will do, which is cheaper than to test each.
	last := x.let(sub(mul(w.Rows, w.Columns), number(per)).As(kernel.U32))
	var held [][]expr
	for _, c := range x.chunks(&relative, x.chunkLayout(s), s.shape) {
		c.index = add(w.Start, kernel.Apply(kernel.Min, c.index.As(kernel.U32), last).As(kernel.I32))
		held = append(held, x.call(kernel.Intrinsic{Op: kernel.LoadChunk, Refs: c.in(w), Args: []expr{reads}}, kernel.U32, chunkWords))
	}
	return func(s *panels) {
		x.eachChunk(s, w, func(i int, _ chunk, word expr) { x.write(x.memory, word, held[i]...) })
		x.when(all(wanted, not(and(aligned, covers(w, s.shape)))), func() {
			x.either(aligned, func() {
				pad := slices.Repeat([]expr{x.padWord(w)}, chunkWords)
				x.eachChunk(s, w, func(_ int, c chunk, word expr) { x.when(not(c.inside), func() { x.write(x.memory, word, pad...) }) })
			}, func() {
				x.barrier()
				x.copyShifted(s, w)
			})
		})
	}
}

// loadStaged gives a staged tile its value. Unless the enclosing loop has loaded it ahead, it
// returns a region that the caller releases after the last use.
func (x *expander) loadStaged(op *kernel.TileOp) (r region, own bool) {
	if arrive := x.arrivals[op]; arrive != nil {
		arrive()
	}
	s := x.early[op]
	if own = s == nil; own {
		s = x.newPanels(op.Dst.Elem, shapeOf(op.Dst))
		r = x.takePanels(s, 1)
		x.barrier()
		if x.copiesAhead() {
			x.copyAhead(s, op.Window)
			x.do(kernel.Intrinsic{Op: kernel.CommitCopies})
		} else {
			x.fetch(s, op.Window, nil)(s)
		}
		x.arriving = true
		x.fenceLoad()
	}
	x.values[op.Dst] = &value{shape: s.shape, elem: s.elem, panels: s}
	return r, own
}

// movesStaged reports whether v is better loaded and stored by way of shared memory. In the layout of CUDA's
// tensor cores, a warp's own accesses to halves would fill only half of each sector that they touch, and be many.
func (x *expander) movesStaged(v *value, elem base.DType) bool {
	s := x.newPanels(elem, v.shape)
	return s.swizzled && v.shape.column > 1 && v.run() == perWord(elem) && s.words() <= x.widest()
}

// loadByPanels fills the registers of v from a window.
func (x *expander) loadByPanels(w *kernel.Window, v *value) *value {
	s := x.newPanels(v.elem, v.shape)
	defer x.release(x.takePanels(s, 1))
	x.barrier()
	x.copyAhead(s, w)
	x.do(kernel.Intrinsic{Op: kernel.CommitCopies})
	x.await(0)
	address := x.address(s, v.layout)
	for _, p := range v.places() {
		if p.column%perWord(v.elem) == 0 {
			for i, got := range unpack(v.elem, x.read(x.memory, address(p), 1)...) {
				v.registers[p.plus(point{0, i})] = x.let(got)
			}
		}
	}
	return v
}

func (x *expander) storeStaged(w *kernel.Window, v *value) {
	s, r := x.toPanels(v, w.Memory.Elem)
	x.storePanels(w, s)
	x.release(r)
}

// storePanels copies what the threads have just written to s into a window.
func (x *expander) storePanels(w *kernel.Window, s *panels) {
	x.barrier()
	x.either(inRuns(w, perChunk(s.elem)), func() {
		x.eachChunk(s, w, func(_ int, c chunk, word expr) {
			x.do(kernel.Intrinsic{Op: kernel.StoreChunk, Refs: c.in(w), Args: append(x.read(x.memory, word, chunkWords), c.inside)})
		})
	}, func() {
		most := mostInFlight
		if x.tall { // as in inFlight
			most = 1
		}
		x.eachRun(s, perWord(s.elem), most, func(runs []run) {
			words := make([]expr, len(runs))
			for j, r := range runs {
				words[j] = x.read(x.memory, r.word, 1)[0]
			}
			for j, r := range runs {
				for i, v := range unpack(s.elem, words[j]) {
					e := placeIn(w, r.row, add(r.column, number(i)))
					x.when(e.inside, func() { x.write(w.Memory, e.at, v) })
				}
			}
		})
	})
}
