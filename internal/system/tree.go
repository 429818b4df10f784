package system

import (
	"context"
	"os/exec"
	"sync"
)

// Tree is a running command with all that it starts. It needs no group of its own, so it may use the terminal.
type Tree struct {
	members
	cmd  *exec.Cmd
	over sync.Once
}

// Start starts a command that has no context.
func Start(cmd *exec.Cmd) (*Tree, error) {
	t := &Tree{cmd: cmd}
	if err := t.start(cmd); err != nil {
		return nil, err
	}
	return t, nil
}

// KillAtEndOf has the end of ctx kill the tree, until release is called. That
// waits for a kill that has begun, so this process may then exit.
func (t *Tree) KillAtEndOf(ctx context.Context) (release func()) {
	kill := func() { t.over.Do(func() { t.kill(t.cmd.Process) }) }
	stop := context.AfterFunc(ctx, kill)
	return func() {
		if stop(); ctx.Err() != nil {
			kill()
		}
	}
}

// Wait is the command's, and kills the tree at the end of ctx. What a command leaves running when it ends by itself stays.
func (t *Tree) Wait(ctx context.Context) error {
	defer t.over.Do(t.forget)
	defer t.KillAtEndOf(ctx)()
	return t.cmd.Wait()
}
