package system

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"golang.org/x/sys/windows"
)

// Interruptible returns a context that Ctrl-C and the closing of the console end, until stop is called.
func Interruptible() (_ context.Context, stop func()) {
	return signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
}

func diedOfInterrupt(state *os.ProcessState) bool {
	return windows.NTStatus(state.ExitCode()) == windows.STATUS_CONTROL_C_EXIT
}
