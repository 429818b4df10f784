package embedding

import (
	"context"
	"errors"
	"math"
	goruntime "runtime"
	"slices"
	"strings"
	"testing"

	lua "github.com/yuin/gopher-lua"

	"github.com/gorun-gpu/gorun/bindings"
	"github.com/gorun-gpu/gorun/config"
	"github.com/gorun-gpu/gorun/internal/rig"
	"github.com/gorun-gpu/gorun/runtime"
)

func TestValuesCrossBothWays(t *testing.T) {
	type label string
	h := load(t, `
		function M.echo(...) return ... end
		function M.look(s) return #s, s[0], s[1], s[#s], s[#s + 1], s.x, tostring(s) end
		function M.shared() local t = {1}; for _ = 1, 60 do t = {t, t} end; return t end
		function M.caught() return pcall(dev.buffer, dev, "f99", 1) end`, bindings.Options{})
	same(t, h.call("echo"))
	same(t, h.call("echo", nil, true, "a\x00b", label("x"), 3, int8(-4), uint64(1<<53), float32(0.5), nil),
		nil, true, "a\x00b", "x", 3.0, -4.0, 0x1p53, 0.5, nil)
	same(t, h.call("echo", []int{1, -2}, []byte{7}, []string{"a"}, [2]bool{true, false}, []any{1, nil, 3}, map[label]int{}),
		[]int{1, -2}, []byte{7}, []any{"a"}, []any{true, false}, []any{1.0, nil, 3.0}, []any{})
	same(t, h.call("echo", map[string]any{"rows": [][]float32{{1}, {2}}, "more": map[string]int{"n": 1}}),
		map[string]any{"rows": []any{[]float32{1}, []float32{2}}, "more": map[string]any{"n": 1.0}})
	same(t, h.call("look", []int16{5, 6, 7}), 3.0, nil, 5.0, 7.0, nil, nil, "slice of 3 i16")
	same(t, h.call("look", []float32(nil)), 0.0, nil, nil, nil, nil, nil, "slice of 0 f32")
	if got := h.call("shared")[0].([]any); len(got) != 2 {
		t.Errorf("got %d items of a table that appears 2^60 times, want 2", len(got))
	}
	rig.Refused(t, h.call("caught")[1].(error), runtime.ErrInvalidArgument, "f99")
}

func TestBadValuesAreNamed(t *testing.T) {
	h := load(t, `
		M.version = 3
		function M.echo(...) return ... end
		function M.first(s) return s[1] end
		function M.run(code) return loadstring("local gpu, dev = ...; " .. code)(gpu, dev) end`, bindings.Options{})
	loop := map[string]any{}
	loop["a"], loop["b"] = loop, loop
	for want, arg := range map[string]any{
		"argument 2: got a Go chan int":            make(chan int),
		"got a Go func()":                          func() {},
		`"k": item 2: got a Go struct {}`:          map[string]any{"k": []any{1, struct{}{}}},
		"got a Go map[int]int":                     map[int]int{},
		"got a Go complex128":                      1i,
		"9007199254740993, which a Lua number can": int64(1<<53 + 1),
		"contains itself":                          loop,
		"got nil, want a buffer":                   (*runtime.Buffer)(nil),
	} {
		rig.Refused(t, h.fails("echo", 1, arg), runtime.ErrInvalidArgument, "echo", want)
	}
	for code, want := range map[string]string{
		"local t = {}; t.me = {t}; return t":                    `result 1: "me": item 1: got a table that contains itself`,
		"local t = {}; for _ = 1, 1e5 do t = {t} end; return t": "64 levels",
		"return 1, print":                            "result 2: got a function",
		"return {1, a = 2}":                          `the key "a"`,
		"return {[0.5] = 1}":                         "the key 0.5",
		"return gpu.keep(dev:buffer('f32', 4)), dev": "got a device",
		"return {gpu.keep(dev:buffer('f32', 4)), coroutine.wrap} ": "got a function",
	} {
		rig.Refused(t, h.fails("run", code), runtime.ErrInvalidArgument, want)
		h.uses(0)
	}
	rig.Refused(t, h.fails("run", "local b = dev:buffer('u8', 1); b:free(); return b"), runtime.ErrFailedPrecondition, "freed")
	rig.Refused(t, h.fails("first", []uint64{math.MaxUint64}), runtime.ErrInvalidArgument, "18446744073709551615")
	rig.Refused(t, h.fails("ecko"), runtime.ErrInvalidArgument, `unknown function "ecko"`, `"echo"`)
	rig.Refused(t, h.fails("version"), runtime.ErrInvalidArgument, "it is 3, want a function")
	rig.Refused(t, h.fails("echo", make([]any, 1<<17)...), runtime.ErrInvalidArgument, "at most 65536")
	same(t, h.call("echo", "still well"), "still well")
}

const uploads = `
	function M.upload(dtype, shape, data) return dev:buffer(dtype, shape, data) end
	function M.write(data, at) local b = dev:buffer("f32", 4); b:write(data, at); return b end
	function M.const(data)
		local g = dev:graph()
		g:copy(g:output("y", "i32", #data), g:const("i32", #data, data))
		return dev:run(g:compile()).y
	end`

func TestSlicesAreData(t *testing.T) {
	rig.EachDevice(t, func(t *testing.T, d *runtime.Device) {
		h := load(t, uploads, bindings.Options{Device: d})
		for dtype, want := range map[string]any{
			"i8": []int8{1, 2}, "u8": []uint8{1, 2}, "i16": []int16{1, 2}, "u16": []uint16{1, 2},
			"i32": []int32{1, 2}, "u32": []uint32{1, 2}, "i64": []int64{1, 2}, "u64": []uint64{1, 2},
			"f16": []float32{1, 2}, "bf16": []float32{1, 2}, "f32": []float32{1, 2}, "f64": []float64{1, 2},
		} {
			same(t, h.call("upload", dtype, 2, want), want)
			same(t, h.call("upload", dtype, 2, []int{1, 2}), want)
		}
		same(t, h.call("upload", "u64", 1, []int64{math.MaxInt64}), []uint64{math.MaxInt64})
		same(t, h.call("upload", "f32", 0, []float32{}), []float32{})
		same(t, h.call("upload", "f32", []int{2, 2}, [][]float64{{1, 2}, {3, 4}}), []float32{1, 2, 3, 4})
		same(t, h.call("write", []float64{5, 6}, 1), []float32{0, 5, 6, 0})
		same(t, h.call("const", []uint8{8, 9}), []int32{8, 9})

		invalid := runtime.ErrInvalidArgument
		rig.Refused(t, h.fails("upload", "u8", 2, []int{1, 256}), invalid, "main.lua:2", "item 2", "256", "0 to 255")
		rig.Refused(t, h.fails("upload", "i32", 1, []float32{0.5}), invalid, "0.5")
		rig.Refused(t, h.fails("upload", "f32", 1, []float32{1, 2}), invalid, "got 2 elements")
		rig.Refused(t, h.fails("upload", "f32", 3, []float32{1, 2}), invalid, "got 2 elements")
		rig.Refused(t, h.fails("upload", "f32", []int{2, 2}, [][]float32{{1, 2}, {3}}), invalid, "data[2]", "got 1 items")
		rig.Refused(t, h.fails("write", []float32{1, 2}, 3), invalid, "offset 3")
	})
}

func TestALargeSliceIsNotCopiedOnTheWay(t *testing.T) {
	h, data := load(t, uploads, bindings.Options{}), make([]float32, 1<<20)
	data[len(data)-1] = 7
	h.call("upload", "f32", len(data), data)
	var before, after goruntime.MemStats
	goruntime.ReadMemStats(&before)
	got := h.call("upload", "f32", len(data), data)
	goruntime.ReadMemStats(&after)
	if allocated := after.TotalAlloc - before.TotalAlloc; allocated > 5<<20 || got[0].([]float32)[len(data)-1] != 7 {
		t.Errorf("a round trip of 4 MiB allocated %d bytes, want little more than its result", allocated)
	}
}

func TestARetainedSliceLetsGoOfTheCaller(t *testing.T) {
	h := load(t, `
		local held
		function M.hold(s) held = s end
		function M.first() return held[1] end
		function M.upload() return dev:buffer("f32", #held, held) end`, bindings.Options{MaxStates: 1})
	small, large := []float32{1, 2}, make([]float32, 1<<15)
	h.call("hold", map[string]any{"s": small})
	h.call("hold", small)
	small[0] = 9
	same(t, h.call("upload"), []float32{1, 2})
	h.call("hold", large)
	rig.Refused(t, h.fails("first"), runtime.ErrFailedPrecondition, "earlier call", "64")
	rig.Refused(t, h.fails("upload"), runtime.ErrFailedPrecondition, "earlier call")
}

func TestBuffersKeepTheirOwners(t *testing.T) {
	rig.EachDevice(t, func(t *testing.T, d *runtime.Device) {
		mine := rig.Must(runtime.Upload(t.Context(), d, []float32{0, 0, 3}))
		h := load(t, `
			local poke = poker()
			function M.change(b) dev:launch(poke, 1, b, 0); dev:launch(poke, 1, global, 1); b:free() end
			function M.tail()
				local kept
				gpu.scope(function() kept = gpu.keep(dev:buffer("f32", 3, {4, 5, 6}):view(1, 2)) end)
				gpu.keep(dev:buffer("f32", 100))
				return {kept}
			end
			function M.echo(b) return b, gpu.keep(b) end`, bindings.Options{Device: d, Globals: map[string]any{"global": mine}})
		h.call("change", mine)
		got := h.call("echo", mine)
		got[1].(*runtime.Buffer).Free()
		same(t, []any{got[0], rig.Must(runtime.Read[float32](t.Context(), mine))}, []float32{1, 1, 3}, []float32{1, 1, 3})

		kept := h.call("tail")[0].([]any)[0].(*runtime.Buffer)
		rig.Check(h.Close())
		h.uses(24)
		same(t, []any{rig.Must(runtime.Read[float32](t.Context(), kept)), kept.Device() == d}, []float32{5, 6}, true)
		kept.Free()
	})
}

func TestANeighboursBufferOpensNoWayToItsDevice(t *testing.T) {
	devices := rig.Open(t, config.Config{Backend: "cpu", VirtualPerPhysical: 2}).Devices()
	theirs := rig.Must(runtime.Upload(t.Context(), devices[0], []float32{2}))
	h := load(t, `
		function M.copy(b) return b:to(dev), #gpu.devices(), dev.name end
		function M.launch(b) dev:launch(poker(), 1, b, 0) end
		function M.reach(b) return b.device.id end`, bindings.Options{Device: devices[1]})
	same(t, h.call("copy", theirs), []float32{2}, 1.0, "/device:GPU:1")
	rig.Refused(t, h.fails("launch", theirs), runtime.ErrInvalidArgument, "GPU:0", "GPU:1")
	rig.Refused(t, h.fails("reach", theirs), runtime.ErrInvalidArgument, "only device")
}

func TestATenantSpellsDeviceNamesAsAnyScriptMay(t *testing.T) {
	rt := rig.Open(t, config.Config{Backend: "cpu", VirtualPerPhysical: 3})
	h := load(t, `function M.find(name) return gpu.device(name).id end`, bindings.Options{Runtime: rt, Device: rt.Devices()[1]})
	for name, id := range map[string]float64{"cpu": -1, "cpu:0": -1, "/device:CPU:0": -1, " GPU:0 ": 1, "/device:GPU:1": 1} {
		same(t, h.call("find", name), id)
	}
	rig.Refused(t, h.fails("find", "gpu:2"), runtime.ErrInvalidArgument, "only device")
}

func TestARefusedLaunchKeepsNoBufferAlive(t *testing.T) {
	h := load(t, `
		local k = poker()
		local function refused() assert(not pcall(dev.launch, dev, k, 1, dev:buffer("f32", 3e6), print)) end
		local function overwrite(...) return select("#", ...) end
		function M.twice()
			refused()
			overwrite(unpack({}, 1, 64))
			return #dev:buffer("f32", 3e6)
		end`, bindings.Options{})
	same(t, h.call("twice"), 3e6)
}

func TestGoFunctions(t *testing.T) {
	type key struct{}
	errMine := errors.New("no such user")
	var owned *runtime.Buffer
	scratch := []float32{0}
	h := load(t, `function M.run(code, ...) return loadstring("local gpu, dev = ...; " .. code)(gpu, dev, ...) end`, bindings.Options{
		Globals: map[string]any{
			"user": func(ctx context.Context) any { return ctx.Value(key{}) },
			"text": map[string]any{"join": func(sep string, parts ...string) string { return strings.Join(parts, sep) }},
			"echo": func(n uint8, f []float32, m map[string]bool, b []byte, x any) (uint8, []float32, map[string]bool, []byte, any) {
				return n, f, m, b, x
			},
			"next_value": func() []float32 { scratch[0]++; return scratch },
			"take":       func(b *runtime.Buffer) { owned = b },
			"lookup":     func() (int, error) { return 0, errMine },
			"odd":        func() chan int { return nil },
		},
	})
	(<-h.start(context.WithValue(t.Context(), key{}, "ada"), "run", "return user()")).is(t, "ada")
	same(t, h.call("run", "return text.join('-', 'a', 'b'), text.join('')"), "a-b", "")
	same(t, h.call("run", "return echo(1, {2}, {a = true}, 'z', {3})"), 1.0, []float32{2}, map[string]any{"a": true}, []byte("z"), []any{3.0})
	same(t, h.call("run", "return echo(1, dev:buffer('i32', 1, {4}), nil, select(3, ...))", []int{5}), 1.0, []float32{4}, []any{}, []byte{5}, nil)
	same(t, h.call("run", "return next_value(), next_value()"), []float32{1}, []float32{2})

	h.call("run", "take(dev:buffer('u8', 1))")
	rig.Refused(t, owned.Err(), runtime.ErrFailedPrecondition, "freed")
	h.call("run", "take(gpu.keep(dev:buffer('u8', 1)))")
	h.uses(1)
	owned.Free()

	rig.Refused(t, h.fails("run", "lookup()"), errMine, "lookup: no such user")
	same(t, h.call("run", "local ok, e = pcall(lookup); return ok, e:find('no such user') ~= nil"), false, true)
	for code, want := range map[string]string{
		"echo(256)":         "argument 1: got 256, want a whole number from 0 to 255",
		"echo(1, {1, 'x'})": `argument 2: item 2: got "x", want what fits a Go float32`,
		"echo()":            "got nil",
		"lookup(1)":         "after the last argument",
		"odd()":             "result 1: got a Go chan int",
	} {
		rig.Refused(t, h.fails("run", code), runtime.ErrInvalidArgument, want)
	}
}

func TestRunAndPreloadShareWithTheHost(t *testing.T) {
	d, made := cpu(t), 0
	var taken *runtime.Buffer
	options := bindings.Options{Device: d, Globals: map[string]any{
		"data": []float32{1, 2}, "count": func() { made++ }, "take": func(b *runtime.Buffer) { taken = b },
	}}
	const source = prelude + `
		local function make() count(); return dev:buffer("f32", #data, data) end
		assert(gpu.once("w", make) == gpu.once("w", make))
		kept = gpu.keep(gpu.once("w", make):to(dev))
		`
	check := func(b *runtime.Buffer, wantMade int) {
		same(t, []any{rig.Must(runtime.Read[float32](t.Context(), b)), made, rig.Must(d.Memory()).Used}, []float32{1, 2}, wantMade, int64(8))
		b.Free()
	}
	rig.Check(bindings.Run(t.Context(), "run.lua", []byte(source+"take(kept)"), options))
	check(taken, 1)

	L := lua.NewState()
	defer L.Close()
	module := rig.Must(bindings.Preload(L, options))
	rig.Check(L.DoString(source))
	rig.Check(module.Close())
	check(L.GetGlobal("kept").(*lua.LUserData).Value.(*runtime.Buffer), 2)
}

func TestAHostsOwnStateGetsAnErrorsTextAndKind(t *testing.T) {
	L := lua.NewState()
	defer L.Close()
	defer rig.Must(bindings.Preload(L, bindings.Options{Device: cpu(t)})).Close()
	const mistake = `require("gpu").device():buffer("f33", 1)`
	for _, prepare := range []func(){func() {}, func() { L.SetContext(t.Context()) }} {
		for _, source := range []string{mistake, "error(select(2, pcall(function() " + mistake + " end)))"} {
			prepare()
			raised, ok := errors.AsType[*lua.ApiError](L.DoString(source))
			if !ok || !strings.Contains(raised.Error(), `"f33"`) {
				t.Fatalf("%s: got the error %v, want one that names the type", source, raised)
			}
			rig.Refused(t, raised.Cause, runtime.ErrInvalidArgument)
		}
	}
}

func TestAnArgumentThatRepeatsOneListPastTheLimit(t *testing.T) {
	var billions any
	for range 4 {
		billions = slices.Repeat([]any{billions}, 1000)
	}
	h := load(t, "function M.f() end", bindings.Options{})
	rig.Refused(t, h.fails("f", billions), runtime.ErrInvalidArgument, "16777216 items")
}
