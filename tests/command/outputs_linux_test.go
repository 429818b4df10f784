package command

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gorun-gpu/gorun/internal/rig"
	"github.com/gorun-gpu/gorun/internal/testenv"
)

// outputs maps each command that writes the file OUT to a part of what it writes.
var outputs = map[string]string{
	"test --json OUT":             `"gorun-report"`,
	"test --junit OUT":            "</testsuites>",
	"merge shard.json --json OUT": `"gorun-report"`,
	"bench --save OUT":            `"gorun-baseline"`,
	"--trace OUT -e gpu=nil":      `"gorun-trace"`,
	"tensor.lua OUT":              "Hi!",
	"graph.lua OUT":               "gorun-graph",
}

func newOutputShell(t *testing.T) shell {
	s := newShell(t)
	s.write("a_spec.lua", `it("x", function() end)`)
	s.write("a_bench.lua", `bench("x", function() local stop = require("gpu").now() + 1e-4 repeat until require("gpu").now() > stop end)`)
	s.write("tensor.lua", prelude+`gpu.device():buffer("u8", 3, {72, 105, 33}):save(...)`)
	s.write("graph.lua", prelude+`local g = gpu.device():graph()
		g:output("y", gpu.ops.relu(g:input("x", "f32", 4))) g:compile() g:report(...)`)
	s.run("test", "--json", "shard.json").shows()
	return s
}

// inShell runs a command whose OUT is path as the "$@" of a shell's script.
func (s shell) inShell(script, command, path string) outcome {
	s.Helper()
	s.wrapper = []string{"sh", "-c", script, "sh"}
	return s.run(strings.Fields(strings.Replace(command, "OUT", path, 1))...)
}

func TestAStreamIsWrittenAndNothingReplaced(t *testing.T) {
	testenv.Long(t)
	s := newOutputShell(t)
	s.pipe("fifo")
	for command, part := range outputs {
		for _, c := range []struct{ path, script string }{
			{"/dev/stdout", `echo before >log; "$@" >>log && echo after >>log`},
			{"/dev/stdout", `{ echo before; "$@" && echo after; } >log`},
			{"/dev/stdout", `{ echo before; "$@" && echo after; } | cat >log`},
			{"/dev/stderr", `{ echo before >&2; "$@" && echo after >&2; } 2>log`},
			{"/dev/fd/3", `{ echo before >&3; "$@" && echo after >&3; } 3>log`},
			{"fifo", `echo before >log; cat fifo >>log & "$@" && wait && test -p fifo && echo after >>log || kill $!`},
		} {
			s.inShell(c.script, command, c.path).shows()
			log := s.read(filepath.Join(s.dir, "log"))
			written, before := strings.CutPrefix(log, "before\n")
			written, after := strings.CutSuffix(written, "after\n")
			if !before || !after || !strings.Contains(written, part) || part[0] == '"' && !json.Valid([]byte(written)) {
				t.Errorf("%s in %s: got %.300q", command, c.script, log)
			}
		}
		s.inShell(`"$@"`, command, "/dev/null").shows()
		s.inShell(`"$@"`, command, "/dev/full").fails(1, "/dev/full", "no space")
	}
	both := s.run("test", "--json", "/dev/stdout", "--junit", "/dev/stdout").shows(`"gorun-report"`, "</testsuites>")
	both.has(both.Stderr, []string{"1 passed"})
}

func TestAReadOnlyFileIsNotReplaced(t *testing.T) {
	s := newOutputShell(t)
	const text = `{"format": "gorun-baseline", "version": 1, "benchmarks": []}`
	kept := s.write("kept", text)
	rig.Check(os.Chmod(kept, 0o444))
	rig.Check(os.Symlink(kept, filepath.Join(s.dir, "link")))
	for command := range outputs {
		code := 2
		if strings.Contains(command, ".lua") {
			code = 1
		}
		for _, path := range []string{"kept", "link"} {
			s.inShell(`"$@"`, command, path).fails(code, "cannot write "+path+": it is read-only")
		}
	}
	s.inShell(`"$@" 3<kept`, "test --json OUT", "/dev/fd/3").fails(1, "cannot write /dev/fd/3")
	if got := s.read(kept); got != text {
		t.Errorf("got %q", got)
	}
}

func TestAMistypedScriptLeavesTheTrace(t *testing.T) {
	s := newShell(t)
	s.write("trace.json", "old")
	s.run("--trace", "trace.json", "frist.lua").fails(2, "cannot read the script")
	if got := string(rig.Must(os.ReadFile(filepath.Join(s.dir, "trace.json")))); got != "old" {
		t.Errorf("got %q", got)
	}
}

func TestTheTimeoutCoversATraceWithNoReader(t *testing.T) {
	newShell(t).inShell(`mkfifo pipe && "$@"`, "--timeout 100ms --trace OUT -e gpu=nil", "pipe").fails(1, "timeout")
}
