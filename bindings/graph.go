package bindings

import (
	lua "github.com/yuin/gopher-lua"

	"github.com/gorun-gpu/gorun/internal/device"
	"github.com/gorun-gpu/gorun/internal/fileio"
	"github.com/gorun-gpu/gorun/internal/graph"
	"github.com/gorun-gpu/gorun/runtime"
)

var graphClass = &class{name: "graph", short: "g"}

func init() {
	on := func(arguments int, f func(call, *runtime.Graph) int) method {
		return func(c call) int {
			g := self[*runtime.Graph](c, graphClass)
			c.atMost(1 + arguments)
			return f(c, g)
		}
	}
	adding := func(arguments int, f func(call, *runtime.Graph) int) method {
		return on(arguments, func(c call, g *runtime.Graph) int {
			results := f(c, g)
			c.weigh(g)
			return results
		})
	}
	setter := func(set func(*runtime.Graph, *runtime.Buffer) error) method {
		return on(1, func(c call, g *runtime.Graph) int {
			c.check(set(g, optional(c.arg(2, "memory"), value.buffer, nil)))
			return 0
		})
	}
	graphClass.methods = map[string]method{
		"input": adding(3, graphInput), "output": adding(3, graphOutput), "scalar": adding(2, graphScalar),
		"const": adding(3, graphConst), "temp": adding(3, graphTemp), "dim": adding(2, graphDim),
		"launch": func(c call) int { return graphLaunch(c, self[*runtime.Graph](c, graphClass)) },
		"copy":   adding(2, graphCopy), "compile": on(1, compileGraph),
		"summary": on(0, graphSummary), "memory": on(0, graphMemory), "tensor": on(1, graphTensor),
		"report": on(1, graphReport), "free": freeMethod(graphClass),

		"set_const_memory_base":                   setter((*runtime.Graph).SetConstMemoryBase),
		"update_feature_memory_base":              setter((*runtime.Graph).UpdateFeatureMemoryBase),
		"update_refreshable_feature_memory_base":  setter((*runtime.Graph).UpdateRefreshableFeatureMemoryBase),
		"set_fixed_feature_memory_base":           on(2, setFixed),
		"set_fixed_feature_memory_base_with_type": on(3, setFixedWithType),
	}
	addMakers(graphClass.methods, func(c call) opSite { return opSite{graph: self[*runtime.Graph](c, graphClass)} })
	graphClass.fields = map[string]field{
		"device": func(c call, g any) lua.LValue { return c.device(g.(*runtime.Graph).Device()) },
	}
	graphClass.usable = func(g any) error {
		_, err := g.(*runtime.Graph).Memory()
		return err
	}
}

func newGraph(c call) int {
	c.atMost(2)
	return c.push(made(c, graphClass, must(thisDevice(c).NewGraph(optional(c.arg(2, "name"), value.text, "")))(c)))
}

func graphInput(c call, g *runtime.Graph) int {
	return c.pushTensor(g.Input(c.arg(2, "name").text(), c.arg(3, "type").dtype(), c.arg(4, "shape").graphShape()...))
}

func graphOutput(c call, g *runtime.Graph) int {
	name := c.arg(2, "name").text()
	if t, ok := object[*runtime.Tensor](c.L.Get(3)); ok {
		c.atMost(3)
		return c.pushTensor(g.MarkOutput(name, t))
	}
	if _, isBuffer := object[*runtime.Buffer](c.L.Get(3)); isBuffer {
		c.arg(3, "tensor").want("a tensor of this graph, or a type and a shape; an operator on buffers alone runs at once, and gives a buffer")
	}
	return c.pushTensor(g.Output(name, c.arg(3, "type").dtype(), c.arg(4, "shape").graphShape()...))
}

func graphScalar(c call, g *runtime.Graph) int {
	return c.push(c.wrap(scalarClass, must(g.Scalar(c.arg(2, "name").text(), c.arg(3, "type").dtype()))(c)))
}

func graphConst(c call, g *runtime.Graph) int {
	dtype, shape := c.arg(2, "type").dtype(), c.arg(3, "shape").shape()
	return c.pushTensor(g.Const(dtype, shape, c.arg(4, "data").dataFor(dtype, shape)))
}

func graphTemp(c call, g *runtime.Graph) int {
	dtype, shape := c.arg(2, "type").dtype(), c.arg(3, "shape").graphShape()
	o := c.arg(4, "options").options("fixed", "memory_type", "name")
	return c.pushTensor(g.Temp(runtime.TempOptions{
		Name: optional(o.get("name"), value.text, ""), Fixed: optional(o.get("fixed"), value.boolean, false),
		Memory: runtime.MemoryType(optional(o.get("memory_type"), value.text, "")),
	}, dtype, shape...))
}

func graphDim(c call, g *runtime.Graph) int {
	name, o := c.arg(2, "name").text(), c.arg(3, "options").options("min", "max")
	return c.push(c.wrap(dimClass, must(g.DimBetween(name, optional(o.get("min"), value.count, 0), o.get("max").count()))(c)))
}

func graphLaunch(c call, g *runtime.Graph) int {
	k, extent := c.arg(2, "kernel").kernel(), c.arg(3, "extent").extent()
	c.withLaunchArgs(func(args []any) error { return (*graph.Graph)(g).Launch(c.ctx(), (*device.Kernel)(k), extent, args) })
	c.weigh(g)
	return 0
}

func graphCopy(c call, g *runtime.Graph) int {
	c.check(g.Copy(c.arg(2, "destination").operand(), c.arg(3, "source").operand()))
	return 0
}

func compileGraph(c call, g *runtime.Graph) int {
	o := c.arg(2, "options").options("refreshable", "reuse", "fuse", "effort")
	off := func(key string) bool { return !optional(o.get(key), value.boolean, true) }
	c.check(g.Compile(c.ctx(), runtime.CompileOptions{
		Unrefreshable: off("refreshable"), NoReuse: off("reuse"), NoFuse: off("fuse"),
		Effort: optional(o.get("effort"), value.effort, 0),
	}))
	return c.push(c.L.Get(1))
}

// effort reads the planner's effort. In Go, where 0 is the default, none is -1.
func (v value) effort() float64 {
	effort := v.number()
	if effort < 0 {
		v.want("0 or more")
	}
	if effort == 0 {
		return -1
	}
	return effort
}

func graphSummary(c call, g *runtime.Graph) int {
	s := must(g.Summary())(c)
	byType := record{}
	for memory, size := range s.FixedByType {
		byType[string(memory)] = number(size)
	}
	return c.push(c.table(record{
		"static": lua.LBool(s.Static), "alignment": number(s.Alignment), "const_size": number(s.ConstSize),
		"feature_size": number(s.FeatureSize), "refreshable_size": number(s.RefreshableSize),
		"fixed_size": number(s.FixedSize), "fixed_by_type": c.table(byType),
		"lower_bound": number(s.LowerBound), "unshared_size": number(s.UnsharedSize), "nodes": number(s.Nodes),
		"tensors": list(c, s.Tensors, func(t runtime.TensorSummary) lua.LValue {
			return c.table(record{
				"name": text(t.Name), "kind": text(t.Kind), "dtype": text(t.Type.String()), "shape": list(c, t.Shape, number),
				"memory_type": text(t.Memory), "offset": number(t.Offset), "size": number(t.Size),
				"start": number(t.Start), "stop": number(t.Stop),
			})
		}),
	}))
}

func graphMemory(c call, g *runtime.Graph) int {
	return c.push(list(c, must(g.Memory())(c), func(b runtime.MemoryBlock) lua.LValue {
		return c.table(record{"kind": text(b.Kind), "size": number(b.Size), "owner": text(b.Owner)})
	}))
}

func graphTensor(c call, g *runtime.Graph) int {
	b := must(g.Tensor(c.ctx(), as[*runtime.Tensor](c.arg(2, "tensor"), tensorClass)))(c)
	// A graph of gpu.once may be another state's, and b then works on its stream.
	defer b.Free()
	return c.pushBuffer(c.borrow(b))
}

func graphReport(c call, g *runtime.Graph) int {
	c.check(fileio.WriteFileAtomic(c.arg(2, "path").writablePath(), g.Report))
	return 0
}

// fixedMemory reads a buffer or nil, and then a size that defaults to its own.
func (c call) fixedMemory(first int) (*runtime.Buffer, int64) {
	b, size := optional(c.arg(first, "memory"), value.buffer, nil), int64(0)
	if b != nil {
		size = b.Size()
	}
	return b, optional(c.arg(first+1, "size"), value.size, size)
}

func setFixed(c call, g *runtime.Graph) int {
	c.check(g.SetFixedFeatureMemoryBase(c.fixedMemory(2)))
	return 0
}

func setFixedWithType(c call, g *runtime.Graph) int {
	memory := runtime.MemoryType(c.arg(2, "type").text())
	b, size := c.fixedMemory(3)
	c.check(g.SetFixedFeatureMemoryBaseWithType(memory, b, size))
	return 0
}

func runGraph(c call, s *runtime.Stream) int {
	c.atMost(3)
	g, passed := as[*runtime.Graph](c.arg(2, "graph"), graphClass), c.arg(3, "bindings")
	var named map[string]any
	if !passed.absent() {
		named = mapOf(passed, func(v value) any {
			if n, ok := v.lua.(lua.LNumber); ok {
				return float64(n)
			}
			if truth, ok := v.lua.(lua.LBool); ok {
				return bool(truth)
			}
			b, ok := object[*runtime.Buffer](v.lua)
			if !ok {
				v.want("a buffer or a number")
			}
			return b
		})
	}
	c.noteWork((*graph.Graph)(g).Identity, named)
	outputs := record{}
	for name, b := range must(s.Run(c.ctx(), g, named))(c) {
		if named[name] != nil {
			outputs[name] = passed.lua.(*lua.LTable).RawGetString(name)
		} else {
			outputs[name] = made(c, bufferClass, b)
		}
	}
	return c.push(c.table(outputs))
}
