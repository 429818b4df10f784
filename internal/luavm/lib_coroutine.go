package luavm

import (
	lua "github.com/yuin/gopher-lua"

	"github.com/gorun-gpu/gorun/internal/luavm/compiler"
)

// gopher-lua switches between coroutines. Its own resume is not used, since it
// catches every panic, keeps the context that a coroutine was made under, and
// lets a script resume one that is waiting for another.
//
// A coroutine that has not started has its function in register 0, and no
// frame. One that runs, or has resumed another, has a Parent.

var coroutineFunctions = []entry{
	{"create", func(c invocation) int { return c.results(c.newCoroutine().state()) }},
	{"resume", coroutineResume},
	stock("coroutine", "running", ""),
	{"status", func(c invocation) int { return c.stringResult(c.status(c.coroutine())) }},
	{"wrap", coroutineWrap},
	{"yield", coroutineYield},
}

// coroutineOptions makes stacks that start small, and tells a script's threads from a host's.
var coroutineOptions = lua.Options{SkipOpenLibs: true, MinimizeStackMemory: true, CallStackSize: maxFrames, RegistrySize: 128}

func (c invocation) newCoroutine() *thread {
	body, ok := c.arg(1).(*lua.LFunction)
	if !ok {
		c.badArgument(1, "Lua function expected")
	}
	co := threadOf(lua.NewState(coroutineOptions))
	co.G, co.Env = c.G, c.Env
	c.m.adopt(co, 1<<12)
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
	case co.Dead:
		return "dead"
	}
	return "suspended"
}

func coroutineYield(c invocation) int {
	if c.Parent == nil {
		c.raise(lua.LString(cannotYield))
	}
	return -1
}

func coroutineResume(c invocation) int {
	count, failure := c.resume(c.coroutine(), c.arguments()[1:])
	if failure != nil {
		return c.results(lua.LFalse, failure)
	}
	return 1 + count
}

func coroutineWrap(c invocation) int {
	co := c.newCoroutine()
	return c.results(c.m.function(func(c invocation) int {
		count, failure := c.resume(co, c.arguments())
		if text, ok := toString(failure); ok {
			c.Fail(text)
		} else if failure != nil {
			c.raise(failure)
		}
		return count
	}))
}

// resume runs co under the context of the thread that resumes it, and leaves
// that thread true and count values. A coroutine that fails keeps its frames,
// for debug.traceback.
func (c invocation) resume(co *thread, args []lua.LValue) (count int, failure lua.LValue) {
	if status := c.status(co); status != "suspended" {
		return 0, lua.LString("cannot resume " + status + " coroutine")
	}
	if co.Options != coroutineOptions {
		return 0, lua.LString("cannot resume a coroutine that the host runs")
	}
	top := c.reg.top
	co.Parent, co.ctx, c.G.CurrentThread = c.state(), c.ctx, co.state()
	failure, fatal := co.protect(func() { c.m.proceed(co, args) })
	if co.Parent != nil { // it has failed, or ended in a Go function: gopher-lua has not switched back
		co.Dead = true
		if failure == nil && fatal == nil {
			c.push(lua.LTrue)
			co.state().XMoveTo(c.state(), co.reg.top)
		}
	}
	co.Dead = co.Dead || failure != nil || fatal != nil
	co.Parent, co.ctx, c.G.CurrentThread = nil, nil, c.state()
	if fatal != nil {
		panic(abort{fatal})
	}
	return c.reg.top - top - 1, failure
}

// proceed starts a coroutine, or returns args from its yield.
func (m *machine) proceed(co *thread, args []lua.LValue) {
	cf := co.currentFrame
	switch {
	case cf == nil && co.reg.top > 0:
		co.push(args...)
		m.call(co, len(args), lua.MultRet)
	case cf == nil: // the yield was the last thing that it did
		co.push(args...)
	default:
		want := compiler.Instruction(cf.Fn.Proto.Code[cf.Pc-1]).C() - 1
		if want == lua.MultRet {
			want = len(args)
		}
		co.push(args[:min(len(args), want)]...)
		for range want - len(args) {
			co.push(lua.LNil)
		}
		co.mainLoop = m.loop // a host function's SetContext replaces it
		m.run(co.state(), nil)
	}
}
