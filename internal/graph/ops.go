package graph

import (
	"context"
	"fmt"
	"slices"

	"github.com/gorun-gpu/gorun/internal/base"
	"github.com/gorun-gpu/gorun/internal/device"
	"github.com/gorun-gpu/gorun/internal/driver"
	"github.com/gorun-gpu/gorun/internal/eager"
	"github.com/gorun-gpu/gorun/internal/ops"
)

func (g *Graph) Op(ctx context.Context, name string, args []any) (results []*Tensor, err error) {
	err = g.do(ctx, building, func() error {
		converted, err := eager.Args(args, g.opOperand)
		if err != nil {
			return base.Prefix(err, "%s", name)
		}
		undo := g.checkpoint()
		plan, kernels, err := eager.Plan(g.core, func(target ops.Device) (*ops.Plan, error) {
			target.Keep = func(size ops.Size) ops.Size { return sizeOf(g.axisOf(size)) }
			return ops.Call(target, name, converted)
		})
		if err != nil {
			undo()
			return err
		}
		if err := g.addPlan(ctx, name, plan, kernels); err != nil {
			undo()
			return base.Prefix(err, "%s", name)
		}
		for _, a := range plan.Results {
			results = append(results, a.Ref.(*Tensor))
		}
		return nil
	})
	return results, err
}

func (g *Graph) opOperand(arg any) (any, error) {
	captured, err := g.capture(arg)
	if err != nil {
		return nil, err
	}
	switch v := captured.(type) {
	case *Dim:
		size := sizeOf(axis{v.max, v})
		return ops.Number{Value: v, Text: "the dimension " + base.Quote(v.name), Size: &size}, nil
	case *Scalar:
		return ops.Number{Value: v, Text: fmt.Sprintf("the %s scalar %s", v.dtype, base.Quote(v.name)), Float: v.dtype.IsFloat()}, nil
	}
	t := captured.(*Tensor)
	a := &ops.Array{Type: t.dtype, Shape: make([]ops.Size, len(t.axes)), Ref: t}
	for i, axis := range t.axes {
		a.Shape[i] = sizeOf(axis)
	}
	return a, nil
}

// sizeOf describes an axis to package ops, and lists its dimension for axisOf.
func sizeOf(a axis) ops.Size {
	dim := a.dim
	if dim == nil {
		return ops.Size{Max: a.n}
	}
	key := fmt.Sprintf("%p", dim)
	dim.graph.keyDim(key, dim)
	return ops.Size{Max: a.n, Key: key, Name: dim.name, Now: func() int { return dim.value }}
}

func (g *Graph) keyDim(key string, dim *Dim) {
	if g.keyed == nil {
		g.keyed = map[string]*Dim{}
	}
	g.keyed[key] = dim
}

// axisOf is the reverse of sizeOf. It derives a dimension for a size that is new.
func (g *Graph) axisOf(size ops.Size) axis {
	if size.Now == nil {
		return axis{n: size.Max}
	}
	dim := g.keyed[size.Key]
	if dim == nil {
		if dim = g.derivedDim(size.Name, size.Now); size.Key != "" {
			dim.key = size.Key
			g.keyDim(size.Key, dim)
		}
	}
	return axis{size.Max, dim}
}

func (g *Graph) axesFrom(sizes []ops.Size) []axis {
	axes := make([]axis, len(sizes))
	for i, size := range sizes {
		axes[i] = g.axisOf(size)
	}
	return axes
}

// checkpoint returns a function that takes back all that is added from now on.
func (g *Graph) checkpoint() (undo func()) {
	steps, storages, views, dims, held := g.steps, len(g.storages), len(g.views), len(g.dims), len(g.hold.held)
	return func() {
		for _, st := range g.storages[storages:] {
			st.held = false
		}
		for _, dim := range g.dims[dims:] {
			delete(g.keyed, dim.key)
		}
		for _, r := range g.hold.held[held:] {
			r.Release()
		}
		g.steps, g.storages, g.views, g.dims, g.hold.held = steps, g.storages[:storages], g.views[:views], g.dims[:dims], g.hold.held[:held]
	}
}

func (g *Graph) addPlan(ctx context.Context, name string, plan *ops.Plan, kernels []*device.Kernel) error {
	for i, a := range slices.Concat(plan.Results, plan.Scratch) {
		label := name
		if i >= len(plan.Results) {
			label += " scratch"
		}
		t, err := g.addStorage(&storage{role: roleTemp, name: fmt.Sprintf("%s %d", label, len(g.storages)), computed: true}, a.Type, g.axesFrom(a.Shape))
		if err != nil {
			return err
		}
		a.Ref = t
	}
	for i := range plan.Steps {
		if err := g.addOpStep(ctx, &plan.Steps[i], kernels[i]); err != nil {
			return err
		}
		added := g.steps[len(g.steps)-1]
		added.node, added.check = plan.Node, plan.Steps[i].Check
	}
	return nil
}

func (g *Graph) addOpStep(ctx context.Context, s *ops.Step, k *device.Kernel) (err error) {
	args := make([]any, len(s.Args))
	for i, arg := range s.Args {
		switch v := arg.(type) {
		case ops.Part:
			if args[i], err = v.Ref.(*Tensor).view(0, g.axesFrom(v.Axes), v.Type); err != nil {
				return err
			}
		case ops.Size:
			args[i] = v
		default:
			args[i] = eager.LaunchArg(v)
		}
	}
	if s.Gemm != nil {
		added := &step{Step: device.Step{Op: driver.OpGemm}, args: args, gemm: s.Gemm}
		for i, t := range args {
			added.operands = append(added.operands, operand{t.(*Tensor), i == 0})
		}
		return g.addStep(added)
	}
	extent := Extent{Known: device.Grid(s.Groups.Max)}
	if dim := g.axisOf(s.Groups).dim; dim != nil {
		extent = extent.Along(0, dim)
	}
	return g.addLaunch(ctx, k, extent, args)
}
