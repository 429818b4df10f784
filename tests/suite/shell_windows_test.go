package suite

import (
	"encoding/json"
	"os"
	"testing"

	"github.com/gorun-gpu/gorun/internal/rig"
	"github.com/gorun-gpu/gorun/tests/internal/gorun"
)

func TestWildcardsAndBackslashes(t *testing.T) {
	p := parallel(t, files{"Zoë [1]/a_spec.lua": passing("a"), "Zoë [1]/b_spec.lua": passing("b"), "c_spec.lua": passing("c")})
	for _, shard := range []string{"1", "2"} {
		p.gorun(0, "test", `Zoë [1]\*_spec.lua`, "--shard", shard+"/2", "--json", `out\shard`+shard+".json")
	}
	p.expect(p.report(0, "merge", `out\shard?.json`).verdicts(), "a: pass", "b: pass")
	p.expect(p.report(0, "test", `ZOË [1]\A_*.Lua`).verdicts(), "a: pass")
	p.contains(p.gorun(2, "test", "none*.lua"), "none*.lua")
}

func TestAReportOnStandardOutput(t *testing.T) {
	p := parallel(t, files{"a_spec.lua": passing("a")})
	var r report
	p.check(json.Unmarshal([]byte(gorun.Run(t, gorun.Command{Args: []string{"test", "--json", "/dev/stdout"}, Dir: p.dir, Env: p.env}).Stdout), &r))
	p.expect(r.verdicts(), "a: pass")
}

func TestCommandsReachTheShellAsWritten(t *testing.T) {
	p := parallel(t, files{"a_spec.lua": `it("runs", function()
		assert.are.equal(0, os.execute('echo "a b"> "c d.txt"'))
		assert.are.equal('"a b"\r\n', io.popen('type "c d.txt"'):read("*a"))
		assert.are.equal(3, os.execute("exit 3"))
	end)`})
	p.gorun(0, "test")
}

func TestTheRerunIsForPowerShell(t *testing.T) {
	p := parallel(t, files{"it’s $x_spec.lua": `it("fails", function() error() end)`}).with("GORUN_SANITIZE=true")
	p.contains(p.report(1, "test").Tests[0].Rerun, "$env:GORUN_SANITIZE='true'; ", " 'it’’s $x_spec.lua'")
}

// A program that runs cannot be opened for writing, which tells when the copy has ended.
func TestAHungWorkerEndsWithItsChildren(t *testing.T) {
	p := parallel(t, files{"a_spec.lua": `it("hangs", function()
		os.execute([[child.exe -e "io.open('started', 'w'):close() while true do end"]])
	end)` + passing("after")})
	p.write("child.exe", string(rig.Must(os.ReadFile(gorun.Binary(t)))))
	p.expect(p.report(1, "test", "--timeout", "10s").verdicts(), "hangs: timeout", "after: pass")
	if !p.exists("started") {
		t.Fatal("the child did not start")
	}
	p.await("the child to end", func() bool {
		f, err := os.OpenFile(p.path("child.exe"), os.O_WRONLY, 0)
		return err == nil && f.Close() == nil
	})
}
