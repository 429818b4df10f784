//go:build !linux && !darwin && !windows

package cpu

func hostMemory() (total, free int64) { return assumedMemory, assumedMemory }
