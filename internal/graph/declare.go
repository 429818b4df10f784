package graph

import (
	"context"

	"github.com/gorun-gpu/gorun/internal/base"
	"github.com/gorun-gpu/gorun/internal/device"
	"github.com/gorun-gpu/gorun/internal/driver"
	"github.com/gorun-gpu/gorun/internal/tensor"
)

type TempOptions struct {
	Name   string
	Fixed  bool
	Memory device.MemoryType
}

func (g *Graph) Input(name string, dtype base.DType, shape []any) (*Tensor, error) {
	return g.declare(&storage{role: roleInput, name: name}, dtype, shape)
}

func (g *Graph) Output(name string, dtype base.DType, shape []any) (*Tensor, error) {
	return g.declare(&storage{role: roleOutput, name: name}, dtype, shape)
}

// Temp adds a tensor in feature memory. Unless it is fixed, it starts each run as
// zeros if its first node is known to read it. Otherwise it is undefined until it
// is written, but shows nothing of a freed buffer.
func (g *Graph) Temp(options TempOptions, dtype base.DType, shape []any) (*Tensor, error) {
	kind, err := options.Memory.Kind(driver.P2P)
	if err != nil {
		return nil, err
	}
	st := &storage{role: roleTemp, name: options.Name, memory: kind}
	if options.Fixed {
		st.role = roleFixed
	} else if kind != driver.Default {
		return nil, base.Invalidf(`got the memory type "p2p" for a temp that is not fixed, want fixed = true with it`)
	}
	return g.declare(st, dtype, shape)
}

func (g *Graph) declare(st *storage, dtype base.DType, shape []any) (t *Tensor, err error) {
	err = g.do(context.Background(), building, func() error {
		axes, err := g.axesOf(shape)
		if err == nil {
			t, err = g.addStorage(st, dtype, axes)
		}
		return err
	})
	return t, err
}

func (g *Graph) addStorage(st *storage, dtype base.DType, axes tensor.Shape) (*Tensor, error) {
	t, err := g.newTensor(st, dtype, axes)
	if err != nil {
		return nil, err
	}
	if st.isBound() {
		if err := g.claimName(st.name, &st.given); err != nil {
			return nil, err
		}
	}
	st.tensor, st.size = t, t.now.Size()
	g.storages = append(g.storages, st)
	return t, nil
}

func (g *Graph) newTensor(st *storage, dtype base.DType, axes tensor.Shape) (*Tensor, error) {
	t := &Tensor{graph: g, storage: st, dtype: dtype, shape: axes, dims: make([]*Dim, len(axes))}
	for i, size := range axes {
		if !size.IsFixed() {
			t.dims[i] = g.dimOf(size)
		}
	}
	if block, _ := dtype.Block(); len(axes) > 0 && t.dims[len(axes)-1] != nil && !axes[len(axes)-1].IsMultiple(block) {
		return nil, base.Invalidf("got the shape %s, want a last axis that is always a multiple of %d, for the blocks of %s", axes, block, dtype)
	}
	var err error
	t.now, err = g.dev.StandIn(dtype, t.Shape())
	return t, err
}

// external makes a tensor of a buffer. The graph takes it on when a step does.
func (g *Graph) external(b *device.Buffer) *Tensor {
	if t := g.externals[b]; t != nil {
		return t
	}
	st := &storage{role: roleExternal, size: b.Size()}
	st.tensor = &Tensor{graph: g, storage: st, dtype: b.Type(), shape: tensor.ShapeOf(b.Axes()...), now: g.dev.StandInFor(b)}
	if g.externals == nil {
		g.externals = map[*device.Buffer]*Tensor{}
	}
	g.externals[b] = st.tensor
	return st.tensor
}

// axesOf reads a shape. Each run must then keep its sizes from being negative.
func (g *Graph) axesOf(shape []any) (axes tensor.Shape, err error) {
	axes = make(tensor.Shape, len(shape))
	for i, arg := range shape {
		if axes[i], err = g.sizeOf(arg); err != nil {
			return nil, err
		}
		if size := axes[i]; size.Min() < 0 && size.Max() >= 0 {
			g.rules = append(g.rules, tensor.Rule{Slack: size, Format: "got %v for the size %s, want 0 or more", Args: []any{size, size.String()}})
		}
	}
	return axes, nil
}

func (g *Graph) checkName(name string) error {
	if name == "" {
		return base.Invalidf("got an empty name, want one that a run can bind")
	}
	if g.names[name] != nil {
		return base.Invalidf("got the name %s again, want each input, output, scalar and dimension to have its own", base.Quote(name))
	}
	return nil
}

func (g *Graph) claimName(name string, given *any) error {
	err := g.checkName(name)
	if err == nil {
		g.names[name] = given
	}
	return err
}

func (g *Graph) MarkOutput(name string, t *Tensor) (out *Tensor, err error) {
	err = g.do(context.Background(), building, func() error {
		if _, err := g.capture(t); err != nil {
			return err
		}
		if err := g.checkName(name); err != nil {
			return err
		}
		if st := t.storage; st.role == roleTemp && t.parent == nil {
			st.role, st.promoted, st.name, g.names[name], out = roleOutput, true, name, &st.given, t
			return nil
		}
		if out, err = g.addStorage(&storage{role: roleOutput, name: name}, t.dtype, t.shape); err != nil {
			return err
		}
		if st := t.storage; st.computed && st.tensor.dtype == t.dtype {
			g.addAssignment(out, t) // so that the operator may write it there in the first place
			return nil
		}
		out.storage.copied = true
		return g.addCopy(out, t)
	})
	return out, err
}
