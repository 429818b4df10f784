package graph

import (
	"context"
	"slices"

	"github.com/gorun-gpu/gorun/internal/base"
	"github.com/gorun-gpu/gorun/internal/device"
	"github.com/gorun-gpu/gorun/internal/driver"
	"github.com/gorun-gpu/gorun/internal/tensor"
)

// Tensor is an array in a graph: an input, an output, a constant, a temp, or a
// view of one.
type Tensor struct {
	graph   *Graph
	storage *storage
	dtype   base.DType
	shape   tensor.Shape
	dims    []*Dim // nil for each axis that is fixed
	// A view starts at element offset of its parent, and at byte start of its storage.
	parent        *Tensor
	offset, start int
	// now is the tensor in the present run. Before the first it has the largest
	// shape, and an offset but no memory.
	now device.Buffer
	// read is set once the scheduler knows of it.
	read *tensor.Value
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
	copied   bool // an output that starts as a copy of another tensor
	setUp    bool // the setup reads or writes it
	promoted bool // an output that was declared as a temp

	// Compile sets these. Steps first to last touch it, unless there are none.
	steps   []int
	written bool
	offset  int64 // within its part of the graph's memory
	slot    int   // of an input or an output, in graphPlan.bound
	// zeroed is set for a temp whose first step reads it, and accumulates if that writes it too.
	zeroed, accumulates bool
	updated             bool // it is an input or an external buffer that its first step reads

	given any  // by the present run, to an input or an output
	moved bool // an input or an output, since the run before
}

// isBound reports whether each run gives it a buffer.
func (st *storage) isBound() bool { return st.role == roleInput || st.role == roleOutput }

// Graph returns the one that the tensor is of.
func (t *Tensor) Graph() *Graph { return t.graph }

// IsSymbol makes it a device.Symbol.
func (*Tensor) IsSymbol() {}

func (t *Tensor) Type() base.DType { return t.dtype }

func (t *Tensor) Shape() []int { return t.shape.Max() }

// Sizes returns the shape, in terms of the graph's dimensions.
func (t *Tensor) Sizes() tensor.Shape { return t.shape }

func (t *Tensor) Dims() []*Dim { return slices.Clone(t.dims) }

func (t *Tensor) String() string { return "tensor " + t.describe() }

func (t *Tensor) describe() string { return t.dtype.String() + t.shape.String() }

func (t *Tensor) Extent() (extent Extent, err error) {
	err = t.graph.do(context.Background(), building, func() error {
		count := t.shape.Count()
		if extent.Known = device.Threads(count.Max()); !count.IsFixed() {
			extent = extent.Along(0, t.graph.dimOf(count))
		}
		return nil
	})
	return extent, err
}

func (t *Tensor) View(offset int, shape []any, dtype base.DType) (view *Tensor, err error) {
	err = t.graph.do(context.Background(), building, func() error {
		axes, err := t.graph.axesOf(shape)
		if err == nil {
			view, err = t.view(offset, axes, dtype)
		}
		return err
	})
	return view, err
}

func (t *Tensor) view(offset int, axes tensor.Shape, dtype base.DType) (*Tensor, error) {
	if dtype == base.NoType {
		dtype = t.dtype
	}
	view, err := t.graph.newTensor(t.storage, dtype, axes)
	if err != nil {
		return nil, err
	}
	view.parent, view.offset, view.start = t, offset, t.start+int(base.BytesOf(t.dtype, offset))
	if err := view.followParent(); err != nil {
		return nil, err
	}
	t.graph.views = append(t.graph.views, view)
	return view, nil
}

// resize gives the tensor the dimensions' present values.
func (t *Tensor) resize() {
	if t.dims == nil {
		return // an external buffer, whose shape is not its own
	}
	t.now.Resize(func(axis int) int {
		if dim := t.dims[axis]; dim != nil {
			return dim.now
		}
		return t.now.Axes()[axis]
	})
}

func (t *Tensor) followParent() error {
	t.resize()
	return t.now.Follow(&t.parent.now, t.offset)
}

// followAll is followParent for each view from the storage on.
func (t *Tensor) followAll() error {
	if t.parent == nil {
		return nil
	}
	if err := t.parent.followAll(); err != nil {
		return err
	}
	return t.followParent()
}
