package runtime

import (
	"github.com/gorun-gpu/gorun/internal/device"
	"github.com/gorun-gpu/gorun/internal/graph"
	sizes "github.com/gorun-gpu/gorun/internal/tensor"
)

// Tensor is an array in a graph: an input, an output, a constant, a temp, or a
// view of one.
type Tensor graph.Tensor

func (t *Tensor) inner() *graph.Tensor { return (*graph.Tensor)(t) }

func tensor(t *graph.Tensor, err error) (*Tensor, error) { return (*Tensor)(t), err }

// Input adds a tensor that each run binds to a buffer. An axis of its shape is an
// int or a *Dim, here and in Output, Temp and View.
func (g *Graph) Input(name string, dtype DType, shape ...any) (*Tensor, error) {
	return tensor(g.inner().Input(name, dtype, each(shape, innerArg)))
}

// Output adds a tensor that each run returns, in a buffer that was passed or in
// a new, zeroed one.
func (g *Graph) Output(name string, dtype DType, shape ...any) (*Tensor, error) {
	return tensor(g.inner().Output(name, dtype, each(shape, innerArg)))
}

// MarkOutput makes an output of a tensor that is already there, and returns it.
// A temp becomes the output itself. Anything else is copied to it at this point.
func (g *Graph) MarkOutput(name string, t *Tensor) (*Tensor, error) {
	return tensor(g.inner().MarkOutput(name, t.inner()))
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

// Temp adds a tensor in feature memory. Unless it is fixed, it starts each run as
// zeros if its first node is known to read it. Otherwise it is undefined until it
// is written, but shows nothing of a freed buffer.
func (g *Graph) Temp(options TempOptions, dtype DType, shape ...any) (*Tensor, error) {
	converted := graph.TempOptions{Name: options.Name, Fixed: options.Fixed, Memory: device.MemoryType(options.Memory)}
	return tensor(g.inner().Temp(converted, dtype, each(shape, innerArg)))
}

// Const adds a tensor in constant memory. Data is its little-endian bytes, which
// the graph copies. It is ErrOutOfMemory when the graph's constants pass the
// device's limit, or those of all its graphs that have not run pass twice that.
func (g *Graph) Const(dtype DType, shape []int, data []byte) (*Tensor, error) {
	return tensor(g.inner().Const(dtype, shape, data))
}

// Graph returns the one that the tensor is of.
func (t *Tensor) Graph() *Graph { return (*Graph)(t.inner().Graph()) }

// Type returns the type of the elements.
func (t *Tensor) Type() DType { return t.inner().Type() }

// Shape returns the size of each axis, with every dimension at its most.
func (t *Tensor) Shape() []int { return t.inner().Shape() }

// Dims returns, for each axis, the dimension that it follows, or nil.
func (t *Tensor) Dims() []*Dim {
	return each(t.inner().Dims(), func(d *graph.Dim) *Dim { return (*Dim)(d) })
}

// String describes the tensor, as "tensor f32[n, 64]".
func (t *Tensor) String() string { return t.inner().String() }

// Extent returns an extent of one thread for each element.
func (t *Tensor) Extent() (Extent, error) {
	extent, err := t.inner().Extent()
	return Extent{extent}, err
}

// View returns a tensor over some of the same memory, as Buffer.View does.
func (t *Tensor) View(offset int, shape []any, dtype DType) (*Tensor, error) {
	return tensor(t.inner().View(offset, each(shape, innerArg), dtype))
}

// Dim is a size that is known only when the graph runs.
type Dim graph.Dim

func (d *Dim) inner() *graph.Dim { return (*graph.Dim)(d) }

// Dim adds a size from 0 to most, which each run takes from the shapes of its
// inputs, or by name. It makes the graph dynamic; memory is planned for most.
func (g *Graph) Dim(name string, most int) (*Dim, error) { return g.DimBetween(name, 0, most) }

// DimBetween is Dim for a size that is never below least. Some models' shapes agree only then.
func (g *Graph) DimBetween(name string, least, most int) (*Dim, error) {
	d, err := g.inner().Dim(name, least, most)
	return (*Dim)(d), err
}

// Graph returns the one that the dimension is of.
func (d *Dim) Graph() *Graph { return (*Graph)(d.inner().Graph()) }

// Name returns the dimension's name, or its formula.
func (d *Dim) Name() string { return d.inner().Name() }

// Max returns the most that the dimension may be.
func (d *Dim) Max() int { return d.inner().Max() }

// Add returns the dimension d + other, where other is an int or a *Dim. Dimensions that
// algebra makes equal are the same one.
func (d *Dim) Add(other any) (*Dim, error) { return d.combine(sizes.Size.Add, other) }

// Sub returns the dimension d - other. A run in which it is a negative size is refused.
func (d *Dim) Sub(other any) (*Dim, error) { return d.combine(sizes.Size.Sub, other) }

// Mul returns the dimension d * other.
func (d *Dim) Mul(other any) (*Dim, error) { return d.combine(sizes.Size.Mul, other) }

func (d *Dim) combine(f func(a, b sizes.Size) sizes.Size, other any) (*Dim, error) {
	dim, err := d.inner().Combine(f, innerArg(other))
	return (*Dim)(dim), err
}

// Scalar is a number that is bound anew at each run.
type Scalar graph.Scalar

// Graph returns the one that the scalar is of.
func (s *Scalar) Graph() *Graph { return (*Graph)((*graph.Scalar)(s).Graph()) }

// Scalar adds a number that each run binds.
func (g *Graph) Scalar(name string, dtype DType) (*Scalar, error) {
	s, err := g.inner().Scalar(name, dtype)
	return (*Scalar)(s), err
}
