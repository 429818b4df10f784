//go:build unix

package system

import (
	"context"
	"os"
	"os/signal"
	"sync"
	"syscall"
	"time"
)

// Interruptible returns a context that Ctrl-C and SIGTERM end, until stop is called.
//
// To catch up, the process sends itself a harmless signal, which arrives behind those: the system and Go both take lower numbers first.
// That overtakes one whose thread the system suspends on its way into the handler, so a second goes to the thread that this nearly always is.
func Interruptible() (_ context.Context, stop func()) {
	const mark = syscall.SIGWINCH
	ctx, cancel := context.WithCancel(context.Background())
	signals, marks := make(chan os.Signal, 16), make(chan struct{}, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM, mark)
	go func() {
		defer cancel()
		for got := range signals {
			if got != mark {
				return
			} else if len(marks) == 0 {
				marks <- struct{}{}
			}
		}
	}()
	var turn sync.Mutex
	await := func() {
		turn.Lock()
		defer turn.Unlock()
		if len(marks) > 0 { // the window was resized
			<-marks
		}
		_ = syscall.Kill(os.Getpid(), mark) // a process may signal itself
		select {
		case <-marks:
		case <-ctx.Done():
		}
		if ctx.Err() == nil && signalMainThread(mark) {
			select {
			case <-marks:
			case <-ctx.Done():
			case <-time.After(moment): // that thread may have inherited a mask
			}
		}
	}
	return context.WithValue(ctx, catchUp{}, await), func() {
		signal.Stop(signals)
		close(signals)
	}
}

// diedOfInterrupt also knows a shell's way of saying it.
func diedOfInterrupt(state *os.ProcessState) bool {
	return state.Sys().(syscall.WaitStatus).Signal() == syscall.SIGINT || state.ExitCode() == 128+int(syscall.SIGINT)
}
