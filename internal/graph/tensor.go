package graph

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/gorun-gpu/gorun/internal/base"
	"github.com/gorun-gpu/gorun/internal/device"
	"github.com/gorun-gpu/gorun/internal/driver"
)

// Tensor is an array in a graph: an input, an output, a constant, a temp, or a
// view of one.
type Tensor struct {
	graph   *Graph
	storage *storage
	dtype   base.DType
	axes    []axis
	// A view starts at element offset of its parent.
	parent *Tensor
	offset int
	// now is the tensor in the present run. Before the first it has the largest
	// shape, and an offset but no memory.
	now device.Buffer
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

// Graph returns the one that the tensor is of.
func (t *Tensor) Graph() *Graph { return t.graph }

// IsSymbol makes it a device.Symbol.
func (*Tensor) IsSymbol() {}

func (t *Tensor) Type() base.DType { return t.dtype }

func (t *Tensor) Shape() []int {
	shape := make([]int, len(t.axes))
	for i, a := range t.axes {
		shape[i] = a.n
	}
	return shape
}

func (t *Tensor) Dims() []*Dim {
	dims := make([]*Dim, len(t.axes))
	for i, a := range t.axes {
		dims[i] = a.dim
	}
	return dims
}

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

func (t *Tensor) Extent() (extent Extent, err error) {
	err = t.graph.do(context.Background(), building, func() error {
		extent.Known = device.Threads(elements(t.axes))
		if slices.ContainsFunc(t.axes, func(a axis) bool { return a.dim != nil }) {
			extent = extent.Along(0, t.graph.derivedDim("#"+t.describe(), func() int { return elements(t.axes) }))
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

func (t *Tensor) view(offset int, axes []axis, dtype base.DType) (*Tensor, error) {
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
func (t *Tensor) resize() { t.now.Resize(func(i int) int { return t.axes[i].value() }) }

func (t *Tensor) followParent() error {
	t.resize()
	return t.now.Follow(&t.parent.now, t.offset)
}
