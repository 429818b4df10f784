package cpu

import "golang.org/x/sys/unix"

// hostMemory counts all memory as free: macOS keeps little unused, and
// compresses or drops pages on demand.
func hostMemory() (total, free int64) {
	size, err := unix.SysctlUint64("hw.memsize")
	if err != nil {
		return assumedMemory, assumedMemory
	}
	return int64(size), int64(size)
}
