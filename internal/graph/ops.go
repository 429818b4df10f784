package graph

import (
	"cmp"
	"context"
	"fmt"

	"github.com/gorun-gpu/gorun/internal/base"
	"github.com/gorun-gpu/gorun/internal/device"
	"github.com/gorun-gpu/gorun/internal/driver"
	"github.com/gorun-gpu/gorun/internal/ops"
	"github.com/gorun-gpu/gorun/internal/prepare"
	"github.com/gorun-gpu/gorun/internal/schedule"
	"github.com/gorun-gpu/gorun/internal/tensor"
)

// A call of an operator is a step that only says what its results are. Compile has
// all the calls scheduled together, and puts the steps of that plan in their places.

// call is the part of a step for an operator, whose results are the operands that it writes.
type call struct {
	name   string
	values []*tensor.Value
}

func (g *Graph) Op(ctx context.Context, name string, args []any) (results []*Tensor, err error) {
	err = g.do(ctx, building, func() error {
		op, err := ops.Find(name)
		if err != nil {
			return err
		}
		s, c, err := g.apply(op, args, nil)
		switch {
		case err != nil:
			return err
		case op.Form == ops.Counted:
			return base.Invalidf("%s: the size of its result depends on the data, so it takes only buffers; in a graph use where, or argsort", name)
		case op.Form == ops.Alias:
			view, err := s.operands[0].tensor.view(0, c.Values[0].Shape, base.NoType)
			if err != nil {
				return base.Prefix(err, "%s", name)
			}
			g.rules, results = append(g.rules, c.Rules...), []*Tensor{view}
			return nil
		}
		undo := g.checkpoint()
		for _, v := range c.Values {
			t, err := g.addComputed(name, v.Type, v.Shape)
			if err != nil {
				undo()
				return base.Prefix(err, "%s", name)
			}
			results, s.operands = append(results, t), append(s.operands, operand{tensor: t, write: true})
		}
		s.call.values, g.rules = c.Values, append(g.rules, c.Rules...)
		g.keep(s)
		return nil
	})
	return results, err
}

// apply checks a call, and returns a step with the operands that it reads. Its first try has no stand-ins.
func (g *Graph) apply(op *ops.Operator, args []any, same standIns) (*step, *ops.Call, error) {
	s := &step{call: &call{name: op.Name}}
	var dims []*Dim
	converted, err := prepare.Args(args, func(arg any) (any, error) {
		if dim, ok := arg.(*Dim); ok {
			dims = append(dims, dim)
		}
		return g.opOperand(s, arg, same)
	})
	if err != nil {
		return nil, nil, base.Prefix(err, "%s", op.Name)
	}
	g.core.Leave() // since it may compile a script's function
	c, err := op.Apply(prepare.Limits(g.core), converted)
	if closed := g.core.Rejoin(); closed != nil {
		return nil, nil, closed
	}
	if err == nil {
		c.Rules = append(same.rules(op.Name), c.Rules...)
	} else if same == nil {
		if same = g.coinciding(s, dims); len(same) > 0 {
			return g.apply(op, args, same)
		}
	}
	return s, c, err
}

func (g *Graph) opOperand(s *step, arg any, same standIns) (any, error) {
	captured, err := g.capture(arg)
	switch v := captured.(type) {
	case *Dim:
		return ops.Number{Value: cmp.Or(same[v], v).size, Text: "the dimension " + base.Quote(v.Name())}, nil
	case *Scalar:
		return ops.Number{Value: tensor.Scalar(v.number), Text: fmt.Sprintf("the %s scalar %s", v.dtype, base.Quote(v.name)), Float: v.dtype.IsFloat()}, nil
	case *Tensor:
		s.operands = append(s.operands, operand{tensor: v})
		return same.read(v, g.read(v)), nil
	}
	return nil, err
}

// read returns a tensor as the scheduler knows it.
func (g *Graph) read(t *Tensor) *tensor.Value {
	if t.read == nil {
		t.read, g.arrays = tensor.Read(len(g.arrays), t.dtype, t.shape), append(g.arrays, t)
		g.read(t.storage.tensor)
	}
	return t.read
}

func (g *Graph) addComputed(label string, dtype base.DType, shape tensor.Shape) (*Tensor, error) {
	return g.addStorage(&storage{role: roleTemp, name: fmt.Sprintf("%s %d", label, len(g.storages)), computed: true}, dtype, shape)
}

// addAssignment adds a call that makes all of one tensor another's elements.
func (g *Graph) addAssignment(to, from *Tensor) {
	to.storage.computed = true
	g.keep(&step{call: &call{"copy", []*tensor.Value{g.read(from)}}, operands: []operand{{tensor: from}, {tensor: to, write: true}}})
}

// checkpoint returns a function that takes back all that is added from now on.
func (g *Graph) checkpoint() (undo func()) {
	steps, storages, held := g.steps, len(g.storages), len(g.hold.held)
	return func() {
		g.markSetup(false)
		g.setup = nil
		for _, r := range g.hold.held[held:] {
			r.Release()
		}
		g.steps, g.storages, g.hold.held = steps, g.storages[:storages], g.hold.held[:held]
	}
}

// program describes the steps to the scheduler.
func (g *Graph) program(apart bool) *schedule.Program {
	p := &schedule.Program{Nodes: make([]schedule.Node, len(g.steps)), Apart: apart}
	for i, s := range g.steps {
		n := &p.Nodes[i]
		if s.call != nil {
			n.Name, n.Values = s.call.name, s.call.values
		}
		for _, o := range s.operands {
			if o.write {
				n.Writes = append(n.Writes, g.read(o.tensor).Array)
			} else {
				n.Reads = append(n.Reads, g.read(o.tensor).Array)
			}
		}
	}
	p.Arrays = make([]schedule.Array, len(g.arrays))
	for i, t := range g.arrays {
		st := t.storage
		p.Arrays[i] = schedule.Array{
			Whole: st.tensor.read.Array, Offset: t.start, Seen: st.role == roleOutput, Constant: st.role == roleConst,
			// A run may bind the same bytes twice, but a result then gets a detour.
			Shared: st.role != roleTemp && st.role != roleConst && !st.computed,
		}
	}
	return p
}

// schedule replaces the calls by launches. A result that none of them writes is left unused.
func (g *Graph) schedule(ctx context.Context, apart bool) error {
	steps := g.steps
	g.core.Leave()
	plan, kernels, err := prepare.Schedule(ctx, g.core, g.program(apart))
	if err := cmp.Or(g.core.Rejoin(), err); err != nil {
		return err
	}
	arrays := g.arrays[:len(g.arrays):len(g.arrays)]
	for _, s := range plan.Scratch {
		t, err := g.addComputed(s.Name+" scratch", s.Type, s.Shape)
		if err != nil {
			return err
		}
		arrays = append(arrays, t)
	}
	add := func(list *[]*step, planned *schedule.Step) error {
		s, err := g.stepFor(ctx, planned, kernels[planned], arrays)
		if err == nil {
			g.retainFor(s)
			*list = append(*list, s)
		}
		return base.Prefix(err, "%s", steps[planned.Node].call.name)
	}
	for i := range plan.Setup {
		if err := add(&g.setup, &plan.Setup[i]); err != nil {
			return err
		}
	}
	g.markSetup(true)
	g.steps = make([]*step, 0, len(steps))
	next := 0
	for i, s := range steps {
		if s.call == nil {
			g.steps = append(g.steps, s)
		}
		for ; next < len(plan.Steps) && plan.Steps[next].Node == i; next++ {
			if err := add(&g.steps, &plan.Steps[next]); err != nil {
				return err
			}
		}
	}
	return nil
}

// part is the argument for some of a tensor.
type part struct {
	of     *Tensor
	offset size
	axes   []size
	now    device.Buffer
}

// follow returns the part as it is in the present run.
func (p *part) follow() *device.Buffer {
	p.now.Resize(func(axis int) int { return p.axes[axis].now() })
	p.now.Within(&p.of.now, p.offset.now())
	return &p.now
}

// arrayFor returns the argument for an array of the plan.
func (g *Graph) arrayFor(arg *schedule.Arg, t *Tensor) any {
	if arg.Axes == nil {
		return t
	}
	p := &part{of: t, offset: g.follower(arg.Offset), axes: make([]size, len(arg.Axes)), now: *t.now.Part(arg.Type, 0, make([]int, len(arg.Axes)))}
	for i, n := range arg.Axes {
		p.axes[i] = g.follower(n)
	}
	return p
}

func (g *Graph) stepFor(ctx context.Context, planned *schedule.Step, k *device.Kernel, arrays []*Tensor) (s *step, err error) {
	s = &step{Step: device.Step{Op: driver.OpGemm}, planned: planned, kernel: k, args: make([]any, len(planned.Args))}
	s.slack, s.groups = g.follower(planned.Slack), g.follower(planned.Groups)
	for i := range planned.Args {
		switch arg := &planned.Args[i]; v := arg.Number.Value.(type) {
		case nil:
			s.args[i], s.operands = g.arrayFor(arg, arrays[arg.Array]), append(s.operands, operand{arrays[arg.Array], arg.Written, arg.InPlace})
		case tensor.Scalar:
			s.args[i] = g.scalars[v]
		case tensor.Size:
			if v.IsFixed() {
				s.args[i] = v.Max()
			} else {
				s.args[i] = g.dimOf(v)
			}
		default:
			s.args[i] = v
		}
	}
	if k != nil {
		s.Step, err = g.core.LaunchStep(ctx, k, device.Grid(planned.Groups.Max(), 1+planned.MoreRows), s.largest())
	}
	return s, err
}
