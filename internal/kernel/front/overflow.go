package front

import (
	"slices"

	"github.com/gorun-gpu/gorun/internal/base"
	"github.com/gorun-gpu/gorun/internal/kernel"
)

// A loop's bound that passes the ends of i32 has no counter to go with it, and counting
// every loop in 64 bits would be slow where it is possible at all. So in a checked kernel
// such a bound is a fault. The same arithmetic in f32 shows it, by being about 2^32 away.

// watch marks the i32 arithmetic in a bound that may wrap, and reports whether there is any.
func (n *node) watch() bool {
	switch {
	case n.watched || n.unwatched:
	case n.typ != kernel.I32 || n.nominal != kernel.I32 || n.has(hashed) || n.countsThreads():
	case n.held, n.ranks() && !n.statement, n.op == kernel.FloorDiv, n.copies() && n.op != kernel.Read && n.op != kernel.Select, n.isSum():
		n.watched = n.isSum() && (n.op == kernel.Add || n.op == kernel.Mul || n.inputs[0].has(belowZero) || n.inputs[len(n.inputs)-1].has(belowZero))
		for _, in := range n.inputs {
			n.watched = in.watch() || n.watched
		}
	}
	if n.unwatched = !n.watched; n.watched {
		n.reused = true
		for _, in := range n.inputs {
			in.reused = true
		}
	}
	return n.watched
}

// countsThreads reports whether n is the threads of an axis, which a launch keeps within i32.
func (n *node) countsThreads() bool {
	if n.op != kernel.Mul || !n.isSum() || n.inputs[0].leaf == nil || n.inputs[1].leaf == nil {
		return false
	}
	a, b := n.inputs[0].leaf, n.inputs[1].leaf
	ops := []kernel.Op{a.Op, b.Op}
	return a.N == b.N && slices.Contains(ops, kernel.GroupSize) && slices.Contains(ops, kernel.GroupCount)
}

// isSum reports whether n is an expression with +, - or *.
func (n *node) isSum() bool { return n.wraps() && !n.statement }

// watchBounds marks the bounds of each integer loop.
func (c *compiler) watchBounds() {
	for _, n := range c.nodes {
		if n.loop == nil || c.Unchecked || !n.typ.IsInteger() {
			continue
		}
		for _, in := range n.inputs {
			if in.unheld() != n.loop.guard {
				in.watch()
			}
		}
	}
}

// emitOverflow returns whether one of the nodes, which have been emitted, comes from
// arithmetic that wrapped.
func (c *compiler) emitOverflow(nodes ...*node) *kernel.Expr {
	wrapped := kernel.ConstBool(false)
	for _, n := range nodes {
		if !n.watched {
			continue
		}
		if n.overflow == nil && n.isSum() {
			// Steps that undo each other, as in "first + count - 1", are no fault.
			estimate, terms := c.emitEstimate(n)
			gap := apply(kernel.Abs, apply(kernel.Sub, estimate, c.emitAs(n, kernel.F32)))
			n.overflow = c.share(apply(kernel.Or, c.emitOverflow(terms...), apply(kernel.Lt, kernel.ConstFloat(kernel.F32, 0x1p31), gap)))
		} else if n.overflow == nil {
			n.overflow = c.share(c.emitOverflow(n.inputs...))
		}
		wrapped = apply(kernel.Or, wrapped, n.overflow)
	}
	return wrapped
}

// emitEstimate computes a tree of +, - and * in f32, and returns its leaves too.
func (c *compiler) emitEstimate(n *node) (estimate *kernel.Expr, terms []*node) {
	if !n.watched || !n.isSum() {
		return c.emitAs(n, kernel.F32), []*node{n}
	}
	args := make([]*kernel.Expr, len(n.inputs))
	for i, in := range n.inputs {
		var more []*node
		args[i], more = c.emitEstimate(in)
		terms = append(terms, more...)
	}
	return apply(n.op, args...), terms
}

// checkBounds puts the fault of a loop whose bounds have been emitted. It is raised as
// all of a kernel's faults are: by a read out of bounds, here of a memory of its own.
func (c *compiler) checkBounds(counter *node) {
	if !slices.ContainsFunc(counter.inputs, func(in *node) bool { return in.watched }) {
		return
	}
	m := c.newMemory(kernel.Memory{Name: kernel.LoopBounds, Space: kernel.Private, Elem: base.I32, Len: 1, Scratch: true})
	outside := kernel.Access{Memory: m, Index: kernel.ConstInt(kernel.I32, 1), Checked: true, Site: c.site(counter.place, m.Name, 0, kernel.I32)}
	fault := &kernel.Load{Access: outside, Dst: []*kernel.Var{c.k.NewVar("t", kernel.I32)}}
	c.put(&kernel.If{Cond: c.emitOverflow(counter.inputs...), Then: []kernel.Stmt{fault}})
}
