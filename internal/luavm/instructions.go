package luavm

import (
	lua "github.com/yuin/gopher-lua"

	"github.com/gorun-gpu/gorun/internal/luavm/compiler"
)

// step carries out an instruction that execute has no short cut for.
func (m *machine) step(t *thread, cf *frame, i compiler.Instruction) {
	base, k := cf.LocalBase, cf.Fn.Proto.Constants
	r, a, b, c := t.reg.array[base:], i.A(), i.B(), i.C()
	var result lua.LValue // for register a
	switch op := i.Op(); op {
	case lua.OP_SELF:
		object := r[b]
		result = m.index(t, object, operand(r, k, c), base+b)
		t.reg.array[base+a+1] = object
	case lua.OP_GETGLOBAL:
		result = m.index(t, cf.Fn.Env, k[i.Bx()], noRegister)
	case lua.OP_GETTABLE, lua.OP_GETTABLEKS:
		result = m.index(t, r[b], operand(r, k, c), base+b)
	case lua.OP_SETGLOBAL:
		m.assign(t, cf.Fn.Env, k[i.Bx()], r[a], noRegister)
	case lua.OP_SETTABLE, lua.OP_SETTABLEKS:
		m.assign(t, r[a], operand(r, k, b), operand(r, k, c), base+a)
	case lua.OP_SETUPVAL:
		cf.Fn.Upvalues[b].SetValue(r[a])
	case lua.OP_LOADBOOL:
		result = lua.LBool(b != 0)
		cf.skipIf(c != 0)
	case lua.OP_LOADNIL:
		for register := a; register <= b; register++ {
			r[register] = lua.LNil
		}
	case lua.OP_NEWTABLE:
		result = newTable(b, c)
	case lua.OP_SETLIST:
		m.setList(t, cf, i)
	case lua.OP_ADD, lua.OP_SUB, lua.OP_MUL, lua.OP_DIV, lua.OP_MOD, lua.OP_POW:
		result = m.arithmetic(t, op, operand(r, k, b), operand(r, k, c), base+b, base+c)
	case lua.OP_UNM:
		result = m.arithmetic(t, op, r[b], r[b], base+b, base+b)
	case lua.OP_NOT:
		result = lua.LBool(!isTrue(r[b]))
	case lua.OP_LEN:
		result = m.length(t, r[b], base+b)
	case lua.OP_CONCAT:
		result = m.concatenate(t, base+b, base+c)
	case lua.OP_EQ:
		cf.skipIf(m.equal(t, operand(r, k, b), operand(r, k, c)) != (a != 0))
	case lua.OP_LT:
		cf.skipIf(m.less(t, operand(r, k, b), operand(r, k, c)) != (a != 0))
	case lua.OP_LE:
		cf.skipIf(m.lessOrEqual(t, operand(r, k, b), operand(r, k, c)) != (a != 0))
	case lua.OP_TESTSET:
		if isTrue(r[b]) == (c != 0) {
			result = r[b]
		}
		cf.skipIf(result == nil)
	case lua.OP_FORPREP:
		m.prepareLoop(t, r[a:a+3])
		cf.Pc += i.Jump()
	case lua.OP_TFORLOOP:
		cf.skipIf(!m.iterate(t, base+a, c))
	case lua.OP_CLOSE:
		t.closeUpvalues(base + a)
	case lua.OP_CLOSURE:
		result = t.closure(cf, cf.Fn.Proto.FunctionPrototypes[i.Bx()])
	case lua.OP_VARARG:
		t.varargs(cf, base+a, b-1)
	}
	if result != nil {
		t.reg.array[base+a] = result
	}
}

func (cf *frame) skipIf(skip bool) {
	if skip {
		cf.Pc++
	}
}

// fetch takes the next word, which belongs to the current instruction.
func (cf *frame) fetch() compiler.Instruction {
	cf.Pc++
	return compiler.Instruction(cf.Fn.Proto.Code[cf.Pc-1])
}

// listEnd returns where a list of any length ends, which starts at register
// first. That is the top, but in two cases for which gopher-lua's compiler asks
// for such a list without having made one: return (f()) and {1, key = f()}.
func (t *thread) listEnd(cf *frame, first int) int {
	switch last := compiler.Instruction(cf.Fn.Proto.Code[cf.Pc-2]); last.Op() {
	case lua.OP_CALL:
		if last.C() != 0 {
			return cf.LocalBase + last.A() + last.C() - 1
		}
	case lua.OP_SETTABLE, lua.OP_SETTABLEKS:
		if first <= last.B() && last.B() < last.C() {
			return cf.LocalBase + last.B()
		}
		return cf.LocalBase + last.C()
	}
	return t.reg.top
}

func (m *machine) setList(t *thread, cf *frame, i compiler.Instruction) {
	first, batch := cf.LocalBase+i.A()+1, i.C()
	end := first + i.B()
	if i.B() == 0 {
		end = t.listEnd(cf, i.A()+1)
	}
	if batch == 0 {
		batch = int(cf.fetch())
	}
	tb := tableOf(t.reg.array[first-1].(*lua.LTable))
	offset := max(batch-1, 0) * lua.FieldsPerFlush
	tb.extend(offset + end - first)
	copy(tb.array[offset:], t.reg.array[first:end])
	t.restoreTop()
}

// prepareLoop makes numbers of a numeric for's start, limit and step.
func (m *machine) prepareLoop(t *thread, control []lua.LValue) {
	var values [3]float64
	for i, what := range [...]string{"initial value", "limit", "step"} {
		x, ok := toNumber(control[i])
		if !ok {
			t.fail("'for' %s must be a number", what)
		}
		values[i] = x
	}
	control[0], control[1], control[2] = m.number(values[0]-values[2]), m.number(values[1]), m.number(values[2])
}

// iterate calls the iterator of a generic for, whose three hidden locals start
// at base, and reports whether the loop goes on.
func (m *machine) iterate(t *thread, base, count int) bool {
	r := t.reg.array[base:]
	for i := range 3 {
		// For "in next, t" gopher-lua's compiler leaves the third unset, and counts
		// on calls and loops having cleared the registers above them.
		if r[i] == nil {
			r[i] = lua.LNil
		}
	}
	iterator, _ := r[0].(*lua.LFunction)
	tb, isTable := r[1].(*lua.LTable)
	index, isIndex := r[2].(lua.LNumber)
	switch direct := iterator != nil && isTable && count <= 2; {
	case direct && iterator == m.next:
		r[3], r[4] = m.nextEntry(t, tb, r[2])
	case direct && iterator == m.nextItem && isIndex:
		r[3] = m.number(float64(index + 1))
		if r[4] = tableOf(tb).get(r[3]); isNil(r[4]) {
			r[3] = lua.LNil
		}
	default:
		copy(r[3:6], r)
		t.reg.setTop(base + 6)
		m.call(t, 2, count)
		t.restoreTop()
		r = t.reg.array[base:]
	}
	if isNil(r[3]) {
		clear(r[3 : t.reg.top-base])
		return false
	}
	r[2] = r[3]
	return true
}

func (t *thread) closure(cf *frame, proto *lua.FunctionProto) *lua.LFunction {
	fn := &lua.LFunction{Env: cf.Fn.Env, Proto: proto, Upvalues: make([]*lua.Upvalue, proto.NumUpvalues)}
	for i := range fn.Upvalues {
		if from := cf.fetch(); from.Op() == lua.OP_GETUPVAL {
			fn.Upvalues[i] = cf.Fn.Upvalues[from.B()]
		} else {
			fn.Upvalues[i] = t.capture(cf.LocalBase + from.B())
		}
	}
	return fn
}

// varargs copies want values of "..." to the registers from dst on.
func (t *thread) varargs(cf *frame, dst, want int) {
	first := cf.Base + 1 + int(cf.Fn.Proto.NumParameters)
	if want == lua.MultRet {
		want = cf.LocalBase - first
		t.ensure(dst + want)
		t.reg.setTop(dst + want)
	}
	values := t.reg.array[dst : dst+want]
	for i := copy(values, t.reg.array[first:cf.LocalBase]); i < want; i++ {
		values[i] = lua.LNil
	}
}
