package model

import (
	"cmp"
	"context"
	"math"
	"slices"
	"strings"

	"github.com/gorun-gpu/gorun/internal/base"
	"github.com/gorun-gpu/gorun/internal/fileio"
	"github.com/gorun-gpu/gorun/internal/onnx"
	"github.com/gorun-gpu/gorun/internal/tensor"
)

// What depends only on the file is translated once, and what is worth keeping of it becomes the model's
// weights. All its graphs read those where they lie, so a graph for another shape takes no more of them.

// program is a model with no device. It never changes once it is made.
type program struct {
	inputs, outputs []Port
	// narrow is the type that floats are stored and computed in, or NoType for their own.
	narrow    base.DType
	functions map[onnx.Operator]*onnx.Function
	tensors   map[*onnx.Tensor]*array
	// constants has the values that no input decides, and rest the nodes for the others.
	constants *scope
	rest      []*onnx.Node
	weights   []*weight
	bytes     int64
	// random is set if it draws numbers.
	random bool
}

// weight is one of a model's buffers, which holds the elements of an array.
type weight struct {
	number int
	*array
}

// stored returns the type that stands for one of the file's.
func (p *program) stored(t base.DType) base.DType {
	if p.narrow != base.NoType && t.IsFloat() && t.Size() > 1 {
		return p.narrow
	}
	return t
}

// saturated keeps a finite number finite in a type. A mask often has the least f32, and a row of infinities would give NaN.
func saturated(v float64, t base.DType) float64 {
	if most := greatest[t]; most != 0 && math.Abs(v) > most && !math.IsInf(v, 0) {
		return math.Copysign(most, v)
	}
	return v
}

var greatest = [math.MaxUint8 + 1]float64{base.F16: 65504, base.BF16: 0x1.fep127, base.F32: math.MaxFloat32, base.F8E4M3: 448, base.F8E5M2: 57344}

func (p *program) translation(ctx context.Context, ask func(*array) []any) *translation {
	return &translation{program: p, ctx: ctx, ask: ask, answers: map[*array][]any{}, narrowed: map[*array]*array{}}
}

// translate returns the outputs for some inputs, after which may come a seed.
func (p *program) translate(ctx context.Context, inputs []*array, ask func(*array) []any) []*array {
	t, s := p.translation(ctx, ask), p.constants.inner()
	for i, port := range p.inputs {
		s.values[port.Name] = inputs[i].cast(p.stored(cmp.Or(port.Type, inputs[i].dtype)))
	}
	if len(inputs) > len(p.inputs) {
		t.seed = inputs[len(p.inputs)]
	}
	for _, n := range p.rest {
		t.node(n, s)
	}
	return each(p.outputs, func(port Port) *array {
		a := s.find(port.Name)
		if a == nil || a.items != nil {
			unsupported("the output %s is no tensor", base.Quote(port.Name))
		} else if port.Type != base.NoType && a.dtype != p.stored(port.Type) && (!a.dtype.IsFloat() || !port.Type.IsFloat()) {
			invalid("the output %s is %s, but the model declares %s", base.Quote(port.Name), a, port.Type)
		} else if port.Type != base.NoType {
			a = a.cast(port.Type)
		}
		return a
	})
}

func portsOf(g *onnx.Graph, values []onnx.Value) (ports []Port) {
	for _, v := range values {
		port := Port{Name: v.Name}
		if v.Type != nil {
			if port.Type = v.Type.Element.DType(); v.Type.Shape != nil {
				port.Shape = each(v.Type.Shape, func(a onnx.Axis) Axis { return Axis{int(a.Size), a.Name} })
			}
		}
		if g == nil || !isInitialized(g, v) {
			ports = append(ports, port)
		}
	}
	return ports
}

// newProgram reads a file's small tensors, and works out which weights it has. Nothing is lacking for it.
func newProgram(ctx context.Context, s *survey, narrow base.DType, gang int) (p *program, err error) {
	defer catch(&err)
	file := s.file
	p = &program{
		inputs: portsOf(file.Graph, file.Graph.Inputs), outputs: portsOf(nil, file.Graph.Outputs), narrow: narrow, bytes: s.bytes, random: s.random, functions: file.Functions,
		tensors: map[*onnx.Tensor]*array{}, constants: &scope{values: map[string]*array{}, opsets: file.Opsets},
	}
	for _, t := range s.tensors {
		must(base.FromContext(ctx))
		p.tensors[t] = p.arrayOf(t)
	}
	for _, t := range file.Graph.Initializers {
		p.constants.values[t.Name] = p.tensors[t]
		delete(p.tensors, t)
	}
	p.separate(ctx, needed(file.Graph))
	r := rewriter{program: p}
	r.foldBatchNorms()
	r.joinSiblings()
	r.sumColumns()
	r.markStrips(gang)

	// From here on, only what the other nodes read is kept.
	all, seen := p.constants.values, map[*array]bool{}
	p.constants.values = map[string]*array{}
	for _, name := range p.namesRead() {
		if a := all[name]; a != nil {
			p.constants.values[name] = a
			p.settle(a, seen)
		}
	}
	for _, t := range s.tensors {
		if a := p.tensors[t]; a != nil {
			p.settle(a, seen)
		}
	}
	p.order()
	return p, nil
}

// reads lists the values that a node takes, also within its graphs.
func reads(n *onnx.Node) []string {
	names := slices.Clone(n.Inputs)
	for _, v := range n.Attributes {
		if g, ok := v.(*onnx.Graph); ok {
			names = append(names, g.Captures...)
		}
	}
	slices.Sort(names[len(n.Inputs):])
	return names
}

// namesRead has a name once for each time that a node or an output takes it.
func (p *program) namesRead() []string {
	names := each(p.outputs, func(port Port) string { return port.Name })
	for _, n := range p.rest {
		names = append(names, reads(n)...)
	}
	return names
}

// needed returns the nodes that lead to an output.
func needed(g *onnx.Graph) (nodes []*onnx.Node) {
	wanted := map[string]bool{}
	for _, v := range g.Outputs {
		wanted[v.Name] = true
	}
	for _, n := range slices.Backward(g.Nodes) {
		if slices.ContainsFunc(n.Outputs, func(name string) bool { return name != "" && wanted[name] }) {
			nodes = append(nodes, n)
			for _, name := range reads(n) {
				wanted[name] = true
			}
		}
	}
	slices.Reverse(nodes)
	return nodes
}

// separate translates the nodes that read only constants. One that fails is left to each trace, which has a device to ask.
func (p *program) separate(ctx context.Context, nodes []*onnx.Node) {
	t := p.translation(ctx, func(*array) []any { panic(refusal{base.Unavailable}) })
	try := func(n *onnx.Node) (err error) {
		defer catch(&err)
		t.node(n, p.constants)
		return nil
	}
	for _, n := range nodes {
		if slices.ContainsFunc(reads(n), func(name string) bool { return name != "" && p.constants.values[name] == nil }) || try(n) != nil {
			p.rest = append(p.rest, n)
		} else if value, ok := n.Attributes["value"].(*onnx.Tensor); ok && n.Operator.Name == "Constant" {
			delete(p.tensors, value)
		}
	}
	must(base.FromContext(ctx))
}

func (p *program) arrayOf(t *onnx.Tensor) *array {
	own, shape := t.Element.DType(), tensor.ShapeOf(t.Shape...)
	a := &array{dtype: p.stored(own), shape: shape, file: t}
	if own == base.NoType {
		own, a.dtype, a.shape = base.U8, base.U8, sizes(int(t.Size))
	}
	if a.shape.Count().Max() > mostKnown {
		a.source = a.bytes()
	} else {
		bytes := make([]byte, t.Size)
		r, err := t.Open()
		must(err)
		defer r.Close()
		must(fileio.ReadFull(r, bytes))
		a.file, a.data = nil, decodeAll(own, bytes)
		for i := 0; own != a.dtype && i < len(a.data); i++ {
			a.data[i] = saturated(a.data[i].(float64), a.dtype)
		}
	}
	if t.Element == int4 || t.Element == uint4 {
		if a = unpacked(a, 4).slice(0, 0, shape.Count()).reshape(shape); t.Element == int4 {
			a = binary("bitwise_xor", a, 8).cast(base.I8).sub(8)
		}
		a.nibbles = true
	}
	return a
}

// unpacked returns the fields of so many bits that the bytes along the last axis hold, the lowest first.
func unpacked(bytes *array, bits int) *array {
	if bits == 8 {
		return bytes
	}
	shifts := count(tensor.Fixed(8 / bits)).mul(bits).cast(base.U8)
	fields := binary("bitwise_and", op("bitwise_right_shift", bytes.withAxis(bytes.rank()), shifts), 1<<bits-1)
	return fields.reshape(bytes.shape.With(bytes.rank()-1, bytes.last().Times(8/bits)))
}

// order numbers the weights so that each comes after those that it is computed from.
func (p *program) order() {
	weights, seen := p.weights, map[*array]bool{}
	var visit func(a *array)
	visit = func(a *array) {
		switch {
		case seen[a]:
		case a.held != nil:
			visit(a.held.array)
			if a.held.number < 0 {
				a.held.number, p.weights = len(p.weights), append(p.weights, a.held)
			}
		case a.call != nil:
			for _, operand := range a.call.operands() {
				visit(operand)
			}
		}
		seen[a] = true
	}
	p.weights = nil
	for _, w := range weights {
		visit(&array{held: w})
	}
}

var movements = strings.Fields("reshape transpose slice broadcast_to flip")

// settle makes weights of a, or of what it comes from. A movement costs a graph nothing, and a result that is
// larger than its sources, as dequantised weights are, is not worth its memory.
func (p *program) settle(a *array, seen map[*array]bool) {
	if seen[a] || a.data != nil {
		return
	}
	seen[a] = true
	if a.sums != nil {
		p.settle(a.sums, seen)
	}
	const spare = 64 << 10
	switch from := a.source; {
	case a.items != nil:
		for _, item := range a.items {
			p.settle(item, seen)
		}
	case a.call != nil && (from == 0 || slices.Contains(movements, a.call.name) || a.is(bitCast) || a.bytes() > from+min(from/2, spare)):
		for _, operand := range a.call.operands() {
			p.settle(operand, seen)
		}
	default:
		held, back := new(*a).laidOut()
		w := &weight{-1, held}
		*a, p.weights = *back(&array{dtype: a.dtype, shape: held.shape, held: w, source: a.bytes(), sums: a.sums, nibbles: a.nibbles}), append(p.weights, w)
	}
}
