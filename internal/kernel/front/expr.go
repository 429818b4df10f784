package front

import (
	"cmp"

	lua "github.com/yuin/gopher-lua"
	"github.com/yuin/gopher-lua/ast"

	"github.com/gorun-gpu/gorun/internal/kernel"
)

var arithmeticOps = map[string]kernel.Op{
	"+": kernel.Add, "-": kernel.Sub, "*": kernel.Mul, "/": kernel.Div, "%": kernel.FloorMod, "^": kernel.Pow,
}

// operand evaluates e to one value. Its effects become steps at once, in Lua's
// order; what remains is pure.
func (c *compiler) operand(e ast.Expr) operand {
	outer := c.enter(e)
	o := operand{c.evaluate(e), c.here()}
	c.leave(outer)
	return o
}

// results evaluates e to all its values.
func (c *compiler) results(e ast.Expr) []operand {
	switch e := e.(type) {
	case *ast.FuncCallExpr:
		if !e.AdjustRet {
			outer := c.enter(e)
			var all []operand
			for _, v := range c.call(e) {
				all = append(all, operand{v, c.here()})
			}
			c.leave(outer)
			return all
		}
	case *ast.Comma3Expr:
		if !e.AdjustRet {
			c.spend(len(c.frame.varargs))
			return c.frame.varargs
		}
	}
	return []operand{c.operand(e)}
}

// operands evaluates a list, and pads it with nil to at least n values.
func (c *compiler) operands(list []ast.Expr, n int) []operand {
	var all []operand
	missing := operand{nothing{}, c.here()}
	for i, e := range list {
		if i < len(list)-1 {
			all = append(all, c.operand(e))
			continue
		}
		all = append(all, c.results(e)...)
		if call, ok := e.(*ast.FuncCallExpr); ok {
			missing = operand{noResult(call), c.on(e)}
		}
	}
	for len(all) < n {
		c.spend(1)
		all = append(all, missing)
	}
	return all
}

func noResult(e *ast.FuncCallExpr) value {
	return nothing{func() string {
		return cmp.Or(e.Method, nameOf(e.Func, "the function")) + " does not return that value on every path"
	}}
}

func (c *compiler) evaluate(e ast.Expr) value {
	switch e := e.(type) {
	case *ast.NilExpr:
		return nothing{}
	case *ast.TrueExpr:
		return true
	case *ast.FalseExpr:
		return false
	case *ast.NumberExpr:
		return c.literal(e.Value)
	case *ast.StringExpr:
		return e.Value
	case *ast.Comma3Expr:
		if len(c.frame.varargs) == 0 {
			return nothing{}
		}
		return c.frame.varargs[0].value
	case *ast.IdentExpr:
		return c.lookup(e.Value)
	case *ast.AttrGetExpr:
		return c.index(c.operand(e.Object), c.operand(e.Key), nameOf(e.Object, "the table"))
	case *ast.FuncCallExpr:
		if results := c.call(e); len(results) > 0 {
			return results[0]
		}
		return noResult(e)
	case *ast.FunctionExpr:
		return &function{expr: e, root: c.frame.fn.root, host: c.frame.fn.host, scope: c.scope}
	case *ast.LogicalOpExpr:
		return c.logical(e)
	case *ast.RelationalOpExpr:
		return c.compare(e.Operator, c.operand(e.Lhs), c.operand(e.Rhs))
	case *ast.ArithmeticOpExpr:
		return c.arithmetic(arithmeticOps[e.Operator], c.operand(e.Lhs), c.operand(e.Rhs))
	case *ast.UnaryMinusOpExpr:
		return c.negate(c.operand(e.Expr))
	case *ast.UnaryNotOpExpr:
		return c.not(c.condition(c.operand(e.Expr)))
	case *ast.UnaryLenOpExpr:
		return c.length(c.operand(e.Expr), nameOf(e.Expr, "the table"))
	case *ast.TableExpr:
		return c.construct(e)
	default:
		joined := e.(*ast.StringConcatOpExpr)
		a, b := c.operand(joined.Lhs), c.operand(joined.Rhs)
		if c.metamethod(a.value, "__concat") != nil || c.metamethod(b.value, "__concat") != nil {
			return c.overloaded("__concat", a, b)
		}
		return c.join(a, b)
	}
}

// condition returns o as a bool or a boolean node.
func (c *compiler) condition(o operand) value {
	if n, ok := o.value.(*node); ok && n.optional && len(n.inputs) == 0 && !n.readAsNumber {
		n.boolean = true // a local that is assigned only further on
	}
	if isBoolean(o.value) {
		return o.value
	}
	switch v := c.tested(o).value.(type) {
	case nothing:
		return false
	case *maybeCompound:
		return v.ok
	case *optional:
		return v.truth()
	case *maybe:
		if v.missing {
			return v.ok
		}
	case *constant, *node:
	default:
		return true
	}
	if isNumber(o.value) && c.asksForArgument(o.place.syntax) {
		return true
	}
	c.checkTrusted()
	o.place.failf("a number is no condition: in Lua even 0 is true, so compare it, as in 'x ~= 0' (or 'x ~= nil' for an optional constant)")
	return nil
}

func (c *compiler) not(cond value) value {
	if n, ok := cond.(*node); ok {
		return c.logic(kernel.Not, n)
	}
	return !cond.(bool)
}

// lazily evaluates the right side of and or or, into a region of its own. Only that of and
// is sure to be tested in its turn.
func (c *compiler) lazily(e ast.Expr, ofAnd bool) (o operand, effects *region) {
	effects = c.nested(func() {
		if o = c.operand(e); ofAnd {
			o = c.chained(o)
		}
		o = c.loosened(o)
	})
	if isNil(o.value) {
		o.value = false
	}
	if _, partial := o.value.(*maybe); !partial && !isScalar(o.value) && !mayBeCompound(o.value) {
		if _, ok := o.value.(string); ok {
			o.refuse("a number or a boolean")
		}
		o.place.failf("%s is chosen at run time here, but only numbers, booleans, parts and tables can be; use an if statement around its use", describe(o.value))
	}
	return o, effects
}

// chained is tested for an operand of and or or, to which a boolean's nil is as good as false.
func (c *compiler) chained(o operand) operand {
	if n, ok := o.value.(*node); ok && (n.boolean || n.optional && len(n.inputs) == 0 && !n.readAsNumber) {
		return o
	}
	return c.tested(o)
}

// guarded runs effects only if cond holds. It returns cond, and values as they
// are after the effects; they mean nothing where cond does not hold.
func (c *compiler) guarded(cond *node, effects *region, values ...**node) *node {
	if len(effects.steps) == 0 {
		return cond
	}
	cond = c.hold("c", cond)
	outer := c.region
	for _, n := range values {
		if (*n).constant == nil {
			v := c.newVariable("t")
			v.growing, v.steady = false, true
			c.then(c.clear(v))
			c.region = effects
			c.assign(v, *n, c.here())
			c.region, *n = outer, v
		}
	}
	c.branch(cond, effects, nil)
	return cond
}

func (c *compiler) logical(e *ast.LogicalOpExpr) (v value) {
	if left := c.operand(e.Lhs); e.Operator == "and" {
		c.given(e.Lhs, true, func() { v = c.and(left, e.Rhs) })
	} else {
		c.given(e.Lhs, false, func() { v = c.or(c.loosened(c.chained(left)), e.Rhs) })
	}
	return v
}

func (c *compiler) and(left operand, rhs ast.Expr) value {
	cond, runtime := c.condition(left).(*node)
	if !runtime {
		if isNil(left.value) || left.value == false {
			return left.value
		}
		return c.operand(rhs).value
	}
	began := c.now().time
	right, effects := c.lazily(rhs, true)
	if mayBeCompound(right.value) {
		return c.andCompound(cond, right, effects, rhs, began)
	}
	if m, ok := right.value.(*maybe); ok {
		ok, number := m.ok, m.number
		cond = c.guarded(cond, effects, &ok, &number)
		return &maybe{c.logic(kernel.And, cond, ok), number, m.missing}
	}
	if isNumber(right.value) {
		number := c.number(right)
		cond = c.guarded(cond, effects, &number)
		return &maybe{ok: cond, number: number}
	}
	other := c.node(right.value)
	cond = c.guarded(cond, effects, &other)
	return c.logic(kernel.And, cond, other)
}

func (c *compiler) or(left operand, rhs ast.Expr) value {
	if m, ok := left.value.(*maybe); ok {
		return c.orElse(m, rhs)
	}
	if m, ok := left.value.(*maybeCompound); ok {
		return c.orCompound(m, rhs)
	}
	if isNumber(left.value) {
		return left.value // as in "scale or 1"
	}
	cond, runtime := c.condition(left).(*node)
	if !runtime {
		if isNil(left.value) || left.value == false {
			return c.operand(rhs).value
		}
		return left.value
	}
	right, effects := c.lazily(rhs, false)
	if !isBoolean(right.value) {
		right.place.failf("this 'or' gives either true or %s; write 'c and a or b' to choose between two, or compare a number, as in 'x ~= 0'", describe(right.value))
	}
	other := c.node(right.value)
	return c.logic(kernel.Or, c.unless(cond, effects, &other), other)
}

// unless is guarded for effects that run if cond does not hold.
func (c *compiler) unless(cond *node, effects *region, values ...**node) *node {
	if len(effects.steps) > 0 {
		cond = c.hold("c", cond)
		c.guarded(c.logic(kernel.Not, cond), effects, values...)
	}
	return cond
}

// orElse lowers "c and a or rhs".
func (c *compiler) orElse(m *maybe, rhs ast.Expr) value {
	right, effects := c.lazily(rhs, false)
	if next, ok := right.value.(*maybe); ok {
		ok, number := next.ok, next.number
		cond := c.unless(c.hold("c", m.ok), effects, &ok, &number)
		return &maybe{c.logic(kernel.Or, cond, ok), c.choose(cond, m.number, number), m.missing && next.missing}
	}
	if right.value == false {
		return c.orMissing(c.unless(m.ok, effects), m.number, rhs)
	}
	if isBoolean(right.value) {
		right.place.failf("this gives either a number or a boolean; both sides of 'c and a or b' must be numbers, and a number as a condition needs '~= 0'")
	}
	if next, ok := unmasked(right.value).(*optional); ok {
		there, number := next.there, c.node(next.value)
		cond := c.unless(c.hold("c", m.ok), effects, &there, &number)
		return c.orNil(c.choose(cond, m.number, number), c.logic(kernel.Or, cond, there))
	}
	number := c.number(right)
	cond := c.unless(m.ok, effects, &number)
	return c.choose(cond, m.number, number)
}

func (c *compiler) choose(cond, a, b *node) *node {
	n := c.operation(kernel.Select, mixed, func(args []*kernel.Expr) *kernel.Expr {
		return kernel.Apply(kernel.Select, c.emit(cond), args[0], args[1])
	}, a, b)
	n.cond, n.selects = cond, true
	return n
}

func (c *compiler) compare(operator string, a, b operand) value {
	switch operator {
	case "==":
		return c.equal(a, b)
	case "~=":
		return c.not(c.equal(a, b))
	case "<":
		return c.order(kernel.Lt, a, b)
	case "<=":
		return c.order(kernel.Le, a, b)
	case ">":
		return c.order(kernel.Lt, b, a)
	default:
		return c.order(kernel.Le, b, a)
	}
}

func (c *compiler) equal(a, b operand) value {
	if isTable(a.value) && isTable(b.value) {
		return c.order(kernel.Eq, a, b)
	}
	for _, pair := range [][2]operand{{a, b}, {b, a}} {
		o := pair[0]
		if isNil(pair[1].value) {
			o = c.tested(o)
		} else if pair[1].value == false {
			o.value = unmasked(o.value)
		}
		switch v := o.value.(type) {
		case *tileValue:
			if !isNil(pair[1].value) {
				o.refuse("a number or a boolean to compare")
			}
		case *optional:
			return c.equalOptional(v, o, pair[1])
		case *maybe, *maybeCompound, message, foreign:
			o.refuse("a number or a boolean to compare")
		}
	}
	_, aRuns := a.value.(*node)
	_, bRuns := b.value.(*node)
	switch {
	case isNumber(a.counted().value) && isNumber(b.counted().value):
		return c.order(kernel.Eq, a, b)
	case isNil(a.value) || isNil(b.value):
		return isNil(a.value) && isNil(b.value)
	case a.value != b.value && areParts(a.value, b.value):
		c.failf("parts of a buffer cannot be compared; compare their indices")
	case !aRuns && !bRuns:
		return a.value == b.value
	case isBoolean(a.value) && isBoolean(b.value):
		return c.logic(kernel.Eq, c.node(a.value), c.node(b.value))
	case isNumber(a.value):
		b.refuse("a number to compare with")
	case isNumber(b.value):
		a.refuse("a number to compare with")
	}
	c.failf("%s is never equal to %s; compare like with like", describe(a.value), describe(b.value))
	return nil
}

// order compares two numbers or two tables.
func (c *compiler) order(op kernel.Op, a, b operand) value {
	if isTable(a.value) && isTable(b.value) {
		return c.compareTables(op, a, b)
	}
	x, y := c.number(a.integral()), c.number(b.integral())
	if x.constant != nil && y.constant != nil {
		sign, ordered := x.constant.compare(y.constant)
		return ordered && (sign < 0 && op != kernel.Eq || sign == 0 && op != kernel.Lt)
	}
	n := c.comparison(op, x, y)
	c.compareQuotient(n, op, x, y)
	return n
}

func (c *compiler) comparison(op kernel.Op, x, y *node) *node {
	common := c.newNode(op, mixed, x, y)
	if k := cmp.Or(x.constant, y.constant); k != nil {
		if k.least() == kernel.U32 {
			common.demand |= preferInt64 // so that a negative i32 stays below it
		}
		if k.float < 0 || k.float == 0 && op != kernel.Eq {
			common.demand |= needSigned
		}
	}
	return c.typed(kernel.Bool, func() *kernel.Expr {
		t := common.typ
		if t.IsInteger() {
			return c.compareValues(op, c.emitValue(x, t), c.emitValue(y, t))
		}
		if common.origin != fromFloat && (x.typ == kernel.F64 || y.typ == kernel.F64) {
			t = kernel.F64
		}
		return apply(op, c.emitAs(x, t), c.emitAs(y, t))
	})
}

func (c *compiler) length(o operand, name string) value {
	switch v := o.value.(type) {
	case *memory:
		return c.memoryLength(v)
	case *table, *lua.LTable:
		return whole(int64(c.rawLength(v)))
	case *choice:
		return c.pick(v, name, func(t *lua.LTable) lua.LValue { return lua.LNumber(t.Len()) })
	default:
		o.refuse("a buffer, an array or a list after '#'")
		return nil
	}
}
