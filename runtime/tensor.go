package runtime

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/gorun-gpu/gorun/internal/base"
	"github.com/gorun-gpu/gorun/internal/driver"
)

// Tensor is an array in a graph: an input, an output, a constant, a temp, or a
// view of one.
type Tensor struct {
	graph   *Graph
	storage *storage
	dtype   DType
	axes    []axis
	// A view starts at element offset of its parent.
	parent *Tensor
	offset int
	// now is the tensor in the present run. Before the first it has the largest
	// shape, and an offset but no memory.
	now Buffer
}

// axis is a size that is fixed, or follows a dimension and is then at most n.
type axis struct {
	n   int
	dim *Dim
}

type role uint8

const (
	roleInput role = iota
	roleOutput
	roleConst
	roleTemp
	roleFixed
	roleExternal // a buffer that is used as it is
)

var roleNames = [...]string{"input", "output", "const", "temp", "fixed", "buffer"}

// storage is the memory behind a tensor and its views.
type storage struct {
	role   role
	name   string
	tensor *Tensor
	size   int64 // with every dimension at its most
	memory driver.MemoryKind
	data   []byte // a constant's, until it is written
	held   bool   // an external buffer that the graph has retained
	// computed is set for an operator's result, all of which each run writes first.
	computed bool

	// Compile sets these. Steps first to last touch it, unless there are none.
	steps   []int
	written bool
	offset  int64 // within its part of the graph's memory
}

// Dim is a size that is known only when the graph runs.
type Dim struct {
	graph      *Graph
	name       string
	max, value int
	// derive is set for a size that follows from other dimensions, and never falls
	// when they rise.
	derive func() int
	key    string // of a derived size in Graph.keyed
}

// Scalar is a number that is bound anew at each run.
type Scalar struct {
	graph *Graph
	name  string
	dtype DType
	value any    // a float64, int64 or uint64
	bits  uint64 // the value as an element of dtype
	steps []int
}

// TempOptions configure a temp.
type TempOptions struct {
	// Name is for summaries and reports.
	Name string
	// Fixed gives the tensor bytes of its own, which keep their address and their
	// contents between runs.
	Fixed bool
	// Memory may be MemoryP2P for a fixed tensor.
	Memory MemoryType
}

// Input adds a tensor that each run binds to a buffer. An axis of its shape is an
// int or a *Dim, here and in Output, Temp and View.
func (g *Graph) Input(name string, dtype DType, shape ...any) (*Tensor, error) {
	return g.declare(&storage{role: roleInput, name: name}, dtype, shape)
}

// Output adds a tensor that each run returns, in a buffer that was passed or in
// a new, zeroed one.
func (g *Graph) Output(name string, dtype DType, shape ...any) (*Tensor, error) {
	return g.declare(&storage{role: roleOutput, name: name}, dtype, shape)
}

// Const adds a tensor in constant memory. Data is its little-endian bytes, which
// the graph copies.
func (g *Graph) Const(dtype DType, shape []int, data []byte) (*Tensor, error) {
	if err := checkData(dtype, shape, data); err != nil {
		return nil, err
	}
	axes := make([]any, len(shape))
	for i, n := range shape {
		axes[i] = n
	}
	return g.declare(&storage{role: roleConst, data: slices.Clone(data)}, dtype, axes)
}

// Temp adds a tensor in feature memory. Unless it is fixed, it is undefined at
// the start of each run.
func (g *Graph) Temp(options TempOptions, dtype DType, shape ...any) (*Tensor, error) {
	kind, err := options.Memory.kind(driver.P2P)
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

func (g *Graph) declare(st *storage, dtype DType, shape []any) (t *Tensor, err error) {
	err = g.do(context.Background(), building, func() error {
		axes, err := g.axesOf(shape)
		if err == nil {
			t, err = g.addStorage(st, dtype, axes)
		}
		return err
	})
	return t, err
}

func (g *Graph) addStorage(st *storage, dtype DType, axes []axis) (*Tensor, error) {
	t, err := g.newTensor(st, dtype, axes)
	if err != nil {
		return nil, err
	}
	if st.role == roleInput || st.role == roleOutput {
		if err := g.claimName(st.name, st); err != nil {
			return nil, err
		}
	}
	st.tensor, st.size = t, t.now.size()
	g.storages = append(g.storages, st)
	return t, nil
}

func (g *Graph) newTensor(st *storage, dtype DType, axes []axis) (*Tensor, error) {
	t := &Tensor{graph: g, storage: st, dtype: dtype, axes: axes}
	l, err := newLayout(dtype, t.Shape())
	t.now = Buffer{layout: l, dev: g.dev}
	t.now.region.Size = l.size()
	return t, err
}

// external makes a tensor of a buffer. The graph takes it on when a step does.
func (g *Graph) external(b *Buffer) *Tensor {
	if t := g.externals[b]; t != nil {
		return t
	}
	st := &storage{role: roleExternal, size: b.size()}
	st.tensor = &Tensor{graph: g, storage: st, dtype: b.dtype}
	st.tensor.now = Buffer{layout: b.layout, dev: g.dev, region: b.region, readOnly: b.readOnly}
	for _, n := range b.shape {
		st.tensor.axes = append(st.tensor.axes, axis{n: n})
	}
	if g.externals == nil {
		g.externals = map[*Buffer]*Tensor{}
	}
	g.externals[b] = st.tensor
	return st.tensor
}

func (g *Graph) axesOf(shape []any) ([]axis, error) {
	axes := make([]axis, len(shape))
	for i, size := range shape {
		dim, isDim := size.(*Dim)
		switch v := reflect.ValueOf(size); {
		case isDim && (dim == nil || dim.graph != g):
			return nil, errForeign(dim, "dimension")
		case isDim:
			axes[i] = axis{dim.max, dim}
		case v.CanInt():
			axes[i].n = int(v.Int())
		default:
			return nil, base.Invalidf("got %s in a shape, want an int or a dimension", describeArg(size))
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

func (g *Graph) claimName(name string, what any) error {
	err := g.checkName(name)
	if err == nil {
		g.names[name] = what
	}
	return err
}

// MarkOutput makes an output of a tensor that is already there, and returns it.
// A temp becomes the output itself. Anything else is copied to it at this point.
func (g *Graph) MarkOutput(name string, t *Tensor) (out *Tensor, err error) {
	err = g.do(context.Background(), building, func() error {
		if _, err := g.capture(t); err != nil {
			return err
		}
		if err := g.checkName(name); err != nil {
			return err
		}
		if st := t.storage; st.role == roleTemp && t.parent == nil {
			st.role, st.name, g.names[name], out = roleOutput, name, st, t
			return nil
		}
		if out, err = g.addStorage(&storage{role: roleOutput, name: name}, t.dtype, t.axes); err != nil {
			return err
		}
		return g.addCopy(out, t)
	})
	return out, err
}

// Dim adds a size from 0 to most, which each run takes from the shapes of its
// inputs, or by name. It makes the graph dynamic; memory is planned for most.
func (g *Graph) Dim(name string, most int) (*Dim, error) {
	dim := &Dim{graph: g, name: name, max: most, value: most}
	err := g.do(context.Background(), building, func() error {
		if most < 1 || most > base.MaxSize {
			return base.Invalidf("dimension %s: got the max %d, want 1 to 2^53", base.Quote(name), most)
		}
		if err := g.claimName(name, dim); err != nil {
			return err
		}
		g.dims = append(g.dims, dim)
		return nil
	})
	if err != nil {
		return nil, err
	}
	return dim, nil
}

// derivedDim adds a size that follows from others, which are at their most.
func (g *Graph) derivedDim(name string, derive func() int) *Dim {
	dim := &Dim{graph: g, name: name, max: derive(), derive: derive}
	dim.value = dim.max
	g.dims = append(g.dims, dim)
	return dim
}

// Name returns the dimension's name.
func (d *Dim) Name() string { return d.name }

// Max returns the most that the dimension may be.
func (d *Dim) Max() int { return d.max }

// Scalar adds a number that each run binds.
func (g *Graph) Scalar(name string, dtype DType) (*Scalar, error) {
	s := &Scalar{graph: g, name: name, dtype: dtype, value: float64(0)}
	err := g.do(context.Background(), building, func() error {
		if _, err := newLayout(dtype, nil); err != nil {
			return err
		}
		if err := g.claimName(name, s); err != nil {
			return err
		}
		g.scalars = append(g.scalars, s)
		return nil
	})
	if err != nil {
		return nil, err
	}
	return s, nil
}

// Type returns the type of the elements.
func (t *Tensor) Type() DType { return t.dtype }

// Shape returns the size of each axis, with every dimension at its most.
func (t *Tensor) Shape() []int {
	shape := make([]int, len(t.axes))
	for i, a := range t.axes {
		shape[i] = a.n
	}
	return shape
}

// Dims returns, for each axis, the dimension that it follows, or nil.
func (t *Tensor) Dims() []*Dim {
	dims := make([]*Dim, len(t.axes))
	for i, a := range t.axes {
		dims[i] = a.dim
	}
	return dims
}

// String describes the tensor, as "tensor f32[n, 64]".
func (t *Tensor) String() string { return "tensor " + t.describe() }

func (t *Tensor) describe() string {
	parts := make([]string, len(t.axes))
	for i, a := range t.axes {
		if parts[i] = fmt.Sprint(a.n); a.dim != nil {
			parts[i] = a.dim.name
		}
	}
	return t.dtype.String() + "[" + strings.Join(parts, ", ") + "]"
}

func (a axis) value() int {
	if a.dim != nil {
		return a.dim.value
	}
	return a.n
}

// elements returns how many the axes hold with the dimensions' present values.
func elements(axes []axis) int {
	count := 1
	for _, a := range axes {
		count *= a.value()
	}
	return count
}

// Extent returns an extent of one thread for each element.
func (t *Tensor) Extent() (extent Extent, err error) {
	err = t.graph.do(context.Background(), building, func() error {
		extent = Threads(elements(t.axes))
		if slices.ContainsFunc(t.axes, func(a axis) bool { return a.dim != nil }) {
			extent.dims[0] = t.graph.derivedDim("#"+t.describe(), func() int { return elements(t.axes) })
		}
		return nil
	})
	return extent, err
}

// View returns a tensor over some of the same memory, as Buffer.View does.
func (t *Tensor) View(offset int, shape []any, dtype DType) (view *Tensor, err error) {
	err = t.graph.do(context.Background(), building, func() error {
		axes, err := t.graph.axesOf(shape)
		if err == nil {
			view, err = t.view(offset, axes, dtype)
		}
		return err
	})
	return view, err
}

func (t *Tensor) view(offset int, axes []axis, dtype DType) (*Tensor, error) {
	if dtype == base.NoType {
		dtype = t.dtype
	}
	view, err := t.graph.newTensor(t.storage, dtype, axes)
	if err != nil {
		return nil, err
	}
	view.parent, view.offset = t, offset
	if err := view.followParent(); err != nil {
		return nil, err
	}
	t.graph.views = append(t.graph.views, view)
	return view, nil
}

// resize gives the tensor the dimensions' present values.
func (t *Tensor) resize() {
	for i, a := range t.axes {
		t.now.shape[i] = a.value()
	}
	t.now.count = elements(t.axes)
}

func (t *Tensor) followParent() (err error) {
	t.resize()
	t.now.readOnly = t.parent.now.readOnly
	t.now.region, err = t.parent.now.viewRegion(t.offset, t.now.layout)
	return err
}
