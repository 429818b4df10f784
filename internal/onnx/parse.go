package onnx

import (
	"math"
	"unsafe"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/gorun-gpu/gorun/internal/base"
	"github.com/gorun-gpu/gorun/internal/fileio"
)

// The numbers of fields are those of onnx.proto. A field that has no bearing on inference
// is passed over.

const (
	maxDepth = 64 // of graphs within each other
	// maxHeld bounds the memory of a model without its weights.
	maxHeld = 1 << 30
	// What a message takes in memory, and an item of a list, near enough.
	messageBytes, itemBytes = 384, 32
)

type parser struct {
	source
	folder *folder
	depth  int

	credit base.Credit
	held   int64
}

// charge reports whether so much more memory may be taken.
func (p *parser) charge(bytes int64) bool {
	if p.held += bytes; p.held > maxHeld {
		p.fail(base.Errorf(base.Unsupported, "apart from its weights it takes more than the limit of %s", base.FormatSize(maxHeld)))
	}
	if p.err == nil {
		p.err = p.credit.Take(bytes)
	}
	return p.err == nil
}

// in is deferred by what reads a named thing, and adds it to an error.
func (p *parser) in(what string, name *string) {
	if p.depth--; p.err != nil && *name != "" {
		p.err = base.Prefix(p.err, "%s %s", what, base.Quote(*name))
	}
}

// enter comes before in.
func (p *parser) enter() {
	if p.depth++; p.depth > 3*maxDepth { // a graph's depth has also a node and an attribute
		p.fail(base.Invalidf("graphs nest more than %d deep", maxDepth))
	}
	p.charge(messageBytes)
}

func (p *parser) text(f field) string {
	if !p.expect(f, protowire.BytesType) || !p.charge(itemBytes+f.size()) || f.size() == 0 {
		return ""
	}
	data := make([]byte, f.size())
	if n := copy(data, p.peek(f.extent)); n < len(data) {
		p.read(data[n:], f.at+int64(n))
	}
	return unsafe.String(unsafe.SliceData(data), len(data))
}

func (p *parser) domain(f field) string {
	if name := p.text(f); name != "ai.onnx" {
		return name
	}
	return ""
}

func (p *parser) model(m *Model, size int64) error {
	whole := field{wire: protowire.BytesType, extent: extent{0, size, size}}
	m.Opsets, m.Functions = map[string]int64{}, map[Operator]*Function{}
	var irVersion int64
	for f := range p.fields(whole) {
		switch f.number {
		case 1:
			irVersion = p.integer(f)
		case 2:
			m.Producer = p.text(f)
		case 7:
			if m.Graph != nil {
				p.fail(base.Invalidf("got a second graph at byte %d, want one", f.at))
			}
			m.Graph = p.graph(f)
		case 8:
			p.opset(f, m.Opsets)
		case 25:
			p.function(f, m.Functions)
		}
	}
	switch kind := base.KindOf(p.err); {
	case irVersion == 0 && m.Graph == nil && (kind == "" || kind == base.InvalidArgument):
		start := make([]byte, min(size, 32))
		p.read(start, 0)
		return fileio.NotA("valid ONNX", start)
	case p.err != nil:
		return p.err
	case m.Graph == nil || len(m.Opsets) == 0:
		return base.Invalidf("it has no graph, or names no operator set: it is cut short, or no ONNX model")
	}
	return nil
}

func (p *parser) opset(message field, into map[string]int64) {
	var domain string
	var version int64
	for f := range p.fields(message) {
		switch f.number {
		case 1:
			domain = p.domain(f)
		case 2:
			version = p.integer(f)
		}
	}
	into[domain] = max(into[domain], version)
}

func (p *parser) entry(message field, into map[string]string) {
	var pair [3]string
	for f := range p.fields(message) {
		if f.number <= 2 {
			pair[f.number] = p.text(f)
		}
	}
	p.charge(2 * itemBytes)
	into[pair[1]] = pair[2]
}

func (p *parser) graph(message field) *Graph {
	g := new(Graph)
	p.enter()
	defer p.in("graph", &g.Name)
	for f := range p.fields(message) {
		switch f.number {
		case 1:
			g.Nodes = append(g.Nodes, p.node(f))
		case 2:
			g.Name = p.text(f)
		case 5:
			g.Initializers = append(g.Initializers, p.tensor(f))
		case 11:
			g.Inputs = append(g.Inputs, p.value(f))
		case 12:
			g.Outputs = append(g.Outputs, p.value(f))
		case 15:
			p.fail(errSparse)
		}
	}
	return g
}

var errSparse = base.Errorf(base.Unsupported, "got a sparse tensor, want dense ones")

func (p *parser) node(message field) *Node {
	n := &Node{Attributes: map[string]any{}}
	p.enter()
	defer p.in("node", &n.Name)
	for f := range p.fields(message) {
		switch f.number {
		case 1:
			n.Inputs = append(n.Inputs, p.text(f))
		case 2:
			n.Outputs = append(n.Outputs, p.text(f))
		case 3:
			n.Name = p.text(f)
		case 4:
			n.Operator.Name = p.text(f)
		case 5:
			p.attribute(f, n.Attributes)
		case 7:
			n.Operator.Domain = p.domain(f)
		case 8:
			n.Operator.Overload = p.text(f)
		}
	}
	if n.Operator.Name == "" {
		p.fail(base.Invalidf("the node at byte %d names no operator", message.at))
	}
	return n
}

// attribute keeps the value that the type names. A writer may leave out one that is zero.
func (p *parser) attribute(message field, into map[string]any) {
	var (
		name, reference string
		code            int64
		values          = [...]any{1: float32(0), 2: int64(0), 3: "", 14: nil} // by the type's code
		floats          = []float32{}
		integers        = []int64{}
		texts           = []string{}
		tensors         = []*Tensor{}
		graphs          = []*Graph{}
		types           = []*Type{}
	)
	p.enter()
	defer p.in("attribute", &name)
	for f := range p.fields(message) {
		switch f.number {
		case 1:
			name = p.text(f)
		case 2:
			p.expect(f, protowire.Fixed32Type)
			values[1] = math.Float32frombits(uint32(f.bits))
		case 3:
			values[2] = p.integer(f)
		case 4:
			values[3] = p.text(f)
		case 5:
			values[4] = p.tensor(f)
		case 6:
			values[5] = p.graph(f)
		case 7:
			for bits := range p.numbers(f, protowire.Fixed32Type) {
				p.charge(8)
				floats = append(floats, math.Float32frombits(uint32(bits)))
			}
		case 8:
			for bits := range p.numbers(f, protowire.VarintType) {
				p.charge(16)
				integers = append(integers, int64(bits))
			}
		case 9:
			texts = append(texts, p.text(f))
		case 10:
			tensors = append(tensors, p.tensor(f))
		case 11:
			graphs = append(graphs, p.graph(f))
		case 14:
			values[13] = p.valueType(f)
		case 15:
			types = append(types, p.valueType(f))
		case 20:
			code = p.integer(f)
		case 21:
			reference = p.text(f)
		case 22, 23:
			p.fail(errSparse)
		}
	}
	values[6], values[7], values[8], values[9], values[10], values[14] = floats, integers, texts, tensors, graphs, types
	switch _, repeated := into[name]; {
	case repeated:
		p.fail(base.Invalidf("it is given twice"))
	case reference != "":
		into[name] = Reference(reference)
	case code < 0 || code >= int64(len(values)) || values[code] == nil:
		p.fail(base.Invalidf("it has no value of its type, %d", code))
	default:
		into[name] = values[code]
	}
}

func (p *parser) function(message field, into map[Operator]*Function) {
	var o Operator
	fn := &Function{Body: new(Graph), Opsets: map[string]int64{}, Attributes: map[string]any{}}
	p.enter()
	defer p.in("function", &o.Name)
	for f := range p.fields(message) {
		switch f.number {
		case 1:
			o.Name = p.text(f)
		case 4:
			fn.Body.Inputs = append(fn.Body.Inputs, Value{Name: p.text(f)})
		case 5:
			fn.Body.Outputs = append(fn.Body.Outputs, Value{Name: p.text(f)})
		case 6:
			fn.Attributes[p.text(f)] = nil
		case 7:
			fn.Body.Nodes = append(fn.Body.Nodes, p.node(f))
		case 9:
			p.opset(f, fn.Opsets)
		case 10:
			o.Domain = p.domain(f)
		case 11:
			p.attribute(f, fn.Attributes)
		case 13:
			o.Overload = p.text(f)
		}
	}
	if into[o] != nil {
		p.fail(base.Invalidf("it is defined twice"))
	}
	into[o] = fn
}

func (p *parser) value(message field) (v Value) {
	p.enter()
	defer p.in("value", &v.Name)
	for f := range p.fields(message) {
		switch f.number {
		case 1:
			v.Name = p.text(f)
		case 2:
			v.Type = p.valueType(f)
		}
	}
	return v
}

var kinds = map[protowire.Number]Kind{1: TensorKind, 4: SequenceKind, 5: MapKind, 8: SparseKind, 9: OptionalKind}

func (p *parser) valueType(message field) *Type {
	t := new(Type)
	p.charge(messageBytes)
	for form := range p.fields(message) {
		kind, known := kinds[form.number]
		if !known {
			continue
		}
		if *t = (Type{Kind: kind}); kind != TensorKind {
			continue
		}
		for f := range p.fields(form) {
			switch f.number {
			case 1:
				t.Element = Element(p.integer(f))
			case 2:
				t.Shape = p.axes(f)
			}
		}
	}
	return t
}

// axes takes a negative size for an unknown one, as some exporters mean it.
func (p *parser) axes(message field) []Axis {
	shape := []Axis{}
	for dimension := range p.fields(message) {
		if dimension.number != 1 {
			continue
		}
		axis := Axis{Size: -1}
		for f := range p.fields(dimension) {
			switch f.number {
			case 1:
				axis = Axis{Size: max(p.integer(f), -1)}
			case 2:
				axis = Axis{Size: -1, Name: p.text(f)}
			}
		}
		p.charge(2 * itemBytes)
		shape = append(shape, axis)
	}
	return shape
}
