//go:build unix

package system

import (
	"os"
	"syscall"
	"testing"
)

func TestAContextCatchesUpWithCtrlC(t *testing.T) {
	for range 100 {
		ctx, stop := Interruptible()
		must(t, syscall.Kill(os.Getpid(), syscall.SIGWINCH))
		AwaitInterrupt(ctx, false)
		if AwaitInterrupt(ctx, false); ctx.Err() != nil {
			t.Fatal("the context ended for no reason")
		}
		stop()
	}
	ctx, stop := Interruptible()
	defer stop()
	must(t, syscall.Kill(os.Getpid(), syscall.SIGINT))
	if AwaitInterrupt(ctx, false); ctx.Err() == nil {
		t.Error("the context has not ended")
	}
}
