package system

import (
	"context"
	"os/exec"
	"sync"
	"time"
)

// Tree is a running command with all that it starts. It needs no group of its own, so it may use the terminal.
type Tree struct {
	members
	cmd    *exec.Cmd
	ended  chan struct{}
	err    error // the command's, once it has ended
	killed sync.Once
}

// Start starts a command that has no context. It leaves no zombie, even if nobody waits for it.
func Start(cmd *exec.Cmd) (*Tree, error) {
	t := &Tree{cmd: cmd, ended: make(chan struct{})}
	if err := t.start(cmd); err != nil {
		return nil, err
	}
	go func() {
		t.err = cmd.Wait()
		close(t.ended)
	}()
	return t, nil
}

// Ended reports whether the command itself has.
func (t *Tree) Ended() bool {
	select {
	case <-t.ended:
		return true
	default:
		return false
	}
}

// KillAtEndOf has the end of ctx kill the tree, until release is called. That
// waits for a kill that has begun, so this process may then exit.
func (t *Tree) KillAtEndOf(ctx context.Context) (release func()) {
	kill := func() { t.killed.Do(func() { t.kill(t.cmd.Process) }) }
	stop := context.AfterFunc(ctx, kill)
	return func() {
		if stop(); ctx.Err() != nil {
			kill()
		}
	}
}

// Wait is the command's, and kills the tree at the end of ctx. What a command leaves running when it ends by itself stays.
func (t *Tree) Wait(ctx context.Context) error {
	defer t.KillAtEndOf(ctx)()
	<-t.ended
	t.AwaitInterrupt(ctx)
	return t.err
}

// AwaitInterrupt is the function of that name, for the end of the command or of its output. How the command ends tells what is likely.
func (t *Tree) AwaitInterrupt(ctx context.Context) {
	select {
	case <-t.ended:
		AwaitInterrupt(ctx, t.cmd.ProcessState != nil && diedOfInterrupt(t.cmd.ProcessState))
	case <-time.After(moment): // it goes on with its output closed
	}
}
