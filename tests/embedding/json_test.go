package embedding

import (
	"testing"

	"github.com/gorun-gpu/gorun/bindings"
	"github.com/gorun-gpu/gorun/internal/rig"
	"github.com/gorun-gpu/gorun/runtime"
)

func TestDecodedJSONReachesGo(t *testing.T) {
	h := load(t, `local json = require "json"
		function M.decode(text) return json.decode(text) end
		function M.pass() return isNil(json.null) end`,
		bindings.Options{Globals: map[string]any{"isNil": func(names []string) bool { return names == nil }}})
	same(t, h.call("decode", `{"a": [1, null, {}, []]}`), map[string]any{"a": []any{1.0, nil, map[string]any{}, []any{}}})
	same(t, h.call("pass"), true)
}

func TestOnceSharesDecodedJSON(t *testing.T) {
	const text = `{"a":[null,{},[]]}`
	g := newGate()
	options, made := counted(g)
	const body = `function M.get()
			pause()
			local value = gpu.once("config", function() count(); return require("json").decode('` + text + `') end)
			return require("json").encode(value)
		end`
	h := load(t, body, options)
	first, second := h.start(t.Context(), "get"), h.start(t.Context(), "get")
	<-g.reached
	<-g.reached
	close(g.open)
	(<-first).is(t, text)
	(<-second).is(t, text)
	h.reload(body)
	same(t, append(h.call("get"), made.Load()), text, int32(1))

	h.write("app/json.lua", `return {decode = function() return "own" end, encode = tostring}`)
	h.reload(body)
	same(t, h.call("get"), "own")
}

func TestJSONCountsTowardMaxMemory(t *testing.T) {
	h := load(t, `function M.lists(n) return #require("json").decode("[" .. ("[],"):rep(n - 1) .. "[]]") end`, bindings.Options{MaxMemory: 8 << 20})
	rig.Refused(t, h.fails("lists", 500_000), runtime.ErrOutOfMemory, "MaxMemory")
	same(t, h.call("lists", 20_000), 20_000.0)
}
