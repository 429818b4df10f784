package luavm

import (
	"reflect"
	"runtime"
	"strings"
	"sync"

	lua "github.com/yuin/gopher-lua"
)

// builtin is a function of the standard library. It returns how many results it pushed.
type builtin func(c invocation) int

type entry struct {
	name string
	fn   builtin
}

type library struct {
	name      string
	functions []entry
	// finish adds whatever is not a plain function.
	finish func(m *machine, lib *lua.LTable)
}

func libraries() []library {
	return []library{
		{"_G", baseFunctions, (*machine).finishBase},
		{"_G", loaderFunctions, nil},
		{"package", packageFunctions, (*machine).finishPackage},
		{"coroutine", coroutineFunctions, nil},
		{"string", stringFunctions, (*machine).finishString},
		{"table", tableFunctions, nil},
		{"math", mathFunctions, (*machine).finishMath},
		{"io", ioFunctions, (*machine).finishIO},
		{"os", osFunctions, nil},
		{"debug", debugFunctions, nil},
		{"bit", bitFunctions, nil},
	}
}

func (m *machine) function(fn builtin) *lua.LFunction {
	return &lua.LFunction{IsG: true, Env: m.main.Env, GFunction: func(L *lua.LState) int {
		count := fn(invocation{m, threadOf(L)})
		m.charged = true
		return count
	}}
}

// functionResult returns a new function. It has as upvalues the values that fn holds, for a census to find.
func (c invocation) functionResult(fn builtin, held ...lua.LValue) int {
	c.m.allocate(functionBytes + goClosureBytes)
	made := c.m.function(fn)
	for _, value := range held {
		made.Upvalues = append(made.Upvalues, (&upvalue{value: value, closed: true}).public())
	}
	return c.results(made)
}

// openLibraries installs everything in a fresh state, and otherwise mends what is there.
func (m *machine) openLibraries(fresh bool) {
	globals := m.main.G.Global
	m.next, m.nextItem = m.function(baseNext), m.function(baseNextItem)
	if m.provided == nil {
		m.provided = newTable(0, 1)
		m.provided.RawSetString("json", m.openJSON())
		m.main.G.Registry.RawSetString("_PROVIDED", m.provided) // for a census to find
	}
	if fresh {
		globals.RawSetString("_G", globals)
	}
	for _, lib := range libraries() {
		tb, isOpen := globals.RawGetString(lib.name).(*lua.LTable)
		if lib.name == "_G" {
			tb, isOpen = globals, true
		}
		if !isOpen && !fresh && lib.name != "bit" {
			continue
		}
		if !isOpen {
			tb = newTable(0, len(lib.functions))
			globals.RawSetString(lib.name, tb)
		}
		m.loaded().RawSetString(lib.name, tb)
		for _, e := range lib.functions {
			if fresh || replaceable(lib.name, e.name, tb.RawGetString(e.name)) {
				tb.RawSetString(e.name, m.function(e.fn))
			}
		}
		if lib.finish != nil {
			lib.finish(m, tb)
		}
	}
}

// Provided returns the modules, by name, that require gives where no searcher finds one.
func Provided(L *lua.LState) *lua.LTable { return machineOf(L).provided }

// loaded returns the table that starts as package.loaded.
func (m *machine) loaded() *lua.LTable {
	tb, ok := m.main.G.Registry.RawGetString("_LOADED").(*lua.LTable)
	if !ok {
		tb = newTable(0, 0)
		m.main.G.Registry.RawSetString("_LOADED", tb)
	}
	return tb
}

// replaceable reports whether a library's field is as gopher-lua left it.
func replaceable(library, name string, current lua.LValue) bool {
	if isNil(current) {
		stock, ok := stockGlobals().RawGetString(library).(*lua.LTable)
		return !ok || isNil(stock.RawGetString(name))
	}
	return isStandard(current)
}

var stockGlobals = sync.OnceValue(func() *lua.LTable { return lua.NewState().G.Global })

// stock is gopher-lua's own function, after its arguments are checked and
// converted as Lua 5.1 does: by itself it would read "010" as 8, write 1/3 with
// 16 digits, and take NaN for an integer. Each letter of kinds is an argument:
// an integer, number, string, table or any value. A "*" repeats the one before.
func stock(library, name, kinds string) entry {
	own := stockGlobals().RawGetString(library).(*lua.LTable).RawGetString(name).(*lua.LFunction).GFunction
	kinds, repeats := strings.CutSuffix(kinds, "*")
	return entry{name, func(c invocation) int {
		for n := 1; n <= len(kinds) || repeats && n <= c.count(); n++ {
			c.coerce(n, kinds[min(n, len(kinds))-1])
		}
		return own(c.state())
	}}
}

// isStandard tells gopher-lua's functions, and this package's, from a host's.
func isStandard(value lua.LValue) bool {
	fn, ok := value.(*lua.LFunction)
	if !ok || !fn.IsG {
		return false
	}
	name := runtime.FuncForPC(reflect.ValueOf(fn.GFunction).Pointer()).Name()
	return strings.HasPrefix(name, reflect.TypeFor[lua.LState]().PkgPath()+".") ||
		strings.HasPrefix(name, reflect.TypeFor[machine]().PkgPath()+".(*machine).")
}

// unconfined wraps a function that a confined state refuses.
func unconfined(name string, fn builtin) builtin {
	return func(c invocation) int {
		c.refuseIfConfined(name)
		return fn(c)
	}
}

func (c invocation) refuseIfConfined(what string) {
	if c.m.options.FS != nil {
		c.fail("%s is refused: an embedded script may only read its own files", what)
	}
}
