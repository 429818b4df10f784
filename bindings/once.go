package bindings

import (
	"fmt"
	"io/fs"
	"log/slog"
	"slices"

	lua "github.com/yuin/gopher-lua"

	"github.com/gorun-gpu/gorun/internal/base"
	"github.com/gorun-gpu/gorun/internal/host"
	"github.com/gorun-gpu/gorun/internal/luavm"
)

// onceState is the part of a module that serves gpu.once.
type onceState struct {
	// copies holds this state's copy of each result, and lastAsked how it last asked
	// for each key.
	copies    map[*host.Result][]lua.LValue
	lastAsked map[string]*asking
	// making lists the results whose functions are running, the innermost last.
	making []*host.Result
	// fresh lists those that the present call has made.
	fresh []*host.Result
	// given names what the state has from Go. Only a Script needs it.
	given host.Given
}

// asking is a function that has asked for a result, with what it had captured.
type asking struct {
	fn       *lua.LFunction
	captured []lua.LValue
	result   *host.Result
}

// repeatedBy reports whether fn is the same code over the same variables or values.
func (a *asking) repeatedBy(fn *lua.LFunction) bool {
	if a == nil || fn.Proto != a.fn.Proto || fn.IsG && fn != a.fn {
		return false
	}
	for i, upvalue := range fn.Upvalues {
		if upvalue != a.fn.Upvalues[i] && upvalue.Value() != a.captured[i] {
			return false
		}
	}
	return true
}

// Holds is part of luavm.Holder.
func (o *onceState) Holds(visit func(lua.LValue)) (bytes int) {
	for _, values := range o.copies {
		for _, v := range values {
			visit(v)
		}
	}
	for key, asked := range o.lastAsked {
		visit(asked.fn)
		bytes += len(key) + host.ObjectSize
	}
	return bytes
}

func init() { functions["once"] = once }

func once(c call) int {
	c.atMost(2)
	key, fn := c.arg(1, "key").text(), c.arg(2, "body").function()
	asked := c.lastAsked[key]
	if !asked.repeatedBy(fn) {
		asked = c.ask(key, fn)
	}
	if len(c.making) > 0 {
		c.making[len(c.making)-1].Need(asked.result)
	}
	return c.push(c.copies[asked.result]...)
}

func (c call) fingerprint(fn *lua.LFunction, reach host.Reach) host.Fingerprint {
	return c.given.Fingerprint(c.L, fn, reach, func() { c.check(base.FromContext(c.ctx())) })
}

// ask finds or makes the result of key and fn, and gives the state its copy.
func (c call) ask(key string, fn *lua.LFunction) *asking {
	if c.copies == nil {
		c.copies, c.lastAsked = map[*host.Result][]lua.LValue{}, map[string]*asking{}
		c.L.G.Registry.RawSetString("gpu.once", &lua.LUserData{Value: &c.onceState, Metatable: lua.LNil})
	}
	asked, q := &asking{fn: fn}, host.Question{Key: key, Form: c.fingerprint(fn, host.WithinVersion), Fixed: true}
	for i, upvalue := range fn.Upvalues {
		asked.captured = append(asked.captured, upvalue.Value())
		q.Fixed = q.Fixed && luavm.TopLevel(fn.Proto, i) != 0
	}
	if asked.result = c.asker.Answered(q); asked.result == nil {
		q.Whole = c.fingerprint(fn, host.AcrossVersion)
		result, mine, err := c.asker.Await(c.ctx(), q)
		c.check(err)
		if asked.result = result; mine {
			c.makeOnce(q, result, fn)
		}
	}
	if _, copied := c.copies[asked.result]; !copied {
		c.copies[asked.result] = c.unpack(&asked.result.Parcel)
	}
	c.lastAsked[key] = asked
	return asked
}

// makeOnce runs fn, and completes result or else withdraws it.
func (c call) makeOnce(q host.Question, result *host.Result, fn *lua.LFunction) {
	inner, succeeded := &host.Scope{}, false
	c.scopes, c.making = append(c.scopes, inner), append(c.making, result)
	defer func() {
		c.scopes, c.making = c.scopes[:len(c.scopes)-1], slices.Delete(c.making, len(c.making)-1, len(c.making))
		if succeeded {
			c.scopes[0].Add(inner.Made...)
			c.fresh = append(c.fresh, result)
		} else {
			inner.Free(nil)
			result.Discard()
		}
		if second := c.asker.Complete(q, result, succeeded); second {
			slog.New(&c.warnings).Warn(fmt.Sprintf("gpu.once: the key %s is asked for with another function or other captured values, "+
				"and keeps a result for each; put what tells them apart in the key, and capture nothing else that varies", base.Quote(q.Key)))
		}
	}()
	c.L.SetTop(0)
	c.L.Push(fn)
	if err := luavm.Call(c.L, 0, lua.MultRet); err != nil {
		luavm.Rethrow(c.L, err)
	}
	// Others must not meet this call's faults, nor the work that it may yet cancel.
	c.check(c.Sync(c.ctx()))
	c.pack(&result.Parcel)
	succeeded = true
}

// kernelFiles returns where a native kernel's sources and includes are. They are part of
// the code of a gpu.once that makes the kernel.
func (c call) kernelFiles() fs.FS {
	if len(c.making) == 0 || c.fsys == nil {
		return c.fsys
	}
	return c.asker.Sources(c.making[len(c.making)-1])
}
