package native

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gorun-gpu/gorun/internal/base"
	"github.com/gorun-gpu/gorun/internal/driver"
	"github.com/gorun-gpu/gorun/internal/testenv"
	"github.com/gorun-gpu/gorun/internal/toolchain"
)

func needGLSL(t *testing.T) {
	t.Helper()
	if _, err := toolchain.FindGLSL(); err != nil {
		testenv.Missing(t, "glslangValidator", err.Error())
	}
}

// eachGLSLCompiler runs test with each compiler alone on PATH.
func eachGLSLCompiler(t *testing.T, test func(t *testing.T)) {
	for name, cure := range map[string]string{"glslangValidator": "install glslang-tools", "glslc": "install glslc"} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			if err := os.Symlink(testenv.Tool(t, name, cure), filepath.Join(dir, name)); err != nil {
				t.Fatal(err)
			}
			t.Setenv("PATH", dir)
			test(t)
		})
	}
}

func shader(declarations, body string) Spec {
	return inline(GLSL, "#version 450\n"+declarations+"\nvoid main() {"+body+"}")
}

const addGLSL = `layout(local_size_x = 64) in;
	layout(binding = 0) buffer Y { float y[]; };
	layout(binding = 1) readonly buffer X { float x[]; };
	layout(push_constant) uniform P { float a; int n; };`

func TestGLSLTargets(t *testing.T) {
	eachGLSLCompiler(t, func(t *testing.T) {
		for _, version := range []int{0x10000, 0x10300, 0x10400, 0x10500, 0x10600} {
			p := mustBuild(t, shader(addGLSL, "y[n] = x[0] + a;"), func(c *driver.Card) { c.Version = version })
			wantParams(t, p, "y:f32[], x:const f32[], a:f32@0, n:i32@4")
			if m := p.Module; int(m.Code[5]) != version>>8&0xff || m.Entry != "main" || m.ArgBytes != 8 || p.Block != [3]int{64, 1, 1} {
				t.Errorf("for %#x: got SPIR-V 1.%d, %s, %d bytes, %v", version, m.Code[5], m.Entry, m.ArgBytes, p.Block)
			}
		}
		s := shader("layout(binding = 0) buffer B { T b[]; };", "\nb[0] = VALUE;")
		s.Defines = map[string]string{"T": "highp uint", "VALUE": "1u + 2u"}
		wantParams(t, mustBuild(t, s), "b:u32[]")
		s.Sources[0].Name, s.Defines["VALUE"] = "-o $(x) é.comp", "oops"
		wantRefused(t, s, base.Compile, "-o $(x) é.comp:4:", "oops")
	})
}

func TestShaderBuffers(t *testing.T) {
	needGLSL(t)
	s := shader(`#extension GL_EXT_shader_explicit_arithmetic_types : require
		layout(set = 1, binding = 0) uniform U { vec4 scale; mat3 m; } u;
		layout(binding = 7) buffer Unused { int count; float values[]; };
		layout(binding = 5) writeonly buffer Half { f16vec2 h[]; } halves[2];
		layout(binding = 2) buffer All { readonly uint head; readonly uvec2 rest[]; } all;
		layout(binding = 3) readonly buffer AsFloat { float f[]; };
		layout(binding = 3) buffer AsBytes { uint8_t raw[]; };
		layout(binding = 9) uniform sampler2D unusedImage;`, "halves[1].h[0] = f16vec2(u.scale.x + f[0]);")
	for _, version := range []int{0x10000, 0x10500} {
		p := mustBuild(t, s, func(c *driver.Card) {
			c.Version, c.Capabilities, c.Extensions = version, append(c.Capabilities, 4449), append(c.Extensions, "SPV_KHR_8bit_storage")
		})
		wantParams(t, p, "all:const u32[], f:a buffer, halves[0]:f16[], halves[1]:f16[], Unused:a buffer, u:const f32[]")
		var got []string
		for i, slot := range p.Module.Slots {
			got = append(got, fmt.Sprint(slot.Set, slot.Binding, slot.Element, slot.Uniform, p.Params[i].MinBytes))
		}
		if got, want := strings.Join(got, ", "), "0 2 0 false 8, 0 3 0 false 0, 0 5 0 false 0, 0 5 1 false 0, 0 7 0 false 4, 1 0 0 true 60"; got != want {
			t.Errorf("got the slots %s, want %s", got, want)
		}
	}
	s.Params = []string{"u", "halves", "raw", "Unused", "All"}
	s.Signature = "f32[], f16[], f16[], const i8[], i32[], u32[]"
	p := mustBuild(t, s)
	wantParams(t, p, "u:const f32[], halves[0]:f16[], halves[1]:f16[], raw:const i8[], Unused:i32[], All:const u32[]")
	if slots := p.Module.Slots; !slots[0].Uniform || slots[2].Element != 1 || slots[3].Binding != 3 {
		t.Errorf("got the slots %v, want them in the order of params", slots)
	}
}

func TestPushConstants(t *testing.T) {
	needGLSL(t)
	p := mustBuild(t, shader(`#extension GL_EXT_buffer_reference : require
		#extension GL_EXT_shader_explicit_arithmetic_types : require
		layout(buffer_reference) buffer Node;
		layout(buffer_reference) buffer Node { Node next; float value; };
		struct S { int i; float f[2]; };
		layout(push_constant) uniform P {
			layout(offset = 16) vec3 v; bool on; mat2 m; layout(row_major) mat3x2 r; S s; Node list; float16_t h;
		};`, "list.next.value = v.x;"))
	wantParams(t, p, "v:{f32@16, f32@20, f32@24}, on:u32@28, m:{{f32@32, f32@36}, {f32@40, f32@44}}, "+
		"r:{{f32@48, f32@64}, {f32@52, f32@68}, {f32@56, f32@72}}, s:{i:i32@80, f:{f32@84, f32@88}}, list:u64@96, h:f16@104")
	if p.PushEnd != 106 || p.Module.ArgBytes != 108 || len(p.Module.Slots) != 0 {
		t.Errorf("got the end %d, %d bytes and the slots %v", p.PushEnd, p.Module.ArgBytes, p.Module.Slots)
	}
}

func TestSpecializationConstants(t *testing.T) {
	needGLSL(t)
	t.Setenv("GORUN_CACHE_DIR", t.TempDir())
	s := shader(`layout(local_size_x = 8, local_size_x_id = 0, local_size_y = 2) in;
		layout(constant_id = 1) const int TILE = 4;
		layout(constant_id = 2) const bool WIDE = false;
		layout(constant_id = 7) const float SCALE = 1;
		shared float tile[(WIDE ? 2 * TILE : TILE) + 1];
		shared vec2 row[gl_WorkGroupSize.x];
		layout(binding = 0) buffer B { float b[TILE]; };`, "tile[0] = SCALE; row[0].x = 1; b[0] = tile[1];")
	for _, version := range []int{0x10500, 0x10600} {
		for _, c := range []struct {
			constants map[string]any
			block     [3]int
			want      string
		}{
			{nil, [3]int{}, "[8 2 1] 84 16 []"},
			{map[string]any{"TILE": 10.0, "2": true}, [3]int{}, "[8 2 1] 148 40 [{1 [10 0 0 0]} {2 [1 0 0 0]}]"},
			{map[string]any{"SCALE": int64(2)}, [3]int{32, 2}, "[32 2 1] 276 16 [{0 [32 0 0 0]} {7 [0 0 0 64]}]"},
			{map[string]any{"0": uint64(16)}, [3]int{}, "[16 2 1] 148 16 [{0 [16 0 0 0]}]"},
		} {
			s.Constants, s.Block = c.constants, c.block
			p := mustBuild(t, s, func(card *driver.Card) { card.Version = version })
			if got := fmt.Sprint(p.Block, p.Shared, p.Params[0].MinBytes, p.Module.Constants); got != c.want {
				t.Errorf("%#x, %v, %v: got %s, want %s", version, c.constants, c.block, got, c.want)
			}
		}
	}
	s.Block = [3]int{}
	for want, constants := range map[string]map[string]any{
		`did you mean "TILE"`:        {"TILES": 1.0},
		"constant TILE: got 1.5":     {"TILE": 1.5},
		"got 4294967296, want a":     {"1": uint64(1 << 32)},
		"got 2, want true, false":    {"WIDE": 2.0},
		"got true, want a number":    {"SCALE": true},
		"gets the length -3":         {"TILE": -4.0},
		"also given another value":   {"TILE": 2.0, "1": 3.0},
		`specialization constant "3`: {"3": 1.0},
	} {
		s.Constants = constants
		wantRefused(t, s, base.InvalidArgument, want)
	}
	s.Constants = map[string]any{"TILE": 10000.0}
	wantRefused(t, s, base.Unsupported, "bytes of static shared memory", "32768")
	s.Constants, s.Block = map[string]any{"0": 16.0}, [3]int{32, 2, 1}
	wantRefused(t, s, base.InvalidArgument, "block", "another value")
	s.Constants, s.Block = nil, [3]int{32, 1, 1}
	wantRefused(t, s, base.InvalidArgument, "fixes it at [32, 2, 1]")
	s.Block = [3]int{1024, 2, 1}
	wantRefused(t, s, base.Unsupported, "groups of [1024, 2, 1]")
}

func TestShaderMustSuitTheCard(t *testing.T) {
	needGLSL(t)
	for want, s := range map[string]Spec{
		"capability Float64":       shader("layout(binding = 0) buffer B { double d; };", "d *= d;"),
		"260 bytes of push":        shader("layout(push_constant) uniform P { float f[65]; };", ""),
		"5 descriptor sets":        shader("layout(set = 4, binding = 0) buffer B { int i; };", ""),
		"9 storage buffers":        shader("layout(binding = 0) buffer B { int i; } b[9];", ""),
		"3 uniform buffers":        shader("layout(binding = 0) uniform B { int i; } b[3];", ""),
		"uniform buffer of 80000":  shader("layout(binding = 0) uniform B { vec4 v[5000]; };", ""),
		`"picture", which is an i`: shader("layout(binding = 0, r32f) uniform image2D picture;", "imageStore(picture, ivec2(0), vec4(1));"),
	} {
		wantRefused(t, s, base.Unsupported, want)
	}
	half := shader("#extension GL_EXT_shader_16bit_storage : require\nlayout(binding = 0) buffer B { float16_t h[]; };", "h[0] = h[1];")
	_, err := buildFor(half, func(c *driver.Card) { c.Version, c.Extensions = 0x10000, nil })
	wantError(t, err, base.Unsupported, "SPV_KHR_16bit_storage")
	_, err = buildFor(inline(SPIRV, string(mustBuild(t, half).Module.Code)), func(c *driver.Card) { c.Version = 0x10300 })
	wantError(t, err, base.Unsupported, "SPIR-V 1.5", "at most 1.3")
}

func TestSourcesShareTheOptions(t *testing.T) {
	needGLSL(t)
	s := shader(addGLSL, "")
	spirv := mustBuild(t, s).Module.Code
	s.Entry = "add"
	wantRefused(t, s, base.InvalidArgument, `unknown entry point "add"`)
	s.Sources = append(s.Sources, inline(PTX, addPTX).Sources...)
	s.Params = []string{"a", "n", "x", "y"}
	const want = "a:f32@0, n:i32@4, x:const f32[], y:f32[]"
	wantParams(t, mustBuild(t, s), want)

	t.Setenv("PATH", t.TempDir())
	wantRefused(t, s, base.Unavailable, "glslang-tools")
	s.Sources = append(s.Sources, Source{Language: SPIRV, Code: spirv})
	wantParams(t, mustBuild(t, s), want)
}
