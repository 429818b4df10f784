package tile

import (
	"cmp"
	"slices"

	"github.com/gorun-gpu/gorun/internal/base"
	"github.com/gorun-gpu/gorun/internal/kernel"
)

// plan is what is decided before any statement is spelt out.
type plan struct {
	Target
	census
	ops        []*kernel.TileOp
	threadBits int
	// tall says that warps should hold whole rows of sums.
	tall  bool
	paths map[*kernel.TileOp]Path // of each TileDot
	// staged has the tiles that go from a buffer straight to shared memory, and their
	// transposes, which flipped has too. The others have layouts.
	staged, flipped map[*kernel.Tile]bool
	layouts         map[*kernel.Tile]layout
	pipelines       map[*kernel.For]*pipeline
}

func tileOps(body []kernel.Stmt) (ops []*kernel.TileOp) {
	kernel.WalkTiles(body, func(op *kernel.TileOp) { ops = append(ops, op) })
	return ops
}

func newPlan(body []kernel.Stmt, t Target) *plan {
	return &plan{
		Target: t, census: takeCensus(body), ops: tileOps(body), paths: map[*kernel.TileOp]Path{},
		staged: map[*kernel.Tile]bool{}, flipped: map[*kernel.Tile]bool{},
		layouts: map[*kernel.Tile]layout{}, pipelines: map[*kernel.For]*pipeline{},
	}
}

func makePlan(body []kernel.Stmt, t Target, threadBits, stages int) *plan {
	p := newPlan(body, t)
	p.threadBits, p.tall = threadBits, wantsRows(p.ops)
	for _, op := range p.ops {
		if op.Kind == kernel.TileDot {
			p.paths[op] = t.pathOf(op, 1<<threadBits)
		}
	}
	if stages > 0 {
		p.stage(body, stages)
	}
	p.arrange()
	return p
}

// wantsRows reports whether a product's result goes on to a reduction or to another product's
// left side, as in attention. Both cost nothing while a warp has whole rows.
func wantsRows(ops []*kernel.TileOp) bool {
	fromProduct := map[*kernel.Tile]bool{}
	for _, op := range ops {
		if (op.Kind == kernel.TileDot || op.Kind == kernel.TileReduce) && fromProduct[op.Srcs[0]] {
			return true
		}
		fromProduct[op.Dst] = op.Kind == kernel.TileDot || slices.ContainsFunc(op.Srcs, func(t *kernel.Tile) bool { return fromProduct[t] })
	}
	return false
}

// registers returns the Registers of a kernel, or 0. A plain matrix product needs a few more than twice
// its sums. With those few, a multiprocessor would have room for one group in place of two.
func (p *plan) registers(threads int) int {
	const sums, usual = mostSums / 2, 256
	if len(p.paths) != 1 || threads != usual || p.tall {
		return 0
	}
	for op, path := range p.paths {
		if path == Plain && !kernel.Register(op.Dst.Elem).Is64() && p.layouts[op.Dst].count(shapeOf(op.Dst)) == sums {
			return 2 * sums
		}
	}
	return 0
}

// stage finds the loads in list that only products read, and the loops that can start
// them early.
func (p *plan) stage(list []kernel.Stmt, stages int) {
	for i, s := range list {
		if op, ok := s.(*kernel.TileOp); ok && op.Kind == kernel.TileLoad {
			views, only := p.factorViews(op.Dst)
			if _, confined := p.reach(list, i); confined && only {
				for t, flipped := range views {
					p.staged[t], p.flipped[t] = true, flipped
				}
			}
		}
		for _, inner := range listsOf(s) {
			p.stage(*inner, stages)
		}
		if loop, ok := s.(*kernel.For); ok && (stages > 1 || !p.copiesAhead()) {
			p.pipelines[loop] = p.pipelineOf(loop, stages)
		}
	}
}

// factorViews returns t and its transposes, with true for those that are flipped. It reports
// whether they serve only as factors that their products can take from shared memory.
func (p *plan) factorViews(t *kernel.Tile) (views map[*kernel.Tile]bool, only bool) {
	views, only = map[*kernel.Tile]bool{t: false}, p.definitions[t] == 1 && p.uses[t] > 0
	for _, op := range p.ops {
		switch {
		case !only || !slices.Contains(op.Srcs, t):
		case op.Kind == kernel.TileTranspose:
			var more map[*kernel.Tile]bool
			more, only = p.factorViews(op.Dst)
			for view, flipped := range more {
				views[view] = !flipped
			}
		default:
			only = op.Kind == kernel.TileDot && !slices.Contains(op.Srcs[2:], t) && min(op.Dst.Rows, op.Dst.Columns, op.Srcs[0].Columns) > 1 &&
				(p.paths[op] != Warps || t.Elem != base.I8)
		}
	}
	return views, only
}

// arrange gives each tile in registers a layout. Products choose first, and a choice spreads
// to all the tiles that can share it. Where two choices meet, elements are exchanged.
func (p *plan) arrange() {
	choose := func(t *kernel.Tile, l layout) {
		if p.offer(t, l) {
			p.spread()
		}
	}
	for _, path := range []Path{Warpgroups, Warps, Fragments, Plain} {
		for _, op := range p.ops {
			if op.Kind == kernel.TileDot && p.paths[op] == path {
				choose(op.Dst, p.sumsLayout(op))
			}
		}
	}
	var tiles []*kernel.Tile
	for _, op := range p.ops {
		if op.Kind == kernel.TileDot && p.paths[op].isCUDA() && op.Srcs[0].Elem.Size() == halfBytes {
			if left := leftOf(p.sumsLayout(op)); !slices.Contains(left, point{}) {
				choose(op.Srcs[0], left)
			}
		}
		if op.Dst != nil {
			tiles = append(tiles, op.Dst)
		}
	}
	slices.SortStableFunc(tiles, func(a, b *kernel.Tile) int { return cmp.Compare(shapeOf(b).size(), shapeOf(a).size()) })
	for _, t := range tiles {
		choose(t, striped(shapeOf(t), p.runOf(t), p.threadBits))
	}
}

// runOf returns how many adjacent elements of t a thread had best hold: a chunk of the narrowest type
// that goes to or from a buffer in that shape, or to the driver's matrices, while all the threads have one.
func (p *plan) runOf(t *kernel.Tile) int {
	run := 1
	for _, op := range p.ops {
		if op.Window != nil && p.hasChunks(op.Window.Memory.Elem) && shapeOf(subject(op)) == shapeOf(t) {
			run = max(run, perChunk(op.Window.Memory.Elem))
		}
		if p.paths[op] == Fragments && slices.ContainsFunc(op.Srcs[:2], func(f *kernel.Tile) bool { return !p.staged[f] && shapeOf(f) == shapeOf(t) }) {
			run = max(run, perChunk(op.Srcs[0].Elem))
		}
	}
	return max(min(run, t.Columns, shapeOf(t).size()>>p.threadBits), 1)
}

// subject returns the tile that op makes, or else the one that it stores.
func subject(op *kernel.TileOp) *kernel.Tile {
	if op.Dst == nil {
		return op.Srcs[0]
	}
	return op.Dst
}

// sumsLayout returns the layout in which a TileDot is best computed.
func (p *plan) sumsLayout(op *kernel.TileOp) layout {
	shape := shapeOf(op.Dst)
	switch p.paths[op] {
	case Plain:
		// A thread reads several lines of a factor at once where they lie side by side.
		runs := point{1, plainRun}
		if p.flipped[op.Srcs[0]] {
			runs.row = plainRun
		}
		if p.flipped[op.Srcs[1]] {
			runs.column = 1
		}
		return blocked(shape, runs, p.threadBits)
	case Fragments:
		m := p.fragmentOf(op)
		return fragments(shape, point{m.Rows, m.Columns}, p.patchLanes(m), p.threadBits, p.tall)
	default:
		return fragments(shape, square, fragmentLanes, p.threadBits, p.tall || p.paths[op] == Warpgroups)
	}
}

// offer gives t the layout that goes with l, unless it has one, and reports whether it did.
func (p *plan) offer(t *kernel.Tile, l layout) bool {
	if _, has := p.layouts[t]; has || p.staged[t] {
		return false
	}
	p.layouts[t] = l.within(shapeOf(t))
	return true
}

// spread hands layouts on, from each tile to those that are no larger.
func (p *plan) spread() {
	for changed := true; changed; {
		changed = false
		pass := func(from, to *kernel.Tile, turned bool) {
			l, has := p.layouts[from]
			if turned {
				l = l.transposed()
			}
			if has && (turned || from.Rows >= to.Rows && from.Columns >= to.Columns) && p.offer(to, l) {
				changed = true
			}
		}
		for _, op := range p.ops {
			for i, src := range op.Srcs {
				if op.Dst != nil && (op.Kind != kernel.TileDot || i == 2) {
					pass(op.Dst, src, op.Kind == kernel.TileTranspose)
					pass(src, op.Dst, op.Kind == kernel.TileTranspose)
				}
			}
		}
	}
}
