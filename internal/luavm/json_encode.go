package luavm

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"
	"unsafe"

	lua "github.com/yuin/gopher-lua"

	"github.com/gorun-gpu/gorun/internal/base"
)

type jsonEncoder struct {
	invocation
	out    strings.Builder
	indent string
	// tables are those being written, the outermost first, and keys has the present key of each.
	tables []*table
	keys   []lua.LValue
	quoter *json.Encoder // into quoted
	quoted bytes.Buffer
	sorted int // the keys of those tables that are objects
	paid   int // the most that those have been
}

func jsonEncode(c invocation) int {
	const mostIndent = 16
	e := &jsonEncoder{invocation: c}
	if option := c.onlyOption(2, "indent"); !isNil(option) {
		n, ok := option.(lua.LNumber)
		if !ok || n < 0 || n > mostIndent || float64(n) != math.Trunc(float64(n)) {
			c.badArgument(2, "indent: got %s, want 0 to %d spaces", showKey(option), mostIndent)
		}
		e.indent = strings.Repeat(" ", int(n))
	}
	e.quoter = json.NewEncoder(&e.quoted)
	e.quoter.SetEscapeHTML(false)
	e.writeValue(c.value(1))
	return c.results(lua.LString(e.out.String()))
}

func (e *jsonEncoder) write(text string) { e.append(&e.out, text) }

func (e *jsonEncoder) writeValue(value lua.LValue) {
	switch v := value.(type) {
	case lua.LBool:
		e.write(v.String())
	case lua.LNumber:
		text := base.FormatNumber(float64(v))
		if v != v || math.IsInf(float64(v), 0) {
			e.refuse("got %s, want a finite number", text)
		}
		e.write(text)
	case lua.LString:
		e.writeString(string(v))
	case *lua.LTable:
		e.writeTable(tableOf(v))
	default:
		if !isNil(value) && value != e.m.json.null {
			e.refuse("got a %s, want a table, a string, a number, a boolean or json.null", value.Type())
		}
		e.write("null")
	}
}

// writeString goes in pieces, since escapes may make a string six times as long.
func (e *jsonEncoder) writeString(text string) {
	const piece = 16 << 10
	if at := firstInvalid(text); at >= 0 {
		e.refuse("got a string whose byte %d is 0x%02X, want UTF-8", at+1, text[at])
	}
	e.write(`"`)
	for text != "" {
		end := min(len(text), piece)
		for end < len(text) && !utf8.RuneStart(text[end]) {
			end++
		}
		e.quoted.Reset()
		_ = e.quoter.Encode(text[:end]) // a string into memory cannot fail
		line := unsafe.String(unsafe.SliceData(e.quoted.Bytes()), e.quoted.Len())
		e.write(line[len(`"`) : len(line)-len("\"\n")])
		text = text[end:]
	}
	e.write(`"`)
}

func (e *jsonEncoder) writeTable(tb *table) {
	if slices.Contains(e.tables, tb) {
		e.refuse("got a table that contains itself")
	} else if len(e.tables) == maxJSONDepth {
		e.refuse("tables nest more than %d deep", maxJSONDepth)
	}
	names, count, brackets := e.namesOf(tb), tb.length(), "[]"
	if len(names) > 0 || count == 0 && e.metamethod(tb.public(), "__jsontype") == lua.LString("object") {
		count, brackets = len(names), "{}"
	}
	depth := len(e.tables)
	e.write(brackets[:1])
	for i := range count {
		if i > 0 {
			e.write(",")
		}
		e.breakLine(depth + 1)
		key := e.m.box(lua.LNumber(i + 1))
		if len(names) > 0 {
			key = lua.LString(names[i])
		}
		e.tables, e.keys = append(e.tables[:depth], tb), append(e.keys[:depth], key)
		if len(names) > 0 {
			e.writeString(names[i])
			e.write(": "[:min(1+len(e.indent), 2)])
		}
		e.writeValue(tb.get(key))
	}
	if count > 0 {
		e.breakLine(depth)
	}
	e.write(brackets[1:])
	e.tables, e.keys, e.sorted = e.tables[:depth], e.keys[:depth], e.sorted-len(names)
}

func (e *jsonEncoder) breakLine(depth int) {
	if e.indent != "" {
		e.write("\n" + strings.Repeat(e.indent, depth))
	}
}

// namesOf returns a table's keys in order if they are all strings, and none for a list.
func (e *jsonEncoder) namesOf(tb *table) []string {
	if e.sorted += len(tb.strdict); e.sorted > e.paid {
		e.m.hold((e.sorted - e.paid) * valueBytes)
		e.paid = e.sorted
	}
	names, items := make([]string, 0, len(tb.strdict)), 0
	for key, _ := e.m.nextEntry(e.thread, tb, lua.LNil); !isNil(key); key, _ = e.m.nextEntry(e.thread, tb, key) {
		e.Poll()
		if name, ok := key.(lua.LString); ok && items == 0 {
			names = append(names, string(name))
		} else if items++; len(names) > 0 || position(key) != items {
			e.refuse("got a table with the key %s, want only strings as keys, or only 1, 2, ... with json.null in the holes", showKey(key))
		}
	}
	slices.SortFunc(names, func(a, b string) int {
		e.m.tick(e.thread)
		return strings.Compare(a, b)
	})
	return names
}

func showKey(key lua.LValue) string {
	switch key := key.(type) {
	case lua.LString:
		return base.Quote(string(key))
	case lua.LNumber:
		return base.FormatNumber(float64(key))
	}
	return key.String()
}

var plainName = regexp.MustCompile(`^[A-Za-z_]\w{0,63}$`)

// refuse says where in the value the fault is, as a script would index it.
func (e *jsonEncoder) refuse(format string, args ...any) {
	const mostKeys = 12
	path := "value"
	for _, key := range e.keys[:min(len(e.keys), mostKeys)] {
		if name, ok := key.(lua.LString); ok && plainName.MatchString(string(name)) {
			path += "." + string(name)
		} else {
			path += "[" + showKey(key) + "]"
		}
	}
	if len(e.keys) > mostKeys {
		path += "..."
	}
	e.fail("json.encode: %s: %s", path, fmt.Sprintf(format, args...))
}
