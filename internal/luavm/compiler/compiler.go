// Package compiler turns Lua 5.1 source into gopher-lua's syntax tree and
// bytecode. It stands in for gopher-lua's own front end, which miscompiles
// multiple assignment, long tables, break and several uses of registers.
// Its output also runs on gopher-lua's own interpreter loop.
package compiler

import (
	"fmt"
	"sort"
	"strings"

	lua "github.com/yuin/gopher-lua"
	"github.com/yuin/gopher-lua/ast"
)

// The limits on a chunk.
const (
	MaxSource    = 64 << 20   // bytes
	maxTokens    = 10_000_000 // which bounds the memory of the tree
	maxNesting   = 1000       // blocks, brackets and right-hand operands within each other
	maxTreeDepth = 10_000     // also counts chains such as a + b + c and elseif
	maxLocals    = 200
	maxRegisters = 250
	maxUpvalues  = 255
	maxJumps     = 10_000 // labels in sight, or gotos and breaks that await theirs
)

// Source is the text of a chunk, less any byte-order mark.
type Source struct{ Name, Text string }

// Line returns line n, counted from 1, without its ending; "" if there is none.
func (s *Source) Line(n int) string {
	for rest := s.Text; n >= 1; n-- {
		end := strings.IndexAny(rest, "\r\n")
		switch {
		case n == 1 && end < 0:
			return rest
		case n == 1:
			return rest[:end]
		case end < 0:
			return ""
		}
		rest = rest[end+newlineLength(rest[end:]):]
	}
	return ""
}

// Function is a function as it was written. It is shared: do not change it.
//
// A node's Line is where it starts. A method's parameters begin with "self".
// A LocalAssignStmt has a LastLine only if it is "local function", whose name
// is in scope in its own body.
type Function struct {
	Expr   *ast.FunctionExpr
	Source *Source
}

// Info is what a compiled function remembers of its source. It is the last of
// the function's constants, and so lives exactly as long as the function.
type Info struct {
	Function
	// Origin is debug.getinfo's source: "@" and a file, "=" and a name, or the text.
	Origin   string
	operands []operand // in order of pc
}

// operand names the variable that an instruction reads from a register.
type operand struct {
	pc, register int32
	kind, name   string
}

// String is part of lua.LValue.
func (*Info) String() string { return "source" }

// Type is part of lua.LValue.
func (*Info) Type() lua.LValueType { return lua.LTUserData }

// Operand says which variable the instruction at pc has in a register: a kind
// ("local", "global", "upvalue", "field" or "method") and a name, or nothing.
func (info *Info) Operand(pc, register int) (kind, name string) {
	first := sort.Search(len(info.operands), func(i int) bool { return int(info.operands[i].pc) >= pc })
	for _, o := range info.operands[first:] {
		if int(o.pc) != pc {
			break
		}
		if int(o.register) == register {
			return o.kind, o.name
		}
	}
	return "", ""
}

// InfoOf returns nil for a function that Compile did not make.
func InfoOf(proto *lua.FunctionProto) *Info {
	if proto == nil || proto.IsVarArg&Ours == 0 {
		return nil
	}
	info, _ := proto.Constants[len(proto.Constants)-1].(*Info)
	return info
}

// Error is a fault in the source.
type Error struct {
	Name    string
	Line    int
	Message string
	// Incomplete means that more text could make the chunk right.
	Incomplete bool
}

func (e *Error) Error() string { return fmt.Sprintf("%s:%d: %s", e.Name, e.Line, e.Message) }

// Compile compiles a chunk. Messages call it name; origin becomes Info.Origin.
// The result is never changed, so states may share it. The error is an *Error.
func Compile(name, origin, text string) (proto *lua.FunctionProto, err error) {
	if problem := unreadable(text); problem != "" {
		return nil, &Error{Name: name, Line: 1, Message: problem}
	}
	defer func() {
		switch fault := recover().(type) {
		case nil:
		case *Error:
			fault.Name, err = name, fault
		default:
			panic(fault)
		}
	}()
	source := &Source{Name: name, Text: strings.TrimPrefix(text, "\xef\xbb\xbf")}
	main := parse(skipInterpreterLine(source.Text, strings.HasPrefix(origin, "@")))
	return generate(&unit{source: source, origin: origin}, nil, main), nil
}

// unreadable says why text is no Lua source at all, or returns "".
func unreadable(text string) string {
	start := text[:min(len(text), 2)]
	switch {
	case len(text) > MaxSource:
		return fmt.Sprintf("the source is larger than the limit of %d MiB", MaxSource>>20)
	case start == "\xff\xfe", start == "\xfe\xff", len(text) >= 4 && (text[0]|text[2] == 0 || text[1]|text[3] == 0):
		return "the source is UTF-16 or UTF-32; save it as UTF-8"
	case strings.HasPrefix(text, "\x1bL"):
		return "the source is precompiled bytecode; only Lua text can be loaded"
	}
	return ""
}

// skipInterpreterLine drops a first line of "#!", or in a file of "#", and
// keeps its ending so that lines count as before.
func skipInterpreterLine(text string, isFile bool) string {
	end := strings.IndexAny(text, "\r\n")
	switch {
	case end >= 0 && (strings.HasPrefix(text, "#!") || isFile && text[0] == '#'):
		return text[end:]
	case strings.HasPrefix(text, "#!"):
		return ""
	}
	return text
}

// fail abandons the chunk. Compile recovers.
func fail(line int, format string, args ...any) {
	panic(&Error{Line: line, Message: fmt.Sprintf(format, args...)})
}
