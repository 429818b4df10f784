package compiler

import "github.com/yuin/gopher-lua/ast"

const unaryPriority = 8

// priority says how tightly a binary operator holds its left and right
// operands. It is 0 for any other token.
func priority(kind string) (left, right int) {
	switch kind {
	case "or":
		return 1, 1
	case "and":
		return 2, 2
	case "<", ">", "<=", ">=", "==", "~=":
		return 3, 3
	case "..":
		return 5, 4
	case "+", "-":
		return 6, 6
	case "*", "/", "%":
		return 7, 7
	case "^":
		return 10, 9
	}
	return 0, 0
}

func binary(operator string, lhs, rhs ast.Expr) ast.Expr {
	switch operator {
	case "and", "or":
		return &ast.LogicalOpExpr{Operator: operator, Lhs: lhs, Rhs: rhs}
	case "<", ">", "<=", ">=", "==", "~=":
		return &ast.RelationalOpExpr{Operator: operator, Lhs: lhs, Rhs: rhs}
	case "..":
		return &ast.StringConcatOpExpr{Lhs: lhs, Rhs: rhs}
	}
	return &ast.ArithmeticOpExpr{Operator: operator, Lhs: lhs, Rhs: rhs}
}

func (p *parser) expressions() []ast.Expr {
	list := []ast.Expr{p.expression()}
	for p.accept(",") {
		list = append(list, p.expression())
	}
	return list
}

func (p *parser) expression() ast.Expr { return p.operand(0) }

// operand reads as far as the operators hold more tightly than limit.
func (p *parser) operand(limit int) ast.Expr {
	p.enter()
	line := p.token.line
	expr := p.unary()
	for {
		operator := p.token.kind
		left, right := priority(operator)
		if left <= limit {
			p.nesting--
			return expr
		}
		p.advance()
		expr = binary(operator, expr, p.operand(right))
		at(expr, line, p.lastLine)
	}
}

func (p *parser) unary() ast.Expr {
	first := p.token
	var expr ast.Expr
	switch {
	case p.accept(tokenNumber):
		expr = &ast.NumberExpr{Value: first.text}
	case p.accept(tokenString):
		expr = &ast.StringExpr{Value: first.value}
	case p.accept("-"):
		expr = &ast.UnaryMinusOpExpr{Expr: p.operand(unaryPriority)}
	case p.accept("not"):
		expr = &ast.UnaryNotOpExpr{Expr: p.operand(unaryPriority)}
	case p.accept("#"):
		expr = &ast.UnaryLenOpExpr{Expr: p.operand(unaryPriority)}
	case p.accept("nil"):
		expr = &ast.NilExpr{}
	case p.accept("true"):
		expr = &ast.TrueExpr{}
	case p.accept("false"):
		expr = &ast.FalseExpr{}
	case first.kind == "..." && !p.varargs:
		p.fail("cannot use '...' outside a vararg function")
	case p.accept("..."):
		expr = &ast.Comma3Expr{}
	case first.kind == "{":
		return p.table()
	case p.accept("function"):
		return p.functionBody(first.line, false)
	default:
		expr, _ = p.suffixed()
		return expr
	}
	return at(expr, first.line, p.lastLine)
}

func (p *parser) identifier() ast.Expr {
	expr := &ast.IdentExpr{Value: p.name()}
	return at(expr, p.lastLine, p.lastLine)
}

// key reads a name as the string that it stands for.
func (p *parser) key() ast.Expr {
	expr := &ast.StringExpr{Value: p.name()}
	return at(expr, p.lastLine, p.lastLine)
}

func (p *parser) field(object ast.Expr) ast.Expr {
	expr := &ast.AttrGetExpr{Object: object, Key: p.key()}
	return at(expr, object.Line(), p.lastLine)
}

func (p *parser) primary() (expr ast.Expr, variable bool) {
	line := p.token.line
	if p.token.kind == tokenName {
		return p.identifier(), true
	}
	if !p.accept("(") {
		p.fail("unexpected symbol")
	}
	expr = p.expression()
	p.close(")", "(", line)
	switch many := expr.(type) {
	case *ast.FuncCallExpr:
		many.AdjustRet = true
	case *ast.Comma3Expr:
		many.AdjustRet = true
	}
	return expr, false
}

// suffixed reads a primary expression with its indices and calls, and says
// whether the whole can be assigned to.
func (p *parser) suffixed() (expr ast.Expr, variable bool) {
	line := p.token.line
	expr, variable = p.primary()
	for {
		switch kind := p.token.kind; {
		case p.accept("."):
			expr, variable = p.field(expr), true
		case p.accept("["):
			index := &ast.AttrGetExpr{Object: expr, Key: p.expression()}
			p.expect("]")
			expr, variable = at(index, line, p.lastLine), true
		case p.accept(":"):
			expr, variable = p.call(&ast.FuncCallExpr{Receiver: expr, Method: p.name()}, line), false
		case kind == "(", kind == "{", kind == tokenString:
			expr, variable = p.call(&ast.FuncCallExpr{Func: expr}, line), false
		default:
			return expr, variable
		}
	}
}

// call reads the arguments. A call's LastLine is where they open.
func (p *parser) call(call *ast.FuncCallExpr, line int) ast.Expr {
	open := p.token
	switch open.kind {
	case "(":
		if open.line != p.lastLine {
			p.fail("ambiguous syntax (function call x new statement)")
		}
		p.advance()
		if p.token.kind != ")" {
			call.Args = p.expressions()
		}
		p.close(")", "(", open.line)
	case "{", tokenString:
		call.Args = []ast.Expr{p.unary()}
	default:
		p.fail("function arguments expected")
	}
	return at(call, line, open.line)
}

func (p *parser) table() ast.Expr {
	line := p.token.line
	p.expect("{")
	table := &ast.TableExpr{}
	for p.token.kind != "}" {
		field := &ast.Field{}
		switch {
		case p.token.kind == tokenName && p.lookAhead().kind == "=":
			field.Key = p.key()
			p.expect("=")
		case p.accept("["):
			field.Key = p.expression()
			p.expect("]")
			p.expect("=")
		}
		field.Value = p.expression()
		table.Fields = append(table.Fields, field)
		if !p.accept(",") && !p.accept(";") {
			break
		}
	}
	p.close("}", "{", line)
	return at(table, line, p.lastLine)
}
