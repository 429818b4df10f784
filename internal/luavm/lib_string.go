package luavm

import (
	"slices"
	"strings"

	lua "github.com/yuin/gopher-lua"
)

var stringFunctions = []entry{
	{"byte", stringByte},
	{"char", stringChar},
	{"find", stringFind},
	{"format", stringFormat},
	{"gmatch", stringGmatch},
	{"gsub", stringGsub},
	stock("string", "len", "s"),
	{"lower", changeCase('A', 'Z')},
	{"match", stringMatch},
	{"pack", stringPack},
	{"packsize", stringPackSize},
	{"rep", stringRep},
	{"reverse", stringReverse},
	{"sub", func(c invocation) int {
		return c.results(c.m.partOf(c.string(1), substring(c.string(1), c.integer(2), c.integerOr(3, -1))))
	}},
	{"unpack", stringUnpack},
	{"upper", changeCase('a', 'z')},
}

func (m *machine) finishString(lib *lua.LTable) {
	lib.RawSetString("gfind", lib.RawGetString("gmatch"))
	if isStandard(lib.RawGetString("dump")) { // which only raises an error
		lib.RawSetString("dump", lua.LNil)
	}
	// gopher-lua makes the library its own metatable.
	if meta := m.main.metatable(lua.LString("")); meta == nil || meta == lib && lib.RawGetString("__index") == lib {
		lib.RawSetString("__index", lua.LNil)
		meta = newTable(0, 1)
		meta.RawSetString("__index", lib)
		m.main.state().SetMetatable(lua.LString(""), meta)
	}
}

// append adds to a string that is being built, within the limit.
func (c invocation) append(to *strings.Builder, text string) {
	c.m.checkLength(c.thread, float64(to.Len()+len(text)))
	c.m.hold(2 * len(text)) // as the builder moves, it is there twice
	c.m.tick(c.thread)
	to.WriteString(text)
}

// letters has each string of one byte.
var letters = func() (all [256]lua.LValue) {
	for i := range all {
		all[i] = lua.LString([]byte{byte(i)})
	}
	return all
}()

// partOf copies a part of a string, so that it does not keep the whole alive.
func (m *machine) partOf(whole, part string) lua.LValue {
	if len(part) == 1 {
		return letters[part[0]]
	}
	if len(part) < len(whole) {
		m.allocate(stringBytes + len(part))
		part = strings.Clone(part)
	}
	return lua.LString(part)
}

// editedCopy returns the first argument as edit leaves a copy of it.
func (c invocation) editedCopy(edit func([]byte)) int {
	text := c.string(1)
	c.m.hold(2 * len(text))
	bytes := []byte(text)
	edit(bytes)
	return c.results(lua.LString(bytes))
}

func stringReverse(c invocation) int { return c.editedCopy(slices.Reverse) }

// absolute turns a position that counts from the end into one from the start.
func absolute(position, length int) int {
	if position < 0 {
		return position + length + 1
	}
	return position
}

func substring(s string, first, last int) string {
	first, last = max(absolute(first, len(s)), 1), min(absolute(last, len(s)), len(s))
	if first > last {
		return ""
	}
	return s[first-1 : last]
}

func stringByte(c invocation) int {
	s, first := c.string(1), c.integerOr(2, 1)
	s = substring(s, first, c.integerOr(3, first))
	if len(s) > maxResults {
		c.fail("string slice too long (%d bytes; the limit is %d)", len(s), maxResults)
	}
	for i := range len(s) {
		c.push(lua.LNumber(s[i]))
	}
	return len(s)
}

func stringChar(c invocation) int {
	bytes := make([]byte, c.count())
	for i := range bytes {
		code := c.integer(i + 1)
		if code < 0 || code > 255 {
			c.badArgument(i+1, "invalid value")
		}
		bytes[i] = byte(code)
	}
	return c.stringResult(string(bytes))
}

// changeCase touches ASCII alone, so that any other bytes survive.
func changeCase(from, to byte) builtin {
	return func(c invocation) int {
		return c.editedCopy(func(bytes []byte) {
			for i, b := range bytes {
				if from <= b && b <= to {
					bytes[i] ^= 'a' - 'A'
				}
			}
		})
	}
}

func stringRep(c invocation) int {
	s, times := c.string(1), max(c.integer(2), 0)
	c.m.checkLength(c.thread, float64(len(s))*float64(times))
	c.m.allocate(stringBytes + len(s)*times)
	return c.results(lua.LString(strings.Repeat(s, times)))
}
