package suite

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/gorun-gpu/gorun/tests/internal/gorun"
)

func TestSuiteIsReportedWholeAndShardsAddUp(t *testing.T) {
	needsLinux(t)
	p := parallel(t, files{
		"a_spec.lua": passing("passes") + `it("fails", function() assert.is_true(false) end)`,
		"b_spec.lua": `it("hangs", function() while true do pcall(function() while true do end end) end end)` + passing("after the hang"),
		"c_spec.lua": `describe("block", function()
			local ready
			setup(function() ready = true end)
			it("is killed", function() io.write("last words") ` + killWorker + ` end)
			it("after the kill", function() assert(ready) end)
		end)`,
		"d_spec.lua": passing("last"),
	})
	whole := p.report(1, "test", "--timeout", "2s")
	p.expect(whole.verdicts(), "passes: pass", "fails: fail", "hangs: timeout", "after the hang: pass",
		"block is killed: crash", "block after the kill: pass", "last: pass")
	p.contains(whole.Tests[2].Message, "timed out after 2s", "b_spec.lua:1")
	p.contains(whole.Tests[4].Message+whole.Tests[4].Output, "killed", "last words")

	for i := 1; i <= 3; i++ {
		p.gorun(1, "test", "--timeout", "2s", "--shard", fmt.Sprint(i, "/3"), "--json", fmt.Sprint(i, ".json"))
	}
	p.expect(p.report(1, "merge", "3.json", "1.json", "2.json", "--junit", "all.xml").verdicts(), whole.verdicts()...)
	if x := p.junit("all.xml"); x.Tests != 7 || x.Failures != 1 || x.Errors != 2 {
		t.Errorf("got %+v, want 7 tests, 1 failure and 2 errors", x)
	}
}

func TestEachKindOfLossCostsOneEntry(t *testing.T) {
	needsLinux(t)
	p := parallel(t, files{
		"a_spec.lua": `
			local gpu = require "gpu"
			local spin = gpu.kernel("i32[]", function(x) while x[0] == 0 do x[1] = x[1] + 1 end end)
			it("kernel", function() gpu.device():launch(spin, 1, gpu.device():buffer("i32", 2)) end)` + passing("a"),
		"b_spec.lua": `it("stopped", function() os.execute("kill -STOP $PPID; sleep 9") end)` + passing("b"),
		"c_spec.lua": `
			it("segv", function() xfail("no cover") os.execute("kill -SEGV $PPID; sleep 9") end)
			describe("up", function() setup(function() ` + killWorker + ` end) it("unseen", print) end)
			describe("down", function() teardown(function() ` + killWorker + ` end) it("c", function() end) end)` + passing("d"),
		"d_spec.lua": passing("unseen") + killWorker,
	})
	r := p.report(1, "test", "--timeout", "2s", "--jobs", "4")
	p.expect(r.verdicts(), "kernel: timeout", "a: pass", "stopped: timeout", "b: pass",
		"segv: crash", "up (setup): crash", "down c: pass", "down (teardown): crash", "d: pass", "(top level): crash")
	p.contains(r.Tests[4].Output, "SIGSEGV")
}

func TestShuffledRoundsGoOnAfterAKill(t *testing.T) {
	needsLinux(t)
	p := parallel(t, files{"a_spec.lua": passing("a", "b") + `describe("in", function()` + passing("c", "d") +
		`it("kill", function() if os.getenv("KILL") then ` + killWorker + ` end end) end)`})
	args := []string{"test", "--seed", "3", "--repeat", "3"}
	want := p.report(0, args...).verdicts()
	for i := range want {
		want[i] = strings.Replace(want[i], "kill: pass", "kill: crash", 1)
	}
	p.expect(p.with("KILL=1").report(1, args...).verdicts(), want...)
}

func alive(pid string) bool {
	stat, err := os.ReadFile("/proc/" + pid + "/stat")
	return err == nil && !strings.Contains(string(stat), ") Z ")
}

func TestNoProcessIsLeftBehind(t *testing.T) {
	needsLinux(t)
	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGKILL} {
		t.Run(signal.String(), func(t *testing.T) {
			p := parallel(t, files{"a_spec.lua": passing("first") +
				`it("waits", function() os.execute("sleep 90 & echo $PPID $$ $! > new; mv new pids; wait") end)` + passing("unseen")})
			cmd := p.command(gorun.Binary(t), "test", "--json", "r.json", "--junit", "r.xml")
			p.check(cmd.Start())
			p.await("the test to start", func() bool { return p.exists("pids") })
			p.check(cmd.Process.Signal(signal))
			err := cmd.Wait()
			p.await("the processes to end", func() bool { return !slices.ContainsFunc(strings.Fields(p.read("pids")), alive) })
			if signal == syscall.SIGKILL {
				return
			}
			if cmd.ProcessState.ExitCode() != 130 || p.junit("r.xml").Errors != 1 {
				t.Errorf("got %v, want exit code 130 and an error in:\n%s", err, p.read("r.xml"))
			}
			p.expect(p.readReport("r.json").verdicts(), "first: pass", "waits: skip")
			p.contains(p.gorun(1, "merge", "r.json"), "interrupted")
		})
	}
}

func TestBackgroundProcessEndsWithItsFile(t *testing.T) {
	needsLinux(t)
	p := parallel(t, files{"a_spec.lua": `it("starts one", function() os.execute("sleep 90 & echo $! > pid") end)`})
	p.gorun(0, "test")
	p.await("it to end", func() bool { return !alive(strings.TrimSpace(p.read("pid"))) })
}

func TestFilesOfOneWorkerShareNothing(t *testing.T) {
	const spec = `local gpu = require "gpu"
		it("starts afresh", function()
			assert.is_nil(left or string.left or package.loaded.left or os.getenv("LEFT"))
			assert.are.same({1, 0}, {#gpu.devices(), gpu.device():memory().peak})
			gpu.configure{cpu_devices = 2}
			_G.left, string.left, package.loaded.left = gpu.device():buffer("f32", 1), 1, 1
		end)`
	p := parallel(t, files{"a_spec.lua": spec, "b_spec.lua": spec + ` teardown(function() if os.setenv then os.setenv("LEFT", "1") end end)`, "c_spec.lua": spec})
	p.contains(p.gorun(0, "test", "--jobs", "1"), "3 passed")
}

func TestWorkerMemoryDoesNotGrow(t *testing.T) {
	p := parallel(t, files{"a_spec.lua": `
		local dev, sizes = require("gpu").device(), {}
		for block = 1, 50 do
			describe("block " .. block, function()
				for i = 1, 200 do it("test " .. i, function() assert.close(dev:buffer("f32", 1, {i}), {i}) end) end
				teardown(function()
					if block % 10 == 0 then
						collectgarbage()
						sizes[#sizes + 1] = collectgarbage("count")
					end
				end)
			end)
		end
		it("grew by under 64 bytes a test", function() assert(sizes[5] - sizes[1] < 500, table.concat(sizes, " ") .. " KiB") end)`})
	if r := p.report(0, "test"); r.Counts["pass"] != 10001 {
		t.Errorf("got %v", r.Counts)
	}
}
