package front

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/yuin/gopher-lua/ast"

	"github.com/gorun-gpu/gorun/internal/base"
	"github.com/gorun-gpu/gorun/internal/kernel"
)

// frame is the kernel's own function, or one inlined call of a helper.
type frame struct {
	fn      *function
	name    string
	caller  place // its frame is nil for the kernel itself
	depth   int
	varargs []operand
	region  *region // where the call stands
	loop    *loop   // the innermost one

	// A helper whose only return is unconditional sets finished and direct. Any
	// other runs in a loop of one turn, and a return assigns results and breaks.
	finished bool
	direct   []value
	early    bool
	results  []value // variables, slots, and values that are the same at every return
	exits    []exit
	returned *node  // set by a return within a loop
	raised   string // the text of its latest error
	cleared  []step
	// These are the times of the call and of the latest return that is not the only one.
	began, leftAt int
	over          bool
}

func (c *compiler) call(e *ast.FuncCallExpr) []value {
	var callee operand
	var args []operand
	name := e.Method
	if e.Receiver == nil {
		callee, name = c.operand(e.Func), nameOf(e.Func, "the function")
	} else {
		self := c.operand(e.Receiver)
		if m, ok := self.value.(*memory); ok {
			c.failf("a kernel cannot call a buffer's methods; %s", m.usage())
		}
		if _, ok := self.value.(string); ok && name == "format" {
			callee = operand{basics["string.format"], c.here()}
		} else {
			callee = operand{c.index(self, operand{e.Method, c.here()}, nameOf(e.Receiver, "the table")), c.here()}
		}
		args = append(args, self)
	}
	args = append(args, c.operands(e.Args, 0)...)
	results := c.callValue(callee, name, args)
	if e.Receiver == nil && len(e.Args) > 0 && (callee.value == basics["assert"] || isSuitesAssert(callee.value)) {
		c.assume(e.Args[0], true)
	}
	return results
}

func (c *compiler) callValue(callee operand, name string, args []operand) []value {
	if handler, ok := c.metamethod(callee.value, "__call").(*function); ok {
		return c.inline(handler, name, append([]operand{callee}, args...))
	}
	if isSuitesAssert(callee.value) {
		callee.value = basics["assert"]
	}
	switch f := callee.value.(type) {
	case *builtin:
		return f.apply(c, call{name, args})
	case *function:
		return c.inline(f, name, args)
	default:
		callee.refuse("a function to call")
		return nil
	}
}

// nameOf returns "a" or "a.b" for such an expression, and otherwise fallback.
func nameOf(e ast.Expr, fallback string) string {
	switch e := e.(type) {
	case *ast.IdentExpr:
		return e.Value
	case *ast.AttrGetExpr:
		object, ok := e.Object.(*ast.IdentExpr)
		if key, isField := e.Key.(*ast.StringExpr); ok && isField {
			return object.Value + "." + key.Value
		}
		return nameOf(e.Object, fallback)
	default:
		return fallback
	}
}

func (c *compiler) inline(f *function, name string, args []operand) []value {
	c.checkRecursion(f, name, args)
	caller, outerScope, outerRegion := c.frame, c.scope, c.region
	fr := &frame{fn: f, name: name, caller: c.here(), depth: caller.depth + 1, region: outerRegion, began: c.now().time}
	before, filled := outerRegion.steps, len(c.fillings)
	outerRegion.steps = nil

	c.frame, c.scope, c.at = fr, f.scope, f.expr
	params := f.expr.ParList.Names
	c.spend(len(params))
	for i, param := range params {
		var v value = nothing{func() string { return fmt.Sprintf("the call of %s gives no argument for '%s'", name, param) }}
		if i < len(args) {
			v = args[i].value
		}
		c.declare(f.expr, i, param, v)
	}
	for _, a := range args[min(len(params), len(args)):] {
		fr.varargs = append(fr.varargs, operand{c.keep("t", a.value), a.place})
	}
	if c.statements(f.expr.Stmts); fr.early && !outerRegion.ended {
		c.returnEarly(nil) // the end of the function returns nothing
	}
	c.frame, c.scope, c.at = caller, outerScope, fr.caller.syntax
	fr.over = true

	if !fr.early {
		// The caller goes on even after a helper that loops for ever.
		outerRegion.steps, outerRegion.ended = append(before, outerRegion.steps...), outerRegion.ended && fr.raised != ""
		if outerRegion.ended {
			caller.raised = fr.raised
			return []value{nothing{func() string { return name + " raises the error " + base.Quote(fr.raised) }}}
		}
		return fr.direct
	}
	c.forgetFilled(filled)
	flags, optionals := make([]*node, len(fr.results)), make([]optional, len(fr.results))
	for i, r := range fr.results {
		if r == false { // and nothing else but nil
			r = c.newVariable("result")
			r.(*node).boolean, fr.results[i], fr.cleared = true, r, append(fr.cleared, c.clear(r.(*node)))
		}
		flags[i], optionals[i] = c.missingFlag(fr, i, r)
	}
	body := &region{steps: outerRegion.steps}
	outerRegion.steps, outerRegion.ended = append(before, fr.cleared...), false
	c.then(func() { c.put(&kernel.Loop{Body: c.emitRegion(body)}) })
	for i, r := range fr.results {
		switch r := r.(type) {
		case *node:
			r.steady, r.growing = true, slices.ContainsFunc(r.inputs, func(in *node) bool { return in.growing })
		case *slot:
			c.postpone(r)
			fr.results[i] = c.contents(r)
		}
		fr.results[i] = c.optionalResult(fr, i, flags[i], optionals[i])
	}
	return fr.results
}

// checkRecursion allows a helper within itself only if it is given a function or a table,
// as in each(n, function(i) each(m, ...) end), or a __mul that swaps its operands.
func (c *compiler) checkRecursion(f *function, name string, args []operand) {
	higherOrder := slices.ContainsFunc(args, func(a operand) bool {
		_, ok := a.value.(*function)
		return ok || isTable(a.value)
	})
	for fr := c.frame; fr != nil && !higherOrder; fr = fr.caller.frame {
		if fr.fn == f {
			c.failf("%s calls itself, but a kernel has no recursion, since helpers are inlined; "+
				`write a loop, with array("i32", n) as a stack if it needs one`, name)
		}
	}
	if c.frame.depth >= maxCalls {
		c.failf("helpers call each other more than %d deep, and a kernel has no recursion; write a loop", maxCalls)
	}
}

func (c *compiler) returnStatement(s *ast.ReturnStmt) {
	fr := c.frame
	values := c.operands(s.Exprs, 0)
	switch {
	case fr.caller.frame == nil:
		for _, v := range values {
			if !isOptional(v.value) && !isNil(v.value) {
				v.place.failf("a kernel returns nothing; store the result in a buffer, as in out[i] = value")
			}
		}
		c.jump(&kernel.Return{})
	case !fr.early && c.region == fr.region:
		fr.finished = true
		for _, v := range values {
			fr.direct = append(fr.direct, c.keep("t", v.value))
		}
	default:
		c.returnEarly(values)
	}
}

func (c *compiler) returnEarly(values []operand) {
	fr := c.frame
	fr.early = true
	for i, v := range values {
		v.value = c.returnable(v.value)
		values[i] = v
		if o, ok := v.value.(*optional); ok {
			v.value = o.value
		}
		if i == len(fr.results) {
			fr.results = append(fr.results, nothing{})
		}
		if isMissing(fr.results[i]) && !isNil(v.value) {
			fr.results[i] = c.newResult(v, i)
		}
		r := fr.results[i]
		s, isSlot := r.(*slot)
		switch variable, isVariable := r.(*node); {
		case isMissing(v.value): // as all results start
		case isSlot:
			c.fill(s, v)
		case isVariable && isScalar(v.value):
			c.assign(variable, c.node(v.value), v.place)
		case r != v.value && isText(r) && isText(v.value):
			fr.results[i] = message(gap)
		case r != v.value:
			v.place.failf("%s returns %s here and %s elsewhere, but only values of one kind can vary at run time",
				fr.name, describe(v.value), describe(r))
		}
	}
	if c.noteExit(values); fr.loop != nil {
		if fr.returned == nil {
			fr.returned = c.newVariable("returned")
			fr.cleared = append(fr.cleared, c.clear(fr.returned))
		}
		fr.loop.returns = true
		c.assign(fr.returned, c.node(true), c.here())
	}
	fr.leftAt = c.now().time
	c.jump(&kernel.Break{})
}

func (c *compiler) newResult(first operand, i int) value {
	if fr := c.frame; isCompound(first.value) {
		s := c.newSlot("the result of "+fr.name, lesson{fr.fn.expr, "result " + strconv.Itoa(i)}, &fr.cleared)
		s.born = fr.began
		return s
	}
	switch first.value.(type) {
	case *node, *constant, bool:
		if first.value == false {
			return false // until another return shows what it stands for
		}
		v := c.newVariable("result")
		c.frame.cleared = append(c.frame.cleared, c.clear(v))
		return v
	}
	return first.value
}
