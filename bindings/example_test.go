package bindings_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"testing/fstest"

	lua "github.com/yuin/gopher-lua"

	"github.com/gorun-gpu/gorun/bindings"
	"github.com/gorun-gpu/gorun/config"
	"github.com/gorun-gpu/gorun/runtime"
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func ExampleLoad() {
	rt, err := runtime.Open(config.Config{Backend: "cpu", VirtualPerPhysical: 2})
	check(err)
	defer rt.Close()

	files := fstest.MapFS{"lookup.lua": {Data: []byte(`
		local gpu = require "gpu"
		local dev = gpu.device()
		local prices = gpu.once("prices", function() return dev:buffer("f32", #PRICES, PRICES) end)
		local take = gpu.kernel("f32[], const f32[], const i32[]", function(out, from, ids)
			local i = global_id()
			if i < #out then out[i] = from[ids[i]] end
		end)
		return {lookup = function(ids)
			local out = dev:buffer("f32", #ids)
			dev:launch(take, #out, out, prices, dev:buffer("i32", #ids, ids))
			return out
		end}`)}}
	ctx := context.Background()
	script, err := bindings.Load(ctx, files, "lookup.lua", bindings.Options{
		Runtime: rt, Device: rt.Devices()[1], Globals: map[string]any{"PRICES": []float32{1.5, 2.5, 4}},
	})
	check(err)
	defer script.Close()

	_, err = script.Call(ctx, "lookup", []int{7})
	fmt.Println(errors.Is(err, runtime.ErrKernelFault))
	fmt.Println(script.Call(ctx, "lookup", []int{2, 0}))
	// Output:
	// true
	// [[4 1.5]] <nil>
}

func ExampleScript() {
	ctx, files := context.Background(), fstest.MapFS{"score.lua": {Data: []byte(`
		local gpu = require "gpu"
		return {score = function(values, weight)
			return gpu.ops.sum(gpu.device():buffer("f32", #values, values) * weight):get(0)
		end}`)}}
	rt, err := runtime.Open(config.Config{Backend: "cpu", VirtualPerPhysical: 2})
	check(err)
	defer rt.Close()

	script, err := bindings.Load(ctx, files, "score.lua", bindings.Options{Runtime: rt, Device: rt.Devices()[1]})
	check(err)
	results, err := script.Call(ctx, "score", []float32{1, 2, 3}, 0.5)
	check(err)
	err = script.Reload(ctx) // on error the old version goes on serving
	check(err)
	err = script.Close() // waits for the calls in flight
	check(err)
	err = rt.Health() // nil, or why the runtime must be restarted
	fmt.Println(results, err)
	// Output: [3] <nil>
}

func ExampleRun() {
	const source = `
		local dev = require("gpu").device()
		report(..., dev:buffer("i32", 3, {1, 2, 3}))`
	err := bindings.Run(context.Background(), "report.lua", []byte(source), bindings.Options{
		Args:    []string{"counts"},
		Globals: map[string]any{"report": func(name string, values []int32) { fmt.Println(name, values) }},
	})
	check(err)
	// Output: counts [1 2 3]
}

func ExamplePreload() {
	L := lua.NewState()
	defer L.Close()
	module, err := bindings.Preload(L, bindings.Options{Stdout: os.Stdout})
	check(err)
	defer module.Close()

	// A kernel's source goes through Lua's own loaders, which Preload has mended.
	L.SetGlobal("source", lua.LString(`
		local gpu = require "gpu"
		local squares = gpu.device():buffer("i32", 4)
		gpu.device():launch(gpu.kernel("i32[]", function(x)
			local i = global_id()
			if i < #x then x[i] = i * i end
		end), #squares, squares)
		print(table.concat(squares:read(), " "))`))
	if err := L.DoString(`assert(loadstring(source))()`); err != nil {
		log.Fatal(err)
	}
	// Output: 0 1 4 9
}
