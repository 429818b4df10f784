package luavm

import (
	lua "github.com/yuin/gopher-lua"

	"github.com/gorun-gpu/gorun/internal/base"
)

// maxJSONDepth is how deep arrays and objects may nest, both ways.
const maxJSONDepth = 1000

// jsonValues are a state's own, since a script can change them.
type jsonValues struct {
	null *lua.LUserData
	// object is the metatable of decoded objects, by which an empty one is told from a list.
	object *lua.LTable
}

// Null is the Value of the userdata json.null.
type Null struct{}

func (m *machine) openJSON() *lua.LTable {
	meta := newTable(0, 1)
	meta.RawSetString("__tostring", m.function(func(c invocation) int { return c.results(lua.LString("null")) }))
	m.json = jsonValues{&lua.LUserData{Value: Null{}, Metatable: meta, Env: m.main.Env}, newTable(0, 1)}
	m.json.object.RawSetString("__jsontype", lua.LString("object"))
	module := newTable(0, 3)
	module.RawSetString("decode", m.function(jsonDecode))
	module.RawSetString("encode", m.function(jsonEncode))
	module.RawSetString("null", m.json.null)
	return module
}

// NullOf returns the state's json.null.
func NullOf(L *lua.LState) lua.LValue { return machineOf(L).json.null }

// ObjectMetatable returns the metatable that json.decode gives to objects. It adds no behaviour.
func ObjectMetatable(L *lua.LState) lua.LValue { return machineOf(L).json.object }

// onlyOption returns the value of the one key that the table in argument n may have. It
// passes over a number, which is what string.gsub or string.unpack leaves after its text.
func (c invocation) onlyOption(n int, name string) lua.LValue {
	if !c.has(n) || c.arg(n).Type() == lua.LTNumber {
		return lua.LNil
	}
	options := c.table(n)
	options.ForEach(func(key, _ lua.LValue) {
		if key != lua.LString(name) {
			c.badArgument(n, "%v", base.Unknown("key", key.String(), []string{name}))
		}
	})
	return options.RawGetString(name)
}
