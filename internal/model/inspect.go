package model

import (
	"cmp"
	"context"
	"io/fs"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/gorun-gpu/gorun/internal/base"
	"github.com/gorun-gpu/gorun/internal/device"
	"github.com/gorun-gpu/gorun/internal/graph"
)

// String returns the size, or else the name, or else "?".
func (a Axis) String() string {
	if a.Size >= 0 {
		return strconv.Itoa(a.Size)
	}
	return cmp.Or(a.Name, "?")
}

// String returns the type and the shape, as "i64[batch, 128]".
func (p Port) String() string {
	dtype, axes := "any type ", []string{"..."}
	if p.Type != base.NoType {
		dtype = p.Type.String()
	}
	if p.Shape != nil {
		axes = each(p.Shape, Axis.String)
	}
	return dtype + "[" + strings.Join(axes, ", ") + "]"
}

// Report is what a model is, and what it needs.
type Report struct {
	Producer        string
	Opsets          map[string]int64
	Inputs, Outputs []Port
	// Missing lists all that gorun lacks for it. If there is any, the rest is not set.
	Missing []string
	Weights int64
	// Unplanned says why the rest is not set, if it is not.
	Unplanned string
	// Shapes has the outputs' own, and Passed the bytes of those and the inputs.
	Shapes   [][]int
	Passed   int64
	Features graph.Summary
}

// Inspect reads a model, and plans it for a device and the sizes of its named axes. It allocates nothing there.
func Inspect(ctx context.Context, dev *device.Device, fsys fs.FS, path string, options Options, dims map[string]int) (r *Report, err error) {
	defer func() { err = base.Prefix(err, "%s", path) }()
	defer catch(&err)
	s := check(open(ctx, fsys, path, options))
	defer s.file.Close()
	g := s.file.Graph
	r = &Report{Producer: s.file.Producer, Opsets: s.file.Opsets, Inputs: portsOf(g, g.Inputs), Outputs: portsOf(nil, g.Outputs), Missing: s.missing()}
	inputs, unsized := sized(r.Inputs, dims)
	if len(r.Missing) > 0 {
		return r, nil
	}
	p := check(newProgram(ctx, s, options.DType, dev.Core().Card().Gang))
	for _, w := range p.weights {
		r.Weights += w.bytes()
	}
	if len(unsized) > 0 {
		r.Unplanned = "give --dim NAME=N for " + strings.Join(unsized, ", ")
		return r, nil
	}
	if p.random {
		inputs = append(inputs, newSeed())
	}
	asked := false
	if err := r.plan(ctx, dev, p, inputs, func(*array) []any { asked = true; panic(refusal{base.Unavailable}) }); asked {
		r.Unplanned = "its data decides its shapes"
	} else if err != nil {
		return nil, err
	}
	return r, nil
}

// sized returns an array for each input, and the axes that dims lacks. One with no name is called as in "x.0".
func sized(ports []Port, dims map[string]int) (inputs []*array, unsized []string) {
	var names []string
	for _, port := range ports {
		a := &array{dtype: port.Type, input: port.Name}
		if port.Shape == nil || port.Type == base.NoType {
			unsized = append(unsized, "the input "+port.Name+", whose axes the file does not list")
		}
		for i, axis := range port.Shape {
			if axis.Size < 0 {
				if axis.Name == "" {
					axis.Name = port.Name + "." + strconv.Itoa(i)
				}
				size, ok := dims[axis.Name]
				if axis.Size, names = size, append(names, axis.Name); !ok && !slices.Contains(unsized, axis.Name) {
					unsized = append(unsized, axis.Name)
				}
			}
			a.shape = sizes(a.shape, axis.Size)
		}
		inputs = append(inputs, a)
	}
	for _, name := range slices.Sorted(maps.Keys(dims)) {
		if !slices.Contains(names, name) {
			must(&base.SetupError{Err: base.Unknown("axis", name, slices.Compact(slices.Sorted(slices.Values(names))))})
		}
	}
	return inputs, unsized
}

func (r *Report) plan(ctx context.Context, dev *device.Device, p *program, inputs []*array, ask func(*array) []any) (err error) {
	defer catch(&err)
	outputs := p.translate(ctx, inputs, ask)
	g := check(graph.New(dev, ""))
	defer g.Free()
	compile(ctx, g, inputs, outputs, func(w *weight) any { return declare(g, "weight "+strconv.Itoa(w.number), w.array) })
	for _, a := range slices.Concat(inputs, outputs) {
		r.Passed += a.bytes()
	}
	r.Shapes, r.Features = each(outputs, func(a *array) []int { return a.shape.Max() }), check(g.Summary())
	return nil
}
