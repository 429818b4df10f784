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
	for elem, feature := range map[string]string{
		"i8": driver.FeatureI8, "u8": driver.FeatureI8, "i16": driver.FeatureI16, "u16": driver.FeatureI16, "f16": driver.FeatureF16,
		"bf16": driver.FeatureBF16, "i64": driver.FeatureI64, "u64": driver.FeatureI64, "f64": driver.FeatureF64,
	} {
		k := compile(t, elem+"[]", fmt.Sprintf("function(y) y[global_id()] = %s(group_sum(math.sin(y[0]) ^ y[1])) end", elem))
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

// Neither lavapipe nor any one card would show a missing decoration.
func TestBuffersAreCoherentOnlyAcrossBarriers(t *testing.T) {
	for body, want := range map[string]bool{
		"local v = y[n]; barrier(); y[0] = v":                     false,
		"y[local_id()] = 1; barrier(); y[0] = y[n]":               true,
		"for i = 1, n do local v = y[i]; barrier(); y[0] = v end": true,
	} {
		text := spirv.Disassemble(emit(t, compile(t, "f32[], i32", "function(y, n) "+body+" end"), bare).Code)
		const ordersBuffers = "OpControlBarrier %u32_2 %u32_2 %u32_328"
		if strings.Contains(text, "Coherent") != want || !strings.Contains(text, "Aliased") || !strings.Contains(text, ordersBuffers) {
			t.Errorf("%s: want Coherent %v, Aliased and a barrier for buffers:\n%s", body, want, text)
		}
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
