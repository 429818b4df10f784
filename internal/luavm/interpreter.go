package luavm

import (
	lua "github.com/yuin/gopher-lua"

	"github.com/gorun-gpu/gorun/internal/luavm/compiler"
	"github.com/gorun-gpu/gorun/internal/luavm/number"
)

// call calls the function that lies below its nargs arguments, as L.Call does.
func (m *machine) call(t *thread, nargs, nresults int) {
	m.run(t, m.enter(t, t.reg.top-nargs-1, nresults), false)
}

// apply calls a function and returns its first result.
func (m *machine) apply(t *thread, fn lua.LValue, args ...lua.LValue) lua.LValue {
	t.push(fn)
	t.push(args...)
	m.call(t, len(args), 1)
	return t.pop()
}

// runForGopher runs a frame that gopher-lua has pushed, for a host's L.Call.
func (m *machine) runForGopher(L *lua.LState, cf *frame) {
	t := threadOf(L)
	if cf == nil {
		t.Fail("a script's coroutine can be resumed only by coroutine.resume")
	}
	if s := t.segmented(); s != nil {
		s.advance()
	}
	if !cf.Fn.IsG {
		t.ensure(cf.LocalBase + frameSize(cf.Fn.Proto))
		t.restoreTop()
	}
	m.run(t, cf, false)
}

// run goes on with the current frame until entry returns, or until a yield.
// When an error passes through, the frames stay for a traceback to read, and
// whoever catches the error unwinds them.
func (m *machine) run(t *thread, entry *frame, mayYield bool) (yielded bool) {
	base, guarded, returned := entry.Base, t.hasErrorFunc, false
	defer func() {
		m.nesting--
		t.hasErrorFunc = guarded
		if !returned {
			t.closeUpvalues(base) // which gopher-lua's PCall would not
		}
	}()
	t.hasErrorFunc = true
	if t == m.main {
		t.mainLoop = m.loop // SetContext replaces it
	}
	if m.nesting++; m.nesting > maxNesting+m.reserve {
		t.fail("stack overflow (more than %d nested calls of pcall, metamethods, callbacks or coroutines)", maxNesting)
	}
	m.tick(t)
	if t.currentFrame.Fn.IsG {
		yielded = m.callGo(t, mayYield)
	} else {
		yielded = m.execute(t, entry, mayYield)
	}
	returned = true
	return yielded
}

// callGo runs the Go function of the current frame. If it yields, the frame
// stays, and holds the values.
func (m *machine) callGo(t *thread, mayYield bool) (yielded bool) {
	count := t.currentFrame.Fn.GFunction(t.state())
	t.hasErrorFunc = true // gopher-lua's PCall clears it
	if t.ctx != nil && t.ctx.Err() != nil {
		t.Poll()
	}
	if count >= 0 {
		t.leave(t.reg.top-count, count)
		return false
	}
	if !mayYield {
		t.raise(lua.LString("attempt to yield across metamethod/C-call boundary"))
	}
	return true
}

// restoreTop puts the top back above all the current Lua function's registers,
// where it is at all times but between making and using a list of any length.
func (t *thread) restoreTop() {
	cf := t.currentFrame
	t.reg.setTop(cf.LocalBase + frameSize(cf.Fn.Proto))
}

// operand returns a register or a constant.
func operand(r, constants []lua.LValue, index int) lua.LValue {
	if index&compiler.ConstantBit != 0 {
		return constants[index&^compiler.ConstantBit]
	}
	return r[index]
}

// execute is the interpreter's loop. The common case of each frequent
// instruction is here; the rest is in step. Whatever may call a function may
// move the registers, and is followed by "continue frames".
func (m *machine) execute(t *thread, entry *frame, mayYield bool) (yielded bool) {
frames:
	for {
		cf := t.currentFrame
		code, k, r := cf.Fn.Proto.Code, cf.Fn.Proto.Constants, t.reg.array[cf.LocalBase:]
		for {
			i := compiler.Instruction(code[cf.Pc])
			cf.Pc++
			a := i.A()
			switch i.Op() {
			case lua.OP_MOVE, lua.OP_MOVEN: // the moves that MOVEN stands for follow it
				r[a] = r[i.B()]
				continue
			case lua.OP_LOADK:
				r[a] = k[i.Bx()]
				continue
			case lua.OP_GETUPVAL:
				r[a] = cf.Fn.Upvalues[i.B()].Value()
				continue
			case lua.OP_GETTABLE, lua.OP_GETTABLEKS:
				if tb, ok := r[i.B()].(*lua.LTable); ok {
					if value := tableOf(tb).get(operand(r, k, i.C())); !isNil(value) || isNil(tb.Metatable) {
						r[a] = value
						continue
					}
				}
			case lua.OP_GETGLOBAL:
				if value := tableOf(cf.Fn.Env).named(k[i.Bx()]); value != nil {
					r[a] = value
					continue
				}
			case lua.OP_SELF:
				if object, ok := r[i.B()].(*lua.LUserData); ok {
					if value := method(object, operand(r, k, i.C())); value != nil {
						r[a], r[a+1] = value, object
						continue
					}
				}
			case lua.OP_SETTABLE, lua.OP_SETTABLEKS:
				if tb, ok := r[a].(*lua.LTable); ok && isNil(tb.Metatable) {
					m.rawSet(t, tb, operand(r, k, i.B()), operand(r, k, i.C()))
					continue
				}
			case lua.OP_ADD, lua.OP_SUB, lua.OP_MUL, lua.OP_DIV, lua.OP_MOD, lua.OP_POW:
				if x, ok := operand(r, k, i.B()).(lua.LNumber); ok {
					if y, ok := operand(r, k, i.C()).(lua.LNumber); ok {
						r[a] = m.number(compute(i.Op(), float64(x), float64(y)))
						continue
					}
				}
			case lua.OP_JMP:
				if i.Jump() < 0 {
					m.tick(t)
				}
				cf.Pc += i.Jump()
				continue
			case lua.OP_EQ, lua.OP_LT, lua.OP_LE:
				if x, ok := operand(r, k, i.B()).(lua.LNumber); ok {
					if y, ok := operand(r, k, i.C()).(lua.LNumber); ok {
						if (x == y && i.Op() != lua.OP_LT || x < y && i.Op() != lua.OP_EQ) != (a != 0) {
							cf.Pc++
						}
						continue
					}
				}
			case lua.OP_TEST:
				if isTrue(r[a]) != (i.C() != 0) {
					cf.Pc++
				}
				continue
			case lua.OP_FORLOOP:
				limit, _ := r[a+1].(lua.LNumber)
				step, _ := r[a+2].(lua.LNumber)
				index, _ := r[a].(lua.LNumber)
				if index += step; step > 0 && index <= limit || step <= 0 && index >= limit {
					r[a] = m.number(float64(index))
					r[a+3] = r[a]
					m.tick(t)
					cf.Pc += i.Jump()
				} else {
					clear(r[a+1 : t.reg.top-cf.LocalBase]) // see iterate
				}
				continue
			case lua.OP_CALL, lua.OP_TAILCALL:
				if m.callInstruction(t, cf, i, mayYield) {
					return true
				}
				continue frames
			case lua.OP_RETURN:
				count, want := i.B()-1, cf.NRet
				if count < 0 {
					count = t.listEnd(cf, a) - cf.LocalBase - a
				}
				t.closeFrame(cf)
				t.leave(cf.LocalBase+a, count)
				if cf == entry {
					return false
				}
				if want != lua.MultRet {
					t.restoreTop()
				}
				continue frames
			}
			m.step(t, cf, i)
			continue frames
		}
	}
}

// method finds a userdata's method if its __index is a table that has it.
func method(object *lua.LUserData, name lua.LValue) lua.LValue {
	if meta, ok := object.Metatable.(*lua.LTable); ok {
		if methods, ok := tableOf(meta).strdict["__index"].(*lua.LTable); ok {
			return tableOf(methods).named(name)
		}
	}
	return nil
}

// callInstruction runs a Go function to its end, and only enters a Lua one.
// A Go function in a tail call is called as any other, so that its errors have
// their line; the RETURN that always follows passes on its results.
func (m *machine) callInstruction(t *thread, cf *frame, i compiler.Instruction, mayYield bool) (yielded bool) {
	base, want := cf.LocalBase+i.A(), i.C()-1
	if i.B() != 0 {
		t.reg.setTop(base + i.B())
	}
	if i.Op() == lua.OP_TAILCALL {
		if !t.callable(base).IsG {
			m.tick(t)
			t.replace(cf, base)
			return false
		}
		want = lua.MultRet
	}
	if !m.enter(t, base, want).Fn.IsG {
		m.tick(t)
		return false
	}
	if m.callGo(t, mayYield) {
		return true
	}
	if want != lua.MultRet {
		t.restoreTop()
	}
	return false
}

func compute(op int, x, y float64) float64 {
	switch op {
	case lua.OP_ADD:
		return x + y
	case lua.OP_SUB:
		return x - y
	case lua.OP_MUL:
		return x * y
	case lua.OP_DIV:
		return x / y
	case lua.OP_MOD:
		return number.Mod(x, y)
	case lua.OP_POW:
		return number.Pow(x, y)
	}
	return -x
}
