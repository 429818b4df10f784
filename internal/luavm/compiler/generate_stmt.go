package compiler

import (
	"slices"

	lua "github.com/yuin/gopher-lua"
	"github.com/yuin/gopher-lua/ast"
)

// statements compiles a list in the open block. endsScope is false where an
// "until" follows, which still sees the locals.
func (f *function) statements(stmts []ast.Stmt, endsScope bool) {
	f.descend()
	end := 0 // from where on there are only labels
	for i, stmt := range stmts {
		if l, ok := stmt.(*ast.LabelStmt); ok {
			f.announceLabel(l.Name, l.Line())
		} else {
			end = i + 1
		}
	}
	for i, stmt := range stmts {
		f.line = stmt.Line()
		if l, ok := stmt.(*ast.LabelStmt); ok {
			f.defineLabel(l.Name, endsScope && i >= end)
			continue
		}
		f.statement(stmt)
		f.free = len(f.locals)
	}
	f.depth--
}

// scoped compiles a block that starts with the given locals.
func (f *function) scoped(stmts []ast.Stmt, names ...string) {
	f.openBlock()
	f.reserve(len(names))
	f.declare(names...)
	f.statements(stmts, true)
	f.closeBlock()
}

func (f *function) statement(stmt ast.Stmt) {
	switch s := stmt.(type) {
	case *ast.LocalAssignStmt:
		f.localStatement(s)
	case *ast.AssignStmt:
		f.assign(s.Lhs, s.Rhs, s.LastLine())
	case *ast.FuncDefStmt:
		target := s.Name.Func
		if target == nil {
			method := at(&ast.StringExpr{Value: s.Name.Method}, s.Line(), s.Line())
			target = &ast.AttrGetExpr{Object: s.Name.Receiver, Key: method}
		}
		f.assign([]ast.Expr{target}, []ast.Expr{s.Func}, s.Line())
	case *ast.FuncCallStmt:
		f.pushMany(s.Expr, 0)
	case *ast.DoBlockStmt:
		f.scoped(s.Stmts)
	case *ast.IfStmt:
		f.conditional(s)
	case *ast.ReturnStmt:
		f.results(s)
	case *ast.BreakStmt:
		f.jumpTo(breakLabel)
	case *ast.GotoStmt:
		f.jumpTo(s.Label)
	default:
		f.loop(stmt)
	}
}

func (f *function) localStatement(s *ast.LocalAssignStmt) {
	if isFunction := s.LastLine() != 0; isFunction {
		register := f.reserve(1)
		f.declare(s.Names...)
		f.into(s.Exprs[0], register)
		return
	}
	f.pushExactly(s.Exprs, len(s.Names))
	f.declare(s.Names...)
}

// place is the target of an assignment, with any table and key evaluated.
type place struct {
	expr       ast.Expr
	table, key int
}

// assign evaluates every target and every value before it stores any, and
// stores from right to left.
func (f *function) assign(targets, values []ast.Expr, line int) {
	if len(targets) > maxRegisters {
		fail(f.line, "an assignment has more than %d targets", maxRegisters)
	}
	places := make([]place, len(targets))
	for i, target := range targets {
		places[i].expr = target
		if index, ok := target.(*ast.AttrGetExpr); ok {
			places[i].table = f.hold(f.register(index.Object), targets[i+1:])
			places[i].key = f.hold(f.operand(index.Key), targets[i+1:])
		}
	}
	first := f.free
	if last := len(places) - 1; len(values) == len(places) {
		for _, value := range values[:last] {
			f.push(value)
		}
		f.storeExpr(places[last], values[last], line)
		places = places[:last]
	} else {
		f.pushExactly(values, len(places))
	}
	for i, p := range slices.Backward(places) {
		f.store(p, first+i, line)
	}
}

// hold copies an operand that is one of the locals that will be stored to first.
func (f *function) hold(operand int, storedFirst []ast.Expr) int {
	for _, target := range storedFirst {
		if register, ok := f.localRegister(target); ok && register == operand {
			f.emit(f.line, lua.OP_MOVE, f.reserve(1), operand, 0)
			return f.free - 1
		}
	}
	return operand
}

func (f *function) storeExpr(p place, value ast.Expr, line int) {
	if register, ok := f.localRegister(p.expr); ok {
		f.into(value, register)
	} else if _, ok := p.expr.(*ast.AttrGetExpr); ok {
		f.store(p, f.operand(value), line)
	} else {
		f.store(p, f.register(value), line)
	}
}

func (f *function) store(p place, value, line int) {
	if index, ok := p.expr.(*ast.AttrGetExpr); ok {
		f.emit(line, byKey(index.Key, lua.OP_SETTABLE, lua.OP_SETTABLEKS), p.table, p.key, value)
		f.note(p.table, index.Object)
		return
	}
	name := p.expr.(*ast.IdentExpr).Value
	switch kind, index := f.resolve(name); kind {
	case local:
		f.emit(line, lua.OP_MOVE, index, value, 0)
	case upvalue:
		f.emit(line, lua.OP_SETUPVAL, value, index, 0)
	case global:
		f.emit(line, lua.OP_SETGLOBAL, value, f.constant(lua.LString(name)), 0)
	}
}

func (f *function) conditional(s *ast.IfStmt) {
	otherwise := f.branch(s.Condition, false, nil)
	f.scoped(s.Then)
	if len(s.Else) == 0 {
		f.aim(f.here(), otherwise...)
		return
	}
	end := f.jump(f.line)
	f.aim(f.here(), otherwise...)
	f.scoped(s.Else)
	f.aim(f.here(), end)
}

func (f *function) results(s *ast.ReturnStmt) {
	if len(s.Exprs) == 1 && !isMany(s.Exprs[0]) {
		f.emit(s.LastLine(), lua.OP_RETURN, f.register(s.Exprs[0]), 2, 0)
		return
	}
	first := f.free
	count := f.pushAll(s.Exprs)
	if len(s.Exprs) == 1 {
		if _, ok := s.Exprs[0].(*ast.FuncCallExpr); ok {
			call := Instruction(f.proto.Code[f.here()-1])
			f.proto.Code[f.here()-1] = encode(lua.OP_TAILCALL, call.A(), call.B(), 0)
		}
	}
	f.emit(s.LastLine(), lua.OP_RETURN, first, count+1, 0)
}

// loop compiles a loop within a block of its own, which holds its hidden
// locals and is where a break lands.
func (f *function) loop(stmt ast.Stmt) {
	f.openBlock()
	switch s := stmt.(type) {
	case *ast.WhileStmt:
		start := f.here()
		exits := f.branch(s.Condition, false, nil)
		f.scoped(s.Stmts)
		f.aim(start, f.jump(s.Line()))
		f.aim(f.here(), exits...)
	case *ast.RepeatStmt:
		f.repeatLoop(s)
	case *ast.NumberForStmt:
		f.numericLoop(s)
	case *ast.GenericForStmt:
		f.genericLoop(s)
	}
	f.land(breakLabel, f.innermost().locals)
	f.closeBlock()
}

func (f *function) repeatLoop(s *ast.RepeatStmt) {
	start := f.here()
	f.openBlock()
	f.statements(s.Stmts, false)
	again := f.branch(s.Condition, false, nil)
	if b := f.innermost(); b.captured {
		exit := f.jump(s.LastLine())
		f.aim(f.here(), again...)
		f.emit(s.LastLine(), lua.OP_CLOSE, b.locals, 0, 0)
		again = []int{f.jump(s.LastLine())}
		f.aim(f.here(), exit)
	}
	f.aim(start, again...)
	f.closeBlock()
}

func (f *function) numericLoop(s *ast.NumberForStmt) {
	control := f.push(s.Init)
	f.push(s.Limit)
	if s.Step != nil {
		f.push(s.Step)
	} else {
		f.load(s.Line(), f.reserve(1), lua.LNumber(1))
	}
	f.declare("(for index)", "(for limit)", "(for step)")
	prepare := f.emit(s.Line(), lua.OP_FORPREP, control, 0, 0)
	f.scoped(s.Stmts, s.Name)
	f.aim(f.here(), prepare)
	f.aim(prepare+1, f.emit(s.Line(), lua.OP_FORLOOP, control, 0, 0))
}

func (f *function) genericLoop(s *ast.GenericForStmt) {
	control := f.free
	f.pushExactly(s.Exprs, 3)
	f.declare("(for generator)", "(for state)", "(for control)")
	f.free = f.reserve(3) // the iterator is called in these
	enter := f.jump(s.Line())
	f.scoped(s.Stmts, s.Names...)
	f.aim(f.here(), enter)
	f.emit(s.Line(), lua.OP_TFORLOOP, control, 0, len(s.Names))
	f.aim(enter+1, f.jump(s.Line()))
}
