package graph

import (
	"bytes"
	"slices"

	"github.com/gorun-gpu/gorun/internal/device"
	"github.com/gorun-gpu/gorun/internal/driver"
)

// recording is the part of a graph that mirrors the driver's recording. A run
// changes as little of it as it can: nothing, the nodes of the steps that use a
// new buffer, scalar or size, or, after a change of aliasing, all.
type recording struct {
	*version // the present one
	versions
	// parts is where the constants and the feature memory were last.
	parts [blockKinds]device.Region
	// current says that all but the stale steps are as recorded.
	current bool
	stale   []int
	// These are room for lists, so that a patch allocates nothing.
	roots   []root
	values  []any
	changed []int
}

func (r *recording) markStale(steps []int) {
	if r.current {
		r.stale = append(r.stale, steps...)
	}
}

// lower checks a step against the tensors as they are now, and passes each of its
// commands to emit, which may be nil and must not keep them.
func (g *Graph) lower(s *step, emit func(*device.Work)) error {
	switch replay := &g.hold.replay; {
	case s.slack.now() < 0:
	case s.Op == driver.OpGemm:
		return replay.Gemm(s.planned.Gemm.Now(&g.binding), g.presentValues(s.args), emit)
	case s.Op == driver.OpCopy:
		return replay.Copy(&s.Step, &s.operands[0].tensor.now, &s.operands[1].tensor.now, emit)
	case s.planned == nil:
		return replay.Launch(&s.Step, s.extent.resolve(), s.nest(g.presentValues(s.args)), emit)
	case s.groups.now() > 0: // or else its other sizes may mean nothing
		return replay.Launch(&s.Step, device.Grid(s.groups.now(), 1+s.planned.MoreRows), g.presentValues(s.args), emit)
	}
	return nil
}

// presentValues turns a step's arguments into those of a launch, which last until the next call.
func (g *Graph) presentValues(args []any) []any {
	g.values = slices.Grow(g.values[:0], len(args))
	values := g.values[:len(args)]
	for i, arg := range args {
		switch arg := arg.(type) {
		case *Tensor:
			values[i] = &arg.now
		case *part:
			values[i] = arg.follow()
		case *Dim:
			values[i] = arg.boxed
		case *Scalar:
			values[i] = arg.value
		default:
			values[i] = arg
		}
	}
	return values
}

// refresh points the tensors at their memory, and brings the recording up to
// date. Buffers has one for each input and output.
func (g *Graph) refresh(q *device.Queue, buffers []*device.Buffer) (err error) {
	defer func() {
		g.current, g.good, g.stale, g.madeIn, g.memory = err == nil, err == nil, g.stale[:0], g.epoch, g.parts
	}()
	if g.hold.replay.ReportTo(q) {
		g.epoch++
		for i, s := range g.steps {
			if s.DropRecord() {
				g.markStale([]int{i})
			}
		}
	}
	if err := g.place(buffers); err != nil {
		return err
	}
	if !g.current && !g.compiled.static {
		g.recall()
	}
	if g.current && len(g.stale) > 0 {
		if err := g.patch(); err != nil {
			g.forget()
			return err
		}
	}
	if g.current {
		return nil
	}
	return g.rebuild(q)
}

// place gives each tensor its present memory, and marks the steps that follow.
func (g *Graph) place(buffers []*device.Buffer) error {
	move := func(st *storage, r device.Region) {
		if st.tensor.resize(); st.tensor.now.Place(r) {
			g.markStale(st.steps)
		}
	}
	changed := !g.current
	for i, st := range g.compiled.bound {
		r := buffers[i].Region()
		if st.moved = r != st.tensor.now.Region() || !g.current; st.moved {
			changed = true
			move(st, r)
		}
	}
	parts := g.parts
	for _, kind := range [...]blockKind{blockConst, blockRefreshable, blockFixed, blockP2P} {
		g.parts[kind] = g.part(kind)
	}
	if !changed && parts == g.parts {
		return nil
	}
	if !g.current || parts != g.parts {
		for _, st := range g.storages {
			if st.role == roleConst || st.role == roleTemp && len(st.steps) > 0 || st.role == roleFixed {
				move(st, g.parts[st.home()].Slice(st.offset, 0))
			}
		}
	}
	for _, view := range g.views {
		if len(view.storage.steps) > 0 {
			if err := view.followParent(); err != nil {
				return err
			}
		}
	}
	// The recorded order holds wherever memory moves, unless it now overlaps.
	g.current = g.current && !g.movedOntoAnother(&parts)
	return nil
}

func (g *Graph) movedOntoAnother(before *[blockKinds]device.Region) (found bool) {
	roots := g.roots[:0]
	for kind, r := range g.parts {
		roots = append(roots, root{Region: r, marked: r != before[kind]})
	}
	for _, st := range g.compiled.bound {
		if len(st.steps) > 0 {
			roots = append(roots, root{st.tensor.now.Region(), st, st.moved})
		}
	}
	g.roots = g.compiled.externals.appendNear(roots)
	for i := len(g.parts); i < len(g.roots); i++ {
		g.roots[i].Region = g.core.Binding(g.roots[i].Region)
	}
	eachOverlap(g.roots, func(same []root, _ bool) {
		found = found || slices.ContainsFunc(same, func(r root) bool { return r.marked })
	})
	return found
}

// patch lowers the stale steps again, in place. It clears current instead when
// one of them no longer has the same commands.
func (g *Graph) patch() error {
	slices.Sort(g.stale)
	g.changed = g.changed[:0]
	at, end, fits := 0, 0, true
	emit := func(w *device.Work) {
		if fits = fits && at < end && sameCommand(&g.nodes[at].Command, &w.Command); fits && !sameValues(&g.nodes[at].Command, &w.Command) {
			w.CopyTo(&g.nodes[at].Command)
			g.changed = append(g.changed, at)
		}
		at++
	}
	for _, i := range slices.Compact(g.stale) {
		at, end = g.starts[i], g.starts[i+1]
		if err := g.lowerStep(i, emit); err != nil {
			return err
		}
		if !fits || at != end {
			g.forget()
			return nil
		}
	}
	return g.hold.replay.Update(g.nodes, g.changed)
}

// lowerStep is lower, after the commands for the temps that begin here.
func (g *Graph) lowerStep(i int, emit func(*device.Work)) error {
	s := g.steps[i]
	for at, o := range s.operands {
		st := o.tensor.storage
		if st.role == roleTemp && st.steps[0] == i && (st.zeroed || g.core.Config().Sanitize) &&
			!slices.ContainsFunc(s.operands[:at], func(o operand) bool { return o.tensor.storage == st }) {
			g.beginTemp(st, emit)
		}
	}
	return g.lower(s, emit)
}

// rebuild lowers every step and works out their order from the addresses.
func (g *Graph) rebuild(q *device.Queue) error {
	sequence := device.Sequence{Nodes: make([]driver.Node, 0, len(g.nodes))}
	starts := make([]int, 0, len(g.steps)+1)
	for i := range g.steps {
		starts = append(starts, len(sequence.Nodes))
		err := g.lowerStep(i, func(w *device.Work) {
			if !g.compiled.static {
				g.reach(i, &sequence)
			}
			sequence.Add(w)
		})
		if err != nil {
			return err
		}
	}
	if err := g.record(q, sequence.Nodes); err != nil {
		g.forget()
		return err
	}
	g.nodes, g.starts, g.launches = sequence.Nodes, append(starts, len(sequence.Nodes)), sequence.Launches
	return nil
}

// record hands nodes to the driver: as changes, if their structure is the same.
func (g *Graph) record(q *device.Queue, nodes []driver.Node) error {
	if slices.EqualFunc(nodes, g.nodes, sameStructure) {
		var changed []int
		for i := range nodes {
			if !sameValues(&nodes[i].Command, &g.nodes[i].Command) {
				changed = append(changed, i)
			}
		}
		return g.hold.replay.Update(nodes, changed)
	}
	if g.forget(); len(nodes) == 0 {
		return nil
	}
	var modules []*device.Resource
	for _, s := range g.steps {
		if s.Program != nil {
			modules = append(modules, s.Program.Module())
		}
	}
	return g.hold.replay.Record(q, nodes, modules)
}

// sameCommand reports whether the driver can update one to the other.
func sameCommand(a, b *driver.Command) bool {
	return a.Op == b.Op && (a.Op != driver.OpLaunch || a.Program == b.Program && a.Block == b.Block && a.Shared == b.Shared)
}

// sameValues reports whether such an update would change nothing.
func sameValues(a, b *driver.Command) bool {
	return (a.Op != driver.OpLaunch || a.Grid == b.Grid && bytes.Equal(a.Args, b.Args)) &&
		(a.Op != driver.OpGemm || a.Gemm == b.Gemm) && slices.Equal(a.Buffers, b.Buffers)
}

func sameStructure(a, b driver.Node) bool {
	return sameCommand(&a.Command, &b.Command) && a.Barrier == b.Barrier && slices.Equal(a.After, b.After)
}

// forget drops the recording, so that the next run makes a new one.
func (g *Graph) forget() {
	g.hold.replay.Forget()
	g.nodes, g.good, g.current = nil, false, false
}
