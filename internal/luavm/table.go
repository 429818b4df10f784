package luavm

import (
	"math"
	"slices"

	lua "github.com/yuin/gopher-lua"
)

// These functions keep a table readable by gopher-lua's own methods, and avoid
// three of their costs: an array filled up to any integer key, however far
// off; a length that passes over every removed item each time; and removed
// keys that are never forgotten.

// maxGap is how far past twice its length a table's array grows to reach a key.
// A key further off goes in the map until the array comes to it.
const maxGap = 1 << 12

func newTable(items, fields int) *lua.LTable {
	tb := &lua.LTable{Metatable: lua.LNil}
	if items > 0 {
		tableOf(tb).array = make([]lua.LValue, 0, items)
	}
	if fields > 0 {
		tableOf(tb).strdict = make(map[string]lua.LValue, fields)
	}
	return tb
}

// position returns a key as an index from 1, or 0 if no array could hold it.
func position(key lua.LValue) int {
	if x, ok := key.(lua.LNumber); ok && x >= 1 && x <= math.MaxInt32 && lua.LNumber(int(x)) == x {
		return int(x)
	}
	return 0
}

func (tb *table) get(key lua.LValue) lua.LValue {
	var value lua.LValue
	if name, ok := key.(lua.LString); ok {
		value = tb.strdict[string(name)]
	} else if i := position(key); i > 0 && i <= len(tb.array) {
		return tb.array[i-1]
	} else if len(tb.dict) > 0 {
		value = tb.dict[key]
	}
	if value == nil {
		return lua.LNil
	}
	return value
}

// named takes a key that is a string, and returns Go's nil if it is absent.
func (tb *table) named(key lua.LValue) lua.LValue {
	name, _ := key.(lua.LString)
	return tb.strdict[string(name)]
}

func (tb *table) item(i int) lua.LValue {
	if i > 0 && i <= len(tb.array) {
		return tb.array[i-1]
	}
	return tb.get(lua.LNumber(i))
}

// length returns the last position in the array that is not nil, as Len does.
func (tb *table) length() int {
	for len(tb.array) > 0 && isNil(tb.array[len(tb.array)-1]) {
		tb.array = tb.array[:len(tb.array)-1]
	}
	return len(tb.array)
}

func (m *machine) rawSet(t *thread, public *lua.LTable, key, value lua.LValue) {
	tb := tableOf(public)
	i, size := position(key), len(tb.array)
	switch {
	case i > 0 && i <= size:
		tb.array[i-1] = value
	case i == size+1 && i >= lua.MaxArrayIndex && !isNil(value):
		t.fail("table overflow (the limit is %d items)", lua.MaxArrayIndex-1)
	case i > 0 && i < lua.MaxArrayIndex && (m.dense || i <= 2*size+maxGap) && !isNil(value):
		tb.extend(i)
		tb.array[i-1] = value
	case isNil(key):
		t.fail("table index is nil")
	case isNaN(key):
		t.fail("table index is NaN")
	default:
		if i > 0 && tb.array == nil {
			tb.array = []lua.LValue{} // else gopher-lua's Next would start again after this key
		}
		tb.setInMap(key, value)
	}
}

func isNaN(value lua.LValue) bool {
	x, ok := value.(lua.LNumber)
	return ok && math.IsNaN(float64(x))
}

// extend lengthens the array to at least size, and takes over from the map the
// keys that it reaches or that follow on from it.
func (tb *table) extend(size int) {
	for {
		var value lua.LValue
		if tb.dict != nil {
			key := lua.LValue(lua.LNumber(len(tb.array) + 1))
			value = tb.dict[key]
			if at, ok := tb.k2i[key]; ok && (value != nil || len(tb.array) < size) {
				delete(tb.dict, key)
				delete(tb.k2i, key)
				tb.keys[at] = lua.LNil
			}
		}
		if value == nil {
			if len(tb.array) >= size {
				return
			}
			value = lua.LNil
		}
		tb.array = append(tb.array, value)
	}
}

func (tb *table) setInMap(key, value lua.LValue) {
	var added bool
	if name, ok := key.(lua.LString); ok {
		added = store(&tb.strdict, string(name), value)
	} else {
		added = store(&tb.dict, key, value)
	}
	if added {
		tb.list(key)
	}
}

// store reports whether the key is new to the map.
func store[K comparable](entries *map[K]lua.LValue, key K, value lua.LValue) bool {
	if isNil(value) {
		delete(*entries, key)
		return false
	}
	if *entries == nil {
		*entries = map[K]lua.LValue{}
	}
	before := len(*entries)
	(*entries)[key] = value
	return len(*entries) > before
}

// list gives a new key its place in the order of traversal. No traversal may
// span this, so it is also the time to forget removed keys.
func (tb *table) list(key lua.LValue) {
	if tb.k2i == nil || len(tb.keys) > 2*(len(tb.dict)+len(tb.strdict))+16 {
		tb.keys = slices.DeleteFunc(tb.keys, func(old lua.LValue) bool { return isNil(tb.get(old)) })
		tb.k2i = make(map[lua.LValue]int, len(tb.keys))
		for at, kept := range tb.keys {
			tb.k2i[kept] = at
		}
	}
	if _, ok := tb.k2i[key]; !ok {
		tb.k2i[key] = len(tb.keys)
		tb.keys = append(tb.keys, key)
	}
}

// nextEntry goes through the array, then the other keys in the order they came.
func (m *machine) nextEntry(t *thread, public *lua.LTable, key lua.LValue) (lua.LValue, lua.LValue) {
	tb := tableOf(public)
	i, first := position(key), 0
	if isNil(key) || i > 0 && i <= len(tb.array) {
		for ; i < len(tb.array); i++ {
			if !isNil(tb.array[i]) {
				return m.number(float64(i + 1)), tb.array[i]
			}
		}
	} else if at, ok := tb.k2i[key]; ok {
		first = at + 1
	} else if i == 0 || i > cap(tb.array) { // else length has cut it off the array
		t.raise(lua.LString("invalid key to 'next'"))
	}
	for _, key := range tb.keys[first:] {
		if value := tb.get(key); !isNil(value) {
			return key, value
		}
	}
	return lua.LNil, lua.LNil
}

// reserve makes room in an empty table for so many names.
func (tb *table) reserve(names int) {
	tb.strdict, tb.k2i = make(map[string]lua.LValue, names), make(map[lua.LValue]int, names)
	tb.keys = make([]lua.LValue, 0, names)
}
