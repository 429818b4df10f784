package front

import (
	"fmt"
	"slices"

	"github.com/gorun-gpu/gorun/internal/base"
	"github.com/gorun-gpu/gorun/internal/kernel"
)

// node is a run-time number or boolean: a variable, or a pure expression. Only a
// variable or a leaf may be emitted more than once.
type node struct {
	place   place
	boolean bool
	build   func() *kernel.Expr // nil for a variable
	leaf    *kernel.Expr        // what build returns, if that is known from the start
	// steady marks a leaf, or a variable that no later statement changes.
	steady   bool
	constant *constant
	numeric  *node       // the 0 or 1 of a bool scalar
	list     []*constant // the values that a read of a captured list may give

	name     string // of a variable
	variable *kernel.Var
	// optional marks a local that is declared without a value. Its first use says
	// whether it is a number or a boolean.
	optional, readAsNumber bool
	held                   bool    // hold made it
	statement              bool    // a group operation assigns it
	loop                   *bounds // of a for loop's variable, which stays an i32 if it can
	local                  lesson  // of the local whose variable it is
	there                  *node   // see orNil

	// op is how the value follows from the inputs: Read for a variable, TruncMod for
	// math.fmod, and Const where no pass needs to know.
	op       kernel.Op
	cond     *node     // of a Select
	rounding kernel.Op // of a FloorDiv that is a quotient's twin
	origin   origin
	twins    [len(roundings)]*node
	// reused marks an expression that its statement emits more than once, and
	// emitted keeps its value.
	reused  bool
	emitted *kernel.Expr
	// guards marks a subtraction whose emission sets ordered: whether its result is
	// not negative.
	guards  bool
	ordered *kernel.Expr
	// watched marks what may wrap on its way into a loop's bound, and unwatched what was
	// found not to. Overflow says whether it did, from when that is first emitted.
	watched, unwatched bool
	overflow           *kernel.Expr

	// elem is the narrow type whose range the value is known to have. A node that
	// selects is always equal to one of its inputs.
	elem    base.DType
	selects bool
	natural bool   // a position or a length
	fitting uint32 // the narrow types that fitsIn has tried

	rule     rule
	inputs   []*node
	users    []*node
	growing  bool // later statements may add to the evidence
	evidence evidence
	demand   demand

	traits  traits
	needs   needs
	isCast  bool        // it is cast, which needs its value if it is rounded
	nominal kernel.Type // what infer gave it
	typ     kernel.Type // what it is computed in
}

func (c *compiler) newNode(op kernel.Op, r rule, inputs ...*node) *node {
	n := &node{place: c.here(), op: op, rule: r, inputs: inputs}
	for _, in := range inputs {
		n.take(in)
	}
	c.nodes = append(c.nodes, n)
	return n
}

func (n *node) feed(in *node) {
	n.inputs = append(n.inputs, in)
	n.take(in)
}

// take notes what is known of an input so far.
func (n *node) take(in *node) {
	in.readAsNumber = !in.boolean
	n.growing = n.growing || in.growing && n.rule != given
	n.gather(in)
	n.inherit(in)
}

// unheld returns the expression whose value n keeps.
func (n *node) unheld() *node {
	for n.held {
		n = n.inputs[0]
	}
	return n
}

// endsIn notes that n is converted to t, in a store or a cast.
func (n *node) endsIn(t kernel.Type) {
	if t.IsFloat() {
		n.needs |= needsValue
	}
	if t.Is64() {
		n.needs |= needsWidth
	}
}

// typed returns an expression whose type is t.
func (c *compiler) typed(t kernel.Type, build func() *kernel.Expr) *node {
	n := c.newNode(kernel.Const, given)
	n.evidence.typed, n.boolean, n.build = t, t == kernel.Bool, build
	if t.IsFloat() {
		n.origin = fromFloat
	}
	return n
}

func (c *compiler) leaf(op kernel.Op, t kernel.Type, index int) *node {
	n := c.fixed(&kernel.Expr{Op: op, Type: t, N: index})
	n.natural = op != kernel.Scalar
	return n
}

func (c *compiler) fixed(leaf *kernel.Expr) *node {
	n := c.typed(leaf.Type, func() *kernel.Expr { return leaf })
	n.leaf, n.steady = leaf, true
	return n
}

// node returns a number or a boolean as a node.
func (c *compiler) node(v value) *node {
	switch v := v.(type) {
	case bool:
		return c.fixed(kernel.ConstBool(v))
	case *constant:
		n := c.newNode(kernel.Const, mixed)
		n.constant, n.evidence, n.origin, n.steady = v, v.evidence(), v.origin(), true
		return n
	default:
		return v.(*node)
	}
}

// operation returns an expression that is computed in the type that r gives its
// operands.
func (c *compiler) operation(op kernel.Op, r rule, build func(args []*kernel.Expr) *kernel.Expr, operands ...*node) *node {
	n := c.newNode(op, r, operands...)
	n.build = func() *kernel.Expr { return build(c.emitInputs(n)) }
	return n
}

// emitInputs returns n's inputs in its own type.
func (c *compiler) emitInputs(n *node) []*kernel.Expr {
	args := make([]*kernel.Expr, len(n.inputs))
	for i, in := range n.inputs {
		args[i] = c.emitAs(in, n.typ)
	}
	return args
}

func applying(op kernel.Op) func([]*kernel.Expr) *kernel.Expr {
	return func(args []*kernel.Expr) *kernel.Expr { return kernel.Apply(op, args...) }
}

// logic returns op on booleans.
func (c *compiler) logic(op kernel.Op, operands ...*node) *node {
	n := c.operation(kernel.Const, given, applying(op), operands...)
	n.boolean = true
	return n
}

// newVariable returns a variable that takes the type of what is assigned to it.
func (c *compiler) newVariable(name string) *node {
	v := c.newNode(kernel.Read, mixed)
	v.name, v.growing, v.selects = name, true, true
	return v
}

// result returns a variable for the one statement that produces an element.
func (c *compiler) result(elem base.DType) *node {
	v := c.typed(kernel.Register(elem), nil)
	v.name, v.steady, v.elem = "t", true, elem
	return v
}

// hold evaluates n here, and returns a node that keeps the value.
func (c *compiler) hold(name string, n *node) *node {
	if n.steady {
		return n
	}
	v := c.newVariable(name)
	v.growing, v.steady, v.held = false, true, true
	c.assign(v, n, c.here())
	return v
}

// assign appends the statement v = n.
func (c *compiler) assign(v, n *node, at place) {
	if len(v.inputs) == 0 && !v.boolean && !v.readAsNumber {
		v.boolean = n.boolean
	}
	if v.boolean != n.boolean {
		c.doubtBoolean(v)
		at.failf("'%s' holds %s, so it cannot also hold %s; use another local", v.name, describe(v), describe(n))
	}
	v.feed(n)
	if v.rule == given {
		n.demand |= endsIn(v.evidence.typed)
	}
	c.then(func() {
		if v.rule == given && !v.boolean {
			what := fmt.Sprintf("the variable '%s', which has the type of its first value (cast that to %s for a wider variable)", v.name, n.nominal)
			c.checkFits(n, elementOf(v.nominal), what, at)
		}
		c.assignTwins(v, n, c.emitAs(n, v.typ))
	})
}

// clear returns a step that sets v to 0 or false, and says nothing of its type.
func (c *compiler) clear(v *node) step {
	return func() {
		c.put(&kernel.Assign{Dst: c.variable(v), Value: zero(v.typ)})
		for _, twin := range v.twins {
			if twin != nil && twin != v {
				c.put(&kernel.Assign{Dst: c.variable(twin), Value: zero(twin.typ)})
			}
		}
	}
}

// step emits statements once the types are known.
type step func()

// region is a list of steps that run under the same run-time conditions.
type region struct {
	steps []step
	depth int
	// ended is set once no path reaches the end of the steps.
	ended bool
	// closed is set once lowering has left it.
	closed bool
	// filled has what it adds to unset.filled.
	filled []any
}

// then adds a step, whose statements belong to the present line.
func (c *compiler) then(s step) {
	at := c.here()
	c.region.steps = append(c.region.steps, func() {
		first := len(c.out)
		s()
		kernel.SetLine(&kernel.Site{File: at.source().Name, Line: at.syntax.Line()}, c.out[first:]...)
	})
}

// nested returns the region of the steps that lower appends.
func (c *compiler) nested(lower func()) *region {
	outer := c.region
	inner := &region{depth: outer.depth + 1}
	if inner.depth > maxRegions {
		c.failf("branches, loops and calls nest more than %d deep; flatten them, with early returns for example", maxRegions)
	}
	before := len(c.fillings)
	c.region = inner
	lower()
	c.region, inner.closed, inner.filled = outer, true, c.forgetFilled(before)
	return inner
}

func (c *compiler) branch(cond *node, then, otherwise *region) {
	c.then(func() {
		c.put(&kernel.If{Cond: c.emit(cond), Then: c.emitRegion(then), Else: c.emitRegion(otherwise)})
	})
}

func (c *compiler) put(s kernel.Stmt) { c.out = append(c.out, s) }

func (c *compiler) emitRegion(r *region) []kernel.Stmt {
	if r == nil {
		return nil
	}
	outer := c.out
	c.out = nil
	for _, s := range r.steps {
		s()
	}
	body := c.out
	c.out = outer
	return body
}

func (c *compiler) variable(v *node) *kernel.Var {
	if v.variable == nil {
		v.variable = c.k.NewVar(v.name, v.typ)
	}
	return v.variable
}

// emit returns n as an expression. It may first put statements that compute parts.
func (c *compiler) emit(n *node) *kernel.Expr {
	switch {
	case n.constant != nil:
		return c.emitAs(n, n.typ)
	case n.build != nil && n.reused:
		if n.emitted == nil {
			n.emitted = c.share(n.build())
		}
		return n.emitted
	case n.build != nil:
		return n.build()
	default:
		return c.variable(n).Read()
	}
}

// emitAs returns n converted to t. A constant must fit.
func (c *compiler) emitAs(n *node, t kernel.Type) *kernel.Expr {
	if n.constant == nil {
		return c.emit(n).To(t)
	}
	checkConstant(n.constant, elementOf(t), n.place)
	return n.constant.cast(t)
}

// temp returns a variable that starts as e.
func (c *compiler) temp(e *kernel.Expr) *kernel.Var {
	v := c.k.NewVar("t", e.Type)
	c.put(&kernel.Assign{Dst: v, Value: e})
	return v
}

// share returns e as a leaf, which several expressions may use.
func (c *compiler) share(e *kernel.Expr) *kernel.Expr {
	if len(e.Args) == 0 {
		return e
	}
	return c.temp(e).Read()
}

func checkConstant(k *constant, t base.DType, at place) {
	switch {
	case t.IsFloat():
		if t != base.F64 && k.overflowsF32() {
			at.failf("%s is too large for %s; compute in f64, or write math.huge for infinity", k, t)
		}
	case k.fits(t), k.int != nil && k.wrapsIn != kernel.Bool && k.wrapsIn <= kernel.Register(t) && t.Size() >= 4:
	default:
		lo, hi := base.IntRange(t)
		at.failf("%s does not fit %s, which holds whole numbers from %d to %d; write %s(%s) if you mean to convert it", k, t, lo, hi, t, k)
	}
}

// checkFits refuses a value that would lose something in a place of type t.
func (c *compiler) checkFits(n *node, t base.DType, what string, at place) {
	switch {
	case n.constant != nil:
		checkConstant(n.constant, t, at)
	case min(n.typ, n.nominal) > kernel.Register(t) || t.Size() < 4 && !t.IsFloat() && !n.fitsIn(t):
		at.failf("this %s would be narrowed to %s in %s; nothing is narrowed silently, so write %s(...) around it", n.nominal, t, what, t)
	}
}

// fitsIn reports whether n is always in the range of the narrow integer type t.
// A false answer ends the compilation, so a node that was tried before fits.
func (n *node) fitsIn(t base.DType) bool {
	switch {
	case n.fitting&(1<<t) != 0:
		return true
	case n.constant != nil:
		return n.constant.fits(t)
	case n.list != nil:
		return !slices.ContainsFunc(n.list, func(k *constant) bool { return !k.fits(t) })
	case !n.selects:
		return n.elem == t || n.elem == base.Bool || n.elem.Valid() && n.elem.Size() < t.Size() && (t.IsSigned() || !n.elem.IsSigned())
	}
	n.fitting |= 1 << t
	for _, in := range n.inputs {
		if !in.fitsIn(t) {
			return false
		}
	}
	return true
}
