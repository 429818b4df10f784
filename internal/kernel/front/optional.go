package front

import (
	"slices"

	"github.com/yuin/gopher-lua/ast"

	"github.com/gorun-gpu/gorun/internal/kernel"
)

// optional is a value that is missing on some paths, as the hit of a ray is.
// It can be tested, passed on and given a default. A local that holds one stands for the
// value itself wherever a test has shown that it is there.
type optional struct {
	there *node
	value value
	// These say what it is where it is missing; both may be set.
	isNil, isFalse bool
	// orZero marks a number of a local that has no value yet, which may also be used as 0.
	orZero bool
	// witness, if set, is the helper's first result, which is true only where this is there.
	witness value
}

// exit is one of a helper's several returns. It has a place for the statements that mark
// results as missing, which are known only once all the returns are.
type exit struct {
	marks  *region
	values []operand
}

func (e exit) result(i int) value {
	if i < len(e.values) {
		return e.values[i].value
	}
	return nothing{}
}

// mayHide reports whether result i may be missing although the first is true.
func (e exit) mayHide(i int) bool {
	if o, ok := e.result(i).(*optional); ok {
		return o.witness != e.result(0)
	}
	return isMissing(e.result(i)) && !isMissing(e.result(0))
}

func isOptional(v value) bool {
	_, ok := v.(*optional)
	return ok
}

func isMissing(v value) bool { return isNil(v) || v == false }

// noteExit records a return at the present statement.
func (c *compiler) noteExit(values []operand) {
	e := exit{&region{}, values}
	c.frame.exits = append(c.frame.exits, e)
	c.then(func() { c.out = append(c.out, c.emitRegion(e.marks)...) })
}

// missingFlag returns a variable that the exits which lack result i set, with what they
// give in its place. It returns nil if a boolean or v itself says all.
func (c *compiler) missingFlag(fr *frame, i int, v value) (flag *node, o optional) {
	outer := c.region
	o.orZero = true
	for _, e := range fr.exits {
		var given, missing value = e.result(i), true
		passed, ok := given.(*optional)
		switch {
		case isNil(v):
			continue
		case ok:
			missing, o.isNil, o.isFalse = c.not(passed.there), o.isNil || passed.isNil, o.isFalse || passed.isFalse
		case isNil(given):
			o.isNil = true
		case given == false && !isBoolean(v):
			o.isFalse = true
		default:
			continue
		}
		if o.orZero = o.orZero && ok && passed.orZero; flag == nil {
			flag = c.newVariable("missing")
			flag.steady, fr.cleared = true, append(fr.cleared, c.clear(flag))
		}
		c.region = e.marks
		c.assign(flag, c.node(missing), c.here())
	}
	c.region = outer
	return flag, o
}

// truth returns o as a condition.
func (o *optional) truth() *node {
	if n, ok := o.value.(*node); ok && n.boolean {
		return n // which is false where it is missing
	}
	return o.there
}

// equalOptional lowers o == other.
func (c *compiler) equalOptional(o *optional, self, other operand) value {
	switch {
	case isNil(other.value) && !o.isFalse, other.value == false && !o.isNil:
		return c.not(o.there)
	case other.value == true && isBoolean(o.value):
		return o.truth()
	}
	self.refuse("a value to compare")
	return nil
}

// loosened returns an operand of and or or that is optional as "there and value".
func (c *compiler) loosened(v operand) operand {
	o, ok := v.value.(*optional)
	switch {
	case !ok:
	case isBoolean(o.value):
		v.value = o.truth()
	case isNumber(o.value):
		v.value = &maybe{o.there, c.node(o.value), true}
	case isCompound(o.value):
		v.value = c.andCompound(o.there, operand{o.value, v.place}, c.nested(func() {}), v.place.syntax.(ast.Expr), c.now().time)
	default:
		v.refuse("a number, a boolean or a table")
	}
	return v
}

// orMissing returns "c and v or rhs" for an rhs that is nil or false.
func (c *compiler) orMissing(there *node, v value, rhs ast.Expr) value {
	_, isNil := rhs.(*ast.NilExpr)
	_, isFalse := rhs.(*ast.FalseExpr)
	return &optional{there: c.hold("c", there), value: c.keep("t", v), isNil: !isFalse, isFalse: !isNil}
}

// returnable returns v as one of a helper's several returns gives it.
func (c *compiler) returnable(v value) value {
	switch m := v.(type) {
	case *maybe:
		return c.orMissing(m.ok, m.number, nil)
	case *maybeCompound:
		return c.orMissing(m.ok, c.contents(m.slot), nil)
	}
	return unmasked(v)
}

// given runs lower with what is known where the condition e is truth.
func (c *compiler) given(e ast.Expr, truth bool, lower func()) {
	outer, before := c.scope, len(c.fillings)
	c.assume(e, truth)
	lower()
	c.scope = outer
	c.forgetFilled(before)
}

// assume lets the optional locals that are surely there, if e is truth, stand for their
// values until the end of the scope.
func (c *compiler) assume(e ast.Expr, truth bool) {
	switch e := e.(type) {
	case *ast.IdentExpr:
		tested := c.scope.find(e.Value)
		if !truth || tested == nil {
			return
		}
		if tested.value == nil {
			c.noteFilled(tested.holder())
			return
		}
		for s := c.scope; s != nil; s = s.outer {
			o, ok := unmasked(s.value).(*optional)
			if ok && (tested.value == s.value || tested.value == o.witness) && c.locals[s.declaration] == neverAssigned && c.scope.find(s.name) == s {
				c.scope = &scope{outer: c.scope, name: s.name, declaration: s.declaration, value: o.value, region: c.region, frame: s.frame}
			}
		}
	case *ast.UnaryNotOpExpr:
		c.assume(e.Expr, !truth)
	case *ast.LogicalOpExpr:
		if truth == (e.Operator == "and") {
			c.assume(e.Lhs, truth)
			c.assume(e.Rhs, truth)
		}
	case *ast.RelationalOpExpr:
		sides := []ast.Expr{e.Lhs, e.Rhs}
		if i := slices.IndexFunc(sides, spellsMissing); i >= 0 && (e.Operator == "==" || e.Operator == "~=") {
			if _, isNil := sides[i].(*ast.NilExpr); !isNil || c.namesNoBoolean(sides[1-i]) {
				c.assume(sides[1-i], truth == (e.Operator == "~="))
			}
		}
	}
}

// namesNoBoolean reports whether e is a local that is true whenever it is not nil.
func (c *compiler) namesNoBoolean(e ast.Expr) bool {
	name, ok := e.(*ast.IdentExpr)
	if !ok || c.scope.find(name.Value) == nil {
		return false
	}
	s := c.scope.find(name.Value)
	o, ok := unmasked(s.value).(*optional)
	return s.there != nil || ok && !isBoolean(o.value)
}

func spellsMissing(e ast.Expr) bool {
	switch e.(type) {
	case *ast.NilExpr, *ast.FalseExpr:
		return true
	}
	return false
}

// optionalResult returns a helper's result i, which is missing where flag, if any, is set.
func (c *compiler) optionalResult(fr *frame, i int, flag *node, o optional) value {
	if flag == nil {
		return fr.results[i]
	}
	o.there, o.value = c.hold("c", c.logic(kernel.Not, flag)), fr.results[i]
	if o.orZero {
		return c.orNil(c.node(o.value), o.there)
	}
	if i > 0 && !isNil(fr.results[0]) && !slices.ContainsFunc(fr.exits, func(e exit) bool { return e.mayHide(i) }) {
		o.witness = fr.results[0]
	}
	return &o
}

// asksForArgument reports whether e, as a condition, is the usual test for whether a helper
// was given an argument, or a field of one. Any other number as a condition is likely a slip.
func (c *compiler) asksForArgument(e ast.PositionHolder) bool {
	switch e := e.(type) {
	case *ast.IdentExpr:
		s := c.scope.find(e.Value)
		if s == nil || s.frame.caller.frame == nil || s.variable != nil && s.variable.optional {
			return false
		}
		_, isParameter := s.syntax.(*ast.FunctionExpr)
		return isParameter
	case *ast.AttrGetExpr:
		_, named := e.Key.(*ast.StringExpr)
		return named && c.asksForArgument(e.Object)
	case *ast.LogicalOpExpr:
		return c.asksForArgument(e.Rhs) && (e.Operator == "and" || c.asksForArgument(e.Lhs))
	}
	return false
}
