package command

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gorun-gpu/gorun/tests/internal/gorun"
)

func TestArgumentsReachTheScript(t *testing.T) {
	s := newShell(t)
	const show = `print(arg[0], #arg, arg[1], select("#", ...), ...)`
	s.write("args.lua", show)
	s.run("args.lua", "a", "--backend", "é").prints("args.lua 3 a 3 a --backend é")
	s.run("--backend", "cpu", "--", "args.lua").prints("args.lua 0 nil 0")
	s.run("-e", "print(...)", "a", "b").prints("a b")
	s.run("-e", "print(...)", "devices").prints("devices")
	s.run("-e", "x = 1", "-e", "print(x)").prints("1")
	s.run("-e", "").prints("")
	s.input("print(...)").run("-", "a", "-b").prints("a -b")
	s.input("print(2)").run().prints("2")
	s.input("").run("-").prints("")
	s.input("data\n").run("-e", `print(io.read())`).prints("data")
}

func TestExitCodes(t *testing.T) {
	s := newShell(t)
	s.run("-e", "os.exit(0)").prints("")
	left := s.run("-e", "io.write('kept') os.exit(7)").fails(7)
	left.check(left.Stdout == "kept" && left.Stderr == "", "only the output")
	s.run("-e", "pcall(os.exit, 5)").fails(5)
	s.run("-e", "error('mine')").fails(1, "mine")
	s.run("missing.lua").fails(2, "missing.lua")
	s.run(s.dir).fails(2, s.dir)
	s.eval("gpu.device()", "--backend", "vulkan").fails(3, "unavailable")
	s.eval("gpu.device()", "--backend", "cuda").fails(3, "unavailable")
	s.eval(`gpu.configure{backend = "cuda"}`).fails(3, "unavailable")
	s.eval(`print(select(2, pcall(gpu.configure, {backend = "cuda"})).kind)`).prints("unavailable")
}

func TestUsage(t *testing.T) {
	s := newShell(t)
	s.run("--help").shows("Usage", "--timeout", "doctor")
	s.run("devices", "-h").shows("Usage")
	s.run("--version").shows("gorun ")
	s.run("--bakend", "cpu").fails(2, "--bakend", "--backend")
	s.run("-backend", "cpu").fails(2, "unknown flag -backend; did you mean --backend?")
	s.run("devices", "--jsn").fails(2, "--json")
	s.run("devices", "extra").fails(2, "extra")
	s.run("doctr").fails(2, "doctr", "doctor")
	s.run("--backend").fails(2, "--backend")
	s.run("--backend", "metal", "-e", "").fails(2, "metal", "vulkan")
	s.run("--timeout", "soon", "-e", "").fails(2, "--timeout", "soon", "30s")
	s.run("--timeout", "-1s", "-e", "").fails(2, "-1s")
	s.run("--virtual-per-physical", "1.5", "-e", "").fails(2, "--virtual-per-physical", "1.5")
	s.run("--virtual-per-physical", "0", "-e", "").fails(2, "0")
}

func TestErrorsShowTheScriptsLine(t *testing.T) {
	s := newShell(t)
	for code, want := range map[string]string{
		`error("mine")`:                     "mine",
		`local x = nil + 1`:                 "arithmetic",
		`x = = 1`:                           "=",
		`gpu.device():buffer("f32", -1)`:    "invalid_argument",
		`gpu.device().buffer()`:             "colon",
		`require "absent"`:                  "absent",
		`local function f() f() end f()`:    "overflow",
		`string.rep("x", 2^40)`:             "",
		`gpu.scope(function() error() end)`: "",
		`error({})`:                         "",
	} {
		s.write("bad.lua", prelude+"\n\n"+code)
		s.run("bad.lua").fails(1, "bad.lua:3", want)
	}
	s.write("deep.lua", "local function inner()\n  error('mine')\nend\nlocal function outer()\n  inner()\nend\nouter()")
	s.run("deep.lua").fails(1, "deep.lua:2", "deep.lua:5", "deep.lua:7")
}

func TestAFaultThatNothingWaitsForFailsTheRun(t *testing.T) {
	const faulty = "local d = gpu.device()\nd:launch(gpu.kernel('f32[]', function(x) x[9] = 1 end), 1, d:buffer('f32', 1))"
	s := newShell(t)
	s.eval(faulty).fails(1, "kernel_fault", ":2", "9")
	s.eval(faulty+" os.exit(0)").fails(1, "kernel_fault")
}

func TestRequireLooksBesideTheScript(t *testing.T) {
	s := newShell(t)
	s.write("lib.lua", `return "here"`)
	s.write("only_here.lua", `return 1`)
	s.write("app/lib.lua", `return "beside"`)
	s.write("app/pkg/init.lua", `return require "pkg.part"`)
	s.write("app/pkg/part.lua", `return "nested"`)
	s.write("app/main.lua", `print(require "lib", require "pkg", (pcall(require, "only_here")))`)
	s.run("app/main.lua").prints("beside nested false")
	s.run("-e", `print((require "lib"))`).prints("here")
}

// squares prints 0 1 4 9 by way of a kernel that spans lines.
const squares = prelude + `
local k = gpu.kernel("i32[]", function(x) -- é
  local i = global_id()
  if i < #x then x[i] = i * i end
end)
local x = gpu.device():buffer("i32", 4)
gpu.device():launch(k, 4, x)
print(unpack(x:read()))
`

func TestKernelsFromEveryLoader(t *testing.T) {
	s := newShell(t)
	path := s.write("squares.lua", squares)
	for _, args := range [][]string{
		{path},
		{"-e", squares},
		{"-e", `require "squares"`},
		{"-e", `dofile "squares.lua"`},
		{"-e", `loadfile "squares.lua"()`},
		{"-e", `loadstring(io.open("squares.lua"):read("*a"))()`},
		{"-e", `local f = io.open("squares.lua") load(function() return f:read(7) end)()`},
	} {
		s.run(args...).prints("0 1 4 9")
	}
	s.eval(`local a, b = function(x) x[0] = 1 end, function(x) x[1] = 2 end a, b = b, a
		local d = gpu.device() local x = d:buffer("i32", 2)
		for _, f in ipairs{a, b} do d:launch(gpu.kernel("i32[]", f), 1, x) print(unpack(x:read())) end`).prints("0 2 1 2")
}

func TestFilesThatNumPyWrote(t *testing.T) {
	s := newShell(t)
	// Element i of each array is 3 * i + 1.
	s.write("show.lua", prelude+`
		local loaded = gpu.device():load(arg[1])
		for name, x in pairs(type(loaded) == "table" and loaded or {loaded}) do
		  for i, v in ipairs(x:read()) do assert(v == 3 * i - 2, name) end
		  print(name .. "=" .. x.dtype .. "[" .. table.concat(x.shape, ",") .. "]")
		end`)
	show := func(name string) outcome {
		return s.run("show.lua", filepath.Join(gorun.Root(), "internal", "tensorfile", "testdata", name))
	}
	for name, arrays := range map[string]string{
		"version1.npy": "f32[2,3]", "version2.npy": "f32[2,3]", "version3.npy": "f32[2,3]", "python2.npy": "f32[2,3]",
		"fortran.npy": "f32[2,3,4]", "fortran.npz": "big=i64[3,1,2,5] byte=u8[7,4]", "big_endian.npz": "f16=f16[2,3] u64=u64[2,3]",
		"types.npz": "bf16=bf16[2,3] i8=i8[2,3]", "types.safetensors": "bf16=bf16[2,3] f64=f64[2,3]",
		"shapes.npz": "scalar=f64[] empty=i32[2,0] é=u16[5]", "shapes.safetensors": "scalar=f64[] empty=i32[2,0] é=u16[5]",
	} {
		show(name).shows(strings.Fields(arrays)...)
	}
	for _, name := range []string{"complex.npy", "text.npy", "objects.npy", "structured.npy"} {
		show(name).fails(1, "show.lua:2", name)
	}
}

func TestSanitizer(t *testing.T) {
	s := newShell(t)
	run := func(body string, flags ...string) outcome {
		s.write("k.lua", prelude+"local k = gpu.kernel('i32[]', function(x) local tile, t = shared('i32', 8), local_id()\n"+body+
			"\nend, {block = 8}) gpu.device():launch(k, 16, gpu.device():buffer('i32', 16))")
		return s.run(append(flags, "k.lua")...)
	}
	for body, report := range map[string][]string{
		"tile[t] = t\nx[global_id()] = tile[7 - t]":                            {"race", "tile", "k.lua:2", "k.lua:3"},
		"local v = x[global_id()]\nif t == 0 then x[15 - global_id()] = v end": {"race", "x[", "k.lua:2", "k.lua:3"},
		"tile[t] = t\nbarrier() x[t] = tile[t] + group_id()":                   {"race", "x[", "k.lua:3"},
		"if t > 0 then tile[t] = t end barrier()\nx[global_id()] = tile[0]":    {"never written", "tile[0]", "k.lua:3"},
		"x[global_id()] = 1\nif t < 4 then barrier() end":                      {"barrier", "k.lua:3"},
	} {
		run(body, "--sanitize").fails(1, append(report, "kernel_fault")...)
	}
	const handover = "if t > 0 then return end x[group_id()] = 1 %s\nif atomic_add(x, 2, 1) == 1 then x[3] = x[0] + x[1] end"
	run(fmt.Sprintf(handover, ""), "--sanitize").fails(1, "race on x[0]", "k.lua:2", "k.lua:3")
	run(fmt.Sprintf(handover, "fence()"), "--sanitize").prints("")
	run("if t > 0 then return end x[group_id()] = 1 fence()\nx[2 + group_id()] = x[0]", "--sanitize").fails(1, "race on x[0]")
	run("tile[t] = t\nx[global_id()] = tile[7 - t]").prints("")
	run("tile[t] = t barrier() atomic_add(x, 0, group_sum(tile[7 - t]))", "--sanitize").prints("")
}

func TestACommandRefusesAScriptsFlags(t *testing.T) {
	s := newShell(t)
	s.run("test", "--trace", "out.json").fails(2, "--trace")
	s.run("--trace", "out.json", "devices").fails(2, "--trace")
	s.run("doctor", "-e", "print(1)").fails(2, "-e")
}

func TestACaughtErrorOfAnOldDeviceDoesNotFailTheScript(t *testing.T) {
	newShell(t).eval(`local d = gpu.device() gpu.configure{virtual_per_physical = 2}
		print(select(2, pcall(d.full, d, "f32", 1, 1)).kind)`).prints("failed_precondition")
}
