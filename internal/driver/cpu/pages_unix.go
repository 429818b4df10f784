//go:build unix

package cpu

import "golang.org/x/sys/unix"

func mapPages(size int) ([]byte, error) {
	return unix.Mmap(-1, 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_ANON|unix.MAP_PRIVATE)
}

func unmapPages(data []byte) { _ = unix.Munmap(data) }

// closeDescriptor spares the standard streams, which no exporter hands out.
func closeDescriptor(fd int) {
	if fd > unix.Stderr {
		_ = unix.Close(fd)
	}
}
