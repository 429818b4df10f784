//go:build unix

package luavm

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	lua "github.com/yuin/gopher-lua"
)

func TestDoneContextKillsAProgramWithItsChildren(t *testing.T) {
	const command = `local command = "(printf s >&2; sleep 20; echo outlived >&2) | (sleep 20; echo outlived >&2); true" `
	for name, calls := range map[string][]string{
		"execute":      {"os.execute(command)"},
		"read":         {"io.popen(command):read()"},
		"write":        {"io.popen(command, 'w'):write(('x'):rep(1e6)) while true do end"},
		"close":        {"io.popen(command):close()"},
		"close, later": {"pipe = io.popen(command:gsub('printf s', 'read line; %0'), 'w')", "pipe:close()"},
		"left open":    {"io.popen(command) while true do end"},
	} {
		t.Run(name, func(t *testing.T) { leavesNothingRunning(t, command, calls...) })
	}
}

// leavesNothingRunning cancels the last call at the command's first output. Each program holds the pipe of the state's errors, which so ends only when all have.
func leavesNothingRunning(t *testing.T, command string, calls ...string) {
	r, w, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer r.Close()
	L := New(Options{Stderr: w})
	for _, earlier := range calls[:len(calls)-1] {
		expect(t, L, command+earlier, "")
	}
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	L.SetContext(ctx)
	L.SetGlobal("started", L.NewFunction(func(*lua.LState) int {
		go func() {
			_, _ = r.Read(make([]byte, 1))
			cancel()
		}()
		return 0
	}))
	expectError(t, L, command+"started() "+calls[len(calls)-1], "canceled")
	w.Close()
	if rest, _ := io.ReadAll(r); len(rest) > 0 {
		t.Errorf("got %q", rest)
	}
}

func TestAPipeOutlivesTheContextOfACallThatWentWell(t *testing.T) {
	var out strings.Builder
	L := New(Options{Stdout: &out})
	ctx, cancel := context.WithCancel(t.Context())
	L.SetContext(ctx)
	expect(t, L, "pipe = io.popen('sleep 0.1; cat', 'w') pipe:write('first ')", "")
	cancel()
	L.SetContext(t.Context())
	expect(t, L, "pipe:write('second') return pipe:close()", "true")
	if out.String() != "first second" {
		t.Errorf("got %q", out.String())
	}
}

func TestAScriptEndsWithItsInterruptedRead(t *testing.T) {
	fifo := filepath.Join(t.TempDir(), "fifo")
	if err := syscall.Mkfifo(fifo, 0o600); err != nil {
		t.Fatal(err)
	}
	silent, err := os.OpenFile(fifo, os.O_RDWR, 0)
	if err != nil {
		t.Fatal(err)
	}
	defer silent.Close()
	for _, read := range []string{"io.read()", "io.popen('sleep 20'):read()", "io.open('" + fifo + "'):read()", "pcall(io.lines())"} {
		L := New(Options{Stdin: silent})
		ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
		L.SetContext(ctx)
		expectError(t, L, read+" went_on = true", "time limit")
		if cancel(); L.GetGlobal("went_on") != lua.LNil {
			t.Errorf("the script went on after %s", read)
		}
	}
}
