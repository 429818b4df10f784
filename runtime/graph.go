package runtime

import (
	"context"
	"slices"

	"github.com/gorun-gpu/gorun/internal/base"
	"github.com/gorun-gpu/gorun/internal/driver"
	"github.com/gorun-gpu/gorun/internal/ops"
	"github.com/gorun-gpu/gorun/internal/signature"
)

// Graph is work that is described once, compiled, and replayed as one command.
// Its nodes take effect in the order added.
type Graph struct {
	dev    *Device
	name   string
	anchor *anchor
	hold   *graphHold

	// busy guards the rest, and is taken before the device's lock.
	busy      gate
	storages  []*storage
	views     []*Tensor
	dims      []*Dim // each after those that it is derived from
	scalars   []*Scalar
	names     map[string]any // the *storage, *Dim or *Scalar that a run binds by that name
	steps     []*step
	externals map[*Buffer]*Tensor // those that are used as they are
	keyed     map[string]*Dim     // by the keys that operators know them by

	compiled *graphPlan // nil until Compile
	settings
	replay
}

// graphHold is what a graph keeps alive on the device. It does not point to the
// Graph, so that an unreachable one can be collected.
type graphHold struct {
	resource
	held      []*resource // the modules and the buffers that nodes use
	blocks    [blockKinds]block
	arena     *arena
	records   []*allocation
	recording *driverObject
}

func (h *graphHold) destroy() {
	for kind := range h.blocks {
		h.setBlock(blockKind(kind), block{})
	}
	h.leaveArena()
	if h.recording != nil {
		h.recording.release()
	}
	for _, r := range h.held {
		r.release()
	}
	for _, record := range h.records {
		record.release()
	}
	h.held, h.records, h.recording = nil, nil, nil
}

// step is one node as the user added it.
type step struct {
	op driver.Op // OpLaunch, OpGemm, or OpCopy, whose operands are the destination and the source
	// args are a launch's: a *Tensor, *Dim or *Scalar, or a value of the graph's own.
	args     []any
	program  *program
	block    [3]int
	extent   Extent
	operands []operand
	record   *allocation // where a checked kernel reports its fault

	// The rest is for the step of an operator; see ops.Step.
	node  *ops.Node
	gemm  func() driver.Gemm
	check func() error
}

// operand is a tensor that a step touches.
type operand struct {
	tensor *Tensor
	write  bool
}

// mostNodes bounds the nodes and the tensors of one graph.
const mostNodes = 1 << 20

// NewGraph starts a graph. The name, which may be empty, is for messages.
func (d *Device) NewGraph(name string) (*Graph, error) {
	c := d.core
	if err := c.enter(); err != nil {
		return nil, err
	}
	defer c.unlock()
	g := &Graph{dev: d, name: name, hold: &graphHold{}, busy: newGate(), names: map[string]any{}}
	g.hold.init(c, g.hold)
	g.anchor = c.adopt(&g.hold.resource)
	return g, nil
}

// Device returns the handle that the graph was made through.
func (g *Graph) Device() *Device { return g.dev }

// String describes the graph.
func (g *Graph) String() string {
	if g.name == "" {
		return "graph"
	}
	return "graph " + base.Quote(g.name)
}

// Free gives the graph's memory back, once its runs are done.
func (g *Graph) Free() { g.dev.core.free(g.anchor) }

// stage is what a call needs of a graph.
type stage uint8

const (
	anyStage stage = iota
	building
	compiled
)

// do runs f with the graph's gate and the device's lock held, and names the graph
// in its error.
func (g *Graph) do(ctx context.Context, need stage, f func() error) error {
	if g == nil {
		return errNil("graph")
	}
	if err := g.busy.lock(ctx); err != nil {
		return err
	}
	defer g.busy.unlock()
	d := g.dev.core
	if err := d.enterWith(g.anchor, "graph"); err != nil {
		return err
	}
	defer d.unlock()
	g.hold.retain()
	defer g.hold.release()
	switch {
	case need == building && g.compiled != nil:
		return preconditionf("%s is compiled, and can no longer be changed", g)
	case need == compiled && g.compiled == nil:
		return preconditionf("%s is not compiled yet; call compile first", g)
	case need == building && max(len(g.steps), len(g.storages)+len(g.views)) >= mostNodes:
		return base.Invalidf("%s has the most nodes or tensors that a graph may have, %d", g, mostNodes)
	}
	if err := f(); err != nil {
		return base.Prefix(err, "%s", g)
	}
	return nil
}

// Launch adds a kernel. Its arguments are those of Stream.Launch, and the graph's
// own tensors, dimensions and scalars. The graph keeps a *Buffer's memory alive.
func (g *Graph) Launch(ctx context.Context, k *Kernel, extent Extent, args ...any) error {
	return g.do(ctx, building, func() error { return g.addLaunch(ctx, k, extent, args) })
}

func (g *Graph) addLaunch(ctx context.Context, k *Kernel, extent Extent, args []any) error {
	for _, dim := range extent.dims {
		if dim != nil && dim.graph != g {
			return errForeign(dim, "dimension")
		}
	}
	known := extent.resolve()
	if err := known.check(); err != nil {
		return err
	}
	p, err := g.dev.core.program(ctx, k, &known)
	if err != nil {
		return err
	}
	s := &step{op: driver.OpLaunch, program: p, block: k.block, extent: extent}
	for _, arg := range args {
		if arg, err = g.capture(arg); err != nil {
			return err
		}
		s.args = append(s.args, arg)
	}
	// Where bytes stand for the push constants, only the buffers are listed.
	params := p.params
	if len(params) != len(args) {
		params = slices.DeleteFunc(slices.Clone(params), func(p signature.Param) bool { return p.Kind != signature.Buffer })
	}
	for i, arg := range s.args[:min(len(args), len(params))] {
		switch arg := arg.(type) {
		case *Tensor:
			s.operands = append(s.operands, operand{arg, !params[i].ReadOnly})
			if arg.storage.role == roleConst && p.layout != nil && !params[i].ReadOnly {
				return base.Invalidf("kernel %s writes argument %d, which is a constant", p.name, i+1)
			}
		case *Scalar:
			if want := params[i].Type; params[i].Kind == signature.Scalar && arg.dtype.IsFloat() && !want.IsFloat() {
				return base.Invalidf("kernel %s: argument %d: got the %s scalar %s, want a whole number (%s)", p.name, i+1, arg.dtype, base.Quote(arg.name), want)
			}
		}
	}
	return g.addStep(s)
}

// Copy adds a copy between two tensors or buffers that do not overlap, of the
// same size, and of the same type unless one is U8.
func (g *Graph) Copy(dst, src any) error {
	return g.do(context.Background(), building, func() error { return g.addCopy(dst, src) })
}

func (g *Graph) addCopy(dst, src any) error {
	s := &step{op: driver.OpCopy}
	for i, arg := range []any{dst, src} {
		captured, err := g.capture(arg)
		if err != nil {
			return err
		}
		t, ok := captured.(*Tensor)
		if !ok {
			return base.Invalidf("copy: got %s, want a tensor or a buffer", describeArg(arg))
		}
		s.operands = append(s.operands, operand{t, i == 0})
	}
	to, from := s.operands[0].tensor, s.operands[1].tensor
	if to.storage.role == roleConst {
		return base.Invalidf("copy: the destination is a constant")
	}
	if to.storage == from.storage && to.now.region.Offset != from.now.region.Offset &&
		max(to.now.region.Offset, from.now.region.Offset) < min(to.now.region.Offset, from.now.region.Offset)+to.now.size() {
		return errOverlappingCopy
	}
	return g.addStep(s)
}

var errOverlappingCopy = base.Invalidf("copy: the source and the destination overlap, which a graph does not allow")

// capture returns an argument in the form that a step keeps.
func (g *Graph) capture(arg any) (any, error) {
	switch v := arg.(type) {
	case *Buffer:
		if err := g.dev.core.checkBuffer(v, false); err != nil {
			return nil, err
		}
		return g.external(v), nil
	case *Tensor:
		if v == nil || v.graph != g {
			return nil, errForeign(v, "tensor")
		}
	case *Dim:
		if v == nil || v.graph != g {
			return nil, errForeign(v, "dimension")
		}
	case *Scalar:
		if v == nil || v.graph != g {
			return nil, errForeign(v, "scalar")
		}
	case ops.Aligned, ops.Size:
	default:
		return detach(arg), nil
	}
	return arg, nil
}

// errForeign refuses a part that is not of the graph at hand.
func errForeign[T any](part *T, what string) error {
	if part == nil {
		return errNil(what)
	}
	return base.Invalidf("got a %s of another graph, want one of this graph", what)
}

// addStep checks s with every dimension at its most, and appends it.
func (g *Graph) addStep(s *step) error {
	if err := g.lower(s, nil); err != nil {
		return err
	}
	keep := func(r *resource) {
		r.retain()
		g.hold.held = append(g.hold.held, r)
	}
	if s.program != nil {
		keep(&s.program.module.resource)
	}
	for _, o := range s.operands {
		if st := o.tensor.storage; st.role == roleExternal && !st.held {
			st.held = true
			keep(&st.tensor.now.region.alloc.resource)
			g.storages = append(g.storages, st)
		}
	}
	g.steps = append(g.steps, s)
	return nil
}

// resolve gives the extent its dimensions' present values.
func (e Extent) resolve() Extent {
	for axis, dim := range e.dims {
		if dim != nil {
			e.size[axis] = dim.value
		}
	}
	e.dims = [3]*Dim{}
	return e
}
