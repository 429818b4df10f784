package system

import (
	"os"
	"syscall"
)

// signalMainThread signals the thread that takes most of the process's signals, and reports whether it could.
func signalMainThread(s syscall.Signal) bool {
	return syscall.Tgkill(os.Getpid(), os.Getpid(), s) == nil
}
