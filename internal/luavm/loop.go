package luavm

import (
	"strings"

	lua "github.com/yuin/gopher-lua"

	"github.com/gorun-gpu/gorun/internal/luavm/compiler"
)

// call calls the function that lies below its nargs arguments, as L.Call does.
func (m *machine) call(t *thread, nargs, nresults int) {
	t.checkCallable(t.reg.array[t.reg.top-nargs-1])
	t.mainLoop = m.loop // SetContext replaces it
	t.state().Call(nargs, nresults)
}

func (t *thread) checkCallable(callee lua.LValue) {
	if _, ok := callee.(*lua.LFunction); !ok {
		if _, ok := t.metamethod(callee, "__call").(*lua.LFunction); !ok {
			t.failOn("call", callee, compiler.Callee)
		}
	}
}

// apply calls a function and returns its first result.
func (m *machine) apply(t *thread, fn lua.LValue, args ...lua.LValue) lua.LValue {
	t.push(fn)
	t.push(args...)
	m.call(t, len(args), 1)
	return t.pop()
}

// run stands around gopher-lua's loop each time that Go calls a function, which
// is entry, or resumes a coroutine. When an error passes through, the frames
// stay for a traceback to read, and whoever catches the error unwinds them.
func (m *machine) run(L *lua.LState, entry *frame) {
	t, base := threadOf(L), 0
	if entry != nil {
		base = entry.Base
	}
	guarded, onError, returned := t.hasErrorFunc, t.Panic, false
	defer func() {
		m.nesting--
		t.hasErrorFunc, t.Panic = guarded, onError
		if !returned {
			closeUpvalues(L, base) // which gopher-lua's PCall would not
		}
	}()
	t.hasErrorFunc, t.Panic = true, m.onError
	if m.nesting++; m.nesting > maxNesting+m.reserve {
		t.fail("stack overflow (more than %d nested calls of pcall, metamethods, callbacks or coroutines)", maxNesting)
	}
	resumer, resumerTop := threadOf(t.Parent), 0
	if resumer != nil && entry != nil && entry.Parent != nil {
		resumerTop = resumer.reg.top
	} else {
		resumer = nil // a yield from here is sound
	}
	for !m.runToEnd(t, entry) {
		t.Poll()
	}
	if resumer != nil && t.Parent == nil {
		resumer.setTop(resumerTop)
		t.Parent, t.G.CurrentThread = resumer.state(), L
		t.raise(lua.LString(cannotYield))
	}
	returned = true
}

const cannotYield = "attempt to yield across metamethod/C-call boundary"

// runToEnd returns false if the loop stopped at an instruction that redo has
// since seen to. The loop goes on from wherever the frames say.
func (m *machine) runToEnd(t *thread, entry *frame) (ended bool) {
	defer func() {
		if m.redone {
			m.redone = false
			_ = recover()
		}
	}()
	if t.ctx == nil {
		plainLoop(t.state(), entry)
	} else {
		contextLoop(t.state(), entry)
	}
	return true
}

// intercept is a thread's Panic while run is running: gopher-lua calls it to
// raise the value on top of the stack.
func (m *machine) intercept(L *lua.LState) {
	t := threadOf(L)
	value := t.pop()
	switch text := lua.LVAsString(value); {
	case !t.currentFrame.isLua(), strings.HasSuffix(text, " stack overflow"):
	case strings.HasSuffix(text, " registry overflow"):
		t.failOnValues()
	case t.usesLoop(m.loop):
		t.Poll()
		m.redone = m.redo(t, t.currentFrame)
	}
	t.raise(value)
}

// redo tries the instruction that gopher-lua has given up on. Mostly that only
// words the error as Lua 5.1 does, with the variable's name. It reports whether
// the instruction is sound after all: a loop's bounds may be strings, and a
// metamethod any value that can be called.
func (m *machine) redo(t *thread, cf *frame) bool {
	i := compiler.Instruction(cf.Fn.Proto.Code[cf.Pc-1])
	a := cf.LocalBase + i.A()
	operand := func(index int) lua.LValue {
		if index&compiler.ConstantBit != 0 {
			return cf.Fn.Proto.Constants[index&^compiler.ConstantBit]
		}
		return t.reg.array[cf.LocalBase+index]
	}
	switch op := i.Op(); op {
	case lua.OP_GETTABLE, lua.OP_GETTABLEKS, lua.OP_SELF:
		t.checkIndexable(operand(i.B()), "__index")
	case lua.OP_SETTABLE, lua.OP_SETTABLEKS:
		t.checkIndexable(operand(i.A()), "__newindex")
	case lua.OP_CALL, lua.OP_TAILCALL, lua.OP_TFORLOOP:
		t.checkCallable(operand(i.A()))
	case lua.OP_ADD, lua.OP_SUB, lua.OP_MUL, lua.OP_DIV:
		result := m.arithmetic(t, op, operand(i.B()), operand(i.C()))
		t.reg.array[a] = result // the call may have moved the registers
		t.reg.top = max(t.reg.top, a+1)
		return true
	case lua.OP_LT, lua.OP_LE:
		compare := m.less
		if op == lua.OP_LE {
			compare = m.lessOrEqual
		}
		if compare(t, operand(i.B()), operand(i.C())) != (i.A() != 0) {
			cf.Pc++
		}
		return true
	case lua.OP_FORPREP, lua.OP_FORLOOP:
		for n, role := range []string{"initial value", "limit", "step"} {
			x, ok := toNumber(t.reg.array[a+n])
			if !ok {
				t.fail("'for' %s must be a number", role)
			}
			t.reg.array[a+n] = lua.LNumber(x)
		}
		cf.Pc--
		return true
	}
	return false
}

// checkIndexable finds the value without a metamethod at the end of a chain of them.
func (t *thread) checkIndexable(object lua.LValue, event string) {
	for link := range lua.MaxTableGetLoop {
		next := t.metamethod(object, event)
		if next == nil && object.Type() != lua.LTTable {
			t.failOn("index", object, link)
		}
		if object = next; next == nil || next.Type() == lua.LTFunction {
			return
		}
	}
	t.fail("loop in %s", map[string]string{"__index": "gettable", "__newindex": "settable"}[event])
}
