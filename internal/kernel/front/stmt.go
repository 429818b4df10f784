package front

import (
	"slices"

	lua "github.com/yuin/gopher-lua"
	"github.com/yuin/gopher-lua/ast"

	"github.com/gorun-gpu/gorun/internal/kernel"
)

// block lowers statements in a scope of their own.
func (c *compiler) block(body []ast.Stmt) {
	outer := c.scope
	c.statements(body)
	c.scope = outer
}

// statements stops at code that cannot be reached, which is then not checked.
func (c *compiler) statements(body []ast.Stmt) {
	for _, s := range body {
		if c.region.ended || c.frame.finished {
			return
		}
		outer := c.enter(s)
		c.statement(s)
		c.leave(outer)
	}
}

func (c *compiler) statement(s ast.Stmt) {
	switch s := s.(type) {
	case *ast.LocalAssignStmt:
		c.local(s)
	case *ast.AssignStmt:
		c.assignment(s.Lhs, s.Rhs)
	case *ast.FuncDefStmt:
		if s.Name.Func == nil {
			c.failf("a kernel cannot define a method; write 'local function'")
		}
		c.assignment([]ast.Expr{s.Name.Func}, []ast.Expr{s.Func})
	case *ast.FuncCallStmt:
		c.results(s.Expr)
	case *ast.DoBlockStmt:
		c.block(s.Stmts)
	case *ast.IfStmt:
		c.ifStatement(s)
	case *ast.WhileStmt:
		c.while(s)
	case *ast.RepeatStmt:
		c.repeat(s)
	case *ast.NumberForStmt:
		c.numericFor(s)
	case *ast.BreakStmt:
		c.breakLoop()
	case *ast.ReturnStmt:
		c.returnStatement(s)
	case *ast.GenericForStmt:
		c.genericFor(s)
	default:
		c.failf("a kernel has no goto or labels; use break, return or a boolean")
	}
}

func (c *compiler) local(s *ast.LocalAssignStmt) {
	values := c.operands(s.Exprs, len(s.Names))
	for i, name := range s.Names {
		c.declare(s, i, name, values[i].value)
	}
	if f, ok := values[0].value.(*function); ok && isLocalFunction(s) {
		f.scope = c.scope
	}
}

// assignment evaluates the targets' indices, then the values, and then assigns
// from right to left, as Lua does.
func (c *compiler) assignment(lhs, rhs []ast.Expr) {
	several := len(lhs) > 1
	setters := make([]func(operand), len(lhs))
	for i, e := range lhs {
		setters[i] = c.target(e, several)
	}
	values := c.operands(rhs, len(lhs))
	for i := range lhs {
		if several {
			values[i].value = c.keep("t", values[i].value)
		}
	}
	for i, set := range slices.Backward(setters) {
		set(values[i])
	}
}

func (c *compiler) target(e ast.Expr, several bool) func(operand) {
	at := c.on(e)
	if name, ok := e.(*ast.IdentExpr); ok {
		s := c.scope.find(name.Value)
		if s == nil {
			at.failf("a kernel cannot assign to '%s', which is not one of its locals; write 'local %[1]s', or store the result in a buffer", name.Value)
		}
		return func(v operand) { c.set(s, at, v) }
	}
	element := e.(*ast.AttrGetExpr)
	object, key := c.operand(element.Object), c.operand(element.Key)
	switch t := object.value.(type) {
	case *table:
		return c.tableTarget(t, key, at)
	case *lua.LTable:
		return c.classTarget(t, key, at)
	case *choice, library:
		at.failf(capturedIsConstant)
	}
	if several {
		key.value = c.keep("t", key.value)
	}
	a := c.access(object, key, at)
	return func(v operand) { c.store(a, v) }
}

func (c *compiler) ifStatement(s *ast.IfStmt) {
	switch cond := c.condition(c.operand(s.Condition)).(type) {
	case bool:
		if cond {
			c.block(s.Then)
		} else {
			c.block(s.Else)
		}
	case *node:
		side := func(truth bool, body []ast.Stmt) *region {
			outer := c.scope
			defer func() { c.scope = outer }()
			return c.nested(func() {
				c.assume(s.Condition, truth)
				c.statements(body)
			})
		}
		then, otherwise := side(true, s.Then), side(false, s.Else)
		c.joinFilled(then, otherwise)
		if c.branch(cond, then, otherwise); then.ended != otherwise.ended {
			c.assume(s.Condition, otherwise.ended)
		}
		c.region.ended = then.ended && otherwise.ended
	}
}

// loop is a loop of the function being lowered.
type loop struct {
	breaks  bool
	returns bool // a helper's return leaves it
}

// loopBody lowers a loop's body in a region and a scope of its own.
func (c *compiler) loopBody(lower func()) (*region, *loop) {
	outerLoop, outerScope, l := c.frame.loop, c.scope, &loop{}
	c.frame.loop, c.cycle = l, &cycle{outer: c.cycle, first: c.now().time}
	body := c.nested(lower)
	c.cycle.last = c.now().time
	c.cycle = c.cycle.outer
	c.frame.loop, c.scope = outerLoop, outerScope
	return body, l
}

// afterLoop passes a helper's return on to the enclosing loop.
func (c *compiler) afterLoop(l *loop, endless bool) {
	switch {
	case !l.returns:
	case endless:
		c.jump(&kernel.Break{})
	default:
		c.branch(c.frame.returned, c.nested(func() { c.jump(&kernel.Break{}) }), nil)
	}
	if outer := c.frame.loop; outer != nil {
		outer.returns = outer.returns || l.returns
	}
	c.region.ended = endless
}

func (c *compiler) jump(s kernel.Stmt) {
	c.then(func() { c.put(s) })
	c.region.ended = true
}

func (c *compiler) breakLoop() {
	if c.frame.loop == nil {
		c.failf("this break is outside every loop")
	}
	c.frame.loop.breaks = true
	c.jump(&kernel.Break{})
}

func (c *compiler) breakIf(cond value) {
	switch cond := cond.(type) {
	case bool:
		if cond {
			c.breakLoop()
		}
	case *node:
		c.branch(cond, c.nested(c.breakLoop), nil)
	}
}

func (c *compiler) repeatedly(lower func()) {
	body, l := c.loopBody(lower)
	c.then(func() { c.put(&kernel.Loop{Body: c.emitRegion(body)}) })
	c.afterLoop(l, !l.breaks)
}

func (c *compiler) while(s *ast.WhileStmt) {
	c.repeatedly(func() {
		c.breakIf(c.not(c.condition(c.operand(s.Condition))))
		c.statements(s.Stmts)
	})
}

func (c *compiler) repeat(s *ast.RepeatStmt) {
	c.repeatedly(func() {
		if c.statements(s.Stmts); !c.region.ended {
			c.breakIf(c.condition(c.operand(s.Condition)))
		}
	})
}
