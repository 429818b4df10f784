package luavm

import (
	"testing"

	lua "github.com/yuin/gopher-lua"
)

func TestCallingAMisspeltNameSuggestsTheNearest(t *testing.T) {
	L := New(Options{})
	expect(t, L, "ops, other = {softmax = print, sum = print}, {}", "")
	Suggest(L, L.GetGlobal("ops").(*lua.LTable), "operator", func(L *lua.LState, err error) { L.RaiseError("%v", err) })
	expect(t, L, "return ops.sofmax, ops[1], getmetatable(ops)", "nil nil nil")
	for _, call := range []string{"ops.sofmax(1)", "return ops['sofmax'](ops.sum)", "local softmax = ops.sofmax; softmax()"} {
		expectError(t, L, call, `unknown operator "sofmax"; did you mean "softmax"?`)
	}
	expectError(t, L, "local _ = ops.sofmax; other.softmax()", "attempt to call field 'softmax' (a nil value)")
	expectError(t, L, "local _ = ops.sofmax; unrelated()", "attempt to call global 'unrelated' (a nil value)")
}
