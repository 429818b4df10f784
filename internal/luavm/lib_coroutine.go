package luavm

import lua "github.com/yuin/gopher-lua"

// A coroutine that has not started has its function in register 0, and no
// frame. One that has yielded still has the frame of the Go function that did
// so. One that runs, or has resumed another, has a Parent.

var coroutineFunctions = []entry{
	{"create", func(c invocation) int { return c.results(c.newCoroutine().state()) }},
	{"resume", coroutineResume},
	{"running", coroutineRunning},
	{"status", func(c invocation) int { return c.stringResult(c.status(c.coroutine())) }},
	{"wrap", coroutineWrap},
	{"yield", func(invocation) int { return -1 }},
}

func (c invocation) newCoroutine() *thread {
	body, ok := c.arg(1).(*lua.LFunction)
	if !ok {
		c.badArgument(1, "Lua function expected")
	}
	co := threadOf(newState(4 * lua.FramesPerSegment))
	co.G, co.Env = c.G, c.Env
	c.m.adopt(co)
	co.push(body)
	return co
}

func (c invocation) coroutine() *thread {
	co, ok := c.arg(1).(*lua.LState)
	if !ok {
		c.badArgument(1, "coroutine expected")
	}
	return threadOf(co)
}

func (c invocation) status(co *thread) string {
	switch {
	case co == c.thread:
		return "running"
	case co.Parent != nil || co == c.m.main:
		return "normal"
	case co.Dead || co.reg.top == 0:
		return "dead"
	}
	return "suspended"
}

func coroutineRunning(c invocation) int {
	if c.thread == c.m.main {
		return c.results(lua.LNil)
	}
	return c.results(c.state())
}

func coroutineResume(c invocation) int {
	values, failure := c.resume(c.coroutine(), c.arguments()[1:])
	if failure != nil {
		return c.results(lua.LFalse, failure)
	}
	c.push(lua.LTrue)
	return 1 + c.results(values...)
}

func coroutineWrap(c invocation) int {
	co := c.newCoroutine()
	return c.results(c.m.function(func(c invocation) int {
		values, failure := c.resume(co, c.arguments())
		if text, ok := toString(failure); ok {
			c.Fail(text)
		} else if failure != nil {
			c.raise(failure)
		}
		return c.results(values...)
	}))
}

// resume runs co under the context of the thread that resumes it. The values
// are still on co's stack. A coroutine that fails keeps its frames, for debug.traceback.
func (c invocation) resume(co *thread, args []lua.LValue) (values []lua.LValue, failure lua.LValue) {
	if status := c.status(co); status != "suspended" {
		return nil, lua.LString("cannot resume " + status + " coroutine")
	}
	if co.ctxCancelFn != nil || co.currentFrame.isLua() {
		return nil, lua.LString("cannot resume a coroutine that the host runs")
	}
	co.Parent, co.ctx, c.G.CurrentThread = c.state(), c.ctx, co.state()
	co.mainLoop = c.m.loop // a host function's SetContext replaces it
	yielded := false
	failure, fatal := co.protect(func() { yielded = c.m.proceed(co, args) })
	co.Parent, co.ctx, c.G.CurrentThread = nil, nil, c.state()
	co.Dead = !yielded
	switch {
	case fatal != nil:
		panic(abort{fatal})
	case failure != nil:
		return nil, failure
	case yielded:
		return co.arguments(), nil
	}
	return co.reg.array[:co.reg.top], nil
}

// proceed starts a coroutine, or returns args from its yield.
func (m *machine) proceed(co *thread, args []lua.LValue) (yielded bool) {
	co.push(args...)
	if co.currentFrame == nil {
		return m.run(co, m.enter(co, 0, lua.MultRet), true)
	}
	want := co.currentFrame.NRet
	co.leave(co.reg.top-len(args), len(args))
	if co.currentFrame == nil { // the body itself was the Go function
		return false
	}
	if want != lua.MultRet {
		co.restoreTop()
	}
	return m.run(co, co.firstFrame(), true)
}

func (t *thread) firstFrame() *frame {
	if s := t.segmented(); s != nil {
		return &s.segments[0][0]
	}
	return &t.fixed().array[0]
}
