package graph

import (
	"context"
	"reflect"

	"github.com/gorun-gpu/gorun/internal/base"
	"github.com/gorun-gpu/gorun/internal/device"
	"github.com/gorun-gpu/gorun/internal/tensor"
)

// Dim is a size that is known only when the graph runs. It is declared, or follows from those that are.
type Dim struct {
	graph *Graph
	size  tensor.Size
	// now is its value in the present run, or before the first its most. So is boxed, for launches.
	now   int
	boxed any
	// The rest is for one that is declared.
	name string
	// shaped lists the inputs and the outputs that have it in their shapes. Compile sets it.
	shaped []*storage
	given  any // by the present run
}

func (g *Graph) Dim(name string, least, most int) (*Dim, error) {
	dim := &Dim{graph: g, name: name}
	err := g.do(context.Background(), building, func() error {
		if most < 1 || most > base.MaxSize {
			return base.Invalidf("dimension %s: got the max %d, want 1 to 2^53", base.Quote(name), most)
		}
		if least < 0 || least > most {
			return base.Invalidf("dimension %s: got the min %d, want 0 to its max, %d", base.Quote(name), least, most)
		}
		if err := g.claimName(name, &dim.given); err != nil {
			return err
		}
		dim.size = tensor.Dimension(len(g.dims), name, least, most)
		g.dims = append(g.dims, dim)
		g.addDim(dim)
		return nil
	})
	if err != nil {
		return nil, err
	}
	return dim, nil
}

// dimOf returns the one dimension that stands for a size.
func (g *Graph) dimOf(size tensor.Size) *Dim {
	var room [128]byte
	dim := g.sized[string(size.AppendKey(room[:0]))]
	if dim == nil {
		dim = &Dim{graph: g, size: size}
		g.addDim(dim)
	}
	return dim
}

func (g *Graph) addDim(dim *Dim) {
	dim.now = dim.size.Max()
	dim.boxed, g.sized[string(dim.size.AppendKey(nil))], g.allDims = dim.now, dim, append(g.allDims, dim)
}

// evaluate gives each dimension its value under the binding, once for all the tensors and steps that have it.
func (g *Graph) evaluate() {
	for _, dim := range g.allDims {
		if value := g.binding.Value(dim.size); value != dim.now {
			dim.now, dim.boxed = value, value
		}
	}
}

// size is a dimension, or with none a fixed number.
type size struct {
	dim   *Dim
	fixed int
}

func (g *Graph) follower(n tensor.Size) size {
	if n.IsFixed() {
		return size{fixed: n.Max()}
	}
	return size{dim: g.dimOf(n)}
}

func (s size) now() int {
	if s.dim == nil {
		return s.fixed
	}
	return s.dim.now
}

// sizeOf reads an int or a dimension.
func (g *Graph) sizeOf(arg any) (tensor.Size, error) {
	dim, isDim := arg.(*Dim)
	switch v := reflect.ValueOf(arg); {
	case isDim && (dim == nil || dim.graph != g):
		return tensor.Size{}, errForeign(dim, "dimension")
	case isDim:
		return dim.size, nil
	case v.CanInt() && v.Int() >= -base.MaxSize && v.Int() <= base.MaxSize:
		return tensor.Fixed(int(v.Int())), nil
	}
	return tensor.Size{}, base.Invalidf("got %s as a size, want a whole number within 2^53 or a dimension", device.DescribeArg(arg))
}

// Combine returns the dimension that f makes of this one and another, or an int.
func (d *Dim) Combine(f func(a, b tensor.Size) tensor.Size, other any) (dim *Dim, err error) {
	if d == nil {
		return nil, device.NilError("dimension")
	}
	err = d.graph.do(context.Background(), building, func() error {
		size, err := d.graph.sizeOf(other)
		if err != nil {
			return err
		}
		if size = f(d.size, size); size.Max() > base.MaxSize || size.Min() < -base.MaxSize {
			return base.Invalidf("got the dimension %s, which may pass 2^53", size)
		}
		dim = d.graph.dimOf(size)
		return nil
	})
	return dim, err
}

// Graph returns the one that the dimension is of.
func (d *Dim) Graph() *Graph { return d.graph }

// IsSymbol makes it a device.Symbol.
func (*Dim) IsSymbol() {}

func (d *Dim) Name() string { return d.size.String() }

func (d *Dim) Max() int { return d.size.Max() }

// Scalar is a number that is bound anew at each run.
type Scalar struct {
	graph  *Graph
	name   string
	number int
	dtype  base.DType
	value  any    // a float64, int64 or uint64
	bits   uint64 // the value as an element of dtype
	steps  []int
	given  any // by the present run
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
		s.number, g.scalars = len(g.scalars), append(g.scalars, s)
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
			known.Resolve(axis, dim.now)
		}
	}
	return known
}
