package compiler

import (
	"fmt"

	"github.com/yuin/gopher-lua/ast"
)

// parser builds the tree by recursive descent. It gives most nodes a LastLine:
// the line that an error in the node's own operation names.
type parser struct {
	lexer    lexer
	token    token
	ahead    token // the one after token, if it has a kind
	lastLine int   // of the token before
	nesting  int
	loops    int  // that enclose the token within its function
	varargs  bool // whether that function has "..."
}

func parse(text string) *ast.FunctionExpr {
	p := &parser{lexer: lexer{text: text, line: 1}, varargs: true}
	p.advance()
	main := &ast.FunctionExpr{ParList: &ast.ParList{HasVargs: true}, Stmts: p.block()}
	p.expect(tokenEOF)
	return at(main, 1, p.lastLine)
}

// at gives a node its lines.
func at[N ast.PositionHolder](node N, line, lastLine int) N {
	node.SetLine(line)
	node.SetLastLine(lastLine)
	return node
}

func (p *parser) advance() {
	p.lastLine = p.token.line
	p.token, p.ahead = p.lookAhead(), token{}
}

func (p *parser) lookAhead() token {
	if p.ahead.kind == "" {
		p.ahead = p.lexer.next()
	}
	return p.ahead
}

func (p *parser) fail(format string, args ...any) {
	failNear(p.token.line, p.token.text, fmt.Sprintf(format, args...))
}

func (p *parser) accept(kind string) bool {
	if p.token.kind != kind {
		return false
	}
	p.advance()
	return true
}

func (p *parser) expect(kind string) {
	if !p.accept(kind) {
		p.fail("'%s' expected", kind)
	}
}

// close expects the token that ends what opener began on a line.
func (p *parser) close(kind, opener string, line int) {
	if p.token.kind != kind && p.token.line != line {
		p.fail("'%s' expected (to close '%s' at line %d)", kind, opener, line)
	}
	p.expect(kind)
}

func (p *parser) name() string {
	name := p.token.text
	p.expect(tokenName)
	return name
}

func (p *parser) names(first string) []string {
	names := []string{first}
	for p.accept(",") {
		names = append(names, p.name())
	}
	return names
}

func (p *parser) enter() {
	if p.nesting++; p.nesting > maxNesting {
		fail(p.token.line, "chunk has too many syntax levels (the limit is %d)", maxNesting)
	}
}

func (p *parser) atBlockEnd() bool {
	switch p.token.kind {
	case "else", "elseif", "end", "until", tokenEOF:
		return true
	}
	return false
}

func (p *parser) block() []ast.Stmt {
	p.enter()
	var stmts []ast.Stmt
	for !p.atBlockEnd() {
		if p.accept(";") {
			continue
		}
		isLast := p.token.kind == "return"
		stmts = append(stmts, p.statement())
		if isLast {
			p.accept(";")
			break
		}
	}
	p.nesting--
	return stmts
}

func (p *parser) loopBlock() []ast.Stmt {
	p.loops++
	stmts := p.block()
	p.loops--
	return stmts
}

// loopBody reads "do ... end".
func (p *parser) loopBody(opener string, line int) []ast.Stmt {
	p.expect("do")
	stmts := p.loopBlock()
	p.close("end", opener, line)
	return stmts
}

func (p *parser) statement() ast.Stmt {
	line := p.token.line
	var stmt ast.Stmt
	switch {
	case p.accept("local"):
		return p.local(line)
	case p.accept("if"):
		stmt = p.conditional(line)
	case p.accept("while"):
		stmt = &ast.WhileStmt{Condition: p.expression(), Stmts: p.loopBody("while", line)}
	case p.accept("do"):
		stmt = &ast.DoBlockStmt{Stmts: p.block()}
		p.close("end", "do", line)
	case p.accept("for"):
		stmt = p.forLoop(line)
	case p.accept("repeat"):
		body := p.loopBlock()
		p.close("until", "repeat", line)
		stmt = &ast.RepeatStmt{Stmts: body, Condition: p.expression()}
	case p.accept("function"):
		name := p.functionName()
		stmt = &ast.FuncDefStmt{Name: name, Func: p.functionBody(line, name.Func == nil)}
	case p.accept("return"):
		stmt = p.results()
	default:
		stmt = p.jumpOrExpression()
	}
	return at(stmt, line, p.lastLine)
}

func (p *parser) jumpOrExpression() ast.Stmt {
	switch {
	case p.accept("break"):
		if p.loops == 0 {
			p.fail("no loop to break")
		}
		return &ast.BreakStmt{}
	case p.accept("::"):
		label := &ast.LabelStmt{Name: p.name()}
		p.expect("::")
		return label
	case p.token.text == "goto" && p.lookAhead().kind == tokenName:
		p.advance()
		return &ast.GotoStmt{Label: p.name()}
	}
	first, variable := p.suffixed()
	if call, ok := first.(*ast.FuncCallExpr); ok && !call.AdjustRet {
		return &ast.FuncCallStmt{Expr: call}
	}
	targets := []ast.Expr{first}
	for variable && p.accept(",") {
		first, variable = p.suffixed()
		targets = append(targets, first)
	}
	if !variable {
		p.fail("syntax error")
	}
	p.expect("=")
	return &ast.AssignStmt{Lhs: targets, Rhs: p.expressions()}
}

func (p *parser) results() ast.Stmt {
	if p.atBlockEnd() || p.token.kind == ";" {
		return &ast.ReturnStmt{}
	}
	return &ast.ReturnStmt{Exprs: p.expressions()}
}

func (p *parser) local(line int) ast.Stmt {
	if p.accept("function") {
		stmt := &ast.LocalAssignStmt{Names: []string{p.name()}, Exprs: []ast.Expr{p.functionBody(line, false)}}
		return at(stmt, line, p.lastLine)
	}
	stmt := &ast.LocalAssignStmt{Names: p.names(p.name())}
	if p.accept("=") {
		stmt.Exprs = p.expressions()
	}
	return at(stmt, line, 0)
}

// conditional makes each elseif an IfStmt alone in the Else before it.
func (p *parser) conditional(line int) ast.Stmt {
	arm := func() *ast.IfStmt {
		line, condition := p.lastLine, p.expression()
		p.expect("then")
		return at(&ast.IfStmt{Condition: condition, Then: p.block()}, line, 0)
	}
	first := arm()
	last := first
	for p.accept("elseif") {
		next := arm()
		last.Else, last = []ast.Stmt{next}, next
	}
	if p.accept("else") {
		last.Else = p.block()
	}
	p.close("end", "if", line)
	return first
}

func (p *parser) forLoop(line int) ast.Stmt {
	name := p.name()
	if p.accept("=") {
		loop := &ast.NumberForStmt{Name: name, Init: p.expression()}
		p.expect(",")
		loop.Limit = p.expression()
		if p.accept(",") {
			loop.Step = p.expression()
		}
		loop.Stmts = p.loopBody("for", line)
		return loop
	}
	if p.token.kind != "," && p.token.kind != "in" {
		p.fail("'=' or 'in' expected")
	}
	names := p.names(name)
	p.expect("in")
	return &ast.GenericForStmt{Names: names, Exprs: p.expressions(), Stmts: p.loopBody("for", line)}
}

func (p *parser) functionName() *ast.FuncName {
	target := p.identifier()
	for p.accept(".") {
		target = p.field(target)
	}
	if p.accept(":") {
		return &ast.FuncName{Receiver: target, Method: p.name()}
	}
	return &ast.FuncName{Func: target}
}

func (p *parser) functionBody(line int, isMethod bool) *ast.FunctionExpr {
	params := &ast.ParList{}
	if isMethod {
		params.Names = []string{"self"}
	}
	p.expect("(")
	for more := p.token.kind != ")"; more; more = !params.HasVargs && p.accept(",") {
		switch {
		case p.token.kind == tokenName:
			params.Names = append(params.Names, p.name())
		case p.accept("..."):
			params.HasVargs = true
		default:
			p.fail("<name> or '...' expected")
		}
	}
	p.expect(")")
	loops, varargs := p.loops, p.varargs
	p.loops, p.varargs = 0, params.HasVargs
	function := &ast.FunctionExpr{ParList: params, Stmts: p.block()}
	p.loops, p.varargs = loops, varargs
	p.close("end", "function", line)
	return at(function, line, p.lastLine)
}
