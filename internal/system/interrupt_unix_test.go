//go:build unix

package system

import (
	"os"
	"os/exec"
	"syscall"
	"testing"
)

// With no catching up more than half are late, and with it one in 100,000 on an overloaded machine.
func TestAContextCatchesUpWithCtrlC(t *testing.T) {
	const tries = 100
	late := 0
	for range tries {
		ctx, stop := Interruptible()
		must(t, syscall.Kill(os.Getpid(), syscall.SIGWINCH))
		if AwaitInterrupt(ctx, false); ctx.Err() != nil {
			t.Fatal("the context ended for no reason")
		}
		AwaitInterrupt(ctx, false)
		must(t, exec.CommandContext(t.Context(), "sh", "-c", "kill -INT $PPID").Run())
		if AwaitInterrupt(ctx, false); ctx.Err() == nil {
			late++
		}
		<-ctx.Done()
		stop()
	}
	if late > 1 {
		t.Errorf("it was late %d times in %d", late, tries)
	}
}
