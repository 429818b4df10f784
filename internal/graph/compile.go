package graph

import (
	"cmp"
	"context"
	"fmt"
	"math"

	"github.com/gorun-gpu/gorun/internal/base"
	"github.com/gorun-gpu/gorun/internal/device"
	"github.com/gorun-gpu/gorun/internal/driver"
	"github.com/gorun-gpu/gorun/internal/plan"
)

type CompileOptions struct {
	Unrefreshable, NoReuse, NoFuse bool
	Effort                         float64
}

type Summary struct {
	Static                                             bool
	Alignment, ConstSize, FeatureSize, RefreshableSize int64
	FixedSize, FixedDefault, FixedP2P                  int64
	LowerBound, UnsharedSize                           int64
	Nodes                                              int
	Tensors                                            []TensorSummary
}

type TensorSummary struct {
	Name, Kind   string
	Type         base.DType
	Shape        []int
	Memory       device.MemoryType
	Offset, Size int64
	Start, Stop  int
}

// graphPlan is what Compile works out.
type graphPlan struct {
	refreshable, static  bool
	sizes                [blockKinds]int64
	lowerBound, unshared int64
	// bound lists the inputs and the outputs, and outside those of them and of the
	// external buffers that a step uses.
	bound, outside []*storage
	externals      externals
	// constWritten is set when a native kernel does not promise to leave one alone.
	constWritten bool
	// These bytes of the refreshable part hold all the temps that a run may read and
	// not have written.
	exposedStart, exposedEnd int64
	// nativeResults lists what native code writes, and that outlasts a run.
	nativeResults []*Tensor
	halt          device.HaltPlan
	// In a dynamic graph, conditions decide which steps run, and varying lists those that may differ between runs.
	conditions []condition
	varying    []int
}

// Compile plans the graph's memory, and allocates none.
func (g *Graph) Compile(ctx context.Context, options CompileOptions) error {
	return g.do(ctx, building, func() error {
		if math.IsNaN(options.Effort) || math.IsInf(options.Effort, 0) {
			return base.Invalidf("got the effort %s, want a finite number", base.FormatNumber(options.Effort))
		}
		d, undo := g.core, g.checkpoint()
		if err := g.schedule(ctx, options.NoFuse); err != nil {
			undo()
			return err
		}
		d.Leave()
		p, err := g.plan(ctx, options)
		if err := cmp.Or(d.Rejoin(), err); err != nil {
			undo()
			return err
		}
		g.compiled, g.hold.replay.Plan = p, p.halt
		for _, st := range p.bound {
			for _, dim := range st.tensor.dims {
				if dim != nil {
					dim.shaped = append(dim.shaped, st)
				}
			}
		}
		return nil
	})
}

// plan needs the graph's gate, and not the device's lock.
func (g *Graph) plan(ctx context.Context, options CompileOptions) (*graphPlan, error) {
	g.findUses()
	p := &graphPlan{refreshable: !options.Unrefreshable, static: len(g.dims) == 0, externals: externals{}}
	var temps []*storage
	var blocks []plan.Block
	for _, st := range g.storages {
		size, total := base.AlignUp(st.size, driver.Alignment), &p.unshared
		switch st.role {
		case roleInput, roleOutput, roleExternal:
			if st.role != roleExternal {
				st.slot, p.bound = len(p.bound), append(p.bound, st)
			} else if len(st.steps) > 0 {
				p.externals.add(st)
			}
			if len(st.steps) > 0 {
				p.outside = append(p.outside, st)
			}
			continue
		case roleConst, roleFixed:
			if st.passes() {
				continue
			}
			p.constWritten = p.constWritten || st.role == roleConst && st.written
			total = &p.sizes[st.home()]
		case roleTemp:
			if len(st.steps) == 0 {
				continue
			}
			start, stop := st.lifetime()
			temps, blocks = append(temps, st), append(blocks, plan.Block{Start: int64(start), Stop: int64(stop), Size: size})
		}
		if st.offset, *total = *total, *total+size; *total > base.MaxSize {
			return nil, base.Errorf(base.OutOfMemory, "its tensors need more than %s", base.FormatSize(base.MaxSize))
		}
	}
	effort := options.Effort
	if options.NoReuse {
		effort = -1 // only the lower bound is wanted
	}
	result, err := plan.Solve(ctx, blocks, plan.Options{Alignment: driver.Alignment, Effort: effort})
	if err != nil {
		return nil, err
	}
	p.lowerBound, p.sizes[blockRefreshable] = result.LowerBound, p.unshared
	if !options.NoReuse {
		p.sizes[blockRefreshable] = result.Size
		for i, st := range temps {
			st.offset = result.Offsets[i]
		}
	}
	p.sizes[blockWhole] = p.sizes[blockRefreshable] + p.sizes[blockFixed]
	g.planClearing(p)
	g.planHalt(p)
	if !p.static {
		g.planVersions(p)
	}
	return p, nil
}

// planHalt works out what stopping a run takes, and what that would spoil.
func (g *Graph) planHalt(p *graphPlan) {
	listed := map[*Tensor]bool{}
	for _, s := range g.steps {
		p.halt.Add(&s.Step, s.extent.resolve())
		for _, o := range s.operands {
			if s.RunsOn() && o.write && o.tensor.storage.role != roleTemp && !listed[o.tensor] {
				listed[o.tensor], p.nativeResults = true, append(p.nativeResults, o.tensor)
			}
		}
	}
	for _, st := range p.outside {
		st.updated = st.role != roleOutput && g.firstUseOf(st).reads
	}
}

// findUses lists, for each storage and scalar, the steps that use it.
func (g *Graph) findUses() {
	for _, st := range g.storages {
		st.steps, st.written = nil, false
	}
	for _, s := range g.scalars {
		s.steps = nil
	}
	for i, s := range g.steps {
		for _, o := range s.operands {
			st := o.tensor.storage
			st.steps, st.written = append(st.steps, i), st.written || o.write
		}
		for _, arg := range s.args {
			if scalar, ok := arg.(*Scalar); ok {
				scalar.steps = append(scalar.steps, i)
			}
		}
	}
}

func (st *storage) lifetime() (start, stop int) {
	if len(st.steps) == 0 {
		return 0, 0
	}
	return st.steps[0], st.steps[len(st.steps)-1] + 1
}

// home returns the part of the graph's memory that holds a constant or a temp.
func (st *storage) home() blockKind {
	switch {
	case st.role == roleConst:
		return blockConst
	case st.role == roleTemp:
		return blockRefreshable
	case st.memory == driver.P2P:
		return blockP2P
	default:
		return blockFixed
	}
}

// Summary describes the compiled graph's memory.
func (g *Graph) Summary() (s Summary, err error) {
	err = g.do(context.Background(), compiled, func() error {
		s = g.summary()
		return nil
	})
	return s, err
}

func (g *Graph) summary() Summary {
	p := g.compiled
	s := Summary{
		Static: p.static, Alignment: driver.Alignment, ConstSize: p.sizes[blockConst],
		FeatureSize: p.sizes[blockWhole], RefreshableSize: p.sizes[blockRefreshable],
		FixedSize:    p.sizes[blockFixed] + p.sizes[blockP2P],
		FixedDefault: p.sizes[blockFixed], FixedP2P: p.sizes[blockP2P],
		LowerBound: p.lowerBound, UnsharedSize: p.unshared, Nodes: len(g.steps),
	}
	for i, st := range g.storages {
		if st.passes() || st.role != roleConst && st.role != roleFixed && (st.role != roleTemp || len(st.steps) == 0) {
			continue
		}
		t := TensorSummary{
			Name: st.title(i), Kind: roleNames[st.role], Type: st.tensor.dtype, Shape: st.tensor.Shape(),
			Memory: device.TypeOfMemory(st.memory), Offset: st.offset, Size: st.size, Stop: len(g.steps),
		}
		if st.role == roleTemp {
			t.Start, t.Stop = st.lifetime()
		}
		s.Tensors = append(s.Tensors, t)
	}
	return s
}

// title names the graph's storage i in a summary or a report.
func (st *storage) title(i int) string {
	if st.name != "" {
		return st.name
	}
	return fmt.Sprintf("%s %d", roleNames[st.role], i)
}
