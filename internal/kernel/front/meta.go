package front

import (
	"fmt"
	"slices"

	lua "github.com/yuin/gopher-lua"
	"github.com/yuin/gopher-lua/ast"

	"github.com/gorun-gpu/gorun/internal/kernel"
)

var arithmeticEvents = map[kernel.Op]string{
	kernel.Add: "__add", kernel.Sub: "__sub", kernel.Mul: "__mul", kernel.Div: "__div", kernel.FloorMod: "__mod", kernel.Pow: "__pow",
}

// metatable returns v's, or nil. A table that is chosen at run time has one if all do.
func metatable(v value) *lua.LTable {
	switch t := v.(type) {
	case *table:
		return t.meta
	case *lua.LTable:
		meta, _ := t.Metatable.(*lua.LTable)
		return meta
	case *choice:
		if !slices.ContainsFunc(t.tables, func(other *lua.LTable) bool { return other.Metatable != t.tables[0].Metatable }) {
			return metatable(t.tables[0])
		}
	}
	return nil
}

// metamethod returns v's handler of an event, or nil.
func (c *compiler) metamethod(v value, event string) value {
	switch meta := metatable(v); {
	case meta != nil && meta.RawGetString(event) != lua.LNil:
		return c.capture(meta.RawGetString(event))
	case event == "__index" && c.classes[meta]:
		return meta
	}
	return nil
}

const capturedIsConstant = `a captured table is constant; store into a table that the kernel makes, a buffer, shared("f32", n) or array("f32", n)`

// classTarget returns what assigns to a field of a captured table. All that it allows is
// "self.__index = self", which many constructors have. The script's table stays as it is.
func (c *compiler) classTarget(t *lua.LTable, key operand, at place) func(operand) {
	return func(v operand) {
		if now := t.RawGetString("__index"); key.value != "__index" || v.value != t || now != t && now != lua.LNil {
			at.failf(capturedIsConstant)
		}
		c.classes[t] = true
	}
}

// writtenMetatable returns a metatable that is written out in a call, as in
// setmetatable(t, {__index = Class}), or nil. Those with the same fields are one.
func (c *compiler) writtenMetatable(o operand) *lua.LTable {
	t, own := o.value.(*table)
	if _, written := o.place.syntax.(*ast.TableExpr); !own || !written {
		return nil
	}
	meta, identity := &lua.LTable{Metatable: lua.LNil}, ""
	for _, key := range t.keys {
		v := c.rawField(t, key)
		if f, ok := v.(*function); ok && f.scope == nil && f.expr == f.root.Expr {
			v = f.host
		}
		field, captured := v.(lua.LValue)
		if !captured {
			return nil
		}
		meta.RawSetString(key.String(), field)
		identity += fmt.Sprintf("%s %p ", key, field)
	}
	if c.metatables[identity] == nil {
		c.metatables[identity] = meta
	}
	return c.metatables[identity]
}

// handle calls a metamethod, for its first result.
func (c *compiler) handle(handler value, event string, args ...operand) value {
	if results := c.callValue(operand{handler, c.here()}, event, args); len(results) > 0 {
		return results[0]
	}
	return nothing{func() string { return event + " does not return a value on every path" }}
}

// overloaded applies the handler of the first operand that has one, or returns nil.
func (c *compiler) overloaded(event string, operands ...operand) value {
	for _, o := range operands {
		if handler := c.metamethod(o.value, event); handler != nil {
			return c.handle(handler, event, operands...)
		}
	}
	for _, o := range operands {
		if _, own := o.value.(*table); own {
			o.place.failf("this table has no %s; pick one of its fields, as in t.x or t[1], or give it a metatable with one", event)
		}
	}
	return nil
}

// inherited lowers object[key] for a key that the table itself lacks.
func (c *compiler) inherited(object value, key operand, name string) value {
	defer c.leave(c.enter(c.at))
	switch handler := c.metamethod(object, "__index").(type) {
	case *lua.LTable:
		return c.indexTable(handler, key, name)
	case *function:
		return c.handle(handler, "__index", operand{object, c.here()}, key)
	}
	return nothing{}
}

// compareTables lowers a == b, a < b or a <= b for two tables, by Lua 5.1's rules.
func (c *compiler) compareTables(op kernel.Op, a, b operand) value {
	ask := func(event string, a, b operand) value {
		handler := c.metamethod(a.value, event)
		if handler == nil || handler != c.metamethod(b.value, event) {
			return nil
		}
		return c.condition(operand{c.handle(handler, event, a, b), c.here()})
	}
	if op == kernel.Eq && a.value == b.value {
		return true
	}
	event := map[kernel.Op]string{kernel.Eq: "__eq", kernel.Lt: "__lt", kernel.Le: "__le"}[op]
	if answer := ask(event, a, b); answer != nil {
		return answer
	}
	switch op {
	case kernel.Eq:
		return c.sameTable(a, b)
	case kernel.Le:
		if answer := ask("__lt", b, a); answer != nil {
			return c.not(answer)
		}
	}
	c.failf("these tables have no %s in common; compare their fields", event)
	return nil
}

// sameTable lowers rawequal for two tables.
func (c *compiler) sameTable(a, b operand) bool {
	for _, o := range []operand{a, b} {
		_, chosen := o.value.(*choice)
		if t, own := o.value.(*table); a.value != b.value && (chosen || own && t.from != nil) {
			o.place.failf("which table this is varies at run time, so it cannot be compared as a whole; compare its fields, or give it an __eq")
		}
	}
	return a.value == b.value
}
