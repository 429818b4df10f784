package suite

import (
	"fmt"
	"math"
	"regexp"
	"strings"
	"testing"

	"golang.org/x/perf/benchfmt"
)

func TestSweeps(t *testing.T) {
	p := parallel(t, files{"a_bench.lua": `
		local dev = require("gpu").device()
		describe("memory", function()
			bench("fill", function(choice)
				print("set up", choice.n)
				if choice.n == 3 then pending("too odd") end
				if choice.n == 5 then return nil end
				local x = dev:buffer(choice.type, choice.n)
				return function() x:fill(1) end
			end, {over = {n = {2 ^ 20, 3, 5}, type = {"f32"}}, bytes = function(choice) return 4 * choice.n end})
		end)
		bench("plain", function(choice) assert.is_boolean(choice.fast) end, {over = {fast = {false, true}}, flops = 1})`})
	names := []string{
		"memory fill/n=1048576/type=f32: pass", "memory fill/n=3/type=f32: skip", "memory fill/n=5/type=f32: skip", "plain/fast=false: pass", "plain/fast=true: pass",
	}
	p.expect(p.report(0, "test", "a_bench.lua").verdicts(), names...)

	out := p.gorun(0, "bench", "--json", "r.json", "--save", "base.json")
	r := p.readReport("r.json")
	p.expect(r.verdicts(), names...)
	e := r.Tests[0]
	p.expect([]string{e.Sweep, e.Output, fmt.Sprintf("%#v %#v", e.Params["n"], r.Tests[4].Params["fast"])}, "memory fill", "set up\t1048576\n", "1.048576e+06 true")
	if m := e.Benchmark; math.Abs(m.Bytes*m.Median-4<<20) > 1 || m.Peak <= 0 || math.Abs(m.OfPeak*m.Peak/m.Bytes-1) > 1e-9 || r.Tests[3].Benchmark.Peak != 0 {
		t.Errorf("got %+v", m)
	}
	if m := r.Tests[3].Benchmark; m.PeakFlops < 1e6 || math.Abs(m.OfPeakFlops*m.PeakFlops*m.Median-1) > 1e-9 || e.Benchmark.PeakFlops != 0 {
		t.Errorf("got %+v", m)
	}
	const table = `a_bench.lua:\d+: memory fill\n +n +type +median +spread +GB/s +of peak\n +1048576 +f32 +[\d.]+ .?s +[\d.]+% +[\d.]+ +\d+%\n +3 +f32 +skip *\n`
	if !regexp.MustCompile(table).MatchString(out) {
		t.Errorf("the table is not in:\n%s", out)
	}
	in := benchfmt.NewReader(strings.NewReader(out), "output")
	in.Scan()
	_, parts := in.Result().(*benchfmt.Result).Name.Parts()
	p.expect([]string{fmt.Sprintf("%s", parts)}, "[/n=1048576 /type=f32]")

	p.contains(p.gorun(0, "bench", "--filter", "fast=true", "--baseline", "base.json", "--threshold", "100000%"), "GFLOP/s  of f32 peak  baseline\n", "1 passed")
	p.gorun(0, "merge", "--json", "merged.json", "r.json")
	p.expect([]string{fmt.Sprint(p.readReport("merged.json").Tests[0].Params)}, fmt.Sprint(e.Params))
}

func TestAColdCache(t *testing.T) {
	p := parallel(t, files{"a_bench.lua": `
		local dev = require("gpu").device()
		local x = dev:buffer("f32", 1024)
		bench("fill", function() x:fill(1) end, {cold = true, bytes = x.nbytes})
		bench("warm", function() x:fill(1) end, {bytes = x.nbytes})
		it("gives the memory back", function() assert.equal(x.nbytes, dev:memory().used) end)`})
	p.contains(p.gorun(0, "bench", "--json", "r.json"), "cold cache", "% of the memory's")
	r := p.readReport("r.json")
	if cold, warm := r.Tests[0].Benchmark, r.Tests[1].Benchmark; !cold.Cold || cold.Calls != 1 || len(cold.Samples) < 10 || warm.Cold || warm.Peak != cold.Peak {
		t.Errorf("got %+v and %+v", cold, warm)
	}

	p.write("a_bench.lua", `require("gpu").configure{virtual_devices = {{memory_limit = "64MiB"}}}`+p.read("a_bench.lua"))
	r = p.report(1, "bench")
	p.expect(r.verdicts(), "fill: fail", "warm: pass", "gives the memory back: pass")
	if p.contains(r.Tests[0].Message, "emptying the cache takes 256 MiB"); r.Tests[1].Benchmark.Peak != 0 {
		t.Errorf("got a peak with no room to measure it: %+v", r.Tests[1].Benchmark)
	}
}

func TestMistakesInASweep(t *testing.T) {
	p := parallel(t, files{"a_bench.lua": `
		for want, options in pairs{
			["over: n: got a number, want a list"] = {over = {n = 1}},
			["got cold = 1, want true or false"] = {cold = 1},
			["got bytes = nil, want a number"] = {over = {n = {1}}, bytes = function() end},
			["got flops = function"] = {flops = print},
		} do
			describe("fail: => " .. want, function() bench("b", print, options) end)
		end`})
	r := p.report(1, "bench")
	for i := range r.Tests {
		r.Tests[i].Name = strings.TrimSuffix(r.Tests[i].Name, " (describe)")
	}
	p.selfDescribed(r, 4)
}
