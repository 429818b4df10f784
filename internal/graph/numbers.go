package graph

import (
	"context"

	"github.com/gorun-gpu/gorun/internal/base"
	"github.com/gorun-gpu/gorun/internal/device"
)

// Dim is a size that is known only when the graph runs.
type Dim struct {
	graph      *Graph
	name       string
	max, value int
	// derive is set for a size that follows from other dimensions, and never falls
	// when they rise.
	derive func() int
	key    string // of a derived size in Graph.keyed
	// shaped lists the inputs and the outputs that have it in their shapes. Compile sets it.
	shaped []*storage
	given  any // by the present run
}

func (g *Graph) Dim(name string, most int) (*Dim, error) {
	dim := &Dim{graph: g, name: name, max: most, value: most}
	err := g.do(context.Background(), building, func() error {
		if most < 1 || most > base.MaxSize {
			return base.Invalidf("dimension %s: got the max %d, want 1 to 2^53", base.Quote(name), most)
		}
		if err := g.claimName(name, &dim.given); err != nil {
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

// Graph returns the one that the dimension is of.
func (d *Dim) Graph() *Graph { return d.graph }

// IsSymbol makes it a device.Symbol.
func (*Dim) IsSymbol() {}

func (d *Dim) Name() string { return d.name }

func (d *Dim) Max() int { return d.max }

// Scalar is a number that is bound anew at each run.
type Scalar struct {
	graph *Graph
	name  string
	dtype base.DType
	value any    // a float64, int64 or uint64
	bits  uint64 // the value as an element of dtype
	steps []int
	given any // by the present run
}

func (g *Graph) Scalar(name string, dtype base.DType) (*Scalar, error) {
	s := &Scalar{graph: g, name: name, dtype: dtype, value: float64(0)}
	err := g.do(context.Background(), building, func() error {
		if _, err := base.Elements(dtype, nil); err != nil {
			return err
		}
		if err := g.claimName(name, &s.given); err != nil {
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

// Graph returns the one that the scalar is of.
func (s *Scalar) Graph() *Graph { return s.graph }

// IsSymbol makes it a device.Symbol.
func (*Scalar) IsSymbol() {}

// Extent is a launch's, where axes may follow dimensions.
type Extent struct {
	// Known is what a stream takes, which refuses it if an axis does follow one.
	Known device.Extent
	dims  [3]*Dim
}

func (e Extent) Along(axis int, dim *Dim) Extent {
	if dim == nil || axis < 0 || axis >= len(e.dims) {
		e.Known = e.Known.Along(-1)
		return e
	}
	e.Known, e.dims[axis] = e.Known.Along(axis), dim
	return e
}

// resolve gives the extent its dimensions' present values.
func (e *Extent) resolve() device.Extent {
	known := e.Known
	for axis, dim := range e.dims {
		if dim != nil {
			known.Resolve(axis, dim.value)
		}
	}
	return known
}
