// Package onnx reads ONNX files. A model that it returns is sound: each name is defined
// once, nodes come after what they read, no function calls itself, and the files hold
// each tensor's data, which stays there until it is opened.
//
// A damaged file is InvalidArgument, and a sound one that gorun cannot read is Unsupported.
package onnx

import (
	"context"
	"io/fs"

	"github.com/gorun-gpu/gorun/internal/base"
	"github.com/gorun-gpu/gorun/internal/fileio"
)

// Model keeps its file open until Close.
type Model struct {
	Producer string
	// Opsets has the version of each domain. ONNX's own domain is "", here and in nodes.
	Opsets    map[string]int64
	Graph     *Graph
	Functions map[Operator]*Function

	file fs.File
}

// Close ends the reading of the model's tensors.
func (m *Model) Close() error { return m.file.Close() }

// Graph is a model's, or the body of a node such as If.
type Graph struct {
	Name  string
	Nodes []*Node
	// An input that is also among the Initializers has that as its default.
	Inputs, Outputs []Value
	Initializers    []*Tensor
	// Captures lists the names that it reads from the graphs around it.
	Captures []string
}

// Operator names what a node does, which may be a function of the model's.
type Operator struct{ Domain, Name, Overload string }

func (o Operator) String() string {
	name := o.Name
	if o.Domain != "" {
		name = o.Domain + "." + name
	}
	if o.Overload != "" {
		name += ":" + o.Overload
	}
	return name
}

// Node has "" for an input or an output that is left out.
type Node struct {
	Name            string
	Operator        Operator
	Inputs, Outputs []string
	// Attributes are each a float32, an int64, a string, a *Tensor, a *Graph or a *Type, or
	// a slice of one of those. Within a function one may be a Reference.
	Attributes map[string]any
}

// Reference stands for the attribute of that name of the node that calls the function.
type Reference string

// Function is an operator that the model defines by others.
type Function struct {
	// Body has no types for its inputs and outputs.
	Body   *Graph
	Opsets map[string]int64
	// Attributes has the default of each, or nil where there is none.
	Attributes map[string]any
}

// Value is a name with its type, which is nil where the file gives none.
type Value struct {
	Name string
	Type *Type
}

// Kind says what a value is.
type Kind string

// The kinds.
const (
	TensorKind   Kind = "tensor"
	SparseKind   Kind = "sparse tensor"
	SequenceKind Kind = "sequence"
	OptionalKind Kind = "optional"
	MapKind      Kind = "map"
)

// Type is that of a value. Its Kind is empty if it is none of those above.
type Type struct {
	Kind Kind
	// These are a tensor's. Shape is nil where not even the rank is known.
	Element Element
	Shape   []Axis
}

// Axis has a Size, or else -1 and maybe a Name.
type Axis struct {
	Size int64
	Name string
}

// Open reads a model. With a nil fsys, path is the operating system's. Its tensors can be
// read until ctx ends. Unless hold is nil, it is asked ahead for the memory that the model
// takes, in pieces, and may refuse. The caller adds the path to an error.
func Open(ctx context.Context, fsys fs.FS, path string, hold func(bytes int64) error) (*Model, error) {
	f, size, err := fileio.OpenRegular(fsys, path)
	if err != nil {
		return nil, err
	}
	p := &parser{credit: base.Credit{Hold: hold}, folder: &folder{ctx: ctx, fsys: fsys, model: path}}
	m := &Model{file: f}
	if p.file, err = fileio.RandomAccess(ctx, f, size, p.credit.Take); err == nil {
		err = p.model(m, size)
	}
	if err == nil {
		err = m.resolve(ctx)
	}
	if err != nil {
		_ = f.Close()
		if ctx.Err() != nil {
			err = base.FromContext(ctx)
		}
		return nil, err
	}
	return m, nil
}
