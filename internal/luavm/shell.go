package luavm

import (
	"io"
	"os"
	"os/exec"
	"runtime"
	"syscall"
	"time"

	"github.com/gorun-gpu/gorun/internal/system"
)

// shell prepares a command for system.Start.
func (c invocation) shell(line string) *exec.Cmd {
	c.Poll()
	command := shellCommand(line)
	command.Stdout, command.Stderr = c.m.options.Stdout, c.m.options.Stderr
	if stdin, ok := c.m.options.Stdin.(*os.File); ok { // another reader would be drained
		command.Stdin = stdin
	}
	command.WaitDelay = time.Second // a child that outlives the shell may hold its output
	return command
}

// osExecute returns the status as C's system does.
func osExecute(c invocation) int {
	if !c.has(1) {
		return c.numberResult(1)
	}
	command := c.shell(c.string(1))
	if program, err := system.Start(command); err == nil {
		_ = program.Wait(c.context()) // the process's state says more
	}
	c.Poll()
	state := command.ProcessState
	if state == nil {
		return c.numberResult(-1)
	}
	if status, ok := state.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		return c.numberResult(float64(status.Signal()))
	}
	if runtime.GOOS == "windows" {
		return c.numberResult(float64(state.ExitCode()))
	}
	return c.numberResult(float64(state.ExitCode() << 8))
}

// programs has those that io.popen started in this Call and that are still open, each with what
// releases it from the Call's context. That may end soon after a Call that went well.
type programs map[*system.Tree]func()

func (p programs) release(program *system.Tree) {
	if release := p[program]; release != nil {
		delete(p, program)
		release()
	}
}

func ioPopen(c invocation) int {
	m, command, f := c.m, c.shell(c.string(1)), &file{}
	var pipe io.Closer
	var err error
	switch c.stringOr(2, "r") {
	case "r":
		var output io.ReadCloser
		command.Stdout = nil
		output, err = command.StdoutPipe()
		f.reader, pipe = &waiter{source: output, state: c.G}, output
	case "w":
		var input io.WriteCloser
		command.Stdin = nil
		input, err = command.StdinPipe()
		f.writer, pipe = input, input
	default:
		err = syscall.EINVAL
	}
	var program *system.Tree
	if err == nil {
		program, err = system.Start(command)
	}
	if err != nil {
		return c.outcome(c.string(1), err)
	}
	if m.programs == nil {
		m.programs = programs{}
	}
	m.programs[program] = program.KillAtEndOf(c.context())
	state := c.G
	f.close = func() error {
		m.programs.release(program)
		err := pipe.Close()
		t := threadOf(state.CurrentThread)
		_ = program.Wait(t.context()) // Lua 5.1 does not report how the program ended
		t.Poll()
		return err
	}
	return c.newResults(m.handle(f))
}
