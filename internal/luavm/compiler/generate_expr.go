package compiler

import (
	"strings"

	lua "github.com/yuin/gopher-lua"
	"github.com/yuin/gopher-lua/ast"

	"github.com/gorun-gpu/gorun/internal/luavm/number"
)

// literal returns the value of a literal or of a negated number.
func literal(expr ast.Expr) (lua.LValue, bool) {
	switch e := expr.(type) {
	case *ast.NilExpr:
		return lua.LNil, true
	case *ast.TrueExpr:
		return lua.LTrue, true
	case *ast.FalseExpr:
		return lua.LFalse, true
	case *ast.StringExpr:
		return lua.LString(e.Value), true
	case *ast.NumberExpr:
		x, _ := number.Parse(e.Value)
		return lua.LNumber(x), true
	case *ast.UnaryMinusOpExpr:
		if positive, ok := e.Expr.(*ast.NumberExpr); ok {
			x, _ := number.Parse(positive.Value)
			return lua.LNumber(-x), true
		}
	}
	return nil, false
}

// isMany reports whether expr can give any number of values.
func isMany(expr ast.Expr) bool {
	switch e := expr.(type) {
	case *ast.FuncCallExpr:
		return !e.AdjustRet
	case *ast.Comma3Expr:
		return !e.AdjustRet
	}
	return false
}

// byKey chooses between an instruction and its form for a literal string key.
func byKey(key ast.Expr, general, named int) int {
	if _, ok := key.(*ast.StringExpr); ok {
		return named
	}
	return general
}

func (f *function) localRegister(expr ast.Expr) (int, bool) {
	if name, ok := expr.(*ast.IdentExpr); ok {
		kind, register := f.resolve(name.Value)
		return register, kind == local
	}
	return 0, false
}

// push evaluates expr into a new register.
func (f *function) push(expr ast.Expr) int {
	register := f.reserve(1)
	f.into(expr, register)
	return register
}

// register is push, but leaves a local where it is.
func (f *function) register(expr ast.Expr) int {
	if register, ok := f.localRegister(expr); ok {
		return register
	}
	return f.push(expr)
}

// operand is register, but names a constant directly where an instruction can.
func (f *function) operand(expr ast.Expr) int {
	if value, ok := literal(expr); ok && len(f.proto.Constants) < directConstants {
		if index := f.constant(value); index < ConstantBit {
			return index | ConstantBit
		}
	}
	return f.register(expr)
}

// pushMany evaluates a call or "..." into want new registers, or with
// lua.MultRet leaves all its values from the first free register on.
func (f *function) pushMany(expr ast.Expr, want int) {
	first := f.free
	if call, ok := expr.(*ast.FuncCallExpr); ok {
		f.call(call, want)
	} else {
		f.proto.IsVarArg &^= lua.VarArgNeedsArg
		f.emit(expr.Line(), lua.OP_VARARG, f.reserve(1), want+1, 0)
	}
	f.free = first
	f.reserve(max(want, 0))
}

// pushAll evaluates a list, and returns its length or lua.MultRet.
func (f *function) pushAll(list []ast.Expr) int {
	for i, expr := range list {
		if i == len(list)-1 && isMany(expr) {
			f.pushMany(expr, lua.MultRet)
			return lua.MultRet
		}
		f.push(expr)
	}
	return len(list)
}

// pushExactly evaluates a list into n new registers, cut or filled with nil.
func (f *function) pushExactly(list []ast.Expr, n int) {
	end := f.free + n
	for i, expr := range list {
		if i == len(list)-1 && isMany(expr) {
			f.pushMany(expr, max(end-f.free, 0))
		} else {
			f.push(expr)
		}
	}
	if f.free < end {
		f.emit(f.line, lua.OP_LOADNIL, f.reserve(end-f.free), end-1, 0)
	}
	f.free = end
}

// into evaluates expr into dst, which is a local or the newest temporary. A
// local is written last of all, as expr may read it or fail.
func (f *function) into(expr ast.Expr, dst int) {
	f.descend()
	free := f.free
	if value, ok := literal(expr); ok {
		f.load(expr.Line(), dst, value)
	} else {
		if dst >= len(f.locals) {
			f.free = dst
		}
		if result := f.evaluate(expr, dst); result != dst {
			f.emit(expr.LastLine(), lua.OP_MOVE, dst, result, 0)
		}
	}
	f.free = free
	f.depth--
}

// evaluate returns the register that has the value: dst where that is no trouble.
func (f *function) evaluate(expr ast.Expr, dst int) int {
	switch e := expr.(type) {
	case *ast.IdentExpr:
		return f.variable(e, dst)
	case *ast.FuncCallExpr, *ast.Comma3Expr:
		f.pushMany(e, 1)
		return f.free - 1
	case *ast.TableExpr:
		return f.table(e)
	case *ast.LogicalOpExpr:
		result := f.push(e.Lhs)
		f.emit(e.Lhs.LastLine(), lua.OP_TEST, result, 0, flag(e.Operator == "or"))
		decided := f.jump(e.Lhs.LastLine())
		f.into(e.Rhs, result)
		f.aim(f.here(), decided)
		return result
	case *ast.RelationalOpExpr:
		holds := f.compare(e, true)
		f.emit(e.LastLine(), lua.OP_LOADBOOL, dst, 0, 1)
		f.aim(f.emit(e.LastLine(), lua.OP_LOADBOOL, dst, 1, 0), holds)
	case *ast.AttrGetExpr:
		object := f.register(e.Object)
		f.emit(e.LastLine(), byKey(e.Key, lua.OP_GETTABLE, lua.OP_GETTABLEKS), dst, object, f.operand(e.Key))
		f.note(object, e.Object)
	case *ast.ArithmeticOpExpr:
		lhs, rhs := f.operand(e.Lhs), f.operand(e.Rhs)
		f.emit(e.LastLine(), lua.OP_ADD+strings.Index("+-*/%^", e.Operator), dst, lhs, rhs)
		f.note(lhs, e.Lhs)
		f.note(rhs, e.Rhs)
	case *ast.StringConcatOpExpr:
		f.concatenate(e, dst)
	case *ast.UnaryMinusOpExpr:
		f.unary(lua.OP_UNM, e.Expr, dst, e.LastLine())
	case *ast.UnaryNotOpExpr:
		f.unary(lua.OP_NOT, e.Expr, dst, e.LastLine())
	case *ast.UnaryLenOpExpr:
		f.unary(lua.OP_LEN, e.Expr, dst, e.LastLine())
	case *ast.FunctionExpr:
		f.closure(e, dst)
	}
	return dst
}

func flag(set bool) int {
	if set {
		return 1
	}
	return 0
}

func (f *function) variable(e *ast.IdentExpr, dst int) int {
	switch kind, index := f.resolve(e.Value); kind {
	case local:
		return index
	case upvalue:
		f.emit(e.Line(), lua.OP_GETUPVAL, dst, index, 0)
	case global:
		f.emit(e.Line(), lua.OP_GETGLOBAL, dst, f.constant(lua.LString(e.Value)), 0)
	}
	return dst
}

func (f *function) unary(op int, operand ast.Expr, dst, line int) {
	register := f.register(operand)
	f.emit(line, op, dst, register, 0)
	f.note(register, operand)
}

func (f *function) concatenate(e *ast.StringConcatOpExpr, dst int) {
	parts := []ast.Expr{e.Lhs, e.Rhs}
	for rest, ok := e.Rhs.(*ast.StringConcatOpExpr); ok; rest, ok = rest.Rhs.(*ast.StringConcatOpExpr) {
		parts = append(parts[:len(parts)-1], rest.Lhs, rest.Rhs)
	}
	first := f.free
	for _, part := range parts {
		f.push(part)
	}
	f.emit(e.LastLine(), lua.OP_CONCAT, dst, first, f.free-1)
	for i, part := range parts {
		f.note(first+i, part)
	}
}

// closure is followed by one word for each upvalue, which says where it is.
func (f *function) closure(e *ast.FunctionExpr, dst int) {
	if len(f.proto.FunctionPrototypes) > maxBx {
		fail(e.Line(), "function has more than %d functions in it", maxBx+1)
	}
	child := generate(f.unit, f, e)
	f.emit(e.LastLine(), lua.OP_CLOSURE, dst, len(f.proto.FunctionPrototypes), 0)
	f.proto.FunctionPrototypes = append(f.proto.FunctionPrototypes, child)
	for _, name := range child.DbgUpvalues {
		if kind, index := f.resolve(name); kind == local {
			f.emit(e.LastLine(), lua.OP_MOVE, 0, index, 0)
		} else {
			f.emit(e.LastLine(), lua.OP_GETUPVAL, 0, index, 0)
		}
	}
}

func (f *function) call(e *ast.FuncCallExpr, want int) {
	callee, line, count := f.free, e.LastLine(), 0
	if e.Func != nil {
		f.push(e.Func)
	} else {
		object := f.register(e.Receiver)
		f.free = callee
		f.reserve(2)
		f.emit(line, lua.OP_SELF, callee, object, f.operand(at(&ast.StringExpr{Value: e.Method}, line, line)))
		f.note(object, e.Receiver)
		f.free = callee + 2
	}
	if f.pushAll(e.Args) != lua.MultRet {
		count = f.free - callee
	}
	pc := f.emit(line, lua.OP_CALL, callee, count, want+1)
	if e.Func != nil {
		f.note(callee, e.Func)
	} else {
		f.noteName(callee, "method", e.Method)
	}
	if _, name := f.info.Operand(pc, callee); name != "" {
		f.proto.DbgCalls = append(f.proto.DbgCalls, lua.DbgCall{Name: name, Pc: pc})
	}
}

// table stores list items in batches of lua.FieldsPerFlush.
func (f *function) table(e *ast.TableExpr) int {
	table := f.reserve(1)
	create := f.emit(e.Line(), lua.OP_NEWTABLE, table, 0, 0)
	items, batch := 0, 0
	flush := func(count int) {
		if batch++; batch <= maxBC {
			f.emit(e.LastLine(), lua.OP_SETLIST, table, count, batch)
		} else { // the batch's number takes a word of its own
			f.emit(e.LastLine(), lua.OP_SETLIST, table, count, 0)
			f.emit(e.LastLine(), 0, 0, batch, 0)
		}
		f.free = table + 1
	}
	for i, field := range e.Fields {
		if f.free-table-1 == lua.FieldsPerFlush {
			flush(lua.FieldsPerFlush)
		}
		switch free := f.free; {
		case field.Key != nil:
			key, value := f.operand(field.Key), f.operand(field.Value)
			f.emit(field.Value.LastLine(), byKey(field.Key, lua.OP_SETTABLE, lua.OP_SETTABLEKS), table, key, value)
			f.free = free
		case i == len(e.Fields)-1 && isMany(field.Value):
			f.pushMany(field.Value, lua.MultRet)
			flush(0)
			items++
		default:
			f.push(field.Value)
			items++
		}
	}
	if waiting := f.free - table - 1; waiting > 0 {
		flush(waiting)
	}
	f.proto.Code[create] = encode(lua.OP_NEWTABLE, table, min(items, maxBC), min(len(e.Fields)-items, maxBC))
	return table
}

// branch adds to jumps those that are taken when expr's truth is when.
func (f *function) branch(expr ast.Expr, when bool, jumps []int) []int {
	f.descend()
	free := f.free
	switch e := expr.(type) {
	case *ast.UnaryNotOpExpr:
		jumps = f.branch(e.Expr, !when, jumps)
	case *ast.RelationalOpExpr:
		jumps = append(jumps, f.compare(e, when))
	case *ast.LogicalOpExpr:
		if decides := e.Operator == "or"; decides == when {
			jumps = f.branch(e.Rhs, when, f.branch(e.Lhs, when, jumps))
		} else {
			past := f.branch(e.Lhs, decides, nil)
			jumps = f.branch(e.Rhs, when, jumps)
			f.aim(f.here(), past...)
		}
	default:
		if value, ok := literal(expr); !ok {
			f.emit(expr.LastLine(), lua.OP_TEST, f.register(expr), 0, flag(when))
		} else if lua.LVAsBool(value) != when {
			break
		}
		jumps = append(jumps, f.jump(expr.LastLine()))
	}
	f.free = free
	f.depth--
	return jumps
}

// compare returns a jump that is taken when the comparison's truth is when.
func (f *function) compare(e *ast.RelationalOpExpr, when bool) int {
	op, lhs, rhs := lua.OP_EQ, f.operand(e.Lhs), f.operand(e.Rhs)
	switch e.Operator {
	case "~=":
		when = !when
	case "<", ">":
		op = lua.OP_LT
	case "<=", ">=":
		op = lua.OP_LE
	}
	if e.Operator[0] == '>' {
		lhs, rhs = rhs, lhs
	}
	f.emit(e.LastLine(), op, flag(when), lhs, rhs)
	return f.jump(e.LastLine())
}
