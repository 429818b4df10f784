package luavm

import (
	"math"

	lua "github.com/yuin/gopher-lua"
)

func newTable(items, fields int) *lua.LTable { return new(lua.LState).CreateTable(items, fields) }

// item is RawGetInt for any integer, also one that the array cannot hold.
func (tb *table) item(i int) lua.LValue {
	if i > 0 && i <= len(tb.array) {
		return tb.array[i-1]
	}
	return tb.public().RawGet(lua.LNumber(i))
}

// length is Len, but drops the removed items that it passes. Len passes them
// again each time, so that emptying a list takes quadratic time.
func (tb *table) length() int {
	for len(tb.array) > 0 && isNil(tb.array[len(tb.array)-1]) {
		tb.array = tb.array[:len(tb.array)-1]
	}
	return len(tb.array)
}

// nextEntry goes through the array, then the other keys in the order they came.
// gopher-lua's Next accepts any key, and loses its place if the array has shrunk.
func (t *thread) nextEntry(public *lua.LTable, key lua.LValue) (lua.LValue, lua.LValue) {
	tb, first := tableOf(public), 0
	x, _ := key.(lua.LNumber)
	if isItem := x >= 1 && x <= lua.LNumber(cap(tb.array)) && float64(x) == math.Trunc(float64(x)); isItem || isNil(key) {
		for i := int(x); i < len(tb.array); i++ {
			if !isNil(tb.array[i]) {
				return lua.LNumber(i + 1), tb.array[i]
			}
		}
	} else if at, ok := tb.k2i[key]; ok {
		first = at + 1
	} else {
		t.raise(lua.LString("invalid key to 'next'"))
	}
	for _, key := range tb.keys[first:] {
		if value := public.RawGetH(key); !isNil(value) {
			return key, value
		}
	}
	return lua.LNil, lua.LNil
}
