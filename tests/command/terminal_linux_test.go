package command

import (
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/gorun-gpu/gorun/internal/testenv"
	"github.com/gorun-gpu/gorun/tests/internal/gorun"
)

// terminal is the command at a pseudo-terminal.
type terminal struct {
	*testing.T
	cmd    *exec.Cmd
	master *os.File
	unread string
}

// patience only keeps a broken test from hanging.
const patience = 20 * time.Second

func (s shell) terminal(args ...string) *terminal {
	s.Helper()
	return s.terminalOf("xterm", 500, args...)
}

func (s shell) terminalOf(kind string, columns uint16, args ...string) *terminal {
	check := func(err error) {
		s.Helper()
		if err != nil {
			s.Fatal(err)
		}
	}
	fd, err := unix.Open("/dev/ptmx", unix.O_RDWR|unix.O_NOCTTY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	check(err)
	check(unix.IoctlSetPointerInt(fd, unix.TIOCSPTLCK, 0))
	check(unix.IoctlSetWinsize(fd, unix.TIOCSWINSZ, &unix.Winsize{Row: 50, Col: columns}))
	number, err := unix.IoctlGetInt(fd, unix.TIOCGPTN)
	check(err)
	slave, err := os.OpenFile("/dev/pts/"+strconv.Itoa(number), os.O_RDWR|unix.O_NOCTTY, 0)
	check(err)
	defer slave.Close()
	// Otherwise Ctrl-C may discard the message that it causes.
	mode, err := unix.IoctlGetTermios(fd, unix.TCGETS)
	check(err)
	mode.Lflag |= unix.NOFLSH
	check(unix.IoctlSetTermios(fd, unix.TCSETS, mode))

	words := s.program
	if words == nil {
		words = []string{gorun.Binary(s)}
	}
	t := &terminal{T: s.T, cmd: exec.CommandContext(s.Context(), words[0], append(words[1:], args...)...), master: os.NewFile(uintptr(fd), "ptmx")}
	t.cmd.Dir, t.cmd.Env = s.dir, gorun.Environ(s, s.with("TERM="+kind).env...)
	t.cmd.Stdin, t.cmd.Stdout, t.cmd.Stderr = slave, slave, slave
	t.cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true}
	check(t.cmd.Start())
	s.Cleanup(func() {
		_ = t.cmd.Wait()
		t.master.Close()
	})
	return t
}

func (t *terminal) read() error {
	_ = t.master.SetReadDeadline(time.Now().Add(patience))
	chunk := make([]byte, 4096)
	n, err := t.master.Read(chunk)
	t.unread += string(chunk[:n])
	return err
}

// expect reads up to each text in turn.
func (t *terminal) expect(texts ...string) *terminal {
	t.Helper()
	for _, text := range texts {
		for !strings.Contains(t.unread, text) {
			if err := t.read(); err != nil {
				t.Fatalf("want %q, got %q: %v", text, t.unread, err)
			}
		}
		_, t.unread, _ = strings.Cut(t.unread, text)
	}
	return t
}

func (t *terminal) press(keys string) *terminal {
	t.Helper()
	if _, err := t.master.WriteString(keys); err != nil {
		t.Fatal(err)
	}
	return t
}

// enter types a line, and waits for the texts and then for the next prompt.
func (t *terminal) enter(line string, texts ...string) {
	t.Helper()
	t.press(line + "\r").expect("\n").expect(texts...).expect("> ")
}

func (t *terminal) exits(code int) {
	t.Helper()
	err := t.read()
	for err == nil {
		err = t.read()
	}
	if os.IsTimeout(err) {
		t.Fatalf("it did not exit, after %q", t.unread)
	}
	if _ = t.cmd.Wait(); t.cmd.ProcessState.ExitCode() != code || goStack.MatchString(t.unread) {
		t.Fatalf("want the exit code %d, got %v after %q", code, t.cmd.ProcessState, t.unread)
	}
}

const (
	ctrlA, ctrlC, ctrlD = "\x01", "\x03", "\x04"
	up, left, backspace = "\x1b[A", "\x1b[D", "\x7f"
)

func TestPromptEditsLines(t *testing.T) {
	p := newShell(t).terminal().expect("> ")
	p.enter("6 * 7", "42")
	p.enter("=2^10, 'é' .. 1", "1024\té1")
	p.enter("11 + 9"+backspace+"2"+left+"10"+ctrlA+"7", "813")
	p.enter("n = (n or 0) + 111")
	p.enter(up)
	p.enter("n", "222")
	p.enter("for i = 1, 3 do")
	p.enter("n = n + i end")
	p.enter("n *")
	p.enter("2", "456")
	p.enter("error('mi' .. 'ne')", "stdin:1: mine")
	p.enter("x = = 1", "stdin:1:")
	p.enter("if n then")
	p.press("abandoned").expect("abandoned").press(ctrlC).expect("\n", "> ")
	p.enter("n + 1", "229")
	p.press(ctrlD).exits(0)
}

// Ctrl-C is a key to the line editor, and a signal wherever that is not reading:
// on terminals that it cannot edit on, and for a moment after each mark.
func TestCtrlCAtThePromptDropsOnlyTheStatement(t *testing.T) {
	key := func(p *terminal) { p.press(ctrlC) }
	signal := func(p *terminal) {
		if err := p.cmd.Process.Signal(os.Interrupt); err != nil {
			p.Fatal(err)
		}
	}
	for name, c := range map[string]struct {
		kind      string
		columns   uint16
		interrupt func(*terminal)
	}{
		"right after the mark": {"xterm", 500, key},
		"as a signal":          {"xterm", 500, signal},
		"dumb terminal":        {"dumb", 500, key},
		"unknown width":        {"xterm", 0, key},
	} {
		t.Run(name, func(t *testing.T) {
			p := newShell(t).terminalOf(c.kind, c.columns).expect("> ")
			p.enter("n = 1000")
			for i := range 20 {
				if i%2 == 0 {
					p.enter("if n then")
				}
				c.interrupt(p)
				p.expect("\n", "> ")
				p.enter("n = n + 1")
				p.enter("n * 2", strconv.Itoa(2*(1001+i)))
			}
			p.press("os.exit(0)\r").exits(0)
		})
	}
}

func TestPromptTakesPastedLines(t *testing.T) {
	p := newShell(t).terminal().expect("> ")
	p.press("a = 100\rfunction f()\r  return a + 23\rend\rf()\r").expect("123", "> ")
	p.press("os.exit(4)\r").exits(4)
}

func TestPromptRunsKernels(t *testing.T) {
	p := newShell(t).terminal().expect("> ")
	p.enter("d = gpu.device() x = d:buffer('i32', 1)")
	p.enter("k = gpu.kernel('i32[], i32', function(x, i)")
	p.enter("x[i] = 6 * 7 end)")
	p.enter("d:launch(k, 1, x, 0)")
	p.enter("x:get(0)", "42")
	p.enter("d:buffer('f32', -1)", "invalid_argument")
	p.enter("d:launch(k, 1, x, 5) d:sync()", "kernel_fault", "stdin:2")
	p.enter("x:get(0) + 1", "43")
	p.press(ctrlD).exits(0)
}

// endless has ways never to end. Each prints "stuck" first.
var endless = map[string]string{
	"loop":    "print('stu' .. 'ck') while true do end",
	"pcall":   "print('stu' .. 'ck') while true do pcall(function() while true do end end) end",
	"pattern": "print('stu' .. 'ck') print((('a'):rep(50)):find(('a*'):rep(50) .. 'b'))",
	"kernel":  endlessKernel + " d:sync()",
	"read":    "print('stu' .. 'ck') io.read()",
	"queued":  endlessKernel,
}

const endlessKernel = "local d = gpu.device() local x = d:buffer('i32', 2) " +
	"d:launch(gpu.kernel('i32[]', function(x) while x[0] == 0 do x[1] = x[1] + 1 end end), 1, x) print('stu' .. 'ck')"

func TestStopping(t *testing.T) {
	for name, code := range endless {
		t.Run("timeout/"+name, func(t *testing.T) {
			newShell(t).terminal("--timeout", "200ms", "-e", prelude+code).expect("timeout", "200ms").exits(1)
		})
		t.Run("interrupt/"+name, func(t *testing.T) {
			newShell(t).terminal("-e", prelude+code).expect("stuck").press(ctrlC).expect("interrupted").exits(130)
		})
	}
	t.Run("timeout/standard input", func(t *testing.T) {
		newShell(t).terminal("--timeout", "0.1", "-").expect("timeout").exits(1)
	})
	t.Run("timeout/not reached", func(t *testing.T) { newShell(t).eval("print(1)", "--timeout", "1h").prints("1") })
}

// Ctrl-C reaches the script's programs too, whose end must not pass for a good one.
func TestAScriptStopsWhereCtrlCEndedItsProgram(t *testing.T) {
	s := newShell(t)
	for _, call := range []string{"os.execute(command)", "io.popen(command):read('*a')", "for _ in io.popen(command):lines() do end"} {
		s.write("kept", "")
		for range testenv.Cases(20) {
			s.terminal("-e", "local command = 'echo stuck >&2; read line' "+call+" os.remove('kept')").expect("stuck").press(ctrlC).exits(130)
		}
		if _, err := os.Stat(filepath.Join(s.dir, "kept")); err != nil {
			t.Errorf("the script went on after %s", call)
		}
	}
}

func TestPromptSurvivesAStop(t *testing.T) {
	p := newShell(t).terminal().expect("> ")
	for _, name := range []string{"loop", "kernel"} {
		p.press(endless[name]+"\r").expect("stuck").press(ctrlC).expect("interrupted", "> ")
		p.enter("gpu.device():buffer('i32', 1, {40}):get(0) + 2", "42")
	}
	p.press(ctrlD).exits(0)
}
