package luavm

import (
	"context"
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

// add also lets go of those that have ended, whose pipes a script may never close.
func (p *programs) add(ctx context.Context, program *system.Tree) {
	for earlier := range *p {
		if earlier.Ended() {
			p.release(earlier)
		}
	}
	if *p == nil {
		*p = programs{}
	}
	(*p)[program] = program.KillAtEndOf(ctx)
}

func (p programs) release(program *system.Tree) {
	if release := p[program]; release != nil {
		delete(p, program)
		release()
	}
}

func ioPopen(c invocation) int {
	command, mode := c.shell(c.string(1)), c.stringOr(2, "r")
	if mode != "r" && mode != "w" {
		return c.outcome(c.string(1), syscall.EINVAL)
	}
	// A pipe of the command's own would be closed as it ends, with its last output unread.
	ours, its, err := os.Pipe()
	if err != nil {
		return c.outcome(c.string(1), err)
	}
	if mode == "r" {
		command.Stdout = its
	} else {
		ours, its = its, ours
		command.Stdin = its
	}
	program, err := system.Start(command)
	its.Close()
	if err != nil {
		ours.Close()
		return c.outcome(c.string(1), err)
	}
	m, state, f := c.m, c.G, &file{writer: ours}
	if mode == "r" {
		f = &file{reader: &waiter{source: ours, program: program, state: state}}
	}
	m.programs.add(c.context(), program)
	f.close = func() error {
		m.programs.release(program)
		err := ours.Close()
		t := threadOf(state.CurrentThread)
		_ = program.Wait(t.context()) // Lua 5.1 does not report how the program ended
		t.Poll()
		return err
	}
	return c.newResults(m.handle(unclosed.add(f, ours.Close)))
}
