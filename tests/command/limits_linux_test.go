package command

import (
	"archive/zip"
	"bytes"
	"compress/flate"
	"encoding/binary"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/gorun-gpu/gorun/internal/rig"
	"github.com/gorun-gpu/gorun/internal/testenv"
	"github.com/gorun-gpu/gorun/tests/internal/gorun"
)

// capped lets each process write to so many MiB. Threads' stacks count, so their
// number is kept from following that of the cores.
func (s shell) capped(mib int) shell {
	s.wrapper = []string{"sh", "-c", `ulimit -d ` + strconv.Itoa(mib<<10) + ` && exec "$@"`, "sh"}
	return s.with("GOMAXPROCS=2", "LP_NUM_THREADS=1")
}

func newCappedShell(t *testing.T) shell { return newShell(t).capped(512) }

// sparse makes a file of any size that takes no room after its start.
func (s shell) sparse(name, start string, size int64) string {
	rig.Check(os.Truncate(s.write(name, start), size))
	return name
}

// pipe makes a named pipe that nothing writes to, so that opening it would block.
func (s shell) pipe(name string) string {
	rig.Check(syscall.Mkfifo(s.dir+"/"+name, 0o600))
	return name
}

// numbered repeats a format that has one %d.
func numbered(format string, count int) string {
	var text strings.Builder
	for i := range count {
		fmt.Fprintf(&text, format, i)
	}
	return text.String()
}

const terabyte = 1 << 40

var times = strings.Repeat

// Without this, the other tests could pass while taking any amount.
func TestTheMemoryCapHolds(t *testing.T) {
	s := newCappedShell(t)
	const hoard = `local t = {} for i = 1, ... do t[i] = ("x"):rep(2^24) end print "kept"`
	s.run("-e", hoard, "4").prints("kept")
	if r := gorun.Run(s, gorun.Command{Args: []string{"-e", hoard, "64"}, Env: s.env, Wrapper: s.wrapper}); r.Code == 0 {
		testenv.Missing(t, "ulimit", "run on Linux 4.7 or later, where ulimit -d counts mapped memory")
	}
}

func TestLimitsOfScripts(t *testing.T) {
	s := newCappedShell(t)
	const tooLarge = "larger than the limit of 64 MiB"
	s.run("/dev/zero").fails(1, tooLarge)
	s.run(s.sparse("huge.lua", "", terabyte)).fails(1, "huge.lua", tooLarge)
	s.eval(`require "huge"`).fails(1, "huge.lua", tooLarge)
	s.eval(`dofile "/dev/zero"`).fails(1, tooLarge)
	s.input(times(" ", 65<<20)).run("-").fails(1, tooLarge)
	s.run("test", "huge.lua").reports(tooLarge)
	for source, limit := range map[string]string{
		times(";", 10_000_001):                         "more than 10000000 tokens",
		"x = " + times("(", 5e6):                       "the limit is 1000)",
		"x = " + times(" -", 5e6) + "1":                "limit of 10000",
		"x = x" + times(" + x", 1e5):                   "limit of 10000",
		"x = {" + times("function() end, ", 1e5) + "}": "more than 20000 functions",
		times("if x then end ", 1e5):                   "more than 30000 conditions",
		numbered("x%d = 1 ", 1e5):                      "more than 20000",
		numbered("local x%d ", 1e4):                    "more than 200 local variables",
		"local function f() return 1 + f() end f()":    "stack overflow",
		"local function f() assert(pcall(f)) end f()":  "stack overflow",
		`x = ("x"):rep(2^40)`:                          "resulting string too large",
		"unpack({}, 1, 2^30)":                          "too many results",
	} {
		s.run(s.write("past.lua", source)).fails(1, "past.lua:1:", limit)
	}
}

func TestAScriptReadsAnEndlessFile(t *testing.T) {
	s := newShell(t).capped(1536) // a string may have 1 GiB
	for _, format := range []string{"*a", "*l"} {
		s.eval(`io.open("/dev/zero"):read("`+format+`")`).fails(1, "the limit is 1073741824")
	}
}

func TestLimitsOfLuaKernels(t *testing.T) {
	s := newCappedShell(t)
	s.write("k.lua", prelude+`
		local function nest(depth, twice)
		  local f = function(v) return v + 1 end
		  for _ = 1, depth do
		    local g = f
		    f = twice and function(v) return g(g(v)) end or function(v) return g(v) end
		  end
		  return f
		end
		local list = {}
		for i = 1, 5000 do list[i] = i end
		gpu.kernel("i32[]", loadstring("local doubling, deep, list = ... return function(x) " .. io.read("*a") .. " end")(nest(50, true), nest(1000), list))`)
	for body, limit := range map[string]string{
		"x[0] = doubling(x[0])":                              "more than 200000 statements",
		"x[0] = deep(x[0])":                                  "more than 64 deep",
		times("if x[0] > 0 then ", 900) + times("end ", 900): "more than 200 deep",
		"x[0] = x[0]" + times(" + x[1]", 9000):               "more than 2000 deep",
		"x[0] = list[x[0]]":                                  "at most 4096",
		`local a = shared("i32", 2^30) x[0] = a[0]`:          "at most 262144",
		`local a = array("i32", 2^30) x[0] = a[0]`:           "at most 65536",
	} {
		s.input(body).run("k.lua").fails(1, "compile: ", limit)
	}
}

func TestLimitsOfArguments(t *testing.T) {
	s := newCappedShell(t)
	const billions = `local t = {} for _ = 1, 6 do local wide = {} for i = 1, 1000 do wide[i] = t end t = wide end `
	for code, limit := range map[string]string{
		billions + `gpu.configure{virtual_devices = t}`:           "64 levels or 1048576 items",
		billions + `gpu.device():buffer("f32", 1, t)`:             "want at most the 1",
		`local t = {} t[1] = t gpu.device():buffer("f32", 1, t)`:  "more than 32 deep",
		`gpu.kernel(("i32, "):rep(1e6) .. "i32", function() end)`: "at most 4096",
		`gpu.configure{visible_devices = ("0,"):rep(1e7)}`:        "at most 256",
		`local b, t = {start = 0, stop = 1, size = 1}, {}` +
			`for i = 1, 2^20 + 1 do t[i] = b end gpu.plan(t)`: "at most 1048576",
	} {
		s.eval(code).fails(1, "invalid_argument: ", limit)
	}
}

func TestLimitsOfSettings(t *testing.T) {
	s := newCappedShell(t)
	for _, file := range []string{"/dev/zero", s.sparse("huge.toml", "", terabyte)} {
		s.eval("", "--config", file).fails(2, file, "larger than the limit of 256 KiB")
	}
	for text, limit := range map[string]string{
		"a = " + times("[", 2e5):              "limit of 8 levels",
		times("a.", 1e5) + "a = 1":            "limit of 8 levels",
		times("a", 2e5) + " = 1":              "at most 128",
		numbered("%x=1\n", 10000):             "unknown key",
		times("[[virtual_devices]]\n", 10000): "at most 1024",
	} {
		s.eval("", "--config", s.write("past.toml", text)).fails(2, "past.toml:", limit)
	}
}

func TestLimitsOfNativeSources(t *testing.T) {
	s := newCappedShell(t)
	const ptx = ".version 7.0\n.target sm_75\n"
	const spirv, nop = "\x03\x02\x23\x07\x00\x00\x01\x00\x00\x00\x00\x00\x09\x00\x00\x00\x00\x00\x00\x00", "\x00\x00\x01\x00"
	for file, limit := range map[string]string{
		s.sparse("huge.cu", "", terabyte):                            "limit of 16 MiB",
		s.sparse("large.comp", "", 16<<20+1):                         "limit of 16 MiB",
		s.sparse("huge.ptx", "", terabyte):                           "limit of 128 MiB",
		s.sparse("huge.cubin", "", terabyte):                         "limit of 128 MiB",
		s.sparse("large.spv", "", 128<<20+1):                         "limit of 128 MiB",
		s.pipe("pipe.cu"):                                            "not a regular file",
		s.write("deep.cu", times("{", 1e7)):                          "more than 1000 deep",
		s.write("long.comp", times("-", 1e7)):                        "more than 50000 operators",
		s.write("kernels.ptx", ptx+times(".entry a{}\n", 2e6)):       "more than 65536 kernels",
		s.write("shared.ptx", ptx+numbered(".shared .u8 a%d;", 1e5)): "more than 65536",
		s.write("globals.spv", spirv+times(nop, 6e6)):                "more than 2097152 instructions",
	} {
		s.run("-e", prelude+"gpu.kernel{file = ...}", file).fails(1, file, limit)
	}
	o := s.run("-e", prelude+"gpu.kernel{file = ...}", s.write("many.ptx", ptx+numbered(".entry a%d{}\n", 1<<16)))
	o.fails(1, "it has 65536 kernels", "and 65336 more").check(len(o.Stderr) < 1<<12, "a short message")
}

func TestLimitsOfIncludes(t *testing.T) {
	s := newShell(t).capped(1024).glsl()
	for i := range 5000 {
		s.write(fmt.Sprintf("%d.h", i), fmt.Sprintf("#include \"%d.h\"\n", i+1))
	}
	s.write("wide.h", times(times(" ", 1023)+"\n", 15<<10))
	for i := range 5 {
		rig.Check(os.Link(s.dir+"/wide.h", fmt.Sprintf("%s/wide%d.h", s.dir, i)))
	}
	include := func(name string) string { return `#include "` + name + "\"\n" }
	s.write("self.h", include("self.h"))
	for directives, limit := range map[string]string{
		include("/dev/zero"):                      "not a regular file",
		include(s.pipe("pipe.h")):                 "not a regular file",
		include(s.sparse("huge.h", "", terabyte)): "limit of 16 MiB",
		times(include(s.sparse("nul.h", "\n\x00\x00\x00\x00.", 16<<20)), 20000): "nul.h (",
		include("self.h"):                   "includes itself without end",
		include("0.h"):                      "more than 4096 files",
		numbered(include("wide%d.h"), 5):    "more than 64 MiB",
		times(include("absent.h"), 100_001): "more than 100000 #include lines",
	} {
		s.write("past.comp", "#version 450\n"+directives+"void main() {}\n")
		s.eval(`gpu.kernel{file = "past.comp"}:compile(gpu.device())`).fails(1, "past.comp", limit)
	}
}

func npyHeader(shape string) string {
	text := "{'descr': '|u1', 'fortran_order': False, 'shape': (" + shape + ")}\n"
	return string(binary.LittleEndian.AppendUint16([]byte("\x93NUMPY\x01\x00"), uint16(len(text)))) + text
}

// bomb returns an archive of a kilobyte for each megabyte of zeros in it. Its
// checksum is wrong, which only inflating all of it would show.
func bomb(megabytes int) string {
	var data, file bytes.Buffer
	header := npyHeader(strconv.Itoa(megabytes<<20) + ",")
	w := rig.Must(flate.NewWriter(&data, flate.DefaultCompression))
	flushed := func(text string) string {
		data.Reset()
		rig.Must(io.WriteString(w, text))
		rig.Check(w.Flush())
		return data.String()
	}
	stream := flushed(header)
	w.Reset(&data)
	stream += times(flushed(times("\x00", 1<<20)), megabytes) + "\x03\x00"
	archive := zip.NewWriter(&file)
	member := rig.Must(archive.CreateRaw(&zip.FileHeader{
		Name: "a.npy", Method: zip.Deflate, CRC32: 1,
		CompressedSize64: uint64(len(stream)), UncompressedSize64: uint64(len(header)) + uint64(megabytes)<<20,
	}))
	rig.Must(io.WriteString(member, stream))
	rig.Check(archive.Close())
	return file.String()
}

func TestLimitsOfTensorFiles(t *testing.T) {
	s := newCappedShell(t).with(`GORUN_VIRTUAL_DEVICES=[{memory_limit = "64MiB"}]`)
	length := func(n int) string { return string(binary.LittleEndian.AppendUint64(nil, uint64(n))) }
	safetensors := func(header string) string { return length(len(header)) + header }
	const members = 1_500_000
	directory := times("PK\x01\x02"+times("\x00", 42), members)
	end := rig.Must(binary.Append([]byte("PK\x05\x06\x00\x00\x00\x00"), binary.LittleEndian, struct {
		Here, All    uint16
		Size, Offset uint32
		Comment      uint16
	}{members % (1 << 16), members % (1 << 16), uint32(len(directory)), 0, 0}))
	for file, limit := range map[string]string{
		"/dev/zero":                        "not a regular file",
		s.pipe("pipe.npy"):                 "not a regular file",
		s.sparse("huge.bin", "", terabyte): "the limit is 64 MiB",
		s.write("claims.npy", npyHeader("1000000, 1000000")):                                                                     "cut short",
		s.write("axes.npy", npyHeader(times("1,", 1000))):                                                                        "at most 32",
		s.sparse("header.npy", "\x93NUMPY\x02\x00\xff\xff\xff\xff", terabyte):                                                    "at most 65536",
		s.sparse("header.safetensors", length(1<<30)+"{", terabyte):                                                              "at most 100000000",
		s.write("deep.safetensors", safetensors(`{"a":`+times("[", 1e7))):                                                        "depth",
		s.write("many.safetensors", safetensors("{"+numbered(`"%d":{"dtype":"U8","shape":[0],"data_offsets":[0,0]},`, 1<<18+1))): "limit of 262144",
		s.write("bomb.npz", bomb(1024)):                                                                                          "inflates to at least 1 GiB, and the limit is 64 MiB",
		s.write("members.npz", directory+string(end)):                                                                            "list of members is larger than the limit of 64 MiB",
	} {
		s.run("-e", prelude+"gpu.device():load(...)", file).fails(1, file, limit)
	}
}

func TestLimitsOfReportsAndBaselines(t *testing.T) {
	s := newCappedShell(t)
	s.write("a_bench.lua", `bench("a", function() end)`)
	refused := func(s shell, report, baseline, limit string) {
		s.Helper()
		s.run("merge", report).fails(1, report, limit)
		s.run("bench", "--baseline", baseline).fails(2, baseline, limit)
	}
	refused(s.capped(1024), "/dev/zero", "/dev/zero", "limit of 512 MiB")
	refused(s, s.sparse("huge.json", "", terabyte), "huge.json", "limit of 512 MiB")
	refused(s, s.write("deep.json", times("[", 1e7)), "deep.json", "depth")
	entries := "[" + times("{},", 5e6) + "{}]}"
	refused(s, s.write("report.json", `{"format": "gorun-report", "version": 1, "tests": `+entries),
		s.write("baseline.json", `{"format": "gorun-baseline", "version": 1, "benchmarks": `+entries), "limit of 1048576 entries")
}
