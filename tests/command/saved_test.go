package command

import (
	"encoding/binary"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/gorun-gpu/gorun/tests/internal/gorun"
)

// folder is a name with all that people put in one.
const folder = "mes données (1); 50%?/"

// A form is a way to save a text.
type form func(text string) string

func savedWith(start, lineEnd string) form {
	return func(text string) string { return strings.ReplaceAll(start+text, "\n", lineEnd) }
}

func savedAsUTF16(order binary.AppendByteOrder, mark string) form {
	return func(text string) string {
		var data []byte
		for _, unit := range utf16.Encode([]rune(savedWith(mark, "\r\n")(text))) {
			data = order.AppendUint16(data, unit)
		}
		return string(data)
	}
}

const bom, shebang = "\ufeff", "#!/usr/bin/env gorun\n"

var (
	narrowForms = []form{savedWith(bom, "\n"), savedWith("", "\r\n"), savedWith("", "\r")}
	scriptForms = []form{savedWith(shebang, "\n"), savedWith(bom+shebang, "\r\n")}
	wideForms   = []form{savedAsUTF16(binary.LittleEndian, bom), savedAsUTF16(binary.BigEndian, bom)}
	unmarked    = savedAsUTF16(binary.LittleEndian, "")
)

func TestScriptsAsEditorsSaveThem(t *testing.T) {
	s := newShell(t)
	for _, saved := range slices.Concat(narrowForms, scriptForms) {
		lib := s.write(folder+"lib.LUA", saved(squares))
		s.write(folder+"pack/init.Lua", saved(squares))
		main := s.write(folder+"à faire.LUA", saved("require 'lib'\nrequire 'pack'\ndofile(...)\nloadfile(...)()"))
		s.run(main, lib).prints(strings.TrimSpace(strings.Repeat("0 1 4 9 ", 4)))
		s.input(saved(squares)).run("-").prints("0 1 4 9")

		line := ":4:"
		if strings.Contains(saved(""), "#!") {
			line = ":5:"
		}
		s.run(s.write("bad.lua", saved(strings.Replace(squares, "i * i", "i / 3", 1)))).fails(1, "bad.lua"+line, "x[i] = i / 3")
	}
	for _, saved := range append([]form{unmarked}, wideForms...) {
		s.run(s.write("wide.lua", saved(squares))).fails(1, "wide.lua", "UTF-16")
		s.eval(`require "wide"`).fails(1, "wide.lua", "UTF-16")
	}
}

func TestSpecsAsEditorsSaveThem(t *testing.T) {
	s := newShell(t)
	names := []string{"a_spec.lua", "b_spec.LUA", "C_SPEC.LUA", "é_Test.Lua", "e e_test.lua"}
	for i, saved := range slices.Concat(narrowForms, scriptForms) {
		s.write(folder+names[i], saved("it('squares', function()\n"+squares+"end)\n"))
	}
	s.run("test").shows("5 passed, 0 failed")
	s.write(folder+"wide_spec.lua", wideForms[0]("it('a', function() end)"))
	s.run("test").reports("wide_spec.lua", "UTF-16", "5 passed, 1 failed")
}

func TestSettingsAsEditorsSaveThem(t *testing.T) {
	s := newShell(t)
	const settings = "# réglages\nbackend = ' CPU '\ncpu_devices = 3\nvisible_devices = ' 2 , 0 '\n[[virtual_devices]]\nmemory_limit = ' 1.5\u202fmib'\n"
	main := s.write(folder+"main.lua", prelude+"print(gpu.device().platform_id, gpu.device().memory_limit)")
	for _, saved := range slices.Concat(narrowForms, scriptForms, wideForms) {
		s.write(folder+"gorun.TOML", saved(settings))
		s.run(main).prints("2 1572864")
	}
	s.write(folder+"gorun.TOML", narrowForms[2](settings+"priorty = 1\n"))
	s.run(main).fails(2, "gorun.TOML:7:", "priority")
	s.write(folder+"gorun.TOML", unmarked(settings))
	s.run(main).fails(2, "gorun.TOML", "UTF-16")
	s.eval("", "--visible-devices", "0 1").fails(2, "commas")
}

func TestShadersAsEditorsSaveThem(t *testing.T) {
	s := newShell(t).glsl()
	const shader = "#version 450\n#include \"facteur é.H\"\nlayout(binding = 0) buffer X { int x[]; };\nvoid main() { x[0] = FACTOR; } // é\n"
	main := s.write(folder+"main.lua", prelude+`local x = gpu.device():buffer("i32", 1)
		gpu.device():launch(gpu.kernel{file = "à faire.COMP"}, 1, x) print(x:get(0))`)
	for _, saved := range slices.Concat(narrowForms, scriptForms, wideForms) {
		s.write(folder+"à faire.COMP", saved(shader))
		s.write(folder+"facteur é.H", saved("#define FACTOR \\\n 7\n"))
		s.run(main).prints("7")
	}
	s.write(folder+"facteur é.H", "// “fine” here\n#define FACTOR\u00a07\n")
	s.run(main).fails(1, "facteur é.H:2: the character U+00A0")
	s.write(folder+"facteur é.H", unmarked("#define FACTOR 7\n"))
	s.run(main).fails(1, "facteur é.H", "UTF-16")
}

func TestPTXAsEditorsSaveIt(t *testing.T) {
	s := newShell(t)
	clean := s.read(filepath.Join(gorun.Root(), "tests", "conformance", "native", "scale.ptx"))
	// Only a kernel whose parameters were read can refuse the signature for their number.
	check := func(text string) outcome {
		return s.run("-e", prelude+`gpu.kernel{file = ..., signature = ("i32,"):rep(9) .. "i32"}`, s.write(folder+"à faire.PTX", text))
	}
	want := check(clean).fails(1, "invalid_argument", "signature").Stderr
	for _, saved := range slices.Concat(narrowForms, scriptForms, wideForms) {
		check(saved(clean)).fails(1, want)
	}
}

func TestReportsAndBaselinesAsEditorsSaveThem(t *testing.T) {
	s := newShell(t)
	s.write("a_bench.lua", `bench("é 😀 \"[,", function() end)`)
	report, baseline := filepath.Join(s.dir, folder, "rapport.JSON"), filepath.Join(s.dir, folder, "base.JSON")
	s.run("bench", "--json", report, "--save", baseline).shows()
	cleanReport, cleanBaseline := s.read(report), s.read(baseline)
	for _, saved := range slices.Concat(narrowForms, wideForms) {
		s.run("merge", "--json", "merged.json", s.write(folder+"rapport.JSON", saved(cleanReport))).shows("1 passed, 0 failed")
		if merged := s.read(filepath.Join(s.dir, "merged.json")); !strings.Contains(merged, `é 😀 \"[,`) {
			t.Errorf("the merged report lacks the benchmark's name:\n%s", merged)
		}
	}
	s.write(folder+"base.JSON", wideForms[0](cleanBaseline))
	s.write("a_bench.lua", `bench("other", function() end)`)
	s.run("bench", "--save", baseline).shows()
	if both := s.read(baseline); !strings.Contains(both, `é 😀 \"[,`) || !strings.Contains(both, `"other"`) {
		t.Errorf("want both benchmarks in the baseline, got\n%s", both)
	}
	s.run("merge", s.write("wide.json", unmarked(cleanReport))).fails(1, "wide.json", "UTF-16")
}
