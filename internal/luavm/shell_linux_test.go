package luavm

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/gorun-gpu/gorun/internal/testenv"
)

func TestDoneContextKillsWhatACommandSentToTheBackground(t *testing.T) {
	const background = `local command = "(printf s >&2; sleep 20; echo outlived >&2) &" `
	for name, call := range map[string]string{
		"execute": `os.execute("(" .. command .. "); sleep 20")`,
		"read":    "io.popen(command):read()",
	} {
		t.Run(name, func(t *testing.T) { leavesNothingRunning(t, background, call) })
	}
}

func TestDoneContextSparesADaemon(t *testing.T) {
	r, w, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer r.Close()
	defer w.Close()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	L := New(Options{Stderr: w})
	L.SetContext(ctx)
	got := make(chan string)
	go func() {
		text := make([]byte, 16)
		_, _ = r.Read(text)
		cancel()
		n, _ := r.Read(text)
		got <- string(text[:n])
	}()
	expectError(t, L, `os.execute[[(setsid sh -c 'sleep 0.2; printf s; sleep 0.5; printf alive' >&2 &); sleep 20]]`, "canceled")
	if w.Close(); <-got != "alive" {
		t.Error("the daemon was killed")
	}
}

// It runs itself with a low limit, which a process cannot raise again.
func TestFilesThatAreNeverClosedDoNotPileUp(t *testing.T) {
	if os.Getenv("FEW_FILES") == "" {
		again := exec.CommandContext(t.Context(), "sh", "-c", `ulimit -n 128 && FEW_FILES=1 exec "$0" -test.run "$1"`, os.Args[0], t.Name())
		if out, err := again.CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, out)
		}
		return
	}
	L := New(Options{})
	expect(t, L, `for _ = 1, 300 do assert(assert(io.popen("echo x")):read("*a") == "x\n") end return true`, "true")
	expect(t, L, `for _ = 1, 1000 do assert(io.open("/dev/null")) assert(io.tmpfile()) io.lines("/dev/null") end return true`, "true")
	const children = `return io.popen("grep -ls '^PPid:.'$PPID'$' /proc/[0-9]*/status | wc -l"):read("*n")`
	expect(t, L, children, "1")
}

// A program with many pages spends nearly all its time inside fork, which a signal to stop does not undo.
const forking = `#include <string.h>
#include <sys/mman.h>
#include <unistd.h>
int main(void) {
	size_t size = (size_t)(100 + getpid() * 37 % 300) << 20;
	char *pages = mmap(0, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	madvise(pages, size, MADV_NOHUGEPAGE);
	memset(pages, 1, size);
	write(2, "s", 1);
	for (int i = 0; i < 30 && fork(); i++) {}
	sleep(20);
	write(2, "outlived", 8);
}`

func TestDoneContextKillsWhatACommandWasJustStarting(t *testing.T) {
	program := filepath.Join(t.TempDir(), "forking")
	if err := os.WriteFile(program+".c", []byte(forking), 0o600); err != nil {
		t.Fatal(err)
	}
	testenv.CompileC(t, "-o", program, program+".c")
	for range testenv.Cases(10) {
		leavesNothingRunning(t, "", "os.execute('"+program+"')")
	}
}
