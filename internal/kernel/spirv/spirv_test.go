package spirv_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/gorun-gpu/gorun/internal/base"
	"github.com/gorun-gpu/gorun/internal/driver"
	"github.com/gorun-gpu/gorun/internal/kernel"
	"github.com/gorun-gpu/gorun/internal/kernel/front"
	"github.com/gorun-gpu/gorun/internal/kernel/opt"
	"github.com/gorun-gpu/gorun/internal/kernel/spirv"
)

// Package targets validates and runs what Emit makes.

var bare = spirv.Target{Version: 0x10300, PushBytes: 128}

func compile(t testing.TB, signature, text string) *kernel.Kernel {
	k, err := front.FromSource("k", text, signature, nil, front.Options{})
	if err != nil {
		t.Fatal(err)
	}
	return opt.Specialize(k, [3]int{64, 1, 1}, false)
}

func emit(t testing.TB, k *kernel.Kernel, target spirv.Target) *spirv.Output {
	out, err := spirv.Emit(k, target)
	if err != nil {
		t.Fatal(err)
	}
	return out
}

func TestEachTypeNeedsOnlyItsFeature(t *testing.T) {
	for _, elem := range []string{"i8", "u16", "f16", "bf16", "bool"} {
		k := compile(t, elem+"[]", "function(y) y[global_id()] = y[0] end")
		if text := spirv.Disassemble(emit(t, k, bare).Code); strings.Count(text, "OpCapability") != 1 {
			t.Errorf("%s: want only the capability Shader:\n%.400s", elem, text)
		}
	}
	for elem, feature := range map[string]string{"i64": driver.FeatureI64, "u64": driver.FeatureI64, "f64": driver.FeatureF64} {
		k := compile(t, elem+"[]", fmt.Sprintf("function(y) y[global_id()] = %s(group_sum(math.sin(f32(y[0])) ^ f32(y[1]))) end", elem))
		if _, err := spirv.Emit(k, bare); !errors.Is(err, base.Unsupported) || !strings.Contains(err.Error(), "uses "+feature) {
			t.Errorf("%s: got %v, want Unsupported for %s", elem, err, feature)
		}
		target := bare
		target.Features = map[string]bool{feature: true}
		emit(t, k, target)
	}
}

func TestBareDevice(t *testing.T) {
	out := emit(t, compile(t, "f32[], f64[], i64, i32", `function(y, unused, idle, i)
		local s = shared("f16", 10)
		s[i] = math.tan(y[0])
		barrier()
		atomic_add(y, #unused, group_scan(s[2*i]))
	end`), bare)
	if text := spirv.Disassemble(out.Code); strings.Count(text, "OpCapability") != 1 || strings.Contains(text, "OpExtension") {
		t.Errorf("want only the capability Shader:\n%.400s", text)
	}
	if want := 4*10 + 4*(64+2); out.Shared != want {
		t.Errorf("got %d bytes of shared memory, want %d", out.Shared, want)
	}
	if _, err := spirv.Emit(compile(t, "i32", "function(i) end"), spirv.Target{Version: 0x10000}); !errors.Is(err, base.Unsupported) {
		t.Errorf("got %v for SPIR-V 1.0, want Unsupported", err)
	}
}

func TestArgumentsMoveToABuffer(t *testing.T) {
	k, target := compile(t, "f32[], i32", "function(y, i) y[i] = 1 end"), bare
	size := k.Layout(false, false).Size
	for _, target.PushBytes = range []int{size, size - 4} {
		out, want := emit(t, k, target), target.PushBytes < size
		if text := spirv.Disassemble(out.Code); out.ArgsInBuffer != want || strings.Contains(text, "Binding 2") != want || strings.Contains(text, "PushConstant") == want {
			t.Errorf("with %d bytes for %d, ArgsInBuffer is %v:\n%s", target.PushBytes, size, out.ArgsInBuffer, text)
		}
	}
}

func TestNoBufferIsMarkedReadOnly(t *testing.T) {
	k := compile(t, "f32[], const f32[]", "function(y, x) y[0] = x[0] end")
	const nonWritable = "24" // the listing has no name for it
	for line := range strings.Lines(spirv.Disassemble(emit(t, k, spirv.Target{Version: 0x10300}).Code)) {
		if f := strings.Fields(line); f[0] == "OpDecorate" && (f[2] == nonWritable || f[2] == "NonWritable") {
			t.Errorf("got %s, under which NVIDIA's driver ignores Aliased", line)
		}
	}
}

// Neither lavapipe nor any one card would show that these are too weak.
func TestBarriersOrderBuffersWhereNeeded(t *testing.T) {
	for _, c := range []struct {
		body              string
		orders, publishes bool
	}{
		{"s[me] = y[n]; barrier(); y[me] = s[n]", false, false},
		{"local sum = 0; for i = 1, n do s[me] = i < me and y[i] or 0; barrier(); sum = sum + s[i]; barrier() end; y[me] = sum", false, false},
		{"local v = y[n] + 1; barrier(); y[me] = v", true, false},
		{"local v = 0; for i = 1, n do barrier(); s[me] = v; v = y[i] end; y[me] = s[n]", true, false},
		{"local v = y[n]; while true do barrier(); if s[0] > 0 then break end end; y[me] = v", true, false},
		{"local p = array('f32', 4); p[me] = y[n]; barrier(); y[me] = p[n]", true, false},
		{"y[me] = 1; barrier(); y[0] = y[n]", true, true},
		{"for i = 1, n do s[me] = y[i]; barrier(); y[me] = s[i] end", true, true},
	} {
		k := compile(t, "f32[], i32", `function(y, n) local s, me = shared("f32", 64), local_id(); `+c.body+" end")
		text := spirv.Disassemble(emit(t, k, bare).Code)
		const forBuffers = "OpControlBarrier %u32_2 %u32_2 %u32_328"
		if strings.Contains(text, forBuffers) != c.orders || strings.Contains(text, "Coherent") != c.publishes || !strings.Contains(text, "Aliased") {
			t.Errorf("%+v: got\n%s", c, text)
		}
	}
}

func TestSubgroupsCombineOutsideEveryBranch(t *testing.T) {
	for _, call := range []string{"group_scan", "group_sum", "group_max"} {
		for _, lanes := range []int{4, 32} {
			target := bare
			target.Features, target.SubgroupSize = map[string]bool{driver.FeatureSubgroups: true}, lanes
			text := spirv.Disassemble(emit(t, compile(t, "f32[]", "function(y) y[0] = "+call+"(y[local_id()]) end"), target).Code)
			unmerged, combined := map[string]bool{}, 0
			for line := range strings.Lines(text) {
				switch words := strings.Fields(line); {
				case strings.Contains(line, "OpSelectionMerge"), strings.Contains(line, "OpLoopMerge"):
					unmerged[words[1]] = true
				case strings.Contains(line, "OpLabel"):
					delete(unmerged, words[0])
				case strings.Contains(line, "OpGroupNonUniform") && !strings.Contains(line, "Elect"):
					if combined++; len(unmerged) > 0 {
						t.Errorf("%s on %d lanes: a branch holds %s", call, lanes, line)
					}
				}
			}
			if combined == 0 {
				t.Errorf("%s on %d lanes uses no subgroup:\n%s", call, lanes, text)
			}
		}
	}
}

func TestAKernelAsksToRoundToNearestWhereItMay(t *testing.T) {
	k := compile(t, "f32[]", "function(y) y[0] = y[1] + y[2] end")
	for want, capabilities := range map[bool][]uint32{true: {4467}, false: nil} {
		target := bare
		target.Capabilities = capabilities
		if text := spirv.Disassemble(emit(t, k, target).Code); strings.Contains(text, "RoundingModeRTE 32") != want {
			t.Errorf("with the capabilities %v, got\n%.600s", capabilities, text)
		}
	}
}

func TestNVIDIAIsNotAskedToRoundItsF32(t *testing.T) {
	target := bare
	target.Capabilities, target.Features, target.NVIDIA = []uint32{4467}, map[string]bool{"f64": true}, true
	text := spirv.Disassemble(emit(t, compile(t, "f32[], f64[]", "function(y, x) y[0] = y[1] / f32(x[0] * x[1]) end"), target).Code)
	if strings.Contains(text, "RoundingModeRTE 32") || !strings.Contains(text, "RoundingModeRTE 64") {
		t.Errorf("got\n%.600s", text)
	}
}

func FuzzDisassemble(f *testing.F) {
	code := emit(f, compile(f, "f32[]", "function(y) y[0] = math.log(y[1]) end"), bare).Code
	for _, n := range []int{0, 19, 26, len(code)} {
		f.Add(code[:n])
	}
	f.Fuzz(func(t *testing.T, code []byte) {
		if text := spirv.Disassemble(code); !strings.HasPrefix(text, "; ") || !strings.HasSuffix(text, "\n") {
			t.Errorf("got %q, want a comment and then whole lines", text)
		}
	})
}
