package system

import (
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/windows"
)

var (
	kernel32          = windows.NewLazySystemDLL("kernel32.dll")
	counter           = kernel32.NewProc("QueryPerformanceCounter").Addr()
	tickRate          = query(kernel32.NewProc("QueryPerformanceFrequency").Addr())
	epoch, epochTicks = time.Now(), query(counter)
)

// query calls one of the two, which cannot fail.
func query(function uintptr) (value int64) {
	_, _, _ = syscall.SyscallN(function, uintptr(unsafe.Pointer(&value)))
	return value
}

// Now is time.Now for what is timed in microseconds. Go's own moves in steps of up to 16 ms here.
func Now() time.Time {
	ticks := query(counter) - epochTicks
	return epoch.Add(time.Duration(ticks/tickRate*1e9 + ticks%tickRate*1e9/tickRate))
}

// Since takes a result of Now.
func Since(t time.Time) time.Duration { return Now().Sub(t) }
