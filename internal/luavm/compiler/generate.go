package compiler

import (
	"math"

	lua "github.com/yuin/gopher-lua"
	"github.com/yuin/gopher-lua/ast"
)

// unit is what the functions of one chunk share.
type unit struct {
	source *Source
	origin string
	depth  int // of the node being compiled
}

// function is the state of compiling one function. Its registers are a stack:
// the locals in scope, then the temporaries.
type function struct {
	*unit
	parent *function
	proto  *lua.FunctionProto
	info   *Info
	line   int // of the statement being compiled
	free   int // the first register not in use

	scopes
	strings map[string]int // a constant's index
	numbers map[uint64]int // by its bits, so that -0 is not 0
	others  map[lua.LValue]int
	page    *lua.LTable // where constants go once there are very many
}

func generate(u *unit, parent *function, expr *ast.FunctionExpr) *lua.FunctionProto {
	f := &function{
		unit: u, parent: parent, line: expr.Line(),
		proto:   &lua.FunctionProto{SourceName: u.source.Name, IsVarArg: Ours},
		info:    &Info{Function: Function{Expr: expr, Source: u.source}, Origin: u.origin},
		strings: map[string]int{}, numbers: map[uint64]int{}, others: map[lua.LValue]int{},
	}
	f.openBlock()
	f.parameters(expr.ParList)
	f.statements(expr.Stmts, true)
	f.emit(expr.LastLine(), lua.OP_RETURN, 0, 1, 0)
	f.endLocals(0)
	if len(f.pending) > 0 {
		fail(f.pending[0].line, "no visible label '%s' for goto", f.pending[0].name)
	}
	if parent != nil {
		f.proto.LineDefined, f.proto.LastLineDefined = expr.Line(), expr.LastLine()
	}
	f.proto.NumUsedRegisters++ // gopher-lua's tail call drops the last one
	f.proto.NumUpvalues = uint8(len(f.proto.DbgUpvalues))
	f.proto.Constants = append(f.proto.Constants, f.info)
	setStringConstants(f.proto)
	return f.proto
}

// parameters also declares "arg", the table that a Lua 5.1 function gets in
// place of a "..." that it never uses.
func (f *function) parameters(params *ast.ParList) {
	f.reserve(len(params.Names))
	f.declare(params.Names...)
	f.proto.NumParameters = uint8(len(params.Names))
	if params.HasVargs {
		f.proto.IsVarArg |= lua.VarArgIsVarArg
	}
	if params.HasVargs && f.parent != nil {
		f.proto.IsVarArg |= lua.VarArgHasArg | lua.VarArgNeedsArg
		f.reserve(1)
		f.declare("arg")
	}
}

// descend counts a level of the tree; the caller lowers f.depth again.
func (f *function) descend() {
	if f.depth++; f.depth > maxTreeDepth {
		fail(f.line, "a chain of operators, calls or elseifs is longer than the limit of %d", maxTreeDepth)
	}
}

// reserve takes n registers and returns the first.
func (f *function) reserve(n int) int {
	if f.free += n; f.free > maxRegisters {
		fail(f.line, "function or expression too complex (it needs more than %d registers)", maxRegisters)
	}
	f.proto.NumUsedRegisters = max(f.proto.NumUsedRegisters, uint8(f.free))
	return f.free - n
}

// here is the pc of the next instruction.
func (f *function) here() int { return len(f.proto.Code) }

// emit adds an instruction and returns its pc. With c = 0, b may be a Bx.
func (f *function) emit(line, op, a, b, c int) int {
	f.proto.Code = append(f.proto.Code, encode(op, a, b, c))
	f.proto.DbgSourcePositions = append(f.proto.DbgSourcePositions, line)
	return f.here() - 1
}

// jump adds a jump that aim has yet to give a target.
func (f *function) jump(line int) int { return f.emit(line, lua.OP_JMP, 0, 0, 0) }

func (f *function) aim(target int, jumps ...int) {
	for _, pc := range jumps {
		distance := target - pc - 1
		if max(distance, -distance) > maxJump {
			fail(f.proto.DbgSourcePositions[pc], "control structure too long (the limit is %d instructions)", maxJump)
		}
		f.proto.Code[pc] |= uint32(distance + maxJump)
	}
}

// note records which variable the last instruction has in a register.
func (f *function) note(register int, expr ast.Expr) {
	switch e := expr.(type) {
	case *ast.IdentExpr:
		kind, _ := f.resolve(e.Value)
		f.noteName(register, string(kind), e.Value)
	case *ast.AttrGetExpr:
		name := "?"
		if key, ok := e.Key.(*ast.StringExpr); ok {
			name = key.Value
		}
		f.noteName(register, "field", name)
	}
}

func (f *function) noteName(register int, kind, name string) {
	f.info.operands = append(f.info.operands, operand{int32(f.here() - 1), int32(register), kind, name})
}

// constant returns the index of a value among the function's constants.
func (f *function) constant(value lua.LValue) int {
	switch v := value.(type) {
	case lua.LString:
		return intern(f, f.strings, string(v), value)
	case lua.LNumber:
		return intern(f, f.numbers, math.Float64bits(float64(v)), value)
	}
	return intern(f, f.others, value, value)
}

func intern[K comparable](f *function, known map[K]int, key K, value lua.LValue) int {
	index, ok := known[key]
	if !ok {
		if index = len(f.proto.Constants); index > maxBx {
			fail(f.line, "function has more than %d names of globals", maxBx-directConstants)
		}
		known[key] = index
		f.proto.Constants = append(f.proto.Constants, value)
	}
	return index
}

// An instruction can name only 2^18 constants. Past half of that, values go
// into tables of pageSize, and each such table is one constant.
const (
	directConstants = 1 << 17
	pageSize        = 1 << 12
)

// load puts a constant in register dst.
func (f *function) load(line, dst int, value lua.LValue) {
	switch {
	case value == lua.LNil:
		f.emit(line, lua.OP_LOADNIL, dst, dst, 0)
	case len(f.proto.Constants) < directConstants:
		f.emit(line, lua.OP_LOADK, dst, f.constant(value), 0)
	default:
		if f.page == nil || f.page.Len() == pageSize {
			f.page = &lua.LTable{Metatable: lua.LNil}
		}
		f.page.Append(value)
		index := f.reserve(1)
		f.emit(line, lua.OP_LOADK, dst, f.constant(f.page), 0)
		f.emit(line, lua.OP_LOADK, index, f.constant(lua.LNumber(f.page.Len())), 0)
		f.emit(line, lua.OP_GETTABLE, dst, dst, index)
		f.free--
	}
}
