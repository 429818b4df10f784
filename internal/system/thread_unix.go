//go:build unix && !linux

package system

import "syscall"

// signalMainThread cannot here, without cgo.
func signalMainThread(syscall.Signal) bool { return false }
