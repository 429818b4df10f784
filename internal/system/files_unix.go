//go:build unix

package system

import "syscall"

// MostFiles returns how many files the process may have open, up to a million.
func MostFiles() int {
	var limit syscall.Rlimit
	_ = syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit) // it fails only for an unknown resource
	return int(min(limit.Cur, 1<<20))
}
