package front

import (
	"slices"

	"github.com/gorun-gpu/gorun/internal/kernel"
)

// A local that is declared without a value holds zeros until it gets one, which costs
// nothing. Only if the kernel also asks whether it is nil, as in "best or -1", does the
// compiler learn to keep a flag beside it.

// unset is the part of a compiler that deals with such locals.
type unset struct {
	// filled has the variables and slots that every path to the present statement has given
	// a value, and fillings the order in which they came.
	filled   map[any]bool
	fillings []any
	// trusted lists the numbers that were taken for not nil.
	trusted []operand
	// doubted has the local from which a table, a tile or a part was read that may be nil.
	doubted map[value]*scope
}

// flagged is the lesson that a local needs a flag, and emptied that it may become nil again.
func (l lesson) flagged() lesson { return l.within("flagged") }
func (l lesson) emptied() lesson { return l.within("emptied") }

// holder returns what stands for s in unset.filled.
func (s *scope) holder() any {
	if s.slot != nil {
		return s.slot
	}
	return s.variable
}

func (c *compiler) noteFilled(holder any) {
	if !c.filled[holder] {
		c.filled[holder], c.fillings = true, append(c.fillings, holder)
	}
}

// forgetFilled takes back and returns the fillings after the first n.
func (c *compiler) forgetFilled(n int) []any {
	later := slices.Clone(c.fillings[n:])
	for _, holder := range later {
		delete(c.filled, holder)
	}
	c.fillings = c.fillings[:n]
	return later
}

// joinFilled notes what the sides of a branch that go on have all filled.
func (c *compiler) joinFilled(then, otherwise *region) {
	if then.ended {
		then, otherwise = otherwise, then
	}
	for _, holder := range then.filled {
		if otherwise.ended || slices.Contains(otherwise.filled, holder) {
			c.noteFilled(holder)
		}
	}
}

// startLocal follows the binding of a variable or a slot to its first value.
func (c *compiler) startLocal(s *scope, v value) {
	if s.variable != nil {
		s.variable.local = s.lesson()
	}
	if c.lessons[s.lesson().flagged()] {
		s.there = c.newVariable("there")
		c.assign(s.there, c.node(false), c.here())
	}
	if !isNil(v) {
		c.noteValue(s, v, true)
	}
}

// noteValue follows an assignment of v to a variable or a slot.
func (c *compiler) noteValue(s *scope, v value, first bool) {
	n, _ := v.(*node)
	switch {
	case n == nil || n.there == nil:
		if c.noteFilled(s.holder()); s.there != nil {
			c.tested(operand{v, c.here()})
			c.assign(s.there, c.node(true), c.here())
		}
	case s.there != nil:
		if c.assign(s.there, n.there, c.here()); !first {
			c.learn(s.lesson().emptied())
		}
	}
}

// withFlag returns v, which was read from s, with what tells whether it is nil.
func (c *compiler) withFlag(s *scope, v value) value {
	if c.filled[s.holder()] && !c.lessons[s.lesson().emptied()] {
		return v
	}
	if n, ok := v.(*node); ok {
		if s.there == nil {
			return n
		}
		return c.orNil(n, s.there)
	}
	if s.there != nil {
		return &optional{there: c.hold("c", s.there), value: v, isNil: true}
	}
	if isCompound(v) {
		c.doubted[v] = s
	}
	return v
}

// orNil returns a node that is n, except that to a test it is nil unless there holds.
func (c *compiler) orNil(n, there *node) *node {
	v := c.newVariable("t")
	v.growing, v.steady, v.held, v.there = false, true, true, c.hold("c", there)
	c.assign(v, c.hold("t", n), c.here())
	return v
}

// unmasked returns a node from orNil as an optional, and otherwise v.
func unmasked(v value) value {
	if n, ok := v.(*node); ok && n.there != nil {
		return &optional{there: n.there, value: n.inputs[0], isNil: true, orZero: true}
	}
	return v
}

// tested returns o for a use that tells nil from other values.
func (c *compiler) tested(o operand) operand {
	o.value = unmasked(o.value)
	v := o.value
	if within, ok := v.(*optional); ok {
		v = within.value
	}
	if n, ok := v.(*node); ok {
		c.trusted = append(c.trusted, operand{n, o.place})
	} else if isCompound(v) && c.doubted[v] != nil {
		c.learn(c.doubted[v].lesson().flagged())
	}
	return o
}

// checkTrusted has flags kept for the locals through which nil may reach a test. It
// refuses a test that no flag can serve.
func (c *compiler) checkTrusted() {
	seen := map[*node]bool{}
	var mayBeNil func(n *node) bool
	mayBeNil = func(n *node) bool {
		if may, ok := seen[n]; ok || n.there != nil || c.lessons[n.local.flagged()] {
			return may || n.there != nil
		}
		seen[n] = n.optional
		if n.op == kernel.Read || n.op == kernel.Select {
			for _, in := range n.inputs {
				if mayBeNil(in) {
					seen[n] = true
				}
			}
		}
		if seen[n] && n.local.syntax != nil {
			c.learn(n.local.flagged())
		}
		return seen[n]
	}
	for _, o := range c.trusted {
		if mayBeNil(o.value.(*node)) && !c.spoilt {
			o.place.failf("this may be nil, since it comes from a local that is declared without a value; give that a first value, or a default with 'or'")
		}
	}
}

// doubtBoolean is for a v that is used as a number. If only a test made it a boolean, that
// was one for nil, as in "if not best or x < best".
func (c *compiler) doubtBoolean(v value) {
	if n, ok := v.(*node); ok && n.optional && n.boolean && len(n.inputs) == 0 {
		c.learn(n.local.flagged())
	}
}
