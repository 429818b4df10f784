package tile

import (
	"slices"

	"github.com/gorun-gpu/gorun/internal/kernel"
)

// pipeline is how a loop starts the loads of later turns while it multiplies.
type pipeline struct {
	loads []*kernel.TileOp
	// windows has those of the loads, in terms of the loop's counter and of what the loop
	// does not change.
	windows []*kernel.Window
	// batches has the loads that no product parts, as the index of the first of each.
	batches []int
	// lingers says that a product may still read the first batch after the last has arrived.
	lingers bool
	// stages counts the turns for which shared memory has room, and ahead is how many turns
	// early a copy starts.
	stages, ahead int
	// running, if set, is a product that is still running when the next turn starts. Its
	// factors then take up one more stage.
	running *kernel.TileOp
}

// flight is what has been started, and not waited for.
type flight struct {
	// arriving says that copies to shared memory may be under way, which no pipeline awaits.
	arriving bool
	// early has the place of each load of the enclosing pipelines, in the present turn.
	early map[*kernel.TileOp]*panels
	// arrivals has what brings a later batch of a turn there, by its first load.
	arrivals map[*kernel.TileOp]func()
	// meanwhile has what to do between starting a product and waiting for it, and unawaited
	// the products for which only the end of their loop waits.
	meanwhile map[*kernel.TileOp]func()
	unawaited map[*kernel.TileOp]bool
}

func newFlight() flight {
	return flight{
		early: map[*kernel.TileOp]*panels{}, arrivals: map[*kernel.TileOp]func(){},
		meanwhile: map[*kernel.TileOp]func(){}, unawaited: map[*kernel.TileOp]bool{},
	}
}

// pipelineOf returns nil for a loop with no load that can start early.
func (p *plan) pipelineOf(loop *kernel.For, stages int) *pipeline {
	f, ok := foresee(loop)
	if !ok {
		return nil
	}
	line, parted, firstRead := &pipeline{lingers: true}, true, 0
	var others []*kernel.TileOp
	for i, s := range loop.Body {
		switch s := s.(type) {
		case *kernel.Assign:
			f.learn(s)
		case *kernel.TileOp:
			if !p.staged[s.Dst] {
				others, parted = append(others, s), parted || s.Kind == kernel.TileDot
			} else if s.Kind != kernel.TileLoad {
				continue
			} else if w := f.window(s.Window); w != nil {
				if parted {
					line.batches, line.lingers, parted = append(line.batches, len(line.loads)), len(line.loads) == 0 || firstRead > i, false
				}
				if last, _ := p.reach(loop.Body, i); len(line.batches) == 1 {
					firstRead = max(firstRead, last)
				}
				line.loads, line.windows = append(line.loads, s), append(line.windows, w)
			}
		}
	}
	// A turn of several products is long enough to hide its loads. Few stages then leave room for more groups.
	switch several := len(line.batches) > 1; {
	case len(line.loads) == 0:
		return nil
	case several && p.copiesAhead():
		stages = 2
	case several:
		stages = 1
	}
	line.stages, line.ahead = stages, stages-1
	if len(others) == 1 && stages > 2 && p.canRunOn(others[0], loop.Body, len(line.loads)) {
		line.running, line.ahead = others[0], stages-2
	}
	return line
}

// canRunOn reports whether op only adds to its sums, from factors that the loop loads early or
// not at all, and nothing else in the loop computes with tiles.
func (p *plan) canRunOn(op *kernel.TileOp, body []kernel.Stmt, early int) bool {
	others := 0
	kernel.WalkTiles(body, func(other *kernel.TileOp) {
		if other != op && (other.Kind != kernel.TileTranspose || !p.staged[other.Dst]) {
			others++
		}
	})
	return others == early && p.paths[op] == Warpgroups && p.addsInPlace(op) && p.staged[op.Srcs[0]] && p.staged[op.Srcs[1]]
}

// ring is a loop whose loads go round stages in shared memory.
type ring struct {
	*expander
	*pipeline
	loop   kernel.For
	panels []*panels // the first stage of each load
}

func (r *ring) inStage(i int, stage expr) *panels {
	s := *r.panels[i]
	s.start = r.let(add(s.start, mul(stage, number(s.words()))))
	return &s
}

// later returns the counter of the turn that comes some turns after another, and whether there is one.
func (r *ring) later(counter, turns expr) (then, exists expr) {
	distance := mul(turns.To(counter.Type), kernel.ConstInt(counter.Type, r.loop.Step.Int()))
	return r.let(add(counter, distance)), kernel.Apply(kernel.Le, distance.To(kernel.U32), sub(r.loop.To, counter).To(kernel.U32))
}

func (r *ring) runs() expr { return kernel.Apply(kernel.Le, r.loop.From, r.loop.To) }

func (r *ring) advance(stage *kernel.Var) {
	next := add(stage.Read(), number(1))
	if r.stages&(r.stages-1) == 0 {
		r.set(stage, and(next, number(r.stages-1))) // whose range the optimizer finds in fewer passes
	} else {
		r.set(stage, pick(equal(next, number(r.stages)), number(0), next))
	}
}

// pipelined puts a loop that has a pipeline, with what spell puts for its body.
func (x *expander) pipelined(loop *kernel.For, spell func([]kernel.Stmt)) {
	p := x.pipelines[loop]
	r := &ring{expander: x, pipeline: p, loop: *loop}
	for _, op := range p.loads {
		x.op, x.site = op, op.Site
		s := x.newPanels(op.Dst.Elem, shapeOf(op.Dst))
		r.panels = append(r.panels, s)
		defer x.release(x.takePanels(s, p.stages))
	}
	r.loop.From, r.loop.To = x.let(loop.From), x.let(loop.To)
	x.barrier()
	reading, arriving := x.variable(number(0)), x.arriving
	open := r.throughRegisters
	if x.arriving = false; x.copiesAhead() {
		open = r.byCopies
	}
	begin, end := open(reading)
	r.loop.Body = x.repeated(func() {
		for i, op := range p.loads {
			x.early[op] = r.inStage(i, reading.Read())
		}
		begin()
		spell(loop.Body)
		r.advance(reading)
		end()
	})
	x.put(&r.loop)
	if x.arriving = arriving; p.running != nil {
		x.awaitProducts(0, x.home(p.running.Dst))
	}
	x.fenceLoad()
}

// byCopies starts the loads of the first turns, and returns what begins and ends each turn. One barrier
// serves both ways: this turn's loads have arrived, and the stage to fill next has been read.
func (r *ring) byCopies(*kernel.Var) (begin, end func()) {
	start := func(counter, turns, stage, cond expr) {
		then, exists := r.later(counter, turns)
		r.when(all(cond, exists), func() {
			for i, w := range r.windows {
				r.copyAhead(r.inStage(i, stage), inTurn(w, r.loop.Var, then))
			}
		})
		r.do(kernel.Intrinsic{Op: kernel.CommitCopies})
	}
	r.count(number(0), r.ahead, 1, func(turn expr) { start(r.loop.From, turn, turn, r.runs()) })
	filling := r.variable(number(r.ahead))
	r.unawaited[r.running] = true
	return func() {
		r.await(r.ahead - 1)
		r.overlap(r.loop.Body, func() {
			start(r.loop.Var.Read(), number(r.ahead), filling.Read(), nil)
			r.advance(filling)
		})
	}, func() {}
}

// throughRegisters is byCopies for a device without those. Each batch is read while the products
// of the one before it run, so registers hold only one at a time. None is held from a turn to the
// next, since NVIDIA's Vulkan driver would wait for it early, to move it.
func (r *ring) throughRegisters(reading *kernel.Var) (begin, end func()) {
	ends := slices.Concat(r.batches[1:], []int{len(r.loads)})
	// start reads a batch of the turn with that counter, if it exists. The result puts it in the arena.
	start := func(batch int, counter, exists expr) (finish func()) {
		var stashes []func(*panels)
		for i := r.batches[batch]; i < ends[batch]; i++ {
			stashes = append(stashes, r.fetch(r.panels[i], inTurn(r.windows[i], r.loop.Var, counter), exists))
		}
		return func() {
			for i, stash := range stashes {
				stash(r.inStage(r.batches[batch]+i, reading.Read()))
			}
			r.barrier()
		}
	}
	start(0, r.loop.From, r.let(r.runs()))()
	var finish func()
	startAfter := func(batch int) {
		if batch+1 < len(r.batches) {
			finish = start(batch+1, r.loop.Var.Read(), nil)
		} else {
			then, exists := r.later(r.loop.Var.Read(), number(1))
			finish = start(0, then, r.let(exists))
		}
	}
	for batch, first := range r.batches[1:] {
		r.arrivals[r.loads[first]] = func() {
			finish()
			startAfter(batch + 1)
		}
	}
	return func() { startAfter(0) }, func() {
		if r.stages == 1 && r.lingers {
			r.barrier()
		}
		finish()
	}
}

// overlap does work while the first product of a turn runs, if that is asynchronous, and
// otherwise at once.
func (x *expander) overlap(body []kernel.Stmt, work func()) {
	for _, s := range body {
		if op, ok := s.(*kernel.TileOp); ok && op.Kind == kernel.TileDot {
			if x.paths[op] == Warpgroups {
				x.meanwhile[op] = work
				return
			}
			break
		}
	}
	work()
}

// await returns once the whole group's copies have arrived, but for the latest batches.
func (x *expander) await(but int) {
	if x.copiesAhead() {
		x.do(kernel.Intrinsic{Op: kernel.AwaitCopies, Imm: []int{but}})
	}
	x.publish()
}

// publish lets tensor cores read what all the threads have written to the arena.
func (x *expander) publish() {
	if slices.ContainsFunc(x.ops, func(op *kernel.TileOp) bool { return x.paths[op] == Warpgroups }) {
		x.do(kernel.Intrinsic{Op: kernel.FenceShared})
	}
	x.barrier()
}

// settle waits for the copies that no pipeline does.
func (x *expander) settle() {
	if x.arriving {
		x.arriving = false
		x.await(0)
	}
}
