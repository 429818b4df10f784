package examples

import (
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/gorun-gpu/gorun/config"
	"github.com/gorun-gpu/gorun/internal/rig"
	"github.com/gorun-gpu/gorun/tests/internal/gorun"
)

const traced = `local gpu = require "gpu"
local dev = gpu.device()
local k = gpu.kernel("f32[]", function(x) x[global_id()] = 1 end, {name = 'a "quoted"\n\255 name'})
local x, first, second = dev:buffer("f32", 1024), dev:stream(), dev:stream()
for _ = 1, 300 do first:launch(k, 1024, x) end
second:launch(k, 1024, x)
second:sync()
x:free()
error("the trace is whole even so")`

type traceEvent struct {
	Ph, Name, Cat string
	Tid           int
	Ts, Dur       float64
	Args          struct {
		Line string
		Used int64
	}
}

func TestTrace(t *testing.T) {
	rig.Each(t, func(t *testing.T, cfg config.Config) {
		rig.Open(t, cfg)
		path, c := filepath.Join(t.TempDir(), "trace.json"), command(cfg)
		c.Args, c.Stdin = append(c.Args, "--trace", path, "-"), traced
		if r := gorun.Run(t, c); r.Code != 1 {
			t.Fatal(r)
		}
		var trace struct{ TraceEvents []traceEvent }
		rig.Check(json.Unmarshal(rig.Must(os.ReadFile(path)), &trace))

		spans, ends, launches := map[string]int{}, map[int]float64{}, map[string]traceEvent{}
		var memory []int64
		for _, e := range trace.TraceEvents {
			if e.Ph == "C" {
				memory = append(memory, e.Args.Used)
			}
			if e.Ph != "X" {
				continue
			}
			if e.Ts < ends[e.Tid]-0.002 || e.Dur < 0 {
				t.Fatalf("%+v overlaps the span before it", e)
			}
			ends[e.Tid] = e.Ts + e.Dur
			spans[e.Cat+" "+e.Args.Line]++
			if e.Cat == "launch" {
				launches[e.Args.Line] = e
			}
		}
		delete(spans, "fill stdin:4") // where the host cannot clear the memory itself
		if want := (map[string]int{"compile stdin:5": 1, "launch stdin:5": 300, "launch stdin:6": 1, "wait stdin:7": 1}); !maps.Equal(spans, want) {
			t.Errorf("got the spans %v, want %v", spans, want)
		}
		before, after := launches["stdin:5"], launches["stdin:6"]
		if before.Tid == after.Tid || after.Ts+after.Dur < before.Ts || after.Name != "a \"quoted\"\n\ufffd name" {
			t.Errorf("want %+v on another track than %+v, and after it", after, before)
		}
		if !slices.Equal(memory, []int64{4096, 0}) {
			t.Errorf("got the memory counter %v", memory)
		}
	})
}

func TestTraceNeverOverwritesAScript(t *testing.T) {
	path := filepath.Join(t.TempDir(), "work.lua")
	rig.Check(os.WriteFile(path, []byte("print(1)"), 0o600))
	if r := gorun.Run(t, gorun.Command{Args: []string{"--trace", path}}); r.Code != 2 || string(rig.Must(os.ReadFile(path))) != "print(1)" {
		t.Fatal(r)
	}
}
