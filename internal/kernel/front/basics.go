package front

import (
	"slices"
	"strings"

	lua "github.com/yuin/gopher-lua"
)

// basics has the functions of Lua's base library that a kernel may call. Those here
// do all their work while compiling.
var basics = map[string]*builtin{} // constant after init

func init() {
	basics["type"] = newBuiltin("value", typeOf)
	basics["setmetatable"] = newBuiltin("table, metatable", setMetatable)
	basics["getmetatable"] = newBuiltin("value", getMetatable)
	basics["rawget"] = newBuiltin("table, key", rawGet)
	basics["rawset"] = newBuiltin("table, key, value", rawSet)
	basics["rawequal"] = newBuiltin("a, b", rawEqual)
	basics["tonumber"] = newBuiltin("value", toNumber)
	basics["table.insert"] = newBuiltin("list, [position], value", insert)
	basics["table.remove"] = newBuiltin("list, [position]", remove)
	basics["select"] = newBuiltin("n, ...", selectFrom)
	basics["unpack"] = newBuiltin("list, [first], [last]", unpack)
	basics["ipairs"] = newBuiltin("list", iterate(true))
	basics["pairs"] = newBuiltin("table", iterate(false))
}

// basic returns the one that a Go function of the script is, or nil.
func basic(fn *lua.LFunction) *builtin {
	for name, b := range basics {
		within := fn.Env
		if lib, member, ok := strings.Cut(name, "."); ok {
			within, _ = field(within, lua.LString(lib)).(*lua.LTable)
			name = member
		}
		if field(within, lua.LString(name)) == fn {
			return b
		}
	}
	return nil
}

func typeOf(c *compiler, call call) []value {
	o := c.tested(call.args[0])
	switch v := o.value.(type) {
	case nothing:
		return []value{"nil"}
	case string, message:
		return []value{"string"}
	case *function, *builtin, *iteration:
		return []value{"function"}
	case *table, *lua.LTable, *choice, library:
		return []value{"table"}
	case *maybe, *maybeCompound, *optional, foreign:
		o.refuse("a value whose type is known when the kernel is compiled")
	case *node:
		if v.optional && len(v.inputs) == 0 {
			o.place.failf("this local has no value yet, so its type is not known; give it a first value")
		}
	}
	switch {
	case isBoolean(o.value):
		return []value{"boolean"}
	case isNumber(o.value):
		return []value{"number"}
	}
	return []value{"userdata"}
}

// ownTable returns o, which must be a table that the kernel makes.
func (o operand) ownTable() *table {
	t, ok := o.value.(*table)
	switch {
	case !ok && isTable(o.value):
		o.place.failf("a captured table is constant; make a new one in the kernel")
	case !ok:
		o.refuse("a table")
	}
	return t
}

// anyTable returns o, which must be a table.
func (o operand) anyTable() value {
	if !isTable(o.value) {
		o.refuse("a table")
	}
	return o.value
}

func setMetatable(c *compiler, call call) []value {
	t := call.args[0].ownTable()
	meta, ok := call.args[1].value.(*lua.LTable)
	if !ok && !isNil(call.args[1].value) {
		if meta = c.writtenMetatable(call.args[1]); meta == nil {
			call.args[1].place.failf("a metatable must be a captured table, but this is %s of the kernel's; make it before the kernel", describe(call.args[1].value))
		}
	}
	if meta != t.meta {
		c.reshape(t, "change its metatable")
	}
	t.meta = meta
	return []value{t}
}

func getMetatable(c *compiler, call call) []value {
	v := call.args[0].value
	if isOptional(v) {
		call.args[0].refuse("a table")
	}
	if shown := c.metamethod(v, "__metatable"); shown != nil {
		return []value{shown}
	}
	if meta := metatable(v); meta != nil {
		return []value{meta}
	}
	if t, ok := v.(*choice); ok && slices.ContainsFunc(t.tables, func(t *lua.LTable) bool { return metatable(t) != nil }) {
		c.failf("the tables in this list differ in their metatables, so that of one chosen at run time is not known")
	}
	return []value{nothing{}}
}

func rawGet(c *compiler, call call) []value {
	return []value{c.rawField(call.args[0].anyTable(), c.constantKey(call.args[1]))}
}

func rawSet(c *compiler, call call) []value {
	t := call.args[0].ownTable()
	c.setField(t, c.constantKey(call.args[1]), call.args[2])
	return []value{t}
}

func rawEqual(c *compiler, call call) []value {
	a, b := call.args[0], call.args[1]
	if isTable(a.value) && isTable(b.value) {
		return []value{c.sameTable(a, b)}
	}
	return []value{c.equal(a, b)}
}

func toNumber(_ *compiler, call call) []value {
	switch o := call.args[0]; {
	case isNumber(o.value):
		return []value{o.value}
	case !isNil(o.value) && !isBoolean(o.value) && !isTable(o.value):
		o.refuse("a number")
	}
	return []value{nothing{}}
}

// listPosition returns a position from 1 to last.
func (c *compiler) listPosition(o operand, last int) int {
	c.constantKey(o)
	return o.wholeConstant("the position", 1, last)
}

func insert(c *compiler, call call) []value {
	t, item := call.args[0].ownTable(), call.args[len(call.args)-1]
	end := c.rawLength(t) + 1
	at := end
	if len(call.args) == 3 {
		at = c.listPosition(call.args[1], end)
	}
	for i := end; i > at; i-- {
		c.setField(t, lua.LNumber(i), operand{c.rawField(t, lua.LNumber(i-1)), item.place})
	}
	c.setField(t, lua.LNumber(at), item)
	return nil
}

func remove(c *compiler, call call) []value {
	t := call.args[0].ownTable()
	end := c.rawLength(t)
	if end == 0 {
		return nil
	}
	at := end
	if len(call.args) == 2 {
		at = c.listPosition(call.args[1], end)
	}
	item := c.rawField(t, lua.LNumber(at))
	for i := at; i <= end; i++ {
		c.setField(t, lua.LNumber(i), operand{c.rawField(t, lua.LNumber(i+1)), c.here()})
	}
	return []value{item}
}

func selectFrom(c *compiler, call call) (values []value) {
	which, rest := call.args[0], call.args[1:]
	if which.value == "#" {
		if len(rest) > 0 && isOptional(rest[len(rest)-1].value) {
			rest[len(rest)-1].refuse("values whose count is known when the kernel is compiled")
		}
		return []value{whole(int64(len(rest)))}
	}
	if n, ok := which.value.(*node); ok {
		c.unrollFor(n)
	}
	first := which.wholeConstant("the position", -len(rest), maxSteps)
	switch {
	case first == 0:
		which.place.failf("the position is 0, but select counts from 1")
	case first < 0:
		first += len(rest) + 1
	}
	for _, o := range rest[min(first-1, len(rest)):] {
		values = append(values, o.value)
	}
	return values
}

func unpack(c *compiler, call call) (values []value) {
	t := call.args[0].anyTable()
	ends := [2]int{1, c.rawLength(t)}
	for i, o := range call.args[1:] {
		if !isNil(o.value) {
			ends[i] = o.wholeConstant("the position", -maxSteps, maxSteps)
		}
	}
	for i := ends[0]; i <= ends[1]; i++ {
		c.spend(1)
		values = append(values, c.rawField(t, lua.LNumber(i)))
	}
	return values
}
