package luavm

import (
	lua "github.com/yuin/gopher-lua"

	"github.com/gorun-gpu/gorun/internal/luavm/compiler"
)

// Frames and registers are laid out as gopher-lua has them, since a host's L.Call
// and L.Resume push frames too, and its loop may run a frame below one of ours.

// call calls the function that lies below its nargs arguments, as L.Call does.
func (m *machine) call(t *thread, nargs, nresults int) {
	a := t.reg.top - nargs - 1
	m.guard(t, m.pushCall(t, t.callee(a), a, nresults), false)
}

// apply calls a function and returns its first result.
func (m *machine) apply(t *thread, fn lua.LValue, args ...lua.LValue) lua.LValue {
	t.push(fn)
	t.push(args...)
	m.call(t, len(args), 1)
	return t.pop()
}

// callee returns the function that a call of register a runs. The arguments reach to the top.
func (t *thread) callee(a int) *lua.LFunction {
	if fn, ok := t.reg.array[a].(*lua.LFunction); ok {
		return fn
	}
	fn, ok := t.metamethod(t.reg.array[a], "__call").(*lua.LFunction)
	if !ok {
		if isNil(t.reg.array[a]) {
			machineOf(t.state()).spelling.suggest(t)
		}
		t.failOn("call", t.reg.array[a], compiler.Callee)
	}
	t.push(nil)
	copy(t.reg.array[a+1:t.reg.top], t.reg.array[a:])
	t.reg.array[a] = fn
	return fn
}

// pushCall starts a call of register a, which holds fn.
func (m *machine) pushCall(t *thread, fn *lua.LFunction, a, nresults int) *frame {
	nargs, locals := t.reg.top-a-1, a+1
	if !fn.IsG {
		locals = m.placeArguments(t, fn.Proto, a)
	}
	cf := m.pushFrame(t)
	cf.Fn, cf.Pc, cf.TailCall = fn, 0, 0
	cf.Base, cf.LocalBase, cf.ReturnBase = a, locals, a
	cf.NArgs, cf.NRet = nargs, nresults
	return cf
}

// replaceCall is a tail call of the Lua function in register a.
func (m *machine) replaceCall(t *thread, cf *frame, fn *lua.LFunction, a int) {
	t.closeUpvalues(cf.LocalBase)
	nargs := copy(t.reg.array[cf.Base:], t.reg.array[a:t.reg.top]) - 1
	t.setTop(cf.Base + 1 + nargs)
	cf.LocalBase = m.placeArguments(t, fn.Proto, cf.Base)
	cf.Fn, cf.Pc, cf.NArgs = fn, 0, nargs
	cf.TailCall++
}

// placeArguments makes parameters of the values above register a, and returns
// where the locals start. That is past the extra arguments, if the function takes any.
func (m *machine) placeArguments(t *thread, proto *lua.FunctionProto, a int) (locals int) {
	m.tick(t)
	r, first, named := t.reg, a+1, int(proto.NumParameters)
	t.makeRoom(r.top + named + frameRoom)
	if proto.IsVarArg&lua.VarArgIsVarArg == 0 {
		t.padTo(first + named)
		return first
	}
	locals = max(r.top, first+named)
	t.padTo(locals + named + 1)
	for n := range named {
		r.array[locals+n], r.array[first+n] = r.array[first+n], lua.LNil
	}
	if proto.IsVarArg&lua.VarArgNeedsArg != 0 {
		extra := r.array[first+named : locals]
		arg := m.newTable(len(extra), 1)
		m.setItems(arg, 0, extra)
		m.set(arg, lua.LString("n"), lua.LNumber(len(extra)))
		r.array[locals+named] = arg.public()
	}
	return locals
}

// callGo runs the Go function of the newest frame. If it yields, the frame stays.
func (m *machine) callGo(t *thread, cf *frame) (yielded bool) {
	scratch := m.scratch
	count := cf.Fn.GFunction(t.state())
	t.hasErrorFunc = true // which L.PCall clears
	if m.budget != nil {
		m.scratch = scratch
		m.admitResults(t, cf, count)
	}
	if count < 0 {
		return true
	}
	t.finishCall(cf, t.reg.top-count, count)
	m.check(t)
	return false
}

// finishCall ends the newest call, whose results are the count registers from first.
func (t *thread) finishCall(cf *frame, first, count int) {
	want := cf.NRet
	if want == lua.MultRet {
		want = count
	}
	array := t.reg.array
	count = min(count, want)
	for n := range count {
		array[cf.ReturnBase+n] = array[first+n]
	}
	t.setTop(cf.ReturnBase + count)
	if count < want {
		t.padTo(cf.ReturnBase + want)
	}
	t.popTo(cf.Parent)
	cf.Fn = nil // and so its upvalues
}

// guard is execute as Go enters it. When an error passes through, the frames
// stay for a traceback to read, and whoever catches the error unwinds them.
func (m *machine) guard(t *thread, entry *frame, mayYield bool) (yielded bool) {
	base := 0
	if entry != nil {
		base = entry.Base
	}
	guarded, onError, returned := t.hasErrorFunc, t.Panic, false
	defer func() {
		m.nesting--
		t.hasErrorFunc, t.Panic = guarded, onError
		if !returned {
			t.closeUpvalues(base) // which gopher-lua's PCall would not
		}
	}()
	t.hasErrorFunc, t.Panic, t.mainLoop = true, raiseTop, m.loop
	if m.nesting++; m.nesting > maxNesting+m.reserve {
		t.fail("stack overflow (more than %d nested calls of pcall, metamethods, callbacks or coroutines)", maxNesting)
	}
	if yielded = m.execute(t, entry); yielded && (!mayYield || t.Parent == nil) {
		t.raise(lua.LString(cannotYield))
	}
	returned = true
	return yielded
}

const cannotYield = "attempt to yield across metamethod/C-call boundary"

// raiseTop is a thread's Panic within guard: gopher-lua calls it to raise the
// value on top of the stack.
func raiseTop(L *lua.LState) { threadOf(L).raise(threadOf(L).pop()) }

// run is a thread's mainLoop. L.Call has pushed entry; with none, L.Resume is resuming the thread.
func (m *machine) run(L *lua.LState, entry *frame) {
	t := threadOf(L)
	m.inherit(t, t.currentFrame)
	if entry == nil {
		m.proceed(t)
	} else {
		m.guard(t, entry, false)
	}
}

// inherit makes cf, which gopher-lua may have pushed, the newest frame and fit for execute.
func (m *machine) inherit(t *thread, cf *frame) {
	if s := t.segmented(); s != nil {
		m.addSegment(s, cf.Idx+1)
	}
	t.popTo(cf)
	t.makeRoom(cf.LocalBase + frameRoom)
}

// takeOver is what a function's prologue calls if gopher-lua's loop has started
// it: after L.SetContext, or in a thread of the host's. It runs the function, and
// leaves that loop a frame that only returns the results.
func takeOver(L *lua.LState) int {
	m, t := machineOf(L), threadOf(L)
	own := *t.currentFrame
	cf := own.Parent
	t.setTop(own.Base)
	m.inherit(t, cf)
	if m.guard(t, cf, true) {
		return -1
	}
	t.popTo(cf)
	cf.Fn, cf.Pc, cf.LocalBase = returner, 0, cf.ReturnBase
	own.ReturnBase = t.reg.top
	*m.pushFrame(t) = own
	return 0
}

var returner = &lua.LFunction{Proto: &lua.FunctionProto{Code: []uint32{compiler.ReturnAll}, DbgSourcePositions: []int{0}}}
