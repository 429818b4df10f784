package luavm

import (
	"slices"

	lua "github.com/yuin/gopher-lua"

	"github.com/gorun-gpu/gorun/internal/luavm/compiler"
	"github.com/gorun-gpu/gorun/internal/luavm/number"
)

// All states share the helpers, so each finds its machine only if it needs one.
func init() {
	compiler.Modulo.GFunction = arithmeticHelper(lua.OP_MOD, 1, 2)
	compiler.Power.GFunction = arithmeticHelper(lua.OP_POW, 1, 2)
	compiler.ModuloOf.GFunction = arithmeticHelper(lua.OP_MOD, 2, 1)
	compiler.PowerOf.GFunction = arithmeticHelper(lua.OP_POW, 2, 1)
	compiler.Negate.GFunction = arithmeticHelper(lua.OP_UNM, 1, 1)
	compiler.Length.GFunction = helpLength
	compiler.Concatenate.GFunction = helpConcatenate
	compiler.Pass.GFunction = (*lua.LState).GetTop
	compiler.Append.GFunction = helpAppend
	compiler.CopyList.GFunction = helpCopyList
}

// arithmeticHelper finds its operands at those places on the stack.
func arithmeticHelper(op, left, right int) lua.LGFunction {
	return func(L *lua.LState) int {
		x, y := L.Get(left), L.Get(right)
		if a, b, ok := both[lua.LNumber](x, y); ok {
			L.Push(compute(op, float64(a), float64(b)))
		} else {
			L.Push(machineOf(L).arithmetic(threadOf(L), op, x, y))
		}
		return 1
	}
}

func compute(op int, x, y float64) lua.LNumber {
	if op == lua.OP_UNM {
		return lua.LNumber(-x)
	}
	return lua.LNumber(number.Compute("+-*/%^"[op-lua.OP_ADD], x, y))
}

// mendStringArithmetic gives strings metamethods, which gopher-lua tries before
// its own conversion: that reads "010" as 8.
func (m *machine) mendStringArithmetic() {
	meta := m.main.metatable(lua.LString(""))
	if meta == nil {
		meta = newTable(0, len(arithmeticEvents))
		m.main.state().SetMetatable(lua.LString(""), meta)
	}
	for i, event := range arithmeticEvents {
		if isNil(meta.RawGetString(event)) {
			meta.RawSetString(event, &lua.LFunction{IsG: true, Env: compiler.HelperEnv, GFunction: arithmeticHelper(lua.OP_ADD+i, 1, -1)})
		}
	}
}

func isHelper(value lua.LValue) bool {
	fn, ok := value.(*lua.LFunction)
	return ok && fn.Env == compiler.HelperEnv
}

func helpLength(L *lua.LState) int {
	switch v := L.Get(1).(type) {
	case lua.LString:
		L.Push(lua.LNumber(len(v)))
	case *lua.LTable:
		L.Push(lua.LNumber(tableOf(v).length()))
	default:
		t := threadOf(L)
		handler := t.metamethod(v, "__len")
		if handler == nil {
			t.failOn("get length of", v, 0)
		}
		L.Push(machineOf(L).apply(t, handler, v, lua.LNil))
	}
	return 1
}

// helpConcatenate joins its arguments from the right.
func helpConcatenate(L *lua.LState) int {
	t := threadOf(L)
	for values := t.arguments(); len(values) > 1; values = t.arguments() {
		start := len(values)
		for start > 0 && lua.LVCanConvToString(values[start-1]) {
			start--
		}
		var joined lua.LValue
		if start < len(values)-1 {
			joined = t.join(values[start:], "")
		} else {
			start = len(values) - 2
			joined = t.concatenateObjects(values[start], values[start+1], start)
		}
		L.SetTop(start)
		L.Push(joined)
	}
	return 1
}

// concatenateObjects takes operands n and n+1.
func (t *thread) concatenateObjects(x, y lua.LValue, n int) lua.LValue {
	handler := t.eitherMetamethod(x, y, "__concat")
	if handler == nil {
		if lua.LVCanConvToString(x) {
			x, n = y, n+1
		}
		t.failOn("concatenate", x, n)
	}
	return machineOf(t.state()).apply(t, handler, x, y)
}

func helpAppend(L *lua.LState) int {
	tb, items := L.CheckTable(1), L.CheckInt(2)
	for i, value := range threadOf(L).arguments()[2:] {
		tb.RawSetInt(items+1+i, value)
	}
	L.SetTop(1)
	return 1
}

func helpCopyList(L *lua.LState) int {
	tb := newTable(0, 0)
	tableOf(tb).array = slices.Clone(tableOf(L.CheckTable(1)).array)
	L.Push(tb)
	return 1
}
