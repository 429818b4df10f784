package bindings

import (
	lua "github.com/yuin/gopher-lua"

	"github.com/gorun-gpu/gorun/internal/ops"
	"github.com/gorun-gpu/gorun/runtime"
)

// opsTable makes gpu.ops.
func (m *Module) opsTable(L *lua.LState) *lua.LTable {
	t := L.NewTable()
	for _, name := range ops.Names() {
		t.RawSetString(name, m.bind(L, "ops."+name, dotted(t, func(c call) int { return c.operate(name, c.L.GetTop()) })))
	}
	return t
}

// withArithmetic adds + - * / and unary minus to a class's metamethods.
func withArithmetic(meta map[string]method) map[string]method {
	for _, name := range []string{"add", "sub", "mul", "div"} {
		meta["__"+name] = func(c call) int { return c.operate(name, 2) }
	}
	meta["__unm"] = func(c call) int { return c.operate("neg", 1) }
	return meta
}

// opSite is where an operator runs: in the graph of any of its arguments, else on the
// device of its first buffer.
type opSite struct {
	graph  *runtime.Graph
	buffer *runtime.Buffer
}

func (c call) operate(name string, count int) int {
	c.name = name // the runtime's errors start with it
	var site opSite
	args := make([]any, count)
	for i := range args {
		switch v := c.arg(i+1, "argument"); {
		case name == "cast" && i == 1:
			args[i] = c.arg(i+1, "type").dtype()
		case name == "matmul" && i == 2:
			option := c.arg(i+1, "options").options("transpose_b").get("transpose_b")
			args[i] = runtime.MatmulOptions{TransposeB: optional(option, value.boolean, false)}
		case v.lua.Type() == lua.LTTable:
			args[i] = listOf(c.arg(i+1, "list"), site.operand)
		default:
			args[i] = site.operand(v)
		}
	}
	top := c.L.GetTop()
	switch {
	case site.graph != nil:
		for _, t := range must(site.graph.Op(c.ctx(), name, args...))(c) {
			c.push(c.wrap(tensorClass, t))
		}
		c.weigh(site.graph)
	case site.buffer != nil:
		session, _ := object[*runtime.Device](c.device(site.buffer.Device()))
		s := must(session.Stream())(c)
		for _, b := range must(s.Op(c.ctx(), name, args...))(c) {
			c.push(made(c, bufferClass, b))
		}
	default:
		c.fail("got %s and no buffer or tensor among the arguments, want at least one", describe(c.L.Get(1)))
	}
	return c.L.GetTop() - top
}

func (site *opSite) operand(v value) any {
	if n, ok := v.lua.(lua.LNumber); ok {
		return float64(n)
	}
	held, _ := object[any](v.lua)
	switch held := held.(type) {
	case *runtime.Buffer:
		if site.buffer == nil {
			site.buffer = held
		}
	case *runtime.Tensor, *runtime.Dim, *runtime.Scalar:
		site.graph = graphOf(held)
	default:
		if !v.absent() {
			v.want("a buffer, a tensor or a number")
		}
	}
	return held
}
