//go:build unix

package report

import (
	"cmp"
	"os"

	"golang.org/x/sys/unix"
)

// columns returns a terminal's width, and 0 for any other file.
func columns(f *os.File) int {
	size, err := unix.IoctlGetWinsize(int(f.Fd()), unix.TIOCGWINSZ)
	if err != nil || os.Getenv("TERM") == "dumb" {
		return 0
	}
	return cmp.Or(int(size.Col), 80)
}
